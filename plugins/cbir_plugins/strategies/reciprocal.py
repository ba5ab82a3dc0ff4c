"""Mansoori and Jamzad's ranking."""

import math
from typing import Annotated

import numpy as np

from cbir_core import Found, Query, Range, Strategy, View

_FLOOR = 1e-9


class Reciprocal(Strategy):
    """Scores each image by Σ weight / (distance / largest distance), and reports 1 / score."""

    name = "reciprocal"
    keep: Annotated[float, Range(0, 1)] = 1.0
    """The share of images that the heaviest feature lets through."""

    @property
    def complete(self) -> bool:
        return self.keep == 1

    def search(self, query: Query, view: View) -> Found:
        rows = view.rows()
        distances = view.feature_distances(rows)
        heaviest = distances[max(query.weights, key=query.weights.__getitem__)]
        passed = heaviest.argsort(kind="stable")[: max(query.least, math.ceil(self.keep * len(rows)))]
        score = np.zeros(len(passed))
        for name, weight in query.weights.items():
            own = distances[name][passed]
            if largest := own.max(initial=0):  # a feature that tells no two images apart has no vote
                score += weight / np.maximum(own / largest, _FLOOR)
        return Found(rows[passed], len(rows), 1 / np.where(score > 0, score, np.inf))
