"""Checks a catalog's bytes, its indexes and, on request, its image files."""

import contextlib
from collections.abc import Iterator

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.errors import DamagedError, ImageError, PluginError, describe
from cbir_core.images.files import digest_at
from cbir_core.index.dataset import SchemeData, Schemes
from cbir_core.observer import Observer
from cbir_core.plugin.registry import blame
from cbir_core.store.scratch import ScratchError
from cbir_core.store.store import Store


def catalog_problems(schemes: Schemes, observer: Observer) -> list[str]:
    store = schemes.store
    problems = list(_checksums(store, observer))
    if not problems:
        problems += _tables(store)
    for name in () if problems else store.manifest["schemes"]:
        problems += _indexes(schemes[name])
    return problems


def recorded_files(store: Store) -> dict[str, bytes]:
    images = Images.of(store)
    rows = images.books.files(images.having(State.PRESENT))
    rows = rows[images.root[rows] != NO_ROOT]
    return dict(zip(images.paths(rows), map(bytes, images.get("sha256", rows)), strict=True))


def file_problems(files: dict[str, bytes], observer: Observer) -> Iterator[str]:
    for done, (path, digest) in enumerate(files.items(), 1):
        try:
            if digest_at(path) != digest:
                yield f"{path} differs from the file that was added."
        except (OSError, ImageError) as error:
            yield f"{path} cannot be read: {describe(error)}."
        observer.progress("Hashing files", done, len(files))


def _checksums(store: Store, observer: Observer) -> Iterator[str]:
    for done, name in enumerate(store.names(), 1):
        try:
            column = store[name]
            for page in range(column.page_count):
                column.page(page)
        except DamagedError as error:
            yield f"{name} is damaged: {error}."
        observer.progress("Verifying", done, len(store.names()))


def _tables(store: Store) -> Iterator[str]:
    images = Images.of(store)
    if not np.isin(images.root[images.listed()], [*images.roots, NO_ROOT]).all():
        yield "Some images have no root."
    elif _has_repeats(images, images.listed()):
        yield "Some files are listed twice."
    if (np.diff(images.id.whole(), append=store.manifest["next_id"]) <= 0).any():
        yield "The ids do not ascend."
    if len(images.roots.numbers) < len(images.roots):
        yield "Two roots are at one folder. Run `cbir sync`."
    for feature in stored_features(store):
        status = feature.status.whole()
        beyond = status[len(images) if feature.ragged else len(feature.vectors) :]
        if len(status) != len(images) or (beyond == Status.DONE).any():
            yield f"The vectors of {feature.spec} do not match the images."


def _has_repeats(images: Images, rows: Array) -> bool:
    """By hashes first, since all the paths of a large catalog would not fit in memory."""
    hashes = np.empty(len(rows), np.int64)
    for block in blocks(len(rows), 65_536):
        hashes[block] = [*map(hash, images.paths(rows[block]))]
    ordered = np.sort(hashes)
    paths = images.paths(rows[np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])])
    return len(set(paths)) < len(paths)


def _indexes(data: SchemeData) -> list[str]:
    problems = []
    for name in data.record["indexes"]:
        with contextlib.suppress(PluginError):  # without its metrics there is nothing to check it against
            if index := data.built(name):
                held = np.flatnonzero(data.store[f"{data.group}/version"].whole())
                with contextlib.suppress(ScratchError):  # on a read-only disk it is only slower
                    data.load_vectors(data.weights, spill=True)
                try:
                    with blame(name):
                        found = list(index.problems(data, data.storage(name), held))
                except PluginError as error:
                    found = [f"cannot be checked: {describe(error).rstrip('.')}"]
                problems += [f"The {name} of '{data.name}' {what}. Run `cbir reindex`." for what in found]
    return problems
