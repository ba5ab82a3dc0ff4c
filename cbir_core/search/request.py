"""A search as the user puts it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cbir_core.collection.references import Held, Reference
from cbir_core.errors import UsageError
from cbir_core.fields.conditions import Where
from cbir_core.images.decode import Region
from cbir_core.index.yardstick import Yardstick
from cbir_core.paths import StrPath
from cbir_core.search.pixels import UntrustedFile

Example = Reference | Held | Image.Image | IO[bytes] | UntrustedFile | ArrayLike | Mapping[str, ArrayLike]
"""A path, a PIL image, an RGB array, an open file, a hit, an entry or an id, a vector's name, or a vector."""

DEFAULT_K = 10
NO_PICTURE = "A region, and options that look at the picture, need a query image: not a vector, colours or words."


class Request(NamedTuple):
    image: Example | None = None
    k: int | None = None
    within: float | None = None
    scheme: str | None = None
    strategy: str | None = None
    weights: Mapping[str, float] | None = None
    like: Sequence[Example] = ()
    unlike: Sequence[Example] = ()
    remember: bool = False
    region: Region | None = None
    colors: str | None = None
    text: str | None = None
    under: StrPath | Sequence[StrPath] | None = None
    where: Where = None
    stages: Sequence[str] = ()
    """Specs of query variants and re-rankers to run."""
    in_bulk: bool = False
    switches: Mapping[str, bool] = {}
    """Stages by name: to run, or not to run even if they would by themselves."""
    yardstick: Yardstick | None = None
    """Among several catalogs, the statistics under which to give the distances."""

    @classmethod
    def of(cls, image: Example | None, k: int | None, options: Mapping[str, Any]) -> "Request":
        """An option that is not a field is a stage's switch, such as photo=True. None leaves it as it is."""
        fields = {key: value for key, value in options.items() if key in _FIELDS}
        switches = {
            key.replace("_", "-"): bool(value)
            for key, value in options.items()
            if key not in _FIELDS and value is not None
        }
        return cls(image, k, **fields, switches=switches)

    @property
    def most_hits(self) -> int | None:
        """None for all that are `within` reach."""
        return self.k or (DEFAULT_K if self.within is None else None)

    def check(self) -> None:
        if self.k is not None and not (isinstance(self.k, (int, np.integer)) and self.k >= 1):
            raise UsageError(f"k must be a whole number of at least 1, not {self.k}.")
        if self.within is not None and not 0 <= self.within <= math.inf:
            raise UsageError(f"The distance for --within must be 0 or more, not {self.within}.")
        if isinstance(self.like, (str, PurePath)) or isinstance(self.unlike, (str, PurePath)):
            raise UsageError("`like` and `unlike` take lists of images.")
        starts = (self.image is not None) + (self.colors is not None) + (self.text is not None)
        if self.text is not None and starts > 1:
            raise UsageError("--text cannot be combined with an image or --colors: give one of them.")
        if not starts and not len(self.like):
            raise UsageError("There is nothing to search for: give an image, --like, --colors or --text.")
        if self.image is None and self.region is not None:
            raise UsageError(NO_PICTURE)
        if self.remember and not len(self.like) + len(self.unlike):
            raise UsageError("--remember needs marks to remember: give --like or --unlike.")
        if self.text is not None and not self.text.strip():
            raise UsageError("--text needs some words.")


_FIELDS = frozenset(Request._fields) - {"switches", "in_bulk", "yardstick"}
