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
        (left, top, self.width, self.height), inside, _, self.is_page = subject(thumbnail)
        crop = np.s_[top : top + self.height, left : left + self.width]
        self.rgb, self.inside = np.ascontiguousarray(thumbnail[crop]), inside[crop]
        self.miniature = Miniature(self.rgb)
        self.is_cut_out = not inside.all()
        self.from_unit = onto_box(-left, -top, *thumbnail.shape[1::-1])
        """The (3, 3) map from the whole stored picture, as a unit square, to the pixels of `rgb`."""
        self.to_points = scaling(STORED_SIDE / max(thumbnail.shape)) @ shifting(left, top)
        """The (3, 3) map from the pixels of `rgb` to those that `points` were found in."""
        self._stored_points, self._whole_inside = stored_points, inside

    @cached_property
    def points(self) -> Points:
        """The stored keypoints, without those on the outline and beyond it."""
        points, inside = unpack(self._stored_points), self._whole_inside
        places = points.places * (max(inside.shape) / STORED_SIDE)
        rows, columns = (
            part.astype(int).clip(0, size - 1)
            for part, size in zip((places.imag, places.real), inside.shape, strict=True)
        )
        return points.pick(inside[rows, columns])
