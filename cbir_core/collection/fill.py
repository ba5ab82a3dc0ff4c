"""Fill what is absent: the one operation behind adding, resuming, adding a scheme and refreshing."""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Collection, Generator, Mapping, Set

import numpy as np

from cbir_core.arrays import NO_ROWS, Array, sample
from cbir_core.collection import marks, paging
from cbir_core.collection.changes import Changes
from cbir_core.collection.continuity import Doubts, Look
from cbir_core.collection.features import Status, StoredFeature, stored_features
from cbir_core.collection.images import LIVING, NEW, NO_ROOT, Images, State
from cbir_core.collection.removal import KEPT_OUT, erased, is_removed_picture
from cbir_core.collection.report import Note, Report, Skipped
from cbir_core.collection.schemes import discard_derived, held_schemes
from cbir_core.errors import CbirError, PluginError, StaleError
from cbir_core.extraction.executor import Executor
from cbir_core.extraction.fingerprint import Fingerprint, fingerprint, fit_model, probe_size
from cbir_core.extraction.pipeline import outcomes
from cbir_core.extraction.task import Job, Outcome, Task
from cbir_core.images.files import page_digest, with_page
from cbir_core.observer import Observer
from cbir_core.plugin.decoder import MOST_PAGES
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

COMMIT_SECONDS = 3.0
_GROWTH = 2


