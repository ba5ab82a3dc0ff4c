"""Weighs the evidence for a suggestion. `python -m benchmarks.tagging fit` gives the rules' weights."""

from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.tagging.evidence import Evidence

LEAST = 0.25
"""A value with less confidence than this is not suggested."""
_WARNING = -8.0  # chosen, not fitted: a twin of a refused image loses about what a twin of an example gains


class Rule(NamedTuple):
    """A logistic regression: the log-odds that a suggestion is right are the bias plus the weighted evidence."""

    weights: dict[str, float]
    bias: float
    sure: float
    """The confidence from which a suggestion is sure."""

    def log_odds(self, evidence: Evidence) -> Array:
        return np.sum([weight * getattr(evidence, name) for name, weight in self.weights.items()], axis=0) + self.bias


NEURAL = Rule(
    {
        "score": 3.55,
        "rival": -1.54,
        "likeness": 7.17,
        "typical_score": -2.24,
        "typical_likeness": -0.34,
        "scarcity": -1.61,
    },
    bias=-1.48,
    sure=0.92,
)
PLAIN = Rule(
    {
        "score": 4.56,
        "rival": -1.49,
        "likeness": 3.95,
        "typical_score": -2.92,
        "typical_likeness": 1.03,
        "overlap": -7.53,
        "scarcity": -2.99,
    },
    bias=-0.45,
    sure=0.95,
)
"""For features that need no model. What they get wrong varies more between collections, so `sure` asks for more."""
WORDS = Rule({"rival": -0.66, "likeness": 4.32, "typical_score": 4.75, "words": 60.98}, bias=-5.87, sure=0.92)


def confidence(evidence: Evidence, rule: Rule, word_shares: Array) -> Array:
    """Return each pair's chance of being right. `word_shares` says for each how far that rests on words."""
    log_odds = (1 - word_shares) * rule.log_odds(evidence) + word_shares * WORDS.log_odds(evidence)
    return (1 + np.tanh((log_odds + _WARNING * evidence.warning) / 2)) / 2
