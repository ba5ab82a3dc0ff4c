"""Refines a proposed alignment on the pixels, and measures the evidence for it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.verify.colors import Recoloring, recoloring
from cbir_plugins.verify.geometry import is_plausible, project
from cbir_plugins.verify.pixels import BLOCK, Agreement, Overlay, agreement, details, drift, overlay, regularity
from cbir_plugins.verify.scene import Scene

_WORTH_REFINING = 0.15, 0.93  # a mean correlation below is hopeless, and one above has nothing to gain
_LEAST_GAIN = 0.03


class Evidence(NamedTuple):
    """All that is measured of a fit, apart from colour. Blocks are 10 px squares of the stored thumbnail."""

    inliers: int
    """The keypoint matches that support the alignment. It is 0 for one that was proposed without keypoints."""
    telling: int
    """The blocks in which either picture has detail."""
    blocks: int
    """Those of them that agree."""
    mean: float
    """The mean correlation of the telling blocks."""
    closeness: float
    """The correlation that the best quarter of them reach."""
    isotropy: float
    """It is 0 if the agreeing detail all runs one way, and 1 if it runs every way."""
    regularity: float
    """It is near 1 for a repeating pattern, and near 0 for a photo."""
    in_view: float
    """The share of the stored picture that the query shows."""
    coverage: float
    """The share of the query that the stored picture fills."""
    side: float
    """The root of that area, in the query's pixels before any enlargement."""
    corner_gap: float
    """How far the stored picture's farthest corner is from a corner of the query, as a share of its long side."""

    @property
    def share(self) -> float:
        return self.blocks / max(self.telling, 1)

    @property
    def strength(self) -> float:
        """For choosing among fits: the mean correlation, with a little for its extent and for the inliers."""
        return self.mean * min(self.telling / 100, 1) ** 0.25 + 0.05 * float(np.log1p(self.inliers))


@dataclass
class Fit:
    """A stored thumbnail, laid over a scene."""

    scene: Scene
    thumbnail: Array
    homography: Array
    """The (3, 3) map from the thumbnail's pixels to the scene's."""
    inliers: int
    seen: Overlay
    details: tuple[Array, Array]
    agreement: Agreement

    @classmethod
    def of(cls, scene: Scene, thumbnail: Array, homography: Array, inliers: int, fewest_pixels: int) -> "Fit | None":
        """Lay the scene over the thumbnail. The result is None if it reaches fewer of its pixels than this."""
        seen = overlay(scene.levels, homography, thumbnail.shape)
        if np.count_nonzero(seen.visible) < fewest_pixels:
            return None
        planes = details(thumbnail, seen)
        return cls(scene, thumbnail, homography, inliers, seen, planes, agreement(*planes, seen.visible))

    def refined(self, fewest_pixels: int) -> "Fit":
        """Improve the alignment by optical flow. Keypoints bunch together, so the far side is often a little out."""
        best = self
        for _ in range(2):
            if not _WORTH_REFINING[0] < best.agreement.mean < _WORTH_REFINING[1]:
                break
            starts, ends = drift(*best.details, best.agreement.telling)
            step = cv2.findHomography(starts, ends, cv2.RANSAC, 1.5, maxIters=60)[0] if len(starts) >= 6 else None
            if step is None or not is_plausible(step, starts):
                break
            before, fit = best, Fit.of(self.scene, self.thumbnail, best.homography @ step, self.inliers, fewest_pixels)
            best = fit if fit and fit.agreement.mean > best.agreement.mean else best
            if best.agreement.mean < before.agreement.mean + _LEAST_GAIN:
                break
        return best

    @cached_property
    def evidence(self) -> Evidence:
        found, width, height = self.agreement, self.scene.picture.width, self.scene.picture.height
        area = abs(cv2.contourArea(self.outline))
        corners = project(self.homography, _corners(0, 0, *self.thumbnail.shape[1::-1]))
        return Evidence(
            inliers=self.inliers,
            telling=int(found.telling.sum()),
            blocks=found.blocks,
            mean=found.mean,
            closeness=found.closeness,
            isotropy=found.isotropy,
            regularity=max(map(regularity, self.details)),
            in_view=float(self.seen.visible.mean()),
            coverage=area / (width * height),
            side=area**0.5 / self.scene.enlarged,
            corner_gap=np.abs(corners[:, None] - _corners(0, 0, width, height)).min(axis=1).max() / max(width, height),
        )

    @cached_property
    def recoloring(self) -> Recoloring:
        """The change of colours over the agreeing blocks and the plain ones beside them, away from any watermark."""
        found = self.agreement
        beside = cv2.dilate(found.agreeing.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        marked = cv2.dilate((found.telling & ~found.agreeing).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        blocks = found.agreeing | (beside & ~found.telling)
        blocks &= ~marked if (blocks & ~marked).sum() > 0.6 * blocks.sum() else True
        where = np.zeros_like(self.seen.visible)
        height, width = (min(count * BLOCK, size) for count, size in zip(blocks.shape, where.shape, strict=True))
        where[:height, :width] = blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width]
        inside = cv2.erode(self.seen.visible.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        return recoloring(
            self.thumbnail, self.seen.rgb, where & inside if (where & inside)[::2, ::2].any() else self.seen.visible
        )

    @cached_property
    def outline(self) -> Array:
        """The (4, 2) corners of what is in view, in the scene's pixels, clockwise from the stored top left."""
        left, top, width, height = cv2.boundingRect(self.seen.visible.astype(np.uint8))
        corners = project(self.homography, _corners(left, top, width, height)) + (0.5 + 0.5j)
        places = np.nan_to_num(np.column_stack([corners.real, corners.imag]))
        return places.clip(0, (self.scene.picture.width, self.scene.picture.height)).astype(np.float32)


def _corners(left: int, top: int, width: int, height: int) -> Array:
    return complex(left - 0.5, top - 0.5) + np.array([0, width, width + 1j * height, 1j * height])
