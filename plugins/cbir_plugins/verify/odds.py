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
    "bias": -43.62,
    "variety": 6.23,
    "extent": 2.68,
    "closeness": 3.6,
    "edges": 6.8,
    "one_frame": 2.61,
    "page": -5.03,
    "gap": -2.58,
}


class ColorModel(NamedTuple):
    """Between its two limits, which are log-odds, the pictures cannot settle the colours.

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
        "bias": -7.63,
        "hues": 1.76,
        "turn": -1.54,
        "cast": -1.51,
        "tint": -0.81,
        "imbalance": -16.94,
        "stretch": -5.09,
        "fading": 0.0,
        "negative": -5.43,
        "disorder": -1.31,
        "colorfulness": 2.73,
        "span": 12.51,
    },
    colorway_below=-4,
    same_from=1.6,
)
"""For a thing inside a photo, or a part of a picture."""
IN_ONE_FRAME = ColorModel(
    {
        "bias": -13.64,
        "hues": 0.91,
        "turn": -0.84,
        "cast": -1.27,
        "tint": -1.92,
        "imbalance": -5.74,
        "stretch": -0.93,
        "fading": -1.6,
        "negative": -1.22,
        "disorder": -2.16,
        "colorfulness": 8.95,
        "span": 15.56,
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
        "colorfulness": min(change.colorfulness, 0.6),
        "span": max(change.span - 0.8, 0),
    }
