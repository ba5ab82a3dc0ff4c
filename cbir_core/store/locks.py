"""File locks, and holding back signals while the file is being changed."""

import contextlib
import fcntl
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cbir_core.errors import LockTimeoutError

_POLL = 0.002


class Patience:
    """How long to wait for locks. Says once that it waits, if the wait is long enough to notice."""

    def __init__(self, seconds: float, notify: Callable[[str], None], what: str) -> None:
        self._start = time.monotonic()
        self._seconds, self._notify, self._what = seconds, notify, what
        self._told = False

    def lock(self, fd: int, mode: int) -> None:
        while True:
            try:
                return fcntl.flock(fd, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                self._pause()

    def _pause(self) -> None:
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


def beside(catalog: Path, suffix: str) -> Path:
    return catalog.with_name(f".{catalog.name}.{suffix}")


@contextlib.contextmanager
def holding(path: Path, patience: Patience) -> Iterator[None]:
    """Hold a lock file, which exists only while it is held or after a crash."""
    while True:
        fd = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        try:
            patience.lock(fd, fcntl.LOCK_EX)
            if is_at(fd, path):  # else its holder removed it while we waited
                try:
                    yield
                finally:
                    with contextlib.suppress(OSError):
                        path.unlink()
                return
        finally:
            os.close(fd)


def pass_gate(path: str, patience: Patience) -> None:
    """Wait while a writer holds the gate. Without it, overlapping readers would starve the writer."""
    with contextlib.suppress(FileNotFoundError, PermissionError), open(path, "rb") as gate:
        patience.lock(gate.fileno(), fcntl.LOCK_SH)


def is_at(fd: int, path: str | Path) -> bool:
    try:
        return os.path.samestat(os.fstat(fd), os.stat(path))
    except FileNotFoundError:
        return False


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C inside h5py's file-object driver can crash it, or make it write bad data."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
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
