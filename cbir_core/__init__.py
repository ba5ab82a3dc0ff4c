"""Content-based image retrieval. Everything that programs and plugins need is exported here."""

import importlib
from typing import TYPE_CHECKING

from cbir_core.arrays import Array, distinct_rows
from cbir_core.collection.report import Report, Skipped
from cbir_core.errors import (
    CatalogError,
    CbirError,
    DamagedError,
    ImageError,
    LockTimeoutError,
    PluginError,
    StaleError,
    UsageError,
    require,
)
from cbir_core.images.picture import Picture
from cbir_core.observer import Observer
from cbir_core.plugin.base import Box, Channel, ColorSpace, Extractor, Metric, Palette, Preset, Statistics, Strategy
from cbir_core.plugin.hooks import hookimpl
from cbir_core.plugin.parameters import Range
from cbir_core.search.query import Found, Query
from cbir_core.version import __version__

if TYPE_CHECKING:
    from cbir_core.catalog import Catalog
    from cbir_core.collection.images import Entry
    from cbir_core.index.tree import Node
    from cbir_core.search.clusters import Cluster
    from cbir_core.search.hits import Hit, Hits
    from cbir_core.search.view import View
else:
    # These bring HDF5 with them, which a worker process starts faster without.
    _LATE = {
        "Catalog": "catalog",
        "Entry": "collection.images",
        "Node": "index.tree",
        "Cluster": "search.clusters",
        "Hit": "search.hits",
        "Hits": "search.hits",
        "View": "search.view",
    }

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATE[name]}"), name)


__all__ = [
    "Array",
    "Box",
    "Catalog",
    "CatalogError",
    "CbirError",
    "Channel",
    "Cluster",
    "ColorSpace",
    "DamagedError",
    "Entry",
    "Extractor",
    "Found",
    "Hit",
    "Hits",
    "ImageError",
    "LockTimeoutError",
    "Metric",
    "Node",
    "Observer",
    "Palette",
    "Picture",
    "PluginError",
    "Preset",
    "Query",
    "Range",
    "Report",
    "Skipped",
    "StaleError",
    "Statistics",
    "Strategy",
    "UsageError",
    "View",
    "__version__",
    "distinct_rows",
    "hookimpl",
    "require",
]
