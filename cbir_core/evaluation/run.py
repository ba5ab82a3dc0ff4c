"""Builds a scratch catalog, asks it every question under each scheme and strategy, and sums up."""

import itertools
import os
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cbir_core.arrays import NO_ROWS, Array, groups
from cbir_core.catalog import Catalog
from cbir_core.collection.paths import StrPath, locate
from cbir_core.collection.report import Report
from cbir_core.collection.roots import Root
from cbir_core.collection.scan import Scan
from cbir_core.errors import CbirError, NotCoveredError, UsageError
from cbir_core.evaluation import measures, relevance
from cbir_core.evaluation.embeddings import add_images
from cbir_core.evaluation.judgments import read_judgments
from cbir_core.evaluation.relevance import Question
from cbir_core.evaluation.variants import write_families
from cbir_core.observer import Observer
from cbir_core.plugin.picture import DEFAULT_SIZE, Picture
from cbir_core.plugin.registry import Registry, Source, load_registry
from cbir_core.plugin.scheme import parse_scheme
from cbir_core.search.pixels import read_pixels
from cbir_core.version import __version__

_WORST_QUERIES = 4
_SHOWN_HITS = 7


class Shown(NamedTuple):
    name: str
    note: str
    relevant: bool
    thumbnail: bytes


@dataclass
class Result:
    scheme: str
    strategy: str
    measures: dict[str, float]
    classes: dict[str, dict[str, float]]
    precision_recall: list[float]
    f_curve: list[float]
    compared: float
    """The mean share of the images whose full distance was computed."""
    query_ms: float
    worst: list[list[Shown]]
    spec: str = ""
    revisions: dict[str, dict[str, int]] = field(default_factory=dict)
    extraction_ms: float = 0.0
    map_interval: tuple[float, float] = (0.0, 0.0)
    difference: float = 0.0
    """Of MAP, from the first result's."""
    difference_interval: tuple[float, float] = (0.0, 0.0)


@dataclass
class Evaluation:
    relevance: str
    images: int
    queries: int
    size: int
    seed: int
    beta: float
    expand: bool
    results: list[Result]
    version: str = __version__

    @property
    def summary(self) -> str:
        return (
            f"{self.images:,} images, {self.queries:,} as queries, relevance from {self.relevance}. "
            f"Pictures of at most {self.size} px, seed {self.seed}."
        )

    def to_json(self) -> dict[str, Any]:
        document = asdict(self)
        for record, result in zip(document["results"], self.results, strict=True):
            record |= record.pop("measures") | {"worst": [row[0].name for row in result.worst]}
        return document


def evaluate(
    folder: StrPath,
    schemes: Sequence[str] = ("default",),
    strategies: Sequence[str] = (),
    *,
    variants: bool = False,
    judgments: StrPath | None = None,
    expand: bool = False,
    size: int = DEFAULT_SIZE,
    seed: int = 0,
    beta: float = 1.0,
    jobs: int | None = None,
    vectors: StrPath | Mapping[str, ArrayLike] | None = None,
    plugins: Iterable[Source] = (),
    observer: Observer | None = None,
) -> Evaluation:
    """Score each scheme under each strategy, or under its own if none is given.

    `vectors` holds `paths`, and a matrix for each feature that is made elsewhere: as a dict, or as a .npz file.
    """
    observer, registry = observer or Observer(), load_registry(plugins)
    parsed = [parse_scheme(spec, registry) for spec in schemes]
    for strategy in strategies:
        registry.make("strategies", strategy)
    with tempfile.TemporaryDirectory(prefix="cbir-eval-") as scratch:
        place = Path(locate(scratch))
        collection = _Collection(locate(folder), variants, judgments, place, seed, observer, registry)
        with Catalog.create(
            place / "eval.h5", schemes[0], size=size, plugins=registry.sources, observer=observer
        ) as catalog:
            names = [catalog.schemes()[0]["name"], *(f"eval.{at}" for at in range(1, len(schemes)))]
            catalog.add_schemes(dict(zip(names[1:], schemes[1:], strict=True)))
            report = add_images(catalog, collection.source, vectors, jobs)
            questions = collection.questions(catalog, report)
            revisions = {feature["spec"]: feature["revisions"] for feature in catalog.info()["features"]}
            results, first = [], None
            for name, text, scheme in zip(names, schemes, parsed, strict=True):
                for strategy in strategies or [scheme.strategy]:
                    trial = _Trial(
                        catalog, collection, {"scheme": name, "strategy": strategy, "expand": expand or None}
                    )
                    result, precisions = trial.run(text, questions, beta, observer)
                    first = precisions if first is None else first
                    used = {each.extractor for each in scheme.features if each.weight}
                    result.spec, result.revisions = scheme.spec, {spec: revisions[spec] for spec in sorted(used)}
                    result.extraction_ms = 1000 * sum(report.seconds[spec] for spec in used) / len(collection.ids)
                    result.map_interval = measures.bootstrap_interval(precisions, seed)
                    result.difference = float((precisions - first).mean())
                    result.difference_interval = measures.bootstrap_interval(precisions - first, seed)
                    results.append(result)
    return Evaluation(collection.kind, len(collection.ids), len(questions), size, seed, beta, expand, results)


