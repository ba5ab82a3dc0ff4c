"""Retrieval measures of one query. `relevant` is a ranking as booleans; `total` counts unretrieved ones too."""

import numpy as np

from cbir_core.arrays import Array, blocks

CUTOFFS = (1, 5, 10, 20, 100)
RECALL_LEVELS = np.arange(11) / 10
_RESAMPLES = 2000


def found_by(relevant: Array, depth: int) -> Array:
    """How many relevant images there are among the first 1, 2, … `depth`."""
    return np.cumsum(np.pad(relevant[:depth], (0, max(0, depth - len(relevant)))))


def precision_at(relevant: Array, n: int) -> float:
    return float(relevant[:n].sum() / n)


def recall_at(relevant: Array, total: int, n: int) -> float:
    return float(relevant[:n].sum() / total)


def f_curve(relevant: Array, total: int, depth: int, beta: float = 1.0) -> Array:
    """F-beta after 1, 2, … `depth` images. A β above 1 favours recall."""
    return (1 + beta**2) * found_by(relevant, depth) / (beta**2 * total + np.arange(1, depth + 1))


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


def measure(ranking: Array, grades: Array, own: int | None, beta: float) -> dict[str, float]:
    """Every measure. `ranking` and `own`, the query itself, are positions in `grades`, where `own` has 0.

    The papers' measures count the query as relevant to itself; the standard ones leave it out.
    """
    others = ranking[ranking != own]
    relevant, total = grades[others] > 0, int(np.count_nonzero(grades))
    counted, counted_total = (grades[ranking] > 0) | (ranking == own), total + (own is not None)
    ranks = np.flatnonzero(counted) + 1
    ranks = np.pad(ranks, (0, counted_total - len(ranks)), constant_values=len(grades))
    measures = {
        "map": average_precision(relevant, total),
        "duaimi_map": duaimi_average_precision(counted, counted_total),
        "r_precision": precision_at(relevant, total),
        "ndcg": ndcg(grades[others], grades[grades > 0]),
        "mansoori_precision_at_100": precision_at(counted, 100),
        "mean_rank": float(ranks.mean()),
        "rank_deviation": float(ranks.std()),
    }
    f_measures = f_curve(relevant, total, CUTOFFS[-1], beta)
    for n in CUTOFFS:
        measures[f"precision_at_{n}"] = precision_at(relevant, n)
        measures[f"recall_at_{n}"] = recall_at(relevant, total, n)
        measures[f"f_at_{n}"] = float(f_measures[n - 1])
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
