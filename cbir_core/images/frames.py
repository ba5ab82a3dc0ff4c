"""One frame or page of a file, in the forms that comparing two files needs."""

from dataclasses import replace

import numpy as np

from cbir_core.arrays import Array
from cbir_core.images import color, light
from cbir_core.images.render import render, upright
from cbir_core.images.samples import Samples
from cbir_core.lazy import cached_property
from cbir_core.plugin.decoder import Raster

_GAMUT_SLACK = 0.02  # two profiles of one colour space differ by their rounding


class Frame:
    """Its arrays are upright uint8, with a long side of at most `side`."""

    def __init__(self, raster: Raster, side: int) -> None:
        self._raster, self._side, self._samples = raster, side, Samples(raster)
        self.rgb = render(raster, side).rgb
        """(height, width, 3) in sRGB, as an extractor sees it."""
        self.model, self.note = self._samples.model, raster.note
        self.is_indexed = getattr(raster.pixels, "mode", "") == "P"

    @cached_property
    def unconverted(self) -> Array:
        """(height, width, 3) in the file's own colour space."""
        raster = self._raster
        if not (raster.icc or raster.cicp or raster.gamma):
            return self.rgb
        return render(replace(raster, icc=None, cicp=None, gamma=None), self._side).rgb

    @cached_property
    def rgba(self) -> Array:
        """(height, width, 4): the file's own colours, even where they are transparent, and alpha."""
        image, raster = self._samples.eight_bits((0, 0, *self._samples.size)).convert("RGBA"), self._raster
        parts = (
            Raster(each, size=raster.size, orientation=raster.orientation)
            for each in (image.convert("RGB"), image.getchannel("A"))
        )
        return np.dstack([render(each, self._side).rgb for each in parts])[..., :4]

    def as_stored(self, pixels: Array) -> Array:
        """Turn an upright array the way that the file stores its own, whose JPEG blocks start at the top left."""
        return upright(pixels, {6: 8, 8: 6}.get(self._raster.orientation, self._raster.orientation))

    def covers(self, other: "Frame") -> bool:
        """Whether this frame's colour space has every colour of the other's."""
        ours, theirs = self._primaries, other._primaries
        if ours is None or theirs is None:
            return (self.model, self._raster.icc) == (other.model, other._raster.icc)
        return bool((np.linalg.pinv(ours) @ theirs).min() > -_GAMUT_SLACK)

    @cached_property
    def _primaries(self) -> Array | None:
        """(3, 3), from its linear RGB to linear sRGB. None for CMYK, Lab and profiles that are tables."""
        if self.model in ("cmyk", "lab"):
            return None
        if light.is_stated(self._raster):
            return light.primaries_of(self._raster)
        return color.primaries_of(self._raster.icc) if self._raster.icc else np.eye(3)
