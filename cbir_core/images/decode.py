"""The one decoder: every file, upload and PIL image becomes a picture here."""

import contextlib
import importlib
import math
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.errors import CbirError, ImageError, UsageError, describe, is_out_of_memory
from cbir_core.images import color
from cbir_core.images.formats import HEADER_BYTES, format_of
from cbir_core.plugin.picture import resize

REVISION = 1
"""Raised whenever the same file would decode to other pixels."""
MAX_PIXELS = 400_000_000

Region = tuple[int, int, int, int]
"""Left, top, width and height in the upright original's pixels."""

_STRIP_PIXELS = 4_000_000
_CODEC_BYTES, _CODEC_THREAD_BYTES = 16, 128 << 20  # the most that one needs: for a pixel, and to start
_UNKNOWN_LOSS = 40.0
_ORIENTATION_TAG = 0x0112
# For each EXIF orientation: transpose, then flip left to right, then flip top to bottom.
_UPRIGHT = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}
_MODULES = {"JPEG": "Jpeg", "WEBP": "WebP"}


@dataclass(frozen=True)
class Decoded:
    rgb: Array
    width: int
    """Of the upright original."""
    height: int


@dataclass(frozen=True)
class Facts:
    """What a file holds beyond one picture, and what saving it has cost."""

    frames: int = 1
    loss: float = _UNKNOWN_LOSS
    """As the mean step of a JPEG's luma quantiser: 0 if lossless, 6 at quality 95, 58 at 50, and 170 at 15."""
    bits: int = 8
    transparent: bool = False


class TooLargeHereError(CbirError):
    """The image is valid, but has more pixels than this caller wants to hold."""


def decode(
    source: IO[bytes] | Image.Image, size: int, region: Region | None = None, most_pixels: int = MAX_PIXELS
) -> Decoded:
    """The first frame, upright, in sRGB, cropped to the region and then shrunk to a long side of `size`."""
    with _as_image_errors():
        if isinstance(source, Image.Image):
            return _render(source, size, region, own=False)
        with _open(source) as image:
            pixels = image.width * image.height
            if pixels > MAX_PIXELS:
                raise Image.DecompressionBombError
            if pixels > most_pixels:
                raise TooLargeHereError
            try:
                return _render(image, size, region, own=True)
            except UsageError:
                raise
            except Exception:
                # Codecs report a failed allocation as broken data. This raises MemoryError if that may be the cause.
                np.empty(_CODEC_BYTES * pixels + _CODEC_THREAD_BYTES, np.uint8)
                raise


def facts_of(file: IO[bytes]) -> Facts:
    with _as_image_errors(), _open(file) as image:
        file.seek(12)
        if tables := getattr(image, "quantization", None):
            loss = float(np.mean(tables[0]))
        elif image.format == "TIFF":
            loss = _UNKNOWN_LOSS * ("jpeg" in image.info.get("compression", ""))
        elif image.format == "WEBP":
            loss = _UNKNOWN_LOSS * (b"VP8L" not in file.read(1 << 16))
        else:
            loss = {"AVIF": _UNKNOWN_LOSS, "HEIF": _UNKNOWN_LOSS, "GIF": 20}.get(image.format or "", 0)
        deep = color.is_deep(image) or any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
        frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # an MPO's others are previews
        clear = image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema() != (255, 255)
        return Facts(frames, loss, 16 if deep else 8, clear)


def later_frames(file: IO[bytes], size: int) -> Iterator[Array]:
    """Every frame or page after the first, as `decode` gives that one."""
    with _as_image_errors(), _open(file) as image:
        for number in range(1, getattr(image, "n_frames", 1)):
            image.seek(number)
            yield _render(image, size, None, own=False).rgb


@contextlib.contextmanager
def _as_image_errors() -> Iterator[None]:
    try:
        yield
    except (CbirError, ImportError):
        raise
    except Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:
        # 22 is a seek to a bad offset.
        if is_out_of_memory(error) or (isinstance(error, OSError) and error.errno not in (None, 22)):
            raise  # the machine's fault, not the image's
        raise ImageError(f"damaged or truncated image: {' '.join(str(error).split()) or describe(error)}") from error


