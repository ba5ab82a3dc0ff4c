"""Decodes single files in worker processes, so that one which crashes or hangs a decoder costs only its own request."""

import atexit
import functools
import os
import threading
import time
from dataclasses import dataclass, field

from cbir_core.errors import ImageError, describe, is_out_of_memory
from cbir_core.extraction.executor import WorkerLostError
from cbir_core.extraction.pipeline import LARGE_IMAGE_PATIENCE
from cbir_core.extraction.task import SHARED_PIXELS, Job, Outcome
from cbir_core.extraction.workers import LocalWorkers
from cbir_core.images.decode import NO_MEMORY, Region, decode
from cbir_core.images.files import Page, in_memory, steady
from cbir_core.images.formats import suffix_of
from cbir_core.images.render import Decoded
from cbir_core.plugin.decoder import MAX_PIXELS, TooLargeHereError
from cbir_core.plugin.registry import Registry

_WORKERS = 2  # an original may take gigabytes
_FILES, _SIZES = 8, 3  # a search decodes its query at up to three sizes, and so does each refinement
_REFUSED_SECONDS = 300  # not for good: the machine may have been busy


@dataclass(frozen=True)
class Order:
    """A file, or a region of it, and how long a worker may spend on it."""

    name: str
    digest: bytes
    region: Region | None
    registry: Registry | None
    timeout: float
    content: bytes | None = None
    """Without it, `name` is the file's absolute path."""
    page: int = 1


@dataclass
class _Known:
    lock: threading.Lock = field(default_factory=threading.Lock)
    pictures: dict[int, Decoded] = field(default_factory=dict)
    refusal: tuple[int, float, str] = (0, 0, "")
    """From which size, until when, and why."""


class Decoders:
    """Workers that stay for the next file. Threads that ask for the same one wait for a single answer."""

    def __init__(self) -> None:
        self._workers, self._slots, self._lock = LocalWorkers(_WORKERS), threading.Semaphore(_WORKERS), threading.Lock()
        self._known = functools.lru_cache(_FILES)(lambda *_: _Known())

    def decode(self, order: Order, size: int) -> Decoded:
        """An `ImageError` gives the bare reason, as `add` would."""
        with self._lock:
            known = self._known(order.digest, suffix_of(order.name), order.region, order.registry, order.timeout)
        with known.lock:
            if size not in known.pictures:
                least, until, reason = known.refusal
                if size >= least and time.monotonic() < until:
                    raise ImageError(reason)
                try:
                    decoded = self._run(order, size)
                except WorkerLostError as lost:
                    known.refusal = size, time.monotonic() + _REFUSED_SECONDS, str(lost)
                    raise ImageError(str(lost)) from None
                known.pictures = dict([*known.pictures.items(), (size, decoded)][-_SIZES:])
            return known.pictures[size]

    def _run(self, order: Order, size: int) -> Decoded:
        task, jobs = _Decoding(order, size), [Job(order.name, ())]
        with self._slots:
            (outcome,) = self._workers.run(task, jobs, False, order.timeout)
            if outcome.too_large:
                (outcome,) = self._workers.run(task, jobs, True, order.timeout * LARGE_IMAGE_PATIENCE)
        if outcome.error:
            raise ImageError(outcome.error)
        return outcome.answer

    def close(self) -> None:
        self._workers.close()


def shared_decoders() -> Decoders:
    """Those of this process, which end when it does."""
    return _shared


def _start_afresh() -> None:
    global _shared
    _shared = Decoders()


_shared = Decoders()
atexit.register(lambda: _shared.close())
if hasattr(os, "register_at_fork"):  # a fork must not talk to its parent's workers
    os.register_at_fork(after_in_child=_start_afresh)


@dataclass(frozen=True)
class _Decoding:
    order: Order
    size: int

    def __call__(self, jobs: list[Job], alone: bool) -> list[Outcome]:
        outcome = Outcome(self.order.name)
        try:
            outcome.answer = self._decode(MAX_PIXELS if alone else SHARED_PIXELS)
        except TooLargeHereError:
            outcome.too_large = True
        except (ImageError, OSError, MemoryError) as error:
            outcome.error = NO_MEMORY if is_out_of_memory(error) else describe(error)
        return [outcome]

    def _decode(self, most_pixels: int) -> Decoded:
        order = self.order
        if order.content is not None:
            return decode(in_memory(order.content, order.name), self.size, order.region, most_pixels, order.registry)
        with steady(Page(order.name, order.page)) as (file, _, digest):
            if digest != order.digest:
                raise ImageError("it has changed since it was sent")
            return decode(file, self.size, order.region, most_pixels, order.registry, order.page)
