"""Checks files from outside against the catalog, in worker processes, without adding them."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbir_core.arrays import NO_ROWS
from cbir_core.collection.absences import Outages
from cbir_core.collection.images import Images, State
from cbir_core.collection.report import Skipped
from cbir_core.collection.scan import scan_outside
from cbir_core.duplicates.comparison import compare, enumerated
from cbir_core.duplicates.files import File
from cbir_core.duplicates.matches import Match, Matches
from cbir_core.duplicates.worker import opened
from cbir_core.errors import ImageError, describe
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.pipeline import run_jobs
from cbir_core.extraction.task import Job, Outcome
from cbir_core.fields.conditions import selected
from cbir_core.fields.lookup import Lookup
from cbir_core.images.copies import ImageFile
from cbir_core.images.decode import pages_in
from cbir_core.images.files import Page, steady
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.paths import ancestry, listed, locate
from cbir_core.plugin.decoder import MOST_PAGES
from cbir_core.plugin.registry import Registry
from cbir_core.search.engine import Engine
from cbir_core.search.hits import Hit, Hits
from cbir_core.search.plan import allowed_images, judge_of
from cbir_core.search.request import Request, or_raise
from cbir_core.store.store import Store

_SPARE_HITS = 12  # for when the closest match has gone from the disk


def match(
    schemes: Schemes, paths: Sequence[str], request: Request, executor: Executor, timeout: float, observer: Observer
) -> Matches:
    request, found = request._replace(verdict_only=True), Matches()
    if request.under is not None:  # workers may be in another folder
        request = request._replace(under=[os.path.abspath(folder) for folder in listed(request.under)])
    delivered = tuple(map(locate, paths))
    with schemes.store:
        data = schemes.called(request.scheme)
        allowed_images(data, request)  # a bad filter is refused before any work
        selected(schemes.store, NO_ROWS, request.where, observer)  # for its notices
        for root in Images.of(schemes.store).roots.scanned():
            if not set(ancestry(root.path)).isdisjoint(delivered):
                observer.notice(f"All of {root.path} is part of the delivery, so nothing in it counts as held.")
        if judge_of(data) is None:
            observer.notice(
                f"The scheme '{data.name}' cannot confirm, so a cropped or altered version will be called new."
            )
    scan = scan_outside(paths, schemes.registry)
    found.skipped, found.ignored = scan.skipped(), len(scan.ignored)
    task = _Matcher(schemes.store.path, schemes.registry, request, delivered)
    jobs = [Job(path, ()) for path in scan.files]
    while jobs:  # a second round has the later pages of books
        later = []
        with contextlib.closing(run_jobs(task, jobs, executor, timeout)) as stream:
            for done, (job, outcome) in enumerate(zip(jobs, stream, strict=True), 1):
                if outcome.error:
                    found.skipped.append(Skipped(str(job.source), outcome.error))
                else:
                    found.append(outcome.answer)
                if outcome.pages > MOST_PAGES:
                    observer.notice(
                        f"Only the first {MOST_PAGES:,} pages of {job.path} are checked, which is the limit."
                    )
                later += [Job(job.path, (), number) for number in range(2, min(outcome.pages, MOST_PAGES) + 1)]
                observer.progress("Matching", done, len(jobs))
        jobs = later
    places = {Path(path): at for at, path in enumerate(scan.files)}
    found.sort(key=lambda each: places[each.query])
    found.lookups = {None: Lookup(schemes.store, np.array([each.id for each in found if each.path], int))}
    return found


@dataclass(frozen=True)
class _Matcher:
    path: Path
    registry: Registry
    request: Request
    delivered: tuple[str, ...]
    """The files and folders that were asked about. What the catalog has there is the delivery itself."""

    def __call__(self, jobs: list[Job], alone: bool = False) -> list[Outcome]:
        outcomes = [Outcome(job.path) for job in jobs]
        with opened(self.path, self.registry) as (schemes, engine):
            stock = _Stock(schemes.store, self.registry, self.delivered)
            for job, outcome in zip(jobs, outcomes, strict=True):
                with _noting_failure(outcome):
                    with steady(job.source) as (file, _, digest):
                        found = self._identical(schemes, stock, job.path, digest)
                        outcome.pages = 1 if found or job.page > 1 else pages_in(file, self.registry)
                    page = job.page if job.page > 1 or outcome.pages > 1 else None
                    source = Page(job.path, page) if page else job.path
                    outcome.answer = (found or self._searched(engine, stock, source, digest))._replace(query_page=page)
        return outcomes

    def _searched(self, engine: Engine, stock: "_Stock", source: str | Page, digest: bytes) -> Match:
        path = os.fspath(source)
        for k in (1, _SPARE_HITS):
            (hits,) = map(or_raise, engine.search(self.request._replace(k=k), [source]))
            if held := stock.first_held(path, hits):
                match, hit = held
                is_file_copy = hit.match == "copy" and not match.offline and not isinstance(source, Page)
                return stock.weighed(match, digest, hit) if is_file_copy else match
            if not hits.confirmed:
                break
        return stock.new(path)

    def _identical(self, schemes: Schemes, stock: "_Stock", path: str, digest: bytes) -> Match | None:
        """Look for the file's very bytes, which spares decoding it."""
        with schemes.store:
            images, allowed = (
                Images.of(schemes.store),
                allowed_images(schemes.called(self.request.scheme), self.request),
            )
            rows = np.array(images.with_digests([digest]).get(digest, []), int)
            ids = images.id[rows[(images.state[rows] == State.PRESENT) & (allowed is None or allowed[rows])]]
        matches = filter(None, (stock.match(path, "identical", id) for id in ids.tolist()))
        return min(matches, key=lambda each: each.offline, default=None)


