"""Whether one result really scores higher than another on the same queries."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array


class Comparison(NamedTuple):
    """A two-sided paired t-test of two results over their queries, as `Evaluation.compare` returns it.

    The attributes are also the keys of each of the `comparisons` in `cbir eval --json`.

    Attributes:
        first: The `label` of one result.
        second: The `label` of the other.
        measure: The key of the measure that was tested.
        queries: The number of queries that both have a score for.
        difference: The mean of the second's scores less the first's.
        low: The lower end of the 95% confidence interval of the difference, not corrected for the other pairs.
        high: Its upper end.
        p: The p-value.
        p_holm: The p-value after Holm's correction for all the pairs that were compared. This is the one to report.
    """

    first: str
    second: str
    measure: str
    queries: int
    difference: float
    low: float
    high: float
    p: float
    p_holm: float


def compare_all(scores: Sequence[tuple[str, Mapping[int, float]]], measure: str) -> list[Comparison]:
    """Test every pair of results, each given as its name and its scores by query, on the queries that both have."""
    tests = []
    for (first, own), (second, other) in itertools.combinations(scores, 2):
        differences = np.array([other[query] - own[query] for query in own if query in other])
        if len(differences) > 1:
            tests.append(Comparison(first, second, measure, len(differences), *_t_test(differences), p_holm=1))
    return [each._replace(p_holm=p) for each, p in zip(tests, holm([each.p for each in tests]), strict=True)]


def _t_test(differences: Array) -> tuple[float, float, float, float]:
    """Return the mean, the ends of its 95% interval, and the p-value."""
    from scipy.special import stdtr, stdtrit

    mean, freedom = float(differences.mean()), len(differences) - 1
    error = float(differences.std(ddof=1) / np.sqrt(len(differences)))
    p = 2 * stdtr(freedom, -abs(mean) / error) if error else mean == 0
    margin = float(stdtrit(freedom, 0.975)) * error
    return mean, mean - margin, mean + margin, float(p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Multiply the i-th smallest of m p-values by m − i + 1, and let none fall below an earlier one or exceed 1."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
