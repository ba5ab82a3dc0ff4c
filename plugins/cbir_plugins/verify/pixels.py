"""Lays the query over a stored thumbnail, and measures how well the two agree in structure and in colour."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array

BLOCK = 10
_FLAT = 1.5  # grey levels: σ of the band-passed picture below which a block says nothing
_AGREES = 0.55  # the correlation from which a block counts as agreeing


class Overlay(NamedTuple):
    """The query as seen in the thumbnail's frame."""

    rgb: Array
    """(height, width, 3) uint8."""
    visible: Array
    """(height, width) bool: where the query reaches."""


class Agreement(NamedTuple):
    """How the detail of two aligned pictures agrees, in blocks of 10 × 10 pixels."""

    correlations: Array
    """The (rows, columns) correlations, from −1 to 1."""
    telling: Array
    """For each block, whether either picture has detail there."""
    isotropy: float
    """It is 0 if the agreeing detail all runs one way, as stripes do, and 1 if it runs every way."""

    @property
    def agreeing(self) -> Array:
        return self.telling & (self.correlations > _AGREES)

    @property
    def blocks(self) -> int:
        return int(np.count_nonzero(self.agreeing))

    @property
    def share(self) -> float:
        return float(self.blocks / max(self.telling.sum(), 1))

    @property
    def mean(self) -> float:
        return float(self.correlations[self.telling].sum() / max(self.telling.sum(), 1))

    @property
    def closeness(self) -> float:
        """The correlation that the best quarter of the blocks reach, which glare or a fold elsewhere does not lower."""
        return float(np.quantile(self.correlations[self.telling], 0.75)) if self.telling.any() else 0


def regularity(detail: Array) -> float:
    """Return the highest autocorrelation more than 5 px from no shift: near 1 for a repeat, near 0 for a photo."""
    power = cv2.mulSpectrums(spectrum := cv2.dft(detail), spectrum, 0, conjB=True)
    lags = cv2.idft(power, flags=cv2.DFT_REAL_OUTPUT)
    energy = float(lags[0, 0]) + 1e-6
    near = np.arange(-5, 6)
    lags[np.ix_(near % lags.shape[0], near % lags.shape[1])] = 0
    return float(lags.max()) / energy


def pyramid(rgb: Array) -> list[Array]:
    """Return the picture halved again and again, with an alpha channel that says where it is."""
    levels = [cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)]
    while min(levels[-1].shape[:2]) >= 32:
        height, width = levels[-1].shape[:2]
        levels.append(cv2.resize(levels[-1][: height // 2 * 2, : width // 2 * 2], (width // 2, height // 2)))
    return levels


def scaling(factor: float) -> Array:
    """Return the (3, 3) map from a picture's pixel centres to those of one `factor` times as large."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def overlay(levels: list[Array], homography: Array, shape: tuple[int, ...]) -> Overlay:
    """Warp the query into the thumbnail's frame. `homography` leads from the thumbnail's pixels to the query's."""
    depth = homography[2] @ (shape[1] / 2, shape[0] / 2, 1)
    scale = abs(np.linalg.det(homography) / (depth**3 or 1)) ** 0.5
    level = int(np.clip(np.floor(np.log2(scale + 1e-9) + 0.4), 0, len(levels) - 1))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(levels[level], scaling(0.5**level) @ homography, (shape[1], shape[0]), flags=flags)
    return Overlay(cv2.cvtColor(seen, cv2.COLOR_RGBA2RGB), seen[..., 3] == 255)


def band_passed(rgb: Array, visible: Array) -> Array:
    """Return (height, width, 4) float32: the detail between about 1 and 4 px, and 0 where it is not `visible`."""
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).astype(np.float32)
    planes[~visible] = 0
    fine, coarse = cv2.GaussianBlur(planes, (5, 5), 0.9), cv2.blur(planes, (9, 9))
    detail = 255 * (fine / (fine[..., 3:] + 1e-3) - coarse / (coarse[..., 3:] + 1e-3))
    detail[~visible] = 0
    return detail


def details(thumbnail: Array, seen: Overlay) -> tuple[Array, Array]:
    """Return one plane of each picture's detail. The query's channels are mixed to fit, as its inks may differ."""
    ours, theirs = (band_passed(each, seen.visible).reshape(-1, 4) for each in (thumbnail, seen.rgb))
    plane = ours @ _main_axis(ours)
    covariance = theirs.T @ theirs
    # The ridge keeps chroma noise from being amplified into a fit.
    mix = np.linalg.solve(covariance + np.eye(4) * (0.05 * covariance.trace() + 1e-3), theirs.T @ plane)
    other = theirs @ (mix / (np.abs(mix).sum() + 1e-12)).astype(np.float32)
    return plane.reshape(seen.visible.shape), other.reshape(seen.visible.shape)


def _main_axis(detail: Array) -> Array:
    axis = np.linalg.eigh(detail.T @ detail)[1][:, -1]
    return (axis / np.abs(axis).sum()).astype(np.float32)


def block_means(plane: Array) -> Array:
    rows, columns = max(plane.shape[0] // BLOCK, 1), max(plane.shape[1] // BLOCK, 1)
    return cv2.resize(plane[: rows * BLOCK, : columns * BLOCK], (columns, rows), interpolation=cv2.INTER_AREA)


def agreement(ours: Array, theirs: Array, visible: Array) -> Agreement:
    inside = block_means(visible.astype(np.float32)) > 0.7
    one, other, both = map(block_means, (ours * ours, theirs * theirs, ours * theirs))
    if not inside.any():
        return Agreement(both, inside, 0)
    floors = [max(0.06 * np.mean(each[inside]), 0.25) for each in (one, other)]
    telling = inside & ((one > max(floors[0], _FLAT**2 / 2)) | (other > 8 * floors[1]))
    correlations = both / np.sqrt((one + floors[0] / 8) * (other + floors[1] / 8))
    unsigned = np.abs(correlations[telling])
    # In a colourway one ink may have become lighter than the ground while another has not.
    if telling.any() and unsigned.mean() > max(0.72, correlations[telling].mean() + 0.25):
        correlations = np.abs(correlations)
    agreeing = telling & (correlations > _AGREES)
    across, down = (cv2.Sobel(ours, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
    xx, yy, xy = (block_means(each)[agreeing].sum() for each in (across * across, down * down, across * down))
    return Agreement(correlations, telling, 1 - float(np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-6)))


def drift(ours: Array, theirs: Array, telling: Array) -> tuple[Array, Array]:
    """Return the (n, 2) centres of the telling blocks that can be tracked, and where their detail lies in `theirs`."""
    rows, columns = np.nonzero(telling)
    starts = (np.column_stack([columns, rows]) * BLOCK + (BLOCK - 1) / 2).astype(np.float32)
    if len(starts) < 6:
        return starts[:0], starts[:0]
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        _evened(ours), _evened(theirs), starts, starts.copy(), winSize=(17, 17), maxLevel=1, criteria=(3, 8, 0.05)
    )
    return starts[found.ravel() > 0], ends[found.ravel() > 0]


def _evened(detail: Array) -> Array:
    energy = cv2.blur(detail * detail, (15, 15))
    return cv2.convertScaleAbs(
        np.clip(detail / np.sqrt(np.abs(energy) + 0.1 * energy.mean() + 1e-3), -3, 3), None, 42, 128
    )
