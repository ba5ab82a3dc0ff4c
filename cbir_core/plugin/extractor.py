"""Extractors: from a picture to the values that are stored for it."""

from __future__ import annotations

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
    """Turns a picture into the values that the catalog stores for it. A subclass needs only `name` and `extract`.

    Annotated fields of a subclass are its parameters. An extractor must be deterministic: a catalog runs it on a fixed
    probe picture, and raises `StaleError` if the values have changed since they were stored.

    Attributes:
        name: The name that a scheme's spec uses.
        revision: A number to raise whenever the same picture would give other values. Stored values are then stale
            until `cbir scheme refresh` extracts them again.
        metric: The spec of the metric that compares its vectors, unless a scheme names another. By default "l2".
        heavy: Set this for a model that should be loaded only once, and load it on first use. When images are added,
            it then runs only in the main process, and `extract_batch` gets the pictures of up to 16 images at once.
        varies_with: What changes the values: "light", "pose" (turning, mirroring or scaling the picture), both as by
            default, or neither. Features that ignore pose are used to find turned copies.
        stored_as: The dtype in which the values are stored: any float, integer or bool type, and float32 by default.
            Packed bits go with the metric `hamming`.
        ragged: Set this if `extract` returns a matrix with any number of rows. The feature then has no distance, takes
            neither a weight nor tiles, and is for indexes and stages to read.
        picture_size: The longest side of the pictures that it gets, in pixels. A smaller original is not enlarged.
            With None, the default, it is the catalog's size.
        fit_images: The most images that `fit` learns from, 256 by default.
        tiles: A parameter of every extractor, from 1 to 4. Above 1, parts of the picture get vectors too: see `boxes`.
    """

    _kind = "extractors"
    metric: str = "l2"
    heavy: ClassVar[bool] = False
    varies_with: ClassVar[tuple[str, ...]] = ("light", "pose")
    stored_as: ClassVar[DTypeLike] = np.float32
    ragged: ClassVar[bool] = False
    picture_size: ClassVar[int | None] = None
    fit_images: ClassVar[int] = 256
    _model: Model | None = None

    tiles: Annotated[int, Range(1, 4)] = 1

    def extract(self, picture: Picture) -> ArrayLike:
        """Compute the values of one picture.

        If this raises, or returns values that break the rules below, `add` reports the image as skipped and stores no
        values of this feature for it. For a query or the probe picture, the caller gets a `PluginError`, or the
        `CbirError` that you raised.

        Args:
            picture: An upright sRGB picture of any size from 1×1. It may be one tile of an image.

        Returns:
            A (width,) vector, or if `ragged` an (n, width) matrix of 0 to 65,536 rows, which is (0, width) where
            nothing is found. The width is from 1 to 65,536, and depends on the parameters alone. The values must be
            finite and within ±1e15, and an integer or bool `stored_as` must hold them exactly.
        """
        raise NotImplementedError

    def extract_batch(self, pictures: Sequence[Picture]) -> Sequence[ArrayLike] | Array:
        """Return what `extract` gives for each of `pictures`, in order. Override this where a batch is faster.

        Images and queries are extracted through this method. It gets the tiles of one image, or of many if the
        extractor is `heavy`. If a batch of many images fails, each is tried again alone.
        """
        return [self.extract(picture) for picture in pictures]

    def extract_parts(self, pictures: Sequence[Picture]) -> Sequence[ArrayLike] | Array:
        """Return a vector for each of `pictures`, which are parts of a query. By default it calls `extract_batch`.

        Override this if the parts need less work than a stored picture does. The vectors are compared with those of
        `extract`, and must keep the same rules.
        """
        return self.extract_batch(pictures)

    def extract_exactly(self, picture: Picture) -> ArrayLike:
        """Return the exact (width,) vector of `picture` that `extract` approximates. This method is optional.

        Define it where `extract` gives slightly different values on different machines, as a model with 8-bit weights
        does. It is called only for the probe picture, by which a catalog checks that the extractor is unchanged.
        """
        raise NotImplementedError

    def training_data(self, picture: Picture) -> ArrayLike:
        """Return an array of what `fit` needs to know of `picture`, such as some local descriptors.

        Define it together with `fit`. An image for which it raises is left out of the fitting.
        """
        raise NotImplementedError

    def fit(self, data: Sequence[Array]) -> Model:
        """Learn a model from the collection. This method is optional, and needs `training_data`.

        The catalog stores the model, and `extract` reads it as `self.fitted`. Nothing else that `fit` sets is kept.
        Until the model has seen `fit_images` images, it is fitted and every image is extracted again each time the
        catalog doubles, unless files are offline. An exception or a malformed model ends the command with a
        `PluginError`.

        Args:
            data: The `training_data` of from 1 to `fit_images` images. It must be able to learn from any single one.

        Returns:
            Arrays of numbers, none of them empty, under names that are Python identifiers.
        """
        raise NotImplementedError

    @property
    def fitted(self) -> Model:
        """The model that `fit` returned, for `extract` to use. Before there is one, it raises `AssertionError`."""
        assert self._model is not None, "it has not been fitted"
        return self._model

    def with_model(self, model: Model | None) -> Self:
        """Return a copy of this extractor whose `fitted` is `model`, as a test needs. None returns the extractor."""
        if model is None:
            return self
        twin = copy.copy(self)
        twin._model = model
        return twin

    def boxes(self) -> list[Box]:
        """Return the parts of a picture that each get a vector. An override must put the whole picture first.

        Each is left, top, width and height, as shares of the picture from 0 to 1. By default the whole is followed by
        grids of 2×2 up to `tiles` × `tiles` boxes that overlap by half, which makes 1, 5, 14 or 30 boxes. The tiled
        features of a scheme must all have the same boxes.
        """
        boxes = [WHOLE]
        for across in range(2, self.tiles + 1):
            side = 2 / (across + 1)
            starts = [step * side / 2 for step in range(across)]
            boxes += [(left, top, side, side) for top in starts for left in starts]
        return boxes

    def supplied_width(self) -> int | None:
        """Return None, or the length of the vectors that users supply if it reads no pictures, as with `vector`."""
        return None

    def from_text(self, text: str) -> ArrayLike:
        """Return the (width,) vector that a picture of what `text` describes would have. This method is optional.

        It makes `--text` and tagging by words work. An exception, or a vector that breaks the rules of `extract`, fails
        the search with a `PluginError`. Raise `UsageError` to refuse a text with a message of your own.
        """
        raise NotImplementedError

    def from_palette(self, palette: Palette) -> ArrayLike:
        """Return the (width,) vector that a picture in the colours of `palette` would have. This method is optional.

        It makes `--colors` work. The palette is a list of ((red, green, blue), share), in sRGB from 0 to 255, with
        shares that sum to 1. Errors are treated as in `from_text`.
        """
        raise NotImplementedError

    def to_palette(self, vector: Array) -> Palette:
        """Return the dominant colours that a stored (width,) `vector` records. This method is optional.

        The result is a list of ((red, green, blue), share), in integers from 0 to 255, with the largest share first.
        The first feature of a scheme that has this method gives hits their `colors`.
        """
        raise NotImplementedError

    def can(self, method: str) -> bool:
        """Return whether the extractor overrides the method whose name is `method`, such as "fit" or "from_text"."""
        return getattr(type(self), method) is not getattr(Extractor, method)
