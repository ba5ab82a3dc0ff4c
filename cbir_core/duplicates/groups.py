"""Gathers the catalog into groups, each of its best file and what matches that one. Nothing chains."""

import contextlib
import functools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.duplicates.candidates import Candidates
from cbir_core.duplicates.files import Comparer, File
from cbir_core.duplicates.keepers import Fate, settle
from cbir_core.duplicates.members import Duplicate, Group, Groups
from cbir_core.duplicates.notebook import Notebook
from cbir_core.duplicates.versions import Versions
from cbir_core.errors import ImageError, UsageError, unknown
from cbir_core.extraction.executor import Executor
from cbir_core.fields.conditions import Where, selected
from cbir_core.fields.inheritance import Entered
from cbir_core.fields.lookup import Lookup
from cbir_core.images.copies import LOOSEST, MIRRORED_TURNS, QUARTER_TURNS, likely_turns
from cbir_core.images.files import local_time
from cbir_core.index.dataset import Schemes
from cbir_core.observer import Observer
from cbir_core.paths import Locator, ancestry
from cbir_core.plugin.decoder import Facts
from cbir_core.plugin.registry import Registry
from cbir_core.search.hits import LEVELS, closeness
from cbir_core.search.plan import require_judge

_FIRST_REACH = 24
"""An image is first compared with so many of its nearest. Among thousands of near-identical pictures, such as a form
that was filled in many times, a true copy may therefore be missed. None is made up."""
_MOST_DISAPPOINTMENTS = 6
"""How many pairs in a row an image's files may fail, though their thumbnails agreed, before it stops looking."""


class Twins:
    """Files with the same bytes: first those that can be reached, then real files before links, then by age."""

    def __init__(self, files: list[File], registry: Registry) -> None:
        self._registry = registry
        self.identities = {file: file.identity() for file in files}
        self.files = sorted(files, key=self._standing)
        self.first = self.files[0]
        self.reachable = self.identities[self.first] is not None

    def _standing(self, file: File) -> tuple[Any, ...]:
        return self.identities[file] is None, os.path.islink(file.path), file.stamp[1], file.entry.id

    @functools.cached_property
    def promise(self) -> tuple[Any, ...]:
        """The order in which to compare, likeliest source first: by pixels, by stated quality, then by age."""
        entry, loss = self.first.entry, Facts.loss
        with contextlib.suppress(ImageError, OSError):
            loss = self.first.image(self._registry).facts.loss
        return not self.reachable, -entry.width * entry.height, loss, self.first.stamp[1], entry.id


