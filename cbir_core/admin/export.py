"""Raw vectors as arrays, or as a .npz that loads without pickle."""

import zipfile
from collections.abc import Sequence
from typing import IO

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, Images
from cbir_core.collection.references import Reference, find_rows
from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData
from cbir_core.outputs import VECTORS


def export(data: SchemeData, file: IO[bytes]) -> int:
    """`paths`, `ids`, and a matrix for each feature of fixed length that they all have. Returns how many images."""
    rows, images = np.flatnonzero(data.covered), Images.of(data.store)
    labels = {"paths": np.array(images.paths(rows), str), "ids": images.id[rows]}
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = VECTORS.end
        for name, array in labels.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
        for name, feature in data.stored.items():
            if feature.ragged or not data.has(name)[rows].all():
                continue
            shape = (len(rows), *(feature.vectors.shape if feature.tiles > 1 else (feature.width,)))
            header = {"descr": feature.vectors.dtype.str, "fortran_order": False, "shape": shape}
            with archive.open(f"{name}{'-feature' * (name in labels)}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for block in blocks(len(rows), 4096):
                    member.write(feature.vectors[rows[block]].tobytes())
    return len(rows)


def vectors(data: SchemeData, references: Sequence[Reference] | None) -> tuple[Array, dict[str, Array | list[Array]]]:
    """The ids of these images or of all that are covered, and the values of each feature that they all have."""
    images = Images.of(data.store)
    rows = np.flatnonzero(data.covered) if references is None else find_rows(images, references)
    for at in np.flatnonzero(rows == NEW).tolist():
        raise UsageError(f"{(references or [])[at]} is not in the catalog.")
    found: dict[str, Array | list[Array]] = {}
    for name, feature in data.stored.items():
        if (feature.status[rows] == Status.DONE).all():
            if feature.ragged:
                found[name] = [matrix.copy() for matrix in feature.read(rows)]
            else:
                found[name] = feature.vectors[rows] if feature.tiles > 1 else feature.vectors[rows][:, 0]
    return images.id[rows], found
