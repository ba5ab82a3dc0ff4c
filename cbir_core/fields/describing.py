"""Reads what files say of themselves, for those that have changed or whose sidecars have."""

import contextlib
import os
from collections.abc import Iterable

import numpy as np
import xxhash

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.report import Report
from cbir_core.collection.scan import Scan
from cbir_core.fields.colors import name_colors
from cbir_core.fields.names import METADATA
from cbir_core.fields.table import FieldTable, Value
from cbir_core.images.formats import decoder_id, formats
from cbir_core.metadata import read_metadata
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

_FILES_PER_COMMIT = 20_000


def describe_files(store: Store, registry: Registry, scan: Scan, report: Report, observer: Observer) -> None:
    """For the sole writer, once the scan's files are in the catalog."""
    sidecars = _sidecars(scan)
    with store:
        images = Images.of(store)
        # A file's token is its version, mixed with the sizes and times of its sidecars if it has any.
        doubtful = images.having(State.PRESENT)
        doubtful = doubtful[images.column("described").whole()[doubtful] != images.column("version").whole()[doubtful]]
        doubtful = doubtful[images.root[doubtful] != NO_ROOT]
        known = {
            path: row for path, row in zip(images.paths(doubtful), doubtful.tolist(), strict=True) if path in scan.files
        }
        known |= images.find(sidecars.keys() - known.keys()) if sidecars else {}
        paths, rows = list(known), np.fromiter(known.values(), int, len(known))
        tokens = images.get("version", rows).copy()
        for at, path in enumerate(paths):
            if path in sidecars:
                tokens[at] = xxhash.xxh32_intdigest(str([*sidecars[path].values()]).encode(), int(tokens[at])) | 1
        before, decoders = images.get("described", rows), images.get("decoder", rows)[:, 0]
        due = np.flatnonzero((images.state[rows] == State.PRESENT) & (before != tokens))
    name_colors(store, registry, rows[due], observer)
    names = {decoder_id(decoder)[0]: (decoder.name,) for decoder in formats(registry).decoders}
    for block in blocks(len(due), _FILES_PER_COMMIT):
        said: dict[int, dict[str, Value]] = {}
        for done, at in enumerate(due[block].tolist(), block.start + 1):
            with contextlib.suppress(OSError):  # the next sync tries again
                said[at] = read_metadata(paths[at], [*sidecars.get(paths[at], ())]) | {
                    "format": names.get(decoders[at], ())
                }
            observer.progress("Reading metadata", done, len(due))
        read = np.array(list(said), int)
        with store.transaction():
            changed = _save(store, rows[read], tokens[read], said.values())
        report.described += int(np.count_nonzero(changed & (before[read] > 0)))


def _save(store: Store, rows: Array, tokens: Array, said: Iterable[dict[str, Value]]) -> Array:
    Images.of(store).set(rows, described=tokens)
    table = FieldTable.of(store)
    changes = [table.record(name, rows, [each.get(name, ()) for each in said]) for name in ("format", *METADATA)]
    return np.any(changes, axis=0)


def _sidecars(scan: Scan) -> dict[str, dict[str, tuple[int, int] | None]]:
    """By image, with their sizes and times: a.xmp, and then a.jpg.xmp, which is more surely meant for it."""
    beside = {path[:-4]: path for path in scan.ignored if path[-4:].lower() == ".xmp"}
    for stem in (stem for path in scan.named for stem in _stems(path)):
        for sidecar in filter(os.path.isfile, (f"{stem}.XMP", f"{stem}.xmp")):
            beside[stem] = sidecar
    found = {
        path: {beside[stem]: _size_and_time(beside[stem]) for stem in _stems(path) if stem in beside}
        for path in (scan.files if beside else ())
    }
    return {path: files for path, files in found.items() if files}


def _stems(path: str) -> tuple[str, str]:
    return os.path.splitext(path)[0], path


def _size_and_time(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None
