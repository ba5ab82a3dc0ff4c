"""Gabor texture, after Manjunath and Ma: the mean and σ of the response at each scale and orientation."""

import functools
from typing import Annotated

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture, Preset, Range, hookimpl

SIDE = 128


@functools.cache
def filter_bank(scales: int, orientations: int) -> Array:
    """Gaussians in the frequency plane, an octave and one orientation apart."""
    down, across = np.meshgrid(np.fft.fftfreq(SIDE), np.fft.fftfreq(SIDE), indexing="ij")
    bank = []
    for frequency in 0.35 / 2 ** np.arange(scales):
        for angle in np.arange(orientations) * np.pi / orientations:
            along = across * np.cos(angle) + down * np.sin(angle) - frequency
            beside = down * np.cos(angle) - across * np.sin(angle)
            spread = frequency * np.tan(np.pi / (2 * orientations))
            bank.append(0.5 ** ((3 * along / frequency) ** 2 + (beside / spread) ** 2))
    return np.array(bank, np.float32)


class Gabor(Extractor):
    """Mean and σ of Gabor filter magnitudes."""

    name = "gabor"
    revision = 1
    metric = "whitened"
    varies_with = ("pose",)

    scales: Annotated[int, Range(1, 6)] = 4
    orientations: Annotated[int, Range(2, 12)] = 6

    def extract(self, picture: Picture) -> Array:
        gray = cv2.resize(picture.to("gray"), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        spectrum = np.fft.fft2((gray - gray.mean()) / 255)
        magnitudes = np.abs(np.fft.ifft2(spectrum * filter_bank(self.scales, self.orientations)))
        return np.concatenate([magnitudes.mean(axis=(1, 2)), magnitudes.std(axis=(1, 2))])


@hookimpl
def cbir_extractors() -> list[type[Extractor]]:
    return [Gabor]


@hookimpl
def cbir_schemes() -> list[Preset]:
    return [Preset("color-gabor", "color+gabor", "The built-in colour feature with Gabor texture.")]
