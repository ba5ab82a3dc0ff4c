"""Refines a proposed alignment on the pixels, and measures the evidence for it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array, cached_property
from cbir_plugins.verify.colors import Recoloring, recoloring
from cbir_plugins.verify.geometry import is_plausible, project
from cbir_plugins.verify.pixels import (
    BLOCK,
    Agreement,
    Overlay,
    agreement,
    details,
    drift,
    edge_agreement,
    fineness,
    isotropy,
    overlay,
    variety,
)
from cbir_plugins.verify.reference import Reference
from cbir_plugins.verify.scene import Scene

_WORTH_REFINING = 0.15, 0.93  # a mean correlation below is hopeless, and one above has nothing to gain
_LEAST_GAIN = 0.03
_AGREES, _EDGES_AGREE = 0.55, 0.35  # the correlations from which a block counts as agreeing
ONE_FRAME = 0.05
"""Two pictures have one frame if their corners lie within this share of the diagonal."""


class Evidence(NamedTuple):
    """All that is measured of a fit, apart from colour. Blocks are 10 px squares of the stored thumbnail."""

    inliers: int
    """The keypoint matches that support the alignment. It is 0 for one that was proposed without keypoints."""
    telling: int
    """The blocks in which either picture has detail."""
    share: float
    """The share of them that agree, in brightness or in their edges."""
    mean: float
    """Their mean correlation in brightness."""
    closeness: float
    """The correlation that the best quarter of them reach."""
    edges: float
    """Their mean correlation in the direction of edges."""
    isotropy: float
    """It is 0 if the agreeing detail all runs one way, and 1 if it runs every way."""
    variety: float
    """The independent samples in the simpler picture's detail: about 10 for a grid, and 1,000 for a photo."""
    sharpness: float
    """How fine the query's detail is, as a share of the stored picture's."""
    in_view: float
    """The share of the stored subject that the query shows."""
    coverage: float
    """The share of the query's subject that it fills."""
    side: float
    """The root of that area, in the query's pixels before any enlargement."""
    corner_gap: float
    """How far its farthest corner is from a corner of the query's subject, as a share of that one's diagonal."""
    is_page: bool
    """Whether the stored picture is mostly plain ground, with no one subject on it."""

    @property
    def is_one_frame(self) -> bool:
        """Whether both are pictures of the whole thing, though it may be cut out a little differently."""
        return self.corner_gap < ONE_FRAME

    @property
    def strength(self) -> float:
        """For choosing among fits: the correlations, with a little for their extent."""
        return (self.mean + self.edges) / 2 * min(self.telling / 100, 1) ** 0.25


@dataclass
class Fit:
    """A stored thumbnail, laid over a scene."""

    scene: Scene
    reference: Reference
    homography: Array
    """The (3, 3) map from the thumbnail's pixels to the scene's."""
    inliers: int
    seen: Overlay
    details: tuple[Array, Array]
    agreement: Agreement

    @classmethod
    def of(
        cls, scene: Scene, reference: Reference, homography: Array, inliers: int, fewest_pixels: int
    ) -> "Fit | None":
        """Lay the scene over the thumbnail. The result is None if it reaches fewer of its pixels than this."""
        seen = overlay(scene.levels, homography, reference.inside)
        if np.count_nonzero(seen.visible) < fewest_pixels:
            return None
        planes = details(reference.rgb, seen)
        return cls(scene, reference, homography, inliers, seen, planes, agreement(*planes, seen.visible))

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
            before, fit = best, Fit.of(self.scene, self.reference, best.homography @ step, self.inliers, fewest_pixels)
            best = fit if fit and fit.agreement.mean > best.agreement.mean else best
            if best.agreement.mean < before.agreement.mean + _LEAST_GAIN:
                break
        return best

    @cached_property
    def edges(self) -> Agreement:
        return edge_agreement(self.reference.rgb, self.seen, self.agreement.telling)

    @cached_property
    def agreeing(self) -> Array:
        """For each block, whether it has detail that agrees."""
        return self.agreement.telling & (
            (self.agreement.correlations > _AGREES) | (self.edges.correlations > _EDGES_AGREE)
        )

    @cached_property
    def evidence(self) -> Evidence:
        found, reference = self.agreement, self.reference
        corners = project(self.homography, _corners(0, 0, reference.width, reference.height))
        frame = project(self.scene.from_unit, np.array([0, 1, 1 + 1j, 1j]))
        diagonal = frame[2] - frame[0]
        return Evidence(
            inliers=self.inliers,
            telling=int(found.telling.sum()),
            share=float(self.agreeing.sum() / max(found.telling.sum(), 1)),
            mean=found.mean,
            closeness=found.closeness,
            edges=self.edges.mean,
            isotropy=isotropy(self.details[0], self.agreeing),
            variety=min(variety(each, self.seen.visible) for each in self.details),
            sharpness=fineness(self.details[1], self.seen.visible)
            / (fineness(self.details[0], self.seen.visible) + 1e-6),
            in_view=float(self.seen.visible.sum() / reference.inside.sum()),
            coverage=self.area / (diagonal.real * diagonal.imag),
            side=self.area**0.5 / self.scene.enlarged,
            corner_gap=float(np.abs(corners[:, None] - frame).min(axis=1).max() / abs(diagonal)),
            is_page=reference.is_page,
        )

    @cached_property
    def recoloring(self) -> Recoloring:
        return recoloring(self.reference.rgb, self.seen.rgb, self.comparable)

    @cached_property
    def comparable(self) -> Array:
        """A mask of the agreeing blocks and the plain ones beside them, away from any watermark."""
        agreeing, telling = self.agreeing, self.agreement.telling
        beside = cv2.dilate(agreeing.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        marked = cv2.dilate((telling & ~agreeing).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        blocks = agreeing | (beside & ~telling)
        blocks &= ~marked if (blocks & ~marked).sum() > 0.6 * blocks.sum() else True
        where = np.zeros_like(self.seen.visible)
        height, width = (min(count * BLOCK, size) for count, size in zip(blocks.shape, where.shape, strict=True))
        where[:height, :width] = blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width]
        inside = cv2.erode(self.seen.visible.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        return where & inside if (where & inside)[::2, ::2].any() else self.seen.visible

    @cached_property
    def outline(self) -> Array:
        """The (4, 2) corners of what is in view, in the scene's pixels, clockwise from the stored top left."""
        left, top, width, height = cv2.boundingRect(self.seen.reached.astype(np.uint8))
        corners = project(self.homography, _corners(left, top, width, height)) + (0.5 + 0.5j)
        places = np.nan_to_num(np.column_stack([corners.real, corners.imag]))
        return places.clip(0, (self.scene.picture.width, self.scene.picture.height)).astype(np.float32)

    @property
    def area(self) -> float:
        return abs(cv2.contourArea(self.outline))


def _corners(left: int, top: int, width: int, height: int) -> Array:
    return complex(left - 0.5, top - 0.5) + np.array([0, width, width + 1j * height, 1j * height])
