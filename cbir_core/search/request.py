"""A search as the user puts it."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from cbir_core.collection.paths import StrPath
from cbir_core.errors import UsageError
from cbir_core.images.decode import Region

Example = str | os.PathLike[str] | Image.Image | IO[bytes] | int | ArrayLike | Mapping[str, ArrayLike]
"""A path, a PIL image, an RGB array, an open file, a hit's id, a vector's name, or a vector."""

DEFAULT_K = 10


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
    photo: bool = False
    pattern: bool = False
    expand: bool = False
    under: StrPath | Sequence[StrPath] | None = None

    def examples(self) -> list[Example]:
        """The image if there is one, then the likes, then the unlikes."""
        marked = [*self.like, *self.unlike]
        return marked if self.image is None else [self.image, *marked]

    def check(self) -> None:
        if self.k is not None and not (isinstance(self.k, (int, np.integer)) and self.k >= 1):
            raise UsageError(f"k must be a whole number of at least 1, not {self.k}.")
        if self.within is not None and not 0 <= self.within <= math.inf:
            raise UsageError(f"The distance for --within must be 0 or more, not {self.within}.")
        if isinstance(self.like, (str, PurePath)) or isinstance(self.unlike, (str, PurePath)):
            raise UsageError("`like` and `unlike` take lists of images.")
        starts = (self.image is not None) + (self.colors is not None) + (self.text is not None)
        if starts > 1:
            raise UsageError("An image, --colors and --text cannot be combined: give one of them.")
        if not starts and not len(self.like):
            raise UsageError("There is nothing to search for: give an image, --like, --colors or --text.")
        if self.image is None and (self.region is not None or self.photo):
            raise UsageError("--region and --photo need a query image.")
        if self.pattern + (self.weights is not None) + (self.colors is not None or self.text is not None) > 1:
            raise UsageError("--pattern, --weights, --colors and --text each choose the features: give one of them.")
        if self.remember and not len(self.like) + len(self.unlike):
            raise UsageError("--remember needs marks to remember: give --like or --unlike.")
        if self.text is not None and not self.text.strip():
            raise UsageError("--text needs some words.")
