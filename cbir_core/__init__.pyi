from .app.watching.loop import watch as watch
from .arrays import (
    NO_ROWS as NO_ROWS,
    Array as Array,
    blocks as blocks,
    distinct_rows as distinct_rows,
    euclidean_table as euclidean_table,
    groups as groups,
    leading_axes as leading_axes,
    sample as sample,
    smallest as smallest,
    squared_norms as squared_norms,
)
from .catalog import DEFAULT_WAIT as DEFAULT_WAIT, Catalog as Catalog
from .collection.entries import Entries as Entries, Entry as Entry, Fields as Fields
from .collection.references import Held as Held
from .collection.report import Report as Report, Skipped as Skipped
from .collection.roots import Root as Root, Roots as Roots
from .duplicates.matches import Match as Match, Matches as Matches
from .duplicates.members import Duplicate as Duplicate, Group as Group, Groups as Groups
from .duplicates.tidying import Tidying as Tidying
from .errors import (
    CatalogError as CatalogError,
    CbirError as CbirError,
    DamagedError as DamagedError,
    ImageError as ImageError,
    LockTimeoutError as LockTimeoutError,
    PluginError as PluginError,
    StaleError as StaleError,
    UsageError as UsageError,
    require as require,
)
from .extraction.workers import usable_cores as usable_cores
from .extraction.workforce import DEFAULT_TIMEOUT as DEFAULT_TIMEOUT, Workforce as Workforce
from .federation.catalogs import Catalogs as Catalogs
from .fields.conditions import (
    Among as Among,
    Condition as Condition,
    Mentioning as Mentioning,
    Under as Under,
    conditions_among as conditions_among,
)
from .fields.entering import entries_in_words as entries_in_words
from .fields.exporting import ExportReport as ExportReport
from .fields.importing import ImportReport as ImportReport
from .fields.names import COLOR as COLOR, FACTS as FACTS, METADATA as METADATA, field_name as field_name, fold as fold
from .fields.values import DERIVED as DERIVED
from .history import Change as Change
from .images.color_names import COLOR_FAMILIES as COLOR_FAMILIES
from .images.decode import Region as Region, own_the_process as own_the_process
from .images.files import Page as Page, Stamp as Stamp, stamp_of as stamp_of, with_page as with_page
from .images.formats import formats as formats
from .images.palettes import palette_of as palette_of
from .images.render import Decoded as Decoded
from .lazy import cached_property as cached_property
from .observer import Observer as Observer
from .plugin.base import Preset as Preset, describe_plugins as describe_plugins
from .plugin.dataset import (
    Backlog as Backlog,
    Dataset as Dataset,
    FeatureInfo as FeatureInfo,
    Memo as Memo,
    Storage as Storage,
    StoredArray as StoredArray,
)
from .plugin.decoder import (
    MOST_PAGES as MOST_PAGES,
    Decoder as Decoder,
    Facts as Facts,
    Raster as Raster,
    Wanted as Wanted,
)
from .plugin.extractor import Extractor as Extractor, Model as Model, Palette as Palette
from .plugin.hooks import hookimpl as hookimpl
from .plugin.index import (
    Bounds as Bounds,
    Candidates as Candidates,
    Clusters as Clusters,
    Index as Index,
    Itinerary as Itinerary,
    Node as Node,
    Pairs as Pairs,
    QueryBounds as QueryBounds,
    Term as Term,
)
from .plugin.metric import Metric as Metric, Space as Space, Statistics as Statistics
from .plugin.parameters import Range as Range
from .plugin.picture import (
    DEFAULT_SIZE as DEFAULT_SIZE,
    PREVIEW_QUALITY as PREVIEW_QUALITY,
    PREVIEW_SIZE as PREVIEW_SIZE,
    THUMBNAIL_SIZE as THUMBNAIL_SIZE,
    WHOLE as WHOLE,
    Box as Box,
    Channel as Channel,
    ColorSpace as ColorSpace,
    Picture as Picture,
    overlap as overlap,
)
from .plugin.registry import Registry as Registry, load_registry as load_registry
from .plugin.scaffold import write_package as write_package
from .plugin.scheme import STAGE_KINDS as STAGE_KINDS
from .plugin.shortlist import Description as Description, Shortlist as Shortlist
from .plugin.stages import Question as Question, Reranker as Reranker, Stage as Stage, Variant as Variant
from .plugin.strategy import Batch as Batch, Found as Found, Strategy as Strategy
from .plugin.surround import surround as surround
from .plugin.view import Query as Query, View as View
from .search.clusters import Cluster as Cluster
from .search.hits import LEVELS as LEVELS, Hit as Hit, Hits as Hits, Ranking as Ranking
from .search.pixels import (
    UntrustedFile as UntrustedFile,
    colors_in as colors_in,
    query_timeout as query_timeout,
    read_pixels as read_pixels,
    thumbnail_of as thumbnail_of,
)
from .search.request import Request as Request
from .spans import Span as Span, iso_boxes as iso_boxes, photoshop_resources as photoshop_resources
from .store.cache import DEFAULT_BUDGET as DEFAULT_BUDGET
from .tagging.suggesting import Suggestion as Suggestion, Suggestions as Suggestions
from .version import __version__ as __version__
