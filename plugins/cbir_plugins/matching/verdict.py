"""From the fits that were found in one scene to their levels of match."""

from collections.abc import Mapping

import cv2
import numpy as np

from cbir_core import Array
from cbir_plugins.matching.fit import Fit
from cbir_plugins.matching.scene import Scene


def levels(scene: Scene, fits: Mapping[int, Fit]) -> dict[int, str]:
    """`same` or `colorway`, best first. Where several lie on one part of the scene, each is held against the best."""
    outlines = {image: fit.outline(scene).astype(np.float32) for image, fit in fits.items()}
    order = sorted(fits, key=lambda image: (min(fits[image].recoloring.gap, 0.6) - fits[image].strength, image))
    found: dict[int, str] = {}
    for image in order:
        fit = fits[image]
        rivals = [fits[other] for other in order if other != image and _overlap(outlines[image], outlines[other])]
        if not any(_outdoes(rival, fit) for rival in rivals):
            nearest = min((rival.recoloring.gap for rival in rivals if not _outdoes(fit, rival)), default=np.inf)
            lit = fit.recoloring.is_lighting(photographed=not fit.is_full_frame(scene))
            found[image] = "same" if lit and fit.recoloring.gap < 1.25 * nearest + 0.05 else "colorway"
    return dict(sorted(found.items(), key=lambda item: item[1] != "same"))


def _outdoes(rival: Fit, fit: Fit) -> bool:
    """Whether the rival explains so much more that the other only shares a frame, a logo or a grid with it."""
    ours, theirs = fit.agreement, rival.agreement
    return ours.share < 0.7 * theirs.share or (fit.is_regular and ours.mean < theirs.mean - 0.2)


def _overlap(one: Array, other: Array) -> bool:
    hulls = [cv2.convexHull(each) for each in (one, other)]
    shared = cv2.intersectConvexConvex(hulls[0], hulls[1])[0]
    return bool(shared > 0.5 * max(map(cv2.contourArea, hulls)))
