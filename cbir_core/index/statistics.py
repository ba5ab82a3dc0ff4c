"""A feature's statistics: the variance arrays, whatever its metric fits, and its mean pairwise distance.

They are stored under a scheme's `statistics/FEATURE/`, with the metric's own arrays in `metric/` below that.
"""

from typing import NamedTuple

import numpy as np

from cbir_core.arrays import Array, blocks, distinct_rows, sample
from cbir_core.collection.features import StoredFeature
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.registry import blame
from cbir_core.store.store import Store

_FIT_ROWS = 20_000
_FIT_VALUES = 20_000_000
_SCALE_ROWS = 400
_TRUSTED_ROWS = 30


class FeatureStatistics(NamedTuple):
    """The two are kept apart, so that a metric may use any names."""

    ours: dict[str, Array]
    """min, max, mean and variance, each (width,); and scale, (1,), the mean pairwise distance."""
    metrics_own: dict[str, Array]

    @property
    def for_metric(self) -> dict[str, Array]:
        return self.ours | self.metrics_own

    def save(self, store: Store, group: str) -> None:
        for folder, arrays in zip(("", "metric/"), self, strict=True):
            for key, values in arrays.items():
                store.put(f"{group}/{folder}{key}", values)

    @classmethod
    def load(cls, store: Store, group: str) -> "FeatureStatistics":
        arrays = {name.removeprefix(f"{group}/"): store[name].whole().copy() for name in store.names(f"{group}/")}
        own = {key.removeprefix("metric/"): arrays.pop(key) for key in list(arrays) if key.startswith("metric/")}
        return cls(arrays, own)


def for_metric(metric: Metric, raw: Array) -> Array:
    return raw if metric.keeps_dtype else raw.astype(np.float32, copy=False)


def fit_statistics(feature: StoredFeature, metric: Metric, images: Array) -> FeatureStatistics:
    """From the stored vectors of one or more images."""
    count = min(_FIT_ROWS, _FIT_VALUES // feature.width)
    raw = for_metric(metric, feature.vectors[sample(images, max(1, count // feature.tiles))].reshape(-1, feature.width))
    with blame(metric.name):
        moments, own = _moments(feature, images), _own(metric, raw)
        prepared = np.asarray(metric.prepare(sample(raw, _SCALE_ROWS), moments | own), np.float32)
        return FeatureStatistics(moments | {"scale": np.array([_mean_distance(metric, prepared)])}, own)


def try_metric(metric: Metric, vector: Array) -> None:
    """Raise if the metric cannot take such vectors, before any time is spent on extracting them."""
    with blame(metric.name):
        raw, level = for_metric(metric, vector[None]), vector.astype(np.float64)
        moments = {"min": level, "max": level, "mean": level, "variance": np.zeros_like(level)}
        prepared = np.asarray(metric.prepare(raw, moments | _own(metric, raw)), np.float32)
        metric.distances(prepared[0], prepared)


def _own(metric: Metric, raw: Array) -> dict[str, Array]:
    return {key: np.atleast_1d(value) for key, value in metric.fit(raw).items()}


def _moments(feature: StoredFeature, images: Array) -> dict[str, Array]:
    origin = feature.vectors[images[:1]][0, 0].astype(np.float64)  # keeps the sum of squares from cancelling
    low, high, total, squares = origin, origin, np.zeros_like(origin), np.zeros_like(origin)
    for block in blocks(len(images), 1024):
        raw = feature.vectors[images[block]].reshape(-1, feature.width)
        low, high = np.minimum(low, raw.min(axis=0)), np.maximum(high, raw.max(axis=0))
        offsets = raw - origin
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    count = len(images) * feature.tiles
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
