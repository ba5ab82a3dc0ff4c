"""What indexes, strategies and re-rankers may read of a catalog, and where an index keeps its arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import DTypeLike

from cbir_core.arrays import Array
from cbir_core.plugin.metric import Prepared, Space


class FeatureInfo(NamedTuple):
    extractor: str
    """Its extractor's name."""
    width: int
    ragged: bool


class Backlog(NamedTuple):
    """What the indexes have yet to be told. An edited image is in both."""

    leaving: Array
    joining: Array


class Dataset(Protocol):
    """One scheme in one snapshot, read-only.

    An *image* is a position in the catalog's table, which holds until `compact` rebuilds every index.
    A *row* is one tile of one image: row = image × tiles + tile.
    """

    tiles: int
    weights: Mapping[str, float]
    """Of the features that count by default, summing to 1."""
    features: Mapping[str, FeatureInfo]

    @property
    def covered(self) -> Array:
        """For each image, whether it is present and has every feature with weight."""

    @property
    def space(self) -> Space:
        """The scheme's own distance."""

    @property
    def backlog(self) -> Backlog: ...

    def has(self, feature: str) -> Array:
        """For each image, whether it is present and has this feature."""

    def rows_of(self, images: Array) -> Array: ...

    def prepared(self, feature: str) -> Prepared: ...

    def values(self, feature: str, images: Array) -> list[Array]:
        """As extracted, for each whole image: a vector, or a matrix if ragged. Empty where the image lacks it."""

    def thumbnails(self, images: Array) -> list[Array]:
        """(height, width, 3) uint8 sRGB, at most 160 px."""

    def sizes(self, images: Array) -> Array:
        """(n, 2): the upright originals' widths and heights in pixels."""

    def digests(self, images: Array) -> list[bytes]:
        """The SHA-256 of each file."""

    def index(self, name: str) -> Any:
        """What this index's `open` gives, or None if the scheme does not have it ready."""

    def offering(self, kind: type) -> Any:
        """Likewise, for the first index whose `offers` is this class."""


class StoredArray(Protocol):
    """Index it like a numpy array, by its first axis. Only the pages that are touched are read or written."""

    shape: tuple[int, ...]
    """Of one row."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: int | slice | Array) -> Array:
        """Not to be written to."""

    def __setitem__(self, rows: int | slice | Array, values: Any) -> None: ...

    def whole(self) -> Array: ...

    def runs(self, slices: list[slice]) -> list[Array]: ...

    def append(self, values: Any) -> None: ...

    def extend_to(self, length: int) -> None:
        """Grow with rows of zeros."""

    def update(self, rows: Array, value: int) -> None:
        """Set scattered rows to one value, leaving clean the pages where they have it already."""


class Storage(Protocol):
    """An index's own arrays. They are committed, checksummed and verified with the rest of the catalog."""

    notes: dict[str, Any]
    """JSON that is saved with them, and that outlasts a rebuild."""

    def __contains__(self, name: str) -> bool: ...

    def __getitem__(self, name: str) -> StoredArray: ...

    def add(self, name: str, dtype: DTypeLike, shape: tuple[int, ...] = (), page_rows: int = 0) -> StoredArray:
        """A new, empty array with rows of this shape, in place of any of that name."""

    def put(self, name: str, values: Array) -> None:
        """An array that is only ever read and written whole."""

    def progress(self, share: float) -> None:
        """Say how much of a long build is done, from 0 to 1."""
