"""Finds the homography that most keypoint matches agree with, even on a repeating pattern.

A ratio test would discard every match on such a pattern. Here each of the best matches proposes a similarity transform
from its own scale and angle, and the proposal with most support is grown while it gains inliers.
"""

from typing import NamedTuple

import cv2
import numkong
import numpy as np

from cbir_core import Array, smallest
from cbir_plugins.verify.points import Points

_FARTHEST = 66  # bits of 256
_NEAR_BEST = 14
_MOST_MATCHES = 1200
_PROPOSALS = 64
_LEAST_SUPPORT = 6  # places: a proposal with fewer does not grow into a fit
_CELL = 8  # px: inliers nearer to each other than this count as one
_TOLERANCE = 4.0  # px of the stored picture


class Alignment(NamedTuple):
    homography: Array
    """(3, 3), from the stored picture's pixels to the query's."""
    inliers: int
    """How many matches agree with it, counting those at one place once."""


class Correspondences(NamedTuple):
    """Matched keypoints, best first, as three (n,) complex arrays. The first two are places, x + iy."""

    stored: Array
    query: Array
    turns: Array
    """The scale and rotation from the one patch to the other."""


def hamming_table(left: Array, right: Array) -> Array:
    """Return the (n, m) Hamming distances between (n, 32) and (m, 32) packed bits."""
    if not (len(left) and len(right)):
        return np.zeros((len(left), len(right)), np.uint32)
    packed = numkong.hammings_pack(np.ascontiguousarray(right), dtype="uint1")
    return np.asarray(numkong.hammings_packed(np.ascontiguousarray(left), packed))


def match(stored: Points, query: Points) -> Correspondences:
    """Return every pair of points that is nearly as good as its stored point's best."""
    table = hamming_table(stored.descriptors, query.descriptors)
    pairs = np.flatnonzero(table <= table.min(axis=1, initial=_FARTHEST - _NEAR_BEST)[:, None] + _NEAR_BEST)
    costs = table.ravel()[pairs]
    best = smallest(costs, _MOST_MATCHES)
    ours, theirs = np.divmod(pairs[best[costs[best].argsort(kind="stable")]], len(query.places))
    return Correspondences(stored.places[ours], query.places[theirs], query.frames[theirs] / stored.frames[ours])


def align(matches: Correspondences, most: int) -> list[Alignment]:
    """Return up to `most` different alignments, best first."""
    if len(matches.stored) < 4:
        return []
    stored, query, turns = matches
    cells = (stored.real // _CELL * 1024 + stored.imag // _CELL).astype(int)
    seeds = np.sort(np.unique(cells, return_index=True)[1])[:_PROPOSALS, None]
    offsets, back = stored - stored[seeds], 1 / turns[seeds]
    errors = np.abs((query - query[seeds]) * back - offsets)
    # A proposal is rough: it errs more the farther it reaches.
    support = (errors < 6 + 0.25 * np.abs(offsets)) & (np.abs(turns * back - 1) < 0.55)
    votes, found = support.sum(axis=1), []
    for _ in range(most):
        if votes[at := int(votes.argmax())] < _LEAST_SUPPORT:
            break
        alignment, inliers = _grown(matches, cells, support[at])
        found += [alignment] if alignment else []
        votes[inliers[seeds[:, 0]] | support[at, seeds[:, 0]]] = 0
    return sorted(found, key=lambda each: -each.inliers)


def _grown(matches: Correspondences, cells: Array, inliers: Array) -> tuple[Alignment | None, Array]:
    if _places(matches, cells, inliers) < _LEAST_SUPPORT:
        return None, inliers
    stored, query = (np.column_stack([each.real, each.imag]) for each in matches[:2])
    scale = float(np.median(np.abs(matches.turns[inliers])))
    affine = cv2.estimateAffine2D(
        stored[inliers], query[inliers], ransacReprojThreshold=1.5 * _TOLERANCE * scale, maxIters=100, refineIters=3
    )[0]
    if affine is None:
        return None, inliers
    homography, best = np.vstack([affine, [0, 0, 1]]), None
    for _ in range(4):
        errors = _errors(homography, matches)
        count = _places(matches, cells, errors < _TOLERANCE)
        if not is_plausible(homography, stored[inliers]) or (best and count <= best.inliers):
            break
        best, inliers = Alignment(homography, count), errors < 3 * _TOLERANCE
        if count < 7:
            break
        homography = cv2.findHomography(stored[inliers], query[inliers], cv2.RANSAC, _TOLERANCE * scale, maxIters=60)[0]
        if homography is None:
            break
    return best, inliers


def _places(matches: Correspondences, cells: Array, chosen: Array) -> int:
    """Count the chosen matches. Those at one place in either picture count once."""
    return min(len(set(each[chosen].tolist())) for each in (cells, matches.query))


def _errors(homography: Array, matches: Correspondences) -> Array:
    """Return each match's error in stored pixels. It is infinite where its own scale and angle disagree."""
    there, across = (project(homography, matches.stored + step) for step in (0, 1))
    down = project(homography, matches.stored + 1j)
    turns = (across - there + (down - there) * -1j) / 2
    with np.errstate(all="ignore"):
        return np.where(np.abs(matches.turns / turns - 1) < 0.6, np.abs((there - matches.query) / turns), np.inf)


def project(homography: Array, places: Array) -> Array:
    """Map (n,) complex points, x + iy, through a (3, 3) homography."""
    x, y, w = homography[:, :1] * places.real + homography[:, 1:2] * places.imag + homography[:, 2:]
    with np.errstate(all="ignore"):
        return (x + 1j * y) / w


def is_plausible(homography: Array, places: Array) -> bool:
    """Say whether a homography could be a view of a flat thing around these (n, 2) places: not folded or squashed."""
    depths = places @ homography[2, :2] + homography[2, 2]
    if not len(depths) or depths.min() * depths.max() <= 0 or np.ptp(depths) > np.abs(depths).min() * 1.5:
        return False
    middle = complex(*places.mean(axis=0))
    there, across, down = project(homography, middle + np.array([0, 1, 1j]))
    turning, mirroring = (abs(across - there + (down - there) * sign) for sign in (-1j, 1j))
    return bool(mirroring < 0.45 * turning)


def scaling(factor: float) -> Array:
    """Return the (3, 3) map from a picture's pixel centres to those of one `factor` times as large."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def shifting(across: float, down: float) -> Array:
    return np.array([[1, 0, across], [0, 1, down], [0, 0, 1]])


def onto_box(left: float, top: float, width: float, height: float) -> Array:
    """Return the (3, 3) map from the unit square to the pixel centres of a box."""
    return np.array([[width, 0, left - 0.5], [0, height, top - 0.5], [0, 0, 1]])


def stretches(homography: Array, place: complex) -> tuple[float, float]:
    """Return the most and the least by which a homography scales lengths at this place."""
    there, across, down = np.nan_to_num(project(homography, place + np.array([0, 1, 1j])), posinf=0, neginf=0)
    turning, mirroring = (abs(across - there + (down - there) * sign) / 2 for sign in (-1j, 1j))
    return turning + mirroring, abs(turning - mirroring)