class Filler:
    """Extracts outside transactions, and commits every few seconds. Its caller is the sole writer."""

    def __init__(self, store: Store, registry: Registry, observer: Observer, report: Report) -> None:
        self._store, self._registry, self._observer, self._report = store, registry, observer, report
        self._tried: set[str] = set()
        self._changes = Changes({})
        self.found: set[int] = set()
        """The images with entries that have turned up under other names and with other bytes."""
        self.set_aside: list[int] = []
        """The images with entries whose names other pictures have taken."""
        self._reread: set[str] = set()
        self._covers: dict[int, Look] = {}
        """What the first page of each edited book showed before."""
        self._obstacles: list[CbirError] = []
        with store:
            self._size = store.manifest["size"]
            extracted = {feature.spec for feature in stored_features(store) if not feature.is_supplied}
            needs = (
                extracted & {feature.extractor for feature in scheme.features if feature.weight}
                for scheme in held_schemes(store).values()
            )
            self._needs = list(filter(None, needs))
            """For each scheme, the features without which an image is of no use to it."""

    @functools.cached_property
    def _fingerprints(self) -> dict[str, Fingerprint]:
        """Of the features that can be extracted. Asked only once there is work, since it may load a model."""
        found = {}
        with self._store.transaction():
            for feature in stored_features(self._store):
                try:
                    if not feature.is_supplied:
                        found[feature.spec] = self._probed(feature)
                except (PluginError, StaleError) as error:
                    self._obstacles.append(error)
        if self._is_of_use(found.keys()):
            for obstacle in self._obstacles:
                self._observer.notice(str(obstacle))
        return found

    def _is_of_use(self, specs: Set[str]) -> bool:
        return not self._needs or any(needs <= specs for needs in self._needs)

    def _probed(self, feature: StoredFeature) -> Fingerprint:
        stored, extractor = feature.verified(self._registry), feature.extractor(self._registry)
        if stored.probe_size != (size := probe_size(extractor, self._size)):
            stored = fingerprint(extractor, self._registry, size, stored.model)
            feature.save_fingerprint(stored)
        return stored

    def extract(self, changes: Changes, executor: Executor, timeout: float, vanished: Array | None = None) -> None:
        """Extract every feature of the unknown files. A sync gives the `vanished` images, which any may be."""
        files, self._changes, self._reread = changes.unknown, changes, set(changes.reread)
        fit_models(self._store, self._registry, files.keys() - changes.rewritten, executor, timeout, self._observer)
        if not files:
            return
        if not self._is_of_use(self._fingerprints.keys()):
            raise self._obstacles[0]
        with self._store:
            doubts = Doubts(
                Images.of(self._store), changes, NO_ROWS if vanished is None else vanished, vanished is None
            )
        self._run([Job(path, tuple(self._fingerprints)) for path in files], files, executor, timeout, doubts)
        if doubts.looks:  # these are read a second time, since their vectors could be too many to hold
            with self._store.transaction():
                files = doubts.settle(self._store, self._report)
            self.found, self.set_aside = doubts.found, doubts.set_aside
            self._run([Job(path, tuple(self._fingerprints)) for path in files], files, executor, timeout)

    def catch_up(self, executor: Executor, timeout: float) -> None:
        """Extract what known images lack, as far as their files can be reached."""
        for _ in range(2):  # a file that turns out to be edited then lacks its other features too
            with self._store:
                images = Images.of(self._store)
                extracted = [each for each in stored_features(self._store) if not each.is_supplied]
                lacking = {each.spec: each.status.whole() == Status.ABSENT for each in extracted}
                rows = np.flatnonzero(np.any([*lacking.values()], axis=0) & (images.state.whole() == State.PRESENT))
                rows = images.books.files(rows[images.root[rows] != NO_ROOT])
                files = dict(zip(images.paths(rows), rows.tolist(), strict=True))
            jobs = [
                Job(path, tuple(spec for spec in self._fingerprints if lacking[spec][row]))
                for path, row in files.items()
            ]
            reachable = [job for job in jobs if job.specs and job.path not in self._tried and os.path.exists(job.path)]
            self._run(reachable, files, executor, timeout)
        self._read_pages(executor, timeout)

    def _read_pages(self, executor: Executor, timeout: float) -> None:
        """Extract what the later pages of books lack. Each book is saved whole, so that its pages can be rearranged."""
        with self._store.transaction():
            paging.follow_files(self._store)
            specs = [each.spec for each in stored_features(self._store) if not each.is_supplied]
            due = dict(paging.lacking(self._store, specs))
            images, rows = Images.of(self._store), np.fromiter(due, int, len(due))
            files = zip(due, images.paths(rows), map(bytes, images.get("sha256", rows)), strict=True)
        books = {
            (first, digest): [
                Job(path, usable, number)
                for number, wanted in due[first].items()
                if (usable := tuple(spec for spec in wanted if spec in self._fingerprints))
            ]
            for first, path, digest in files
            if os.path.exists(path)
        }
        jobs = [job for each in books.values() for job in each]
        with contextlib.closing(self._outcomes(jobs, executor, timeout)) as stream:
            for (first, digest), own in books.items():
                pages = {job.page: next(stream) for job in own}
                for number, each in pages.items():
                    if reason := each.error or "; ".join(each.failures.values()):
                        self._report.skipped.append(Skipped(with_page(each.path, number), reason))
                # The file may have changed meanwhile, and trouble that is not its fault leaves no stamp.
                if all(each.error or each.digest == page_digest(digest, number) for number, each in pages.items()):
                    with self._store.transaction():
                        paging.record(
                            self._store, first, {number: each for number, each in pages.items() if each.stamp}
                        )
                        if first in self._covers:
                            paging.follow_cover(Images.of(self._store), first, self._covers.pop(first))
                    self._report.pages += sum(not each.error for each in pages.values())

    def _outcomes(self, jobs: list[Job], executor: Executor, timeout: float) -> Generator[Outcome, None, None]:
        expected = {spec: self._fingerprints[spec] for spec in {spec for job in jobs for spec in job.specs}}
        heavy = frozenset(spec for spec in expected if self._registry.make("extractors", spec).heavy)
        task = Task(self._registry, self._size, expected, heavy)
        with contextlib.closing(outcomes(task, jobs, executor, timeout)) as stream:
            for done, outcome in enumerate(stream, 1):
                self._report.seconds.update(outcome.seconds)
                self._observer.progress("Extracting", done, len(jobs))
                yield outcome

    def _run(
        self, jobs: list[Job], rows: Mapping[str, int], executor: Executor, timeout: float, doubts: Doubts | None = None
    ) -> None:
        if not jobs:
            return
        batch: list[Outcome] = []
        last_commit = time.monotonic()
        with contextlib.closing(self._outcomes(jobs, executor, timeout)) as stream:
            for done, outcome in enumerate(stream, 1):
                batch.append(outcome)
                if done == len(jobs) or time.monotonic() - last_commit > COMMIT_SECONDS:
                    with self._store.transaction():
                        self._record(batch, rows, doubts)
                    batch, last_commit = [], time.monotonic()

    def _record(self, batch: list[Outcome], known: Mapping[str, int], doubts: Doubts | None) -> None:
        images = Images.of(self._store)
        if doubts:  # a file that was not read at all has no stamp, and says nothing of what it shows
            batch = [each for each in batch if not (each.stamp and doubts.holds_back(images, each.path, _look(each)))]
        batch = [each for each in batch if not self._stays_removed(each, images, known[each.path])]
        batch = [each for each in batch if self._worth_recording(each, images, known[each.path])]
        rows = np.array([known[outcome.path] for outcome in batch], int)
        replaced = np.array([outcome.path in self._changes.rewritten for outcome in batch], bool)
        images.displace(rows[replaced])
        rows[replaced] = NEW
        new = rows == NEW
        rows[new] = images.new_rows(int(new.sum()))
        images.place(rows[new], [outcome.path for outcome in itertools.compress(batch, new)])

        digests = np.frombuffer(b"".join(outcome.digest for outcome in batch), np.uint8).reshape(-1, 32)
        broken = np.array([bool(outcome.error) for outcome in batch], bool)
        was_image = np.isin(images.state[rows], LIVING)
        changed = (images.get("sha256", rows) != digests).any(axis=1) | ~was_image
        reread = ~changed & np.array([outcome.path in self._reread for outcome in batch], bool)
        self._reread -= {outcome.path for outcome in batch}
        self._report.notes += [Note(outcome.path, outcome.note) for outcome in batch if outcome.note]
        self._report.added += int((~was_image & ~broken).sum())
        self._report.updated += int((was_image & (changed | reread) & ~broken).sum())
        self._report.filled += int((~changed & ~reread).sum())

        edited = changed & ~broken & images.get("size", rows).any(axis=1)
        books = rows[edited & (images.books.numbers(rows) > 0)].tolist()
        self._covers |= {row: Look.of(images, row) for row in books}
        self._follow_edits(images, dict(zip(rows[edited].tolist(), itertools.compress(batch, edited), strict=True)))
        images.set(rows, state=np.where(broken, State.FAILED, State.PRESENT), stamp=[each.stamp for each in batch])
        reasons = [outcome.error.encode(errors="replace") for outcome in itertools.compress(batch, broken)]
        images.blobs("reason").put(rows[broken], reasons)
        images.set(rows[broken], decoder=[outcome.decoder for outcome in itertools.compress(batch, broken)])
        # An image with entries keeps its picture through a damaged file, so that it is known if that is restored.
        changed &= ~(broken & images.has_entries(rows))
        self._replace_content(images, rows[changed], [each for each, yes in zip(batch, changed, strict=True) if yes])
        self._replace_pixels(images, rows[reread], [each for each, yes in zip(batch, reread, strict=True) if yes])
        for feature in stored_features(self._store):
            done = [at for at, outcome in enumerate(batch) if feature.spec in outcome.vectors]
            failed = [at for at, outcome in enumerate(batch) if feature.spec in outcome.failures]
            feature.write(rows[done], [batch[at].vectors[feature.spec] for at in done])
            feature.status[rows[failed]] = Status.FAILED

    def _follow_edits(self, images: Images, edits: Mapping[int, Outcome]) -> None:
        """Marks go by content, so they are passed on to an edit that still shows the picture."""
        alike = {row: outcome.digest for row, outcome in edits.items() if _look(outcome).is_edit_of(images, row)}
        self._report.transformed += [outcome.path for row, outcome in edits.items() if row not in alike]
        if alike:
            marks.pass_on(self._store, alike)

    def _stays_removed(self, outcome: Outcome, images: Images, row: int) -> bool:
        """Whether a removed file that has been written to still shows the picture that was removed."""
        if outcome.path not in self._changes.rewritten:
            return False
        if outcome.error:
            return True
        rows = np.array([row])
        (before,), recorded = images.blobs("thumbnail").get(rows), images.get("stamp", rows).any()
        if recorded and not is_removed_picture(before, outcome.thumbnail):
            return False
        self._report.skipped += [Skipped(outcome.path, KEPT_OUT)] if recorded else []
        images.set(rows, sha256=np.frombuffer(outcome.digest, np.uint8), stamp=outcome.stamp, size=0)
        images.blobs("thumbnail").put(
            rows, [erased(outcome.thumbnail) if before == erased(before) else outcome.thumbnail]
        )
        return True

    def _worth_recording(self, outcome: Outcome, images: Images, row: int) -> bool:
        """Report any trouble. What may go better next time leaves the catalog as it is."""
        reason = outcome.error or "; ".join(outcome.failures.values())
        if not reason:
            return True
        self._report.skipped.append(Skipped(outcome.path, reason))
        self._tried.add(outcome.path)
        if outcome.error and row != NEW and images.state[row] == State.PRESENT:
            is_edited = outcome.stamp != tuple(images.get("stamp", np.array(row)).tolist())
            return outcome.stamp is not None and (is_edited or outcome.path in self._reread)
        if outcome.error:
            return outcome.stamp is not None
        return row != NEW or self._is_of_use(outcome.vectors.keys())

    def _replace_content(self, images: Images, rows: Array, batch: list[Outcome]) -> None:
        images.set_digests(rows, [outcome.digest for outcome in batch])
        self._save_picture(images, rows, batch)
        for feature in stored_features(self._store):
            feature.status.update(rows, Status.ABSENT)

    def _replace_pixels(self, images: Images, rows: Array, batch: list[Outcome]) -> None:
        """The same content, decoded anew. Supplied vectors stay, and a new version tells the indexes."""
        images.set(rows, version=images.get("version", rows) + np.uint32(2))
        self._save_picture(images, rows, batch)
        for feature in stored_features(self._store):
            if not feature.is_supplied:
                feature.status.update(rows, Status.ABSENT)

    def _save_picture(self, images: Images, rows: Array, batch: list[Outcome]) -> None:
        images.set(rows, size=[outcome.size for outcome in batch], decoder=[outcome.decoder for outcome in batch])
        images.blobs("thumbnail").put(rows, [outcome.thumbnail for outcome in batch])
        images.books.set_counts(rows, np.array([outcome.pages for outcome in batch], int))
        cut = f"only its first {MOST_PAGES:,} pages are read, which is the limit"
        self._report.notes += [Note(outcome.path, cut) for outcome in batch if outcome.pages > MOST_PAGES]


