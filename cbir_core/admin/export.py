"""Raw vectors as arrays, or as a .npz that loads without pickle."""

import zipfile
from collections.abc import Callable, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from cbir_core.arrays import Array, blocks
from cbir_core.collection.features import Status
from cbir_core.collection.images import NEW, Images
from cbir_core.collection.references import Reference, find_rows
from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData
from cbir_core.outputs import VECTORS

_BLOCK = 4096


def export(data: SchemeData, file: IO[bytes]) -> int:
    """`paths`, `ids`, and a matrix for each feature of fixed length that they all have. Returns how many images."""
    rows, images = np.flatnonzero(data.covered), Images.of(data.store)
    longest = max((max(map(len, images.paths(rows[block]))) for block in blocks(len(rows), _BLOCK)), default=1)
    with zipfile.ZipFile(file, "w") as archive:

        def write(name: str, dtype: DTypeLike, shape: tuple[int, ...], read: Callable[[Array], Any]) -> None:
            header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (len(rows), *shape)}
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for block in blocks(len(rows), _BLOCK):
                    member.write(np.asarray(read(rows[block]), dtype).tobytes())

        archive.comment = VECTORS.end
        write("paths", f"U{longest}", (), images.paths)
        write("ids", np.int64, (), images.id.__getitem__)
        for name, feature in data.stored.items():
            if not feature.ragged and data.has(name)[rows].all():
                shape = feature.vectors.shape if feature.tiles > 1 else (feature.width,)
                label = name + "-feature" * (name in ("paths", "ids"))
                write(label, feature.vectors.dtype, shape, feature.vectors.__getitem__)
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
