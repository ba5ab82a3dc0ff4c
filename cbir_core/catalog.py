"""The `Catalog`, through which the command line, the web page and Python users all work. See docs/python.md."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cbir_core import history
from cbir_core.admin import export, info, verify
from cbir_core.admin.activity import Activity
from cbir_core.arrays import Array
from cbir_core.collection import marks, supplied
from cbir_core.collection.entries import Entries
from cbir_core.collection.images import LIVING, Fields, Images, State
from cbir_core.collection.references import Held, Reference, as_list, require_rows
from cbir_core.collection.report import Report
from cbir_core.collection.roots import Root
from cbir_core.errors import CatalogError, CbirError, DamagedError, ImageError, UsageError, describe
from cbir_core.extraction.workforce import DEFAULT_TIMEOUT, Workforce
from cbir_core.fields import entering, lookup, values
from cbir_core.fields.conditions import Where, select, selected
from cbir_core.fields.entering import Given
from cbir_core.fields.lookup import summaries
from cbir_core.fields.names import FACTS
from cbir_core.fields.table import FieldTable
from cbir_core.history import Change, Difference, Recording
from cbir_core.images.decode import Region
from cbir_core.index.dataset import Schemes
from cbir_core.index.yardstick import Yardstick
from cbir_core.lazy import cached_property
from cbir_core.observer import Observer
from cbir_core.outputs import BACKUP, VECTORS, check_output, output_file
from cbir_core.paths import StrPath, listed, nonempty, require_some
from cbir_core.plugin.picture import DEFAULT_SIZE, PREVIEW_QUALITY, PREVIEW_SIZE, Picture
from cbir_core.plugin.registry import PluginSource, load_registry
from cbir_core.plugin.scheme import DEFAULT_PRESET
from cbir_core.search import feedback
from cbir_core.search.clusters import Cluster, list_clusters
from cbir_core.search.engine import Engine
from cbir_core.search.hits import Hits, Ranking
from cbir_core.search.pixels import read_pixels
from cbir_core.search.request import ExampleLike, Queries, Request, Searchable, or_raise
from cbir_core.search.survey import Survey, survey
from cbir_core.store.cache import DEFAULT_BUDGET
from cbir_core.store.store import Store

if TYPE_CHECKING:  # a search starts sooner without these
    from cbir_core.duplicates.matches import Matches
    from cbir_core.duplicates.members import Duplicate, Groups
    from cbir_core.duplicates.tidying import Tidying
    from cbir_core.fields.exporting import ExportReport
    from cbir_core.fields.importing import ImportReport
    from cbir_core.tagging.suggesting import Suggestions
    from cbir_core.writer import Writer

DEFAULT_WAIT = 60.0
_WORKING_SHARE = 4
"""Changes, checks and exports may keep the cache divided by this, beside what searches hold."""
_SIZES = range(16, 8193)


class Catalog(Searchable):
    """One catalog file: a collection of images, with their vectors, indexes, thumbnails and fields.

    Get one from `create` or `open`, and `close` it or use it in a `with` block. Threads may share a catalog, and it
    sees what other processes commit. Every change is saved before its method returns. `len(catalog)` is the number of
    images that are present. A method does what the `cbir` command of the same name does, with the options as keywords.

    Where a method takes an image of the catalog, it is given as its id, its path, an `Entry` or a `Hit`. One page of a
    PDF or TIFF is a `Page`, or a text such as "book.pdf#page=2". A vector that was added without a file goes by its
    name. An id never changes, and is never given to another image.

    `where` is a condition on fields, or a list of conditions that must all hold. A condition is a text such as
    "supplier=acme", "name~tartan" (contains), "price<40" or "taken>=2024-03", or an `Under`, a `Mentioning` or an
    `Among`. "!=" and "!~" negate, and "code=" keeps the images that have no code.

    `scheme` is the name or the spec of one of the catalog's `schemes`. None means the first, unless the method says
    otherwise.

    The constructor takes the arguments that `open` does, but does not yet look at the file. The errors below can come
    from any method, and the methods do not repeat them.

    Attributes:
        path: The absolute path of the catalog's file.
        registry: The `Registry` of the plugins that it uses.

    Raises:
        UsageError: If an id, a scheme or a field in `where` is unknown, a condition is malformed, a path is empty, or
            `jobs` or `timeout` is out of range.
        LockTimeoutError: If another process holds the catalog for longer than `wait` seconds.
        DamagedError: If the file's contents fail their checks.
        CatalogError: If the file is missing, cannot be read or written, or is moved while in use.
        PluginError: If a plugin that is needed is missing or fails.
    """

    def __init__(
        self,
        path: StrPath,
        *,
        plugins: Iterable[PluginSource] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
        cache: int = DEFAULT_BUDGET,
    ) -> None:
        self.path = Path(os.path.realpath(nonempty(path)))
        self.registry = load_registry(plugins)
        self._observer, self._wait = observer or Observer(), wait
        self._store = Store(self.path, wait, self._observer.notice, cache)
        self._schemes = Schemes(self._store, self.registry)
        self._engine = Engine(self._schemes)

    @property
    def _writer(self) -> Writer:
        self._store.refuse_in_snapshot()
        return self._own_writer

    @cached_property
    def _own_writer(self) -> Writer:
        from cbir_core.writer import Writer

        return Writer(self._apart(), self._observer)

    def _apart(self) -> Schemes:
        """A second view of the file, for work that searches should neither wait for nor lose their memory to."""
        budget = self._store.cache.budget // _WORKING_SHARE
        return Schemes(Store(self.path, self._wait, self._observer.notice, budget), self.registry)

    @classmethod
    def open(
        cls,
        path: StrPath,
        *,
        plugins: Iterable[PluginSource] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
        cache: int = DEFAULT_BUDGET,
    ) -> Self:
        """Open an existing catalog.

        Args:
            path: The catalog's file.
            plugins: Python files, plugin classes or `Preset` objects to load beside the installed plugins.
            wait: How many seconds to wait for another process that holds the catalog.
            observer: An `Observer` that receives progress and notices. By default notices go to the `cbir` logger.
            cache: The most bytes of the catalog's arrays to keep in memory. The default is 4 GiB.

        Returns:
            The open catalog.

        Raises:
            CatalogError: If there is no file at `path`, it is not a catalog, or its format is too new.
        """
        catalog = cls(path, plugins=plugins, wait=wait, observer=observer, cache=cache)
        try:
            with catalog._store:
                return catalog
        except BaseException:
            catalog.close()
            raise

    @classmethod
    def create(
        cls,
        path: StrPath,
        scheme: str = DEFAULT_PRESET,
        *,
        size: int = DEFAULT_SIZE,
        exist_ok: bool = False,
        plugins: Iterable[PluginSource] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
        cache: int = DEFAULT_BUDGET,
    ) -> Self:
        """Create an empty catalog and open it. An existing file is never overwritten.

        Args:
            path: The new file, such as "catalog.h5".
            scheme: The first scheme, which searches use by default: the name of a preset, such as "quick", or a spec,
                such as "vector:dim=384,metric=cosine".
            size: The longest side, in pixels, to which images are shrunk before their features are extracted.
            exist_ok: Open the catalog if the file exists already. `scheme` and `size` then have no effect.
            plugins: As for `open`.
            wait: As for `open`.
            observer: As for `open`.
            cache: As for `open`.

        Returns:
            The open catalog.

        Raises:
            UsageError: If `size` is not from 16 to 8192, or `scheme` is neither a preset nor a valid spec.
            CatalogError: If the file exists and `exist_ok` is false.
        """
        if size not in _SIZES:
            raise UsageError(f"The size must be from {_SIZES[0]} to {_SIZES[-1]} pixels, not {size}.")
        options: dict[str, Any] = {"plugins": tuple(plugins), "wait": wait, "observer": observer, "cache": cache}
        with cls(path, **options) as catalog:
            if not (exist_ok and catalog.path.exists()):
                catalog._writer.create(scheme, size, exist_ok)
        return cls.open(path, **options)

    def stop_workers(self) -> None:
        """End the worker processes, which otherwise stay for the next call until `close`."""
        if "_own_writer" in vars(self):
            self._own_writer.close()

    def close(self) -> None:
        """End the worker processes and close the file. Every change has been saved already."""
        self.stop_workers()
        self._schemes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def snapshot(self) -> contextlib.AbstractContextManager[object]:
        """Return a context manager inside which all of this thread's reads see one state of the catalog.

        Writers cannot commit until it ends, so keep it short. The catalog cannot be changed inside it.
        """
        return self._store

    def __len__(self) -> int:
        with self._store:
            return len(Images.of(self._store).having(State.PRESENT))

    # Following the folders

    def add(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        exclude: Sequence[str] = (),
        scheme: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Add image files and folders, extract their features, and update the indexes.

        A folder is scanned with its subfolders, and becomes a root that `sync` revisits. The work is committed as it
        goes, so an interrupted call resumes when it is repeated. A file that cannot be read raises nothing, and is
        listed in the report's `skipped`.

        Args:
            paths: A file or a folder, or several.
            exclude: Globs of files and folders to leave out, such as "*.tif" or "drafts". A glob matches any trailing
                part of a path, in any letter case, and the root remembers it.
            scheme: A preset or a spec to add as a scheme first, if the catalog lacks it.
            jobs: The number of worker processes. By default there is one for each usable core.
            scheduler: The address of a Dask scheduler, such as "tcp://host:8786", whose workers extract instead. They
                must see the images at the same paths.
            timeout: The seconds that one file may take before it is skipped.

        Returns:
            A `Report` of what was added, updated and skipped.

        Raises:
            CbirError: If none of the `paths` exists, or the cluster cannot be reached.
            StaleError: If there are files to read, but plugins have changed so that no scheme can be extracted. Call
                `refresh` first.
        """
        return self._writer.add(listed(paths), listed(exclude), scheme, Workforce(jobs, scheduler, timeout))

    def add_vectors(
        self, names: Iterable[Reference], vectors: supplied.Vectors, *, scheme: str | None = None
    ) -> Report:
        """Attach embeddings that were made elsewhere to catalogued images, or store them under names of their own.

        A name or an image that has a vector already gets the new one. If any input is refused, nothing is written.

        Args:
            names: For each of the n vectors, an image of the catalog or a name. Images and new names cannot be mixed.
            vectors: An (n, dim) array. If the scheme takes several features, a dict of such arrays by feature name.
            scheme: The scheme whose features they are.

        Returns:
            A `Report` that counts the vectors as `added`, `updated` or `unchanged`.

        Raises:
            UsageError: If an array has the wrong shape or holds NaN, a feature is unknown or left out, a name comes
                twice, images and new names are mixed, or an image is given a feature that cbir extracts itself.
        """
        return self._writer.add_vectors(as_list(names), vectors, scheme)

    def sync(
        self,
        *,
        prune: bool = False,
        force: bool = False,
        dry_run: bool = False,
        ready: Callable[[str], bool] | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Bring the catalog up to date with its folders, and with the files that were added one by one.

        It adds new files, reads edited ones again, follows moved ones, and marks deleted ones as missing. A missing
        image is left out of searches, and returns if its file does. Nothing changes under a folder that is offline.

        Args:
            prune: Also forget the missing images.
            force: Prune even if that forgets more than a tenth of the catalog, or loses entered fields.
            dry_run: Report what would happen, and change nothing.
            ready: A function that is called with the path of each file that has new content. If it returns False, that
                file is left for a later sync.
            jobs: As for `add`.
            scheduler: As for `add`.
            timeout: As for `add`.

        Returns:
            A `Report` of what changed.

        Raises:
            CbirError: If pruning needs `force`, or the cluster cannot be reached.
            StaleError: As for `add`.
        """
        return self._writer.sync(prune, force, dry_run, ready, Workforce(jobs, scheduler, timeout))

    def roots(self) -> list[Root]:
        """Return a `Root` for each folder that was added, and for the folder of each file that was added alone."""
        with self._store:
            return deepcopy(list(Images.of(self._store).roots.values()))

    def remove(self, paths: StrPath | Iterable[StrPath], *, dry_run: bool = False) -> Report:
        """Take images out of the catalog, so that `sync` does not bring them back. No image file is touched.

        `add` or `undo` brings them back.

        Args:
            paths: Files, folders or the names of vectors. One that the catalog lacks is listed in the report's
                `skipped`.
            dry_run: Report what would be removed, and change nothing.

        Returns:
            A `Report`, with the paths in `forgotten` and the fields that go with them in `entered`.
        """
        return self._writer.remove(listed(paths), dry_run)

    def relink(self, old: StrPath, new: StrPath) -> Report:
        """Follow a folder that has moved from the path `old` to the path `new`.

        Images that the catalog already lists under `new` are merged with the moved ones.

        Returns:
            A `Report` that counts the folder's images as `moved`.

        Raises:
            CbirError: If the catalog has nothing under `old`, `new` does not hold the same pictures, or the fields of
                two images to be merged conflict. Nothing is changed then.
        """
        return self._writer.relink(old, new)

    # Schemes

    def schemes(self) -> list[dict[str, Any]]:
        """Describe the catalog's schemes. The first is the one that searches use by default.

        Returns:
            A dict for each scheme, as `cbir scheme list --json` lists them. It has the `name`, the `spec`, the default
            `strategy`, the `weights` by feature, the search options that it `can` serve, how many `images` it can find,
            how many are `uncovered` (without vectors) or `unclustered` (not yet indexed), whether it needs `supplied`
            vectors, the specs of its `indexes`, and the settings and cluster sizes of its `tree`, or None.
        """
        with self._store:
            return [info.describe_scheme(self._schemes[name]) for name in self._store.manifest["schemes"]]

    def add_schemes(
        self,
        specs: Mapping[str, str],
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Add several schemes, and extract the features that they need in one pass over the images.

        Args:
            specs: For each new scheme's name, a preset or a spec. Adding the same scheme again only completes it.
            jobs: As for `add`.
            scheduler: As for `add`.
            timeout: As for `add`.

        Returns:
            A `Report` that counts the images that got a feature as `filled`.

        Raises:
            UsageError: If a spec is invalid, or a name belongs to a different scheme or is not made of letters, digits
                and hyphens.
        """
        return self._writer.add_schemes(specs, Workforce(jobs, scheduler, timeout))

    def add_scheme(
        self,
        name: str,
        spec: str | None = None,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Add one scheme, and extract the features that it needs.

        Args:
            name: The scheme's name. Without a `spec` it names a preset, such as "best", or a scheme of the catalog
                whose extraction is to be completed.
            spec: A preset or a spec, such as "color+vector:dim=8,metric=cosine".
            jobs: As for `add`.
            scheduler: As for `add`.
            timeout: As for `add`.

        Returns:
            A `Report` that counts the images that got a feature as `filled`.

        Raises:
            UsageError: As for `add_schemes`.
        """
        with self._store:
            resuming = spec is None and name in self._store.manifest["schemes"]
        return self.add_schemes(
            {} if resuming else {name: spec or name}, jobs=jobs, scheduler=scheduler, timeout=timeout
        )

    def drop_scheme(self, name: str) -> None:
        """Drop the scheme called `name`, and the features that no other scheme uses.

        Raises:
            UsageError: If there is no such scheme, or it is the only one.
        """
        self._writer.drop_scheme(name)

    def refresh(
        self,
        *,
        force: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Extract again the features whose plugins have changed, and retry the images on which a plugin failed.

        A scheme that is named after a preset also gets the features of weight 0 that the preset has gained since.

        Args:
            force: Extract every feature again, apart from those that hold supplied vectors.
            jobs: As for `add`.
            scheduler: As for `add`.
            timeout: As for `add`.

        Returns:
            A `Report` that counts the images that got a feature as `filled`.

        Raises:
            StaleError: If a stale feature holds vectors from `add_vectors`, which cannot be extracted again.
        """
        return self._writer.refresh(force, Workforce(jobs, scheduler, timeout))

    def reindex(
        self,
        scheme: str | None = None,
        *,
        linkage: str | None = None,
        clusters: int | None = None,
        threshold: float | None = None,
        **parameters: object,
    ) -> None:
        """Refit the distance statistics and rebuild the indexes from the stored vectors.

        Later automatic rebuilds keep the options given here. An option that is left out returns to the scheme's own.

        Args:
            scheme: The scheme to reindex. By default all are.
            linkage: How the cluster tree is built: "ward" (the usual one), "single", "complete", "average", "centroid"
                or "median".
            clusters: The number of mother clusters, which are the top level of the tree.
            threshold: Stop merging clusters at this percentage of the largest distance, from 0 to 100.
            **parameters: Parameters of an index that a plugin provides.

        Raises:
            UsageError: If an option is unknown or out of range, or both `clusters` and `threshold` are given.
        """
        options = {"linkage": linkage, "clusters": clusters, "threshold": threshold} | parameters
        self._writer.reindex(scheme, {key: value for key, value in options.items() if value is not None})

    # Fields

    def set_fields(
        self,
        images: Reference | Iterable[Reference],
        values: Given | None = None,
        *,
        add: Given | None = None,
        remove: Given | None = None,
        dry_run: bool = False,
    ) -> int:
        """Enter field values for some images, as one change that `undo` can take back.

        For example, `catalog.set_fields(hits, {"supplier": "Acme"}, add={"board": "Smith"})`. A value is a text, a
        number, a date or a list of them, and is stored as text. If any input is refused, nothing is written.

        Args:
            images: An image of the catalog, or several. The bare path of a file with several pages means all of them.
            values: The values to set, by field name. None takes an entry back, so that the file's own metadata counts
                again.
            add: The values to add to lists, by field name.
            remove: The values to remove from lists, by field name.
            dry_run: Change nothing, and tell the observer which entries would be overwritten.

        Returns:
            The number of images that changed.

        Raises:
            UsageError: If a field is one of the `FACTS`, a value has another type, a value to add or remove is empty,
                or a field in `remove` is unknown.
            CbirError: If an image is not in the catalog.
        """
        return self._writer.set_fields(as_list(images), entering.edits_of(values, add, remove), dry_run)

    def import_fields(
        self,
        file: StrPath,
        *,
        key: str | None = None,
        sheet: str | None = None,
        header: int | None = None,
        dates: str | None = None,
        decimal: str | None = None,
        text: str | Iterable[str] = (),
        clear_blanks: bool = False,
        dry_run: bool = False,
    ) -> ImportReport:
        """Enter fields from a table in which one column names the images, and each other column is a field.

        The import is one change that `undo` can take back. If the table is refused, nothing is written.

        Args:
            file: A workbook (xlsx, xlsm, xls or ods), or UTF-8 text such as CSV.
            key: The heading or the letter of the column that names the images. By default it is detected.
            sheet: The name of the workbook's sheet. By default it is the visible one that names images.
            header: The number of the row of headings, from 1. By default it is detected.
            dates: The order of a date such as 03/04/2024: "dmy", "mdy" or "ymd".
            decimal: The decimal mark, "point" or "comma", for columns that do not settle it themselves.
            text: The columns to keep as typed, without normalising their numbers and dates.
            clear_blanks: Let an empty cell clear its field. By default it leaves the field as it is.
            dry_run: Report what would happen, and change nothing.

        Returns:
            An `ImportReport`, which also lists the rows that named no image or several.

        Raises:
            UsageError: If an option has an unknown value, or `header` is not a row of headings.
            CbirError: If the file cannot be read, no row names an image, or a sheet, a column or a cell is ambiguous.
        """
        from cbir_core.spreadsheets.table import Conventions, read_tables

        tables = read_tables(nonempty(file), sheet, Conventions(header, dates, decimal))
        return self._writer.import_fields(nonempty(file), tables, key, listed(text), clear_blanks, dry_run)

    def export_fields(self, *, where: Where = None, dry_run: bool = False) -> ExportReport:
        """Write the entered fields to XMP sidecars beside the images. No image file is changed.

        The catalog notes what was written, so it must be writable, and the export waits for other writers. A sidecar
        that cannot be written raises nothing, and the others are exported all the same.

        Args:
            where: Export only the images that meet these conditions.
            dry_run: Report what would be written, and change nothing.

        Returns:
            An `ExportReport`.

        Raises:
            UsageError: If it is called inside `snapshot`.
        """
        from cbir_core.fields.exporting import export_fields

        self._store.refuse_in_snapshot()
        with contextlib.closing(self._apart()) as held:
            return export_fields(held.store, self.registry, where, dry_run, self._observer)

    def fields(self, images: Reference | Iterable[Reference], names: Sequence[str] | None = None) -> list[Fields]:
        """Read the fields of some images.

        Args:
            images: An image of the catalog, or several.
            names: The fields to read. By default all are.

        Returns:
            A dict for each image, without the fields that it lacks. A value is a text, except that `bytes`, `width` and
            `height` are ints, and that the `list_fields` and the `color` that cbir named are lists of texts.

        Raises:
            UsageError: If one of the `names` is not a field.
            CbirError: If an image is not in the catalog.
        """
        with self._store:
            known = None if names is None else [values.known_name(self._store, name) for name in listed(names)]
            return lookup.fields_of(self._store, require_rows(Images.of(self._store), as_list(images)), known)

    def field_names(self) -> list[str]:
        """Return the names of the `FACTS` of a file, and of every field that has been read from a file or entered."""
        with self._store:
            return list(dict.fromkeys([*FACTS, *FieldTable.of(self._store).shown_names()]))

    def list_fields(self) -> list[str]:
        """Return the names of the fields that take several values, such as `keywords`."""
        with self._store:
            return list(filter(FieldTable.of(self._store).is_multiple, values.all_names(self._store)))

    def describe_fields(
        self, names: Sequence[str] | None = None, *, where: Where = None, commonest: int = 5
    ) -> list[dict[str, Any]]:
        """Summarise each field that any of the images has.

        Args:
            names: Describe only these fields, spelt as in `field_names`. An unknown name is ignored.
            where: Count only the images that meet these conditions.
            commonest: How many of each field's commonest values to give.

        Returns:
            A dict for each field, as `cbir fields list --json` lists them. It has the `name`, the `kind` of all its
            values and the `usual_kind` of most ("text", "number" or "date"), how many `images` have it, how many values
            are `distinct`, the `commonest` (each with `value` and `images`), whether it takes `multiple` values, and
            its `sources` ("file", "entered" or both).
        """
        with self._store:
            rows = Images.of(self._store).having(*LIVING)
            return summaries(self._store, selected(self._store, rows, where, self._observer), names, commonest)

    def suggest(
        self, name: str, values: str | Iterable[str] = (), *, where: Where = None, scheme: str | None = None
    ) -> Suggestions:
        """Suggest values of a field for the images that lack it, by learning from the images that have it.

        It works from the stored vectors, so it reads no image file, and it changes nothing. An image gets only its best
        value, unless the field is a list, where any image may gain up to eight. Pass the result on to `accept` or
        `refuse`.

        Args:
            name: The field, such as "motif".
            values: Suggest only these values, at most 200. A scheme that takes words also reads them as words, and then
                needs no examples. By default the values are those that two or more images have, up to the commonest
                500.
            where: Make suggestions only for the images that meet these conditions. All still serve as examples.
            scheme: The scheme to learn from. By default it is a neural one, or else the one with the most features.

        Returns:
            The `Suggestions`, grouped by value, with the surest of each value first.

        Raises:
            UsageError: If there are too few examples or too many `values`, or the field is `color` or one of the
                `FACTS`.
        """
        from cbir_core.tagging.suggesting import suggest

        return suggest(self._schemes, name, listed(values), where, scheme, self._observer)

    def accept(self, name: str, images: Mapping[str, Iterable[Reference]]) -> int:
        """Enter suggested values as one change that `undo` can take back. No existing value is overwritten.

        Args:
            name: The field.
            images: For each value, the images that get it, as in `catalog.accept("motif", suggestions.sure())`.

        Returns:
            The number of images that changed.

        Raises:
            UsageError: If a value is empty, or the field is one of the `FACTS`.
            CbirError: If an image is not in the catalog.
        """
        return self._writer.decide(name, {value: as_list(each) for value, each in images.items()}, accept=True)

    def refuse(self, name: str, images: Mapping[str, Iterable[Reference]]) -> int:
        """Record that suggested values are wrong. `suggest` does not offer them again, and learns from the refusal.

        Args:
            name: The field.
            images: For each value, the images for which it is wrong.

        Returns:
            The number of images that changed.

        Raises:
            UsageError: If a value is empty, or the field is one of the `FACTS`.
            CbirError: If an image is not in the catalog.
        """
        return self._writer.decide(name, {value: as_list(each) for value, each in images.items()}, accept=False)

    def filter_notes(self, where: Where) -> list[str]:
        """Return messages about what the conditions in `where` could not judge, such as prices that are not numbers."""
        with self._store:
            return list(selection.notes) if (selection := select(self._store, where)) else []

    # History

    def history(self) -> list[Change]:
        """Return a `Change` for each change to fields, remembered marks and removals, the latest first."""
        with self._store:
            return history.changes(self._store)

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Change]]:
        """Keep other writers out for the length of a `with` block, and collect the changes that are made in it.

        Yields:
            An empty list. When the block ends, it is filled with a `Change` for each change, the latest first.
        """
        made: list[Change] = []
        with self._writer.alone():
            latest = max((each.number for each in self.history()), default=0)
            yield made
            made += (each for each in self.history() if each.number > latest)

    def differences(self, number: int) -> list[Difference]:
        """List what the change with this `number` in the `history` did, image by image.

        Returns:
            A named tuple for each field of each image, with its `path`, the `field`, and its values `before` and
            `after` as lists of texts. For an image that left the catalog or came back, `field` is None and the values
            are states, such as ["present"] and ["removed"].

        Raises:
            CbirError: If there is no such change.
        """
        with self._store:
            records = history.records(self._store, number)
            return [each for record in records for each in history.differences(self._store, record)]

    def undo(self, number: int | None = None) -> Change:
        """Take back a change to fields, remembered marks or removals. No file is moved.

        Args:
            number: The number of a change in the `history`, which may itself be an undo. By default it is the latest
                change that `stands`, so repeated calls go further back.

        Returns:
            The `Change` that was taken back.

        Raises:
            CbirError: If there is nothing to undo, the change does not exist or was undone already, or a later change
                has set the same field of the same image and that field is not a list.
        """
        return self._writer.undo(number, redo=False)

    def redo(self) -> Change:
        """Take back the latest undo.

        Returns:
            The `Change` that was taken back, which is the undo. Its `undoes` is the change that stands again.

        Raises:
            CbirError: If nothing has been undone since the latest edit.
        """
        return self._writer.undo(None, redo=True)

    # Asking

    def answer(self, request: Request, queries: Queries) -> Iterator[Hits | ImageError]:
        """Search for each of the `queries` with the options in `request`. The `search` methods are built on this.

        Returns:
            An iterator that gives for each query its `Hits`, or the `ImageError` that kept it from being read. Any
            other error of `search` is raised during the iteration.
        """
        return self._engine.search(request, queries)

    def rank(
        self, image: ExampleLike | None = None, k: int | None = None, *,
        within: float | None = None, scheme: str | None = None, strategy: str | None = None,
        weights: Mapping[str, float] | None = None, like: Sequence[ExampleLike] = (),
        unlike: Sequence[ExampleLike] = (), remember: bool = False, region: Region | None = None,
        colors: str | None = None, text: str | None = None, under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None, stages: Sequence[str] = (), confirm: bool | None = None, photo: bool | None = None,
        pattern: bool | None = None, expand: bool | None = None, **switches: bool | None,
    ) -> Ranking:  # fmt: skip
        """Return the result of a search as a `Ranking`, with arrays of `ids` and `distances`, the best first.

        This is quicker than `search` for very many hits. The arguments are those of `search`, and so are the errors.
        """
        (ranking,) = self._engine.rank(Request.of(locals()), [image])
        return or_raise(ranking)

    def survey(self, folders: Sequence[str], examples: Mapping[int, str | Held]) -> Survey:
        """Say which of some folders and images the catalog has. `Catalogs` asks this before each search.

        Args:
            folders: Absolute paths of folders.
            examples: Paths, names of vectors or `Held` images, each under a number of the caller's choice.

        Returns:
            A named tuple with the number of `images`, a token for each scheme's statistics in `fits`, the names of the
            `fields`, the `folders` that hold images, and the id and vectors of each of the `examples` that it holds.
        """
        with self._store:
            return survey(self._schemes, folders, examples)

    def yardstick(self, scheme: str | None = None, for_words: bool = False) -> Yardstick:
        """Return the distance statistics of `scheme`, which `Catalogs` lends to its other members.

        With these as the `yardstick` of a `Request`, another catalog's distances are comparable with this one's. If
        `for_words` is true, the default scheme is the first that can search by text.
        """
        with self._store:
            return Yardstick.of(self._schemes.called(scheme, for_words))

    def clusters(
        self, id: str | int | None = None, *, scheme: str | None = None, images: int = 5, where: Where = None
    ) -> tuple[Cluster | None, list[Cluster]]:
        """Browse the cluster tree, which groups the images by likeness.

        Args:
            id: The `id` of a `Cluster`. Leave it out to list the mother clusters, which are the top level.
            scheme: The scheme whose tree to browse.
            images: How many representative images to give for each cluster.
            where: Count only the images that meet these conditions, and leave out clusters that have none.

        Returns:
            The `Cluster` with that id and a list of its two children, which is empty if it has only one image. Without
            an id, None and a list of the mother clusters, the largest first.

        Raises:
            UsageError: If there is no cluster with that id.
        """
        with self._store:
            return list_clusters(self._schemes.called(scheme), None if id is None else str(id), max(images, 1), where)

    def duplicates(
        self,
        threshold: float | None = None,
        *,
        match: str = "copy",
        where: Where = None,
        keep: StrPath | Iterable[StrPath] = (),
        jobs: int | None = None,
    ) -> Groups:
        """Find groups of files that are copies or versions of one another. The catalog is not changed.

        Args:
            threshold: How much the 32 px miniatures of two copies may differ, from 0 (not at all) to 1. The default is
                0.6, and a lower value is stricter.
            match: The loosest of the `LEVELS` that joins a group: "identical", "copy", "same", "design" or "colorway".
                `Hit` explains them. The last three need keypoints in the default scheme.
            where: Look only among the images that meet these conditions.
            keep: Files and folders that must stay, and that are preferred to equal files elsewhere.
            jobs: The number of worker processes that screen the images for the levels beyond "copy". By default there
                is one for each usable core.

        Returns:
            The `Groups`. Each `Group` has its best file first, and each `Duplicate` in it says which file can replace
            it, or why it must stay.

        Raises:
            UsageError: If `threshold` is out of range, `match` is unknown or the scheme cannot serve it, or a path in
                `keep` does not exist.
        """
        from cbir_core.duplicates import groups

        with self._own_writer.executor(Workforce(jobs)) as executor:
            return groups.Grouping(self._schemes, executor, self._observer, where, listed(keep)).find(match, threshold)

    def extras(self, found: Sequence[list[Duplicate]]) -> Iterator[Path]:
        """Return an iterator over the paths that may be deleted from `found`, the groups that `duplicates` returned.

        Each file and the one that replaces it are hashed again just before the path is given, and the path is left out
        if either has changed. Nothing is deleted.
        """
        from cbir_core.duplicates import tidying

        return tidying.extras(self._store, self.registry, found, self._observer)

    def tidy(self, found: Sequence[list[Duplicate]], *, to: StrPath | None = None, dry_run: bool = False) -> Tidying:
        """Move the `extras` of some groups to the trash, and take them out of the catalog. It does not ask first.

        Their fields and marks go to the files that replace them. Nothing is ever deleted outright.

        Args:
            found: The groups that `duplicates` returned, or some of them.
            to: A folder to move the files into instead, under their own subfolders. Scans leave it out from then on.
            dry_run: Report what would be moved, and change nothing.

        Returns:
            A `Tidying`. A file that could not be moved raises nothing, and is listed in its `failed`.

        Raises:
            UsageError: If `to` is a root, or the catalog has images in it.
            CbirError: If the folder `to` cannot be made.
        """
        from cbir_core.duplicates import tidying

        if folder := None if to is None else nonempty(to):
            tidying.check_folder(self._store, folder)
        return tidying.planned(found) if dry_run else self._writer.tidy(found, folder)

    def match(
        self,
        paths: StrPath | Iterable[StrPath],
        *,
        scheme: str | None = None,
        under: StrPath | Sequence[StrPath] | None = None,
        where: Where = None,
        jobs: int | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Matches:
        """Say for each of some files whether the catalog already holds its picture. Nothing is added.

        The answer is about the files as they are now. An image whose file has been deleted or overwritten since the
        last `sync` does not count as held, and nor does one that lies within `paths`.

        Args:
            paths: The files and folders to check, such as a delivery from a supplier.
            scheme: The scheme to search with. One without keypoints finds only copies and mirror images.
            under: Count only the images in this folder, or in any of several.
            where: Count only the images that meet these conditions.
            jobs: As for `add`.
            timeout: As for `add`.

        Returns:
            The `Matches`, with the closest `Match` for each file. A file that cannot be read is in their `skipped`.

        Raises:
            UsageError: If the catalog has no images in a folder of `under`.
            CbirError: If none of the `paths` exists.
        """
        from cbir_core.duplicates import delivery

        names, workforce = listed(paths), Workforce(jobs, timeout=timeout)
        require_some(names)
        with self._own_writer.executor(workforce) as executor:
            return delivery.match(
                self._schemes,
                names,
                Request(scheme=scheme, under=under, where=where),
                executor,
                timeout,
                self._observer,
            )

    def feedback(self) -> list[dict[str, Any]]:
        """List the searches whose `like` and `unlike` marks are remembered.

        Returns:
            A dict for each search, as `cbir feedback list --json` lists them. `like` and `unlike` are lists of paths,
            and `query` is a path, the colours or words that were searched for, or None.
        """
        with self._store:
            return marks.describe(self._store)

    def marks(
        self,
        image: ExampleLike | None = None,
        *,
        like: Sequence[ExampleLike] = (),
        colors: str | None = None,
        text: str | None = None,
        scheme: str | None = None,
        **other_options: object,
    ) -> dict[str, list[int]]:
        """Find the remembered marks that a search would use.

        Args:
            image: The search's query, as an image of the catalog or the path of a file.
            like: The images that the search itself likes, whose remembered marks count too.
            colors: The colours that it searches for.
            text: The words that it searches for.
            scheme: Its scheme. Images that the scheme has no vectors for are left out.
            **other_options: Any other options of `search`. They do not bear on marks, and are ignored.

        Returns:
            A dict with a list of ids under "like", and another under "unlike".

        Raises:
            ImageError: If a file that is not in the catalog cannot be read.
        """
        with self._store:
            return feedback.in_force(self._schemes.called(scheme), Request(like=like, colors=colors, text=text), image)

    def forget_marks(
        self,
        marked: Iterable[Reference],
        image: ExampleLike | None = None,
        *,
        like: Sequence[ExampleLike] = (),
        colors: str | None = None,
        text: str | None = None,
        **other_options: object,
    ) -> None:
        """Take some images out of the remembered marks that a search would use.

        Args:
            marked: The images of the catalog that are no longer to be liked or unliked in that search.
            image: As for `marks`.
            like: As for `marks`.
            colors: As for `marks`.
            text: As for `marks`.
            **other_options: Any other options of `search`, which are ignored.

        Raises:
            ImageError: If a file that is not in the catalog cannot be read.
            CbirError: If one of the `marked` images is not in the catalog.
        """
        with self._store.transaction(), Recording("unmark").of(self._store):
            feedback.forget_marks(self._store, Request(like=like, colors=colors, text=text), image, as_list(marked))

    def clear_feedback(self, image: StrPath | None = None) -> int:
        """Forget all remembered marks, or only those of the searches that the file at the path `image` is part of.

        Returns:
            The number of searches that were forgotten.
        """
        return self._writer.clear_feedback(image)

    # Looking after it

    def entries(
        self, ids: Iterable[int] | None = None, *, missing: bool = False, latest: int = 0, where: Where = None
    ) -> Entries:
        """List the catalog's images, in the order in which they were added.

        Args:
            ids: List just these images, in this order. `missing` and `latest` then have no effect.
            missing: List the images whose files are missing, instead of those that are present.
            latest: List only this many, the last that were added. 0 lists all.
            where: List only the images that meet these conditions.

        Returns:
            The `Entries`, a list of `Entry`.
        """
        with self._store:
            images = Images.of(self._store)
            rows = images.having(State.MISSING if missing else State.PRESENT) if ids is None else images.rows_with(ids)
            rows = selected(self._store, rows, where, self._observer)[-latest if ids is None else 0 :]
            return lookup.entries_of(self._store, rows)

    def pages(self, *, missing: bool = False, where: Where = None) -> Iterator[Entries]:
        """Return an iterator over the `entries` in lists of up to 4,096, for a catalog too large to list at once.

        `missing` and `where` are as for `entries`. An image that leaves the catalog meanwhile is left out.
        """
        with self._store:
            images, state = Images.of(self._store), State.MISSING if missing else State.PRESENT
            ids = images.id.whole()[selected(self._store, images.having(state), where, self._observer)]
        return lookup.pages(self._store, ids, state)

    def ids(self, *, where: Where = None, by_path: bool = False) -> list[int]:
        """Return the ids of the images that are present and meet the conditions in `where`.

        They are in the order of adding, or in the order of their paths if `by_path` is true. This is much quicker than
        `entries`.
        """
        with self._store:
            images = Images.of(self._store)
            rows = images.by_path if by_path else images.having(State.PRESENT)
            return images.id[selected(self._store, rows, where, self._observer)].tolist()

    def versions(self, ids: Sequence[int]) -> list[int]:
        """Return for each of the `ids` a number that changes with the image's content, or 0 for an unknown id."""
        with self._store:
            return Images.of(self._store).versions(ids).tolist()

    def folders(self) -> dict[str, str]:
        """Return a dict of the folders that hold images, directly or in subfolders.

        A key is an absolute path. Its value is a short name that starts with the root's, such as "fabrics/wool".
        """
        with self._store:
            return Images.of(self._store).folders

    @property
    def generation(self) -> str:
        """A text that changes with every commit, so that a caller can tell when its cached results are out of date."""
        with self._store:
            return self._store.generation

    def thumbnail(self, id: int) -> bytes:
        """Return the stored thumbnail of the image with this `id`, as JPEG bytes of at most 160 px a side.

        It is empty for a vector that was added by name.
        """
        with self._store:
            images = Images.of(self._store)
            return images.blobs("thumbnail").get(images.rows_with([id]))[0]

    def preview(self, id: int, size: int = PREVIEW_SIZE) -> bytes:
        """Return JPEG bytes of the image with this `id`, made from its file, with a long side of at most `size` px.

        If the file cannot be read or has changed, the result is the `thumbnail`.
        """
        with self._store:
            images = Images.of(self._store)
            rows = images.rows_with([id])
            path, digest = images.sources(rows)[0], images.get("sha256", rows).tobytes()
        with contextlib.suppress(ImageError):
            decoded, found = read_pixels(path, size, registry=self.registry)
            if found == digest:
                return Picture(decoded.rgb).jpeg(size, PREVIEW_QUALITY)
        return self.thumbnail(id)

    @property
    def size(self) -> int:
        """The longest side, in pixels, of the pictures that extractors are given."""
        with self._store:
            return self._store.manifest["size"]

    def info(self) -> dict[str, Any]:
        """Describe what the catalog holds and what needs doing.

        Returns:
            The dict that `cbir info --json` prints. It has the file's `path`, `format` and `bytes`; the `size` of its
            pictures; the numbers of `images`, and of those that are `missing`, `unreadable` or `reclaimable` by
            `compact`; the `unreadable_files`; the `last_sync`, `last_backup` and `last_verify`; the number of
            remembered searches as `feedback`; the `roots`, `schemes` and `features`; and advice in words as `todo`.
        """
        with self._store:
            return info.info(self._schemes)

    def verify(self, *, files: bool = False) -> list[str]:
        """Check the catalog's checksums and indexes on disk. If `files` is true, also hash every image file again.

        Returns:
            A message for each problem, or an empty list. Damage is reported here, and not raised.
        """
        try:
            with contextlib.closing(self._apart()) as fresh, fresh.store:  # what is in memory proves nothing
                problems = verify.catalog_problems(fresh, self._observer)
                recorded = verify.recorded_files(fresh.store) if files and not problems else {}
        except DamagedError as error:
            problems, recorded = [describe(error)], {}
        problems += verify.file_problems(recorded, self._observer)
        Activity(self.path).note("verify", problems=len(problems))
        return problems

    def compact(self, *, erase_history: bool = False) -> None:
        """Rewrite the file without the thumbnails and vectors of removed images.

        A removed image that has entered fields is kept whole, unless `erase_history` is true. That erases those fields
        and the whole `history` for good.
        """
        self._writer.compact(erase_history)

    def backup(self, target: StrPath, *, portable: bool = False, keep: int | None = None) -> Path:
        """Write a consistent copy of the catalog, even while it is in use. The image files are not copied.

        Args:
            target: A new file, or a folder in which the copy gets a dated name.
            portable: Make a copy for handing over. It has no absolute path, no history, and no name, picture or field
                of an image that was removed or deleted.
            keep: Treat `target` as a folder, and delete all but the latest `keep` of this catalog's copies in it.

        Returns:
            The path of the copy.

        Raises:
            UsageError: If `keep` is below 1, or is given with a file as the `target`.
            CbirError: If `target` is a file that is not empty, or the folder above it does not exist.
        """
        from cbir_core.admin.backups import Rotation

        in_folder = keep is not None or os.path.isdir(nonempty(target))
        rotation = Rotation(self.path, nonempty(target), keep, portable) if in_folder else None
        place = check_output(rotation.fresh_name() if rotation else target, BACKUP)
        self._own_writer.backup(place, portable)
        if portable:
            with self.open(place, plugins=self.registry.sources, observer=self._observer) as copy:
                copy._writer.update_indexes(Report())
        else:
            Activity(self.path).note("backup", path=str(place))
        if rotation:
            rotation.drop_oldest(place)
        return place

    @classmethod
    def restore(
        cls,
        path: StrPath,
        backup: StrPath,
        *,
        plugins: Iterable[PluginSource] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
        cache: int = DEFAULT_BUDGET,
    ) -> Path | None:
        """Check a backup as `verify` does, and put a copy of it in the catalog's place. Call `sync` afterwards.

        Args:
            path: The catalog's file, which may be damaged or absent.
            backup: The backup's file.
            plugins: As for `open`.
            wait: As for `open`.
            observer: As for `open`.
            cache: As for `open`.

        Returns:
            The path under which the replaced file is kept, or None if there was no file at `path`.

        Raises:
            UsageError: If `backup` is a folder, or is the catalog itself.
            CbirError: If the backup is missing or fails its checks. Nothing is changed then.
        """
        if not os.path.exists(nonempty(backup)):
            raise CbirError(f"There is no backup at {backup}.")
        if os.path.isdir(backup):
            raise UsageError(f"{backup} is a folder.\nName the backup in it that is to be restored.")
        next_id = 0
        options: dict[str, Any] = {"plugins": tuple(plugins), "wait": wait, "observer": observer, "cache": cache}
        with cls(path, **options) as current, contextlib.suppress(CatalogError), current._store:
            next_id = current._store.manifest["next_id"]  # ids are never used twice
        with cls.open(backup, **options) as source:
            if current.path.exists() and current.path.samefile(source.path):
                raise UsageError(f"{backup} is the catalog itself.\nName the backup, and the catalog with -c.")
            if problems := source.verify():
                raise CbirError(f"{backup} is not sound, so nothing was changed: {problems[0]}")
            return source._writer.restore_to(current.path, next_id)

    def export(self, target: StrPath, *, scheme: str | None = None) -> int:
        """Write the raw vectors of a scheme to a .npz file, which `numpy.load` reads without pickle.

        Args:
            target: The file. It gets the arrays `paths` and `ids`, and one for each feature of fixed length that all
                the images have, with one row an image.
            scheme: The scheme whose vectors to write.

        Returns:
            The number of images written.

        Raises:
            CbirError: If `target` cannot be written, or holds something other than an earlier export.
        """
        with contextlib.closing(self._apart()) as apart, apart.store:
            data = apart.called(scheme)
            with output_file(target, VECTORS) as file:
                return export.export(data, file)

    def vectors(
        self, images: Iterable[Reference] | None = None, *, scheme: str | None = None
    ) -> tuple[Array, dict[str, Array | list[Array]]]:
        """Read the raw vectors of some images, as they were extracted or supplied.

        Args:
            images: Images of the catalog. By default, all that the scheme has vectors for.
            scheme: The scheme whose features to read.

        Returns:
            The (n,) array of their ids, and a dict by name of the features that all of them have. A feature is an (n,
            dim) array, or (n, tiles, dim) if it is tiled. One without a fixed length, such as keypoints, is a list of n
            matrices.

        Raises:
            UsageError: If an image is not in the catalog.
        """
        with self._store:
            return export.vectors(self._schemes.called(scheme), None if images is None else list(images))
