"""The one door for the CLI, the web page and Python users. docs/python.md is its manual."""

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
_SIZES = range(16, 8193)


class Catalog(Searchable):
    """One catalog file, from `create` or `open`. Threads may share one, and it sees what other processes commit."""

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
        if self._store.in_snapshot:
            raise UsageError("A catalog cannot be changed inside its own `snapshot()`.")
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

        `plugins` are files or classes to load beside the installed ones. `wait` is how many seconds to wait for another
        writer. The `observer` hears of progress and notices. `cache` is the most bytes to keep in memory.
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
        """Make and open a catalog whose pictures have a long side of at most `size`. It never overwrites a file."""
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
        """End the worker processes, and let go of the file. Every change has been saved already."""
        self.stop_workers()
        self._schemes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def snapshot(self) -> contextlib.AbstractContextManager[object]:
        """Return a context in which all reads see one state. Commits wait for it, so keep it short and only read."""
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
        """Add files and folders, apart from those that match a glob in `exclude`, and a `scheme` if it is lacking.

        Here and wherever images are read, `jobs` is the number of worker processes, `scheduler` is the address of a
        Dask cluster to use instead, and `timeout` is the seconds after which a file is skipped.
        """
        return self._writer.add(listed(paths), listed(exclude), scheme, Workforce(jobs, scheduler, timeout))

    def add_vectors(
        self, names: Iterable[Reference], vectors: supplied.Vectors, *, scheme: str | None = None
    ) -> Report:
        """Attach embeddings made elsewhere to images, or store them under new names. Bad input writes nothing."""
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
        """Follow what has happened in the folders. `prune` forgets missing files, and `force` does so even if many.

        `ready` is asked about each file with new content. A file that it refuses is left for a later sync.
        """
        return self._writer.sync(prune, force, dry_run, ready, Workforce(jobs, scheduler, timeout))

    def roots(self) -> list[Root]:
        """Return the folders that were added, and those of files that were added one by one."""
        with self._store:
            return deepcopy(list(Images.of(self._store).roots.values()))

    def remove(self, paths: StrPath | Iterable[StrPath], *, dry_run: bool = False) -> Report:
        """Forget files, folders or named vectors. No image file is touched."""
        return self._writer.remove(listed(paths), dry_run)

    def relink(self, old: StrPath, new: StrPath) -> Report:
        """Follow a folder that has moved from `old` to `new`."""
        return self._writer.relink(old, new)

    # Schemes

    def schemes(self) -> list[dict[str, Any]]:
        """Describe each scheme. The first is the one that searches use by default."""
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
        """Hold each spec under its name, and extract the features that the catalog lacks in one pass."""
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
        """Add one scheme. Without a spec, the name is that of a preset, or of a held scheme that is to be completed."""
        with self._store:
            resuming = spec is None and name in self._store.manifest["schemes"]
        return self.add_schemes(
            {} if resuming else {name: spec or name}, jobs=jobs, scheduler=scheduler, timeout=timeout
        )

    def drop_scheme(self, name: str) -> None:
        """Drop the scheme with this name, and the features that no other scheme uses."""
        self._writer.drop_scheme(name)

    def refresh(
        self,
        *,
        force: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Report:
        """Extract again the features whose plugins have changed, or with `force` all; and retry failed images."""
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
        """Refit the statistics and rebuild the indexes of one scheme, or of all.

        `linkage`, `clusters` and `threshold` shape the tree. Any other keyword is a parameter of a plugin's index.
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
        """Set `values`, where None takes an entry back; `add` to lists, or `remove`. Returns how many changed."""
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
        """Set fields from the columns of a CSV file or a workbook. Bad input writes nothing."""
        from cbir_core.spreadsheets.table import Conventions, read_tables

        tables = read_tables(nonempty(file), sheet, Conventions(header, dates, decimal))
        return self._writer.import_fields(nonempty(file), tables, key, listed(text), clear_blanks, dry_run)

    def export_fields(self, *, where: Where = None, dry_run: bool = False) -> ExportReport:
        """Write what people have entered to XMP sidecars, for the images that pass `where`. No image is changed."""
        from cbir_core.fields.exporting import export_fields

        if self._store.in_snapshot:
            raise UsageError("A catalog cannot export its fields inside its own `snapshot()`.")
        with contextlib.closing(self._apart()) as held:
            return export_fields(held.store, self.registry, where, dry_run, self._observer)

    def fields(self, images: Reference | Iterable[Reference], names: Sequence[str] | None = None) -> list[Fields]:
        """Return for each image all its fields, or those with these names."""
        with self._store:
            known = None if names is None else [values.known_name(self._store, name) for name in listed(names)]
            return lookup.fields_of(self._store, require_rows(Images.of(self._store), as_list(images)), known)

    def field_names(self) -> list[str]:
        """Return the names of the files' own facts, and of every field that has been read or entered."""
        with self._store:
            return list(dict.fromkeys([*FACTS, *FieldTable.of(self._store).shown_names()]))

    def list_fields(self) -> list[str]:
        """Return the names of the fields that take several values."""
        with self._store:
            return list(filter(FieldTable.of(self._store).is_multiple, values.all_names(self._store)))

    def describe_fields(
        self, names: Sequence[str] | None = None, *, where: Where = None, commonest: int = 5
    ) -> list[dict[str, Any]]:
        """Return the name, kind, sources, counts and commonest values of each field that any of the images has."""
        with self._store:
            rows = Images.of(self._store).having(*LIVING)
            return summaries(self._store, selected(self._store, rows, where, self._observer), names, commonest)

    def suggest(
        self, name: str, values: str | Iterable[str] = (), *, where: Where = None, scheme: str | None = None
    ) -> Suggestions:
        """Suggest values of a field for the images that pass `where`, by value and then the surest first.

        It learns from all the images that have the field. If `values` are given, it suggests only those, and also
        reads them as words where a scheme can. It reads no image file, and changes nothing.
        """
        from cbir_core.tagging.suggesting import suggest

        return suggest(self._schemes, name, listed(values), where, scheme, self._observer)

    def accept(self, name: str, images: Mapping[str, Iterable[Reference]]) -> int:
        """Give each value to its images as one change, overwriting nothing. Returns how many images changed."""
        return self._writer.decide(name, {value: as_list(each) for value, each in images.items()}, accept=True)

    def refuse(self, name: str, images: Mapping[str, Iterable[Reference]]) -> int:
        """Remember that each value is wrong for its images, which `suggest` learns from. Returns how many changed."""
        return self._writer.decide(name, {value: as_list(each) for value, each in images.items()}, accept=False)

    def filter_notes(self, where: Where) -> list[str]:
        """Return what a filter could not judge, in words, such as prices that are no numbers."""
        with self._store:
            return list(selection.notes) if (selection := select(self._store, where)) else []

    # History

    def history(self) -> list[Change]:
        """Return the changes to fields, marks and removals, the latest first."""
        with self._store:
            return history.changes(self._store)

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Change]]:
        """Keep other writers out. At the end, the list that it gave holds the changes that were made meanwhile."""
        made: list[Change] = []
        with self._writer.alone():
            latest = max((each.number for each in self.history()), default=0)
            yield made
            made += (each for each in self.history() if each.number > latest)

    def differences(self, number: int) -> list[Difference]:
        """Return what the change with this number did, image by image."""
        with self._store:
            records = history.records(self._store, number)
            return [each for record in records for each in history.differences(self._store, record)]

    def undo(self, number: int | None = None) -> Change:
        """Take back this change, which may itself be an undo, or else the latest that stands. Returns it."""
        return self._writer.undo(number, redo=False)

    def redo(self) -> Change:
        """Take back the latest undo, and return it."""
        return self._writer.undo(None, redo=True)

    # Asking

    def answer(self, request: Request, queries: Queries) -> Iterator[Hits | ImageError]:
        """Yield for each query its hits under the request, or the `ImageError` that kept it from being read."""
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
        """Return what `search` does as arrays of `ids` and `distances`, which is quicker for very many hits."""
        (ranking,) = self._engine.rank(Request.of(locals()), [image])
        return or_raise(ranking)

    def survey(self, folders: Sequence[str], examples: Mapping[int, str | Held]) -> Survey:
        """Say which of these folders and examples the catalog has, and lend its vectors of the examples."""
        with self._store:
            return survey(self._schemes, folders, examples)

    def yardstick(self, scheme: str | None = None, for_words: bool = False) -> Yardstick:
        """Return a scheme's statistics. Given these in a `Request`, another catalog's distances compare with ours."""
        with self._store:
            return Yardstick.of(self._schemes.called(scheme, for_words))

    def clusters(
        self, id: str | int | None = None, *, scheme: str | None = None, images: int = 5, where: Where = None
    ) -> tuple[Cluster | None, list[Cluster]]:
        """Return a cluster and its two children. Without an id, return None and all the mother clusters."""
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
        """Groups of images that match their best, which comes first, at this level or a closer one.

        Each member says which other can replace it, or why it must stay. The files and folders to `keep` always stay.
        """
        from cbir_core.duplicates import groups

        with self._own_writer.executor(Workforce(jobs)) as executor:
            return groups.Grouping(self._schemes, executor, self._observer, where, listed(keep)).find(match, threshold)

    def extras(self, found: Sequence[list[Duplicate]]) -> Iterator[Path]:
        """Yield the files of these groups that may be deleted. Each is checked just before it is given."""
        from cbir_core.duplicates import tidying

        return tidying.extras(self._store, self.registry, found, self._observer)

    def tidy(self, found: Sequence[list[Duplicate]], *, to: StrPath | None = None, dry_run: bool = False) -> Tidying:
        """Move the `extras` of these groups to the trash, or into the folder `to`, and forget them.

        Their fields and marks go to the files that replace them. Nothing is ever deleted outright.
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
        """Return for each file at these paths the closest match that we hold, among those that pass the filters."""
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
        """Return the searches that have remembered marks, as `cbir feedback list --json` gives them."""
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
        """Return the ids that remembered marks make `like` and `unlike` in the search with these arguments.

        It takes the other options of `search` too, and ignores them, since they do not bear on marks.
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
        """Take the `marked` images out of what `marks` gives for the other arguments."""
        with self._store.transaction(), Recording("unmark").of(self._store):
            feedback.forget_marks(self._store, Request(like=like, colors=colors, text=text), image, as_list(marked))

    def clear_feedback(self, image: StrPath | None = None) -> int:
        """Forget all saved marks, or those of the searches that this image is part of. Returns how many."""
        return self._writer.clear_feedback(image)

    # Looking after it

    def entries(
        self, ids: Iterable[int] | None = None, *, missing: bool = False, latest: int = 0, where: Where = None
    ) -> Entries:
        """Return the images with these ids. Without ids, return all that are present or missing, or the `latest`."""
        with self._store:
            images = Images.of(self._store)
            rows = images.having(State.MISSING if missing else State.PRESENT) if ids is None else images.rows_with(ids)
            rows = selected(self._store, rows, where, self._observer)[-latest if ids is None else 0 :]
            return lookup.entries_of(self._store, rows)

    def pages(self, *, missing: bool = False, where: Where = None) -> Iterator[Entries]:
        """Yield what `entries` returns, some thousands at a time. An image that leaves meanwhile is left out."""
        with self._store:
            images, state = Images.of(self._store), State.MISSING if missing else State.PRESENT
            ids = images.id.whole()[selected(self._store, images.having(state), where, self._observer)]
        return lookup.pages(self._store, ids, state)

    def ids(self, *, where: Where = None, by_path: bool = False) -> list[int]:
        """Return the ids of the images that are present, in the order of adding or `by_path`. This is quick."""
        with self._store:
            images = Images.of(self._store)
            rows = images.by_path if by_path else images.having(State.PRESENT)
            return images.id[selected(self._store, rows, where, self._observer)].tolist()

    def versions(self, ids: Sequence[int]) -> list[int]:
        """Return for each id a number that changes with the image's content, or 0 if there is no such image."""
        with self._store:
            return Images.of(self._store).versions(ids).tolist()

    def folders(self) -> dict[str, str]:
        """Return the folders that hold images, each with a short name that starts with the name of its root."""
        with self._store:
            return Images.of(self._store).folders

    @property
    def generation(self) -> str:
        """A token that changes with every commit."""
        with self._store:
            return self._store.generation

    def thumbnail(self, id: int) -> bytes:
        """Return a JPEG of at most 160 px. It is empty for a vector that was added by name."""
        with self._store:
            images = Images.of(self._store)
            return images.blobs("thumbnail").get(images.rows_with([id]))[0]

    def preview(self, id: int, size: int = PREVIEW_SIZE) -> bytes:
        """Return a larger JPEG made from the image's file, or its thumbnail if that is offline or has changed."""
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
        """Return what the catalog holds and what needs doing, as `cbir info --json` prints it."""
        with self._store:
            return info.info(self._schemes)

    def verify(self, *, files: bool = False) -> list[str]:
        """Return the problems that are found on disk. With `files`, every image is also hashed again."""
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
        """Rewrite the file without the data of removed images. Those with entries stay unless the history goes too."""
        self._writer.compact(erase_history)

    def backup(self, target: StrPath, *, portable: bool = False, keep: int | None = None) -> Path:
        """Write a consistent copy to a new file, or under a dated name in a folder, and return its path.

        In a folder, only the latest `keep` of this catalog's copies stay. A `portable` copy has no absolute path, no
        history, and no name, picture or field of an image that was removed or deleted.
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
        """Check a backup, and put a copy of it at `path`. Returns where the file that was there has been kept."""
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
        """Write paths and raw vectors as .npz. Returns how many images."""
        with contextlib.closing(self._apart()) as apart, apart.store:
            data = apart.called(scheme)
            with output_file(target, VECTORS) as file:
                return export.export(data, file)

    def vectors(
        self, images: Iterable[Reference] | None = None, *, scheme: str | None = None
    ) -> tuple[Array, dict[str, Array | list[Array]]]:
        """Return the ids of these images, or of all, and for each feature their raw vectors, one row an image."""
        with self._store:
            return export.vectors(self._schemes.called(scheme), None if images is None else list(images))
