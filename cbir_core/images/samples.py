"""A decoder's pixels, of any depth and colour model, as 8-bit PIL images or as floats."""

from typing import Any

import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.plugin.decoder import Raster

Corners = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4, "lab": 3}
_PAPER = {"cmyk": (0, 0, 0, 0), "lab": (1, 128 / 255, 128 / 255)}
_HEADROOM = 1.5  # filters overshoot white by less than this


class Samples:
    """Converts a part at a time, so that a scan is never copied whole."""

    def __init__(self, raster: Raster) -> None:
        self._raster, pixels = raster, raster.pixels
        if isinstance(pixels, Image.Image):
            self.size = pixels.size
            self.model = {"CMYK": "cmyk", "LAB": "lab"}.get(pixels.mode, "grey" if _is_deep(pixels) else "rgb")
        else:
            self.size, channels = (pixels.shape[1], pixels.shape[0]), np.atleast_3d(pixels).shape[2]
            self.model = raster.model or ("grey" if channels < 3 else "rgb")
            if channels - _CHANNELS[self.model] not in (0, 1):
                raise NotImplementedError(f"{channels} channels of {self.model}")
        self._white = raster.white or _white_level(pixels)
        self.has_highlights = (
            isinstance(pixels, np.ndarray) and pixels.dtype.kind == "f" and _brightest(pixels) > _HEADROOM * self._white
        )
        """Whether much of it is brighter than white, as only floats can be."""

    def eight_bits(self, box: Corners) -> Image.Image:
        """In a mode that can be averaged: L, LA, RGB, RGBA, CMYK or LAB."""
        part = self._part(box)
        if isinstance(part, Image.Image):
            return part
        plain = part.shape[2] == _CHANNELS[self.model] or not (self._raster.premultiplied or self.model in _PAPER)
        if not (plain and part.dtype == np.uint8 and self._white == 255):
            part = (self._scaled(part, 255) + 0.5).clip(0, 255).astype(np.uint8)
        if self.model in _PAPER:
            return Image.merge(self.model.upper(), [Image.fromarray(plane) for plane in np.moveaxis(part, 2, 0)])
        return Image.fromarray(part[..., 0] if part.shape[2] == 1 else part)

    def floats(self, box: Corners) -> Array:
        """(height, width, channels) float32, with 1 as the full value."""
        part = self._part(box)
        if isinstance(part, Image.Image):
            return np.atleast_3d(np.asarray(part, np.float32)) / 255
        return self._scaled(part, 1)

    def _part(self, box: Corners) -> Image.Image | Array:
        pixels, (left, top, right, bottom) = self._raster.pixels, box
        if not isinstance(pixels, Image.Image):
            return np.atleast_3d(pixels[top:bottom, left:right])
        image = pixels if box == (0, 0, *self.size) else pixels.crop(box)
        if not _is_deep(image):
            return _averageable(image)
        grey = np.asarray(image)
        if "transparency" in image.info:
            return np.dstack([grey, (grey != image.info["transparency"]) * np.float32(self._white)])
        return grey[..., None]

    def _scaled(self, part: Array, full: int) -> Array:
        """With straight alpha. CMYK and Lab, in which PIL has none, are laid on paper."""
        values = part.astype(np.float32)
        if part.dtype.kind == "f":
            np.nan_to_num(values, copy=False, posinf=self._white, neginf=0)
        values *= full / self._white
        if part.shape[2] == _CHANNELS[self.model]:
            return values
        colors, cover = values[..., :-1], (values[..., -1:] / full).clip(0, 1)
        if self._raster.premultiplied:
            np.divide(colors, cover, out=colors, where=cover > 0)
        if self.model in _PAPER:
            return colors * cover + full * np.array(_PAPER[self.model], np.float32) * (1 - cover)
        return values


def _is_deep(image: Image.Image) -> bool:
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def _averageable(image: Image.Image) -> Image.Image:
    grey_only = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey_only else "RGBA"
    else:
        mode = "L" if grey_only else image.mode if image.mode in ("CMYK", "LAB") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _white_level(pixels: Image.Image | Array) -> float:
    """The sample value that means white."""
    if not isinstance(pixels, Image.Image):
        if pixels.dtype.kind == "f":
            return _white_of_floats(pixels)
        return 1 if pixels.dtype == bool else np.iinfo(pixels.dtype).max
    if not _is_deep(pixels):
        return 255
    if pixels.mode.startswith("I;16") or (pixels.mode == "I" and pixels.format == "PPM"):
        return 2 ** getattr(pixels, "tag_v2", {}).get(258, (16,))[0] - 1  # TIFF's 12-bit samples load unscaled
    brightest: Any = pixels.getextrema()[1]
    return _white_of_floats(np.asarray(pixels)) if pixels.mode == "F" else _guessed(brightest)


def _white_of_floats(pixels: Array) -> float:
    """Highlights may be any number of times as bright as white, so the typical sample tells the range."""
    return 1 if np.median(_lit(pixels)) <= 4 else _guessed(_brightest(pixels))


def _brightest(pixels: Array) -> float:
    """The 99th percentile, which a few glints do not move."""
    return float(np.percentile(_lit(pixels), 99))


def _lit(pixels: Array) -> Array:
    """The finite samples above 0, from about 500 × 500 of the pixels. Never empty."""
    some = pixels[:: 1 + pixels.shape[0] // 500, :: 1 + pixels.shape[1] // 500].astype(np.float32)
    lit = some[np.isfinite(some) & (some > 0)]
    return lit if len(lit) else np.zeros(1)


def _guessed(brightest: float) -> float:
    """Where no range is stated: the smaller usual one that holds the data."""
    return next((level for level in (255, 65535) if brightest <= level * _HEADROOM), float(brightest))
