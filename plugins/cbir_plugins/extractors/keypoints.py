"""The `keypoints` feature of the default scheme."""

import numpy as np

from cbir_core import Array, Extractor, Picture
from cbir_plugins.verify.points import ROW_BYTES, STORED_SIDE, as_points, even_gray, fits_a_patch, orb, pack

_POINTS, _LEVELS, _THRESHOLD = 390, 7, 22
_SMALLEST_SIDE = 48


class Keypoints(Extractor):
    """Up to 390 ORB points, by which a thing is found inside a photo."""

    name = "keypoints"
    ragged = True
    stored_as = np.uint8
    picture_size = STORED_SIDE
    varies_with = ()

    def extract(self, picture: Picture) -> Array:
        gray = even_gray(picture.resized(STORED_SIDE).rgb)
        if max(picture.width, picture.height) < _SMALLEST_SIDE or not fits_a_patch(gray):
            return np.empty((0, ROW_BYTES), np.uint8)
        rows = pack(as_points(*orb(_POINTS, _LEVELS, _THRESHOLD).detectAndCompute(gray, None)))
        # A regular pattern has many corners of equal strength, and ORB keeps every tie.
        return rows[np.linspace(0, len(rows) - 1, _POINTS).astype(int)] if len(rows) > _POINTS else rows
