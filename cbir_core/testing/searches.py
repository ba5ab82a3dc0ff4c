"""Checks of indexes, strategies, stages and presets, which are tried in real searches of a throwaway catalog."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cbir_core.catalog import Catalog
from cbir_core.errors import CbirError
from cbir_core.observer import Observer
from cbir_core.plugin.base import Plugin, Preset
from cbir_core.plugin.index import Index
from cbir_core.plugin.registry import Registry, split_spec
from cbir_core.plugin.scheme import DEFAULT_PRESET, DEFAULT_STRATEGY, parse_scheme
from cbir_core.plugin.stages import Reranker, Stage
from cbir_core.plugin.strategy import Strategy
from cbir_core.search.hits import Hits
from cbir_core.testing.checks import Checks, expect, scene, speed

UNSUITED = "it does not suit the scheme that it was tried with: name it in a Preset, beside the features that it needs"
_IMAGES = 40
"""Enough that the later changes go through `update`, and do not cause a rebuild."""


class Notices(Observer):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def notice(self, message: str) -> None:
        self.messages.append(message)


@contextlib.contextmanager
def trial_catalog(parts: list[str], registry: Registry, observer: Observer | None = None) -> Iterator[Catalog]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Catalog.create(Path(folder, "check.h5"), "+".join(parts), plugins=registry.sources, observer=observer) as made,
    ):
        yield made


def write_scenes(folder: Path, seeds: Iterable[int]) -> list[Path]:
    folder.mkdir(exist_ok=True)
    paths = {seed: folder / f"{seed}.png" for seed in seeds}
    for seed, path in paths.items():
        Image.fromarray(scene(seed)).save(path, compress_level=1)
    return list(paths.values())


def parts_for(plugin: Plugin, registry: Registry) -> list[str]:
    """Return the parts of the scheme that an index or a stage is tried with.

    They are the features and the other indexes of a preset that names it. Without such a preset, they are the default
    scheme's features, and the extractors and indexes that come with the plugin.
    """
    for name in registry.entries["schemes"]:
        with contextlib.suppress(CbirError):
            scheme = parse_scheme(name, registry)
            if any(split_spec(part)[0] == plugin.name for part in (*scheme.indexes, *scheme.stages)):
                others = [spec for spec in scheme.indexes if split_spec(spec)[0] != plugin.name]
                return [*(feature.spec for feature in scheme.features), *others]
    features = {feature.name: feature.spec for feature in parse_scheme(DEFAULT_PRESET, registry).features}
    features |= {each.name: each.spec for each in companions(plugin, "extractors", registry)}
    indexes = [each.spec for each in companions(plugin, "indexes", registry) if each.name != plugin.name]
    return [*features.values(), *indexes]


def companions(plugin: Plugin, kind: str, registry: Registry) -> list[Any]:
    """Return the plugins of a kind that come from the same entry point or file, or were likewise passed as classes."""
    source = registry.entry(plugin._kind, plugin.name).source
    return [each for each in registry.plugins(kind) if registry.entry(kind, each.name).source is source]


def index_checks(index: Index, registry: Registry) -> Checks:
    notices = Notices()
    strategies = [DEFAULT_STRATEGY, *(each.spec for each in companions(index, "strategies", registry))]

    def inspect(catalog: Catalog) -> None:
        failures, notices.messages = [text for text in notices.messages if f"'{index.name}'" in text], []
        expect(not failures, " ".join(failures))
        with catalog.snapshot():
            expect(catalog._schemes.called(None).index(index.name) is not None, UNSUITED)
        entries = catalog.entries()
        present = {entry.id for entry in entries}
        for strategy in strategies:
            for entry in entries:
                ids = catalog.rank(entry.id, 5, strategy=strategy).ids.tolist()
                expect(present.issuperset(ids), f"'{strategy}' returned a removed image")
                expect(entry.id in ids, f"'{strategy}' did not find an image by itself")
        problems = catalog.verify()
        expect(not problems, " ".join(problems))

    with trial_catalog([*parts_for(index, registry), index.spec], registry, notices) as catalog:
        folder = catalog.path.parent / "pictures"

        def add(seeds: range) -> None:
            catalog.add(write_scenes(folder, seeds), jobs=1)
            inspect(catalog)

        def edit() -> None:
            write_scenes(folder, [99])[0].replace(folder / "3.png")
            catalog.sync(jobs=1)
            inspect(catalog)

        def remove() -> None:
            catalog.remove([folder / f"{seed}.png" for seed in (0, 7, _IMAGES)])
            inspect(catalog)

        def reopen() -> None:
            # Other sources mean another registry, whose plugins remember nothing, as in another process.
            with Catalog.open(catalog.path, plugins=[*registry.sources, Preset("reopened", DEFAULT_PRESET)]) as other:
                inspect(other)

        def compact() -> None:
            catalog.compact()
            inspect(catalog)

        yield "build from one image", lambda: add(range(1))
        yield "build", lambda: add(range(1, _IMAGES))
        yield "follows additions", lambda: add(range(_IMAGES, _IMAGES + 4))
        yield "follows an edit", edit
        yield "follows removals", remove
        yield "reopen", reopen
        yield "compact", compact


def strategy_checks(strategy: Strategy, registry: Registry) -> Checks:
    def answers() -> str:
        vectors = np.random.default_rng(0).normal(size=(300, 8))
        with (
            tempfile.TemporaryDirectory() as folder,
            Catalog.create(Path(folder, "check.h5"), "vector:dim=8", plugins=registry.sources) as catalog,
        ):
            catalog.add_vectors(map(str, range(len(vectors))), vectors)
            for k in (1, 10, 300):
                ids = [hit.id for hit in catalog.search(vectors[7], k, strategy=strategy.spec)]
                expect(len(ids) == len(set(ids)) == k, f"k={k} gave {len(set(ids))} distinct hits of {len(ids)}")
            return speed(lambda: catalog.search(vectors[7], strategy=strategy.spec), "a search of 300 rows")

    yield "k distinct hits", answers


def stage_checks(stage: Stage, registry: Registry) -> Checks:
    with trial_catalog(parts_for(stage, registry), registry) as catalog:
        folder = catalog.path.parent
        many, (lone,) = write_scenes(folder / "many", range(16)), write_scenes(folder / "lone", [16])
        (stranger,) = write_scenes(folder, [17])
        catalog.add([folder / "many", folder / "lone"], jobs=1)
        with catalog.snapshot():
            expect(stage.suits(catalog._schemes.called(None).features), UNSUITED)

        def search(query: Any, k: int = 5, **options: Any) -> Hits:
            return catalog.search(query, k, stages=[stage.spec], **options)

        def k_hits() -> None:
            for query, k, options in ((stranger, 1, {}), (many[0], 17, {}), (many[1], 5, {"unlike": [many[2]]})):
                ids = [hit.id for hit in search(query, k, **options)]
                expect(len(ids) == len(set(ids)) == k, f"k={k} gave {len(set(ids))} distinct hits of {len(ids)}")

        def filtered() -> None:
            paths = [hit.path for hit in search(many[0], under=lone.parent)]
            expect(paths == [lone], f"a search of a folder with one image gave {len(paths)} hits")

        def as_json() -> None:
            for query in (stranger, many[0]):
                json.dumps(search(query).to_json(), allow_nan=False)

        yield "k distinct hits", k_hits
        yield "keeps to a filter", filtered
        yield "no candidates", lambda: search(stranger, within=0)
        yield "deterministic", lambda: expect(search(stranger) == search(stranger), "one query gave two answers")
        yield "distances and evidence are JSON", as_json
        if isinstance(stage, Reranker):
            yield "depth", lambda: expect(all(stage.depth(k) >= k for k in (1, 10_000)), "it is less than is wanted")
        yield "speed", lambda: speed(lambda: search(stranger), "a search of 17 images")


def preset_checks(preset: Preset, registry: Registry) -> Checks:
    yield "spec and strategy", lambda: Strategy.installed(registry, parse_scheme(preset.name, registry).strategy)
