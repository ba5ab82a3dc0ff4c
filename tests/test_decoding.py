import io
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageOps

from cbir_core import ImageError, UsageError
from cbir_core.images.decode import decode
from conftest import picture, write_images

pillow_heif.register_heif_opener()
PLAIN = picture(3, (96, 64))


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file


def gap(one, other):
    one, other = (
        decode(io.BytesIO(each.read_bytes()) if isinstance(each, Path) else each, 384).rgb for each in (one, other)
    )
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM"])
def test_formats_are_told_by_content(format):
    assert gap(saved(PLAIN, format), PLAIN) < 7


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once_and_regions_are_upright(format, orientation):
    tagged = PLAIN.copy()
    tagged.getexif()[0x0112] = orientation
    upright, file = ImageOps.exif_transpose(tagged), saved(PLAIN, format, exif=tagged.getexif().tobytes())
    assert gap(file, upright) < 7
    part = decode(file, 384, (5, 10, 40, 30))
    assert (part.width, part.height) == upright.size
    assert gap(Image.fromarray(part.rgb), upright.crop((5, 10, 45, 40))) < 7


def test_twins_match_their_plain_copy():
    gray = PLAIN.convert("L")
    deep = np.asarray(gray).astype(np.uint16) * 257
    lab = ImageCms.profileToProfile(
        PLAIN, ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), outputMode="LAB"
    )
    for twin, plain in [
        (saved(PLAIN.convert("CMYK"), "JPEG", quality=95), PLAIN),
        (saved(PLAIN.convert("RGBA"), "PNG"), PLAIN),
        (saved(lab, "TIFF"), PLAIN),
        (saved(PLAIN.quantize(), "PNG"), PLAIN.quantize().convert("RGB")),
        (saved(PLAIN, "PNG", icc_profile=b"broken"), PLAIN),
        (saved(PLAIN, "TIFF", save_all=True, append_images=[picture(9)]), PLAIN),
        *((saved(Image.fromarray(deep), format), gray) for format in ("PNG", "TIFF", "PPM")),
        (saved(Image.fromarray(deep.astype(np.float32) / 65535), "TIFF"), gray),
    ]:
        assert gap(twin, plain) < 2


@pytest.mark.parametrize("mode", ["RGB", "P", "1", "I;16", "RGBA", "CMYK"])
@pytest.mark.parametrize("format", ["TIFF", "JPEG"])
def test_large_images_shrink_to_the_same_picture(mode, format):
    large = picture(5, (3300, 2200))
    image = (
        Image.fromarray(np.asarray(large.convert("L")).astype(np.uint16) * 257)
        if mode == "I;16"
        else large.convert(mode, dither=Image.Dither.NONE)
    )
    expected = (large.convert("L") if mode == "I;16" else image).convert("RGB")
    file = saved(expected if format == "JPEG" else image, format)
    assert gap(file, expected.resize((384, 256), Image.Resampling.BOX)) < 3
    part = Image.fromarray(decode(file, 384, (300, 200, 1800, 1200)).rgb)
    assert gap(part, expected.resize((384, 256), Image.Resampling.BOX, (300, 200, 2100, 1400))) < 6


@pytest.mark.parametrize(("ink", "ground"), [("black", 255), ("white", 128)])
def test_line_art_on_transparency_stays_visible(ink, ground):
    art = Image.new("RGBA", (40, 40))
    ImageDraw.Draw(art).line((0, 20, 40, 20), ink, 3)
    rgb = decode(saved(art, "PNG"), 384).rgb
    assert (rgb[0, 0, 0], rgb[20, 20, 0]) == (ground, 255 * (ink == "white"))


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


BAD_FILES = {
    "empty": (b"", "empty file"),
    "text": (b"hello", "not an image"),
    "postscript": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    "cut-jpeg": (saved(PLAIN, "JPEG").getvalue()[:900], "truncated"),
    "cut-png": (saved(PLAIN, "PNG").getvalue()[:900], "truncated"),
    "huge": (png_header(20_001, 20_000), "400 megapixels"),
    "vast": (png_header(2**31 - 1, 2**31 - 1), "400 megapixels"),
}


def test_bad_files_are_named_and_the_rest_are_added(cli):
    write_images("photos", [1, 2])
    for name, (content, _) in BAD_FILES.items():
        Path("photos", f"{name}.JPG").write_bytes(content)
    for again in (False, True):
        report = cli.json("add", "photos")
        assert report["unchanged" if again else "added"] == 2
        reasons = {Path(each["path"]).stem: each["reason"] for each in report["skipped"]}
        assert reasons.keys() == BAD_FILES.keys()
    for name, (_, reason) in BAD_FILES.items():
        assert reason in reasons[name]
        assert reason in cli.error("search", f"photos/{name}.JPG")
    getattr(os, "mkfifo", os.mkdir)("pipe.jpg")
    assert "not a regular file" in cli.error("search", "pipe.jpg")


def test_a_scan_too_large_to_share_memory_is_still_read(catalog):
    scan = Image.new("1", (15_000, 13_000), 1)
    scan.paste(0, (0, 0, 7_500, 13_000))
    scan.save("scan.png")
    assert catalog.add("scan.png").added == 1
    assert catalog.entries()[0][-2:] == (15_000, 13_000)
    assert [(color.hex, round(color.share, 1)) for color in sorted(catalog.search(0)[0].colors)] == [
        ("#000000", 0.5),
        ("#ffffff", 0.5),
    ]


def test_a_region_must_lie_inside():
    with pytest.raises(UsageError, match="96×64"):
        decode(PLAIN, 384, (90, 0, 10, 10))
    with pytest.raises(ImageError):
        decode(saved(PLAIN, "ICO"), 384)


def test_every_real_format_is_indexed(data, catalog):
    report = catalog.add(data / "formats")
    assert [Path(path).name for path, _ in report.skipped] in (["rgb32bf.bmp"], [])
    assert report.added + len(report.skipped) == 267
    for shape in ("Landscape", "Portrait"):
        hits = catalog.search(data / f"formats/exif-orientation/{shape}_1.jpg", 9)
        assert all(hit.path.name.startswith(shape) and hit.distance < 0.15 for hit in hits)


def test_real_profiles_are_converted(data):
    for name in (
        "AdobeRGB_Canon_EOS_7D.jpg",
        "Channel_digital_image_CMYK_color.jpg",
        "prophoto.png",
        "rgb-to-gbr-test.jpg",
    ):
        path = data / "formats/icc" / name
        with Image.open(path) as image:
            profile = io.BytesIO(image.info["icc_profile"])
            plain = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
        plain.info.clear()
        assert gap(path, plain) < 4, name