def _look(outcome: Outcome) -> Look:
    return Look(outcome.size, outcome.thumbnail)


def fit_models(
    store: Store, registry: Registry, new: Collection[str], executor: Executor, timeout: float, observer: Observer
) -> None:
    """Fit those that are due, on a sample of the catalog's files and the `new` ones. Their values become absent."""
    with store:
        wanting = [each for feature in stored_features(store) for each in _wanting(feature, registry)]
        if not wanting:
            return
        images, size = Images.of(store), store.manifest["size"]
        rows = images.books.files(images.having(State.PRESENT))
        known = images.paths(rows[images.root[rows] != NO_ROOT])
    for feature, extractor in wanting:
        fitted_on = feature.record.get("fitted_on", 0)
        if len(known) + len(new) < max(min(_GROWTH * fitted_on, extractor.fit_images), 1):
            continue
        reachable = list(filter(os.path.exists, known))
        if fitted_on and len(reachable) < len(known):
            continue  # the others would lose their values
        paths = sample(np.array(sorted({*reachable, *new}), object), extractor.fit_images)
        with store:
            before = StoredFeature(store, feature.spec).fingerprint()
        task = Task(registry, size, {feature.spec: before}, frozenset([feature.spec] * extractor.heavy), training=True)
        data: list[Array] = []
        with contextlib.closing(
            outcomes(task, [Job(path, (feature.spec,)) for path in paths], executor, timeout)
        ) as run:
            for done, outcome in enumerate(run, 1):
                data += outcome.vectors.values()
                observer.progress(f"Fitting '{extractor.name}'", done, len(paths))
        if data:
            made_by = fingerprint(extractor, registry, before.probe_size, fit_model(extractor, data))
            with store.transaction():
                discard_derived(store, feature.spec)
                StoredFeature.create(store, registry, feature.spec, made_by).record["fitted_on"] = len(paths)


def _wanting(feature: StoredFeature, registry: Registry) -> list[tuple[StoredFeature, Extractor]]:
    """A model that saw fewer images than it asks for is fitted again whenever the collection has doubled."""
    with contextlib.suppress(PluginError, StaleError):
        extractor = feature.extractor(registry)
        if extractor.can("fit") and feature.record.get("fitted_on", 0) < extractor.fit_images:
            feature.verified(registry)
            return [(feature, extractor)]
    return []
