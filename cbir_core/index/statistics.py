"""A feature's statistics: the variance arrays, whatever its metric fits, and its mean pairwise distance."""

import numpy as np

from cbir_core.arrays import Array, blocks, distinct_rows, sample
from cbir_core.collection.features import StoredFeature
from cbir_core.plugin.base import Metric
from cbir_core.plugin.registry import blame

_FIT_ROWS = 20_000
_FIT_VALUES = 20_000_000
_SCALE_ROWS = 400
_TRUSTED_ROWS = 30


def fit_statistics(feature: StoredFeature, metric: Metric, ids: Array) -> dict[str, Array]:
    """From the stored vectors of one or more images."""
    rows = min(_FIT_ROWS, _FIT_VALUES // feature.width)
    raw = feature.vectors[sample(ids, max(1, rows // feature.tiles))].reshape(-1, feature.width)
    with blame(metric.name):
        statistics = _moments(feature, ids) | _own(metric, raw)
        prepared = np.asarray(metric.prepare(sample(raw, _SCALE_ROWS), statistics), np.float32)
        return statistics | {"scale": np.array([_mean_distance(metric, prepared)])}


def try_metric(metric: Metric, vector: Array) -> None:
    """Raise if the metric cannot take such vectors, before any time is spent on extracting them."""
    with blame(metric.name):
        statistics = {"min": vector, "max": vector, "mean": vector, "variance": np.zeros_like(vector)}
        prepared = np.asarray(metric.prepare(vector[None], statistics | _own(metric, vector[None])), np.float32)
        metric.distances(prepared[0], prepared)


def _own(metric: Metric, raw: Array) -> dict[str, Array]:
    return {key: np.atleast_1d(value) for key, value in metric.fit(raw).items()}


def _moments(feature: StoredFeature, ids: Array) -> dict[str, Array]:
    origin = feature.vectors[ids[:1]][0, 0].astype(np.float64)  # keeps the sum of squares from cancelling
    low, high, total, squares = origin, origin, np.zeros_like(origin), np.zeros_like(origin)
    for block in blocks(len(ids), 1024):
        raw = feature.vectors[ids[block]].reshape(-1, feature.width)
        low, high = np.minimum(low, raw.min(axis=0)), np.maximum(high, raw.max(axis=0))
        offsets = raw - origin
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    count = len(ids) * feature.tiles
    variance = np.maximum(squares / count - (total / count) ** 2, 0)
    return {"min": low, "max": high, "mean": origin + total / count, "variance": variance}


def _mean_distance(metric: Metric, prepared: Array) -> float:
    """Between distinct vectors, leaning on the metric's guess while there are few."""
    distinct = distinct_rows(prepared)
    step = max(1, len(distinct) // 100)
    totals = [metric.distances(row, distinct).sum() for row in distinct[::step]]
    measured = float(np.mean(totals)) / max(len(distinct) - 1, 1)
    doubt = max(0, (_TRUSTED_ROWS - len(distinct)) / (_TRUSTED_ROWS - 1)) ** 3 if measured > 0 else 1
    return (1 - doubt) * measured + doubt * metric.typical_distance(distinct)
