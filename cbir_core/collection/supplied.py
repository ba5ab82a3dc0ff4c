"""Vectors made elsewhere, stored under names."""

import hashlib
import os
from collections.abc import Mapping, Sequence

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from cbir_core.arrays import Array
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.collection.images import Images, State
from cbir_core.collection.report import Report
from cbir_core.errors import UsageError, unknown
from cbir_core.extraction.vectors import LARGEST_VALUE, is_usable
from cbir_core.store.store import Store

Vectors = ArrayLike | Mapping[str, ArrayLike]
"""For a scheme of one feature, its values; otherwise the values of each feature by name."""


def by_feature(vectors: Vectors, features: Mapping[str, StoredFeature], needed: Sequence[str]) -> dict[str, Array]:
    """As checked float32 arrays whose last axis is the feature's width."""
    if not isinstance(vectors, Mapping):
        vectors = dict.fromkeys(needed[:1], vectors)
    if lacking := [name for name in needed if name not in vectors]:
        raise UsageError(f"This scheme needs vectors for {', '.join(lacking)} too: pass a dict by feature name.")
    arrays = {}
    for name, values in vectors.items():
        if name not in features:
            raise unknown("feature", name, features)
        try:
            array = np.asarray(values)
            array = array if array.dtype.kind == "f" else array.astype(np.float64)
        except (TypeError, ValueError):
            raise UsageError(f"The vectors for '{name}' are not an array of numbers.") from None
        if array.shape[-1:] != (features[name].width,):
            raise UsageError(
                f"The feature '{name}' has {features[name].width} values a vector, not shape {array.shape}."
            )
        if not is_usable(array):
            raise UsageError(f"The vectors for '{name}' hold NaN, or values beyond ±{LARGEST_VALUE:g}.")
        arrays[name] = array.astype(np.float32, copy=False)
    return arrays


def add_vectors(store: Store, names: Sequence[str], matrices: Mapping[StoredFeature, Array]) -> Report:
    """Inside a transaction. A name that is known gets the new vectors."""
    if not all(names) or len(set(names)) < len(names):
        raise UsageError("Each vector needs a name of its own.")
    for feature, matrix in matrices.items():
        if matrix.ndim < 2 or len(matrix) != len(names) or matrix.size != len(names) * feature.tiles * feature.width:
            raise UsageError(f"There are {len(names)} names, but the vectors have the shape {matrix.shape}.")
    images = Images.of(store)
    known = images.find(names)
    ids = np.array([known.get(name, -1) for name in names], int)
    new = ids < 0
    if (images.root[ids[~new]] >= 0).any():
        raise UsageError("One of the names is the path of an image in this catalog.")
    changed = new.copy()
    for feature, matrix in matrices.items():
        changed[~new] |= _differs(feature, ids[~new], matrix[~new])
    ids[new] = images.new_rows(int(new.sum()))
    fresh = [name for name, is_new in zip(names, new, strict=True) if is_new]
    images.name(ids[new], fresh)
    images.set(ids[new], state=State.PRESENT)
    images.set_digests(ids[new], [hashlib.sha256(os.fsencode(name)).digest() for name in fresh])
    editions = images.get("edition", ids[changed])
    for feature, matrix in matrices.items():
        rows = matrix if changed.all() else matrix[changed]
        feature.write(ids[changed], rows)
        hashes = (
            xxhash.xxh32_intdigest(row.tobytes(), seed) for row, seed in zip(rows, editions.tolist(), strict=True)
        )
        editions = np.fromiter(hashes, np.uint32, len(rows)) | 1
    images.set(ids[changed], edition=editions)
    return Report(added=len(fresh), updated=int((changed & ~new).sum()), unchanged=int((~changed).sum()))


def _differs(feature: StoredFeature, ids: Array, matrix: Array) -> Array:
    differs = feature.status[ids] != Status.DONE
    stored = feature.vectors[ids[~differs]]
    differs[~differs] = (stored != matrix[~differs].reshape(stored.shape)).any(axis=(1, 2))
    return differs
