"""Decides whether a fit shows the stored design, and which of two fits is the better. The weights are in `odds`."""

import cv2

from cbir_plugins.verify.fit import Evidence, Fit
from cbir_plugins.verify.odds import DESIGN, design_cues, log_odds

SMALLEST_SIDE = 48
"""A query or a find with a shorter side than this, in the query's pixels, has too little in it to judge."""
FEWEST_INLIERS = 5
"""Any four points fit a homography, so a fifth is the first that is evidence."""
FEWEST_PIXELS, FEWEST_BLOCKS = 900, 8
"""Less of the thumbnail in view, or fewer agreeing blocks, can happen by chance."""
LIKE_MINIATURES, ASPECT_TOLERANCE = 0.5, 0.04
"""Without keypoints, pictures are laid on each other only if their miniatures correlate and their shapes agree."""

SURELY_LIKE_MINIATURES = 0.8
"""Two finds whose miniatures correlate so well are one design, wherever they were found."""
CUT_OUT_ASPECT_TOLERANCE = 0.12
"""Rugs of one design are cut out less exactly, and woven in several sizes."""
HOPELESS_CLOSENESS, HINTING_INLIERS = 0.5, 9
"""A fit with less closeness is dropped at once, unless a frame or so many inliers hint at inks of another order."""
LEAST_SHARE = 0.3
"""Glare may hide most of a thing, but this share of its blocks must agree."""
WHOLE_IN_VIEW, SHARE_OF_PART = 0.7, 0.6
"""With less of the stored picture in view, more must agree. It may be only a logo that is shared."""
LEAST_SHARPNESS = 0.42
"""A query with less is blurred by over 2 px of the thumbnail, and has lost the detail that tells designs apart."""
CONVINCING = 1.0
"""The log-odds of one design from which a fit is confirmed."""

PAGE_SHARE = 0.8
"""Pages in one frame may share only their layout, so this share of their blocks must agree."""

STRIPED = 0.25
"""Below this isotropy the detail runs one way. Any stripes, or lines of text, can be laid on any others."""
STRIPE_MEAN, STRIPE_CLOSENESS = 0.85, 0.975
"""So stripes must agree this well, and also be a full frame, trimmed or grained."""
FULL_FRAME = 0.02
"""A full frame has its corners within this share of the diagonal from the query's."""
WHOLE_BLOCKS = 60
"""Trimmed or grained stripes must be wholly in view, with so many blocks of detail."""
TRIMMED_COVERAGE, TRIMMED_MEAN = 0.95, 0.95
"""Trimmed stripes fill this share of the query, with this mean correlation."""
GRAIN_ISOTROPY, GRAIN_INLIERS = 0.08, 40
"""Wood grain has a little detail across it, and many keypoints."""

SAME_PLACE = 0.5
"""Fits are rivals if they share this much of the larger one's outline."""
OUTDONE_SHARE = 0.7
"""A fit with less than this part of a rival's share of agreeing blocks has only a logo or a grid in common."""
SETTLED_SHARE = 0.95
"""A fit in which this share of the blocks agree cannot be much improved."""
MOVING_BONUS = 0.05
"""A repeat fits in many places. A colourway moves to its sibling's unless it fits this much better elsewhere."""


def convinces(fit: Fit) -> bool:
    """Say whether a fit shows the stored picture's design."""
    return is_worth_weighing(fit) and log_odds(DESIGN, design_cues(fit.evidence, fit.recoloring)) > CONVINCING


def is_worth_weighing(fit: Fit) -> bool:
    """Rule out what the model is not fit to judge. The cheapest tests come first, and most fits fail them."""
    if 0 < fit.inliers < HINTING_INLIERS and fit.agreement.closeness < HOPELESS_CLOSENESS:
        return False
    if fit.agreeing.sum() < max(FEWEST_BLOCKS, LEAST_SHARE * fit.agreement.telling.sum()):
        return False
    evidence = fit.evidence
    if evidence.in_view < WHOLE_IN_VIEW and evidence.share < SHARE_OF_PART:
        return False
    if evidence.is_page and evidence.is_one_frame and evidence.share < PAGE_SHARE:
        return False
    if evidence.side < SMALLEST_SIDE or evidence.sharpness < LEAST_SHARPNESS:
        return False
    return evidence.isotropy >= STRIPED or _are_same_stripes(evidence)


def better(moved: Fit, known: Fit) -> Fit:
    """Choose between a picture's fit at a sibling's place, and one that it has already."""
    ours, theirs = (each.evidence.strength - each.recoloring.gap for each in (moved, known))
    return moved if ours + MOVING_BONUS * (not in_one_place(moved, known)) > theirs else known


def is_settled_at(known: Fit, model: Fit) -> bool:
    """Say whether a fit lies where its sibling does, and agrees too well to gain from being laid there anew."""
    return known is model or (known.evidence.share > SETTLED_SHARE and in_one_place(known, model))


def outdoes(rival: Fit, own: Fit) -> bool:
    return own.evidence.share < OUTDONE_SHARE * rival.evidence.share and in_one_place(rival, own)


def in_one_place(one: Fit, other: Fit) -> bool:
    return shared_area(one, other) > SAME_PLACE * max(one.area, other.area)


def shared_area(one: Fit, other: Fit) -> float:
    return float(cv2.intersectConvexConvex(cv2.convexHull(one.outline), cv2.convexHull(other.outline))[0])


def _are_same_stripes(evidence: Evidence) -> bool:
    is_whole = evidence.in_view > WHOLE_IN_VIEW and evidence.telling >= WHOLE_BLOCKS
    is_trimmed = is_whole and evidence.coverage > TRIMMED_COVERAGE and evidence.mean > TRIMMED_MEAN
    is_grained = is_whole and evidence.isotropy > GRAIN_ISOTROPY and evidence.inliers >= GRAIN_INLIERS
    is_pinned = is_trimmed or is_grained or evidence.corner_gap < FULL_FRAME
    return is_pinned and evidence.mean > STRIPE_MEAN and evidence.closeness > STRIPE_CLOSENESS
