"""ORB keypoints (Rublee et al., 2011), and the 36 bytes that each is stored in."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array

DESCRIPTOR_BYTES = 32
ROW_BYTES = DESCRIPTOR_BYTES + 4
OCTAVE = 1.2
"""The ratio of one pyramid level to the next."""
STORED_SIDE = 320
"""The long side at which a catalogued picture's points are found, in pixels."""
_PATCH, _BORDER = 31, 12
_CONTRAST, _MOST_GAIN = 56, 8
_STEPS = 1023


class Points(NamedTuple):
    """Lengths are in pixels of the picture that they were found in."""

    descriptors: Array
    """(n, 32) uint8."""
    places: Array
    """(n,) complex64: x + iy."""
    frames: Array
    """(n,) complex64: the patch's size in units of the smallest, turned by its direction."""

    def pick(self, at: Array | slice) -> "Points":
        return Points(*(part[at] for part in self))


def even_gray(rgb: Array) -> Array:
    """Luma with a σ of 56 levels, so that one corner threshold suits both a print and a pale weave."""
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    mean, deviation = (value.item() for value in cv2.meanStdDev(gray))
    gain = min(max(_CONTRAST / (deviation + 1e-6), 1), _MOST_GAIN)
    middle = mean if gain == 1 else min(max(mean, 96), 160)
    return cv2.addWeighted(gray, gain, gray, 0, middle - gain * mean)


def fits_a_patch(gray: Array) -> bool:
    return min(gray.shape) > 2 * _BORDER + 4


def orb(count: int, levels: int, threshold: int) -> cv2.ORB:
    return cv2.ORB.create(count, OCTAVE, levels, _BORDER, patchSize=_PATCH, fastThreshold=threshold)


def as_points(keypoints: Sequence[cv2.KeyPoint], descriptors: Array | None) -> Points:
    facts = np.array([(*each.pt, each.size, each.angle) for each in keypoints], np.float32).reshape(-1, 4)
    frames = facts[:, 2] / _PATCH * np.exp(1j * np.radians(facts[:, 3]))
    descriptors = np.empty((0, DESCRIPTOR_BYTES), np.uint8) if descriptors is None else descriptors
    return Points(descriptors, facts[:, 0] + 1j * facts[:, 1], frames.astype(np.complex64))


def pack(points: Points) -> Array:
    """(n, 36) uint8: the descriptor, then 10 bits each of x and y over the long side, 8 of angle and 4 of level."""
    x, y = (
        np.rint(part * (_STEPS / STORED_SIDE)).astype(np.uint32) for part in (points.places.real, points.places.imag)
    )
    angle = np.rint(np.angle(points.frames) * (128 / np.pi)).astype(np.int32).view(np.uint32) & 255
    level = np.rint(np.log(np.abs(points.frames)) / np.log(OCTAVE)).astype(np.uint32)
    geometry = (x | y << 10 | angle << 20 | level << 28).astype("<u4")
    return np.hstack([points.descriptors, geometry[:, None].view(np.uint8)])


def unpack(rows: Array) -> Points:
    geometry = _geometry(rows)
    places = ((geometry & _STEPS) + 1j * (geometry >> 10 & _STEPS)) * (STORED_SIDE / _STEPS)
    frames = OCTAVE ** (geometry >> 28) * np.exp(1j * np.pi / 128 * angles(rows))
    return Points(np.ascontiguousarray(rows[:, :DESCRIPTOR_BYTES]), places.astype("c8"), frames.astype("c8"))


def angles(rows: Array) -> Array:
    """(n,) in 256ths of a turn."""
    return _geometry(rows) >> 20 & 255


def _geometry(rows: Array) -> Array:
    return np.ascontiguousarray(rows[:, DESCRIPTOR_BYTES:]).view("<u4").ravel()
