"""Weighs the evidence of a fit: whether it shows the stored picture at all, and whether in the same colours.

Every threshold of that decision is here. They were set on photos of covers, and on simulated scenes of cloths.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array
from cbir_plugins.verify.colors import Recoloring
from cbir_plugins.verify.fit import Evidence
from cbir_plugins.verify.pixels import Agreement

SMALLEST_SIDE = 48
"""A query or a find with a shorter side than this, in the query's pixels, has too little in it to judge."""
FEWEST_INLIERS = 5
"""Any four points fit a homography, so a fifth is the first that is evidence."""
FEWEST_PIXELS, FEWEST_BLOCKS = 900, 8
"""Less of the thumbnail in view, or fewer agreeing blocks, can happen by chance."""
LIKE_MINIATURES, ASPECT_TOLERANCE = 0.5, 0.04
"""Without keypoints, pictures are laid on each other only if their miniatures correlate and their shapes agree."""

WHOLE_IN_VIEW, WHOLE_BLOCKS = 0.7, 60
"""With this share of the stored picture in view, and so many blocks of detail, less of it has to agree."""
FULL_FRAME = 0.02
"""Two pictures have one frame if their corners lie within this share of the long side."""

STRONG_INLIERS, STRONG_BLOCKS, STRONG_SHARE = 18, 25, 0.55
"""A fit with so many inliers and agreeing blocks has strong support, and needs only this share of blocks to agree."""
FAIR_INLIERS, FAIR_BLOCKS, FAIR_SHARE_OF_WHOLE, FAIR_SHARE_OF_PART = 9, 16, 0.6, 0.8
"""One with about half as many has fair support, and needs more."""
GLARE_SHARE = 0.3
"""Glare may hide most of a thing. With strong support this share is enough, if the blocks that agree do so closely."""
GLARE_CLOSENESS, GLARE_CLOSENESS_OF_FEW = 0.75, 0.88
"""How closely: a few blocks that agree loosely are only a like silhouette."""
BARE_SHARE, BARE_MEAN_OF_WHOLE, BARE_MEAN_OF_PART = 0.85, 0.72, 0.82
"""With little support from keypoints, nearly all blocks must agree, and with this mean correlation."""

REGULAR = 0.75
"""Above this autocorrelation a picture is a repeat. Its blocks are no separate witnesses, since all grids are alike."""
REPEAT_CLOSENESS, BARE_REPEAT_CLOSENESS = 0.93, 0.95
"""So a repeat must agree this closely, with fair support and without."""

STRIPED = 0.25
"""Below this isotropy the detail runs one way. Any stripes, or lines of text, can be laid on any others."""
STRIPE_MEAN, STRIPE_CLOSENESS = 0.85, 0.975
"""So stripes must agree this well, and also be a full frame, trimmed or grained."""
TRIMMED_COVERAGE, TRIMMED_MEAN = 0.95, 0.95
"""Trimmed stripes fill this share of the query, with this mean correlation."""
GRAIN_ISOTROPY, GRAIN_INLIERS = 0.08, 40
"""Wood grain has a little detail across it, and many keypoints."""


class Light(NamedTuple):
    """How far light, a camera or a mild edit can change colours. The fields are those of `Recoloring`."""

    gap: float
    """Any picture may change by this much. Beyond it, only one with many colours can vouch for itself."""
    accent: float
    cast: float
    degrees: float
    hue_correlation: float
    saturation: float


PHOTOGRAPHED = Light(gap=0.27, accent=np.inf, cast=0.7, degrees=32, hue_correlation=0.4, saturation=0.1)
EDITED = Light(gap=0.08, accent=0.3, cast=0.25, degrees=12, hue_correlation=0.8, saturation=0.4)
HELD = EDITED._replace(gap=0.05)
"""Pale colourways can be this near to each other, which shows only if the query's own colours are known to be true."""
MANY_COLORS = 0.045
"""The richness from which a picture has more than two inks."""

SAME_PLACE = 0.5
"""Fits are rivals if they share this much of the larger one's outline."""
OUTDONE_SHARE, OUTDONE_REPEAT = 0.7, 0.2
"""A fit with so much less share than a rival, or a repeat with so much less mean, shares only a logo or a grid."""
RIVAL_FACTOR, RIVAL_MARGIN = 1.25, 0.05
"""A fit whose colour gap exceeds the nearest rival's by this factor and margin is another colourway."""
FARTHEST_GAP = 0.6
"""In ordering the finds, all colour gaps beyond this count alike."""


class Find(NamedTuple):
    """What is known of a convincing fit. `outline` is (4, 2) float32, in the scene's pixels."""

    evidence: Evidence
    recoloring: Recoloring
    outline: Array


