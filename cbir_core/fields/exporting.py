"""Writes what people have entered to XMP sidecars, so that it outlives the catalog."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cbir_core import system
from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import LIVING, NO_ROOT, Images, State
from cbir_core.collection.report import Skipped
from cbir_core.errors import ImageError, describe
from cbir_core.fields.conditions import Where, selected
from cbir_core.fields.describing import read_file, save_readings
from cbir_core.fields.names import EXPORTED
from cbir_core.fields.sidecars import Targets, sidecars_of
from cbir_core.fields.table import FieldTable
from cbir_core.images.files import digest_at, stamp_of, with_page
from cbir_core.metadata.sidecar import Entered, Export, with_export
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.spans import MAX_BLOCK
from cbir_core.store.store import Store

_IMAGES_PER_COMMIT = 2000


@dataclass
class ExportReport:
    """What `Catalog.export_fields` did. The attributes are also keys of `cbir fields export --json`.

    Attributes:
        written: The paths of the sidecars that were created or changed, or in a dry run would be.
        unchanged: How many sidecars were up to date.
        skipped: The images that have entries but were not exported, each a `Skipped` with its `path` and `reason`. Such
            an image is missing or offline, has changed since the last `sync`, or is a named vector.
        failed: The sidecars that could not be written, each a `Skipped`. Such a sidecar cannot be read, is not
            well-formed XMP, is read-only, or would pass 16 MB. It is left as it was.
    """

    written: list[str] = field(default_factory=list)
    unchanged: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    failed: list[Skipped] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Return it as the dict that `cbir fields export --json` prints."""
        return vars(self) | {key: [each._asdict() for each in vars(self)[key]] for key in ("skipped", "failed")}


class _File(NamedTuple):
    row: int
    path: str
    version: int
    digest: bytes


def export_fields(store: Store, registry: Registry, where: Where, dry_run: bool, observer: Observer) -> ExportReport:
    """Write the sidecars of the images that pass `where`. The store must not be one that searches use."""
    exporter = _Exporter(store, registry, dry_run)
    with contextlib.nullcontext() if dry_run else store.file.sole_writer():
        with store:
            rows = np.unique(Images.of(store).books.first_of(selected(store, _exported_rows(store), where, observer)))
        for block in blocks(len(rows), _IMAGES_PER_COMMIT):
            with store.draft() if dry_run else store.transaction():
                for done in exporter.export(rows[block]):
                    observer.progress("Writing sidecars", block.start + done, len(rows))
    return exporter.report


def _exported_rows(store: Store) -> Array:
    """Return the images that have entries, and those whose sidecars may still hold some."""
    table, rows = FieldTable.of(store), Images.of(store).having(*LIVING)
    layers = [table.layer(EXPORTED, "file"), *(table.layer(name, "entered") for name in table.shown_names())]
    wanted = np.zeros(len(rows), bool)
    for layer in filter(None, layers):
        wanted |= layer.codes.whole()[rows] > 0
    return rows[wanted]


def _entries_of(store: Store, rows: Array) -> list[dict[str, Entered]]:
    """Return each file's entries. Those of a book's later pages have names such as `code#page=2`."""
    table, images = FieldTable.of(store), Images.of(store)
    found: list[dict[str, Entered]] = [{} for _ in rows]
    for name in table.shown_names():
        for entries, value in zip(found, table.entered(name, rows), strict=True):
            if value:
                entries[name] = Entered(value, table.is_multiple(name))
    for entries, row in zip(found, rows.tolist(), strict=True):
        if pages := images.later_pages(row):
            for number, own in zip(pages, _entries_of(store, np.array([*pages.values()])), strict=True):
                entries |= {with_page(name, number): entered for name, entered in own.items()}
    return found


class _Exporter:
    def __init__(self, store: Store, registry: Registry, dry_run: bool) -> None:
        self._store, self._registry, self._dry_run = store, registry, dry_run
        self._targets, self.report = Targets(registry), ExportReport()

    def export(self, rows: Array) -> Iterator[int]:
        """Inside a transaction, write the sidecars of these images. Yield how many have been done."""
        # Read first, or we would overwrite what has reached a sidecar since the last sync.
        files = self._read(list(self._files(rows)))
        entries = _entries_of(self._store, np.array([file.row for file in files], int))
        written = []
        for done, (file, own) in enumerate(zip(files, entries, strict=True), 1):
            written += [file] * self._write(file.path, Export(file.digest.hex(), own))
            yield done
        self._read(written)  # or a later sync would take our own export for news

    def _files(self, rows: Array) -> Iterator[_File]:
        """Yield the images that are on the disk as the catalog knows them, and report the others."""
        images = Images.of(self._store)
        versions, digests = images.get("version", rows).tolist(), map(bytes, images.get("sha256", rows))
        files = map(_File, rows.tolist(), images.paths(rows), versions, digests)
        for file, stamp in zip(files, map(tuple, images.get("stamp", rows).tolist()), strict=True):
            reason = ""
            try:
                if images.root[file.row] == NO_ROOT:
                    reason = "it is a vector, and has no file"
                elif images.state[file.row] != State.PRESENT:
                    reason = "it is missing"
                elif stamp_of(file.path) != stamp and digest_at(file.path) != file.digest:
                    reason = "it has changed. Run `cbir sync` first"
            except (OSError, ImageError) as error:
                reason = f"cannot be read: {describe(error)}"
            if not reason:
                yield file
            elif images.is_entered(file.row):
                self.report.skipped.append(Skipped(file.path, reason))

    def _read(self, files: list[_File]) -> list[_File]:
        """Bring the catalog up to date with the files' metadata. Return those that could be read."""
        readings = {}
        for file in files:
            try:
                readings[file.row] = read_file(file.path, file.version, sidecars_of(file.path))
            except OSError as error:
                self.report.failed.append(Skipped(error.filename or file.path, f"cannot be read: {describe(error)}"))
        save_readings(self._store, self._registry, readings)
        return [file for file in files if file.row in readings]

    def _write(self, image: str, export: Export) -> bool:
        """Say whether any sidecar of the image has changed."""
        path, count = image, len(self.report.written)
        try:
            for path in self._targets(image):
                old = _content(path)
                if not export.entries and not old:
                    continue
                if (new := with_export(old, image, export)) == old:
                    self.report.unchanged += 1
                elif len(new) > MAX_BLOCK:
                    self.report.failed.append(Skipped(path, f"the fields would take it past {MAX_BLOCK >> 20} MB"))
                else:
                    if not self._dry_run:
                        _replace(path, new)
                    self.report.written.append(path)
        except ValueError as error:
            self.report.failed.append(Skipped(path, f"not valid XMP ({error}). Repair it, or move it away"))
        except OSError as error:
            self.report.failed.append(Skipped(path, f"cannot be written: {describe(error)}"))
        return len(self.report.written) > count


def _content(path: str) -> bytes:
    if not os.path.exists(path):
        return b""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_BLOCK:
        raise ValueError(f"it is not a file of at most {MAX_BLOCK >> 20} MB")
    with open(path, "rb") as file:
        return file.read()


def _replace(path: str, content: bytes) -> None:
    """Write a hidden draft and rename it, so that the sidecar is whole at every moment. A link stays a link."""
    path = os.path.realpath(path)
    exists = os.path.exists(path)
    if exists:
        open(path, "r+b").close()  # renaming would ignore that the sidecar is read-only
    draft = os.path.join(os.path.dirname(path), f".cbir-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if exists:
                system.copy_access(os.stat(path), file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise
