"""Conformance checks for plugins: what `cbir plugins check` runs, for use in a plugin's own tests."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.catalog import Catalog
from cbir_core.errors import describe, unknown
from cbir_core.extraction.fingerprint import probe_pixels
from cbir_core.extraction.values import extract
from cbir_core.index.statistics import try_metric
from cbir_core.plugin.base import Plugin, Preset
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.picture import ColorSpace, Picture
from cbir_core.plugin.registry import Registry, load_registry, split_spec
from cbir_core.plugin.scheme import parse_scheme
from cbir_core.plugin.strategy import Strategy

Checks = Iterator[tuple[str, Callable[[], object]]]
"""Named functions that raise if the plugin fails, and may return a line worth knowing."""


@dataclass(frozen=True)
class CheckResult:
    plugin: str
    check: str
    ok: bool
    detail: str


def assert_conforms(plugin: str | Plugin | type[Plugin], plugins: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Raise AssertionError, listing each check that the plugin fails."""
    failures = [f"{each.plugin}: {each.check}: {each.detail}" for each in run_checks(plugin, plugins) if not each.ok]
    if failures:
        raise AssertionError("\n".join(failures))


def run_checks(
    plugin: str | Plugin | type[Plugin], plugins: Iterable[str | os.PathLike[str]] = ()
) -> list[CheckResult]:
    """Check a class, an instance, or every installed plugin that a name or spec stands for."""
    registry = load_registry(plugins)
    if isinstance(plugin, str):
        name = split_spec(plugin)[0]
        kinds = [kind for kind, named in registry.entries.items() if name in named]
        if not kinds:
            if broken := [each for each in registry.failed if each.name.replace("_", "-") == name.replace("_", "-")]:
                return [CheckResult(name, "loads", False, each.error) for each in broken]
            raise unknown("plugin", name, {name for named in registry.entries.values() for name in named})
        found = [
            registry.entry(kind, name).plugin if kind == "schemes" else registry.make(kind, plugin) for kind in kinds
        ]
    else:
        found = [plugin(registry) if isinstance(plugin, type) else plugin]
    return [
        _run(f"{base.__name__} {each.name}", title, check)
        for each in found
        for base, checks in _CHECKS.items()
        if issubclass(type(each), base)
        for title, check in checks(each, registry)
    ]


def _run(plugin: str, title: str, check: Callable[[], object]) -> CheckResult:
    try:
        with np.errstate(all="ignore"):
            detail = check()
    except (Exception, SystemExit) as error:
        return CheckResult(plugin, title, False, describe(error).removeprefix("AssertionError: "))
    return CheckResult(plugin, title, True, detail if isinstance(detail, str) else "")


def _expect(condition: object, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def _close(one: Array, other: Array, tolerance: float = 1e-4) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=tolerance * np.abs(other).max())


def _speed(work: Callable[[], object], unit: str) -> str:
    rounds, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 0.1:
        work()
        rounds += 1
    return f"{1000 * elapsed / rounds:.2f} ms for {unit}"