class Grouping:
    """Finds the groups. Files with the same bytes count as one content, which goes by its position in `_leading`."""

    def __init__(
        self, schemes: Schemes, executor: Executor, observer: Observer, where: Where, keep: Sequence[str]
    ) -> None:
        self._executor = executor
        store, self._standings = schemes.store, Notebook(schemes, "standings")
        self._comparer, self._is_protected = Comparer(store, schemes.registry, self._standings), _within_any(keep)
        self._schemes, self._store, self._observer, self._where = schemes, store, observer, where
        with store:
            images = Images.of(store)
            rows = selected(store, images.having(State.PRESENT), where, observer)
            rows = images.books.files(rows[images.root[rows] != NO_ROOT])
            _, first, labels = np.unique(images.get("sha256", rows).view("V32"), return_index=True, return_inverse=True)
            self._ids, self._labels = images.id[rows], labels.ravel()
            self._leading, self._sizes = self._ids[first], images.get("size", rows[first])
            self._is_book = images.books.numbers(rows[first]) > 0
        self._order = self._labels.argsort(kind="stable")
        self._starts = np.searchsorted(self._labels[self._order], np.arange(len(first) + 1))
        self._twins = functools.cache(self._read_twins)

    def find(self, match: str, threshold: float | None) -> Groups:
        """Return the groups up to this level of match. `threshold` limits the miniatures' rough difference."""
        if match not in LEVELS:
            raise unknown("level", match, LEVELS)
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError("The threshold for duplicates is from 0 to 1.")
        if closeness(match) > closeness("copy"):
            with self._store:
                require_judge(self._schemes.called(None))
        with self._standings:
            found = self._groups(match, LOOSEST if threshold is None else threshold)
        lookup = Lookup(self._store, np.array([member.id for group in found for member in group], int))
        return Groups(Group(group, lookup) for group in found)

    def _groups(self, match: str, threshold: float) -> list[list[Duplicate]]:
        found: dict[int, dict[int, str]] = {}
        if match != "identical" and len(self._leading) > 1:
            candidates = Candidates(self._store, self._leading, self._sizes, threshold, self._observer)
            found = self._copies(candidates)
            found = self._with_versions(found, match, candidates) if match != "copy" else found
        members = {member for group in found.values() for member in group}
        twinned = set(np.flatnonzero(np.diff(self._starts) > 1).tolist())
        found |= {at: {} for at in twinned - members - found.keys()}
        described = []
        for first, group in found.items():
            described.append(self._described(first, group))
            self._observer.progress("Choosing what to keep", len(described), len(found))
        return sorted(described, key=lambda group: min(member.id for member in group))

    def _read_twins(self, at: int) -> Twins:
        with self._store:
            images = Images.of(self._store)
            files = File.all(images, images.rows_with(self._ids[self._order[self._starts[at] : self._starts[at + 1]]]))
        return Twins(files, self._schemes.registry)

    def _copies(self, candidates: Candidates) -> dict[int, dict[int, str]]:
        involved = [at for at in np.unique(candidates.pairs(QUARTER_TURNS)).tolist() if self._twins(at).reachable]
        taken, found = np.ones(len(self._leading), bool), {}
        taken[involved] = False
        for done, first in enumerate(sorted(involved, key=lambda at: self._twins(at).promise), 1):
            if not taken[first]:
                taken[first] = True
                if copies := list(self._copies_of(first, candidates, taken)):
                    found[first] = dict.fromkeys(copies, "copy")
            self._observer.progress("Comparing", done, len(involved))
        return found

    def _copies_of(self, first: int, candidates: Candidates, taken: Array) -> Iterator[int]:
        """Yield each copy of `first`, and mark it as taken. Widen the search while it still finds copies."""
        kept = self._twins(first).first
        (ours,) = self._comparer.thumbnails([kept.entry.id])
        reach, tried, more = _FIRST_REACH, {first}, True
        while more:
            close, more = candidates.around(first, reach, taken)
            fresh = [at for at in close.tolist() if at not in tried]
            tried.update(fresh)
            likely = [
                (likely_turns((kept.size, tuple(self._sizes[at].tolist())), ours, theirs), at)
                for at, theirs in zip(fresh, self._comparer.thumbnails(self._leading[fresh]), strict=True)
            ]
            disappointments = rewards = 0
            for _, at in sorted(each for each in likely if each[0]):
                if self._comparer.standing(self._twins(at).first, kept):
                    taken[at], disappointments, rewards = True, 0, rewards + 1
                    yield at
                elif (disappointments := disappointments + 1) == _MOST_DISAPPOINTMENTS:
                    break
            reach, more = 4 * reach, more and rewards > 0

    def _with_versions(
        self, copies: dict[int, dict[int, str]], match: str, candidates: Candidates
    ) -> dict[int, dict[int, str]]:
        """Merge groups of copies whose best files match at this level or closer. Each goes under the better one."""
        versions, found, taken = Versions(self._schemes, self._leading, self._where), dict(copies), set[int]()
        links = self._links(versions, copies, candidates)
        levels_from = functools.cache(lambda at: versions.levels(at, list(links[at])))
        with versions.verifying():
            for done, first in enumerate(sorted(links, key=lambda at: self._twins(at).promise), 1):
                for at in sorted(links[first].keys() - taken) if first not in taken else ():
                    if match == "same" and links[first][at] == "colorway":
                        continue  # its inks plainly differ, so it serves only as a rival
                    # The verdict is the one that the later image would have got on its arrival, if it gets any.
                    earlier, later = sorted((first, at), key=self._leading.__getitem__)
                    level = levels_from(later)[earlier] or levels_from(earlier)[later]
                    if level and closeness(level) <= closeness(match):
                        taken.add(at)
                        level = max(level, "same", key=closeness)  # `_copies` has not taken it for a copy
                        found.setdefault(first, {}).update(dict.fromkeys([at, *found.pop(at, ())], level))
                taken.add(first)
                self._observer.progress("Verifying", done, len(links))
        return found

    def _links(
        self, versions: Versions, copies: dict[int, dict[int, str]], candidates: Candidates
    ) -> dict[int, dict[int, str]]:
        """Return for each content the others that are worth verifying it against, with the closest level seen."""
        leader = {member: first for first, group in copies.items() for member in group}
        firsts = [at for at in range(len(self._leading)) if at not in leader]
        content_of = dict(zip(self._ids.tolist(), self._labels.tolist(), strict=True))
        mirrored = filter(self._may_be_mirrored, candidates.pairs(MIRRORED_TURNS).tolist())
        seen = [(at, to, "same") for at, to in mirrored]
        links: dict[int, dict[int, str]] = defaultdict(dict)
        for at, to, level in [*seen, *versions.screen(firsts, content_of, self._executor, self._observer)]:
            one, other = leader.get(at, at), leader.get(to, to)
            if one != other and not self._is_book[[one, other]].any():  # a cover says little of its book
                links[one][other] = links[other][one] = min(level, links[one].get(other, level), key=closeness)
        return links

    def _may_be_mirrored(self, pair: list[int]) -> bool:
        (one, other), (ours, theirs) = self._sizes[pair].tolist(), self._comparer.thumbnails(self._leading[pair])
        return bool(likely_turns((one, other), ours, theirs, MIRRORED_TURNS))

    def _described(self, first: int, others: dict[int, str]) -> list[Duplicate]:
        order = [first, *sorted(others, key=lambda at: (closeness(others[at]), self._twins(at).promise))]
        identities = {file: identity for at in order for file, identity in self._twins(at).identities.items()}
        levels = {file: others.get(at, "copy") for at in order for file in self._twins(at).files}
        copies = [file for file, level in levels.items() if level == "copy" and identities[file]]
        fates = {fate.file: fate for fate in self._settled(copies, identities)}
        fates |= {file: Fate(file) for file in levels if file not in fates}
        best = next(iter(fates))
        names: dict[tuple[int, int], Path | str] = {}
        members: list[Duplicate] = []
        for file in sorted(fates, key=lambda file: (file.digest != best.digest, closeness(levels[file]))):
            (_, kept, reason), identity = fates[file], identities[file]
            level = None if file is best else "identical" if file.digest == best.digest else levels[file]
            facts = file.stamp[0], local_time(file.stamp[1]), file.root, identity is not None
            same_file = names.get(identity) if identity else None
            fate = kept.entry.path if kept else None, reason or None
            members.append(Duplicate(*file.entry, level, *facts, same_file, file.digest.hex(), *fate))
            if identity:
                names.setdefault(identity, file.entry.path)
        return members

    def _settled(self, files: list[File], identities: dict[File, tuple[int, int] | None]) -> list[Fate]:
        if len(files) < 2:
            return list(map(Fate, files))
        names = Counter(identities[file] for file in files)
        pinned = {file: "it is one file with another here" for file in files if names[identities[file]] > 1}
        protected = {file: "it is in a folder to keep" for file in files if self._is_protected(file.path)}
        with self._store:
            rows = Images.of(self._store).rows_with(file.entry.id for file in files)
            entries = dict(zip(files, Entered.all(self._store, rows), strict=True))
        return settle(
            sorted(files, key=lambda file: file not in protected), pinned | protected, entries, self._comparer
        )


def _within_any(folders: Sequence[str]) -> Callable[[str], bool]:
    """A test of whether a file is one of these, or in one of them, by its own name or by way of a link."""
    locate = Locator()
    for folder in folders:
        if not os.path.exists(folder):
            raise UsageError(f"{folder} is not a folder or a file, so it cannot be kept.")
    names = {name for folder in folders for name in (os.path.abspath(folder), locate(folder))}
    return lambda path: bool(names) and not names.isdisjoint([*ancestry(path), *ancestry(locate.resolve(path))])
