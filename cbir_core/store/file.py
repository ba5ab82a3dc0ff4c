"""The catalog file: who may read and write it when, and the two ways to change it atomically."""

import contextlib
import filecmp
import io
import itertools
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import h5py

from cbir_core import system
from cbir_core.errors import CatalogError, describe
from cbir_core.store import hdf5, journal, locks

Writer = Callable[[h5py.File], None]


class CatalogFile:
    def __init__(self, path: Path, wait: float, notify: Callable[[str], None]) -> None:
        self.path, self._name = path, str(path)
        self._wait, self._notify = wait, notify
        self._reader: io.FileIO | None = None
        self._identity = (0, 0)
        self._content: int | None = None
        self._reading = False
        self._source: io.FileIO | None = None
        self.as_read: io.RawIOBase
        """The bytes that `open_hdf5` last gave to HDF5."""
        self._writer: int | None = None
        self._held = contextlib.ExitStack()
        self._writable: io.FileIO | None = None

    @property
    def is_open(self) -> bool:
        return self._reader is not None

    def close(self) -> None:
        self.unlock()
        if self._reader:
            self._reader.close()
            self._reader = None

    def lock_to_read(self) -> bytes:
        """Take the shared lock and return the header, which every commit changes."""
        try:
            while True:
                fd = (self._reader or self._open()).fileno()
                if not (self._reading or locks.try_to_read(fd, self._content)):
                    # A commit is brief, so even an impatient caller sits through one.
                    patience = self._patience("is being changed", at_least=10)
                    while not locks.try_to_read(fd, self._content):
                        patience.pause()
                self._reading = True
                try:
                    now = os.stat(self._name)
                except OSError:
                    now = None
                if now and (now.st_dev, now.st_ino) == self._identity:
                    return system.read_at(fd, journal.HEADER, 0)
                self.close()  # it was replaced
        except OSError as error:
            raise self._unreadable(error) from error

    def admits_readers(self) -> bool:
        """Under the shared lock: whether no commit is waiting for it."""
        return not self._reader or locks.is_gate_open(self._reader.fileno())

    def unlock(self) -> None:
        """Whatever `open_hdf5` returned cannot be read after this."""
        if self._source:
            self._source.close()
            self._source = None
        if self._reader and self._reading:
            self._reading = False
            system.unlock(self._reader.fileno(), self._content)

    def open_hdf5(self, header: bytes) -> h5py.File:
        """Under the shared lock. After a crash this reads through the log, and writes nothing."""
        assert self._reader
        assert self._reading, "the catalog is read only inside a snapshot"
        if not journal.is_ours(header):
            raise self._foreign()
        try:
            # A descriptor of its own, since a fork shares the position of the one that stays open.
            self._source = self._source or io.FileIO(self._name)
            fd = self._source.fileno()
            if not os.path.sameopenfile(fd, self._reader.fileno()):
                raise self._moved()
            self.as_read = journal.Applied(fd, header) if journal.is_pending(header) else self._source
        except OSError as error:
            raise self._unreadable(error) from error
        return hdf5.open_to_read(self.as_read)

    @contextlib.contextmanager
    def sole_writer(self) -> Iterator[None]:
        """Keep other writers out, by whatever name they come. A thread may nest it."""
        if self._writer == threading.get_ident():
            yield
            return
        patience, writable = self._patience("has another writer"), None
        with contextlib.ExitStack() as reserved, contextlib.ExitStack() as held:
            with self._as_write_errors():
                if not self.path.exists():
                    reserved.enter_context(locks.reserving(self.path, patience))
                if self.path.exists():
                    writable = held.enter_context(locks.writing(self.path, patience))
                locks.beside(self.path, "new").unlink(missing_ok=True)
            self._writer, self._held, self._writable = threading.get_ident(), held, writable
            try:
                yield
            finally:
                self._writer = self._writable = None

    def change(self, write: Writer) -> None:
        """Change the file in place, through the redo log. For the sole writer."""
        with self._as_write_errors():
            fd = self._locked_descriptor()
            with self._appending(fd) as commit:
                overlay = journal.StagedFile(fd, os.fstat(fd).st_size, self.path.parent)
                _fill(overlay, hdf5.open_to_write, write)
                numbers = overlay.changed
                commit(((number, overlay.page(number) or b"") for number in numbers), len(numbers), overlay.size)

    def replace(self, write: Writer, target: Path | None = None, keep_as: str = "") -> Path | None:
        """Write a whole new file, then put it in place of the catalog or of `target`.

        With `keep_as`, the file that was there stays beside it with that word in its name.

        Returns:
            The path of the file that was kept, if any.
        """
        target = Path(os.path.realpath(target or self.path))
        place = self if target == self.path else CatalogFile(target, self._wait, self._notify)
        draft = locks.beside(target, "new")
        with place.sole_writer(), place._as_write_errors():
            if place._writable:
                place._locked_descriptor()  # or the draft's name may be another writer's
            kept = place._keep_copy(draft, keep_as) if keep_as and place._writable else None
            try:
                model = os.fstat(self._reader.fileno()) if self._reader else None
                with io.FileIO(draft, "x+", opener=system.open_private if model else None) as file:
                    if model:
                        system.copy_access(model, file.fileno())
                    _fill_new(file.fileno(), write)
                place.unlock()
                if place._writable and not system.REPLACES_OPEN_FILES:
                    place._copy_in(draft)
                else:
                    place._move_in(draft)
            finally:
                draft.unlink(missing_ok=True)
        return kept

    def _keep_copy(self, draft: Path, word: str) -> Path:
        """Byte for byte, under a name that is free, or that already has these very bytes after an interrupted try."""
        names = (self.path.with_stem(f"{self.path.stem}.{word}{f'-{n}' * (n > 1)}") for n in itertools.count(1))
        try:
            with open(self.path, "rb") as source, open(draft, "xb", opener=system.open_private) as copy:
                system.copy_access(os.fstat(source.fileno()), copy.fileno())
                shutil.copyfileobj(source, copy)
                copy.flush()
                system.sync(copy.fileno())
            kept = next(each for each in names if not os.path.lexists(each) or filecmp.cmp(each, draft, shallow=False))
            os.replace(draft, kept)
        finally:
            draft.unlink(missing_ok=True)
        system.sync_name(kept)
        return kept

    def _move_in(self, draft: Path) -> None:
        patience = self._patience("has another writer")
        with contextlib.ExitStack() as new:
            if self._writable:
                # The new file arrives locked, so that no writer comes between.
                writable = new.enter_context(locks.writing(draft, patience))
                with self._readers_out(self._writable.fileno()):  # a reader opens it again by name
                    self._locked_descriptor()
                    os.replace(draft, self.path)
            else:
                os.replace(draft, self.path)
                writable = new.enter_context(locks.writing(self.path, patience))
            self._held.close()
            self._held.enter_context(new.pop_all())
            self._writable = writable
        system.sync_name(self.path)

    def _copy_in(self, draft: Path) -> None:
        """Windows cannot rename over a file that anyone has open, so there every page goes through the log."""
        with io.FileIO(draft) as file, self._appending(self._locked_descriptor()) as commit:
            size = os.fstat(file.fileno()).st_size
            count = (size - 1) // journal.PAGE
            commit(journal.pages_of(file.fileno(), count), count, size)

    @contextlib.contextmanager
    def _appending(self, fd: int) -> Iterator[Callable[[Iterable[journal.Page], int, int], None]]:
        """Yields the function that logs pages and commits them. An error before that takes back what was appended."""
        self._recover(fd)
        with contextlib.ExitStack() as undo, contextlib.ExitStack() as shared:
            # The file-object driver bypasses HDF5's own lock, so this keeps outside writers away.
            shared.enter_context(self._patience("is open in another program").holding(fd, locks.content(fd), False))
            undo.callback(os.ftruncate, fd, os.fstat(fd).st_size)

            def commit(pages: Iterable[journal.Page], count: int, size: int) -> None:
                record = journal.append_log(fd, pages, count, size)
                shared.close()
                with self._readers_out(fd), locks.signals_deferred():
                    undo.pop_all()
                    journal.commit(fd, record)

            yield commit

    def _locked_descriptor(self) -> int:
        """The writer's, once it is sure to be the file that has the name, and the one that was read."""
        if self._writable:
            fd = self._writable.fileno()
            if locks.is_at(fd, self.path) and (not self._reader or os.path.sameopenfile(fd, self._reader.fileno())):
                return fd
        raise self._moved()

    def _recover(self, fd: int) -> None:
        header = system.read_at(fd, journal.HEADER, 0)
        if journal.is_pending(header):
            with self._readers_out(fd), locks.signals_deferred():
                journal.replay(fd, header)
        else:
            system.sync(fd)  # a killed writer may have cleared its record in the page cache only

    def _readers_out(self, fd: int) -> contextlib.AbstractContextManager[None]:
        return locks.readers_out(fd, self._patience("is being read", at_least=10))

    def _open(self) -> io.FileIO:
        try:
            if not stat.S_ISREG(os.stat(self._name).st_mode):
                raise self._foreign()
        except (FileNotFoundError, NotADirectoryError):
            raise CatalogError(
                f"There is no catalog at {self.path}.\nMake one with `cbir add FOLDER`, or name one with -c."
            ) from None
        self._reader = io.FileIO(self._name)  # kept between searches
        opened = os.fstat(self._reader.fileno())
        self._identity, self._content = (opened.st_dev, opened.st_ino), locks.content(self._reader.fileno())
        return self._reader

    def _patience(self, reason: str, at_least: float = 0) -> locks.Patience:
        return locks.Patience(max(self._wait, at_least), self._notify, f"{self.path} {reason}")

    def _foreign(self) -> CatalogError:
        return CatalogError(f"{self.path} is not a cbir catalog.\nName another file with -c.")

    def _moved(self) -> CatalogError:
        return CatalogError(f"{self.path} was moved or replaced while in use.\nWhatever was saved before is intact.")

    def _unreadable(self, error: OSError) -> CatalogError:
        return CatalogError(f"Cannot read {self.path}: {describe(error)}.")

    @contextlib.contextmanager
    def _as_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise CatalogError(
                f"Cannot write {self.path}: {describe(error)}.\nWhatever was saved before is intact."
            ) from error


def _fill_new(fd: int, write: Writer) -> None:
    overlay = journal.StagedFile(fd, 0)
    _fill(overlay, hdf5.create, write)
    os.ftruncate(fd, overlay.size)
    system.write_all(fd, journal.fresh_header(), 0)
    system.sync(fd)


def _fill(overlay: journal.StagedFile, start: Callable[[journal.StagedFile], h5py.File], write: Writer) -> None:
    try:
        with locks.signals_deferred(), start(overlay) as h5:
            write(h5)
    finally:
        if overlay.error:
            raise overlay.error
