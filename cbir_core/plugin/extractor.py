"""Extractors: from a picture to the values that are stored for it."""

import copy
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cbir_core.arrays import Array
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.parameters import Range
from cbir_core.plugin.picture import WHOLE, Box, Picture

Palette = Sequence[tuple[tuple[int, int, int], float]]
"""A list of sRGB colours, each with its share of the picture. The shares sum to 1."""
Model = Mapping[str, Array]
"""The arrays that an extractor has learnt from a collection, by name."""


class Extractor(Plugin):
    """Turns a picture into the values that the catalog stores for it. A subclass needs only `name` and `extract`."""

    _kind = "extractors"
    metric: str = "l2"
    """The spec of the metric that compares its vectors, unless a scheme names another."""
    heavy: ClassVar[bool] = False
    """Set this for a model that should be loaded only once. It then runs in the main process, on batches."""
    varies_with: ClassVar[tuple[str, ...]] = ("light", "pose")
    """Whether the values change with the "light", and with the "pose": turning, mirroring or scaling the picture."""
    stored_as: ClassVar[DTypeLike] = np.float32
    """The type in which the values are stored. It may be any kind of integer, float or bool."""
    ragged: ClassVar[bool] = False
    """Set this if `extract` returns any number of rows. The feature then has no distance, and serves stages."""
    picture_size: ClassVar[int | None] = None
    """The long side of the pictures that it gets, in pixels. None leaves that to the catalog."""
    fit_images: ClassVar[int] = 256
    """The number of images that `fit` should learn from."""
    _model: Model | None = None

    tiles: Annotated[int, Range(1, 4)] = 1

    def extract(self, picture: Picture) -> ArrayLike:
        """Return a (width,) vector, or an (n, width) matrix if `ragged`. The width depends on the parameters alone."""
        raise NotImplementedError

    def extract_batch(self, pictures: Sequence[Picture]) -> Sequence[ArrayLike] | Array:
        """Return what `extract` gives for each picture. Override this where a batch is faster."""
        return [self.extract(picture) for picture in pictures]

    def extract_parts(self, pictures: Sequence[Picture]) -> Sequence[ArrayLike] | Array:
        """Return the vectors of parts of a query. Override this if they need less work than a stored picture does."""
        return self.extract_batch(pictures)

    def extract_exactly(self, picture: Picture) -> ArrayLike:
        """Optional. Return the exact vector that `extract` approximates, which must be equal on every machine.

        A catalog checks that the extractor is unchanged by extracting a fixed picture, and uses this method for that.
        """
        raise NotImplementedError

    def training_data(self, picture: Picture) -> ArrayLike:
        """Optional. Return what `fit` needs to know of one picture, such as some local descriptors."""
        raise NotImplementedError

    def fit(self, data: Sequence[Array]) -> Model:
        """Optional. Learn a model from the `training_data` of one or more images. The catalog stores it."""
        raise NotImplementedError

    @property
    def fitted(self) -> Model:
        """The model that `fit` returned, for `extract` to use."""
        assert self._model is not None, "it has not been fitted"
        return self._model

    def with_model(self, model: Model | None) -> Self:
        """Return a copy of this extractor whose `fitted` is the given model."""
        if model is None:
            return self
        twin = copy.copy(self)
        twin._model = model
        return twin

    def boxes(self) -> list[Box]:
        """Return the parts that each get a vector: the whole, and then overlapping grids up to tiles × tiles."""
        boxes = [WHOLE]
        for across in range(2, self.tiles + 1):
            side = 2 / (across + 1)
            starts = [step * side / 2 for step in range(across)]
            boxes += [(left, top, side, side) for top in starts for left in starts]
        return boxes

    def supplied_width(self) -> int | None:
        """Return the length of the vectors that users supply, if this extractor reads no pictures. Otherwise None."""
        return None

    def from_text(self, text: str) -> ArrayLike:
        """Optional. Return the vector that a picture of what these words describe would have."""
        raise NotImplementedError

    def from_palette(self, palette: Palette) -> ArrayLike:
        """Optional. Return the vector that a picture in these colours would have."""
        raise NotImplementedError

    def to_palette(self, vector: Array) -> Palette:
        """Optional. Return the dominant colours that a vector records, with the largest share first."""
        raise NotImplementedError

    def can(self, method: str) -> bool:
        """Say whether the extractor overrides one of the optional methods."""
        return getattr(type(self), method) is not getattr(Extractor, method)
