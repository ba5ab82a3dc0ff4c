"""The one door for the CLI, the web page and Python users. docs/python.md is its manual."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

from cbir_core.admin import export, info, verify
from cbir_core.collection import marks, relinking, removal, schemes, supplied
from cbir_core.collection.images import Entry, Images, State
from cbir_core.collection.paths import StrPath, listed, nonempty
from cbir_core.collection.report import Report
from cbir_core.errors import CatalogError, DamagedError, ImageError, UsageError, describe
from cbir_core.extraction.vectors import Fingerprint, fingerprint
from cbir_core.images.decode import Region
from cbir_core.images.picture import DEFAULT_SIZE, PREVIEW_QUALITY, PREVIEW_SIZE, Picture
from cbir_core.index.agglomerate import Linkage
from cbir_core.index.index import Index, Indexes
from cbir_core.index.statistics import try_metric
from cbir_core.index.update import Clustering, refit
from cbir_core.observer import Observer
from cbir_core.outputs import BACKUP, VECTORS, check_output, output_file
from cbir_core.plugin.registry import load_registry
from cbir_core.plugin.scheme import Scheme, parse_scheme
from cbir_core.search import duplicates
from cbir_core.search.clusters import Cluster, list_clusters
from cbir_core.search.engine import Engine
from cbir_core.search.examples import read_pixels
from cbir_core.search.hits import Hits, Ranking
from cbir_core.search.request import Example, Request
from cbir_core.store.store import Store
from cbir_core.writer import Workforce, Writer, require_some

DEFAULT_WAIT = 60.0
_SIZES = range(16, 8193)


class Catalog:
    """Use `create` or `open`. Threads may share one, and it sees what other processes commit."""

    def __init__(
        self,
        path: StrPath,
        *,
        plugins: Iterable[StrPath] = (),
        wait: float = DEFAULT_WAIT,
        observer: Observer | None = None,
    ) -> None:
        self.path = Path(os.path.realpath(nonempty(path)))
        self.registry = load_registry(plugins)
        self._observer = observer or Observer()
        self._store = Store(self.path, wait, self._observer.notice)
        self._indexes = Indexes(self._store, self.registry)
        self._engine = Engine(self._indexes)
        self._writer = Writer(self._indexes, self._observer)

    @classmethod
    def open(cls, path: StrPath, **options: Any) -> Self:
        """Options: `plugins` (files to load), `wait` (seconds, for the lock) and `observer`."""
        catalog = cls(path, **options)
        try:
            with catalog._store:
                return catalog
        except BaseException:
            catalog.close()
            raise

    @classmethod
    def create(
        cls, path: StrPath, scheme: str = "default", *, size: int = DEFAULT_SIZE, exist_ok: bool = False, **options: Any
    ) -> Self:
        """A new catalog whose pictures have a long side of at most `size`. It never overwrites a file."""
        if size not in _SIZES:
            raise UsageError(f"The size must be from {_SIZES[0]} to {_SIZES[-1]} pixels, not {size}.")
        catalog = cls(path, **options)
        if not (exist_ok and catalog.path.exists()):
            parsed, prints = catalog._parsed(scheme)
            store = catalog._store
            with store.file.sole_writer():
                if not catalog.path.exists():
                    with store.creation({"size": size, "roots": {}, "features": {}, "schemes": {}}):
                        Images.create(store)
                        schemes.hold_scheme(store, catalog.registry, schemes.name_for(scheme, parsed), parsed, prints)
                elif not exist_ok:
                    raise CatalogError(f"{catalog.path} already exists.\nOpen it, or choose another name.")
        catalog.close()
        return cls.open(path, **options)

    def close(self) -> None:
        self._writer.close()
        self._store.close()
        self._indexes.kept.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def snapshot(self) -> contextlib.AbstractContextManager[object]:
        """Reads inside it all see one state. Commits wait for it, so keep it short, and change nothing inside."""
        return self._store

    def __len__(self) -> int:
        with self._store:
            return len(Images.of(self._store).having(State.PRESENT))

    # Following the folders. `work` is `jobs`, `scheduler` and `timeout`.

    def add(
        self, paths: StrPath | Iterable[StrPath], *, exclude: Sequence[str] = (), scheme: str | None = None, **work: Any
    ) -> Report:
        """Add files and folders. A `scheme` that the catalog lacks is added to it."""
        names, workforce = listed(paths), Workforce(**work)
        require_some(names)
        with self._store.file.sole_writer():
            with self._store:
                lacking = schemes.find_scheme(self._store, self.registry, scheme) is None
            if scheme and lacking:
                self._hold(None, scheme)
            return self._writer.add(names, listed(exclude), workforce)

    def add_vectors(self, names: Iterable[StrPath], vectors: supplied.Vectors, *, scheme: str | None = None) -> Report:
        """Add embeddings made elsewhere, one row a name. Bad input writes nothing."""
        with self._store.file.sole_writer():
            with self._store.transaction():
                index = self._index(scheme)
                arrays = supplied.by_feature(vectors, index.features, list(index.scheme.weights))
                matrices = {index.features[name]: array for name, array in arrays.items()}
                report = supplied.add_vectors(self._store, listed(names), matrices)
            return self._writer.update_indexes(report)

    def sync(self, *, prune: bool = False, force: bool = False, dry_run: bool = False, **work: Any) -> Report:
        return self._writer.sync(prune, force, dry_run, Workforce(**work))

    def remove(self, paths: StrPath | Iterable[StrPath], *, dry_run: bool = False) -> Report:
        """Forget files, folders or named vectors. No image file is touched."""
        report = Report()
        with self._store if dry_run else self._store.transaction():
            removal.remove(Images.of(self._store), listed(paths), report, dry_run)
        return report if dry_run else self._writer.update_indexes(report)

    def relink(self, old: StrPath, new: StrPath) -> Report:
        with self._store.transaction():
            report = Report(moved=relinking.relink(Images.of(self._store), old, new))
        return self._writer.update_indexes(report)

    # Schemes

    def schemes(self) -> list[dict[str, Any]]:
        """The first is the one that searches use by default."""
        with self._store:
            return [info.describe_scheme(self._indexes[name]) for name in self._store.manifest["schemes"]]

    def add_schemes(self, specs: Mapping[str, str], **work: Any) -> Report:
        """Hold each spec under its name, and extract the features that the catalog lacks in one pass."""
        workforce = Workforce(**work)
        with self._store.file.sole_writer():
            for name, spec in specs.items():
                self._hold(name, spec)
            return self._writer.catch_up(workforce)

    def add_scheme(self, name: str, spec: str | None = None, **work: Any) -> Report:
        """Without a spec, the name is a preset's, or that of a held scheme whose extraction is to resume."""
        with self._store:
            resuming = spec is None and name in self._store.manifest["schemes"]
        return self.add_schemes({} if resuming else {name: spec or name}, **work)

    def drop_scheme(self, name: str) -> None:
        with self._store.transaction():
            schemes.drop_scheme(self._store, name)

    def refresh(self, **work: Any) -> Report:
        """Extract again the features whose plugins have changed, and the images on which one failed."""
        return self._writer.refresh(Workforce(**work))

    def reindex(
        self,
        scheme: str | None = None,
        *,
        linkage: str = "ward",
        clusters: int | None = None,
        threshold: float | None = None,
    ) -> None:
        """Refit the statistics and rebuild the tree of one scheme, or of all."""
        clustering = Clustering(cast(Linkage, linkage), clusters, threshold)
        with self._store.transaction():
            for name in [self._index(scheme).name] if scheme else self._store.manifest["schemes"]:
                refit(self._indexes, name, self._observer, clustering)

    # Asking

    def search(
        self,
        image: Example | None = None,
        k: int | None = None,
        *,
        within: float | None = None,
        scheme: str | None = None,
        strategy: str | None = None,
        weights: Mapping[str, float] | None = None,
        like: Sequence[Example] = (),
        unlike: Sequence[Example] = (),
        remember: bool = False,
        region: Region | None = None,
        colors: str | None = None,
        text: str | None = None,
        photo: bool = False,
        pattern: bool = False,
        expand: bool = False,
        under: StrPath | Sequence[StrPath] | None = None,
    ) -> Hits:
        """The `k` nearest images (10 unless `within` is given), no farther than `within`."""
        request = Request(
            image,
            k,
            within,
            scheme,
            strategy,
            weights,
            like,
            unlike,
            remember,
            region,
            colors,
            text,
            photo,
            pattern,
            expand,
            under,
        )
        return self._engine.search(request)

    def search_many(self, images: Iterable[Example], k: int | None = None, **options: Any) -> list[Hits]:
        return [self.search(image, k, **options) for image in images]

    def rank(self, image: Example, k: int | None = None, **options: Any) -> Ranking:
        """`search`, as arrays of ids and distances."""
        return self._engine.rank(Request(image, k, **options))

    def clusters(
        self, id: str | int | None = None, *, scheme: str | None = None, images: int = 5
    ) -> tuple[Cluster | None, list[Cluster]]:
        """A node and its two children; without an id, None and the mother clusters."""
        with self._store:
            return list_clusters(self._index(scheme), None if id is None else str(id), max(images, 1))

    def duplicates(self, threshold: float = duplicates.DEFAULT_THRESHOLD) -> list[list[Entry]]:
        """Groups of identical and near-identical images, each with its largest first."""
        return duplicates.find(self._store, threshold, self._observer)

    def feedback(self) -> list[dict[str, Any]]:
        with self._store:
            return marks.describe(self._store)

    def clear_feedback(self, image: StrPath | None = None) -> int:
        """Forget all saved marks, or those of the searches that this image is part of. Returns how many."""
        with self._store.transaction():
            return marks.clear(self._store, image)

    # Looking after it

    def entries(self, ids: Iterable[int] | None = None, *, missing: bool = False, latest: int = 0) -> list[Entry]:
        """The images with these ids; or those that are present, or missing: all, or only the `latest` added."""
        with self._store:
            images = Images.of(self._store)
            state = State.MISSING if missing else State.PRESENT
            return images.entries(images.having(state)[-latest:] if ids is None else images.checked(ids))

    def folders(self) -> dict[str, str]:
        """The folders that hold images, each with a short name: its root's, then the rest of its path."""
        with self._store:
            return Images.of(self._store).folders

    @property
    def generation(self) -> str:
        """A token that changes with every commit."""
        with self._store:
            return self._store.generation

    def thumbnail(self, id: int) -> bytes:
        """A small JPEG. Empty for a vector that was added by name."""
        with self._store:
            images = Images.of(self._store)
            self._store.release("images/thumbnail/bytes")
            return images.blobs("thumbnail").get(images.checked([id]))[0]

    def preview(self, id: int, size: int = PREVIEW_SIZE) -> bytes:
        """A larger JPEG made from the image's file; its thumbnail if the file is offline or is not what was added."""
        with self._store:
            images = Images.of(self._store)
            ids = images.checked([id])
            path, digest = images.paths(ids)[0], images.get("sha256", ids).tobytes()
        with contextlib.suppress(ImageError):
            rgb, found = read_pixels(path, size)
            if found == digest:
                return Picture(rgb).jpeg(size, PREVIEW_QUALITY)
        return self.thumbnail(id)

    @property
    def size(self) -> int:
        with self._store:
            return self._store.manifest["size"]

    def info(self) -> dict[str, Any]:
        with self._store:
            return info.info(self._indexes)

    def verify(self, *, files: bool = False) -> list[str]:
        """The problems found on disk. `files` also hashes every image again."""
        self._store.close()  # what is in memory proves nothing about the file
        try:
            with self._store:
                problems = verify.catalog_problems(self._indexes, self._observer)
                recorded = verify.recorded_files(self._store) if files and not problems else {}
        except DamagedError as error:
            return [describe(error)]
        return problems + list(verify.file_problems(recorded, self._observer))

    def compact(self) -> None:
        """Rewrite the file without the data of removed images. Ids change."""
        self._writer.compact()

    def backup(self, target: StrPath, *, portable: bool = False) -> Path:
        """A consistent copy. A `portable` one has no absolute path, and no name or picture of a removed image."""
        place = check_output(target, BACKUP)
        self._writer.backup(place, portable)
        if portable:
            with self.open(place, plugins=self.registry.files, observer=self._observer) as copy:
                copy._writer.update_indexes(Report())
        return place

    def export(self, target: StrPath, *, scheme: str | None = None) -> int:
        """Write paths and raw vectors as .npz. Returns how many images."""
        with self._store:
            index = self._index(scheme)
            with output_file(target, VECTORS) as file:
                return export.export(index, file)

    def _index(self, scheme: str | None) -> Index:
        return self._indexes[schemes.require_scheme(self._store, self.registry, scheme)]

    def _parsed(self, spec: str) -> tuple[Scheme, dict[str, Fingerprint]]:
        scheme = parse_scheme(spec, self.registry)
        prints = {}
        for feature in scheme.features:
            prints[feature.extractor] = fingerprint(self.registry.make("extractors", feature.extractor), self.registry)
            try_metric(self.registry.metric(feature.metric), prints[feature.extractor].probe)
        return scheme, prints

    def _hold(self, name: str | None, spec: str) -> None:
        scheme, prints = self._parsed(spec)
        with self._store.transaction():
            name = name or schemes.name_for(spec, scheme, self._store.manifest["schemes"])
            schemes.hold_scheme(self._store, self.registry, name, scheme, prints)