def may_convince(agreement: Agreement) -> bool:
    """Say whether the rest of a fit's evidence is worth measuring. Most fits fail here."""
    return agreement.blocks >= FEWEST_BLOCKS and agreement.share >= GLARE_SHARE


def is_convincing(evidence: Evidence) -> bool:
    """Say whether a fit shows the stored picture. The less support and the less in view, the more must agree."""
    if evidence.blocks < FEWEST_BLOCKS or evidence.side < SMALLEST_SIDE:
        return False
    needed = REPEAT_CLOSENESS if evidence.inliers >= FAIR_INLIERS else BARE_REPEAT_CLOSENESS
    if evidence.regularity > REGULAR and evidence.closeness < needed:
        return False
    is_whole = evidence.in_view > WHOLE_IN_VIEW and evidence.telling >= WHOLE_BLOCKS
    if evidence.isotropy < STRIPED:
        return _are_same_stripes(evidence, is_whole)
    if evidence.inliers >= STRONG_INLIERS and evidence.blocks >= STRONG_BLOCKS:
        needed = GLARE_CLOSENESS if evidence.blocks >= WHOLE_BLOCKS else GLARE_CLOSENESS_OF_FEW
        return evidence.share >= (GLARE_SHARE if is_whole and evidence.closeness >= needed else STRONG_SHARE)
    is_fair = evidence.inliers >= FAIR_INLIERS and evidence.blocks >= FAIR_BLOCKS
    if is_fair and evidence.share >= (FAIR_SHARE_OF_WHOLE if is_whole else FAIR_SHARE_OF_PART):
        return True
    return evidence.share >= BARE_SHARE and evidence.mean >= (BARE_MEAN_OF_WHOLE if is_whole else BARE_MEAN_OF_PART)


def is_lighting(change: Recoloring, light: Light) -> bool:
    """Say whether this kind of light explains a change of colours, so that the inks may be the same."""
    if change.contrast <= 0 or change.accent > light.accent:
        return False
    if change.gap < light.gap:
        return True
    if change.richness < MANY_COLORS or change.cast > light.cast or change.saturation <= light.saturation:
        return False
    return bool(abs(np.degrees(np.angle(change.hues))) < light.degrees and abs(change.hues) > light.hue_correlation)


def levels(finds: Mapping[int, Find], is_held: bool = False) -> dict[int, str]:
    """Return `same` or `colorway` for each image, best first, leaving out those that a rival outdoes.

    If the query itself `is_held`, as an identical file or a copy, its colours count as true and not as a photo's.
    """

    def order(image: int) -> tuple[float, int]:
        return min(finds[image].recoloring.gap, FARTHEST_GAP) - finds[image].evidence.strength, image

    found: dict[int, str] = {}
    for image in sorted(finds, key=order):
        evidence, change, outline = finds[image]
        rivals = [each for other, each in finds.items() if other != image and _overlap(outline, each.outline)]
        if not any(_outdoes(rival.evidence, evidence) for rival in rivals):
            gaps = [rival.recoloring.gap for rival in rivals if not _outdoes(evidence, rival.evidence)]
            is_nearest = change.gap < RIVAL_FACTOR * min(gaps, default=np.inf) + RIVAL_MARGIN
            light = HELD if is_held else EDITED if evidence.corner_gap < FULL_FRAME else PHOTOGRAPHED
            found[image] = "same" if is_nearest and is_lighting(change, light) else "colorway"
    return found


def _are_same_stripes(evidence: Evidence, is_whole: bool) -> bool:
    is_trimmed = is_whole and evidence.coverage > TRIMMED_COVERAGE and evidence.mean > TRIMMED_MEAN
    is_grained = is_whole and evidence.isotropy > GRAIN_ISOTROPY and evidence.inliers >= GRAIN_INLIERS
    is_pinned = is_trimmed or is_grained or evidence.corner_gap < FULL_FRAME
    return is_pinned and evidence.mean > STRIPE_MEAN and evidence.closeness > STRIPE_CLOSENESS


def _outdoes(rival: Evidence, own: Evidence) -> bool:
    is_poorer_repeat = own.regularity > REGULAR and own.mean < rival.mean - OUTDONE_REPEAT
    return own.share < OUTDONE_SHARE * rival.share or is_poorer_repeat


def _overlap(one: Array, other: Array) -> bool:
    hulls = [cv2.convexHull(each) for each in (one, other)]
    shared = cv2.intersectConvexConvex(hulls[0], hulls[1])[0]
    return bool(shared > SAME_PLACE * max(map(cv2.contourArea, hulls)))
