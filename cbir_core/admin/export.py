"""Paths and raw vectors as a .npz that loads without pickle."""

import zipfile
from typing import IO

import numpy as np

from cbir_core.arrays import blocks
from cbir_core.collection.images import Images
from cbir_core.index.index import Index
from cbir_core.outputs import VECTORS


def export(index: Index, file: IO[bytes]) -> int:
    """`paths`, and a matrix for each feature that all those images have. Returns how many images."""
    ids = np.flatnonzero(index.covered)
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = VECTORS.end
        with archive.open("paths.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.array(Images.of(index.store).paths(ids), str))
        for name, feature in index.features.items():
            if not index.has(name)[ids].all():
                continue
            shape = (len(ids), *(feature.vectors.shape if feature.tiles > 1 else (feature.width,)))
            with archive.open(f"{'paths-feature' if name == 'paths' else name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
                for block in blocks(len(ids), 4096):
                    member.write(feature.vectors[ids[block]].astype("<f4").tobytes())
                    feature.vectors.release(64 << 20)
    return len(ids)
