"""Locks on an open file, whatever its name, and holding back signals while the file is being changed.

- `WRITER` is held by the one writer, for a whole command. A new file is locked before it is renamed into place.
- `QUEUE` is held by the next writer, so that a busy one cannot starve it.
- `GATE` is held by a writer that is about to commit. Readers pass through it, so that they cannot starve the commit.
- The content lock is shared by readers. A writer takes it alone to commit its log and write the pages in place.
"""

import contextlib
import io
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cbir_core import system
from cbir_core.errors import CatalogError, LockTimeoutError

# Each lock is one byte, far past any data, since Windows refuses to read or write what another has locked.
WRITER, QUEUE, GATE, _CONTENT = range(1 << 62, (1 << 62) + 4)
_POLL = 0.002


class NoLocksError(CatalogError):
    """The volume cannot keep two writers apart, so it may have none."""


class Patience:
    """How long to wait for locks. Says once that it waits, if the wait is long enough to notice."""

    def __init__(self, seconds: float, notify: Callable[[str], None], what: str) -> None:
        self._start = time.monotonic()
        self._seconds, self._notify, self._what = seconds, notify, what
        self._told = False

    def lock(self, fd: int, byte: int | None, exclusive: bool = True) -> None:
        try:
            while not system.try_lock(fd, byte, exclusive):
                self.pause()
        except OSError as error:
            if error.errno not in system.NO_LOCKS:
                raise
            raise NoLocksError(
                "A catalog cannot be written on this volume, which lacks the file locks that keep it safe.\n"
                "Write it on a local disk, and copy it here if you like: it can be searched here."
            ) from error

    @contextlib.contextmanager
    def holding(self, fd: int, byte: int | None, exclusive: bool = True) -> Iterator[None]:
        self.lock(fd, byte, exclusive)
        try:
            yield
        finally:
            system.unlock(fd, byte)

    def pause(self) -> None:
        waited = time.monotonic() - self._start
        if waited >= self._seconds:
            raise LockTimeoutError(
                f"Gave up after {self._seconds:g} s waiting for the lock: {self._what}.\n"
                "Try again later, or wait longer with --wait SECONDS."
            )
        if waited > 0.3 and not self._told:
            self._told = True
            self._notify(f"Waiting up to {self._seconds:g} s for the lock: {self._what}.")
        time.sleep(_POLL)


def content(fd: int) -> int | None:
    """The lock that readers share and a commit takes. It must meet the one that HDF5 takes in other programs."""
    return None if system.has_separate_flock(fd) else _CONTENT


def try_to_read(fd: int, lock: int | None) -> bool:
    """Share the content lock, by way of the gate: without it, overlapping readers would starve the writer."""
    if not system.try_lock(fd, GATE, False):
        return False
    try:
        return system.try_lock(fd, lock, False)
    finally:
        system.unlock(fd, GATE)


def is_gate_open(fd: int) -> bool:
    if is_open := system.try_lock(fd, GATE, False):
        system.unlock(fd, GATE)
    return is_open


@contextlib.contextmanager
def readers_out(fd: int, patience: Patience) -> Iterator[None]:
    with patience.holding(fd, GATE), patience.holding(fd, content(fd)):
        yield


@contextlib.contextmanager
def writing(path: Path, patience: Patience, mode: str = "r+") -> Iterator[io.FileIO]:
    """The file at this path, open for its one writer."""
    while True:
        with io.FileIO(path, mode, opener=system.open_unfollowed) as file, contextlib.ExitStack() as held:
            # Queueing first keeps a busy writer from taking the lock again ahead of one that waits.
            with patience.holding(file.fileno(), QUEUE):
                held.enter_context(patience.holding(file.fileno(), WRITER))
            if is_at(file.fileno(), path):  # else it was replaced while we waited
                yield file
                return


@contextlib.contextmanager
def reserving(path: Path, patience: Patience) -> Iterator[None]:
    """Hold a name that has no file to lock yet, by a lock file that lasts only as long."""
    lock, ours = beside(path, "lock"), False
    try:
        with writing(lock, patience, "a"):
            ours = True
            try:
                yield
            finally:
                if system.REPLACES_OPEN_FILES:
                    lock.unlink(missing_ok=True)
    except NoLocksError:
        lock.unlink(missing_ok=True)
        raise
    finally:
        if ours and not system.REPLACES_OPEN_FILES:
            with contextlib.suppress(OSError):  # the next in line has it open, and removes it in turn
                lock.unlink()


def beside(catalog: Path, suffix: str) -> Path:
    return catalog.with_name(f".{catalog.name}.{suffix}")


def is_at(fd: int, path: str | Path) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), os.stat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C inside h5py's file-object driver can crash it, or make it write bad data."""
    caught: list[int] = []
    numbers = system.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if (handler := signal.getsignal(number)) is not None}
    for number in handlers:
        signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