class _Collection:
    """The images to search, and their labels. What can be checked before extraction is checked first."""

    def __init__(
        self,
        folder: str,
        variants: bool,
        judgments: StrPath | None,
        scratch: Path,
        seed: int,
        observer: Observer,
        registry: Registry,
    ) -> None:
        if variants and judgments:
            raise UsageError("Give --variants or --judgments, not both.")
        if not os.path.isdir(folder):
            raise CbirError(f"There is no folder at {folder}.")
        root = Root(folder, scanned=True)
        files = sorted(path for path, _ in Scan([root], registry).walk([(folder, root)]))
        self.kind = "variants" if variants else "judgments" if judgments else "class folders"
        self.folder, self.source, self._observer = folder, folder, observer
        if variants:
            self.source = str(scratch / "variants")
            os.mkdir(self.source)
            self._families = write_families(files, Path(self.source), seed, observer, registry)
        elif judgments:
            self._judged = read_judgments(os.fspath(judgments), folder, files)
        else:
            relevance.check_classes([relevance.class_of(path, folder) for path in files], folder)

    def questions(self, catalog: Catalog, report: Report) -> list[Question]:
        for path, reason in report.skipped:
            self._observer.notice(f"Skipped {path}: {reason}")
        entries = catalog.entries()
        self.ids = np.array([entry.id for entry in entries], int)
        self.names, paths = [entry.name for entry in entries], [str(entry.path) for entry in entries]
        if self.kind == "variants":
            families = [self._families[path] for path in paths]
            self.names = [f"{os.path.relpath(source, self.folder)} ({variant})" for source, variant in families]
            classes = [relevance.class_of(source, self.folder) or "." for source, _ in families]
            questions = relevance.by_labels([source for source, _ in families], classes, self._observer)
        elif self.kind == "judgments":
            questions = relevance.by_judgments(self._judged, paths, self.folder, self._observer)
        else:
            classes = [relevance.class_of(path, self.folder) for path in paths]
            questions = relevance.by_labels(classes, classes, self._observer)
        if not questions:
            raise CbirError(
                f"No image in {self.folder} has another that is relevant to it, so there is nothing to score."
            )
        return questions


class _Trial:
    """One scheme under one strategy."""

    def __init__(self, catalog: Catalog, collection: _Collection, options: dict[str, Any]) -> None:
        self._catalog, self._collection, self._options = catalog, collection, options
        self._seconds, self._compared = 0.0, 0

    def run(self, scheme: str, questions: list[Question], beta: float, observer: Observer) -> tuple[Result, Array]:
        """The result, and each query's average precision."""
        size = len(self._collection.ids)
        depth = min(size, 200, max(20, 2 * int(np.count_nonzero(questions[0].grades()))))
        rows, curve, f_curve = [], np.zeros(11), np.zeros(depth)
        for done, question in enumerate(questions, 1):
            grades, own = question.grades(), question.query if isinstance(question.query, int) else None
            total = int(np.count_nonzero(grades))
            ranking = self._ranking(question, total + (own is not None))
            scored = measures.measure(ranking, grades, own, beta)
            rows.append(list(scored.values()))
            relevant = grades[ranking[ranking != own]] > 0
            curve += measures.interpolated_precision(relevant, total) / len(questions)
            f_curve += measures.f_curve(relevant, total, depth, beta) / len(questions)
            observer.progress(f"Querying {scheme[:40]}", done, len(questions))
        table = np.array(rows)

        def means(at: Array | slice) -> dict[str, float]:
            return dict(zip(scored, table[at].mean(axis=0).tolist(), strict=True))

        classes = {str(name): means(at) for name, at in groups(np.array([question.group for question in questions]))}
        compared, query_ms = self._compared / len(questions) / size, 1000 * self._seconds / len(questions)
        worst = [self._shown(questions[at], table[at, 0]) for at in table[:, 0].argsort(kind="stable")[:_WORST_QUERIES]]
        curves = curve.tolist(), f_curve.tolist()
        return Result(
            scheme, self._options["strategy"], means(slice(None)), classes, *curves, compared, query_ms, worst
        ), table[:, 0]

    def _ranking(self, question: Question, wanted: int) -> Array:
        """The answer to a search for as many images as are relevant, then the rest as a search for all gives them.

        Asking for all at once would force an approximate strategy through every cluster.
        """
        ids = self._collection.ids
        query = int(ids[question.query]) if isinstance(question.query, int) else question.query
        try:
            start = time.perf_counter()
            head = self._catalog.rank(query, wanted, **self._options)
            self._seconds += time.perf_counter() - start
            self._compared += min(head.compared, len(ids))
            rest = self._catalog.rank(query, len(ids), **self._options).ids
        except NotCoveredError:
            return NO_ROWS  # the scheme failed on this image, and scores nothing for it
        return np.searchsorted(ids, np.concatenate([head.ids, rest[~np.isin(rest, head.ids)]]))

    def _shown(self, question: Question, precision: float) -> list[Shown]:
        ids, names, grades = self._collection.ids, self._collection.names, question.grades()
        if isinstance(question.query, int):
            name, thumbnail = names[question.query], self._catalog.thumbnail(ids[question.query])
        else:
            name, thumbnail = (
                os.path.basename(question.query),
                Picture(read_pixels(question.query, DEFAULT_SIZE)[0].rgb).jpeg(),
            )
        hits = (at for at in self._ranking(question, _SHOWN_HITS + 1).tolist() if at != question.query)
        return [Shown(name, f"query, AP {precision:.2f}", True, thumbnail)] + [
            Shown(
                names[at],
                "relevant" if grades[at] else "not relevant",
                grades[at] > 0,
                self._catalog.thumbnail(ids[at]),
            )
            for at in itertools.islice(hits, _SHOWN_HITS)
        ]
