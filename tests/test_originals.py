"""No file is offered for deletion unless the one kept holds everything that it does."""

import hashlib
import io
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageDraw, ImageFilter, PngImagePlugin

from benchmarks import exports
from benchmarks.exports import encoded, opened
from cbir_core import Catalog
from cbir_core.duplicates.comparison import compare
from cbir_core.images.copies import ImageFile
from conftest import artwork, grainy, picture

PHOTO = grainy(1)
JPEG = encoded(PHOTO, "jpg", 85)
P3 = b"\x00\x00\x00\x04cICP\x0c\x0d\x00\x01\x6e\x03\xe3\xef"
XMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:our="urn:our">{}</rdf:Description>'
    "</rdf:RDF></x:xmpmeta>"
)


def keywords(*words):
    return XMP.format(f"<dc:subject><rdf:Bag>{''.join(f'<rdf:li>{w}</rdf:li>' for w in words)}</rdf:Bag></dc:subject>")


def with_segment(jpeg, marker, body):
    return jpeg[:2] + bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body + jpeg[2:]


def with_xmp(jpeg, packet):
    return with_segment(jpeg, 0xE1, b"http://ns.adobe.com/xap/1.0/\0" + packet.encode())


def with_exif(jpeg, tags=(), gps=()):
    exif = Image.Exif()
    exif.update(tags)
    exif.get_ifd(0x8825).update(gps)
    return with_segment(jpeg, 0xE1, exif.tobytes())


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric="rgb", **options)
    return file.getvalue()


