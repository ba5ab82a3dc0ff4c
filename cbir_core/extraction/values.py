"""Calls extractors, and checks what they return."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import PluginError
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import blame

MOST_DIMENSIONS = MOST_ROWS = 65_536
LARGEST_VALUE = 1e15  # squares and their sums must fit in float32


def extract(
    extractor: Extractor, pictures: Sequence[Picture], width: int | None = None, as_parts: bool = False
) -> Array:
    """(pictures, width), of an extractor that is not ragged."""
    method = extractor.extract_parts if as_parts else extractor.extract_batch
    return checked(extractor, lambda: [np.ravel(each) for each in method(pictures)], len(pictures), width)


def extract_images(extractor: Extractor, images: Sequence[Sequence[Picture]], width: int | None = None) -> list[Array]:
    """For each image, given as its tiles: (tiles, width), or (any number, width) if the extractor is ragged."""
    pictures = [tile for tiles in images for tile in tiles]
    if not extractor.ragged:
        return np.split(extract(extractor, pictures, width), len(images))
    with blame(extractor.name), np.errstate(all="ignore"):
        matrices = [np.asarray(each) for each, _ in zip(extractor.extract_batch(pictures), pictures, strict=True)]
    if any(each.ndim != 2 or len(each) > MOST_ROWS for each in matrices):
        raise PluginError(f"The ragged plugin '{extractor.name}' must return a matrix of 0 to {MOST_ROWS} rows.")
    return [checked(extractor, each.view, len(each), width) for each in matrices]


def checked(extractor: Extractor, call: Callable[[], Any], count: int, width: int | None) -> Array:
    """What the call returns, as (count, width) in the type that the extractor stores."""
    with blame(extractor.name), np.errstate(all="ignore"):
        given = np.asarray(call())
        given = given.reshape(count, -1) if count else given
        values = given.astype(extractor.stored_as)
    if not 0 < values.shape[1] <= MOST_DIMENSIONS or width not in (None, values.shape[1]):
        expected = width or f"1 to {MOST_DIMENSIONS}"
        raise PluginError(f"The plugin '{extractor.name}' returned {values.shape[1]} values, not {expected}.")
    if values.dtype.kind not in "fiub" or (values.dtype.kind != "f" and not np.array_equal(given, values)):
        raise PluginError(f"The plugin '{extractor.name}' returned values that {values.dtype} cannot hold.")
    if not is_usable(values):
        raise PluginError(f"The plugin '{extractor.name}' returned NaN, or values beyond ±{LARGEST_VALUE:g}.")
    return values


def is_usable(values: Array) -> bool:
    if values.dtype.kind != "f":
        return True
    extremes = values if values.size < 10_000 else [values.min(), values.max()]  # a large array is not copied
    return float(np.abs(extremes).max(initial=0)) <= LARGEST_VALUE
