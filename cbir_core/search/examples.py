"""Turns the query, and each image marked like or unlike it, into raw vectors."""

import functools
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, NO_ROOT, Images
from cbir_core.collection.references import Held, find_rows, is_handle, plain
from cbir_core.collection.supplied import by_feature
from cbir_core.errors import ImageError, NotCoveredError, UsageError
from cbir_core.images.copies import Comparable, ImageFile, Pixels
from cbir_core.images.decode import Decoded, Region, Source
from cbir_core.images.files import stamp_of
from cbir_core.index.dataset import SchemeData
from cbir_core.lazy import cached_property
from cbir_core.paths import nonempty
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels
from cbir_core.search.request import NO_PICTURE, Example


class Borrowed(NamedTuple):
    """An example that another catalog holds."""

    name: str
    is_file: bool
    digest: bytes
    vectors: dict[str, Array]
    """By each feature's `identity`."""


class Sample:
    """One example. Made inside a snapshot, with the `vectors` that are known without decoding anything."""

    digest: bytes | None = None
    """Of its content, once that is known."""
    id: int | None = None
    """Of the catalogued image whose vectors it has."""
    is_borrowed = False
    _path: str | None = None
    _registry: Registry | None = None
    _open: Callable[[], Source] | None = None

    def __init__(self, vectors: dict[str, Array] | None = None) -> None:
        self.vectors = vectors or {}

    @classmethod
    def of(
        cls, data: SchemeData, example: Example, features: Collection[str], region: Region | None = None
    ) -> "Sample":
        if isinstance(example, Held):
            if os.path.realpath(example.catalog) != str(data.store.path):
                raise UsageError(f"That image is in another catalog, {example.catalog}.")
            example = example.id
        if isinstance(example, Borrowed):
            return cls._borrowed(data, example, features, region)
        if (isinstance(example, np.ndarray) and example.ndim == 1) or _is_vectors(example):
            if region is not None:
                raise UsageError(NO_PICTURE)
            vectors = by_feature(example, data.stored, list(features))  # type: ignore[arg-type]
            if any(array.ndim != 1 for array in vectors.values()):
                raise UsageError("A query is one vector: use search_many for several.")
            return cls(vectors)
        images, sample = Images.of(data.store), cls()
        readable: Any = plain(images, example) if is_handle(example) else example
        row = (
            _stored_row(data, readable, features) if isinstance(readable, str | os.PathLike | int | np.integer) else NEW
        )
        if row != NEW and region is None:
            sample = cls.stored(data, row, features)
        if isinstance(readable, int | np.integer):
            readable = images.paths(np.array([row]))[0]
        if row == NEW or images.root[row] != NO_ROOT:
            sample._read_from(readable, region, data)
        return sample

    @classmethod
    def _borrowed(
        cls, data: SchemeData, example: Borrowed, features: Collection[str], region: Region | None
    ) -> "Sample":
        lent = {name: example.vectors.get(data.stored[name].identity) for name in features if region is None}
        sample = cls({name: vector for name, vector in lent.items() if vector is not None})
        sample.digest, sample.is_borrowed = example.digest, True
        if example.is_file:
            sample._read_from(example.name, region, data)
        return sample

    def _read_from(self, readable: Any, region: Region | None, data: SchemeData) -> None:
        decode = functools.partial(self._decode, readable, region)
        self._path = os.fspath(readable) if isinstance(readable, str | os.PathLike) else None
        self._registry = data.registry
        self._open = functools.partial(Source, decode, data.store.manifest["size"], data.registry)

    @classmethod
    def stored(cls, data: SchemeData, row: int, features: Collection[str]) -> "Sample":
        images = Images.of(data.store)
        for name in (name for name in features if data.stored[name].status[row] != Status.DONE):
            remedy = (
                "Attach its vector with `Catalog.add_vectors`" if data.stored[name].is_supplied else "Run `cbir sync`"
            )
            raise NotCoveredError(
                f"The scheme '{data.name}' does not cover {images.paths(np.array([row]))[0]} yet.\n{remedy}."
            )
        sample = cls({name: data.stored[name].vectors.peek(row)[0] for name in features})
        sample.id, sample.digest = int(images.id[row]), images.column("sha256").peek(row).tobytes()
        return sample

    @property
    def has_picture(self) -> bool:
        return self._open is not None

    @cached_property
    def source(self) -> Source:
        """This decodes, so keep it outside the lock."""
        if self._open is None:
            raise UsageError(NO_PICTURE)
        return self._open()

    @cached_property
    def original(self) -> Comparable:
        size = self.source.decoded.width, self.source.decoded.height
        if self._path and self.digest:
            return ImageFile(self._path, size, self.digest, self._registry)
        return Pixels(size, lambda side: self.source.picture(side).rgb)

    def _decode(self, readable: Any, region: Region | None, size: int) -> Decoded:
        decoded, digest = read_pixels(readable, size, region, self._registry)
        if self.digest not in (None, digest) and isinstance(readable, str | os.PathLike):
            raise ImageError(f"{readable} has changed since it was read.\nRun `cbir sync`.")
        self.digest = self.digest or digest
        return decoded


def _is_vectors(example: object) -> bool:
    return isinstance(example, Mapping | list | tuple) and not is_handle(example)


def _stored_row(data: SchemeData, example: Any, features: Collection[str]) -> int:
    """The row whose vectors are to stand for an id, a path or a name. NEW if it is to be extracted."""
    images = Images.of(data.store)
    if isinstance(example, int | np.integer):
        return int(images.rows_with([int(example)])[0])
    name = nonempty(example)
    extractors = [data.stored[feature].extractor(data.registry) for feature in features]
    reachable = os.path.exists(name) and not any(extractor.supplied_width() for extractor in extractors)
    # A file is extracted afresh, unless that would load a model.
    if reachable and not any(extractor.heavy for extractor in extractors):
        return NEW
    row = int(find_rows(images, [name])[0])
    if row != NEW and reachable and images.root[row] != NO_ROOT:
        unchanged = list(stamp_of(name)) == images.column("stamp")[row].tolist()
        return row if unchanged and all(data.has(feature)[row] for feature in features) else NEW
    return row
