"""Retrieval measures of one query. `relevant` is a ranking as booleans; `total` counts unretrieved ones too."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbir_core.arrays import Array, blocks

CUTOFFS = (1, 5, 10, 20, 100)
MANSOORI_CUTOFF = 100
RECALL_LEVELS = np.arange(11) / 10
_RESAMPLES = 2000


@dataclass
class Answers:
    """Images are positions in the collection."""

    own: int | None
    """The query itself, unless it is from outside."""
    by_depth: dict[int, Array] = field(default_factory=dict)
    """For each k that was asked for, the hits."""
    confirmed: dict[int, str] | None = None
    """The level of each confirmed hit of a plain search. None if that did not check."""

    def top(self, k: int) -> Array:
        """The first k hits of the smallest search that has as many."""
        return self.by_depth[min((each for each in self.by_depth if each >= k), default=max(self.by_depth))][:k]

    def others(self, n: int) -> Array:
        """The first n hits other than the query, for which a search needs one place more."""
        hits = self.top(n + (self.own is not None))
        return hits[hits != self.own][:n]

    def ranking(self) -> Array:
        """As one who asks for more and more would see it: each search fills the ranks up to its k with its new hits."""
        first, *deeper = sorted(self.by_depth)
        ranking = self.by_depth[first]
        for k in deeper:
            hits = self.by_depth[k]
            ranking = np.concatenate([ranking, hits[~np.isin(hits, ranking)]])[:k]
        return ranking


def found_by(relevant: Array, depth: int) -> Array:
    """How many relevant images there are among the first 1, 2, … `depth`."""
    return np.cumsum(np.pad(relevant[:depth], (0, max(0, depth - len(relevant)))))


def precision_at(relevant: Array, n: int) -> float:
    return float(np.count_nonzero(relevant[:n]) / n)


def recall_at(relevant: Array, total: int, n: int) -> float:
    return float(np.count_nonzero(relevant[:n]) / total)


def f_curve(relevant: Array, total: int, depth: int, beta: float = 1.0) -> Array:
    """F-beta after 1, 2, … `depth` images. A β above 1 favours recall."""
    return _f_measure(found_by(relevant, depth), total, np.arange(1, depth + 1), beta)


def _f_measure(found: Any, total: int, retrieved: Any, beta: float) -> Any:
    return (1 + beta**2) * found / (beta**2 * total + retrieved)


def average_precision(relevant: Array, total: int) -> float:
    return float(_precisions(relevant).sum() / total)


def duaimi_average_precision(relevant: Array, total: int) -> float:
    """The mean of the precisions at ranks 1 to `total`, whether or not the image there is relevant."""
    return float(np.mean(found_by(relevant, total) / np.arange(1, total + 1)))


def interpolated_precision(relevant: Array, total: int) -> Array:
    """At each of the 11 recall levels, the best precision at that recall or beyond."""
    best = np.maximum.accumulate(np.pad(_precisions(relevant), (0, total))[total - 1 :: -1])[::-1]
    return best[np.maximum(-(-np.arange(11) * total // 10) - 1, 0)]


def ndcg(grades: Array, all_grades: Array) -> float:
    """With the grade as gain, and 1 / log2(rank + 1) as discount."""
    ranked, ideal = (each @ (1 / np.log2(np.arange(len(each)) + 2)) for each in (grades, -np.sort(-all_grades)))
    return float(ranked / ideal)


def _precisions(relevant: Array) -> Array:
    ranks = np.flatnonzero(relevant) + 1
    return np.arange(1, len(ranks) + 1) / ranks


def measure(answers: Answers, ranking: Array, grades: Array, beta: float) -> dict[str, float]:
    """Return one query's measures by key, as `Result` defines them.

    Those with a cut-off come from the search for that many hits, and the others from the full `ranking`. The papers'
    measures count the query as relevant to itself; the standard ones leave it out.
    """
    is_relevant, counted, total = grades > 0, grades > 0, int(np.count_nonzero(grades))
    if answers.own is not None:
        counted[answers.own] = True
    others, counted_total = ranking[ranking != answers.own], total + (answers.own is not None)
    ranks = np.flatnonzero(counted[ranking]) + 1
    ranks = np.append(ranks, np.full(counted_total - len(ranks), len(grades)))
    measures = {
        "map": average_precision(is_relevant[others], total),
        "duaimi_map": duaimi_average_precision(counted[answers.top(counted_total)], counted_total),
        "r_precision": precision_at(is_relevant[answers.others(total)], total),
        "ndcg": ndcg(grades[others], grades[is_relevant]),
        "mansoori_precision_at_100": precision_at(counted[answers.top(MANSOORI_CUTOFF)], MANSOORI_CUTOFF),
        "mean_rank": float(ranks.mean()),
        "rank_deviation": float(ranks.std()),
    }
    for n in CUTOFFS:
        relevant = is_relevant[answers.others(n)]
        measures[f"precision_at_{n}"] = precision_at(relevant, n)
        measures[f"recall_at_{n}"] = recall_at(relevant, total, n)
        measures[f"f_at_{n}"] = _f_measure(int(np.count_nonzero(relevant)), total, n, beta)
    return measures


def recall_of_exact(answers: Answers, exact: Answers) -> dict[str, float]:
    """At each cut-off, the share of the exact search's hits that were returned."""
    shares = {}
    for n in CUTOFFS:
        if wanted := set(exact.others(n).tolist()):
            shares[f"exact_recall_at_{n}"] = len(wanted.intersection(answers.others(n).tolist())) / len(wanted)
    return shares


def confirmations(confirmed: Mapping[int, str], grades: Array) -> dict[str, float]:
    """Each is 1 or 0: whether such an image was confirmed at all, and `_as_same`, in the same colours."""
    right = {level for image, level in confirmed.items() if grades[image]}
    wrong = {level for image, level in confirmed.items() if not grades[image]}
    kinds = {"rightly": right, "wrongly": wrong} if grades.any() else {"without_answer": wrong}
    measures = {}
    for kind, levels in kinds.items():
        measures[f"confirmed_{kind}"] = float(bool(levels))
        measures[f"confirmed_{kind}_as_same"] = float(bool(levels - {"design", "colorway"}))
    return measures


def bootstrap_interval(values: Array, seed: int) -> tuple[float, float]:
    """The 95% percentile interval of the mean, resampling queries."""
    rng = np.random.default_rng(seed)
    means = [
        values[rng.integers(len(values), size=(block.stop - block.start, len(values)))].mean(axis=1)
        for block in blocks(_RESAMPLES, 50)
    ]
    low, high = np.quantile(np.concatenate(means), (0.025, 0.975))
    return float(low), float(high)
