"""The examples of a search: its query, and each image that is marked as like or unlike it."""

import functools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, NO_ROOT, Images
from cbir_core.collection.references import Held, Reference, find_rows, is_handle, is_reference, plain
from cbir_core.collection.supplied import by_feature
from cbir_core.errors import ImageError, NotCoveredError, UsageError
from cbir_core.images.copies import Comparable, ImageFile, Pixels
from cbir_core.images.decode import Region, Source
from cbir_core.images.files import Page, parse_page, stamp_of
from cbir_core.images.render import Decoded
from cbir_core.index.dataset import SchemeData
from cbir_core.lazy import cached_property
from cbir_core.paths import nonempty
from cbir_core.plugin.registry import Registry
from cbir_core.search.pixels import read_pixels
from cbir_core.search.request import NO_PICTURE, ExampleLike


class Borrowed(NamedTuple):
    """An image of another catalog, with its vectors, as that catalog lends it for a search of this one."""

    name: str
    is_file: bool
    digest: bytes
    vectors: dict[str, Array]
    """The raw vectors, by each feature's `identity`."""


class Example:
    """One example and its raw `vectors` by feature. It is made inside a snapshot, with those that are stored."""

    digest: bytes | None = None
    """The SHA-256 of its content, once that is known."""
    id: int | None = None
    """The id of the catalogued image whose vectors it has."""
    reference: Reference | None = None
    """The path, id or hit that it was given as."""
    is_borrowed = False
    _path: str | None = None
    _registry: Registry | None = None
    _open: Callable[[], Source] | None = None

    def __init__(self, vectors: dict[str, Array] | None = None) -> None:
        self.vectors = vectors or {}

    @classmethod
    def of(
        cls, data: SchemeData, given: ExampleLike, features: Collection[str], region: Region | None = None
    ) -> "Example":
        if isinstance(given, Held):
            if os.path.realpath(given.catalog) != str(data.store.path):
                raise UsageError(f"That image is in another catalog, {given.catalog}.")
            given = given.id
        if isinstance(given, Borrowed):
            return cls._borrowed(data, given, features, region)
        if (isinstance(given, np.ndarray) and given.ndim == 1) or _is_vectors(given):
            if region is not None:
                raise UsageError(NO_PICTURE)
            vectors = by_feature(given, data.stored, list(features))  # type: ignore[arg-type]
            if any(array.ndim != 1 for array in vectors.values()):
                raise UsageError("A query is one vector: use search_many for several.")
            return cls(vectors)
        images, example = Images.of(data.store), cls()
        readable: Any = plain(images, given) if is_handle(given) else parse_page(given)
        row = (
            _stored_row(data, readable, features) if isinstance(readable, str | os.PathLike | int | np.integer) else NEW
        )
        if row != NEW and region is None:
            example = cls.stored(data, row, features)
        example.reference = given if is_reference(given) else None
        if isinstance(readable, int | np.integer):
            example.digest = images.column("sha256").peek(row).tobytes()  # a region must be of the catalogued picture
            readable = images.sources(np.array([row]))[0]
        if row == NEW or images.root[row] != NO_ROOT:
            example._read_from(readable, region, data)
        return example

    @classmethod
    def _borrowed(
        cls, data: SchemeData, given: Borrowed, features: Collection[str], region: Region | None
    ) -> "Example":
        lent = {name: given.vectors.get(data.stored[name].identity) for name in features if region is None}
        example = cls({name: vector for name, vector in lent.items() if vector is not None})
        example.digest, example.is_borrowed = given.digest, True
        if given.is_file:
            example._read_from(parse_page(given.name), region, data)
        return example

    def _read_from(self, readable: Any, region: Region | None, data: SchemeData) -> None:
        decode = functools.partial(self._decode, readable, region)
        is_file = isinstance(readable, str | os.PathLike) and not isinstance(readable, Page)
        self._path = os.fspath(readable) if is_file else None
        self._registry = data.registry
        self._open = functools.partial(Source, decode, data.store.manifest["size"], data.registry)

    @classmethod
    def stored(cls, data: SchemeData, row: int, features: Collection[str]) -> "Example":
        images = Images.of(data.store)
        for name in (name for name in features if data.stored[name].status[row] != Status.DONE):
            remedy = (
                "Attach its vector with `Catalog.add_vectors`" if data.stored[name].is_supplied else "Run `cbir sync`"
            )
            raise NotCoveredError(
                f"The scheme '{data.name}' does not cover {images.paths(np.array([row]))[0]} yet.\n{remedy}."
            )
        example = cls({name: data.stored[name].vectors.peek(row)[0] for name in features})
        example.id, example.digest = int(images.id[row]), images.column("sha256").peek(row).tobytes()
        return example

    @property
    def has_picture(self) -> bool:
        return self._open is not None

    @cached_property
    def source(self) -> Source:
        """Its pixels. The first use decodes them, so keep that outside a snapshot."""
        if self._open is None:
            raise UsageError(NO_PICTURE)
        return self._open()

    @cached_property
    def original(self) -> Comparable:
        """Its file, or its pixels if it has none, for comparing at full size."""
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


def examples_of(data: SchemeData, queries: Any, features: Sequence[str], region: Region | None) -> Iterator[Example]:
    """Yield each query as an `Example`. Vectors are checked all at once, since that costs as much as searching."""
    are_vectors = type(queries[0]) is np.ndarray and queries[0].ndim == 1 and region is None and len(features) == 1
    if are_vectors and (len(queries) == 1 or len({getattr(each, "shape", None) for each in queries}) == 1):
        matrix = by_feature(np.asarray(queries), data.stored, features)[features[0]]
        return (Example({features[0]: vector}) for vector in matrix)
    return (Example.of(data, each, features, region) for each in queries)


def _is_vectors(given: object) -> bool:
    return isinstance(given, Mapping | list | tuple) and not is_handle(given)


def _stored_row(data: SchemeData, given: Any, features: Collection[str]) -> int:
    """Return the row whose vectors stand for an id, a path or a name, or NEW if the file is to be extracted."""
    images = Images.of(data.store)
    if isinstance(given, int | np.integer):
        return int(images.rows_with([int(given)])[0])
    name = nonempty(given)
    extractors = [data.stored[feature].extractor(data.registry) for feature in features]
    reachable = os.path.exists(name) and not any(extractor.supplied_width() for extractor in extractors)
    # A file is extracted afresh, unless that would load a model.
    if reachable and not any(extractor.heavy for extractor in extractors):
        return NEW
    row = int(find_rows(images, [given])[0])
    if row != NEW and reachable and images.root[row] != NO_ROOT:
        unchanged = list(stamp_of(name)) == images.column("stamp")[row].tolist()
        return row if unchanged and all(data.has(feature)[row] for feature in features) else NEW
    return row
