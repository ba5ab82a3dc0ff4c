"""A query picture, made ready to have stored ones found in it."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import THUMBNAIL_SIZE, Array, Picture, cached_property
from cbir_plugins.verify.frames import Miniature
from cbir_plugins.verify.geometry import onto_box, scaling
from cbir_plugins.verify.pixels import pyramid
from cbir_plugins.verify.points import STORED_SIDE, Points, as_points, even_gray, fits_a_patch, orb, unpack
from cbir_plugins.verify.slants import Slant, straightened
from cbir_plugins.verify.subject import subject

SIDE = 800
_POINTS, _LEVELS, _THRESHOLD = 2000, 12, 18
_SLANTED_POINTS = 1200
_SKETCH_SIDE, _SKETCH_POINTS, _SKETCH_LEVELS = 200, 200, 4
_ALTERED_SHARE = 3
"""One in so many keypoints is described again in the mirror image and in the negative."""
_MOST_ENLARGED = 2


class Appearance(NamedTuple):
    """One way in which a stored picture may appear: as it is, mirrored, or with light and dark swapped."""

    points: Points
    to_scene: Array
    """The (3, 3) map from these points' pixels to the scene's."""


class Scene:
    def __init__(self, picture: Picture, side: int | None = None) -> None:
        own = max(picture.width, picture.height)
        self.picture = picture.resized(side or min(SIDE, max(own, min(_MOST_ENLARGED * own, 480))))
        self.enlarged = max(self.picture.width, self.picture.height) / own
        self._small = small = picture.resized(THUMBNAIL_SIZE)
        (left, top, width, height), _, self._blank, _ = subject(small.rgb)
        self.miniature = Miniature(small.rgb[top : top + height, left : left + width])
        zoom = self.picture.width / small.width, self.picture.height / small.height
        self.from_unit = onto_box(*np.tile(zoom, 2) * (left, top, width, height))
        """The (3, 3) map from the unit square to the subject's box."""

    @cached_property
    def levels(self) -> list[Array]:
        return pyramid(self.picture.rgb, self._blank)

    def appearances(self) -> Iterator[Appearance]:
        """Yield the scene as it is, mirrored, and as a negative. Each is worked out only when it is asked for."""
        if not fits_a_patch(gray := self._gray):
            return
        detector = _detector(gray, _POINTS)
        keypoints, descriptors = detector.detectAndCompute(gray, None)
        step = -(-len(keypoints) // (_POINTS + 200)) or 1  # ties among equal corners can be many
        yield Appearance(as_points(keypoints, descriptors).pick(slice(None, None, step)), np.eye(3))
        # Mirror images and negatives are made on a computer, so fewer points find them.
        some = keypoints[:: step * _ALTERED_SHARE if len(keypoints) > 600 else 1]
        mirrored = [_moved(each, self.picture.width - 1 - each.pt[0], 180 - each.angle) for each in some]
        yield Appearance(as_points(*detector.compute(cv2.flip(gray, 1), mirrored)), self._mirror)
        negative = [_moved(each, each.pt[0], 180 + each.angle) for each in some]
        yield Appearance(as_points(*detector.compute(255 - gray, negative)), np.eye(3))

    @property
    def _mirror(self) -> Array:
        return np.array([[-1.0, 0, self.picture.width - 1], [0, 1, 0], [0, 0, 1]])

    def straightened(self, slant: Slant) -> Appearance | None:
        """Return how things on such a floor or wall appear, or None if the picture is too narrow to show one."""
        gray, mask, to_scene = straightened(self._gray, slant)
        if not fits_a_patch(gray):
            return None
        points = as_points(*_detector(gray, _SLANTED_POINTS).detectAndCompute(gray, mask))
        return Appearance(points.pick(slice(None, None, len(points.places) // (2 * _SLANTED_POINTS) + 1)), to_scene)

    @cached_property
    def _gray(self) -> Array:
        # Equalised locally, so that a dark thing on a bright desk gets its share of the points.
        return cv2.createCLAHE(3, (6, 6)).apply(even_gray(self.picture.rgb))


class Sketch(Scene):
    """A catalogued picture, known by its thumbnail and its stored keypoints alone."""

    def __init__(self, thumbnail: Picture, stored_points: Array) -> None:
        super().__init__(thumbnail, STORED_SIDE)
        self._stored_points = stored_points

    def appearances(self) -> Iterator[Appearance]:
        yield Appearance(unpack(self._stored_points), np.eye(3))
        gray = cv2.flip(even_gray(self.picture.resized(_SKETCH_SIDE).rgb), 1)
        if fits_a_patch(gray):
            points = as_points(*orb(_SKETCH_POINTS, _SKETCH_LEVELS, _THRESHOLD).detectAndCompute(gray, None))
            yield Appearance(points, self._mirror @ scaling(STORED_SIDE / _SKETCH_SIDE))


def _detector(gray: Array, count: int) -> cv2.ORB:
    return orb(count, int(np.clip(np.log(min(gray.shape) / 32) / np.log(1.2) + 1, 1, _LEVELS)), _THRESHOLD)


def _moved(point: cv2.KeyPoint, x: float, angle: float) -> cv2.KeyPoint:
    return cv2.KeyPoint(x, point.pt[1], point.size, angle % 360, point.response, point.octave)
