"""Colour without an ICC profile, and faulty files that viewers show. The files are made by the standards' formulas."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from cbir_core import ImageError
from cbir_core.images.decode import decode
from cbir_core.images.formats import decoder_for
from conftest import artwork, picture

PLAIN = picture(3, (96, 64))
RGB = np.asarray(PLAIN)
LIGHT = np.where(RGB <= 10, RGB / 255 / 12.92, ((RGB / 255 + 0.055) / 1.055) ** 2.4)
WIDE = LIGHT @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]).T  # BT.2087
ADOBE = (LIGHT @ np.array([[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]]).T) ** (1 / 2.2)


def pq(light):
    power = (light * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light):
    shown = light * 203 / 1000
    scene = shown / (shown @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (0.2 / 1.2)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(abs(12 * scene - 0.28467)) + 0.55991)


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def eight_bits(signal):
    return Image.fromarray(np.rint(signal * 255).astype(np.uint8))


def png(signal, **chunks):
    data = cv2.imencode(".png", np.rint(signal[..., ::-1] * 65535).astype(np.uint16))[1].tobytes()
    named = [kind.encode() + body for kind, body in chunks.items()]
    return data[:33] + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in named) + data[33:]


def heic(signal, transfer):
    made = pillow_heif.from_bytes("RGB;16", PLAIN.size, np.rint(signal * 65535).astype("<u2").tobytes())
    return saved_heic(made, color_primaries=9, transfer_characteristics=transfer, matrix_coefficients=9)


def saved_heic(made, **nclx):
    made.save(file := io.BytesIO(), quality=95, chroma=444, full_range_flag=1, **nclx)
    return file.getvalue()


def avif(signal):
    data = bytes(imagecodecs.avif_encode(np.rint(signal * 1023).astype(np.uint16), 100, bitspersample=10, speed=10))
    at = data.index(b"colrnclx") + 8
    return data[:at] + struct.pack(">HH", 9, 16) + data[at + 4 :]


def dcf(image, index):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: index}}
    return saved(image, "JPEG", quality=98, subsampling=0, exif=exif)


def gap(data, expected=RGB):
    return np.abs(decode(io.BytesIO(data), 384).rgb.astype(int) - expected).mean()


def has_changed(data):
    return decoder_for(file := io.BytesIO(data)).changed_since(file, 0)


STATED = {
    "PQ in PNG": lambda: png(pq(WIDE), cICP=bytes([9, 16, 0, 1])),
    "HLG in PNG": lambda: png(hlg(WIDE), cICP=bytes([9, 18, 0, 1])),
    "linear PNG": lambda: png(LIGHT, gAMA=(100_000).to_bytes(4)),
    "Adobe RGB in PNG": lambda: png(
        ADOBE, gAMA=(45455).to_bytes(4), cHRM=struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    ),
    "PQ in HEIC": lambda: heic(pq(WIDE), 16),
    "HLG in HEIC": lambda: heic(hlg(WIDE), 18),
    "PQ in AVIF": lambda: avif(pq(WIDE)),
    "Adobe RGB in EXIF": lambda: dcf(eight_bits(ADOBE), "R03"),
}


@pytest.mark.parametrize("name", STATED)
def test_stated_colour_is_converted(name):
    data = STATED[name]()
    assert gap(data) < (0.6 if "PNG" in name or "AVIF" in name else 2.5)
    assert has_changed(data)


def test_files_that_say_srgb_are_left_as_they_are():
    for data in (png(RGB / 255, gAMA=(45455).to_bytes(4)), dcf(PLAIN, "R98"), saved(PLAIN, "AVIF")):
        assert gap(data, np.asarray(Image.open(io.BytesIO(data)))) == 0
        assert not has_changed(data)


def test_highlights_keep_their_order_and_shadows_their_level():
    ramp = np.geomspace(0.05, 8, 24)[None, :, None].repeat(3, axis=2)
    levels = decode(io.BytesIO(png(pq(ramp), cICP=bytes([9, 16, 0, 1]))), 384).rgb[0, :, 1].astype(int)
    assert (levels[0], levels[-1]) == (63, 255)
    assert (np.diff(levels) > 0).all()


def test_faults_that_viewers_pass_over():
    text = png(RGB / 255, zTXt=b"Comment\0\0" + zlib.compress(bytes(3 << 20)))
    wrong_checksum = png(RGB / 255, tEXt=b"Comment\0right").replace(b"right", b"wrong")
    short_exif = saved(PLAIN, "JPEG", quality=95, dpi=(72, 72), exif=b"Exif\0\0II*\0\x08")
    assert gap(text) == gap(wrong_checksum) == 0
    assert gap(short_exif) < 3


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_is_a_little_short_is_read_and_noted(progressive, cli):
    data = saved(artwork(1), "JPEG", progressive=progressive)
    whole = decode(io.BytesIO(data), 384).rgb
    assert gap(data[:-2], whole) == 0
    assert gap(data[: -len(data) // 100], whole) < 2
    with pytest.raises(ImageError, match="damaged"):
        gap(data[: len(data) // (20 if progressive else 2)])
    Path("cut.jpg").write_bytes(data[: -len(data) // 100])
    report = cli.json("add", "cut.jpg")
    assert report["added"] == 1
    assert [each["note"] for each in report["notes"]] == ["it is cut short"]


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_is_shown_by_a_frame_that_shows_something(format):
    fade = [eight_bits(RGB / 255 * share) for share in (0, 0.2, 0.5, 1)]
    other = picture(4, PLAIN.size)
    assert gap(saved(fade[0], format, save_all=True, append_images=fade[1:])) < 7
    assert gap(saved(other, format, save_all=True, append_images=fade), np.asarray(other)) < 7


def test_real_twins(data):
    twins = [path for path in (data / "twins").iterdir() if path.suffix != ".tif" and path.name != "gref.png"]
    reference = np.asarray(Image.open(data / "twins/ref.png"))
    assert len(twins) > 8
    assert not [path.name for path in twins if gap(path.read_bytes(), reference) > 3]
