"""Finds the images that show one picture or design, though they are no copies. What is known is not judged again.

Each image is first *screened*, by a quick search from its thumbnail and stored keypoints. Only the promising pairs are
then verified, by a search from one's file. They are verified again when a drive goes offline or comes back.

The screening looks at each image's likeliest few, so it misses some pairs that `match` would confirm. For the same
reason, a run from scratch may find a doubtful pair that a run after additions misses, or the reverse.
"""

import contextlib
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import Images, State
from cbir_core.duplicates.files import File
from cbir_core.duplicates.notebook import Notebook, key_of
from cbir_core.duplicates.worker import opened
from cbir_core.errors import CbirError
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.pipeline import run_jobs
from cbir_core.extraction.task import Job, Outcome
from cbir_core.fields.conditions import Among, Where, conditions_of, selected
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.search.engine import Engine
from cbir_core.search.request import Request, or_raise

_BULK_HITS = 30
_WORTH_WORKERS = 100
"""Fewer images are screened sooner than a worker starts and loads the catalog."""
_TIMEOUT = 600


@dataclass(frozen=True)
class _Screener:
    """Searches from catalogued images, by what the catalog has of them. To a worker, each job's path is an id."""

    path: Path
    registry: Registry
    where: Where

    def __call__(self, jobs: list[Job], alone: bool = False) -> list[Outcome]:
        with opened(self.path, self.registry) as (_, engine):
            answers = self.finds(engine, [int(job.path) for job in jobs])
            return [Outcome(job.path, answer=finds) for job, finds in zip(jobs, answers, strict=True)]

    def finds(self, engine: Engine, ids: list[int]) -> Iterator[dict[int, str]]:
        """Yield for each image the levels of those that it seems to show, by id."""
        for hits in engine.search(Request(_BULK_HITS, where=self.where, verdict_only=True, in_bulk=True), ids):
            yield {hit.id: hit.match for hit in or_raise(hits) if hit.match}


class Versions:
    """Judges the images with these `ids`, which pass the filter and differ in content. They go by their positions."""

    def __init__(self, schemes: Schemes, ids: Array, where: Where) -> None:
        self._schemes, self._store, self._engine = schemes, schemes.store, Engine(schemes)
        self._ids, self._where = ids, where
        with self._store:
            self._generation, (self._scheme, self._keys) = self._store.generation, self._state()
        self._levels = Notebook(schemes, ("levels", self._scheme), self._is_unchanged)

    def screen(
        self, wanted: Sequence[int], position_of: dict[int, int], executor: Executor, observer: Observer
    ) -> Iterator[tuple[int, int, str]]:
        """Yield each `wanted` image with each other that it seems to show, and the level. This reads no file.

        An image that was screened earlier is not screened again, since each later image finds its links to it. That
        holds only among images that have been there throughout, so the notes of those that have left are dropped,
        and each filter has notes of its own. `position_of` maps every id to the position of its content.
        """
        keys, positions = self._keys, {key: at for at, key in enumerate(self._keys)}
        with Notebook(self._schemes, ("links", self._scheme, conditions_of(self._where)), self._is_unchanged) as notes:
            # A find that has left may have hidden another.
            notes.keep_only({key for key in keys if key in notes and notes[key].keys() <= positions.keys()})
            new = [at for at in wanted if keys[at] not in notes]
            with contextlib.closing(self._finds(self._ids[new].tolist(), executor)) as answers:
                for done, (at, finds) in enumerate(zip(new, answers, strict=True), 1):
                    found = {position_of.get(id, at): level for id, level in finds.items()}
                    notes[keys[at]] = {keys[other]: level for other, level in found.items() if other != at}
                    observer.progress("Matching", done, len(new))
        for at in wanted:
            yield from ((at, positions[key], level) for key, level in notes[keys[at]].items())

    def _finds(self, ids: list[int], executor: Executor) -> Generator[dict[int, str], None, None]:
        screener = _Screener(self._store.path, self._schemes.registry, self._where)
        if executor.slots == 1 or len(ids) < _WORTH_WORKERS:
            yield from screener.finds(self._engine, ids)
            return
        with contextlib.closing(run_jobs(screener, [Job(str(id), ()) for id in ids], executor, _TIMEOUT)) as stream:
            for outcome in stream:
                if outcome.error:
                    raise CbirError(f"The image with the id {outcome.path} could not be screened: {outcome.error}.")
                yield outcome.answer

    def verifying(self) -> contextlib.AbstractContextManager[object]:
        """Return a context for calls of `levels`, whose answers it keeps."""
        return self._levels

    def levels(self, at: int, others: Sequence[int]) -> dict[int, str | None]:
        """Return the level that a search from one image's file, among these others, gives to each of them."""
        others = sorted(others, key=self._keys.__getitem__)
        if (key := self._occasion([at, *others])) in self._levels:
            return dict(zip(others, self._levels[key], strict=True))
        ids = self._ids[others].tolist()
        request = Request(len(ids), where=[Among(tuple(ids))], verdict_only=True)
        (hits,) = map(or_raise, self._engine.search(request, [int(self._ids[at])]))
        levels = list(map({hit.id: hit.match for hit in hits}.get, ids))
        # A search goes by the catalog alone if a file fails to open, which may not happen next time.
        if key == self._occasion([at, *others]) and not any(map(_fails_to_open, self._files([at, *others]))):
            self._levels[key] = levels
        return dict(zip(others, levels, strict=True))

    def _occasion(self, positions: list[int]) -> str:
        """Name these contents and the state of their files. One that is away or has changed is judged otherwise."""
        states = [bool(file.identity()) + os.path.exists(file.path) for file in self._files(positions)]
        return key_of([self._keys[at] for at in positions], states)

    def _files(self, positions: list[int]) -> list[File]:
        with self._store:
            images = Images.of(self._store)
            return File.all(images, images.rows_with(self._ids[positions]))

    def _state(self) -> tuple[str, list[str]]:
        """Return a key for the scheme, and for each image one of its content and of all that was derived from that."""
        data, images = self._schemes.called(None), Images.of(self._store)
        rows = images.rows_with(self._ids)
        features = [(each.spec, each.record["revisions"]) for each in data.stored.values()]
        indexes = [index.spec for name in data.record["indexes"] if (index := data.built(name))]
        passing = selected(self._store, rows[images.state[rows] == State.PRESENT], self._where, Observer())
        flags = [np.isin(rows, passing), np.isin(rows, data.backlog.joining)]
        flags += [data.has(name)[rows] for name in data.stored]
        facts = np.column_stack([images.get("sha256", rows), images.get("decoder", rows), *flags])
        scheme = key_of(data.record["definition"], self._store.manifest["size"], features, indexes)
        return scheme, [key_of(each.tobytes().hex()) for each in facts]

    def _is_unchanged(self) -> bool:
        """Say whether the images are still as they were, although another process may have written meanwhile."""
        with contextlib.suppress(CbirError), self._store:  # an image may have been compacted away
            return self._store.generation == self._generation or self._state() == (self._scheme, self._keys)
        return False


def _fails_to_open(file: File) -> bool:
    """Say whether a file is there but cannot be read now."""
    try:
        with open(file.path, "rb") as content:
            content.read(1)
    except OSError:
        return os.path.exists(file.path)
    return False
