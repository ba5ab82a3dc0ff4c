"""Every change to a catalog: find files, extract, then bring the indexes up to date."""

import contextlib
import importlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from cbir_core import history
from cbir_core.admin.activity import Activity
from cbir_core.admin.backups import anonymize
from cbir_core.admin.compact import compact
from cbir_core.arrays import NO_ROWS
from cbir_core.collection import marks, paging, relinking, removal, schemes, supplied
from cbir_core.collection.absences import find_absences
from cbir_core.collection.features import Status, StoredFeature, stored_features
from cbir_core.collection.fill import Filler, fit_models
from cbir_core.collection.images import LIVING, NO_ROOT, Images, State
from cbir_core.collection.recognition import compare
from cbir_core.collection.references import Reference
from cbir_core.collection.report import Report
from cbir_core.collection.scan import report_scan, scan_everything, scan_paths
from cbir_core.collection.whereabouts import Whereabouts
from cbir_core.duplicates import tidying
from cbir_core.duplicates.heirs import Estates, find_heirs
from cbir_core.errors import CatalogError, CbirError, PluginError, StaleError
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.fingerprint import Fingerprint, fingerprint, probe_size
from cbir_core.extraction.workers import LocalWorkers, usable_cores
from cbir_core.extraction.workforce import Workforce
from cbir_core.fields import entering
from cbir_core.fields.describing import claim_sidecars, describe_files
from cbir_core.fields.importing import ImportReport, import_tables
from cbir_core.fields.inheritance import entered_by_path
from cbir_core.fields.pages import share_entries
from cbir_core.history import Change, Recording
from cbir_core.index.dataset import Schemes
from cbir_core.index.statistics import try_metric
from cbir_core.index.update import configure, refit, update
from cbir_core.observer import Observer
from cbir_core.paths import StrPath, require_some
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.metric import Metric
from cbir_core.plugin.scheme import Scheme, parse_scheme
from cbir_core.spreadsheets.table import Table
from cbir_core.store.manifest import empty_manifest
from cbir_core.tagging import decisions

_PRUNE_SHARE = 0.1
_MANY_FILES = 50
_FORETOLD = 20


