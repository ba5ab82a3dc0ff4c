"""Holds the finds of one query against each other: which are one design, and which has the query's colours.

Colourways that lie on one spot lower each other's odds, so two that fit equally well are both called `design`.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from cbir_plugins.verify import rule
from cbir_plugins.verify.colors import recoloring
from cbir_plugins.verify.fit import ONE_FRAME, Fit
from cbir_plugins.verify.odds import IN_ONE_FRAME, PHOTOGRAPHED, ColorModel
from cbir_plugins.verify.pixels import overlay, pyramid

HELD = 0, 0
"""The design group and colourway group of images that are the whole query, as an identical file or a copy is."""
_MOST_COMPARED = 3
"""A find may join the first colourway group of its design, or one of the last few, whose odds are nearest."""


class Verdict(NamedTuple):
    level: str
    design_group: int
    colorway_group: int


def verdicts(fits: Mapping[int, Fit], is_held: bool = False) -> dict[int, Verdict]:
    """Return a verdict for each image, nearest in colour first, leaving out those that a rival outdoes.

    If the query itself `is_held`, its colours are a colourway of the catalog, and the other finds are its rivals.
    Its colours are then known to be true, so the others get less allowance for lighting. A find whose odds are better
    than even does not compete with it, though, or every darker version would be a colourway.
    """
    kept = {image: fit for image, fit in fits.items() if not any(rule.outdoes(each, fit) for each in fits.values())}
    odds = {image: _model(fit).log_odds(fit.recoloring) for image, fit in kept.items()}
    ranked = {image: kept[image] for image in sorted(kept, key=lambda image: (-odds[image], image))}
    groups, found = _groups(ranked, odds, is_held), {}
    for image, fit in ranked.items():
        design, colorway = groups[image]
        rivals = [odds[each] for each in ranked if groups[each][1] != colorway and rule.in_one_place(fit, kept[each])]
        if is_held and colorway == HELD[1]:
            rivals = []
        elif is_held and fit.evidence.is_one_frame:
            rivals = [np.inf]
        # The query has this find's colours, or its nearest rival's, or those of none.
        chance = odds[image] - np.logaddexp(0, max(rivals, default=-np.inf))
        alone, beside = (_model(fit).level(float(each)) for each in (odds[image], chance))
        # A rival may only be another edit of this colourway, so it cannot turn one verdict into its opposite.
        found[image] = Verdict("design" if (alone, beside) == ("same", "colorway") else beside, design, colorway)
    return found


def _model(fit: Fit) -> ColorModel:
    return IN_ONE_FRAME if fit.evidence.is_one_frame else PHOTOGRAPHED


def _groups(ranked: Mapping[int, Fit], odds: Mapping[int, float], is_held: bool) -> dict[int, tuple[int, int]]:
    """Number the designs and the colourways in the order in which they come."""
    groups: dict[int, tuple[int, int]] = {}
    leaders: dict[tuple[int, int], Fit] = {}
    filling = [fit for fit in ranked.values() if is_held and fit.evidence.coverage > rule.SAME_PLACE]
    for image, fit in ranked.items():
        known = [*groups.values(), *[HELD] * is_held]
        new_design, new_colorway = (max((each[at] for each in known), default=-1) + 1 for at in (0, 1))
        if any(_are_one_design(fit, each) for each in filling):  # a repeat may fit only a stretch of the query
            design = HELD[0]
        else:
            design = next((groups[each][0] for each in groups if _are_one_design(fit, ranked[each])), new_design)
        if is_held and design == HELD[0] and odds[image] > 0:
            groups[image] = HELD
            continue
        siblings = [group for group in leaders if group[0] == design]
        nearest = dict.fromkeys([*siblings[:1], *siblings[1 - _MOST_COMPARED :]])
        groups[image] = next(
            (each for each in nearest if _are_one_colorway(fit, leaders[each])), (design, new_colorway)
        )
        leaders.setdefault(groups[image], fit)
    return groups


def _are_one_design(one: Fit, other: Fit) -> bool:
    """They lie on each other, or are drawn alike and were found at different repeats."""
    likeness = one.reference.miniature.nearest_turn(other.reference.miniature, rule.CUT_OUT_ASPECT_TOLERANCE)[0]
    overlap = rule.shared_area(one, other) / min(one.area, other.area)
    return likeness > rule.SURELY_LIKE_MINIATURES or overlap > rule.SAME_PLACE


def _are_one_colorway(one: Fit, other: Fit) -> bool:
    """Compare the stored pictures with each other, where the query's light has no part."""
    ours, theirs = one.reference, other.reference
    seen = overlay(pyramid(theirs.rgb, ~theirs.inside), np.linalg.inv(other.homography) @ one.homography, ours.inside)
    where = cv2.erode(seen.visible.astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
    if np.count_nonzero(where) < rule.FEWEST_PIXELS:
        return all(_model(each).log_odds(each.recoloring) > 0 for each in (one, other))
    is_one_frame = rule.shared_area(one, other) > (1 - 2 * ONE_FRAME) * max(one.area, other.area)
    model = IN_ONE_FRAME if is_one_frame else PHOTOGRAPHED
    return model.log_odds(recoloring(ours.rgb, seen.rgb, where)) >= model.same_from
