"""The kinds of raw vectors that a metric may be made for."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from cbir_core.arrays import Array
from cbir_core.extraction.values import extract
from cbir_core.index.statistics import try_metric
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import Registry, split_spec
from cbir_core.testing.checks import passes
from cbir_core.testing.extractors import fitted
from cbir_core.testing.pictures import awkward, scene

_ROWS = 40
_WIDTHS = (24, *range(2, 1025), 1280, 1536, 2048, 4096)


def inputs(metric: Metric, registry: Registry) -> Iterator[tuple[str, Array]]:
    """Named (n, width) samples: the output of an extractor that names the metric, or else each kind that it takes."""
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
