"""How the manifest and the columns lie in HDF5."""

import io
import json
import math
from typing import Any

import h5py
import numpy as np
from h5py._objects import phil

from cbir_core.arrays import Array
from cbir_core.errors import CatalogError
from cbir_core.store.column import Column
from cbir_core.store.damage import as_damage
from cbir_core.store.journal import PAGE, StagedFile
from cbir_core.store.manifest import Manifest
from cbir_core.store.pages import checksum, zero_checksum

FORMAT_VERSION = 2
_NEWEST_FORMAT, _NEWEST_COLUMN = 3, "images/paging"
"""Format 3 is format 2 with pages of files, whose rows an earlier release would take for files."""
_LIBVER = ("v110", "v110")
_MOST_PAGE_VALUES = 1 << 28


def create(file: StagedFile) -> h5py.File:
    h5 = h5py.File(file, "w", userblock_size=PAGE, fs_strategy="fsm", fs_persist=True, libver=_LIBVER)
    h5.attrs["cbir_format"] = FORMAT_VERSION
    return h5


def open_to_write(file: StagedFile) -> h5py.File:
    return h5py.File(file, "r+", libver=_LIBVER)


def open_to_read(file: io.RawIOBase) -> h5py.File:
    """Never by name: HDF5 would then share state with other handles in this process, and may take its own lock."""
    with as_damage():
        return h5py.File(file, "r", locking=False)


def inspect(h5: h5py.File, name: str) -> int:
    """The file's format. Refuses a newer one, and anything that could reach into other files."""
    with as_damage():
        version = int(h5.attrs["cbir_format"])
        links: list[tuple[bytes, int]] = []
        h5.id.links.visit(lambda path, info: links.append((path, info.type)), info=True)
    if not 1 <= version <= _NEWEST_FORMAT:
        raise CatalogError(f"{name} has the newer format {version}; this cbir reads {_NEWEST_FORMAT}.\nUpgrade cbir.")
    with as_damage():
        inside = all(kind == h5py.h5l.TYPE_HARD and _is_local(h5py.h5o.open(h5.id, path)) for path, kind in links)
    if not inside:
        raise CatalogError(f"{name} has external links or storage, which could reach other files. It was refused.")
    return version


def _is_local(item: Any) -> bool:
    if not isinstance(item, h5py.h5d.DatasetID):
        return True
    properties = item.get_create_plist()
    return properties.get_layout() != h5py.h5d.VIRTUAL and not properties.get_external_count()


def read_manifest(h5: h5py.File) -> bytes:
    with as_damage():
        return h5["manifest"][:].tobytes().rstrip()


def write_manifest(h5: h5py.File, manifest: bytes) -> None:
    _write_small(h5, "manifest", np.frombuffer(manifest, np.uint8))


def format_of(manifest: Manifest) -> int:
    return _NEWEST_FORMAT if _NEWEST_COLUMN in manifest["columns"] else FORMAT_VERSION


def encode(manifest: Manifest) -> bytes:
    return json.dumps(manifest, allow_nan=False).encode()


def open_dataset(h5: h5py.File, name: str) -> Any:
    """Through h5py's low level, which is several times as quick."""
    with as_damage():
        return h5py.h5d.open(h5.id, name.encode())


def read_shape(h5: h5py.File, name: str) -> tuple[np.dtype[Any], tuple[int, ...], int, Array]:
    """A column's type, full shape, rows a page and checksums."""
    dataset, sums = open_dataset(h5, name), open_dataset(h5, f"checksums/{name}")
    with as_damage():
        dtype, shape, chunks = dataset.dtype, dataset.shape, dataset.get_create_plist().get_chunk()
        plain = dtype.kind in "uifb" and chunks[1:] == shape[1:] and math.prod(chunks) <= _MOST_PAGE_VALUES
        if not plain or sums.shape != (-(-shape[0] // chunks[0]),):
            raise ValueError(name)
        checksums = np.empty(sums.shape, np.uint64)
        sums.read(h5py.h5s.ALL, h5py.h5s.ALL, checksums)
    return dtype, shape, chunks[0], checksums


def write_column(h5: h5py.File, column: Column, is_new: bool) -> Array:
    """Write its dirty pages, or all if it is new to this file. Returns the checksums of all."""
    dataset = _sized(h5, column.name, column.dtype, (len(column), *column.shape), column.page_rows)
    checksums = np.pad(column.checksums, (0, column.page_count - len(column.checksums)))
    zeros, corner = zero_checksum(column.page_bytes), (0,) * len(column.shape)
    for number in range(column.page_count) if is_new else sorted(column.dirty):
        page = column.page(number)
        digest = checksum(page)
        # HDF5 reads a chunk that was never written as zeros, so those take no room.
        if digest != zeros or (not is_new and number < len(column.checksums) and checksums[number] != zeros):
            with phil:  # see Chunks.read
                dataset.write_direct_chunk((number * column.page_rows, *corner), page.data)
        checksums[number] = digest
    _write_small(h5, f"checksums/{column.name}", checksums)
    return checksums


def delete_column(h5: h5py.File, name: str) -> None:
    for path in (name, f"checksums/{name}"):
        del h5[path]
        while (path := path.rpartition("/")[0]) and not len(h5[path]):
            del h5[path]


def _write_small(h5: h5py.File, name: str, values: Array) -> None:
    dataset = _sized(h5, name, values.dtype, values.shape, 2048 // values.itemsize, fletcher32=True)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, values)


def _sized(h5: h5py.File, name: str, dtype: Any, shape: tuple[int, ...], page_rows: int, **filters: bool) -> Any:
    """The dataset, made if need be, at this length."""
    try:
        dataset = h5py.h5d.open(h5.id, name.encode())
    except KeyError:
        rest = shape[1:]
        dataset = h5.create_dataset(
            name, (0, *rest), dtype, maxshape=(None, *rest), chunks=(page_rows, *rest), **filters
        ).id
    dataset.set_extent(shape)
    return dataset