class Writer:
    """Each method holds the writer lock from start to end, and commits in short transactions.

    It has a store of its own, so that searches go on meanwhile, as they would in another process.
    """

    def __init__(self, held: Schemes, observer: Observer) -> None:
        self._schemes, self._store, self._registry = held, held.store, held.registry
        self._observer, self._estates = observer, Estates(held, observer)
        self._workers, self._activity = LocalWorkers(1), Activity(held.store.path)

    def close(self) -> None:
        self._workers.close()
        self._schemes.close()

    def alone(self) -> contextlib.AbstractContextManager[None]:
        return self._store.file.sole_writer()

    def create(self, spec: str, size: int, exist_ok: bool) -> None:
        store = self._store
        scheme, fingerprints = self._parsed(spec, size)
        with store.file.sole_writer():
            if not store.path.exists():
                self._activity.clear()
                with store.creation(empty_manifest(size)):
                    Images.create(store)
                    schemes.hold_scheme(store, self._registry, schemes.name_for(spec, scheme), scheme, fingerprints)
            elif not exist_ok:
                raise CatalogError(f"{store.path} already exists.\nOpen it, or choose another name.")

    def add(self, paths: Sequence[str], exclude: Sequence[str], scheme: str | None, workforce: Workforce) -> Report:
        report = Report()
        require_some(paths)
        with self._store.file.sole_writer(), self.executor(workforce) as executor:
            with self._store:
                lacking = schemes.find_scheme(self._store, self._registry, scheme) is None
            if scheme and lacking:
                self._hold(None, scheme)
            filler = self._filler(report)
            scan, named = scan_paths(self._store, self._registry, paths, exclude)
            report_scan(scan, report)
            changes = compare(self._store, self._registry, scan.files, named, report, self._observer)
            changes.apply(self._store)
            if len(changes.unknown) > _MANY_FILES:  # the tree will need scipy, which loads meanwhile
                threading.Thread(target=importlib.import_module, args=["scipy.cluster.hierarchy"]).start()
            filler.extract(changes, executor, workforce.timeout)
            self._catch_up(filler, executor, workforce)
            describe_files(self._store, self._registry, scan, report, self._observer)
            self._estates.settle(NO_ROWS, [*changes.displaced, *filler.set_aside], report)
            self._activity.note_unreadable(report, looked_at=scan.files)
            return self.update_indexes(report)

    def sync(
        self, prune: bool, force: bool, dry_run: bool, ready: Callable[[str], bool] | None, workforce: Workforce
    ) -> Report:
        report = Report()
        with contextlib.nullcontext() if dry_run else self._store.file.sole_writer():
            scan = scan_everything(self._store, self._registry, dry_run)
            report_scan(scan, report)
            changes = compare(self._store, self._registry, scan.files, None, report, self._observer)
            changes.unknown = {path: row for path, row in changes.unknown.items() if not ready or ready(path)}
            with self._store:
                images = Images.of(self._store)
                absences = find_absences(images, changes.seen, scan.unreadable)
                edited = np.isin([*changes.unknown.values()], images.having(*LIVING)).sum()
                total = len(images.books.files(images.having(*LIVING)))
                if prune:
                    report.forgotten = images.paths(absences.vanished)
                    unprovided = np.setdiff1d(absences.vanished, list(find_heirs(self._schemes, absences.vanished)))
                    report.entered = entered_by_path(self._store, unprovided.astype(int))
            report.offline, report.removed = absences.offline, len(report.forgotten)
            report.missing = len(absences.vanished) - report.removed
            if (warning := _objection(report, total)) and not force:
                if not dry_run:
                    raise CbirError(f"{warning}\nNothing was changed. Check with --dry-run, then add --force.")
                self._observer.notice(f"{warning} That needs --force.")
            if dry_run:
                claim_sidecars(scan, report)
                report.added += len(changes.unknown) + len(changes.disputed) - int(edited)
                report.updated += int(edited)
                return report
            filler = self._filler(report)
            changes.apply(self._store)
            with self._store.transaction():
                estates = self._estates.let_go(absences, prune)
            with self.executor(workforce) as executor:
                filler.extract(changes, executor, workforce.timeout, estates)
                self._catch_up(filler, executor, workforce)
            describe_files(self._store, self._registry, scan, report, self._observer)
            found = np.isin(absences.vanished, list(filler.found))
            pruned = absences.vanished[~found] if prune else None
            report.forgotten = list(itertools.compress(report.forgotten, ~found))
            report.removed = len(report.forgotten)
            report.missing = int((~found).sum()) - report.removed
            estates = np.intersect1d(estates, absences.vanished[~found])
            self._estates.settle(estates, [*changes.displaced, *filler.set_aside], report, pruned)
            self._activity.note_unreadable(report)
            self._activity.note("sync")
            return self.update_indexes(report)

    def tidy(self, groups: tidying.Groups, to: str | None) -> tidying.Tidying:
        with self._store.file.sole_writer():
            done = tidying.tidy(self._store, self._registry, groups, to, self._observer)
            self.update_indexes(Report())
            return done

    def set_fields(self, references: Sequence[Reference], edits: Sequence[entering.Edit], dry_run: bool) -> int:
        recording = Recording("set")
        with self._store.draft() if dry_run else self._store.transaction():
            with recording.of(self._store):
                changed = entering.apply(self._store, references, edits)
            if dry_run:
                self._foretell(recording)
        return changed

    def import_fields(
        self, file: str, tables: Sequence[Table], key: str | None, text: Sequence[str], clear: bool, dry_run: bool
    ) -> ImportReport:
        recording = Recording("import")
        with self._store.draft() if dry_run else self._store.transaction():
            with recording.of(self._store):
                report = import_tables(self._store, file, tables, key, text, clear)
            if dry_run:
                self._foretell(recording)
        return report

    def decide(self, name: str, images: decisions.Choices, accept: bool) -> int:
        with self._store.transaction(), Recording(decisions.ACCEPT if accept else "refuse").of(self._store):
            return (decisions.accept if accept else decisions.refuse)(self._store, name, images)

    def _foretell(self, recording: Recording) -> None:
        """Name the entries that a change would overwrite."""
        lost = [
            each
            for each in history.differences(self._store, recording.record)
            if not set(each.before) <= set(each.after)
        ]
        for path, field, before, after in lost[:_FORETOLD]:
            self._observer.notice(
                f"{path}: {field} would go from {'; '.join(before)} to {'; '.join(after) or 'nothing'}"
            )
        if len(lost) > _FORETOLD:
            self._observer.notice(f"And {len(lost) - _FORETOLD:,} more entries would be overwritten or cleared.")

    def undo(self, number: int | None, redo: bool) -> Change:
        with self._store.file.sole_writer():
            with self._store.transaction():
                change = history.undo(self._store, number, redo)
            self.update_indexes(Report())
        return change

    def add_vectors(self, keys: Sequence[Reference], vectors: supplied.Vectors, scheme: str | None) -> Report:
        with self._store.file.sole_writer():
            with self._store.transaction():
                data = self._schemes.called(scheme)
                needed = [name for name in data.weights if data.stored[name].is_supplied]
                needed = needed or [name for name, each in data.stored.items() if each.is_supplied] or [*data.weights]
                arrays = supplied.by_feature(vectors, data.stored, needed)
                report = supplied.add_vectors(self._store, keys, {data.stored[name]: arrays[name] for name in arrays})
            return self.update_indexes(report)

    def remove(self, paths: Sequence[str], dry_run: bool) -> Report:
        report = Report()
        with self._store.draft() if dry_run else self._store.transaction(), Recording("remove").of(self._store, True):
            images = Images.of(self._store)
            rows, folders = removal.targeted(images, paths, report)
            self._estates.name_losses(self._estates.pass_on(rows[images.state[rows] != State.REMOVED], report), report)
            removal.remove(images, rows, folders)
        return report if dry_run else self.update_indexes(report)

    def relink(self, old: StrPath, new: StrPath) -> Report:
        with self._store.transaction():
            images = Images.of(self._store)
            living = images.having(*LIVING)
            moved, twins = relinking.relink(images, old, new)
            self._estates.merge(twins, old)
            report = Report(moved=moved)
            self._estates.name_losses(living[images.state[living] == State.REMOVED], report)
        return self.update_indexes(report)

    def clear_feedback(self, image: StrPath | None) -> int:
        with self._store.transaction(), Recording("unmark").of(self._store):
            return marks.clear(self._store, image)

    def add_schemes(self, specs: Mapping[str, str], workforce: Workforce) -> Report:
        report = Report()
        with self._store.file.sole_writer(), self.executor(workforce) as executor:
            for name, spec in specs.items():
                self._hold(name, spec)
            fit_models(self._store, self._registry, (), executor, workforce.timeout, self._observer)
            self._catch_up(self._filler(report), executor, workforce)
            return self.update_indexes(report)

    def drop_scheme(self, name: str) -> None:
        with self._store.transaction():
            schemes.drop_scheme(self._store, name)

    def refresh(self, force: bool, workforce: Workforce) -> Report:
        with self._store.file.sole_writer():
            with self._store.transaction():
                for name in self._store.manifest["schemes"]:
                    if schemes.preset_gains(self._store, self._registry, name):
                        today = self._parsed(name, self._store.manifest["size"])
                        schemes.extend_scheme(self._store, self._registry, name, *today)
                for feature in stored_features(self._store):
                    try:
                        feature.verified(self._registry)
                        feature.status.update(np.flatnonzero(feature.status.whole() == Status.FAILED), Status.ABSENT)
                        if force and not self._has_supplied_values(feature):
                            self._renew(feature)
                    except StaleError:
                        self._renew(feature)
                    except PluginError:
                        continue  # its data waits for the plugin's return
            return self.add_schemes({}, workforce)

    def reindex(self, scheme: str | None, options: Mapping[str, object]) -> None:
        with self._store.transaction():
            for name in [self._schemes.called(scheme).name] if scheme else self._store.manifest["schemes"]:
                configure(self._schemes[name], options)
                refit(self._schemes, name, self._observer)

    def compact(self, erase_history: bool) -> None:
        with self._store.file.sole_writer():
            with self._store.transaction(rewrite=True):
                if erase_history:
                    gone = Images.of(self._store).having(State.FORGOTTEN, State.REMOVED, State.UNPLACED)
                    self._estates.name_losses(gone, Report())
                    history.erase(self._store)
                compact(self._store, keep_entries=not erase_history)
            self.update_indexes(Report())

    def backup(self, target: Path, portable: bool) -> None:
        """A portable copy is compacted, and is left for its own writer to index."""
        with self._store.draft():
            whereabouts = Images.of(self._store).whereabouts
            if portable:
                anonymize(self._store)
                history.erase(self._store)
                compact(self._store, keep_entries=False)
            self._copy_to(whereabouts, target, portable)

    def restore_to(self, target: Path, least_id: int) -> Path | None:
        """Returns where the file that was there has been kept."""
        with self._store.draft():
            self._store.manifest["next_id"] = max(self._store.manifest["next_id"], least_id)
            return self._copy_to(Images.of(self._store).whereabouts, target, keep_as="before-restore")

    def _copy_to(
        self, whereabouts: Whereabouts, target: Path, portable: bool = False, keep_as: str = ""
    ) -> Path | None:
        roots = whereabouts.records(str(target.parent), portable)
        return self._store.copy_to(target, self._store.manifest | {"roots": roots}, keep_as)

    def update_indexes(self, report: Report) -> Report:
        with self._store.file.sole_writer():
            with self._store.transaction():
                paging.follow_files(self._store)
                names = list(self._store.manifest["schemes"])
            for name in names:
                try:
                    with self._store.transaction():
                        report.relocated += update(self._schemes, name, self._observer)
                except PluginError as error:
                    self._observer.notice(str(error))
        return report

    def _has_supplied_values(self, feature: StoredFeature) -> bool:
        owners = Images.of(self._store).root.whole()[feature.status.whole() == Status.DONE]
        return len(owners) > 0 and (feature.is_supplied or bool((owners == NO_ROOT).any()))

    def _renew(self, feature: StoredFeature) -> None:
        if self._has_supplied_values(feature):
            raise StaleError(f"{feature.spec} is stale, but holds supplied vectors that cannot be extracted again.")
        made_by = self._fingerprint(feature.spec, self._store.manifest["size"])
        schemes.discard_derived(self._store, feature.spec)
        StoredFeature.create(self._store, self._registry, feature.spec, made_by)

    def _fingerprint(self, spec: str, size: int) -> Fingerprint:
        extractor = Extractor.installed(self._registry, spec)
        return fingerprint(extractor, self._registry, probe_size(extractor, size), None)

    def _parsed(self, spec: str, size: int) -> tuple[Scheme, dict[str, Fingerprint]]:
        scheme = parse_scheme(spec, self._registry)
        fingerprints = {feature.extractor: self._fingerprint(feature.extractor, size) for feature in scheme.features}
        for feature in scheme.features:
            if (probe := fingerprints[feature.extractor].probe).ndim == 1:
                try_metric(Metric.installed(self._registry, feature.metric), probe)
        return scheme, fingerprints

    def _hold(self, name: str | None, spec: str) -> None:
        with self._store:
            size = self._store.manifest["size"]
        scheme, fingerprints = self._parsed(spec, size)
        with self._store.transaction():
            name = name or schemes.name_for(spec, scheme, self._store.manifest["schemes"])
            schemes.hold_scheme(self._store, self._registry, name, scheme, fingerprints)

    def _catch_up(self, filler: Filler, executor: Executor, workforce: Workforce) -> None:
        with self._store:
            next_id = self._store.manifest["next_id"]
        filler.catch_up(executor, workforce.timeout)
        with self._store.transaction():
            share_entries(self._store, next_id)

    def _filler(self, report: Report) -> Filler:
        return Filler(self._store, self._registry, self._observer, report)

    @contextlib.contextmanager
    def executor(self, workforce: Workforce) -> Iterator[Executor]:
        if workforce.scheduler:
            from cbir_core.extraction.cluster import ClusterWorkers

            with contextlib.closing(ClusterWorkers(workforce.scheduler)) as cluster:
                yield cluster
        else:
            # These stay for the next call, so that adding files one by one starts one process in all.
            self._workers.slots = workforce.jobs or usable_cores()
            yield self._workers


def _objection(report: Report, total: int) -> str:
    """Why a prune needs --force, if it does."""
    if report.entered:
        path, fields = next(iter(report.entered.items()))
        names = ", ".join(sorted({name for each in report.entered.values() for name in each}))
        example = f"{path} with {entering.entries_in_words(fields)}"
        return f"Pruning would lose the {names} of {len(report.entered):,} of the images, such as {example}."
    if report.removed > _PRUNE_SHARE * total:
        return f"Pruning would forget {report.removed} of {total} images, which is more than a tenth."
    return ""
