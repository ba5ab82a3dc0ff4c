"""The catalog file: who may read and write it when, and the two ways to change it atomically."""

import contextlib
import fcntl
import os
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import h5py

from cbir_core.errors import CatalogError, describe
from cbir_core.store import journal, layout, locks

Writer = Callable[[h5py.File], None]


class CatalogFile:
    def __init__(self, path: Path, wait: float, notify: Callable[[str], None]) -> None:
        self.path = path
        self._name, self._gate = str(path), str(locks.beside(path, "gate"))
        self._wait, self._notify = wait, notify
        self._reader: IO[bytes] | None = None
        self._identity = (0, 0)
        self._writer: int | None = None

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def lock_to_read(self) -> bytes:
        """Take the shared lock and return the header, which every commit changes."""
        while True:
            fd = (self._reader or self._open()).fileno()
            try:
                if os.access(self._gate, os.F_OK):
                    raise BlockingIOError
                fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                # A commit is brief, so even an impatient caller sits through one.
                patience = self._patience("is being changed", at_least=10)
                locks.pass_gate(self._gate, patience)
                patience.lock(fd, fcntl.LOCK_SH)
            try:
                now = os.stat(self._name)
            except OSError:
                now = None
            if now and (now.st_dev, now.st_ino) == self._identity:
                return os.pread(fd, journal.HEADER, 0)
            self.close()  # it was replaced

    def unlock(self) -> None:
        if self._reader:
            fcntl.flock(self._reader, fcntl.LOCK_UN)

    def open_hdf5(self, header: bytes) -> h5py.File:
        """Under the shared lock. After a crash this reads through the log, and writes nothing."""
        assert self._reader
        if not journal.is_ours(header):
            raise CatalogError(f"{self.path} is not a cbir catalog.\nName another file with -c.")
        if journal.is_pending(header):
            applied = journal.read_log(self._reader.fileno(), header)
            applied.pages[0] = bytes(journal.PAGE)  # the record is made to stop HDF5
            return layout.open_to_read(applied)
        return layout.open_to_read(self._name)

    @contextlib.contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Keep other writers out. A thread may nest it."""
        if self._writer == threading.get_ident():
            yield
            return
        patience = self._patience("has another writer")
        with contextlib.ExitStack() as held:
            # Queueing first keeps a busy writer from taking the lock again ahead of one that waits.
            with self._as_write_errors(), locks.holding(locks.beside(self.path, "queue"), patience):
                held.enter_context(locks.holding(locks.beside(self.path, "lock"), patience))
                locks.beside(self.path, "new").unlink(missing_ok=True)
            self._writer = threading.get_ident()
            try:
                yield
            finally:
                self._writer = None

    def change(self, write: Writer) -> None:
        """Change the file in place, through the redo log."""
        with self._as_write_errors(), open(self.path, "r+b", buffering=0) as file:
            fd = file.fileno()
            self._recover(fd)
            # The file-object driver bypasses HDF5's own lock, so this keeps outside writers away.
            self._patience("is open in another program").lock(fd, fcntl.LOCK_SH)
            size = os.fstat(fd).st_size
            overlay = journal.Overlay(fd, size)
            with contextlib.ExitStack() as held:
                try:
                    _fill(overlay, layout.open_to_write, write)
                    record = journal.append_log(overlay)
                    held.enter_context(self._readers_out(fd))
                except BaseException:
                    os.ftruncate(fd, size)
                    raise
                with locks.signals_deferred():
                    journal.commit(fd, record)

    def replace(self, write: Writer, target: Path | None = None) -> None:
        """Write a whole new file, then move it over the catalog or over `target`."""
        target = target or self.path
        draft = locks.beside(target, "new")
        with self._as_write_errors(target):
            if target.exists():
                open(target, "r+b").close()  # a rename would get around a read-only file
            draft.unlink(missing_ok=True)
            try:
                with open(draft, "x+b", buffering=0) as file:
                    self._copy_access(file.fileno())
                    overlay = journal.Overlay(file.fileno(), 0)
                    _fill(overlay, layout.create, write)
                    os.ftruncate(file.fileno(), overlay.size)
                    journal.write_all(file.fileno(), journal.fresh_header(), 0)
                    os.fsync(file.fileno())
                self._move(draft, target)
            finally:
                draft.unlink(missing_ok=True)

    def _move(self, draft: Path, target: Path) -> None:
        with contextlib.ExitStack() as held:
            if target.exists():  # a reader opens by name, so it must not meet the new file under its old lock
                self.unlock()
                held.enter_context(self._readers_out(held.enter_context(open(target, "rb")).fileno()))
            os.replace(draft, target)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _copy_access(self, fd: int) -> None:
        if self.path.exists():
            old = self.path.stat()
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with contextlib.suppress(PermissionError):
                    os.fchown(fd, *owner)
            os.fchmod(fd, stat.S_IMODE(old.st_mode) | stat.S_IWUSR)

    def _recover(self, fd: int) -> None:
        header = os.pread(fd, journal.HEADER, 0)
        if journal.is_pending(header):
            with self._readers_out(fd), locks.signals_deferred():
                journal.replay(fd, header)
        else:
            os.fsync(fd)  # a killed writer may have cleared its record in the page cache only

    @contextlib.contextmanager
    def _readers_out(self, fd: int) -> Iterator[None]:
        patience = self._patience("is being read", at_least=10)
        with locks.holding(Path(self._gate), patience):
            patience.lock(fd, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(fd, fcntl.LOCK_UN)

    def _open(self) -> IO[bytes]:
        if not os.path.isfile(self.path):
            there = os.path.exists(self.path)
            raise CatalogError(
                f"{self.path} is not a cbir catalog.\nName another file with -c."
                if there
                else f"There is no catalog at {self.path}.\nMake one with `cbir add FOLDER`, or name one with -c."
            )
        try:
            self._reader = open(self.path, "rb", buffering=0)  # noqa: SIM115  # kept between searches
        except OSError as error:
            raise CatalogError(f"Cannot read {self.path}: {describe(error)}.") from error
        opened = os.fstat(self._reader.fileno())
        self._identity = opened.st_dev, opened.st_ino
        return self._reader

    def _patience(self, reason: str, at_least: float = 0) -> locks.Patience:
        return locks.Patience(max(self._wait, at_least), self._notify, f"{self.path} {reason}")

    @contextlib.contextmanager
    def _as_write_errors(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CatalogError(
                f"Cannot write {path or self.path}: {describe(error)}.\nWhatever was saved before is intact."
            ) from error


def _fill(overlay: journal.Overlay, start: Callable[[journal.Overlay], h5py.File], write: Writer) -> None:
    try:
        with locks.signals_deferred(), start(overlay) as h5:
            write(h5)
    finally:
        if overlay.error:
            raise overlay.error
