"""From colour planes to one whole-number label a pixel (Duaimi, 2.4)."""

import math
from typing import Annotated, Literal

import cv2
import numpy as np

from cbir_core import Array, Channel, Extractor, Picture, Range, UsageError

Quantizer = Literal["uniform", "slice"]
HUELESS_BINS = 3
MOST_LABELS = 4096
_NUDGE = 1e-5  # a value that is exactly on a step belongs above it, however it was rounded


def quantize(plane: Array, channel: Channel, levels: int, quantizer: Quantizer) -> Array:
    """Equal steps over the channel's range (`uniform`) or over the plane's mean ± 1.5 σ (`slice`)."""
    plane = np.ascontiguousarray(plane)
    low, span = channel.low, channel.high - channel.low
    if channel.role == "hue":
        sectors = ((plane - low) * (levels / span) + (0.5 + _NUDGE)).astype(np.uint16)
        return sectors * (sectors < levels)
    if quantizer == "slice":
        mean, deviation = (value.item() for value in cv2.meanStdDev(plane))
        if deviation < 1e-5 * span:
            return np.zeros(plane.shape, np.uint16)
        low, span = mean - 1.5 * deviation, 3 * deviation
    steps = plane - low
    steps *= levels / span
    steps += _NUDGE
    return steps.clip(0, levels - 1, out=steps).astype(np.uint16)


class OnLabels(Extractor):
    """An extractor that works on a picture's colour labels."""

    space: str = "hsv"
    bins: Annotated[tuple[int, ...] | None, Range(1, 360)] = None
    """Levels for each channel. By default 18 for a hue and 2 for its partners, else 4, or 16 for a lone one."""
    quantizer: Quantizer = "uniform"

    def check(self) -> None:
        space = self.color_space(self.space)
        channels, has_hue = space.channels, space.channel("hue") is not None
        if space.channel("category") is not None:
            if self.bins not in (None, (self.count,)):
                raise UsageError(f"'{self.space}' is a fixed set of {self.count} colours, so it takes no bins.")
            self.bins, self.quantizer = (self.count,), "uniform"
            return
        others = 2 if has_hue else 4 if len(channels) > 1 else 16
        self.bins = self.bins or tuple(18 if channel.role == "hue" else others for channel in channels)
        if len(self.bins) != len(channels):
            example = "x".join("4" * len(channels))
            raise UsageError(f"'{self.space}' has {len(channels)} channels, so bins is written like {example}.")
        if self.count > MOST_LABELS:
            raise UsageError(f"These bins give {self.count} labels; the limit is {MOST_LABELS}.")

    @property
    def count(self) -> int:
        space = self.color_space(self.space)
        if (category := space.channel("category")) is not None:
            return int(space.channels[category].high) + 1
        return math.prod(self.bins or ()) + HUELESS_BINS * (space.channel("hue") is not None)

    def labels(self, picture: Picture) -> Array:
        """S + N_S·V + N_S·N_V·H. Without a hue, the first channel varies slowest."""
        space, planes = picture.space(self.space), picture.to(self.space)
        if (category := space.channel("category")) is not None:
            return planes[..., category].clip(0, self.count - 1).astype(np.uint16)
        assert self.bins
        hue, order = space.channel("hue"), list(range(len(self.bins)))
        if hue is not None:
            order.sort(key=lambda at: {"hue": 0, "intensity": 1}.get(space.channels[at].role or "", 2))
        labels = np.zeros(planes.shape[:2], np.uint16)
        for at in order:
            labels *= self.bins[at]
            labels += quantize(planes[..., at], space.channels[at], self.bins[at], self.quantizer)
        if hue is not None and (hueless := space.hueless(planes)).any():
            plane, channel = (space if space.channel("intensity") is not None else picture.space("gray")).intensity(
                picture
            )
            labels[hueless] = math.prod(self.bins) + quantize(plane[hueless], channel, HUELESS_BINS, "uniform")
        return labels


def shares(labels: Array, count: int) -> Array:
    return np.bincount(labels.ravel(), minlength=count) / labels.size
