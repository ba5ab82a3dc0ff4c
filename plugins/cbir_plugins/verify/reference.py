"""A stored picture, made ready to be looked for."""

import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.verify.frames import Miniature
from cbir_plugins.verify.geometry import onto_box, scaling, shifting
from cbir_plugins.verify.points import STORED_SIDE, Points, unpack
from cbir_plugins.verify.subject import subject


class Reference:
    """The subject of a stored thumbnail. `rgb` and the mask `inside` are cropped to its box."""

    def __init__(self, thumbnail: Array, stored_points: Array) -> None:
        (left, top, self.width, self.height), inside, self._blank, self.is_page = subject(thumbnail)
        crop = np.s_[top : top + self.height, left : left + self.width]
        self.rgb, self.inside = np.ascontiguousarray(thumbnail[crop]), inside[crop]
        self.miniature = Miniature(self.rgb)
        self.is_cut_out = not inside.all()
        self.from_unit = onto_box(-left, -top, *thumbnail.shape[1::-1])
        """The (3, 3) map from the whole stored picture, as a unit square, to the pixels of `rgb`."""
        self.to_points = scaling(STORED_SIDE / max(thumbnail.shape)) @ shifting(left, top)
        """The (3, 3) map from the pixels of `rgb` to those that `points` were found in."""
        self._stored_points = stored_points

    @cached_property
    def points(self) -> Points:
        """The stored keypoints, without those on the subject's outline."""
        points, (height, width) = unpack(self._stored_points), self._blank.shape
        places = points.places * (max(width, height) / STORED_SIDE)
        rows, columns = places.imag.astype(int).clip(0, height - 1), places.real.astype(int).clip(0, width - 1)
        return points.pick(~self._blank[rows, columns])
