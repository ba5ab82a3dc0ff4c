"""A binary feature."""

import cv2
import numpy as np

from cbir_core import Array, Extractor, Picture


class DctHash(Extractor):
    """64 bits: which of the 8×8 lowest frequencies of the grey picture are above their median."""

    name = "dct-hash"
    metric = "hamming"
    stored_as = np.uint8
    varies_with = ("pose",)

    def extract(self, picture: Picture) -> Array:
        """(8,) uint8."""
        gray = cv2.resize(picture.to("gray"), (32, 32), interpolation=cv2.INTER_AREA)
        lowest = cv2.dct(gray)[:8, :8].round(2)  # or a flat picture's bits would be rounding noise
        return np.packbits(lowest > np.median(lowest))
