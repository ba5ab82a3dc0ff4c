"""What indexes, strategies and re-rankers may read of a catalog, and where an index keeps its arrays."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.plugin.metric import Prepared, Space


class FeatureInfo(NamedTuple):
    """One feature of a scheme: its extractor's name, the length of its vectors, and whether it has many an image."""

    extractor: str
    """Its extractor's name."""
    width: int
    ragged: bool


class Backlog(NamedTuple):
    """The images that the indexes must still take out, and put in. An edited image is in both."""

    leaving: Array
    joining: Array


class Dataset(Protocol):
    """One scheme in one snapshot, read-only.

    An *image* is a position in the catalog's table, which holds until `compact` rebuilds every index.
    A *row* is one tile of one image: row = image × tiles + tile.
    """

    tiles: int
    weights: Mapping[str, float]
    """The weights of the features that count by default. They sum to 1."""
    features: Mapping[str, FeatureInfo]

    @property
    def covered(self) -> Array:
        """A mask of the images that are present and have every weighted feature."""

    @property
    def count(self) -> int:
        """How many images are `covered`."""

    @property
    def space(self) -> Space:
        """The scheme's distance, and the vectors that it is measured between."""

    @property
    def backlog(self) -> Backlog:
        """The change that the indexes have not been given yet."""

    def has(self, feature: str) -> Array:
        """Return a mask of the images that are present and have this feature."""

    def rows_of(self, images: Array) -> Array:
        """Return the rows of all the tiles of these images, image by image."""

    def prepared(self, feature: str) -> Prepared:
        """Return one feature's vectors as its metric has prepared them."""

    def values(self, feature: str, images: Array) -> list[Array]:
        """Return each whole image's values as they were extracted. They are empty if it lacks the feature."""

    def thumbnails(self, images: Array) -> list[Array]:
        """Return each image as (height, width, 3) uint8 sRGB, with a long side of at most 160 px."""

    def sizes(self, images: Array) -> Array:
        """Return the (n, 2) widths and heights of the upright originals, in pixels."""

    def digests(self, images: Array) -> list[bytes]:
        """Return the SHA-256 of each image's file."""

    def index(self, name: str) -> Any:
        """Return what the `open` method of this index gives, or None if the scheme does not have it ready."""

    def offering(self, kind: type) -> Any:
        """Return what `index` does, for the first index whose `offers` is this class."""


class StoredArray(Protocol):
    """Index it like a numpy array, by its first axis. Only the pages that are touched are read or written."""

    shape: tuple[int, ...]
    """The shape of one row."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: int | slice | Array) -> Array:
        """Return these rows. Do not write to the result."""

    def __setitem__(self, rows: int | slice | Array, values: Any) -> None: ...

    def whole(self) -> Array:
        """Return all the rows. Do not write to the result."""

    def peek(self, rows: int | slice) -> Array:
        """Return a copy of these rows without keeping their pages in memory, for what is read only once."""

    def append(self, values: Any) -> None:
        """Add rows at the end."""

    def extend_to(self, length: int) -> None:
        """Add rows of zeros until the array has this length."""

    def update(self, rows: Array, value: int) -> None:
        """Set scattered rows to one value. Pages whose rows already have it are not written."""


class Memo(Protocol):
    """Keeps what an index derives from its arrays in memory, within the catalog's cache, which may drop it."""

    def each(self, name: str, keys: list[int], make: Callable[[int], Any]) -> list[Any]:
        """Return `make(key)` for each key, from memory if it was kept under this name. A value must have `nbytes`."""


class Storage(Protocol):
    """An index's own arrays. They are committed, checksummed and verified with the rest of the catalog."""

    notes: dict[str, Any]
    """A dict of JSON values that is saved with the arrays, and that outlasts a rebuild."""

    def __contains__(self, name: str) -> bool: ...

    def __getitem__(self, name: str) -> StoredArray: ...

    def add(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0) -> StoredArray:
        """Make an empty array with rows of this shape. It replaces any array of that name."""

    def put(self, name: str, values: Array) -> None:
        """Store an array that will only ever be read and written whole."""

    def memo(self) -> Memo:
        """Return an empty memo. Make it in `open`, so that it lasts as long as the snapshot."""

    def progress(self, share: float) -> None:
        """Say how much of a long build is done, from 0 to 1."""
