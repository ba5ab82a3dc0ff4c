"""Lays the query over a stored thumbnail, and measures how well the two agree in structure and in colour."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array
from cbir_plugins.verify.edges import directions
from cbir_plugins.verify.geometry import scaling, stretches

BLOCK = 10
_FLAT = 1.5  # grey levels: σ of the band-passed picture below which a block says nothing
_SLANTED = 1.5
_BLANK = 128  # the alpha of a plain surround


class Overlay(NamedTuple):
    """The query as seen in the thumbnail's frame."""

    rgb: Array
    """(height, width, 3) uint8."""
    visible: Array
    """(height, width) bool: where both pictures show their subjects."""
    reached: Array
    """(height, width) bool: where the query reaches, though it may be blank there."""


class Agreement(NamedTuple):
    """How the detail of two aligned pictures agrees, in blocks of 10 × 10 pixels."""

    correlations: Array
    """The (rows, columns) correlations, from −1 to 1."""
    telling: Array
    """For each block, whether either picture has detail there."""

    @property
    def mean(self) -> float:
        return float(self.correlations[self.telling].sum() / max(self.telling.sum(), 1))

    @property
    def closeness(self) -> float:
        """The correlation that the best quarter of the blocks reach, which glare or a fold elsewhere does not lower."""
        return float(np.quantile(self.correlations[self.telling], 0.75)) if self.telling.any() else 0


def variety(detail: Array, visible: Array) -> float:
    """Return how many independent samples a plane of detail holds: about 10 for a grid, and 1,000 for a photo.

    Simple patterns correlate by chance. Bartlett's formula (1935) says how much, from the power spectrum.
    """
    power = np.square(np.abs(np.fft.rfft2(_evened(detail) - np.float32(128))))
    return float(2 * power.sum() ** 2 / (np.square(power, dtype=np.float64).sum() + 1e-6) * visible.mean())


def fineness(detail: Array, visible: Array) -> float:
    """Return the mean frequency of a plane of detail, in no particular unit. Blur lowers it, and contrast does not."""
    inner = cv2.erode(visible.astype(np.uint8), np.ones((9, 9), np.uint8), borderValue=0)
    return float(cv2.norm(cv2.Laplacian(detail, cv2.CV_32F), mask=inner) / (cv2.norm(detail, mask=inner) + 1e-6))


def isotropy(detail: Array, blocks: Array) -> float:
    """Return 0 if the detail in these blocks all runs one way, as stripes do, and 1 if it runs every way."""
    across, down = (cv2.Sobel(detail, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
    xx, yy, xy = (block_means(each)[blocks].sum() for each in (across * across, down * down, across * down))
    return 1 - float(np.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-6))


def pyramid(rgb: Array, blank: Array) -> list[Array]:
    """Return the picture halved again and again, with an alpha channel that says where it is and where `blank`."""
    levels = [cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)]
    if blank.any():
        levels[0][..., 3] = cv2.resize(
            np.where(blank, _BLANK, 255).astype(np.uint8), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
    while min(levels[-1].shape[:2]) >= 32:
        height, width = levels[-1].shape[:2]
        levels.append(cv2.resize(levels[-1][: height // 2 * 2, : width // 2 * 2], (width // 2, height // 2)))
    return levels


def overlay(levels: list[Array], homography: Array, inside: Array) -> Overlay:
    """Warp the query into the frame of a thumbnail's mask. `homography` leads from that to the query's pixels."""
    height, width = inside.shape
    longest, shortest = stretches(homography, complex(width, height) / 2)
    # At a slant no one level suits both directions, so a finer one is sampled twice as densely.
    density = 2 if longest > _SLANTED * shortest else 1
    level = int(np.clip(np.floor(np.log2(longest / density + 1e-9) + 0.4), 0, len(levels) - 1))
    warp, flags = scaling(0.5**level) @ homography @ scaling(1 / density), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    seen = cv2.resize(
        cv2.warpPerspective(levels[level], warp, (density * width, density * height), flags=flags), (width, height)
    )
    return Overlay(cv2.cvtColor(seen, cv2.COLOR_RGBA2RGB), (seen[..., 3] == 255) & inside, seen[..., 3] >= _BLANK)


def band_passed(rgb: Array, visible: Array) -> Array:
    """Return (height, width, 4) float32: the detail between about 1 and 4 px, and 0 where it is not `visible`."""
    mask = visible.astype(np.uint8)
    planes = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), mask).astype(np.float32)
    blurred = cv2.GaussianBlur(planes, (5, 5), 0.9), cv2.blur(planes, (9, 9))
    fine, coarse = (each * cv2.merge([255 / (each[..., 3] + 1e-3)] * 4) for each in blurred)
    return cv2.copyTo(fine - coarse, mask)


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
        return Agreement(both, inside)
    floors = [max(0.06 * np.mean(each[inside]), 0.25) for each in (one, other)]
    telling = inside & ((one > max(floors[0], _FLAT**2 / 2)) | (other > 8 * floors[1]))
    correlations = both / np.sqrt((one + floors[0] / 8) * (other + floors[1] / 8))
    unsigned = np.abs(correlations[telling])
    # In a colourway one ink may have become lighter than the ground while another has not.
    if telling.any() and unsigned.mean() > max(0.72, correlations[telling].mean() + 0.25):
        correlations = np.abs(correlations)
    return Agreement(correlations, telling)


def edge_agreement(thumbnail: Array, seen: Overlay, telling: Array) -> Agreement:
    """Return how the edges of two aligned pictures agree in direction, whatever their inks."""
    ours, theirs = (directions(each, seen.visible) for each in (thumbnail, seen.rgb))
    one, other, both = (block_means(each).sum(axis=2) for each in (ours * ours, theirs * theirs, ours * theirs))
    return Agreement(both / np.sqrt((one + 0.01) * (other + 0.01)), telling)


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
