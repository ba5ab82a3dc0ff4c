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
    "bias": -38.71,
    "variety": 5.38,
    "extent": 2.63,
    "closeness": 3.13,
    "edges": 5.73,
    "one_frame": 2.18,
    "page": -4.18,
    "gap": -2.01,
}


class ColorModel(NamedTuple):
    """Between its two limits, which are log-odds, the pictures cannot settle the colours."""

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
        "bias": -12.58,
        "hues": 2.64,
        "turn": -1.35,
        "cast": -1.2,
        "tint": -0.92,
        "accent": -0.49,
        "imbalance": -1.38,
        "reordering": min(1 - change.order, 1),
        "disorder": -0.42,
        "exposure": max(abs(change.exposure) - 0.2, 0),
        "stretch": -3.5,
        "colorfulness": 3.74,
        "span": 10.72,
    },
    -3,
    2,
)
"""For a thing inside a photo, or a part of a picture."""
IN_ONE_FRAME = ColorModel(
    {
        "bias": -17.18,
        "hues": 0.77,
        "turn": -1.32,
        "cast": -1.47,
        "tint": -1.64,
        "accent": 0.0,
        "imbalance": -1.53,
        "reordering": min(1 - change.order, 1),
        "disorder": -1.68,
        "exposure": max(abs(change.exposure) - 0.2, 0),
        "stretch": -1.05,
        "colorfulness": 9.53,
        "span": 1.17,
    },
    -1,
    2,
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
    return {
        "bias": 1,
        "hues": atanh(0.97 * change.hues),
        "turn": log(0.05 + inks * change.turn),
        "cast": log(0.06 + change.cast / strength),
        "tint": log(0.02 + change.tint / strength),
        "accent": log(0.03 + change.accent),
        "imbalance": log(0.015 + change.imbalance),
        "reordering": min(1 - change.order, 1),
        "disorder": log(0.1 + change.disorder),
        "exposure": max(abs(change.exposure) - 0.2, 0),
        "stretch": min(change.stretch, 1.5) * (1 - change.span),
        # Strong colours, and a range from black to white, would hardly agree by chance.
        "colorfulness": min(change.colorfulness, 0.6),
        "span": max(change.span - 0.5, 0),
    }
