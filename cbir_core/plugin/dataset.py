"""What indexes, strategies and re-rankers may read of a catalog, and where an index keeps its arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.plugin.metric import Prepared, Space


class FeatureInfo(NamedTuple):
    """Describes one feature of a scheme.

    Attributes:
        extractor: The name of its extractor.
        width: The number of values in each of its vectors.
        ragged: Whether an image has any number of vectors, in which case the feature has no distance.
    """

    extractor: str
    width: int
    ragged: bool


class Backlog(NamedTuple):
    """The change that a scheme's indexes have yet to be given. An edited image is in both arrays.

    Attributes:
        leaving: The (n,) images that the indexes hold and must take out.
        joining: The (m,) images that the indexes must then put in.
    """

    leaving: Array
    joining: Array


class Dataset(Protocol):
    """What indexes and re-rankers may read of one scheme, in one state of the catalog. It is read-only.

    An *image* is a position in the catalog's table, and not the image's id. It is valid until `compact`, which rebuilds
    every index. A *row* is one tile of one image: row = image × tiles + tile, and tile 0 is the whole picture. Images
    and rows are passed as (n,) integer arrays. A *mask of images* is a bool array with a value for every position.
    A feature goes by its name in `features`.

    Attributes:
        tiles: The number of rows that each image has. It is 1 unless a feature of the scheme is tiled.
        weights: The weights of the features that count by default, by name. They sum to 1.
        features: The `FeatureInfo` of every feature by name, including those that have no weight.
        covered: A mask of the images that are present and have every weighted feature.
        count: The number of images that are `covered`.
        space: The `Space` of the weighted features, which has their prepared vectors side by side.
        backlog: The `Backlog` of images that the indexes have yet to take out and put in.
    """

    tiles: int
    weights: Mapping[str, float]
    features: Mapping[str, FeatureInfo]

    @property
    def covered(self) -> Array:
        """A mask of the images that are present and have every weighted feature."""

    @property
    def count(self) -> int:
        """The number of images that are `covered`."""

    @property
    def space(self) -> Space:
        """The scheme's distance, and the vectors that it is measured between."""

    @property
    def backlog(self) -> Backlog:
        """The change that the indexes have not been given yet."""

    def has(self, feature: str) -> Array:
        """Return a mask of the images that are present and have values for `feature`."""

    def rows_of(self, images: Array) -> Array:
        """Return the (n × tiles,) rows of all the tiles of n `images`, image by image."""

    def prepared(self, feature: str) -> Prepared:
        """Return the vectors of `feature`, which must not be ragged, as its metric has prepared them.

        Returns:
            An object whose `take(rows, data.tiles)` gives the (n, width) float32 vectors of n rows, and whose
            `prepare(raw)` prepares a matrix of other raw vectors. It also has the feature's `metric`, the prepared
            `width`, and `scale`, the mean distance between two images.

        Raises:
            PluginError: The feature's metric is not installed, or fails.
        """

    def values(self, feature: str, images: Array) -> list[Array]:
        """Return the values of `feature` for each of `images`, as they were extracted from the whole picture.

        Each is a (width,) vector, or an (n, width) matrix if the feature is ragged, in the extractor's `stored_as`
        type. It has length 0 if the image lacks the feature.
        """

    def thumbnails(self, images: Array) -> list[Array]:
        """Return each of `images` as (height, width, 3) uint8 sRGB, with a long side of at most 160 px.

        They come from the catalog, so no file is read. A vector that was added without a picture gives one black pixel.
        """

    def sizes(self, images: Array) -> Array:
        """Return the (n, 2) widths and heights of the upright originals of n `images`, in pixels."""

    def digests(self, images: Array) -> list[bytes]:
        """Return the 32-byte SHA-256 of the file of each of `images`. A page after the first has its own digest."""

    def index(self, name: str) -> Any:
        """Return what `Index.open` gives for the index called `name`, or None if the scheme does not have it ready.

        Raises:
            PluginError: The index's `open` failed.
        """

    def offering(self, kind: type) -> Any:
        """Return the first ready index whose `offers` is `kind` (`Clusters` or `Bounds`), opened, or None."""


class StoredArray(Protocol):
    """An array in an index's `Storage`. Index it by its first axis, with an integer, a slice or an integer array.

    Only the pages that are touched are read or written. Change it only in `Index.build` and `Index.update`, by
    assignment or with the methods below. Never write to an array that it has returned.

    Attributes:
        shape: The shape of one row. `len()` gives the number of rows.
    """

    shape: tuple[int, ...]

    def __len__(self) -> int: ...

    def __getitem__(self, rows: int | slice | Array) -> Array:
        """Return these rows. Do not write to the result."""

    def __setitem__(self, rows: int | slice | Array, values: Any) -> None: ...

    def whole(self) -> Array:
        """Return all the rows as one array. Do not write to it."""

    def peek(self, rows: int | slice) -> Array:
        """Return a copy of `rows`, one row or a run of them, without caching their pages. Use it to read them once."""

    def append(self, values: Any) -> None:
        """Add `values`, an (n, *shape) array, as n rows at the end."""

    def extend_to(self, length: int) -> None:
        """Add rows of zeros until the array has `length` rows. A longer array stays as it is."""

    def update(self, rows: Array, value: int) -> None:
        """Set the (n,) `rows` of a one-dimensional array to `value`. Pages that would not change are not written."""


class Memo(Protocol):
    """Keeps what an index derives from its arrays in memory, within the catalog's cache, which may drop it."""

    def each(self, name: str, keys: list[int], make: Callable[[int], Any]) -> list[Any]:
        """Return `make(key)` for each key, from memory where it has been kept.

        Args:
            name: The name under which values of this kind are kept.
            keys: The integers that identify the values, such as the numbers of clusters.
            make: Makes the value for one key. A value must have `nbytes`, as a numpy array does.
        """


class Storage(Protocol):
    """An index's own arrays, by name. They are committed, checksummed and verified with the rest of the catalog.

    `storage[name]` gives a `StoredArray`, which you can index, read `whole()`, or `peek` at, and raises `KeyError` if
    there is none of that name. `name in storage` says whether there is.

    Attributes:
        notes: A dict of JSON values that is saved with the arrays. It outlasts a rebuild, but is emptied if the index
            fails. A value that JSON cannot hold, such as NaN or an array, makes the index fail.
    """

    notes: dict[str, Any]

    def __contains__(self, name: str) -> bool: ...

    def __getitem__(self, name: str) -> StoredArray: ...

    def add(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0) -> StoredArray:
        """Return a new, empty array to `append` to and assign to. A commit writes only the pages that have changed.

        Args:
            name: The array's name. It replaces any array of that name.
            dtype: The type of its values.
            shape: The shape of one row. By default a row is one number.
            page_rows: The number of rows in a page. With 0, a page has about 16 KB.

        Raises:
            PluginError: It was called outside `Index.build` and `Index.update`.
        """

    def put(self, name: str, values: Array) -> None:
        """Store `values` as the array `name`, replacing any other. Use it for arrays that are always written whole.

        Raises:
            PluginError: It was called outside `Index.build` and `Index.update`.
        """

    def memo(self) -> Memo:
        """Return an empty `Memo`. Make it in `Index.open`, so that it lasts until the catalog changes."""

    def progress(self, share: float) -> None:
        """Move the progress bar of a long `Index.build`. `share` is how much is done, from 0 to 1."""
