"""The `texture` and `pattern` features of the default scheme."""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.extractors.local_patterns import binary_patterns, gradients

_THRESHOLDS = (3, 5, 7)  # grey levels, fine scale first: enough to ignore sensor and JPEG noise
_GRADIENT_WEIGHT = 1.5


class Texture(Extractor):
    """Local binary patterns at three scales, and gradients. Blind to quarter turns."""

    name = "texture"
    metric = "whitened"
    varies_with = ("pose",)

    def extract(self, picture: Picture) -> Array:
        gray: Array = cv2.cvtColor(picture.resized(256).rgb, cv2.COLOR_RGB2GRAY)
        parts = [_GRADIENT_WEIGHT * gradients(gray)]
        for threshold in _THRESHOLDS:
            parts.append(binary_patterns(gray, threshold))
            gray = cv2.pyrDown(gray)
        return np.concatenate(parts)


class Pattern(Extractor):
    """The design alone, whatever its colours, contrast and light/dark polarity."""

    name = "pattern"
    metric = "whitened"
    varies_with = ("pose",)

    def extract(self, picture: Picture) -> Array:
        gray = picture.resized(256).resized(128).to("gray")
        mean, deviation = (value.item() for value in cv2.meanStdDev(gray))
        even = ((gray[..., 0] - mean) * (40 / (deviation + 0.5)) + 128).clip(0, 255).astype(np.uint8)
        return np.concatenate([binary_patterns(even, 8), binary_patterns(cv2.pyrDown(even), 8)])
