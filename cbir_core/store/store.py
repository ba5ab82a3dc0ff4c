"""A catalog as a JSON manifest and named columns, read in snapshots and changed in transactions."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.errors import DamagedError, UsageError
from cbir_core.store import hdf5
from cbir_core.store.cache import Cache
from cbir_core.store.column import Column
from cbir_core.store.damage import as_damage
from cbir_core.store.file import CatalogFile
from cbir_core.store.locks import signals_deferred
from cbir_core.store.manifest import Manifest, empty_manifest
from cbir_core.store.migration import migrate
from cbir_core.store.pages import Chunks
from cbir_core.store.turns import Turns

Derived = TypeVar("Derived")

# A logged page is written three times, and readers wait for the last. So a larger change goes by way of a new file.
_MOST_LOGGED_BYTES = 256 << 20
_MOST_LOGGED_SHARE = 0.1


class Store:
    """`with store:` gives a consistent snapshot, and `with store.transaction():` changes it atomically.

    Threads share snapshots. A transaction keeps them out, so long ones belong in a store of their own.
    """

    def __init__(self, path: Path, wait: float, notify: Callable[[str], None], budget: int) -> None:
        self.path, self.cache, self._notify = path, Cache(budget, path.parent), notify
        self.file = CatalogFile(path, wait, notify)
        self.manifest = empty_manifest(0)
        self.format = hdf5.FORMAT_VERSION
        """Of the file. An older one is migrated in memory, and on disk by the first commit."""
        self._derived: dict[Any, Any] = {}
        self._turns = Turns(self._begin, self._end, self.file.admits_readers)
        self._header = b""
        self._saved_manifest = b""
        self._columns: dict[str, Column] = {}
        self._current: set[str] = set()
        self._dropped: dict[str, int] = {}
        self._h5: h5py.File | None = None
        self._datasets: dict[str, Chunks] = {}

    @contextlib.contextmanager
    def creation(self, manifest: Manifest) -> Iterator[None]:
        """Like a transaction, for the sole writer of a file that does not exist yet."""
        self.manifest = manifest | {"identity": os.urandom(8).hex()}
        yield
        self.copy_to(self.path, self.manifest)
        self.forget()

    def close(self) -> None:
        self._turns.enter(alone=True, begin=False)
        try:
            self.forget()
            self.file.close()
        finally:
            self._turns.leave()

    def forget(self) -> None:
        """Drop everything held in memory, saved or not."""
        self._header = b""
        self._columns, self._current, self._dropped, self._derived = {}, set(), {}, {}

    def __enter__(self) -> "Store":
        self._enter(alone=False)
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self._turns.leave() and isinstance(error, DamagedError):
            raise self._damaged(error) from error

    def refuse_in_snapshot(self) -> None:
        """Raise if this thread is in a snapshot, since a commit would wait for that to end."""
        if self._turns.depth > 0:
            raise UsageError("A catalog cannot be changed inside its own `snapshot()`.")

    @contextlib.contextmanager
    def transaction(self, rewrite: bool = False) -> Iterator[None]:
        """Save all the changes made inside, or none. `rewrite` leaves no trace of dropped data."""
        self.refuse_in_snapshot()
        with self.file.sole_writer(), self._alone():
            try:
                yield
                self._commit(rewrite)
            except BaseException:
                self.forget()
                raise

    @contextlib.contextmanager
    def draft(self) -> Iterator[None]:
        """A snapshot whose changes are thrown away."""
        with self._alone():
            try:
                yield
            finally:
                self.forget()

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        self._enter(alone=True)
        with contextlib.ExitStack() as entered:
            entered.push(self)
            yield

    def _enter(self, alone: bool) -> None:
        try:
            self._turns.enter(alone)
        except DamagedError as error:
            raise self._damaged(error) from error

    def _begin(self) -> None:
        header = self.file.lock_to_read()
        if header != self._header or not header:
            try:
                self._reload(header)
            except BaseException:
                self._header = b""
                raise

    def _end(self) -> None:
        self._close_hdf5()
        self.file.unlock()

    def _damaged(self, error: DamagedError) -> DamagedError:
        return DamagedError(
            f"{self.path} is damaged: {error}.\n`cbir restore` puts a backup in its place. Or make a new catalog."
        )

    @property
    def generation(self) -> str:
        return self._header.rstrip(b"\0")[-8:].hex()

    def __contains__(self, name: str) -> bool:
        return name in self.manifest["columns"]

    def __getitem__(self, name: str) -> Column:
        if name not in self._current:
            with self.cache.lock:
                if name not in self._current:
                    self._follow(name)
        return self._columns[name]

    def _follow(self, name: str) -> None:
        dtype, shape, page_rows, checksums = hdf5.read_shape(self._hdf5(), name)
        column = self._columns.get(name)
        if column is None or (column.dtype, column.shape, column.page_rows) != (dtype, shape[1:], page_rows):
            column = self._columns[name] = Column(name, dtype, shape[1:], page_rows, self._chunks, self.cache)
        column.follow(shape[0], checksums)
        self._current.add(name)

    def derive(self, make: Callable[..., Derived], *arguments: Any) -> Derived:
        """`make(store, *arguments)`, computed once for each state of the catalog."""
        key = make, *arguments
        if key not in self._derived:
            self._derived.setdefault(key, make(self, *arguments))
        return self._derived[key]

    def forget_derived(self) -> None:
        """Inside a transaction, after a change that they do not follow."""
        self._derived = {}

    def names(self, prefix: str = "") -> list[str]:
        return sorted(name for name in self.manifest["columns"] if name.startswith(prefix))

    def table(self, table: str) -> list[Column]:
        """The columns that have a row for each member of a table."""
        return [self[name] for name, own in self.manifest["columns"].items() if own == table]

    def add(
        self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0, table: str | None = None
    ) -> Column:
        """A new column in place of any of that name: empty, or with a row of zeros for each member of its table."""
        length = next(
            (len(self[other]) for other, own in self.manifest["columns"].items() if table and own == table), 0
        )
        column = self._new(name, dtype, shape, page_rows, table)
        column.extend_to(length)
        return column

    def restate(self, name: str, like: Column, rows: Callable[[slice], Array], length: int) -> None:
        """A new column whose rows a function gives, page by page, as they are read or saved."""
        table = self.manifest["columns"].get(name, self.manifest["columns"].get(like.name))
        self._new(name, like.dtype, like.shape, like.page_rows, table).stream_from(rows, length)

    def _new(self, name: str, dtype: DTypeLike, shape: tuple[int, ...], page_rows: int, table: str | None) -> Column:
        if name in self:
            self._drop(name)
        self._columns[name] = Column(name, dtype, shape, page_rows, self._chunks, self.cache)
        self.manifest["columns"][name] = table
        self._current.add(name)
        return self._columns[name]

    def put(self, name: str, values: Array) -> None:
        """A column that is only ever read and written whole."""
        values = np.atleast_1d(values)
        page_rows = max(1, min(len(values), (1 << 20) // max(1, values[:1].nbytes)))
        self.add(name, values.dtype, values.shape[1:], page_rows).append(values)

    def drop(self, prefix: str) -> None:
        for name in self.names(prefix):
            self._drop(name)

    def copy_to(self, target: Path, manifest: Manifest, keep_as: str = "") -> Path | None:
        """With `keep_as`, returns where the file that was at `target` has been kept."""

        def write(h5: h5py.File) -> None:
            self._write(h5, manifest, everything=True)
            self._close_hdf5()

        return self.file.replace(write, target, keep_as)

    def _drop(self, name: str) -> None:
        column = self[name]
        self._dropped.setdefault(name, len(column.checksums) * column.page_bytes)
        del self.manifest["columns"][name]
        self._current.remove(name)
        del self._columns[name]

    def _reload(self, header: bytes) -> None:
        if self.format < hdf5.FORMAT_VERSION:
            self.forget()
        self._header, self._current, self._derived = header, set(), {}
        with signals_deferred():  # h5py calls back into Python here too
            self.format = hdf5.inspect(self._hdf5(), str(self.path))
        self._saved_manifest = hdf5.read_manifest(self._hdf5())
        with as_damage():
            self.manifest = json.loads(self._saved_manifest)
            self._columns = {name: column for name, column in self._columns.items() if name in self}
            if self.format < hdf5.FORMAT_VERSION:
                self._columns = {}
                migrate(self)

    def _commit(self, rewrite: bool) -> None:
        rewrite = rewrite or self.format < hdf5.FORMAT_VERSION
        changed = [column for column in self._columns.values() if column.dirty]
        if not (rewrite or changed or self._dropped or hdf5.encode(self.manifest) != self._saved_manifest):
            return
        overwritten = sum(self._dropped.values()) + sum(
            column.page_bytes * sum(page < len(column.checksums) for page in column.dirty) for column in changed
        )
        if rewrite or overwritten > max(_MOST_LOGGED_BYTES, _MOST_LOGGED_SHARE * os.path.getsize(self.path)):
            if kept := self.copy_to(
                self.path, self.manifest, f"format-{self.format}" * (self.format < hdf5.FORMAT_VERSION)
            ):
                self._notify(
                    f"{self.path} has been migrated to format {hdf5.FORMAT_VERSION}. That is one-way: earlier versions "
                    f"cannot open it.\nThe file as it was is kept as {kept}. Delete that once you no longer need it."
                )
        else:
            self._close_hdf5()
            self.file.unlock()
            self.file.change(lambda h5: self._write(h5, self.manifest, everything=False))
        self.format = hdf5.format_of(self.manifest)
        self._saved_manifest, self._dropped, self._derived = hdf5.encode(self.manifest), {}, {}
        self._header = self.file.lock_to_read()  # no other writer can have come between

    def _write(self, h5: h5py.File, manifest: Manifest, everything: bool) -> None:
        for name in () if everything else self._dropped:
            if name in h5:
                hdf5.delete_column(h5, name)
        known = () if everything else set(json.loads(self._saved_manifest)["columns"]) - set(self._dropped)
        for name in self.names():
            if name not in known or (name in self._current and self[name].dirty):
                self[name].saved(hdf5.write_column(h5, self[name], is_new=name not in known))
        hdf5.write_manifest(h5, hdf5.encode(manifest))
        if h5.attrs["cbir_format"] != (version := hdf5.format_of(manifest)):
            h5.attrs.modify("cbir_format", version)

    def _hdf5(self) -> h5py.File:
        if self._h5 is None:
            self._h5 = self.file.open_hdf5(self._header)
        return self._h5

    def _chunks(self, name: str) -> Chunks:
        if name not in self._datasets:
            self._datasets[name] = Chunks(hdf5.open_dataset(self._hdf5(), name), self.file.as_read)
        return self._datasets[name]

    def _close_hdf5(self) -> None:
        if self._h5 is not None:
            self._datasets.clear()
            self._h5.close()
            self._h5 = None
