"""Decodes files in worker processes, so that one which crashes or hangs a decoder costs only its own request."""

import functools
import threading
from dataclasses import dataclass

from cbir_core.errors import ImageError, describe
from cbir_core.extraction.executor import WorkerLostError
from cbir_core.extraction.task import Job, Outcome
from cbir_core.extraction.workers import LocalWorkers
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT
from cbir_core.images.decode import Decoded, Region
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels

_WORKERS = 2  # an original may take gigabytes
_REMEMBERED = 8  # a search decodes its query at up to three sizes, and so does each refinement


class Decoders:
    def __init__(self, registry: Registry) -> None:
        self._registry, self._workers, self._slots = registry, LocalWorkers(_WORKERS), threading.Semaphore(_WORKERS)
        self.decode = functools.lru_cache(_REMEMBERED)(self._decode)

    def _decode(self, path: str, digest: bytes, size: int, region: Region | None) -> Decoded:
        task = _Task(self._registry, size, region)
        try:
            with self._slots:
                (outcome,) = self._workers.run(task, [Job(path, ())], False, DEFAULT_TIMEOUT)
        except WorkerLostError as error:
            raise ImageError(f"Cannot read the image: {error}.") from None
        if outcome.error or outcome.digest != digest:
            raise ImageError(f"Cannot read the image: {outcome.error or 'it has changed since it was sent'}.")
        return outcome.answer

    def close(self) -> None:
        self._workers.close()


@dataclass(frozen=True)
class _Task:
    registry: Registry
    size: int
    region: Region | None

    def __call__(self, jobs: list[Job], alone: bool) -> list[Outcome]:
        (job,) = jobs
        try:
            decoded, digest = read_pixels(job.path, self.size, self.region, self.registry)
        except (ImageError, MemoryError) as error:
            return [Outcome(job.path, error=describe(error.__cause__ or error))]
        return [Outcome(job.path, digest=digest, answer=decoded)]