def _pixels() -> dict[str, Array]:
    rng = np.random.default_rng(0)

    def noise(height: int, width: int, channels: int = 3) -> Array:
        return rng.integers(256, size=(height, width, channels), dtype=np.uint8).repeat(3 // channels, axis=2)

    flats = {"black": (0, 0, 0), "white": (255, 255, 255), "flat": (200, 30, 90)}
    pixels = {"ordinary": probe_pixels(), "noisy": noise(256, 384), "grey": noise(64, 48, 1), "1×1": noise(1, 1)}
    pixels |= {"very wide": noise(1, 384), "very tall": noise(384, 2)}
    return pixels | {name: np.full((40, 56, 3), color, np.uint8) for name, color in flats.items()}


def _extractor_checks(extractor: Extractor, registry: Registry) -> Checks:
    if width := extractor.supplied_width():
        yield (
            "default metric",
            lambda: try_metric(Metric.installed(registry, extractor.metric), np.ones(width, np.float32)),
        )
        return
    pixels = _pixels()

    def vector(name: str) -> Array:
        return extract(extractor, [Picture(pixels[name].copy(), registry)])[0]

    def fixed_length() -> str:
        lengths = {len(vector(name)) for name in pixels}
        _expect(len(lengths) == 1, f"the lengths are {sorted(lengths)}")
        return f"{lengths.pop()} values"

    def deterministic() -> None:
        first, _, again = map(vector, ("ordinary", "noisy", "ordinary"))
        _expect(_close(first, again, 1e-6), "one picture gave two vectors")

    def input_untouched() -> None:
        picture, twin = (Picture(pixels["ordinary"].copy(), registry) for _ in range(2))
        extract(extractor, [picture])
        same_planes = all(np.array_equal(picture.to(name), twin.to(name)) for name in list(picture.spaces_used))
        _expect(np.array_equal(picture.rgb, twin.rgb) and same_planes, "the picture was changed")

    def batch_equals_single() -> None:
        pictures = [Picture(rgb, registry) for rgb in pixels.values()]
        singles = (
            [np.ravel(extractor.extract(each)) for each in pictures]
            if extractor.can("extract")
            else [*map(vector, pixels)]
        )
        _expect(_close(extract(extractor, pictures), np.array(singles), 1e-3), "a batch gave other vectors")

    for name in pixels:
        yield f"finite: {name} picture", functools.partial(vector, name)
    yield "fixed length", fixed_length
    yield "deterministic", deterministic
    yield "input untouched", input_untouched
    yield "batch equals single", batch_equals_single
    yield "default metric", lambda: try_metric(Metric.installed(registry, extractor.metric), vector("ordinary"))
    yield "speed", lambda: _speed(lambda: vector("noisy"), "a 384×256 picture")


def _metric_checks(metric: Metric, registry: Registry) -> Checks:
    raw = np.random.default_rng(0).random((60, 24), np.float32)
    raw[0], raw[:, 5] = 0, 0.25  # an empty vector, and a dimension with no variance
    moments = {"min": raw.min(axis=0), "max": raw.max(axis=0), "mean": raw.mean(axis=0), "variance": raw.var(axis=0)}

    def prepared(rows: Array = raw) -> Array:
        return np.asarray(metric.prepare(rows.copy(), moments | dict(metric.fit(raw.copy()))), np.float32)

    def table() -> Array:
        vectors = prepared()
        return np.array([metric.distances(row, vectors) for row in vectors])

    def well_formed() -> None:
        distances = table()
        _expect(distances.shape == (len(raw),) * 2, "distances must return one value a row")
        _expect(np.isfinite(distances).all() and distances.min() >= 0, "a distance is negative or not finite")
        _expect(distances.max() > 0, "every distance is 0")

    def input_untouched() -> None:
        vectors = prepared()
        metric.distances(vectors[1], vectors)
        _expect(np.array_equal(vectors, prepared()), "the vectors were changed")

    def row_by_row() -> None:
        vectors = prepared()
        alone = np.array([metric.distances(vectors[1], prepared(row[None]))[0] for row in raw])
        _expect(_close(alone, table()[1]), "a distance depends on the other rows")

    def euclidean() -> None:
        vectors = prepared()
        _expect(_close(table(), np.linalg.norm(vectors[:, None] - vectors, axis=2)), "it is not the L2 norm")

    def center() -> None:
        vectors = prepared()[[1, 1]]
        _expect(_close(metric.center(vectors, np.array([0.5, 0.5])), vectors[0]), "the centre of twins is elsewhere")

    def speed() -> str:
        vectors = np.tile(prepared(), (100, 1))
        return _speed(lambda: metric.distances(vectors[1], vectors), "6,000 rows of 24 values")

    yield "finite and not negative", well_formed
    yield "symmetry", lambda: _expect(_close(table(), table().T), "d(a, b) differs from d(b, a)")
    yield "identity", lambda: _expect(np.diag(table()).max() <= 1e-3 * table().max(), "d(a, a) is not 0")
    yield "input untouched", input_untouched
    yield "batch equals single", row_by_row
    if metric.euclidean:
        yield "Euclidean, as declared", euclidean
    yield "centre", center
    yield "speed", speed


def _color_space_checks(space: ColorSpace, registry: Registry) -> Checks:
    def planes(rgb: Array) -> Array:
        return np.atleast_3d(np.asarray(space.convert(Picture(rgb, registry)), np.float32))

    def in_range() -> None:
        for name, rgb in _pixels().items():
            values = planes(rgb)
            _expect(values.shape == (*rgb.shape[:2], len(space.channels)), f"the {name} picture gave {values.shape}")
            for plane, channel in zip(np.moveaxis(values, 2, 0), space.channels, strict=True):
                slack = 1e-3 * (channel.high - channel.low)
                inside = (plane >= channel.low - slack) & (plane <= channel.high + slack)
                _expect(inside.all(), f"{channel.name} leaves its range on the {name} picture")

    noisy = _pixels()["noisy"]
    yield "shape and range", in_range
    yield "deterministic", lambda: _expect(np.array_equal(planes(noisy), planes(noisy)), "two results differ")
    yield "speed", lambda: _speed(lambda: planes(noisy), "a 384×256 picture")


def _strategy_checks(strategy: Strategy, registry: Registry) -> Checks:
    def answers() -> str:
        vectors = np.random.default_rng(0).normal(size=(300, 8))
        with (
            tempfile.TemporaryDirectory() as folder,
            Catalog.create(Path(folder, "check.h5"), "vector:dim=8", plugins=registry.sources) as catalog,
        ):
            catalog.add_vectors(map(str, range(len(vectors))), vectors)
            for k in (1, 10, 300):
                ids = [hit.id for hit in catalog.search(vectors[7], k, strategy=strategy.spec)]
                _expect(len(ids) == len(set(ids)) == k, f"k={k} gave {len(set(ids))} distinct hits of {len(ids)}")
            return _speed(lambda: catalog.search(vectors[7], strategy=strategy.spec), "a search of 300 rows")

    yield "k distinct hits", answers


def _preset_checks(preset: Preset, registry: Registry) -> Checks:
    yield "spec and strategy", lambda: Strategy.installed(registry, parse_scheme(preset.name, registry).strategy)


_CHECKS: dict[type, Callable[[Any, Registry], Checks]] = {
    Extractor: _extractor_checks,
    Metric: _metric_checks,
    ColorSpace: _color_space_checks,
    Strategy: _strategy_checks,
    Preset: _preset_checks,
}
