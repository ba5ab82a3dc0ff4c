"""Refines a proposed alignment on the pixels, and weighs the evidence for it."""

from dataclasses import dataclass

import cv2
import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.matching.colors import Recoloring, recoloring
from cbir_plugins.matching.geometry import is_plausible, project
from cbir_plugins.matching.pixels import BLOCK, Agreement, Overlay, agreement, details, drift, overlay, regularity
from cbir_plugins.matching.scene import SMALLEST_SIDE, Scene

_FEWEST_PIXELS = 900


@dataclass
class Fit:
    thumbnail: Array
    homography: Array
    """(3, 3), from the thumbnail's pixels to the scene's."""
    inliers: int
    seen: Overlay
    details: tuple[Array, Array]
    agreement: Agreement

    @classmethod
    def of(cls, scene: Scene, thumbnail: Array, homography: Array, inliers: int) -> "Fit | None":
        seen = overlay(scene.levels, homography, thumbnail.shape)
        if np.count_nonzero(seen.visible) < _FEWEST_PIXELS:
            return None
        planes = details(thumbnail, seen)
        return cls(thumbnail, homography, inliers, seen, planes, agreement(*planes, seen.visible))

    def refined(self, scene: Scene) -> "Fit":
        """Keypoints bunch where there is most detail, so the far side of a picture is often a little out."""
        best = self
        for _ in range(2):
            if not 0.15 < best.agreement.mean < 0.93:
                break
            starts, ends = drift(*best.details, best.agreement.telling)
            step = cv2.findHomography(starts, ends, cv2.RANSAC, 1.5, maxIters=60)[0] if len(starts) >= 6 else None
            if step is None or not is_plausible(step, starts):
                break
            before, fit = best, Fit.of(scene, self.thumbnail, best.homography @ step, self.inliers)
            best = fit if fit and fit.agreement.mean > best.agreement.mean else best
            if best.agreement.mean < before.agreement.mean + 0.03:
                break
        return best

    @property
    def strength(self) -> float:
        """For choosing among fits: correlation, with a little for its extent and for the inliers."""
        extent = min(self.agreement.telling.sum() / 100, 1) ** 0.25
        return self.agreement.mean * extent + 0.05 * np.log1p(self.inliers)

    def is_convincing(self, scene: Scene) -> bool:
        """The fewer the inliers, and the less of the stored picture there is to compare, the more must agree."""
        found, blocks = self.agreement, int(self.agreement.agreeing.sum())
        area = abs(cv2.contourArea(self.outline(scene).astype(np.float32)))
        if blocks < 8 or area < (SMALLEST_SIDE * scene.enlarged) ** 2:
            return False
        # The blocks of a repeat are not separate witnesses: any two grids agree fairly well all over.
        if found.closeness < (0.93 if self.inliers >= 9 else 0.95) and self.is_regular:
            return False
        whole = self.seen.visible.mean() > 0.7 and found.telling.sum() >= 60
        if found.isotropy < 0.25:  # any stripes, or lines of text, can be laid on any others
            trimmed = whole and area > 0.95 * scene.picture.width * scene.picture.height and found.mean > 0.95
            grained = whole and found.isotropy > 0.08 and self.inliers >= 40
            return (trimmed or grained or self.is_full_frame(scene)) and found.mean > 0.85 and found.closeness > 0.975
        if self.inliers >= 18 and blocks >= 25:
            # Glare may hide most of a thing, but a few blocks that agree loosely are only a like silhouette.
            return found.share >= (0.3 if whole and found.closeness >= (0.75 if blocks >= 60 else 0.88) else 0.55)
        if self.inliers >= 9 and blocks >= 16 and found.share >= (0.6 if whole else 0.8):
            return True
        return found.mean >= (0.72 if whole else 0.82) and found.share >= 0.85

    @cached_property
    def is_regular(self) -> bool:
        return max(map(regularity, self.details)) > 0.75

    def is_full_frame(self, scene: Scene) -> bool:
        """Whether the stored picture and the scene have the same four corners."""
        width, height = scene.picture.width, scene.picture.height
        corners, frame = (
            project(self.homography, _corners(0, 0, *self.thumbnail.shape[1::-1])),
            _corners(0, 0, width, height),
        )
        return bool(np.abs(corners[:, None] - frame).min(axis=1).max() < 0.02 * max(width, height))

    @cached_property
    def recoloring(self) -> Recoloring:
        """Over the blocks that agree, and the plain ones beside them; if it can be, away from any mark."""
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

    def outline(self, scene: Scene) -> Array:
        """(4, 2) in the scene's pixels, from the stored picture's top left, clockwise: as much of it as is in view."""
        left, top, width, height = cv2.boundingRect(self.seen.visible.astype(np.uint8))
        corners = project(self.homography, _corners(left, top, width, height)) + (0.5 + 0.5j)
        places = np.nan_to_num(np.column_stack([corners.real, corners.imag]))
        return places.clip(0, (scene.picture.width, scene.picture.height))


def _corners(left: int, top: int, width: int, height: int) -> Array:
    return complex(left - 0.5, top - 0.5) + np.array([0, width, width + 1j * height, 1j * height])
