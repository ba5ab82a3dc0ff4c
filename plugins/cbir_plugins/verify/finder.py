"""Looks for one stored picture in a scene, by each means in turn. Each returns a convincing fit, or None."""

from collections.abc import Iterable, Iterator

import numpy as np

from cbir_core import Array
from cbir_plugins.verify import rule
from cbir_plugins.verify.fit import Fit
from cbir_plugins.verify.frames import Miniature
from cbir_plugins.verify.geometry import align, match, onto_box
from cbir_plugins.verify.reference import Reference
from cbir_plugins.verify.scene import Appearance, Scene

Proposal = tuple[Array, int]
"""A (3, 3) map from a reference's pixels to the scene's, and the number of keypoint matches that support it."""


def by_keypoints(scene: Scene, reference: Reference, appearance: Appearance) -> Fit | None:
    return _first(scene, reference, _aligned(reference, appearance))


def by_frame(scene: Scene, reference: Reference) -> Fit | None:
    """Try the scene's subject as the whole picture, turned or mirrored. This needs no keypoints."""
    return _first(scene, reference, _framed(reference, scene.miniature, scene.from_unit))


def like(model: Fit, reference: Reference) -> Fit | None:
    """Try the picture just where another was found, since colourways are drawn alike."""
    other = model.reference
    place = model.homography @ onto_box(0, 0, other.width, other.height)
    return _first(model.scene, reference, _framed(reference, other.miniature, place))


def by_way_of(model: Fit, reference: Reference) -> Fit | None:
    """Align the picture with one that was found. Two flat pictures match better than either does with a photo."""
    other = model.reference
    return by_keypoints(
        model.scene, reference, Appearance(other.points, model.homography @ np.linalg.inv(other.to_points))
    )


def _aligned(reference: Reference, appearance: Appearance) -> Iterator[Proposal]:
    for homography, inliers in align(match(reference.points, appearance.points), most=2):
        if inliers >= rule.FEWEST_INLIERS:
            yield appearance.to_scene @ homography @ reference.to_points, inliers


def _framed(reference: Reference, miniature: Miniature, from_unit: Array) -> Iterator[Proposal]:
    tolerance = rule.CUT_OUT_ASPECT_TOLERANCE if reference.is_cut_out else rule.ASPECT_TOLERANCE
    likeness, turn = miniature.nearest_turn(reference.miniature, tolerance + 1 / min(reference.width, reference.height))
    if likeness > rule.LIKE_MINIATURES:
        yield from_unit @ turn @ np.linalg.inv(onto_box(0, 0, reference.width, reference.height)), 0


def _first(scene: Scene, reference: Reference, proposals: Iterable[Proposal]) -> Fit | None:
    for homography, inliers in proposals:
        fit = Fit.of(scene, reference, homography, inliers, rule.FEWEST_PIXELS)
        fit = fit and fit.refined(rule.FEWEST_PIXELS)
        if fit and rule.convinces(fit):
            return fit
    return None