def written(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png_with_text(image, name, text):
    info = PngImagePlugin.PngInfo()
    info.add_text(name, text)
    return written(image, "PNG", pnginfo=info)


def cutout(lettering=""):
    image = Image.new("RGBA", (300, 200))
    image.paste(PHOTO.resize((120, 90)), (20, 20))
    ImageDraw.Draw(image).text((150, 120), lettering, "white", font_size=24)
    return image


def on_white(image):
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def deep():
    return np.asarray(PHOTO).astype(np.uint16) * 257 + np.random.default_rng(0).integers(
        100, size=(240, 320, 3), dtype=np.uint16
    )


def pale():
    return Image.blend(PHOTO, Image.new("RGB", PHOTO.size, "grey"), 0.97)


def progressive():
    return encoded(PHOTO, "jpg", 92, progressive=True)


def blinking(duration):
    frames = [artwork(seed).quantize(64) for seed in (1, 2)]
    return written(frames[0], "GIF", save_all=True, append_images=frames[1:], duration=duration)


# Each makes an original and another file. The last item is why the original must stay.
SOURCE = "saved from this one"
PAIRS = {
    "heic exported": (
        "heic",
        "jpg",
        lambda: (heic := encoded(PHOTO, "heic", 60), encoded(opened(heic), "jpg", 92)),
        SOURCE,
    ),
    "webp as png": ("webp", "png", lambda: (webp := encoded(PHOTO, "webp", 80), encoded(opened(webp), "png")), SOURCE),
    "jpeg as png": ("jpg", "png", lambda: (JPEG, encoded(opened(JPEG), "png")), SOURCE),
    "saved again, finer": ("jpg", "jpg", lambda: (JPEG, encoded(opened(JPEG), "jpg", 98)), SOURCE),
    "png of a worse jpeg": ("jpg", "png", lambda: (JPEG, encoded(opened(encoded(opened(JPEG), "jpg", 50)), "png")), ""),
    "enlarged": ("png", "jpg", lambda: (encoded(PHOTO, "png"), encoded(PHOTO.resize((640, 480)), "jpg", 90)), SOURCE),
    "enlarged losslessly": (
        "jpg",
        "png",
        lambda: (JPEG, encoded(opened(JPEG).resize((480, 360), Image.LANCZOS), "png")),
        "",
    ),
    "pixels doubled": (
        "png",
        "png",
        lambda: (encoded(PHOTO, "png"), encoded(PHOTO.resize((640, 480), Image.NEAREST), "png")),
        "",
    ),
    "enlarged by a wide filter": (
        "png",
        "png",
        lambda: (
            encoded(artwork(1), "png"),
            encoded(cv2.resize(np.asarray(artwork(1)), (960, 720), interpolation=cv2.INTER_LANCZOS4), "png"),
        ),
        "",
    ),
    "webp saved again": (
        "webp",
        "webp",
        lambda: (webp := encoded(PHOTO, "webp", 70), encoded(opened(webp), "webp", 95)),
        "",
    ),
    "turned upright": ("jpg", "jpg", lambda: (with_exif(JPEG, {0x112: 3}), JPEG), ""),
    "palette": (
        "png",
        "png",
        lambda: (written(PHOTO.quantize(8), "PNG"), encoded(PHOTO.quantize(8).convert("RGB"), "png")),
        "a palette",
    ),
    "gif comment": ("gif", "gif", lambda: (written(PHOTO, "GIF", comment="Lot 7"), written(PHOTO, "GIF")), "a comment"),
    "sharpened": (
        "jpg",
        "png",
        lambda: (JPEG, encoded(opened(JPEG).filter(ImageFilter.UnsharpMask(1, 20, 0)), "png")),
        "",
    ),
    "16 bits": ("tif", "png", lambda: (tiff(deep()), encoded(PHOTO, "png")), "16 bits"),
    "16 bits, padded": (
        "tif",
        "tif",
        lambda: (tiff(deep()), tiff(np.asarray(PHOTO).astype(np.uint16) * 257)),
        "exact samples",
    ),
    "8 bits, padded": (
        "png",
        "tif",
        lambda: (encoded(PHOTO, "png"), tiff(np.asarray(PHOTO).astype(np.uint16) * 257)),
        "",
    ),
    "cmyk": ("tif", "png", lambda: (written(PHOTO.convert("CMYK"), "TIFF"), encoded(PHOTO, "png")), "CMYK"),
    "wide gamut": ("png", "png", lambda: ((png := encoded(pale(), "png"))[:33] + P3 + png[33:], png), "wider gamut"),
    "transparency": (
        "png",
        "png",
        lambda: (written(cutout(), "PNG"), encoded(on_white(cutout()), "png")),
        "transparency",
    ),
    "timing": ("gif", "gif", lambda: (blinking(500), blinking(100)), "timing"),
    "cut short": ("jpg", "jpg", lambda: (progressive(), progressive()[:-9000]), "whole"),
    "video": ("jpg", "jpg", lambda: (JPEG + b"\0\0\0\x18ftypmp42" + bytes(range(256)), JPEG), "a video"),
    "second picture": ("jpg", "jpg", lambda: (JPEG + encoded(artwork(2), "jpg"), JPEG), "a second picture"),
    "gain map": (
        "jpg",
        "jpg",
        lambda: (JPEG + with_xmp(encoded(artwork(2), "jpg"), "hdrgm:Version"), JPEG),
        "gain map",
    ),
    "keywords": (
        "jpg",
        "jpg",
        lambda: (with_xmp(JPEG, keywords("wool", "check")), with_xmp(JPEG, keywords("wool"))),
        "keywords",
    ),
    "own xmp": ("jpg", "jpg", lambda: (with_xmp(JPEG, XMP.format("<our:lot>7</our:lot>")), JPEG), "other metadata"),
    "broken xmp": ("jpg", "jpg", lambda: (with_xmp(JPEG, keywords("a & b")), JPEG), "cannot be read"),
    "iptc": (
        "jpg",
        "jpg",
        lambda: (with_segment(JPEG, 0xED, b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0\x08\x1c\2\x78\0\3Rug"), JPEG),
        "a caption",
    ),
    "path": (
        "jpg",
        "jpg",
        lambda: (with_segment(JPEG, 0xED, b"Photoshop 3.0\08BIM\7\xd0\0\0\0\0\0\2ab"), JPEG),
        "clipping path",
    ),
    "location": (
        "jpg",
        "jpg",
        lambda: (with_exif(JPEG, gps={1: "N", 2: (51.0, 30.0, 0.0)}), with_exif(JPEG)),
        "a location",
    ),
    "comment": ("jpg", "jpg", lambda: (with_segment(JPEG, 0xFE, b"Roll 12"), JPEG), "a comment"),
    "png text": ("png", "png", lambda: (png_with_text(PHOTO, "Lot", "7"), encoded(PHOTO, "png")), "a comment"),
    "print size": (
        "png",
        "png",
        lambda: (encoded(PHOTO, "png", dpi=(300, 300)), encoded(PHOTO, "png")),
        "size in print",
    ),
    "a smaller one with a date": (
        "jpg",
        "jpg",
        lambda: (
            with_exif(encoded(PHOTO.resize((200, 150)), "jpg", 80), {0x9003: "2020:01:01 10:00:00"}),
            encoded(PHOTO, "jpg", 97),
        ),
        "a date",
    ),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """Gives the group of some files, by stem, where the first is the older. One catalog's workers serve all."""
    top = tmp_path_factory.mktemp("pairs")
    with Catalog.create(top / "catalog.h5", "color") as catalog:

        def judge(files):
            (folder := top / str(len(os.listdir(top)))).mkdir()
            for age, (name, data) in enumerate(files.items()):
                (folder / name).write_bytes(data)
                os.utime(folder / name, (10**9 + age,) * 2)
            catalog.add(folder)
            groups = catalog.duplicates(where=f"folder={folder.name}")
            offered = {member.path for group in groups for member in group if member.replaced_by}
            assert set(catalog.extras(groups)) == offered
            return {member.path.stem: member for group in groups for member in group}

        yield judge


@pytest.mark.parametrize("kind", PAIRS)
def test_an_original_stays_whichever_is_older(judged, kind):
    suffix, other_suffix, make, reason = PAIRS[kind]
    files = dict(zip((f"original.{suffix}", f"other.{other_suffix}"), make(), strict=True))
    for order in (files, dict(reversed(files.items()))):
        group = judged(order)
        assert group["original"].replaced_by is None
        if reason == SOURCE:
            assert group["other"].replaced_by == group["original"].path


@pytest.mark.parametrize("kind", [kind for kind, (*_, reason) in PAIRS.items() if reason not in ("", SOURCE)])
def test_what_only_the_original_has_is_named(kind):
    suffix, other_suffix, make, reason = PAIRS[kind]
    files = []
    for name, data in zip((f"original.{suffix}", f"other.{other_suffix}"), make(), strict=True):
        Path(name).write_bytes(data)
        files.append(ImageFile(name, Image.open(name).size, hashlib.sha256(data).digest()))
    assert reason in compare(*files, turn=0)[0].objection


def test_real_originals_stay(judged, data):
    for folder in sorted((data / "originals").iterdir()):
        files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
        for order in (files, dict(reversed(files.items()))):
            group = judged(order)
            assert not group or group["original"].match is None, folder.name


SPARE = {
    "smaller": lambda: encoded(opened(JPEG).resize((200, 150), Image.LANCZOS), "jpg", 80),
    "more compressed": lambda: encoded(opened(JPEG), "jpg", 50),
    "turned": lambda: encoded(opened(JPEG).rotate(90, expand=True).resize((150, 200)), "jpg", 80),
    "stripped": lambda: JPEG,
    "padded": lambda: JPEG + bytes(100),
    "signed by its encoder": lambda: with_segment(with_exif(JPEG, {0x131: "Editor 2"}), 0xFE, b"Lavc58.54.100"),
    "with some of the keywords": lambda: with_xmp(JPEG, keywords("wool")),
    "with sRGB's profile": lambda: encoded(
        opened(JPEG), "jpg", 50, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
}


@pytest.mark.parametrize("kind", SPARE)
def test_an_ordinary_copy_goes_though_it_is_older(judged, kind):
    group = judged({"copy.jpg": SPARE[kind](), "original.jpg": with_xmp(JPEG, keywords("wool", "check"))})
    assert group["copy"].replaced_by == group["original"].path


def test_a_photo_that_is_stored_on_its_side_replaces_its_upright_export(judged):
    stored = with_exif(encoded(PHOTO.crop((0, 0, 317, 235)), "jpg", 92), {0x112: 6})
    group = judged({"export.jpg": encoded(opened(stored).rotate(-90, expand=True), "jpg", 70), "photo.jpg": stored})
    assert group["export"].replaced_by == group["photo"].path


def test_of_equals_the_older_stays(judged):
    assert judged({"a.png": encoded(PHOTO, "png"), "b.tif": encoded(PHOTO, "tif")})["b"].replaced_by
    assert judged({"b.tif": tiff(deep()), "a.tif": tiff(deep(), compression="zlib")})["a"].replaced_by


def test_a_sidecar_keeps_its_file_unless_the_other_has_its_like(judged):
    twins = {"old.jpg": JPEG, "new.jpg": JPEG}
    assert judged(twins | {"new.MOV": b"live"})["old"].replaced_by
    assert judged(twins | {"new_01.jpg.xmp": b"a second edit"})["old"].replaced_by
    assert judged(twins | {"old.xmp": b"one", "new.jpg.xmp": b"one"})["new"].replaced_by
    assert (
        judged(twins | {"old.xmp": b"one", "new.xmp": b"two"})["new"].reason == "only this one has the sidecar new.xmp"
    )


def scan(digit):
    pages = [Image.new("L", (1700, 2200), "white") for _ in range(2)]
    for number, page in enumerate(pages):
        ImageDraw.Draw(page).multiline_text(
            (99, 99), f"Order 10{digit if number else 0}7\n" + "Wool, 40 m\n" * 30, font_size=22
        )
    return written(pages[0], "TIFF", save_all=True, append_images=pages[1:], compression="tiff_lzw")


def night(hot, quality):
    pixels = np.array(Image.blend(artwork(3).resize((2600, 1800)), Image.new("RGB", (2600, 1800)), 0.8))
    pixels[900, 2001] = (255, 200, 200) if hot else pixels[900, 2002]
    return encoded(Image.fromarray(pixels), "jpg", quality)


def highlights(seed):
    pixels = np.asarray(picture(seed, (320, 240)), np.float32) / 255
    pixels[:4, :4] = 40
    return tiff(pixels)


STRANGERS = {
    "a digit on page 2": lambda: {"a.tif": scan(3), "b.tif": scan(8)},
    "white lettering": lambda: {"a.png": written(cutout("Mill"), "PNG"), "b.png": written(cutout(), "PNG")},
    "hot pixels": lambda: {"a.jpg": night(True, 95), "b.jpg": night(False, 85)},
    "highlights": lambda: {"a.tif": highlights(1), "b.tif": highlights(2)},
}


@pytest.mark.parametrize("kind", STRANGERS)
def test_these_are_no_copies(judged, kind):
    assert judged(STRANGERS[kind]()) == {}


@pytest.mark.parametrize("white", [1, 255])
def test_highlights_do_not_darken_a_float_picture(catalog, white):
    Path("a.tif").write_bytes(tiff(tifffile.imread(io.BytesIO(highlights(1))) * white))
    catalog.add("a.tif")
    drawn = np.asarray(opened(catalog.preview(0, 320)), float)
    assert np.abs(drawn - np.asarray(picture(1, (320, 240)))).mean() < 2


def test_most_real_copies_are_offered(data):
    rng = np.random.default_rng(5)
    sources = [*sorted((data / "corel1k").rglob("*.jpg"))[1::34], *sorted((data / "caltech20").rglob("*.jpg"))[1::20]]
    for at, source in enumerate(sources):
        shutil.copy(source, f"source-{at}.jpg")
        suffix, copy = exports.ordinary(source.read_bytes(), rng)
        Path(f"copy-{at}.{suffix}").write_bytes(copy)
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add(".")
        offered = [path.name for path in catalog.extras(catalog.duplicates())]
    assert all(name.startswith("copy") for name in offered)
    assert len(offered) >= 0.9 * len(sources)
