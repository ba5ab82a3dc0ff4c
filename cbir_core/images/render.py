"""What is done once for every format: regions, shrinking, colour, transparency and orientation."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.errors import UsageError
from cbir_core.images import color, light
from cbir_core.images.formats import DecoderId
from cbir_core.images.samples import Corners, Samples
from cbir_core.plugin.decoder import Raster
from cbir_core.plugin.picture import resize

Region = tuple[int, int, int, int]
"""Left, top, width and height in the upright original's pixels."""

_STRIP_PIXELS = 4_000_000
# For each EXIF orientation: transpose, then flip left to right, then flip top to bottom.
_UPRIGHT = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


class Decoded(NamedTuple):
    """An image that has been decoded, turned upright, cropped to any region, and shrunk.

    Attributes:
        rgb: The pixels, as (height, width, 3) uint8 sRGB. They may be fewer than `width` and `height` say.
        width: The width of the whole upright original, in pixels.
        height: The height of the whole upright original, in pixels.
        note: A fault in the file that did not prevent reading it, or "".
        decoder: A hash of the name of the decoder that read it, and its revision. It is (0, 0) if none did.
    """

    rgb: Array
    width: int
    height: int
    note: str = ""
    decoder: DecoderId = (0, 0)


def render(raster: Raster, size: int, region: Region | None = None) -> Decoded:
    """Return `raster` upright and in sRGB, cropped to `region`, and then shrunk to a long side of at most `size`."""
    samples = Samples(raster)
    if samples.has_highlights and not (raster.cicp or raster.icc or raster.gamma):
        raster = replace(raster, cicp=light.SRGB_CICP)  # so that they are rolled off, and not clipped
    stored = raster.size or samples.size
    transposed, mirrored, flipped = _UPRIGHT.get(raster.orientation, (0, 0, 0))
    width, height = stored[::-1] if transposed else stored
    left, top, across, down = region or (0, 0, width, height)
    if min(left, top) < 0 or min(across, down) < 1 or left + across > width or top + down > height:
        raise UsageError(f"The region {left},{top},{across},{down} is not inside the {width}×{height} image.")
    left, top = width - left - across if mirrored else left, height - top - down if flipped else top
    box = (top, left, top + down, left + across) if transposed else (left, top, left + across, top + down)
    (left, right), (top, bottom) = (
        _scaled(box[axis], box[axis + 2], stored[axis], samples.size[axis]) for axis in (0, 1)
    )

    factor = max(max(right - left, bottom - top) // (2 * size), 1)
    strips = _strips((left, top, right, bottom), factor)
    if light.is_stated(raster) and samples.model in ("grey", "rgb"):
        rgb = color.to_srgb(_converted(samples, strips, factor, raster), None)
    else:
        rgb = color.to_srgb(_reduced(samples, strips, factor), raster.icc)
    rgb = np.ascontiguousarray(upright(rgb, raster.orientation))
    return Decoded(resize(rgb, size) if max(rgb.shape[:2]) > size else rgb, width, height)


def upright(pixels: Array, orientation: int) -> Array:
    """Return an upright view of `pixels`, a (height, width, …) array that is stored in this EXIF `orientation`."""
    transposed, mirrored, flipped = _UPRIGHT.get(orientation, (0, 0, 0))
    return (pixels.swapaxes(0, 1) if transposed else pixels)[:: -1 if flipped else 1, :: -1 if mirrored else 1]


def _scaled(start: int, stop: int, original: int, given: int) -> tuple[int, int]:
    """Map a range of the original's pixels to those that the decoder gave. A codec that halves rounds its size up."""
    halved = (step for step in (1, 2, 4, 8) if math.ceil(original / step) == given)
    over, under = (1, step) if (step := next(halved, 0)) else (given, original)
    return start * over // under, math.ceil(stop * over / under)


def _strips(box: Corners, factor: int) -> list[Corners]:
    left, top, right, bottom = box
    step = factor * max(1, _STRIP_PIXELS // ((right - left) * factor)) if factor > 1 else bottom - top
    return [(left, start, right, min(start + step, bottom)) for start in range(top, bottom, step)]


def _reduced(samples: Samples, strips: list[Corners], factor: int) -> Image.Image:
    """Return the strips as one 8-bit image, averaged over squares of `factor` pixels a side."""
    if factor == 1:
        return samples.eight_bits(strips[0])
    parts = [samples.eight_bits(strip).reduce(factor) for strip in strips]
    whole = Image.new(parts[0].mode, (parts[0].width, sum(part.height for part in parts)))
    for at, part in enumerate(parts):
        whole.paste(part, (0, at * parts[0].height))
    return whole


def _converted(samples: Samples, strips: list[Corners], factor: int, raster: Raster) -> Image.Image:
    """Return what `_reduced` does, but in sRGB and by way of floats, since 8 bits are too few for linear light."""
    parts = []
    for part in map(samples.floats, strips):
        shape = math.ceil(part.shape[1] / factor), math.ceil(part.shape[0] / factor)
        parts.append(np.atleast_3d(cv2.resize(part, shape, interpolation=cv2.INTER_AREA)))
    whole = np.concatenate(parts)
    colors, alpha = (whole[..., [0, 0, 0]], whole[..., 1:]) if whole.shape[2] < 3 else (whole[..., :3], whole[..., 3:])
    return Image.fromarray((np.dstack([light.to_srgb(colors, raster), alpha.clip(0, 1)]) * 255 + 0.5).astype(np.uint8))
