"""Turns whatever a user shows us into raw vectors."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.collection.features import Status
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.paths import nonempty
from cbir_core.collection.places import Places
from cbir_core.collection.supplied import by_feature
from cbir_core.errors import ImageError, NotCoveredError, UsageError, describe
from cbir_core.extraction.vectors import extract
from cbir_core.images.decode import Region, decode
from cbir_core.images.files import digest_of, stamp_of, steady
from cbir_core.images.picture import Picture
from cbir_core.index.index import Index
from cbir_core.plugin.base import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.search.request import Example
from cbir_core.search.retakes import retakes


class Sample(NamedTuple):
    vectors: dict[str, Array]
    """Raw, by feature. A matrix holds alternatives."""
    digest: bytes | None = None


def known_sample(index: Index, example: Example, features: Sequence[str], pixels_needed: bool) -> Sample | None:
    """The sample, if no image has to be decoded for it."""
    if isinstance(example, np.ndarray) and example.ndim == 1:
        vectors: Any = example
    elif isinstance(example, str | os.PathLike | int | np.integer):
        id = _stored_id(index, example, features, pixels_needed)
        return None if id is None else stored_sample(index, id, features)
    elif isinstance(example, Mapping | list | tuple):
        vectors = example
    else:
        return None
    if pixels_needed:
        raise UsageError("--region and --photo need an image, not a vector.")
    arrays = by_feature(vectors, index.features, features)
    if any(array.ndim != 1 for array in arrays.values()):
        raise UsageError("A query is one vector: use search_many for several.")
    return Sample(arrays)


def stored_sample(index: Index, id: int, features: Sequence[str]) -> Sample:
    images = Images.of(index.store)
    if not all(index.features[name].status[id] == Status.DONE for name in features):
        path = images.paths(np.array([id]))[0]
        raise NotCoveredError(f"The scheme '{index.name}' does not cover {path} yet.\nRun `cbir sync`.")
    vectors = {name: index.features[name].vectors.peek(id)[0] for name in features}
    return Sample(vectors, images.get("sha256", np.array(id)).tobytes())


def file_of(index: Index, example: Example) -> Example:
    """An id as its image's path; anything else as it is."""
    if isinstance(example, int | np.integer):
        return Images.of(index.store).paths(np.array([example]))[0]
    return example


def _stored_id(index: Index, example: Any, features: Sequence[str], pixels_needed: bool) -> int | None:
    images = Images.of(index.store)
    if isinstance(example, int | np.integer):
        images.checked([int(example)])
        return None if pixels_needed else int(example)
    name = nonempty(example)
    extractors = [index.features[feature].extractor(index.registry) for feature in features]
    reachable = os.path.exists(name) and not any(extractor.supplied_width() for extractor in extractors)
    # A file is extracted afresh, unless that would load a model.
    if pixels_needed or (reachable and not any(extractor.heavy for extractor in extractors)):
        return None
    names = [name, *Places(images.roots).names(name)]
    known = images.find(names)
    id = next((known[each] for each in names if each in known), None)
    if id is None or images.state[id] not in (State.PRESENT, State.MISSING):
        return None
    if reachable and images.root[id] != NO_ROOT:
        unchanged = list(stamp_of(name)) == images.get("stamp", np.array(id)).tolist()
        return id if unchanged and all(index.has(feature)[id] for feature in features) else None
    return id


class Reader(NamedTuple):
    """Extracts a query image outside any lock."""

    registry: Registry
    size: int
    extractors: dict[str, tuple[Extractor, int]]
    """With the width of the stored vectors."""

    @classmethod
    def of(cls, index: Index, features: Sequence[str]) -> "Reader":
        extractors = {}
        for name in features:
            feature = index.features[name]
            feature.verified(index.registry)
            extractors[name] = feature.extractor(index.registry), feature.width
        return cls(index.registry, index.store.manifest["size"], extractors)

    def sample(self, example: Any, region: Region | None = None, photo: bool = False) -> Sample:
        if any(extractor.supplied_width() for extractor, _ in self.extractors.values()):
            raise UsageError("This scheme holds vectors made elsewhere: search it with a vector or a stored name.")
        rgb, digest = read_pixels(example, self.size, region)
        picture = Picture(rgb, self.registry)
        vectors = {}
        for name, (extractor, width) in self.extractors.items():
            matrix = extract(extractor, retakes(picture, extractor.varies_with) if photo else [picture], width)
            vectors[name] = matrix if len(matrix) > 1 else matrix[0]
        return Sample(vectors, digest)


def read_pixels(example: Any, size: int, region: Region | None = None) -> tuple[Array, bytes]:
    """The pixels of a path, an open file, a PIL image or an array, and a digest of its content."""
    is_path = isinstance(example, str | os.PathLike)
    if isinstance(example, np.ndarray):
        shaped = example.ndim == 2 or (example.ndim == 3 and example.shape[2] in (3, 4))
        if example.dtype != np.uint8 or not shaped or not example.size:
            raise UsageError(f"An image array is height × width × 3 of uint8, not {example.shape} of {example.dtype}.")
        example = Image.fromarray(example)
    if isinstance(example, Image.Image):
        rgb = decode(example, size, region).rgb
        return rgb, hashlib.sha256(rgb.tobytes()).digest()
    if not is_path and not hasattr(example, "read"):
        raise UsageError(f"Cannot search with a {type(example).__name__}: give a path, an image or a vector.")
    try:
        if not is_path:
            return decode(example, size, region).rgb, digest_of(example)
        with steady(example) as (file, _, digest):
            return decode(file, size, region).rgb, digest
    except (ImageError, OSError) as error:
        raise ImageError(f"Cannot read {os.fspath(example) if is_path else 'the image'}: {describe(error)}.") from error
