"""RAW, Photoshop, print TIFF, JPEG XL, JPEG 2000 and TGA, against the pictures that they were made from."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from cbir_core import Catalog, ImageError
from cbir_core.images.decode import decode
from conftest import REPOSITORY, artwork, not_on_windows, picture, write_plugin
from studio_files import dng, pdf, psd, svg, tiff

PLAIN = picture(3, (96, 64))
RGB, GREY = np.asarray(PLAIN), np.asarray(PLAIN.convert("L"))
CMYK = np.asarray(PLAIN.convert("CMYK"))
LIGHT = np.where(RGB <= 10, RGB / 255 / 12.92, ((RGB / 255 + 0.055) / 1.055) ** 2.4).astype(np.float32)
ALPHA = np.broadcast_to(np.linspace(0, 255, 96).astype(np.uint8)[:, None], (64, 96, 1))
FADED = (RGB * (ALPHA / 255)).round().astype(np.uint8)
ON_WHITE = FADED + (255 - ALPHA)
_PROFILES = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
LAB = np.dstack(ImageCms.profileToProfile(PLAIN, *_PROFILES, outputMode="LAB").split())
"""With 128 as neutral."""
INDEXED = PLAIN.quantize(256)
PALETTE = np.array(INDEXED.getpalette(), np.uint8).reshape(-1, 3).T


def swapped_profile():
    """sRGB with red and blue exchanged."""
    plain = ImageCms.ImageCmsProfile(_PROFILES[0]).tobytes()
    return plain.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def shown(name, content, size=384, region=None):
    Path(name).write_bytes(content)
    with open(name, "rb") as file:
        return decode(file, size, region)


def gap(decoded, expected):
    expected = np.atleast_3d(expected)
    assert decoded.rgb.shape[:2] == expected.shape[:2]
    return np.abs(decoded.rgb.astype(int) - expected).mean()


def inks(extra, kinds, colors=CMYK):
    return tiff(np.dstack([colors, extra]), photometric="separated", extrasamples=kinds, planarconfig="contig")


def planes(pixels, **options):
    return tiff(np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate", **options)


def jxl(pixels, **options):
    """Beyond 8 bits, it marks the samples as linear light."""
    return imagecodecs.jpegxl_encode(np.ascontiguousarray(pixels), **{"lossless": True, "effort": 1} | options)


SWAPPED = Image.fromarray(RGB[..., ::-1])
TWINS = {
    "spots.tif": (lambda: inks(RGB, [0, 0, 0]), RGB),
    "cmyk-alpha.tif": (lambda: inks(ALPHA, [2]), ON_WHITE),
    "cmyk-premultiplied.tif": (lambda: inks(ALPHA, [1], (CMYK * (ALPHA / 255)).astype("u1")), ON_WHITE),
    "spot-then-alpha.tif": (lambda: inks(deep(np.dstack([GREY, ALPHA])), [0, 2], deep(CMYK)), ON_WHITE),
    "premultiplied.tif": (lambda: tiff(np.dstack([FADED, ALPHA]), photometric="rgb", extrasamples=[1]), ON_WHITE),
    "selection.tif": (lambda: tiff(np.dstack([RGB, ALPHA]), photometric="rgb", extrasamples=[0]), RGB),
    "lab.tif": (lambda: tiff(LAB ^ np.uint8([0, 128, 128]), photometric="cielab"), RGB),
    "lab16.tif": (lambda: tiff((LAB ^ np.uint8([0, 128, 128])) * np.uint16([257, 256, 256]), photometric=8), RGB),
    "icc-lab.tif": (lambda: tiff(LAB, photometric="icclab"), RGB),
    "half.tif": (lambda: tiff((RGB / 255).astype("f2"), photometric="rgb"), RGB),
    "double.tif": (lambda: tiff(RGB / 255, photometric="rgb", compression="zlib", predictor=True), RGB),
    "planar.tif": (lambda: planes(deep(RGB), order=">"), RGB),
    "planar-tiles.tif": (lambda: planes(RGB, tile=(48, 80), compression="lzw", predictor=True), RGB),
    "big.tif": (lambda: tiff(deep(RGB), bigtiff=True, order=">", compression="zstd", rowsperstrip=7), RGB),
    "white-is-zero.tif": (lambda: tiff(~deep(GREY), photometric="miniswhite"), GREY),
    "bilevel.tif": (lambda: tiff(GREY < 128, photometric="miniswhite"), (GREY >= 128) * 255),
    "fax.tif": (lambda: saved(Image.fromarray(GREY > 128), "TIFF", compression="group4"), (GREY > 128) * 255),
    "fax3.tif": (lambda: saved(Image.fromarray(GREY > 128), "TIFF", compression="group3"), (GREY > 128) * 255),
    "ycbcr.tif": (lambda: saved(PLAIN.convert("YCbCr"), "TIFF", compression="tiff_lzw"), RGB),
    "jpeg.tif": (lambda: tiff(RGB, compression="jpeg", compressionargs={"level": 98}, subsampling=(1, 1)), RGB),
    "palette.tif": (lambda: saved(INDEXED, "TIFF"), INDEXED.convert("RGB")),
    "u32.tif": (lambda: tiff(GREY * np.uint32(0x01010101)), GREY),
    "i32.tif": (lambda: tiff(deep(GREY).astype("i4")), GREY),
    "profile.tif": (lambda: tiff(np.asarray(SWAPPED), iccprofile=swapped_profile()), RGB),
    "thumbnail-first.tif": (lambda: tiff((~RGB[::2, ::2], {"subfiletype": 1}), RGB), RGB),
    "thumbnail-above.tif": (lambda: tiff((~RGB[::2, ::2], {"subfiletype": 1, "subifds": 1}), RGB), RGB),
    "only-a-preview.nef": (lambda: tiff(RGB, subfiletype=1), RGB),
    "raw.psd": (lambda: psd(RGB, "rgb"), RGB),
    "packed.psb": (lambda: psd(deep(RGB), "rgb", big=True, compression=1), RGB),
    "zipped.psd": (lambda: psd(RGB, "rgb", compression=2), RGB),
    "predicted.psd": (lambda: psd(deep(RGB), "rgb", compression=3), RGB),
    "linear.psd": (lambda: psd(LIGHT, "rgb"), RGB),
    "cmyk-spot.psd": (lambda: psd(np.dstack([~CMYK, ALPHA]), "cmyk", compression=1), RGB),
    "cmyk-clear.psd": (lambda: psd(np.dstack([ON_WHITE, ~CMYK[..., 3], ALPHA]), "cmyk", clear=True), ON_WHITE),
    "clear.psd": (lambda: psd(np.dstack([ON_WHITE, ALPHA]), "rgb", clear=True), ON_WHITE),
    "selection.psd": (lambda: psd(np.dstack([RGB, ALPHA]), "rgb"), RGB),
    "grey.psd": (lambda: psd(deep(GREY)[..., None], "grey"), GREY),
    "lab.psd": (lambda: psd(deep(LAB), "lab"), RGB),
    "bitmap.psd": (lambda: psd(GREY[..., None] < 128, "bitmap"), (GREY >= 128) * 255),
    "indexed.psd": (lambda: psd(np.atleast_3d(INDEXED), "indexed", palette=PALETTE.tobytes()), INDEXED.convert("RGB")),
    "profile.psd": (lambda: psd(RGB[..., ::-1], "rgb", resources={1000: b"odd", 1039: swapped_profile()}), RGB),
    "lossless.jxl": (lambda: jxl(RGB), RGB),
    "lossy.jxl": (lambda: jxl(RGB, lossless=False, distance=0.3, effort=5), RGB),
    "boxed.jxl": (lambda: jxl((LIGHT * 65535).astype("u2"), usecontainer=True), RGB),
    "ten-bits.jxl": (lambda: jxl((LIGHT * 1023).round().astype("u2"), bitspersample=10), RGB),
    "float.jxl": (lambda: jxl(LIGHT), RGB),
    "grey.jxl": (lambda: jxl(GREY), GREY),
    "alpha.jxl": (lambda: jxl(np.dstack([RGB, ALPHA])), ON_WHITE),
    "fade-in.jxl": (lambda: jxl(np.stack([RGB * 0, RGB])), RGB),
    "jpeg.jxl": (
        lambda: imagecodecs.jpegxl_encode_jpeg(
            saved(SWAPPED, "JPEG", quality=98, subsampling=0, icc_profile=swapped_profile())
        ),
        RGB,
    ),
    "large-profile.png": (lambda: saved(SWAPPED, "PNG", icc_profile=swapped_profile() + bytes(3 << 20)), RGB),
    "plain.jp2": (lambda: saved(PLAIN, "JPEG2000"), RGB),
    "bare.j2k": (lambda: saved(PLAIN, "JPEG2000", no_jp2=True), RGB),
    "deep.jp2": (lambda: imagecodecs.jpeg2k_encode(deep(RGB), level=0), RGB),
    "twelve-bits.jp2": (lambda: imagecodecs.jpeg2k_encode(deep(GREY) >> 4, level=0, bitspersample=12), GREY),
    "alpha.jp2": (lambda: saved(Image.fromarray(np.dstack([RGB, ALPHA])), "JPEG2000"), ON_WHITE),
    "packed.tga": (lambda: saved(PLAIN, "TGA", rle=True, orientation=1), RGB),
    "alpha.tga": (lambda: saved(Image.fromarray(np.dstack([RGB, ALPHA])), "TGA"), ON_WHITE),
    "unused-alpha.tga": (lambda: saved(Image.fromarray(np.dstack([RGB, ALPHA * 0])), "TGA"), RGB),
    "palette.tga": (lambda: saved(INDEXED, "TGA"), INDEXED.convert("RGB")),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_twin_is_within_two_grey_levels(name):
    write, expected = TWINS[name]
    assert gap(shown(name, write()), expected) < 2


@pytest.mark.parametrize("name", ["planar.tif", "big.tif", "raw.psd", "packed.psb", "lossless.jxl", "packed.tga"])
def test_half_a_file_is_damaged(name):
    content = TWINS[name][0]()
    with pytest.raises(ImageError, match="damaged"):
        shown(name, content[: len(content) // 2])


@pytest.mark.parametrize("pixels", [np.uint8, np.uint16])
def test_white_art_in_a_clear_psd_stays_visible(pixels):
    art = np.full((8, 8, 4), np.iinfo(pixels).max, pixels)
    art[:4, :, 3] = 0
    assert np.ptp(shown("art.psd", psd(art, "rgb", clear=True)).rgb) > 100


@not_on_windows("its libjxl exports nothing")
def test_a_lossless_jpeg_xl_keeps_its_profile():
    """`cjxl -d 0` made it from 8×8 pixels of (30, 90, 200) with the `swapped_profile`."""
    content = (REPOSITORY / "tests" / "data" / "swapped-profile.jxl").read_bytes()
    assert gap(shown("a.jxl", content), np.full((8, 8, 3), (200, 90, 30))) < 2


def test_a_psd_without_a_composite_is_not_taken_for_white():
    blank, unmerged = np.full((128, 192, 3), 255, np.uint8), {1057: bytes(5)}
    with pytest.raises(ImageError, match="Maximize Compatibility"):
        shown("a.psd", psd(blank, "rgb", resources=unmerged))
    decoded = shown("a.psd", psd(blank, "rgb", resources=unmerged | {1036: bytes(28) + saved(PLAIN, "JPEG")}))
    assert gap(decoded, RGB) < 5
    assert decoded.width == 192
    assert "thumbnail" in decoded.note


@pytest.mark.parametrize("size", [(640, 480), (641, 479), (643, 485)])
def test_a_jpeg_2000_is_the_same_from_its_coarse_levels(size):
    image = picture(1, size)
    decoded = shown("a.jp2", saved(image, "JPEG2000", tile_size=(256, 256)), 64)
    assert (decoded.width, decoded.height) == size
    assert gap(decoded, decode(image, 64).rgb) < 4


def test_a_png_with_a_large_profile_can_have_copies(cli):
    image = artwork(1)
    image.save("large.png", icc_profile=ImageCms.ImageCmsProfile(_PROFILES[0]).tobytes() + bytes(3 << 20))
    image.save("plain.png")
    cli("add", ".", "--scheme", "color")
    assert len(cli.json("duplicates")["groups"]) == 1


@not_on_windows("its libjxl exports nothing")
@pytest.mark.parametrize("kind", [b"Exif", b"xml "])
def test_a_recompressed_jpeg_that_was_tagged_later_keeps_its_colours(kind):
    exif = Image.Exif()
    exif[0x010F] = "Maker"
    jpeg = saved(SWAPPED, "JPEG", quality=98, subsampling=0, icc_profile=swapped_profile(), exif=exif, xmp=b"<x/>")
    content = imagecodecs.jpegxl_encode_jpeg(jpeg)
    # libjxl compresses the box, and a tagger writes a longer one in its place.
    start = content.index(b"brob" + kind) - 4
    end = start + int.from_bytes(content[start : start + 4])
    tags = bytes(4) + exif.tobytes()[6:] + bytes(40) if kind == b"Exif" else b"<x>linen</x>"
    assert gap(shown("a.jxl", content[:start] + (8 + len(tags)).to_bytes(4) + kind + tags + content[end:]), RGB) < 2


def cr3(length):
    return struct.pack(">I8s4xI4sQ", 16, b"ftypcrx ", 1, b"mdat", length) + bytes(4000)


def raf(length):
    return struct.pack(">100sII", b"FUJIFILMCCD-RAW ", 108, length) + bytes(4000)


@pytest.mark.parametrize("share", [0.001, 0.02, 0.5, 0.99])
@pytest.mark.parametrize("preview", [None, PLAIN], ids=["bare", "previewed"])
def test_a_cut_off_raw_is_refused_as_truncated(share, preview):
    content = dng(picture(1, (384, 256)), preview)
    for name in ("a.dng", "a.nef"):
        with pytest.raises(ImageError, match=r"truncated.*ends before"):
            shown(name, content[: int(share * len(content))])


@pytest.mark.parametrize("write", [cr3, raf])
def test_other_raws_are_held_to_their_stated_length(write):
    """These have only a header, so even the whole ones are refused, but for another reason."""
    for length in (0, 4000, 9000):
        with pytest.raises(ImageError) as refusal:
            shown(f"a.{write.__name__}", write(length))
        assert ("ends before" in str(refusal.value)) == (length == 9000)


def test_a_sync_reads_again_only_what_revision_1_misread(watcher, monkeypatch):
    Path("in").mkdir()
    whole, styled = dng(picture(1, (384, 256))), svg('<rect width="200" height="100" fill="var(--ink, red)"/>')
    files = {"a.dng": whole, "cut.dng": whole[:99_999], "a.png": saved(PLAIN, "PNG"), "a.jxl": jxl(RGB)}
    for name, content in (files | {"a.svg": svg("<circle r='50'/>"), "styled.svg": styled}).items():
        Path("in", name).write_bytes(content)
    older = """
        from PIL import Image
        from cbir_plugins.decoders import JpegXl, Png, Raw, Svg
        def black(self, file, wanted):
            return Raster(Image.new("RGB", (40, 30)))
        OLDER = [type("Older", (each,), {"revision": 1, "read": black}) for each in (JpegXl, Png, Raw, Svg)]
    """
    with monkeypatch.context() as patch:
        patch.setenv("CBIR_DISABLE", "decoders")
        with Catalog.create("catalog.h5", "color", plugins=[write_plugin("older", older, "*OLDER", "decoders")]) as old:
            assert old.add("in").added == 6
    with Catalog.open("catalog.h5", observer=watcher) as catalog:
        report = catalog.sync()
        assert (report.updated, report.unchanged, watcher.extracted) == (1, 4, 2)
        assert [(Path(each.path).name, "truncated" in each.reason) for each in report.skipped] == [("cut.dng", True)]
        assert len(catalog) == 5


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_raw_is_upright_from_its_preview_or_else_its_sensor(orientation):
    scene, preview = picture(1, (384, 256)), picture(2, (192, 128))
    content = dng(scene, preview, orientation)
    for expected, size, allowed in ((preview, 96, 4), (scene, 384, 12)):
        expected.getexif()[0x0112] = orientation
        decoded = shown("a.dng", content, size)
        assert (decoded.width, decoded.height) == ((256, 384) if orientation > 4 else (384, 256))
        assert gap(decoded, decode(ImageOps.exif_transpose(expected), size).rgb) < allowed


def test_masters_are_no_copies_and_have_none(cli):
    images = [artwork(seed) for seed in range(4)]
    cmyk = np.asarray(images[2].convert("CMYK"))
    files = {
        "photo.dng": dng(images[0], images[0]),
        "layers.psd": psd(np.asarray(images[1]), "rgb"),
        "spots.tif": inks(cmyk[..., 0], [0], cmyk),
        "flat.tif": tiff(np.asarray(images[3])),
        "drawing.svg": svg('<circle cx="99" cy="99" r="80" fill="teal"/>', 'width="384" height="192"'),
        "sheet.pdf": pdf("1 0 0 rg 20 20 99 150 re f", (384, 192)),
    }
    for name, content in files.items():
        Image.fromarray(shown(name, content).rgb).save(Path(name).with_suffix(".jpg"), quality=98, subsampling=0)
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add(".")
        assert len(list(catalog.entries())) == 12
    groups = cli.json("duplicates")["details"]
    assert [Path(each["path"]).name for group in groups for each in group if each["match"] == "copy"] == ["flat.jpg"]


def test_ordinary_tiffs_look_as_in_pillow(data):
    for path in sorted((data / "formats" / "tiff").iterdir()):
        with Image.open(path) as image:
            assert gap(shown(path.name, path.read_bytes()), decode(image, 384).rgb) < 1, path.name


def test_the_real_tiff_twins_match_their_reference(data):
    for path in sorted((data / "twins").glob("*.tif")):
        with Image.open(path.with_name("gref.png" if path.name.startswith("g-") else "ref.png")) as reference:
            assert gap(shown(path.name, path.read_bytes()), np.asarray(reference)) < 2, path.name


def test_all_of_a_real_studio_is_indexed(data):
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add(data / "studio")
        assert {entry.path.name for entry in catalog.entries()} == {path.name for path in (data / "studio").iterdir()}


def test_a_film_scanners_nef_is_not_developed_again(data):
    path = data / "studio" / "Nikon_uncompressed.nef"
    thumbnail = tifffile.imread(path, key=0)
    assert shown(path.name, path.read_bytes()).rgb.mean() == pytest.approx(thumbnail.mean(), abs=20)
