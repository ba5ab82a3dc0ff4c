"""Content-based image retrieval. Everything that programs and plugins need is exported here."""

import importlib
from typing import TYPE_CHECKING

from cbir_core.arrays import NO_ROWS, Array, blocks, distinct_rows, groups, sample, smallest, squared_norms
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
from cbir_core.lazy import cached_property
from cbir_core.observer import Observer
from cbir_core.plugin.base import Preset
from cbir_core.plugin.batch import Batch, Pairs
from cbir_core.plugin.dataset import Backlog, Dataset, FeatureInfo, Storage, StoredArray
from cbir_core.plugin.decoder import Decoder, Facts, Raster, Wanted
from cbir_core.plugin.extractor import Extractor, Model, Palette
from cbir_core.plugin.hooks import hookimpl
from cbir_core.plugin.index import BatchBounds, Bounds, Clusters, Index, Node, QueryBounds, Term
from cbir_core.plugin.metric import Metric, Statistics
from cbir_core.plugin.parameters import Range
from cbir_core.plugin.picture import Box, Channel, ColorSpace, Picture
from cbir_core.plugin.shortlist import Description, Shortlist
from cbir_core.plugin.space import Space
from cbir_core.plugin.stages import Question, Reranker, Variant
from cbir_core.plugin.strategy import Found, Strategy
from cbir_core.plugin.view import Query, View
from cbir_core.version import __version__

if TYPE_CHECKING:
    from cbir_core.catalog import Catalog
    from cbir_core.collection.images import Entry
    from cbir_core.collection.references import Held
    from cbir_core.duplicates.delivery import Match, Matches
    from cbir_core.duplicates.groups import Duplicate
    from cbir_core.duplicates.tidying import Tidying
    from cbir_core.extraction.workers import usable_cores
    from cbir_core.federation.catalogs import Catalogs
    from cbir_core.history import Change
    from cbir_core.search.clusters import Cluster
    from cbir_core.search.hits import Hit, Hits
    from cbir_core.search.pixels import query_timeout
    from cbir_core.watching import watch
else:
    # These bring HDF5 with them, which a worker process starts faster without.
    _LATE = {
        "Catalog": "catalog",
        "Catalogs": "federation.catalogs",
        "Held": "collection.references",
        "Entry": "collection.images",
        "Duplicate": "duplicates.groups",
        "Tidying": "duplicates.tidying",
        "Change": "history",
        "Match": "duplicates.delivery",
        "Matches": "duplicates.delivery",
        "usable_cores": "extraction.workers",
        "Cluster": "search.clusters",
        "Hit": "search.hits",
        "Hits": "search.hits",
        "query_timeout": "search.pixels",
        "watch": "watching",
    }

    def __getattr__(name: str) -> object:
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATE[name]}"), name)


__all__ = [
    "NO_ROWS",
    "Array",
    "Backlog",
    "Batch",
    "BatchBounds",
    "Bounds",
    "Box",
    "Catalog",
    "CatalogError",
    "Catalogs",
    "CbirError",
    "Change",
    "Channel",
    "Cluster",
    "Clusters",
    "ColorSpace",
    "DamagedError",
    "Dataset",
    "Decoder",
    "Description",
    "Duplicate",
    "Entry",
    "Extractor",
    "Facts",
    "FeatureInfo",
    "Found",
    "Held",
    "Hit",
    "Hits",
    "ImageError",
    "Index",
    "LockTimeoutError",
    "Match",
    "Matches",
    "Metric",
    "Model",
    "Node",
    "Observer",
    "Pairs",
    "Palette",
    "Picture",
    "PluginError",
    "Preset",
    "Query",
    "QueryBounds",
    "Question",
    "Range",
    "Raster",
    "Report",
    "Reranker",
    "Shortlist",
    "Skipped",
    "Space",
    "StaleError",
    "Statistics",
    "Storage",
    "StoredArray",
    "Strategy",
    "Term",
    "Tidying",
    "UsageError",
    "Variant",
    "View",
    "Wanted",
    "__version__",
    "blocks",
    "cached_property",
    "distinct_rows",
    "groups",
    "hookimpl",
    "query_timeout",
    "require",
    "sample",
    "smallest",
    "squared_norms",
    "usable_cores",
    "watch",
]
