"""Proposes alignments without keypoints, by laying one whole subject on another, turned or mirrored."""

import itertools

import cv2
import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.verify.edges import directions
from cbir_plugins.verify.geometry import shifting

_SIDE = 40
_EDGE_WEIGHT = 1.7  # edges correlate less than brightness does, in true pairs and by chance
_SHIFTS, _SHIFTED_WEIGHT = np.arange(-4, 5), 0.8
"""The colourways of a repeat are not always cut at one place. Trying many shifts gives chance more room, though."""
_TURNS = list(itertools.product((False, True), ((1, 1), (-1, -1), (-1, 1), (1, -1))))
"""Whether a picture is transposed, and its steps across and down."""
_FINE_SHIFTS = np.linspace(_SHIFTS[0], _SHIFTS[-1], 8 * len(_SHIFTS) - 7)
_FOURIER, _BY_SHIFT, _BY_FINE_SHIFT = (
    np.exp(2j * np.pi * np.outer(shifts, np.fft.fftfreq(_SIDE))).astype(np.complex64)
    for shifts in (-np.arange(_SIDE), _SHIFTS, _FINE_SHIFTS)
)
"""Fourier transforms as matrices, which at this size beat an FFT. The last two lead back to a few shifts."""


class Miniature:
    """A picture at 40 × 40 pixels, whatever its shape."""

    def __init__(self, rgb: Array) -> None:
        self._rgb, self._aspect = rgb, np.log(rgb.shape[1] / rgb.shape[0])

    def nearest_turn(self, other: "Miniature", slack: float) -> tuple[float, Array]:
        """Return the best correlation with another, among the turns whose aspects differ by less than this share.

        With it comes that turn, and perhaps a small shift, as the (3, 3) map from the other's unit square to ours.
        """
        fitting = np.abs(np.repeat([self._aspect, -self._aspect], 4) - other._aspect) < slack
        if not fitting.any():
            return 0, np.eye(3)
        (details, spectra), (detail, edges) = self._turned, other._planes
        crossed = spectra * (_EDGE_WEIGHT / _SIDE**2 * _spectrum(edges).conj())
        by_shift = (_BY_SHIFT @ crossed @ _BY_SHIFT.T).real.reshape(len(_TURNS), -1)
        unshifted = np.maximum(np.abs(details @ detail.ravel()), by_shift[:, by_shift.shape[1] // 2])
        shifted = _SHIFTED_WEIGHT * by_shift.max(axis=1)
        # Rounded, so that a symmetrical picture is not called turned.
        likeness = np.maximum(unshifted, shifted).round(2) * fitting
        transposed, (across, down) = _TURNS[at := likeness.argmax()]
        flip = np.array([[across, 0, across < 0], [0, down, down < 0], [0, 0, 1]])
        shift = _peak(crossed[at]) if shifted[at] > unshifted[at] else np.eye(3)
        return float(likeness[at]), (flip[:, [1, 0, 2]] if transposed else flip) @ shift

    @cached_property
    def _planes(self) -> list[Array]:
        """The detail along the main axis of colour, and the complex `directions` of the edges. Each has length 1."""
        small = cv2.resize(self._rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = (small - cv2.blur(small, (9, 9))).reshape(-1, 3)
        plane = (detail @ np.linalg.eigh(detail.T @ detail)[1][:, -1]).reshape(_SIDE, _SIDE)
        edges = cv2.resize(cv2.pyrDown(directions(self._rgb)), (_SIDE, _SIDE)).view(np.complex64)[..., 0]
        return [each / (np.linalg.norm(each) + 1e-3) for each in (plane, edges)]

    @cached_property
    def _turned(self) -> tuple[Array, Array]:
        """Under every turn, the detail as (8, 1600), and the spectrum of the edges as (8, 40, 40)."""
        details, edges = [], []
        for transposed, (across, down) in _TURNS:
            detail, edge = (each[::down, ::across] for each in self._planes)
            edge = edge if across == down else edge.conj()
            details.append((detail.T if transposed else detail).ravel())
            edges.append(-edge.T.conj() if transposed else edge)
        return np.array(details), _spectrum(np.array(edges))


def _spectrum(planes: Array) -> Array:
    return _FOURIER.T @ planes @ _FOURIER


def _peak(crossed: Array) -> Array:
    """Return the small shift at which a (40, 40) cross spectrum correlates best, as a (3, 3) map of the unit square."""
    down, across = divmod(int((_BY_FINE_SHIFT @ crossed @ _BY_FINE_SHIFT.T).real.argmax()), len(_FINE_SHIFTS))
    return shifting(_FINE_SHIFTS[across] / _SIDE, _FINE_SHIFTS[down] / _SIDE)
