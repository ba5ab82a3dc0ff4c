"""Checks files from outside against the catalog, in worker processes, without adding them."""

import contextlib
import functools
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS
from cbir_core.collection.folders import scan_outside
from cbir_core.collection.images import Images, State
from cbir_core.collection.paths import listed
from cbir_core.collection.references import Held
from cbir_core.collection.report import Skipped
from cbir_core.errors import ImageError, describe
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.pipeline import run_jobs
from cbir_core.extraction.task import Job, Outcome
from cbir_core.fields.conditions import selected
from cbir_core.images.copies import FINEST
from cbir_core.images.files import digest_of, open_file
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.search.batches import rank_ahead
from cbir_core.search.engine import Engine
from cbir_core.search.filters import allowed_images
from cbir_core.search.hits import LEVELS
from cbir_core.search.inquiry import Inquiry
from cbir_core.search.pixels import read_pixels
from cbir_core.search.plan import judge_of
from cbir_core.search.request import Request
from cbir_core.store.store import Store

_NEAREST = 12
_WORKER_CACHE = 1 << 30


class Match(NamedTuple):
    query: Path
    match: str | None
    """None if it is new."""
    path: Path | None
    """Of the image that we hold."""
    id: int | None
    catalog: Path | None = None
    """Which one holds it, if several were asked."""

    @property
    def key(self) -> int | Held | None:
        return Held(self.catalog, self.id) if self.catalog and self.id is not None else self.id

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value or name != "catalog"}


class Matches(list[Match]):
    """In the order of the paths given. A file that could not be read is in `skipped` alone."""

    def __init__(self) -> None:
        self.skipped: list[Skipped] = []
        self.ignored = 0

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(each.match or "new" for each in self)
        return {level: found[level] for level in (*LEVELS, "new")} | {"skipped": len(self.skipped)}

    def to_json(self) -> dict[str, Any]:
        skipped = [each._asdict() for each in self.skipped]
        return {"results": [each.to_json() for each in self], "skipped": skipped, "counts": self.counts}


def match(
    schemes: Schemes,
    paths: Sequence[str],
    options: Mapping[str, Any],
    executor: Executor,
    timeout: float,
    observer: Observer,
) -> Matches:
    request, found = Request(k=_NEAREST, **options), Matches()
    if request.under is not None:  # workers may be in another folder
        request = request._replace(under=[os.path.abspath(folder) for folder in listed(request.under)])
    with schemes.store:
        data = schemes.called(request.scheme)
        allowed_images(data, request, ())  # a bad filter is refused before any work
        selected(schemes.store, NO_ROWS, request.where, observer)  # for its notices
        if (judge := judge_of(data)) is None:
            observer.notice(
                f"The scheme '{data.name}' cannot confirm, so a cropped or altered version will be called new."
            )
    scan = scan_outside(paths, schemes.registry)
    found.skipped, found.ignored = scan.skipped(), len(scan.ignored)
    task = _Task(schemes.store.path, schemes.registry, request, judge.name if judge else None)
    with contextlib.closing(run_jobs(task, [Job(path, ()) for path in scan.files], executor, timeout)) as stream:
        for done, outcome in enumerate(stream, 1):
            if outcome.error:
                found.skipped.append(Skipped(outcome.path, outcome.error))
            else:
                found.append(outcome.answer)
            observer.progress("Matching", done, len(scan.files))
    return found


@dataclass(frozen=True)
class _Task:
    path: Path
    registry: Registry
    request: Request
    judge: str | None

    def __call__(self, jobs: list[Job], alone: bool = False) -> list[Outcome]:
        schemes, engine = _opened(self.path, self.registry)
        outcomes, inquiries = {job.path: Outcome(job.path) for job in jobs}, {}
        request = self.request._replace(switches={self.judge: False} if self.judge else {})
        for path, outcome in outcomes.items():
            with _noting_failure(outcome):
                outcome.answer = self._identical(schemes, path)
                if outcome.answer is None:
                    inquiries[path] = engine.prepare(request._replace(image=path))
        rank_ahead(engine, inquiries.values())
        for path in list(inquiries):
            with _noting_failure(outcomes[path]):
                outcomes[path].answer = self._searched(engine, path, inquiries.pop(path))
        schemes.store.file.close()  # an idle worker must not keep the file in use
        return list(outcomes.values())

    def _identical(self, schemes: Schemes, path: str) -> Match | None:
        with open_file(path) as file:
            digest = digest_of(file)
        with schemes.store:
            images, allowed = (
                Images.of(schemes.store),
                allowed_images(schemes.called(self.request.scheme), self.request, ()),
            )
            rows = np.array(images.with_digests([digest]).get(digest, []), int)
            rows = rows[(images.state[rows] == State.PRESENT) & (allowed is None or allowed[rows])]
            entries = sorted(
                images.entries(rows), key=lambda each: (str(each.path) == path, not os.path.exists(each.path))
            )
        return Match(Path(path), "identical", Path(entries[0].path), entries[0].id) if entries else None

    def _searched(self, engine: Engine, path: str, inquiry: Inquiry) -> Match:
        request, hit = inquiry.request, engine.copy_among_nearest(inquiry)
        if hit is None:  # a plain texture has no keypoints by which to know its mirror image
            mirrored = np.ascontiguousarray(read_pixels(path, FINEST, registry=self.registry)[0].rgb[:, ::-1])
            if hit := engine.copy_among_nearest(engine.prepare(request._replace(image=mirrored))):
                hit.evidence = {"match": "same"}
        if hit is None and self.judge:
            hit = next(
                (each for each in engine.search(request._replace(k=1, switches={self.judge: True})) if each.match), None
            )
        return Match(Path(path), hit.match, Path(hit.path), hit.id) if hit else Match(Path(path), None, None, None)


@contextlib.contextmanager
def _noting_failure(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except (ImageError, OSError, MemoryError) as error:
        outcome.error = describe(error.__cause__ or error)


@functools.lru_cache(maxsize=1)
def _opened(path: Path, registry: Registry) -> tuple[Schemes, Engine]:
    schemes = Schemes(Store(path, 60, lambda _: None, _WORKER_CACHE), registry)
    return schemes, Engine(schemes)
