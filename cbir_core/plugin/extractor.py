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
"""sRGB colours with their shares, which sum to 1."""
Model = Mapping[str, Array]


class Extractor(Plugin):
    _kind = "extractors"
    metric: str = "l2"
    """The metric of a feature that names none."""
    heavy: ClassVar[bool] = False
    """Run in the main process only, in batches: for a model that should be loaded once."""
    varies_with: ClassVar[tuple[str, ...]] = ("light", "pose")
    """What its values depend on, and so which variants of a photo are worth extracting."""
    stored_as: ClassVar[DTypeLike] = np.float32
    """Any type of integer, float or bool."""
    ragged: ClassVar[bool] = False
    """`extract` gives a matrix with any number of rows. It then has no distance, and is for indexes and stages."""
    picture_size: ClassVar[int | None] = None
    """The longest side of the pictures that it is to get, in pixels, if not the catalog's."""
    fit_images: ClassVar[int] = 256
    """How many images `fit` is to learn from."""
    _model: Model | None = None

    tiles: Annotated[int, Range(1, 4)] = 1

    def extract(self, picture: Picture) -> ArrayLike:
        """A vector whose length depends on the parameters alone; if `ragged`, any number of such rows."""
        raise NotImplementedError

    def extract_batch(self, pictures: Sequence[Picture]) -> Sequence[ArrayLike] | Array:
        """What `extract` gives for each. Override it where a batch is faster."""
        return [self.extract(picture) for picture in pictures]

    def extract_exactly(self, picture: Picture) -> ArrayLike:
        """Optional: the vector that `extract` approximates, as every machine would give it. The probe goes by this."""
        raise NotImplementedError

    def training_data(self, picture: Picture) -> ArrayLike:
        """What `fit` needs of one picture, such as some local descriptors."""
        raise NotImplementedError

    def fit(self, data: Sequence[Array]) -> Model:
        """Arrays learnt from the `training_data` of one or more images. The catalog stores them."""
        raise NotImplementedError

    @property
    def fitted(self) -> Model:
        """What `fit` returned, for `extract` to use."""
        assert self._model is not None, "it has not been fitted"
        return self._model

    def with_model(self, model: Model | None) -> Self:
        if model is None:
            return self
        twin = copy.copy(self)
        twin._model = model
        return twin

    def boxes(self) -> list[Box]:
        """The parts that each get a vector: the whole, then overlapping grids up to tiles × tiles."""
        boxes = [WHOLE]
        for across in range(2, self.tiles + 1):
            side = 2 / (across + 1)
            starts = [step * side / 2 for step in range(across)]
            boxes += [(left, top, side, side) for top in starts for left in starts]
        return boxes

    def supplied_width(self) -> int | None:
        """For an extractor that reads no pictures: the length of the vectors that users supply."""
        return None

    def from_text(self, text: str) -> ArrayLike:
        """Optional: the vector of a picture that the words describe."""
        raise NotImplementedError

    def from_palette(self, palette: Palette) -> ArrayLike:
        """Optional: the vector of a picture in these colours."""
        raise NotImplementedError

    def to_palette(self, vector: Array) -> Palette:
        """Optional: the dominant colours that a vector records, largest first."""
        raise NotImplementedError

    def can(self, method: str) -> bool:
        """Whether the extractor has one of the optional methods."""
        return getattr(type(self), method) is not getattr(Extractor, method)
