"""Seeded pixels to try plugins on, each (height, width, 3) uint8."""

import cv2
import numpy as np

from cbir_core.arrays import Array
from cbir_core.extraction.fingerprint import probe_pixels
from cbir_core.plugin.picture import DEFAULT_SIZE


def awkward(size: int = DEFAULT_SIZE) -> dict[str, Array]:
    """An ordinary picture and the extremes, with long sides of at most `size`."""
    rng = np.random.default_rng(0)

    def noise(height: int, width: int, channels: int = 3) -> Array:
        shape = min(height, size), min(width, size), channels
        return rng.integers(256, size=shape, dtype=np.uint8).repeat(3 // channels, axis=2)

    flats = {"black": (0, 0, 0), "white": (255, 255, 255), "flat": (200, 30, 90)}
    pixels = {"ordinary": probe_pixels(size), "noisy": noise((2 * size + 1) // 3, size), "grey": noise(64, 48, 1)}
    pixels |= {"1×1": noise(1, 1), "very wide": noise(1, size), "very tall": noise(size, 2)}
    return pixels | {name: np.full((40, 56, 3), color, np.uint8)[:size, :size] for name, color in flats.items()}


def scene(seed: int) -> Array:
    """Blocks of colour over a smooth ground, so that it has both gradients and corners."""
    rng = np.random.default_rng(seed)
    pixels = cv2.resize(rng.integers(256, size=(3, 4, 3), dtype=np.uint8), (128, 96), interpolation=cv2.INTER_CUBIC)
    for top, left, height, width in rng.integers((0, 0, 4, 4), (90, 120, 24, 24), size=(4 + seed % 20, 4)):
        pixels[top : top + height, left : left + width] = rng.integers(256, size=3)
    return pixels
