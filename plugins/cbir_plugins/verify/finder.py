"""Looks for one stored picture in a scene, by each means in turn."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.verify import rule
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.geometry import align, match
from cbir_plugins.verify.pixels import scaling
from cbir_plugins.verify.points import STORED_SIDE, unpack
from cbir_plugins.verify.scene import Appearance, Scene

_MINIATURE = 40


class Finder:
    """Each method returns a convincing fit, or None."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def by_keypoints(self, thumbnail: Array, stored: Array, appearance: Appearance) -> Fit | None:
        alignments = align(match(unpack(stored), appearance.points), most=2)
        enlarge = scaling(STORED_SIDE / max(thumbnail.shape))
        proposals = ((appearance.to_scene @ each.homography @ enlarge, each.inliers) for each in alignments)
        return self._first(thumbnail, (each for each in proposals if each[1] >= rule.FEWEST_INLIERS))

    def by_frame(self, thumbnail: Array) -> Fit | None:
        """Try the scene as the whole picture, turned or mirrored. This needs no keypoints."""
        height, width = thumbnail.shape[:2]
        ours, shape = _miniature(thumbnail), np.log(self._scene.picture.width / self._scene.picture.height)
        slack, best = rule.ASPECT_TOLERANCE + 1 / min(width, height), []
        for transposed, theirs, homography in self._frames:
            if abs(np.log(width / height) - (-shape if transposed else shape)) < slack:
                to_unit = np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])
                best.append((round(abs(float(ours @ theirs)), 2), homography @ to_unit))
        likeness, homography = max(best, key=lambda each: each[0], default=(0, np.eye(3)))
        return self._first(thumbnail, [(homography, 0)]) if likeness > rule.LIKE_MINIATURES else None

    def like(self, thumbnail: Array, other: Fit) -> Fit | None:
        """Try the picture where another was found, since colourways are drawn alike."""
        (height, width), (their_height, their_width) = thumbnail.shape[:2], other.thumbnail.shape[:2]
        if abs(np.log(width / height * their_height / their_width)) > rule.ASPECT_TOLERANCE:
            return None
        if abs(_miniature(thumbnail) @ _miniature(other.thumbnail)) < rule.LIKE_MINIATURES:
            return None
        return self._first(thumbnail, [(other.homography @ scaling(their_width / width), other.inliers // 2)])

    def _first(self, thumbnail: Array, proposals: Iterable[tuple[Array, int]]) -> Fit | None:
        for homography, inliers in proposals:
            fit = Fit.of(self._scene, thumbnail, homography, inliers, rule.FEWEST_PIXELS)
            fit = fit and fit.refined(rule.FEWEST_PIXELS)
            if fit and rule.may_convince(fit.agreement) and rule.is_convincing(fit.evidence):
                return fit
        return None

    @cached_property
    def _frames(self) -> list[tuple[bool, Array, Array]]:
        return list(_turns(self._scene))


def _turns(scene: Scene) -> Iterator[tuple[bool, Array, Array]]:
    """Yield for each turn and mirroring whether it transposes, the miniature, and the map from the unit square."""
    width, height = scene.picture.width, scene.picture.height
    miniature = _miniature(scene.picture.shrunk(160).rgb).reshape(_MINIATURE, _MINIATURE)
    to_scene = np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
    for transposed in (False, True):
        for across, down in ((1, 1), (-1, -1), (-1, 1), (1, -1)):
            seen = miniature[::down, ::across]
            flip = np.array([[across, 0, across < 0], [0, down, down < 0], [0, 0, 1]])
            yield (
                transposed,
                (seen.T if transposed else seen).ravel(),
                (to_scene @ flip)[:, [1, 0, 2] if transposed else [0, 1, 2]],
            )


def _miniature(rgb: Array) -> Array:
    """Return a (1600,) unit vector of the detail along the picture's main axis of colour."""
    small = cv2.resize(rgb, (_MINIATURE, _MINIATURE), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.blur(small, (9, 9))).reshape(-1, 3)
    plane = detail @ np.linalg.eigh(detail.T @ detail)[1][:, -1]
    return plane / (np.linalg.norm(plane) + 1e-3)
