"""The two logistic models that weigh a fit: whether it shows the stored design, and whether in the stored colours.

Each is a weight for each named cue. `python -m benchmarks.verdicts fit` fits the weights, and prints these tables.
"""

from collections.abc import Mapping
from math import atanh, log
from typing import NamedTuple

from cbir_plugins.verify.colors import Recoloring
from cbir_plugins.verify.fit import Evidence

Cues = Mapping[str, float]

DESIGN = {
    "bias": -43.53,
    "variety": 6.27,
    "extent": 2.58,
    "closeness": 3.79,
    "edges": 6.68,
    "one_frame": 2.67,
    "page": -5.07,
    "gap": -2.49,
}


class ColorModel(NamedTuple):
    """High log-odds give `same` and low ones `colorway`. Between its two limits they give `design`.

    The limits are set so that each of the other verdicts is wrong for about 3% of the hardest kind of pairs.
    """

    weights: Cues
    colorway_below: float
    same_from: float

    def log_odds(self, change: Recoloring) -> float:
        """Return the log-odds that light or an edit made this change, and not other inks."""
        return log_odds(self.weights, color_cues(change))

    def level(self, odds: float) -> str:
        return "same" if odds >= self.same_from else "colorway" if odds < self.colorway_below else "design"


PHOTOGRAPHED = ColorModel(
    {
        "bias": -6.76,
        "hues": 1.89,
        "turn": -1.42,
        "cast": -1.03,
        "tint": -0.77,
        "imbalance": -16.1,
        "stretch": -4.93,
        "fading": 0.0,
        "negative": -5.63,
        "disorder": -1.34,
        "kept_color": 5.03,
        "span": 13.28,
    },
    colorway_below=-4,
    same_from=1.6,
)
"""For a thing inside a photo, or a part of a picture."""
IN_ONE_FRAME = ColorModel(
    {
        "bias": -12.09,
        "hues": 1.26,
        "turn": -0.77,
        "cast": -0.17,
        "tint": -1.86,
        "imbalance": -9.78,
        "stretch": -1.04,
        "fading": -1.23,
        "negative": -1.12,
        "disorder": -2.83,
        "kept_color": 15.03,
        "span": 15.79,
    },
    colorway_below=-1.5,
    same_from=1.6,
)
"""For two pictures of the whole thing, which no room's light comes between."""


def log_odds(weights: Cues, cues: Cues) -> float:
    return sum(weight * cues[name] for name, weight in weights.items())


def design_cues(evidence: Evidence, change: Recoloring) -> Cues:
    """Most cues are logarithms, so they multiply: no amount of detail makes up for having no correlation."""
    return {
        "bias": 1,
        "variety": log(15 + min(evidence.variety, 200)),
        "extent": log(evidence.telling),
        "closeness": atanh(min(max(evidence.closeness, 0), 0.99)),
        "edges": log(0.1 + atanh(min(max(evidence.edges, 0), 0.99))),
        # One frame laid on another had no freedom to find a chance agreement.
        "one_frame": evidence.is_one_frame,
        # On a plain ground most detail is outline, which like things share.
        "page": evidence.is_page,
        # All grids are alike, so a simple pattern needs its colours to vouch for it.
        "gap": log(0.05 + min(change.gap, 0.5)),
    }


def color_cues(change: Recoloring) -> Cues:
    """Each logarithm has a floor, near the change that noise alone would make."""
    strength = change.colorfulness + 0.05  # the paler the colours, the more a small shift means
    inks = min(change.richness / 0.05, 1)  # two inks have no hues to turn
    unlevelled = 1 - change.span  # automatic levels may stretch each channel by any factor
    return {
        "bias": 1,
        "hues": atanh(0.97 * change.hues),
        "turn": log(0.05 + inks * change.turn),
        "cast": log(0.06 + change.cast / strength),
        "tint": log(0.02 + change.tint / strength),
        "imbalance": min(change.imbalance, 1) * unlevelled,
        "stretch": min(change.stretch, 1.5) * unlevelled,
        "fading": change.stretch * (change.contrast < 1),
        "negative": change.contrast < 0,
        "disorder": log(0.1 + change.disorder),
        # Strong colours, and a range from black to white, would hardly agree by chance.
        "kept_color": min(max(change.colorfulness - 2 * change.cast, 0), 0.6),
        "span": max(change.span - 0.8, 0),
    }
