"""Checks of a metric, on the kind of vectors that it is made for."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from cbir_core.arrays import Array
from cbir_core.extraction.values import extract
from cbir_core.index.statistics import for_metric, try_metric
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import Registry, split_spec
from cbir_core.testing.checks import Checks, awkward, close, expect, passes, scene, speed
from cbir_core.testing.extractors import fitted

_ROWS = 40
_WIDTHS = (24, *range(2, 1025), 1280, 1536, 2048, 4096)


def metric_checks(metric: Metric, registry: Registry) -> Checks:
    kind, raw = _own_input(metric, registry)
    yield "input", lambda: f"tried on {kind}, {raw.shape[1]} wide"
    yield from _laws(metric, raw)

    def timed() -> str:
        vectors = np.resize(prepared := _prepared(metric, raw, raw), (2000, prepared.shape[1]))
        return speed(lambda: metric.distances(vectors[1], vectors), "2,000 rows")

    yield "speed", timed


def _own_input(metric: Metric, registry: Registry) -> tuple[str, Array]:
    """Return the first kind of input on which the metric passes every check, or else the first that it accepts."""
    tried = []
    for kind, raw in inputs(metric, registry):
        if all(passes(law) for _, law in _laws(metric, raw)):
            return kind, raw
        tried.append((kind, raw))
    return tried[0] if tried else ("values from 0 to 1", any_values(np.random.default_rng(0).random((40, 24))))


def _prepared(metric: Metric, sample: Array, rows: Array) -> Array:
    wide = sample.astype(np.float64)
    moments = {"min": wide.min(axis=0), "max": wide.max(axis=0), "mean": wide.mean(axis=0), "variance": wide.var(0)}
    own = {key: np.atleast_1d(value) for key, value in metric.fit(for_metric(metric, sample.copy())).items()}
    return np.asarray(metric.prepare(for_metric(metric, rows.copy()), moments | own), np.float32)


def _laws(metric: Metric, raw: Array) -> Checks:
    prepared = functools.partial(_prepared, metric, raw)

    @functools.cache
    def table() -> Array:
        vectors = prepared(raw)
        return np.array([metric.distances(row, vectors) for row in vectors])

    def well_formed() -> None:
        distances = table()
        expect(distances.shape == (len(raw),) * 2, "distances must return one value a row")
        expect(np.isfinite(distances).all(), "a distance is not finite")
        expect(distances.min() >= -1e-5 * distances.max(), "a distance is negative")  # 1 − a·a may round below 0
        expect(distances.max() > 0, "every distance is 0")

    def input_untouched() -> None:
        vectors = prepared(raw)
        metric.distances(vectors[1], vectors)
        expect(np.array_equal(vectors, prepared(raw)), "the vectors were changed")

    def row_by_row() -> None:
        query = prepared(raw)[1]
        alone = np.array([metric.distances(query, prepared(row[None]))[0] for row in raw])
        expect(close(alone, table()[1], 1e-3), "a distance depends on the other rows")

    def euclidean() -> None:
        vectors = prepared(raw)
        expect(close(table(), np.linalg.norm(vectors[:, None] - vectors, axis=2)), "it is not the L2 norm")

    def center() -> None:
        vectors = prepared(raw)[[1, 1]]
        expect(close(metric.center(vectors, np.array([0.5, 0.5])), vectors[0]), "the centre of twins is elsewhere")

    yield "finite and not negative", well_formed
    yield "symmetry", lambda: expect(close(table(), table().T), "d(a, b) differs from d(b, a)")
    yield "identity", lambda: expect(np.diag(table()).max() <= 1e-3 * table().max(), "d(a, a) is not 0")
    yield "input untouched", input_untouched
    yield "batch equals single", row_by_row
    if metric.euclidean:
        yield "Euclidean, as declared", euclidean
    yield "centre", center


def inputs(metric: Metric, registry: Registry) -> Iterator[tuple[str, Array]]:
    """Yield named (n, width) samples: the output of an extractor that names the metric, or each kind it accepts."""
    for extractor in registry.plugins("extractors"):
        named = split_spec(extractor.metric)[0] == metric.name
        if named and not (extractor.heavy or extractor.ragged or extractor.supplied_width()):
            pixels = [awkward()["black"], *map(scene, range(12))]
            pictures = [Picture(rgb, registry) for rgb in pixels]
            yield f"the output of '{extractor.name}'", extract(fitted(extractor, registry, pixels), pictures)
            return
    for name, make in _KINDS.items():
        rng = np.random.default_rng(0)
        for width in _WIDTHS:
            if passes(functools.partial(try_metric, metric, make(rng.random((2, width)))[1])):
                yield name, make(rng.random((_ROWS, width)))
                break


def any_values(uniform: Array) -> Array:
    values = uniform.astype(np.float32)
    values[0], values[:, -1] = 0, 0.25  # an empty vector, and a dimension with no variance
    return values


def _normalized(values: Array, order: int) -> Array:
    return (values / np.linalg.norm(values, order, axis=1, keepdims=True)).astype(np.float32)


_KINDS: dict[str, Callable[[Array], Array]] = {
    "values from 0 to 1": any_values,
    "positive values": lambda uniform: (uniform + 0.01).astype(np.float32),
    "histograms that sum to 1": lambda uniform: _normalized(uniform, 1),
    "unit vectors": lambda uniform: _normalized(uniform - 0.5, 2),
    "non-negative unit vectors": lambda uniform: _normalized(uniform, 2),
    "bits": lambda uniform: (uniform < 0.5).astype(np.uint8),
    "signs": lambda uniform: np.where(uniform < 0.5, -1, 1).astype(np.int8),
    "bytes": lambda uniform: (256 * uniform).astype(np.uint8),
}
"""Each makes its kind from numbers that are uniform in [0, 1)."""
