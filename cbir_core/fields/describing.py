"""Reads what files say of themselves, for those that have changed or whose sidecars have."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xxhash

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.report import Report
from cbir_core.collection.scan import Scan
from cbir_core.fields.adopting import Adoption
from cbir_core.fields.colors import name_colors
from cbir_core.fields.names import METADATA
from cbir_core.fields.pages import share_metadata
from cbir_core.fields.sidecars import Sidecars, scanned_sidecars
from cbir_core.fields.table import FieldTable, Value
from cbir_core.images.formats import decoder_id, formats
from cbir_core.metadata import read_export, read_metadata
from cbir_core.metadata.sidecar import Export
from cbir_core.observer import Observer
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

REVISION = 1
"""Raise it when files come to be read differently. The next sync then reads the metadata of them all again."""
_FILES_PER_COMMIT = 20_000


class Reading(NamedTuple):
    token: int
    """Changes with the image, its sidecars and `REVISION`."""
    said: dict[str, Value]
    export: Export | None


def describe_files(store: Store, registry: Registry, scan: Scan, report: Report, observer: Observer) -> None:
    """For the sole writer, once the scan's files are in the catalog."""
    sidecars = claim_sidecars(scan, report)
    with store:
        images = Images.of(store)
        doubtful = images.books.files(images.having(State.PRESENT))
        described, versions = (images.column(name).whole()[doubtful] for name in ("described", "version"))
        doubtful = doubtful[described != versions ^ REVISION << 1]
        doubtful = doubtful[images.root[doubtful] != NO_ROOT]
        known = {
            path: row for path, row in zip(images.paths(doubtful), doubtful.tolist(), strict=True) if path in scan.files
        }
        known |= images.find(sidecars.keys() - known.keys()) if sidecars else {}
        paths, rows = list(known), np.fromiter(known.values(), int, len(known))
        before, versions = images.get("described", rows), images.get("version", rows)
        tokens = np.fromiter(map(_token, versions.tolist(), map(sidecars.get, paths)), np.uint32, len(rows))
        due = np.flatnonzero((images.state[rows] == State.PRESENT) & (before != tokens))
        new_pages = images.books.later[images.get("described", images.books.later) == 0]
    # Neither a new revision nor a first sidecar changes a picture's colours.
    is_same = _differ_by_revision(before, tokens) | _differ_by_revision(before, versions)
    name_colors(store, registry, np.append(rows[due[~is_same[due]]], new_pages), observer)
    for block in blocks(len(due), _FILES_PER_COMMIT):
        readings: dict[int, Reading] = {}
        for done, at in enumerate(due[block].tolist(), block.start + 1):
            with contextlib.suppress(OSError):  # the next sync tries again
                readings[int(rows[at])] = read_file(paths[at], int(versions[at]), sidecars.get(paths[at], {}))
            observer.progress("Reading metadata", done, len(due))
        with store.transaction():
            changed = save_readings(store, registry, readings)
        report.described += int(np.isin(changed, rows[before > 0]).sum())
    with store.transaction():
        share_metadata(store)


def claim_sidecars(scan: Scan, report: Report) -> dict[str, Sidecars]:
    """Return the sidecars by image, and take them off the report's list of ignored files."""
    sidecars = scanned_sidecars(scan)
    claimed = {name for own in sidecars.values() for name in own}
    report.ignored_paths = [path for path in report.ignored_paths if path not in claimed]
    return sidecars


def read_file(path: str, version: int, sidecars: Sidecars) -> Reading:
    return Reading(_token(version, sidecars), read_metadata(path, [*sidecars]), read_export(path, [*sidecars]))


def save_readings(store: Store, registry: Registry, readings: Mapping[int, Reading]) -> Array:
    """Inside a transaction, save what was read of these rows. Return those whose fields changed."""
    images, table, rows = Images.of(store), FieldTable.of(store), np.array(list(readings), int)
    images.set(rows, described=[each.token for each in readings.values()])
    adoption = Adoption(store, {row: each.export for row, each in readings.items() if each.export})
    names = {decoder_id(decoder)[0]: (decoder.name,) for decoder in formats(registry).decoders}
    columns: dict[str, list[Value]] = {"format": [names.get(each, ()) for each in images.get("decoder", rows)[:, 0]]}
    columns |= {name: [each.said.get(name, ()) for each in readings.values()] for name in METADATA}
    changes = [table.record(name, rows, values) for name, values in columns.items()]
    return rows[np.any(changes, axis=0) | np.isin(rows, adoption.apply())]


def _token(version: int, sidecars: Sidecars | None) -> int:
    """The lowest bit is always set, since 0 stands for an image that has not been read."""
    mixed = xxhash.xxh32_intdigest(str([*sidecars.values()]).encode(), version) | 1 if sidecars else version
    return mixed ^ REVISION << 1


def _differ_by_revision(tokens: Array, others: Array) -> Array:
    return (tokens ^ others) >> (1 + REVISION.bit_length()) == 0
