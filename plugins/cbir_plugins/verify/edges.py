"""Compares pictures by the direction of their edges, which stays when inks change their order of light and dark."""

import cv2
import numpy as np

from cbir_core import Array

_SOFTNESS = 0.3
"""An edge with this share of the mean energy nearby counts half."""
_NOISE = 0.3
"""The squared gradient, in grey levels a pixel, that JPEG leaves in plain areas."""
_NEARBY = 15, 15


def directions(rgb: Array, visible: Array | None = None) -> Array:
    """Return (height, width, 2) float32: Σ (gx + i·gy)² over the channels, scaled towards 1, less its local mean.

    Squaring forgets which side of an edge is the lighter. The mean is what all stripes of one direction share.
    """
    smooth = cv2.GaussianBlur(rgb.astype(np.float32), (3, 3), 0.6)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    total = np.ones((1, 3), np.float32)
    xx, yy, xy = (cv2.transform(each, total) for each in (across * across, down * down, across * down))
    shown = np.ones_like(xx) if visible is None else cv2.erode(visible.astype(np.float32), np.ones((5, 5), np.uint8))
    energy, weight = (xx + yy) * shown, cv2.blur(shown, _NEARBY) + 1e-3
    scale = shown / (energy + _SOFTNESS * cv2.blur(energy, _NEARBY) / weight + _NOISE)
    parts = (xx - yy) * scale, 2 * xy * scale
    return cv2.merge([(part - cv2.blur(part, _NEARBY) / weight) * shown for part in parts])
