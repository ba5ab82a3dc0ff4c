"""Checks of an index: it is taken through a catalog's life, and searched after each step."""

from cbir_core.catalog import Catalog
from cbir_core.plugin.base import Preset
from cbir_core.plugin.index import Index
from cbir_core.plugin.registry import Registry
from cbir_core.plugin.scheme import DEFAULT_PRESET, DEFAULT_STRATEGY
from cbir_core.testing.checks import Checks, expect
from cbir_core.testing.trial import UNSUITED, Notices, companions, parts_for, trial_catalog, write_scenes

_IMAGES = 40
"""Enough that the later changes go through `update`, and do not cause a rebuild."""


def checks(index: Index, registry: Registry) -> Checks:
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
