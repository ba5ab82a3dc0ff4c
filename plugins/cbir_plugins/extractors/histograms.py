"""Colour histograms and moments."""

from typing import Annotated

import numpy as np

from cbir_core import Array, Extractor, Picture, Range, UsageError
from cbir_plugins.extractors.quantization import OnLabels, quantize, shares


class Histogram(OnLabels):
    """The share of pixels with each colour label (Duaimi, eq. 2.15)."""

    name = "histogram"
    metric = "l1"

    def extract(self, picture: Picture) -> Array:
        return shares(self.labels(picture), self.count)


class CumulativeHistogram(Histogram):
    """The running sum of the colour histogram (Duaimi, eq. 2.16)."""

    name = "cumulative-histogram"

    def extract(self, picture: Picture) -> Array:
        return super().extract(picture).cumsum()


class _ChannelHistogram(Extractor):
    metric = "l1"
    _role = ""

    space: str = "hsv"
    bins: Annotated[int, Range(1, 3600)] = 360

    def check(self) -> None:
        if self.color_space(self.space).channel(self._role) is None:
            raise UsageError(f"The colour space '{self.space}' has no {self._role}.\nChoose one that has, such as hsv.")

    def extract(self, picture: Picture) -> Array:
        space, planes = picture.space(self.space), picture.to(self.space)
        at = space.channel(self._role) or 0
        levels = quantize(planes[..., at], space.channels[at], self.bins, "uniform")
        return shares(levels * ~space.hueless(planes) if self._role == "hue" else levels, self.bins)


class HueHistogram(_ChannelHistogram):
    """The hue histogram, in which a pixel without hue counts as 0° (Mansoori and Jamzad, 3.1)."""

    name = "hue-histogram"
    _role = "hue"


class SaturationHistogram(_ChannelHistogram):
    """The saturation histogram (Mansoori and Jamzad, 3.1)."""

    name = "saturation-histogram"
    _role = "saturation"

    bins: Annotated[int, Range(1, 3600)] = 100


class Moments(Extractor):
    """Each channel's mean, σ, cube root of the third moment, and contrast (Duaimi, eqs. 2.17–2.20)."""

    name = "moments"
    metric = "variance-l2"

    space: str = "rgb"

    def check(self) -> None:
        if self.color_space(self.space).channel("category") is not None:
            raise UsageError(f"'{self.space}' holds names of colours, which have no mean.\nChoose a space such as rgb.")

    def extract(self, picture: Picture) -> Array:
        planes = picture.to(self.space)
        values = np.ascontiguousarray(planes.reshape(-1, planes.shape[2]).T, np.float64)
        mean = values.mean(axis=1)
        values -= mean[:, None]
        squared = values * values
        second, third, fourth = (
            np.vecdot(*pair) / values.shape[1] for pair in ((values, values), (squared, values), (squared, squared))
        )
        contrast = np.divide(second, fourth**0.25, out=np.zeros_like(second), where=fourth > 0)
        return np.column_stack([mean, np.sqrt(second), np.cbrt(third), contrast]).ravel()
