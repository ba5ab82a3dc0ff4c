"""Brings embeddings that were made elsewhere into an evaluation."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbir_core.catalog import Catalog
from cbir_core.collection.paths import StrPath
from cbir_core.collection.report import Report
from cbir_core.errors import CbirError, UsageError, describe
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.scheme import parse_scheme


def add_images(catalog: Catalog, folder: str, vectors: StrPath | Mapping[str, Any] | None, jobs: int | None) -> Report:
    """Add the folder, and attach the vectors that the schemes need. Paths may be relative to the folder."""
    supplied = {
        scheme["name"]: [
            feature.name
            for feature in parse_scheme(scheme["spec"], catalog.registry).features
            if Extractor.installed(catalog.registry, feature.extractor).supplied_width()
        ]
        for scheme in catalog.schemes()
    }
    arrays = _arrays(vectors)
    for name in {"paths"}.union(*supplied.values()) - arrays.keys() if vectors or any(supplied.values()) else ():
        raise UsageError(
            f"The vectors lack '{name}'.\nGive --vectors a .npz with 'paths' and a matrix for each feature."
        )
    report = catalog.add([folder], jobs=jobs)
    paths = [os.path.join(folder, os.fsdecode(path)) for path in arrays.get("paths", ())]
    paths = [
        path if os.path.exists(path) else given for path, given in zip(paths, arrays.get("paths", ()), strict=True)
    ]
    for scheme, names in supplied.items():
        if names:
            catalog.vectors(paths, scheme=scheme)  # which refuses a path that is not one of the images
            catalog.add_vectors(paths, {name: arrays[name] for name in names}, scheme=scheme)
    return report


def _arrays(vectors: StrPath | Mapping[str, Any] | None) -> dict[str, Any]:
    if vectors is None or isinstance(vectors, Mapping):
        return dict(vectors or {})
    try:
        with np.load(vectors) as archive:
            return dict(archive)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise CbirError(f"Cannot read {vectors} as a .npz of plain arrays: {describe(error)}") from error
