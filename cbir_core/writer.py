"""The changes that take several steps: find files, extract, then bring every index up to date."""

import contextlib
import importlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cbir_core.admin.compact import anonymize, compact
from cbir_core.collection import folders
from cbir_core.collection.absences import find_absences
from cbir_core.collection.features import Status, StoredFeature, stored_features
from cbir_core.collection.fill import Filler
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.collection.recognition import compare
from cbir_core.collection.report import Report
from cbir_core.errors import CbirError, PluginError, StaleError, UsageError
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.vectors import fingerprint
from cbir_core.extraction.workers import LocalWorkers, usable_cores
from cbir_core.index.index import Indexes
from cbir_core.index.update import update
from cbir_core.observer import Observer

DEFAULT_TIMEOUT = 60.0
_PRUNE_SHARE = 0.1
_MANY_FILES = 50


@dataclass(frozen=True)
class Workforce:
    """Who extracts, and how long one file may take."""

    jobs: int | None = None
    scheduler: str | None = None
    timeout: float = DEFAULT_TIMEOUT

    def __post_init__(self) -> None:
        if (self.jobs is not None and self.jobs < 1) or not 0 < self.timeout < 1e6:
            raise UsageError("--jobs must be at least 1, and --timeout a number of seconds above 0.")

    def check_cluster(self) -> None:
        """Raise if it cannot be reached."""
        if self.scheduler:
            from cbir_core.extraction.cluster import ClusterWorkers

            ClusterWorkers(self.scheduler).close()


class Writer:
    """Each method holds the writer lock from start to end, and commits in short transactions."""

    def __init__(self, indexes: Indexes, observer: Observer) -> None:
        self._indexes, self._store, self._registry = indexes, indexes.store, indexes.registry
        self._observer = observer
        self._workers = LocalWorkers(1)

    def close(self) -> None:
        self._workers.close()

    def add(self, paths: Sequence[str], exclude: Sequence[str], workforce: Workforce) -> Report:
        report = Report()
        with self._store.file.sole_writer(), self._executor(workforce) as executor:
            filler = self._filler(report)
            scan, named = folders.scan_paths(self._store, paths, exclude)
            folders.report_scan(scan, report)
            changes = compare(self._store, scan.files, named, report, self._observer)
            changes.apply(self._store)
            if len(changes.unknown) > _MANY_FILES:  # the tree will need scipy, which loads meanwhile
                threading.Thread(target=importlib.import_module, args=["scipy.cluster.hierarchy"]).start()
            filler.extract(changes, executor, workforce.timeout)
            filler.catch_up(executor, workforce.timeout)
            return self.update_indexes(report)

    def sync(self, prune: bool, force: bool, dry_run: bool, workforce: Workforce) -> Report:
        report = Report()
        with contextlib.nullcontext() if dry_run else self._store.file.sole_writer():
            scan = folders.scan_everything(self._store, dry_run)
            folders.report_scan(scan, report)
            changes = compare(self._store, scan.files, None, report, self._observer)
            with self._store:
                images = Images.of(self._store)
                absences = find_absences(images, changes.seen, scan.unreadable)
                edited = np.isin([*changes.unknown.values()], images.having(State.PRESENT, State.MISSING)).sum()
                total = len(images.having(State.PRESENT, State.MISSING))
                report.forgotten = images.paths(absences.vanished) if prune else []
            report.offline, report.removed = absences.offline, len(report.forgotten)
            report.missing = len(absences.vanished) - report.removed
            if report.removed > _PRUNE_SHARE * total and not force:
                warning = f"Pruning would forget {report.removed} of {total} images, which is more than a tenth."
                if not dry_run:
                    raise CbirError(f"{warning}\nNothing was changed. Check with --dry-run, then add --force.")
                self._observer.notice(f"{warning} That needs --force.")
            if dry_run:
                report.added += len(changes.unknown) - int(edited)
                report.updated += int(edited)
                return report
            filler = self._filler(report)
            changes.apply(self._store)
            with self._store.transaction():
                Images.of(self._store).state.update(absences.vanished, State.FORGOTTEN if prune else State.MISSING)
                Images.of(self._store).set(absences.broken, state=State.FORGOTTEN)
            with self._executor(workforce) as executor:
                filler.extract(changes, executor, workforce.timeout)
                filler.catch_up(executor, workforce.timeout)
            return self.update_indexes(report)

    def catch_up(self, workforce: Workforce) -> Report:
        report = Report()
        with self._store.file.sole_writer(), self._executor(workforce) as executor:
            self._filler(report).catch_up(executor, workforce.timeout)
            return self.update_indexes(report)

    def refresh(self, workforce: Workforce) -> Report:
        with self._store.file.sole_writer():
            with self._store.transaction():
                for feature in stored_features(self._store):
                    try:
                        feature.verified(self._registry)
                        feature.status.update(np.flatnonzero(feature.status.whole() == Status.FAILED), Status.ABSENT)
                    except StaleError:
                        self._renew(feature)
                    except PluginError:
                        continue  # its data waits for the plugin's return
            return self.catch_up(workforce)

    def compact(self) -> None:
        with self._store.transaction(rewrite=True):
            self._compact()
        self.update_indexes(Report())

    def backup(self, target: Path, portable: bool) -> None:
        """A portable copy is compacted, and is left for its own writer to index."""
        with self._store:
            try:
                whereabouts = Images.of(self._store).whereabouts
                if portable:
                    anonymize(self._store)
                    self._compact()
                roots = whereabouts.records(str(target.parent), portable)
                self._store.copy_to(target, self._store.manifest | {"roots": roots, "columns": self._store.names()})
            finally:
                self._store.forget()

    def _compact(self) -> None:
        compact(self._store)
        # Centroids and statistics are made of the removed vectors too.
        for name in self._store.manifest["schemes"]:
            self._indexes[name].discard()

    def update_indexes(self, report: Report) -> Report:
        with self._store.file.sole_writer():
            with self._store:
                names = list(self._store.manifest["schemes"])
            for name in names:
                try:
                    with self._store.transaction():
                        report.relocated += update(self._indexes, name, self._observer)
                except PluginError as error:
                    self._observer.notice(str(error))
        return report

    def _renew(self, feature: StoredFeature) -> None:
        if (Images.of(self._store).root.whole()[feature.status.whole() == Status.DONE] == NO_ROOT).any():
            raise StaleError(f"{feature.spec} is stale, but holds supplied vectors that cannot be extracted again.")
        made_by = fingerprint(self._registry.make("extractors", feature.spec), self._registry)
        for name in self._store.manifest["schemes"]:
            if any(each.spec == feature.spec for each in self._indexes[name].features.values()):
                self._indexes[name].discard()
        StoredFeature.create(self._store, self._registry, feature.spec, made_by)

    def _filler(self, report: Report) -> Filler:
        return Filler(self._store, self._registry, self._observer, report)

    @contextlib.contextmanager
    def _executor(self, workforce: Workforce) -> Iterator[Executor]:
        if workforce.scheduler:
            from cbir_core.extraction.cluster import ClusterWorkers

            with contextlib.closing(ClusterWorkers(workforce.scheduler)) as cluster:
                yield cluster
        else:
            # These stay for the next call, so that adding files one by one starts one process in all.
            self._workers.slots = workforce.jobs or usable_cores()
            yield self._workers


def require_some(paths: Sequence[str]) -> None:
    if paths and not any(map(os.path.lexists, paths)):
        raise CbirError(f"There is no file or folder at {paths[0]}.")
