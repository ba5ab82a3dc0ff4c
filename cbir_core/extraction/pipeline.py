"""Feeds an executor with batches, and yields outcomes in order with bounded memory."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from cbir_core.errors import CbirError, describe
from cbir_core.extraction.executor import Executor, WorkerLostError
from cbir_core.extraction.task import Job, Outcome, Task, Work
from cbir_core.plugin.picture import Picture

_BATCH_SECONDS = 0.15
_LARGEST_BATCH = 48
_PIXELS_BATCH = 4  # for a heavy extractor whole pictures come back, and wait in memory
_HEAVY_BATCH = 16
_FILES_PER_WORKER = 8  # starting a process costs as much as several photos
LARGE_IMAGE_PATIENCE = 10


def outcomes(task: Task, jobs: Sequence[Job], executor: Executor, timeout: float) -> Generator[Outcome, None, None]:
    waiting: list[Outcome] = []
    with contextlib.closing(
        _Feeder(task, executor, timeout, _PIXELS_BATCH if task.heavy else _LARGEST_BATCH).run(jobs)
    ) as stream:
        for outcome in stream:
            waiting.append(outcome)
            if not task.heavy or len(waiting) == _HEAVY_BATCH:
                yield from _with_heavy(task, waiting)
                waiting = []
    yield from _with_heavy(task, waiting)


def run_jobs(work: Work, jobs: Sequence[Job], executor: Executor, timeout: float) -> Generator[Outcome, None, None]:
    return _Feeder(work, executor, timeout, _LARGEST_BATCH).run(jobs)


class _Feeder:
    def __init__(self, task: Work, executor: Executor, timeout: float, largest_batch: int) -> None:
        self._task, self._executor, self._timeout = task, executor, timeout
        self._batch_size, self._largest_batch = 1, largest_batch
        self._one_large_image = threading.Lock()
        self._stopped = False

    def run(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        slots = min(self._executor.slots, 1 + len(jobs) // _FILES_PER_WORKER)
        running: deque[Future[list[Outcome]]] = deque()
        sent = 0
        with ThreadPoolExecutor(slots) as threads:
            try:
                while running or sent < len(jobs):
                    while sent < len(jobs) and len(running) < 4 * slots:
                        size = min(self._batch_size, 1 + (len(jobs) - sent) // (2 * slots))
                        running.append(threads.submit(self._batch, list(jobs[sent : sent + size])))
                        sent += size
                    while not wait([running[0]], 0.1).done:
                        pass  # on Windows, Ctrl-C gets through only between waits
                    yield from running.popleft().result()
            except BaseException:
                self._stopped = True
                threads.shutdown(wait=False, cancel_futures=True)
                self._executor.close()
                raise

    def _batch(self, jobs: list[Job], alone: bool = False, retrying: bool = False) -> list[Outcome]:
        if self._stopped:
            return []
        start = time.monotonic()
        try:
            timeout = self._timeout * (LARGE_IMAGE_PATIENCE if alone else 1)
            done = self._executor.run(self._task, jobs, alone, timeout)
        except WorkerLostError as lost:
            if retrying:  # only then is it the file's fault, and not a worker killed from outside
                return [Outcome(jobs[0].path, error=str(lost))]
            return [outcome for job in jobs for outcome in self._batch([job], alone, retrying=True)]
        fitting = _BATCH_SECONDS * len(jobs) / (time.monotonic() - start + 1e-6)
        self._batch_size = int(np.clip(fitting, 1, self._largest_batch))
        for at, outcome in enumerate(done):
            if outcome.too_large:
                with self._one_large_image:
                    done[at : at + 1] = self._batch([jobs[at]], alone=True) or [outcome]
        return done


def _with_heavy(task: Task, batch: list[Outcome]) -> list[Outcome]:
    for spec in task.heavy:
        _extract_heavy(task, spec, [outcome for outcome in batch if spec in outcome.pixels])
    return batch


def _extract_heavy(task: Task, spec: str, batch: list[Outcome]) -> None:
    if not batch:
        return
    images = [[Picture(rgb, task.registry) for rgb in outcome.pixels[spec]] for outcome in batch]
    start = time.perf_counter()
    try:
        vectors = task.compute(spec, images)
    except CbirError as error:
        if len(batch) > 1:
            for outcome in batch:
                _extract_heavy(task, spec, [outcome])
            return
        batch[0].failures[spec] = describe(error)
    else:
        for outcome, tiles in zip(batch, vectors, strict=True):
            outcome.vectors[spec] = tiles
            outcome.seconds[spec] = (time.perf_counter() - start) / len(batch)
    for outcome in batch:
        del outcome.pixels[spec]