class _Stock:
    """The catalog's images as they are on the disk now, which may not be as the last sync left them."""

    def __init__(self, store: Store, registry: Registry, delivered: Sequence[str]) -> None:
        self._store, self._registry, self._delivered = store, registry, frozenset(delivered)
        self._lost: dict[str, str] = {}

    def first_held(self, query: str, hits: Hits) -> tuple[Match, Hit] | None:
        for hit in (hit for hit in hits if hit.match or hit.likely):
            if found := self.match(query, hit.match, hit.id):
                return found, hit
        return None

    def match(self, query: str, level: str | None, id: int) -> Match | None:
        """Return the match, or None if that image is part of the delivery, or its file has gone or changed.

        Without a level, it is a likely one.
        """
        with self._store:
            images = Images.of(self._store)
            rows = images.rows_with([id])
            (held,), root = File.all(images, images.books.first_of(rows)), int(images.root[rows[0]])
            (page,) = images.pages(rows)
        if not self._delivered.isdisjoint([*ancestry(held.path), *ancestry(locate(os.path.realpath(held.path)))]):
            return None
        found = Match(Path(query), level, Path(held.path), id, likely=level is None, page=page)
        if held.identity():
            return found
        if Outages(images.roots).hiding(held.path, root):
            return found._replace(offline=True, note="ours is offline")
        self._lost.setdefault(query, held.entry.name)
        return None

    def new(self, query: str) -> Match:
        note = f"we held it as {self._lost[query]}, which has since gone or changed" if query in self._lost else None
        return Match(Path(query), None, None, None, note=note)

    def weighed(self, found: Match, digest: bytes, hit: Hit) -> Match:
        """Add to a copy's match whether the delivered file holds more than ours. The search has aligned them."""
        if (turn := hit.evidence.get("turn")) is None:  # a plugin has called it a copy
            return found
        with self._store:
            images = Images.of(self._store)
            (held,) = File.all(images, images.rows_with([hit.id]))
        width, height = map(max, zip(*hit.evidence["outline"], strict=True))
        delivered = ImageFile(str(found.query), (width, height), digest, self._registry)
        ours, theirs = compare(held.image(self._registry), delivered, turn)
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
