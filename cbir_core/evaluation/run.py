"""Builds a scratch catalog, and runs a trial of each scheme on it."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbir_core.catalog import Catalog
from cbir_core.collection.report import Report
from cbir_core.errors import CbirError, UsageError, describe
from cbir_core.evaluation.evaluation import Evaluation
from cbir_core.evaluation.labels import Labels
from cbir_core.evaluation.measures import bootstrap_interval
from cbir_core.evaluation.results import Result
from cbir_core.evaluation.trec import TrecFiles
from cbir_core.evaluation.trial import Trial
from cbir_core.observer import Observer
from cbir_core.outputs import output_folder
from cbir_core.paths import StrPath, listed, locate
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import DEFAULT_SIZE
from cbir_core.plugin.registry import PluginSource, load_registry
from cbir_core.plugin.scheme import parse_scheme


def evaluate(
    folder: StrPath,
    schemes: Sequence[str] = ("default",),
    strategies: Sequence[str] = (),
    *,
    variants: bool = False,
    judgments: StrPath | None = None,
    queries: StrPath | Iterable[StrPath] = (),
    expand: bool = False,
    photo: bool | None = None,
    linkage: str | None = None,
    clusters: int | None = None,
    threshold: float | None = None,
    size: int = DEFAULT_SIZE,
    seed: int = 0,
    beta: float = 1.0,
    jobs: int | None = None,
    vectors: StrPath | Mapping[str, ArrayLike] | None = None,
    trec: StrPath | None = None,
    plugins: Iterable[PluginSource] = (),
    observer: Observer | None = None,
) -> Evaluation:
    """Measure how well schemes and strategies find the relevant images in a labelled folder, as `cbir eval` does.

    It builds a temporary catalog and runs the ordinary search on it, so no catalog of yours is touched. By default each
    subfolder is a class, each image in one is a query, and the other images of its class are relevant to it.

    Args:
        folder: The images to search.
        schemes: A list of the presets or specs to score.
        strategies: A list of the specs of strategies to score each scheme under. By default each has its own.
        variants: Use no labels. Make a family of six versions of each image instead (itself, smaller, larger, noisy,
            turned and differently exposed), which are relevant to one another.
        judgments: A CSV file or a workbook with the columns query, image and grade. The images with a grade above 0 are
            relevant. Paths are absolute, or relative to `folder`.
        queries: A folder of images to search with, or several, which are not themselves searched. Without `judgments`,
            their right answers go by class folder, or by file name if no class is shared.
        expand: Pass `expand=True` to every search.
        photo: The `photo` option of every search.
        linkage: As for `Catalog.reindex`, for each scheme's tree.
        clusters: As for `Catalog.reindex`.
        threshold: As for `Catalog.reindex`.
        size: The longest side, in pixels, to which images are shrunk before their features are extracted.
        seed: The seed of the variants' noise and of the bootstrap intervals.
        beta: The β of the F-measure. Above 1 it favours recall.
        jobs: The number of worker processes. By default there is one for each usable core.
        vectors: Embeddings made elsewhere, as a dict or a .npz file. It holds n `paths`, absolute or relative to
            `folder`, and an (n, dim) matrix under the name of each feature that needs one.
        trec: A new or empty folder, which gets `qrels.txt` and a `.run` file for each result, in TREC's formats.
        plugins: As for `Catalog.open`.
        observer: As for `Catalog.open`.

    Returns:
        An `Evaluation`, with a `Result` for each scheme under each strategy. `Result` defines the measures.

    Raises:
        UsageError: If a spec or an option is invalid, `variants` is combined with `judgments` or `queries`, the
            `queries` are among the images, or `vectors` lacks an array or has a path that is not one of the images.
        CbirError: If a folder is missing, the labels leave nothing to score, `judgments` or `vectors` cannot be read,
            or `trec` is not empty.
    """
    observer, registry = observer or Observer(), load_registry(plugins)
    schemes, strategies = listed(schemes), listed(strategies)
    if not schemes:
        raise UsageError("Name at least one scheme to score.")
    parsed = [parse_scheme(spec, registry) for spec in schemes]
    for strategy in strategies:
        registry.make("strategies", strategy)
    tree: dict[str, Any] = {"linkage": linkage, "clusters": clusters, "threshold": threshold}
    tree = {key: value for key, value in tree.items() if value is not None}
    labels = Labels(locate(folder), registry, observer)
    trec_folder = None if trec is None else output_folder(trec)
    with tempfile.TemporaryDirectory(prefix="cbir-eval-") as scratch:
        place, query_folders = Path(locate(scratch)), list(dict.fromkeys(map(locate, listed(queries))))
        with Catalog.create(
            place / "eval.h5", schemes[0], size=size, plugins=registry.sources, observer=observer
        ) as catalog:
            catalog.add_schemes({f"eval.{at}": schemes[at] for at in range(1, len(schemes))})
            if tree:
                catalog.reindex(None, **tree)  # while it is empty, so that each tree is built once
            labels.choose(variants, os.fspath(judgments) if judgments else None, query_folders, place, seed)
            report = add_images(catalog, labels.source, vectors, jobs)
            for path, reason in report.skipped:
                observer.notice(f"Skipped {path}: {reason}")
            questions = labels.questions(catalog.entries())
            revisions = {feature["spec"]: feature["revisions"] for feature in catalog.info()["features"]}
            scored, files = [], trec_folder and TrecFiles(trec_folder, labels, questions)
            for held, text, scheme in zip(catalog.schemes(), schemes, parsed, strict=True):
                options = {"scheme": held["name"], "expand": expand or None, "photo": photo}
                trial = Trial(catalog, labels, questions, scheme, options)
                used = sorted({each.extractor for each in scheme.features if each.weight})
                for strategy in strategies or [scheme.strategy]:
                    with files.run(f"{text} {strategy}") if files else contextlib.nullcontext() as record:
                        result = trial.run(text, strategy, beta, observer, record)
                    result.spec, result.revisions = scheme.spec, {spec: revisions[spec] for spec in used}
                    result.extraction_ms = 1000 * sum(report.seconds[spec] for spec in used) / len(labels.ids)
                    result.tree = held["tree"]
                    scored.append(result)
    outside = [question for question in questions if question.own is None]
    counts = len(labels.ids), len(questions), len(outside), sum(not question.total for question in outside)
    return Evaluation(labels.kind, *counts, size, seed, beta, expand, photo, tree, _with_intervals(scored, seed))


def _with_intervals(results: list[Result], seed: int) -> list[Result]:
    every = [np.array([row["map"] for row in each.per_query if "map" in row]) for each in results]
    for result, precisions in zip(results, every, strict=True) if len(every[0]) else ():
        result.map_interval = bootstrap_interval(precisions, seed)
        result.difference = float((precisions - every[0]).mean())
        result.difference_interval = bootstrap_interval(precisions - every[0], seed)
    return results


def add_images(catalog: Catalog, folder: str, vectors: StrPath | Mapping[str, Any] | None, jobs: int | None) -> Report:
    """Add the folder, and attach the vectors that the schemes need. Paths may be relative to the folder."""
    supplied = {
        scheme["name"]: [
            feature.name
            for feature in parse_scheme(scheme["spec"], catalog.registry).features
            if Extractor.installed(catalog.registry, feature.extractor).supplied_width()
        ]
        for scheme in catalog.schemes()
    }
    arrays = _arrays(vectors)
    for name in {"paths"}.union(*supplied.values()) - arrays.keys() if vectors or any(supplied.values()) else ():
        raise UsageError(
            f"The vectors lack '{name}'.\nGive --vectors a .npz with 'paths' and a matrix for each feature."
        )
    report = catalog.add([folder], jobs=jobs)
    paths = [os.path.join(folder, os.fsdecode(path)) for path in arrays.get("paths", ())]
    paths = [
        path if os.path.exists(path) else given for path, given in zip(paths, arrays.get("paths", ()), strict=True)
    ]
    for scheme, names in supplied.items():
        if names:
            catalog.vectors(paths, scheme=scheme)  # which refuses a path that is not one of the images
            catalog.add_vectors(paths, {name: arrays[name] for name in names}, scheme=scheme)
    return report


def _arrays(vectors: StrPath | Mapping[str, Any] | None) -> dict[str, Any]:
    if vectors is None or isinstance(vectors, Mapping):
        return dict(vectors or {})
    try:
        with np.load(vectors) as archive:
            return dict(archive)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise CbirError(f"Cannot read {vectors} as a .npz of plain arrays: {describe(error)}") from error
