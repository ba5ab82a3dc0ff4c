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

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.absences import Outages
from cbir_core.collection.images import Images, State
from cbir_core.collection.references import Held
from cbir_core.collection.report import Skipped
from cbir_core.collection.scan import scan_outside
from cbir_core.duplicates.comparison import compare, enumerated
from cbir_core.duplicates.files import File
from cbir_core.errors import ImageError, describe
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.pipeline import run_jobs
from cbir_core.extraction.task import Job, Outcome
from cbir_core.fields.conditions import selected
from cbir_core.images.copies import FINEST, ImageFile, likely_turns, turn_as_copy
from cbir_core.images.files import digest_of, open_file
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.paths import ancestry, listed, locate
from cbir_core.plugin.picture import THUMBNAIL_SIZE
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
    better: bool = False
    """Whether the delivered file is a copy that holds more than ours does."""
    offline: bool = False
    """Whether ours is on a drive that is away, so that the answer rests on the catalog alone."""
    note: str | None = None
    """In words: those two, what else only the delivered file has, or that what we held has gone."""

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
    delivered = tuple(map(locate, paths))
    with schemes.store:
        data = schemes.called(request.scheme)
        allowed_images(data, request, ())  # a bad filter is refused before any work
        selected(schemes.store, NO_ROWS, request.where, observer)  # for its notices
        for root in Images.of(schemes.store).roots.scanned():
            if not set(ancestry(root.path)).isdisjoint(delivered):
                observer.notice(f"All of {root.path} is part of the delivery, so nothing in it counts as held.")
        if (judge := judge_of(data)) is None:
            observer.notice(
                f"The scheme '{data.name}' cannot confirm, so a cropped or altered version will be called new."
            )
    scan = scan_outside(paths, schemes.registry)
    found.skipped, found.ignored = scan.skipped(), len(scan.ignored)
    task = _Task(schemes.store.path, schemes.registry, request, judge.name if judge else None, delivered)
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
    delivered: tuple[str, ...]
    """The files and folders that were asked about. What the catalog has there is the delivery itself."""

    def __call__(self, jobs: list[Job], alone: bool = False) -> list[Outcome]:
        schemes, engine = _opened(self.path, self.registry)
        outcomes, inquiries = {job.path: Outcome(job.path) for job in jobs}, {}
        stock = _Stock(schemes.store, self.registry, self.delivered)
        request = self.request._replace(switches={self.judge: False} if self.judge else {})
        for path, outcome in outcomes.items():
            with _noting_failure(outcome):
                outcome.answer = self._identical(schemes, stock, path)
                if outcome.answer is None:
                    inquiries[path] = engine.prepare(request._replace(image=path)).without_marks()
        rank_ahead(engine, inquiries.values())
        for path in list(inquiries):
            with _noting_failure(outcomes[path]):
                outcomes[path].answer = self._searched(engine, stock, path, inquiries.pop(path))
        schemes.store.file.close()  # an idle worker must not keep the file in use
        return list(outcomes.values())

    def _identical(self, schemes: Schemes, stock: "_Stock", path: str) -> Match | None:
        with open_file(path) as file:
            digest = digest_of(file)
        with schemes.store:
            images, allowed = (
                Images.of(schemes.store),
                allowed_images(schemes.called(self.request.scheme), self.request, ()),
            )
            rows = np.array(images.with_digests([digest]).get(digest, []), int)
            ids = images.id[rows[(images.state[rows] == State.PRESENT) & (allowed is None or allowed[rows])]]
        matches = filter(None, (stock.match(path, "identical", id) for id in ids.tolist()))
        return min(matches, key=lambda each: each.offline, default=None)

    def _searched(self, engine: Engine, stock: "_Stock", path: str, inquiry: Inquiry) -> Match:
        matches = (stock.match(path, level, id, inquiry) for level, id in self._candidates(engine, path, inquiry))
        return next(filter(None, matches), None) or stock.new(path)

    def _candidates(self, engine: Engine, path: str, inquiry: Inquiry) -> Iterator[tuple[str, int]]:
        """Levels and ids, the closest and cheapest first."""
        yield from (("copy", id) for id in engine.copies_among_nearest(inquiry))
        # A plain texture has no keypoints by which to know its mirror image.
        mirrored = np.ascontiguousarray(read_pixels(path, FINEST, registry=self.registry)[0].rgb[:, ::-1])
        yield from (
            ("same", id) for id in engine.copies_among_nearest(engine.prepare(inquiry.request._replace(image=mirrored)))
        )
        if self.judge:
            hits = engine.search(inquiry.request._replace(switches={self.judge: True}))
            yield from ((hit.match, hit.id) for hit in hits if hit.match)


class _Stock:
    """The catalog's images as they are on the disk now, which may not be as the last sync left them."""

    def __init__(self, store: Store, registry: Registry, delivered: Sequence[str]) -> None:
        self._store, self._registry, self._delivered = store, registry, frozenset(delivered)
        self._lost: dict[str, str] = {}

    def match(self, query: str, level: str, id: int, inquiry: Inquiry | None = None) -> Match | None:
        """None if that image is part of the delivery, or its file has gone or holds something else."""
        with self._store:
            images = Images.of(self._store)
            rows = images.rows_with([id])
            (held,), root, (thumbnail,) = File.all(images, rows), int(images.root[rows[0]]), images.thumbnails(rows)
        if not self._delivered.isdisjoint([*ancestry(held.path), *ancestry(locate(os.path.realpath(held.path)))]):
            return None
        found = Match(Path(query), level, Path(held.path), id)
        if held.identity():
            return self._weighed(found, held, thumbnail, inquiry) if inquiry and level == "copy" else found
        if Outages(images.roots).hiding(held.path, root):
            return found._replace(offline=True, note="ours is offline")
        self._lost.setdefault(query, held.entry.name)
        return None

    def new(self, query: str) -> Match:
        note = f"we held it as {self._lost[query]}, which has since gone or changed" if query in self._lost else None
        return Match(Path(query), None, None, None, note=note)

    def _weighed(self, found: Match, held: File, thumbnail: Array, inquiry: Inquiry) -> Match:
        files = held.image(self._registry), inquiry.query.original
        turns = likely_turns((held.size, files[1].size), thumbnail, inquiry.picture(THUMBNAIL_SIZE).rgb)
        if not isinstance(files[1], ImageFile) or (turn := turn_as_copy(*files, turns)) is None:
            return found
        ours, theirs = compare(files[0], files[1], turn)
        gains = ["more detail"] * theirs.is_source + list(theirs.own)
        if theirs.is_source or (gains and not ours.objection):
            return found._replace(better=True, note=f"the delivered file is better: it has {enumerated(gains)}")
        return found._replace(note=f"only the delivered file has {enumerated(gains)}") if gains else found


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
