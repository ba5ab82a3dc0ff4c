"""Vectors made elsewhere, attached to catalogued images or stored under names."""

import hashlib
import os
from collections.abc import Mapping, Sequence

import numpy as np
import xxhash
from numpy.typing import ArrayLike

from cbir_core.arrays import Array
from cbir_core.collection.features import Status, StoredFeature
from cbir_core.collection.images import NEW, NO_ROOT, Images, State
from cbir_core.collection.references import Reference, find_rows
from cbir_core.collection.report import Report
from cbir_core.errors import UsageError, unknown
from cbir_core.extraction.values import LARGEST_VALUE, is_usable
from cbir_core.store.store import Store

Vectors = ArrayLike | Mapping[str, ArrayLike]
"""For a scheme of one feature, its values; otherwise the values of each feature by name."""


def by_feature(vectors: Vectors, features: Mapping[str, StoredFeature], needed: Sequence[str]) -> dict[str, Array]:
    """As checked arrays of the stored type, whose last axis is the feature's width."""
    if not isinstance(vectors, Mapping):
        vectors = dict.fromkeys(needed[:1], vectors)
    if lacking := [name for name in needed if name not in vectors]:
        raise UsageError(f"This scheme needs vectors for {', '.join(lacking)} too: pass a dict by feature name.")
    arrays = {}
    for name, values in vectors.items():
        if name not in features or features[name].ragged:
            raise unknown("feature", name, (key for key, feature in features.items() if not feature.ragged))
        try:
            array = np.asarray(values)
            array = array if array.dtype.kind in "fiub" else array.astype(np.float64)
        except (TypeError, ValueError):
            raise UsageError(f"The vectors for '{name}' are not an array of numbers.") from None
        if array.shape[-1:] != (features[name].width,):
            raise UsageError(
                f"The feature '{name}' has {features[name].width} values a vector, not shape {array.shape}."
            )
        if (stored := array).dtype != features[name].vectors.dtype:
            with np.errstate(all="ignore"):
                stored = array.astype(features[name].vectors.dtype)
        if stored.dtype.kind != "f" and not np.array_equal(stored, array):
            raise UsageError(f"The vectors for '{name}' hold values that {stored.dtype} cannot.")
        if not is_usable(stored):
            raise UsageError(f"The vectors for '{name}' hold NaN, or values beyond ±{LARGEST_VALUE:g}.")
        arrays[name] = stored
    return arrays


def add_vectors(store: Store, keys: Sequence[Reference], matrices: Mapping[StoredFeature, Array]) -> Report:
    """Inside a transaction. A key that stands for an image, or is a known name, gets the new vectors."""
    for feature, matrix in matrices.items():
        if matrix.ndim < 2 or len(matrix) != len(keys) or matrix.size != len(keys) * feature.tiles * feature.width:
            raise UsageError(f"There are {len(keys)} names, but the vectors have the shape {matrix.shape}.")
    images = Images.of(store)
    rows = find_rows(images, keys)
    new = rows == NEW
    fresh = [os.fspath(key) for key, is_new in zip(keys, new, strict=True) if is_new]  # type: ignore[arg-type]
    if len(set(fresh)) + len(np.unique(rows[~new])) < len(keys):
        raise UsageError("Each vector needs a name of its own.")
    attached = images.root[rows[~new]] != NO_ROOT
    if attached.any() and fresh:
        raise UsageError(f"'{fresh[0]}' is not an image in this catalog, as others of these are.\nAdd it first.")
    if attached.any() and not all(feature.is_supplied for feature in matrices):
        raise UsageError("The features of images are extracted: give vectors only for those made elsewhere.")
    changed = new.copy()
    for feature, matrix in matrices.items():
        changed[~new] |= _differs(feature, rows[~new], matrix[~new])
    rows[new] = images.new_rows(len(fresh))
    images.name(rows[new], fresh)
    images.set(rows[new], state=State.PRESENT)
    images.set_digests(rows[new], [hashlib.sha256(os.fsencode(name)).digest() for name in fresh])
    versions = images.get("version", rows[changed])
    for feature, matrix in matrices.items():
        values = matrix if changed.all() else matrix[changed]
        feature.write(rows[changed], values)
        pairs = zip(values, versions.tolist(), strict=True)
        versions = np.fromiter((xxhash.xxh32_intdigest(row.tobytes(), seed) for row, seed in pairs), np.uint32) | 1
    images.set(rows[changed], version=versions)
    return Report(added=len(fresh), updated=int((changed & ~new).sum()), unchanged=int((~changed).sum()))


def _differs(feature: StoredFeature, rows: Array, matrix: Array) -> Array:
    differs = feature.status[rows] != Status.DONE
    stored = feature.vectors[rows[~differs]]
    differs[~differs] = (stored != matrix[~differs].reshape(stored.shape)).any(axis=(1, 2))
    return differs
