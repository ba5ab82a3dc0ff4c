"""The `texture` and `pattern` features of the default scheme.

Both are histograms of local binary patterns at three scales, and of gradients by strength and direction. `texture`
takes them from luma. `pattern` takes them at half the size from the picture's principal colour axis, with its contrast
normalised.
"""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.extractors.local_patterns import binary_patterns, gradients, pyramid

_THRESHOLDS = (3, 5, 7)  # grey levels, fine scale first: enough to ignore sensor and JPEG noise
_GRADIENT_WEIGHT = 1.5
_LUMA = np.array([0.299, 0.587, 0.114])
_MOSTLY_LUMA = np.array([_LUMA, 0.12 * ((1, 0, 0) - _LUMA), 0.12 * ((0, 0, 1) - _LUMA)], np.float32)


class Texture(Extractor):
    """Local binary patterns at three scales, and gradients. Blind to quarter turns."""

    name = "texture"
    metric = "whitened"
    varies_with = ("pose",)

    def extract(self, picture: Picture) -> Array:
        return picture.shared(texture)


class Pattern(Extractor):
    """The design alone, whatever its colours, contrast and light/dark polarity."""

    name = "pattern"
    metric = "whitened"
    varies_with = ("pose",)

    def extract(self, picture: Picture) -> Array:
        return picture.shared(pattern)


def texture(picture: Picture) -> Array:
    gray: Array = cv2.cvtColor(picture.resized(256).rgb, cv2.COLOR_RGB2GRAY)
    patterns = map(binary_patterns, pyramid(gray, len(_THRESHOLDS)), _THRESHOLDS)
    return np.concatenate([_GRADIENT_WEIGHT * gradients(gray), *patterns])


def pattern(picture: Picture) -> Array:
    scales = pyramid(_even_contrast(picture.resized(256).resized(128).rgb.astype(np.float32)), 3)
    return np.concatenate([gradients(scales[1]), *(binary_patterns(scale, 5) for scale in scales)])


def _even_contrast(rgb: Array) -> Array:
    """The axis along which the colours vary most, with a σ of 40 levels.

    That is mostly luma, but two inks that are equally light still show their design.
    """
    some = rgb.reshape(-1, 3)[::7] @ _MOSTLY_LUMA.T
    some -= some[0]
    mean = some.mean(axis=0)
    axis = np.linalg.eigh(some.T @ some / len(some) - np.outer(mean, mean))[1][:, -1]
    plane: Array = cv2.transform(rgb, (axis @ _MOSTLY_LUMA)[None])
    middle, deviation = (value.item() for value in cv2.meanStdDev(plane))
    return ((plane - middle) * (40 / (deviation + 0.1)) + 128.5).clip(0, 255).astype(np.uint8)