def _open(file: IO[bytes]) -> Image.Image:
    file.seek(0)
    header = file.read(HEADER_BYTES)
    name = format_of(header)
    if name is None:
        raise ImageError("not an image in a supported format" if header else "empty file")
    # Importing the one plugin keeps Pillow from importing all of them.
    if name == "HEIF":
        importlib.import_module("pillow_heif").register_heif_opener()
    else:
        importlib.import_module(f"PIL.{_MODULES.get(name, name.title())}ImagePlugin")
    file.seek(0)
    try:  # not Image.open, whose limit on pixels is lower than ours, and is the host program's to set
        return Image.OPEN[name][0](file, "")
    except (SyntaxError, IndexError, TypeError, struct.error):
        raise ImageError("damaged image: its header cannot be read") from None


def own_the_process() -> None:
    """In the CLI and in workers, Pillow's global settings are ours to choose."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.filterwarnings("ignore", module="PIL")


def _render(image: Image.Image, size: int, region: Region | None, own: bool) -> Decoded:
    if image.format == "TIFF":
        if own:  # or Pillow would hold its size against the host program's limit
            image.im = Image.new(image.mode, image._tile_size, None).im  # type: ignore[attr-defined]
        image.load()  # Pillow turns a TIFF upright as it loads, and drops the tag
    transposed, mirrored, flipped = _UPRIGHT.get(_orientation(image), (0, 0, 0))
    width, height = image.size[::-1] if transposed else image.size
    left, top, across, down = region or (0, 0, width, height)
    if min(left, top) < 0 or min(across, down) < 1 or left + across > width or top + down > height:
        raise UsageError(f"The region {left},{top},{across},{down} is not inside the {width}×{height} image.")
    left, top = width - left - across if mirrored else left, height - top - down if flipped else top
    box = (top, left, top + down, left + across) if transposed else (left, top, left + across, top + down)

    full_width = image.width
    if own and image.format in ("JPEG", "MPO") and max(across, down) >= 2 * size:
        share = size / max(across, down)
        drafted = image.draft(None, (math.ceil(image.width * share), math.ceil(image.height * share)))
        scale = drafted[1][2] / full_width if drafted else 1
        box = (int(box[0] * scale), int(box[1] * scale), math.ceil(box[2] * scale), math.ceil(box[3] * scale))

    image.load()
    rgb = color.to_srgb(_reduced(image, box, size), image.info.get("icc_profile"))
    if transposed:
        rgb = rgb.transpose(1, 0, 2)
    rgb = np.ascontiguousarray(rgb[:: -1 if flipped else 1, :: -1 if mirrored else 1])
    return Decoded(resize(rgb, size) if max(rgb.shape[:2]) > size else rgb, width, height)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(_ORIENTATION_TAG, 1))
    except (SyntaxError, TypeError, ValueError, Warning):
        return 1  # damaged EXIF is no reason to lose the picture


def _reduced(image: Image.Image, box: tuple[int, int, int, int], size: int) -> Image.Image:
    """The box in 8 bits at no less than twice `size`, strip by strip so that a scan is never copied whole."""
    white = color.white_level(image) if color.is_deep(image) else 255
    left, top, right, bottom = box
    factor = max(right - left, bottom - top) // (2 * size)
    if factor < 2:
        return color.to_eight_bits(image if box == (0, 0, *image.size) else image.crop(box), white)
    step = factor * max(1, _STRIP_PIXELS // ((right - left) * factor))
    strips = [
        color.to_eight_bits(image.crop((left, start, right, min(start + step, bottom))), white).reduce(factor)
        for start in range(top, bottom, step)
    ]
    whole = Image.new(strips[0].mode, (strips[0].width, sum(strip.height for strip in strips)))
    for at, strip in enumerate(strips):
        whole.paste(strip, (0, at * step // factor))
    return whole
