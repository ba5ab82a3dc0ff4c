"""Checks of a query variant or a re-ranker, in real searches."""

import json
from typing import Any

from cbir_core.plugin.registry import Registry
from cbir_core.plugin.stages import Reranker, Stage
from cbir_core.search.hits import Hits
from cbir_core.testing.checks import Checks, expect, speed
from cbir_core.testing.trial import UNSUITED, parts_for, trial_catalog, write_scenes


def checks(stage: Stage, registry: Registry) -> Checks:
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
