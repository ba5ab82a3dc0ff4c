"""Gathers the catalog into groups, each of its best file and what matches that one. Nothing chains."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images, State
from cbir_core.duplicates.candidates import LOOSEST, Candidates
from cbir_core.duplicates.files import File
from cbir_core.errors import ImageError, UsageError, unknown
from cbir_core.fields.conditions import Where, selected
from cbir_core.images.copies import Original, is_copy, likely_turns
from cbir_core.images.files import local_time
from cbir_core.observer import Observer
from cbir_core.plugin.decoder import Facts
from cbir_core.plugin.registry import Registry
from cbir_core.search.hits import LEVELS, Hits
from cbir_core.store.store import Store

_FIRST_REACH = 24
_MOST_DISAPPOINTMENTS = 6
"""How many pairs in a row an image's files may fail, though their thumbnails agreed, before it stops looking."""


class Duplicate(NamedTuple):
    """An `Entry`, and how it stands to its group's first."""

    id: int
    path: Path | str
    name: str
    width: int
    height: int
    match: str | None
    """None for the first itself."""
    bytes: int
    modified: str
    """In ISO 8601, local time."""
    root: str
    reachable: bool
    """Whether the file is there now, with the content that was catalogued."""
    same_file_as: Path | str | None
    """An earlier member of which this is a hard link, or another name."""


class Content:
    """Files with the same bytes: first those that can be reached, then real files before links, then by age."""

    def __init__(self, files: list[File], registry: Registry) -> None:
        self._registry = registry
        self.identities = {file.entry.id: file.identity() for file in files}
        self.files = sorted(files, key=self._standing)
        self.first = self.files[0]
        self.reachable = self.identities[self.first.entry.id] is not None

    def original(self) -> Original:
        return self.first.original(self._registry)

    def _standing(self, file: File) -> tuple[Any, ...]:
        return self.identities[file.entry.id] is None, os.path.islink(file.entry.path), file.stamp[1], file.entry.id

    @functools.cached_property
    def merit(self) -> tuple[Any, ...]:
        """Lower is better: by pixels, then by how little it has lost, then by age."""
        entry, facts = self.first.entry, Facts()
        with contextlib.suppress(ImageError, OSError):
            facts = self.original().facts()
        kept = facts.loss, -facts.bits, not facts.transparent
        return not self.reachable, -entry.width * entry.height, *kept, self.first.stamp[1], entry.id


class Grouping:
    def __init__(self, store: Store, registry: Registry, observer: Observer, where: Where) -> None:
        self._store, self._registry, self._observer = store, registry, observer
        with store:
            images = Images.of(store)
            rows = selected(store, images.having(State.PRESENT), where, observer)
            rows = rows[images.root[rows] != NO_ROOT]
            _, first, labels = np.unique(images.get("sha256", rows).view("V32"), return_index=True, return_inverse=True)
            self._ids, self._labels = images.id[rows], labels.ravel()
            self._leading, self._sizes = self._ids[first], images.get("size", rows[first])
        self._order = self._labels.argsort(kind="stable")
        self._starts = np.searchsorted(self._labels[self._order], np.arange(len(first) + 1))
        self._content = functools.cache(self._read_content)

    def find(
        self, match: str, threshold: float | None, search: Callable[[list[int]], Iterator[Hits]]
    ) -> list[list[Duplicate]]:
        """`search` looks for the matches of each id. `threshold` limits the miniatures' difference."""
        if match not in LEVELS:
            raise unknown("level", match, LEVELS)
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError("The threshold for duplicates is from 0 to 1.")
        levels = list(LEVELS)[: list(LEVELS).index(match) + 1]
        found: dict[int, dict[int, str]] = {}
        if "copy" in levels and len(self._leading) > 1:
            found = self._copies(LOOSEST if threshold is None else threshold)
        if "same" in levels:
            found = self._versions(found, levels, search)
        members = {member for group in found.values() for member in group}
        twinned = set(np.flatnonzero(np.diff(self._starts) > 1).tolist())
        found |= {at: {} for at in twinned - members - found.keys()}
        described = [self._described(first, group) for first, group in found.items()]
        return sorted(described, key=lambda group: min(member.id for member in group))

    def _read_content(self, at: int) -> Content:
        with self._store:
            images = Images.of(self._store)
            files = File.all(images, images.rows_with(self._ids[self._order[self._starts[at] : self._starts[at + 1]]]))
        return Content(files, self._registry)

    def _copies(self, threshold: float) -> dict[int, dict[int, str]]:
        candidates = Candidates(self._store, self._leading, self._sizes, threshold, self._observer)
        involved = [at for at in candidates.involved().tolist() if self._content(at).reachable]
        taken, found = np.ones(len(self._leading), bool), {}
        taken[involved] = False
        for done, first in enumerate(sorted(involved, key=lambda at: self._content(at).merit), 1):
            if not taken[first]:
                taken[first] = True
                if copies := list(self._copies_of(first, candidates, taken)):
                    found[first] = dict.fromkeys(copies, "copy")
            self._observer.progress("Comparing", done, len(involved))
        return found

    def _copies_of(self, first: int, candidates: Candidates, taken: Array) -> Iterator[int]:
        """It takes them. It looks ever farther for as long as that is rewarded."""
        kept, (ours,) = self._content(first).original(), self._thumbnails([first])
        reach, tried, more = _FIRST_REACH, {first}, True
        while more:
            close, more = candidates.around(first, reach, taken)
            fresh = [at for at in close.tolist() if at not in tried]
            tried.update(fresh)
            likely = [
                (likely_turns((kept.size, tuple(self._sizes[at].tolist())), ours, theirs), at)
                for at, theirs in zip(fresh, self._thumbnails(fresh), strict=True)
            ]
            disappointments = rewards = 0
            for turns, at in sorted(each for each in likely if each[0]):
                if is_copy(kept, self._content(at).original(), turns):
                    taken[at], disappointments, rewards = True, 0, rewards + 1
                    yield at
                elif (disappointments := disappointments + 1) == _MOST_DISAPPOINTMENTS:
                    break
            reach, more = 4 * reach, more and rewards > 0

    def _thumbnails(self, contents: list[int]) -> list[Array]:
        with self._store:
            images = Images.of(self._store)
            return images.thumbnails(images.rows_with(self._leading[contents]))

    def _versions(
        self, copies: dict[int, dict[int, str]], levels: list[str], search: Callable[[list[int]], Iterator[Hits]]
    ) -> dict[int, dict[int, str]]:
        """Each group of copies goes whole, under the best file that its own first was found to match."""
        leader = {member: first for first, group in copies.items() for member in group}
        content_of = dict(zip(self._ids.tolist(), self._labels.tolist(), strict=True))
        links: dict[int, dict[int, str]] = defaultdict(dict)
        firsts = [at for at in range(len(self._leading)) if at not in leader]
        for done, (at, hits) in enumerate(zip(firsts, search(self._leading[firsts].tolist()), strict=True), 1):
            for hit in hits:
                other = content_of.get(hit.id, at)
                if hit.match in levels and (other := leader.get(other, other)) != at:
                    # Seen from both sides, the more cautious verdict stands.
                    level = max("same", hit.match, links[at].get(other, "same"), key=levels.index)
                    links[at][other] = links[other][at] = level
            self._observer.progress("Matching", done, len(firsts))
        found, taken = dict(copies), set()
        for first in sorted(links, key=lambda at: self._content(at).merit):
            if first not in taken:
                others = {at: level for at, level in links[first].items() if at not in taken}
                taken |= {first, *others}
                for at, level in others.items():
                    found.setdefault(first, {}).update(dict.fromkeys([at, *found.pop(at, ())], level))
        return found

    def _described(self, first: int, others: dict[int, str]) -> list[Duplicate]:
        order = sorted(others, key=lambda at: (list(LEVELS).index(others[at]), self._content(at).merit))
        names: dict[tuple[int, int], Path | str] = {}
        members: list[Duplicate] = []
        for at in (first, *order):
            content = self._content(at)
            for file in content.files:
                identity, level = content.identities[file.entry.id], others.get(at, "identical") if members else None
                facts = (
                    file.stamp[0],
                    local_time(file.stamp[1]),
                    file.root,
                    identity is not None,
                    identity and names.get(identity),
                )
                members.append(Duplicate(*file.entry, level, *facts))
                if identity:
                    names.setdefault(identity, file.entry.path)
        return members


def extras(store: Store, found: list[list[Duplicate]], observer: Observer) -> Iterator[Path]:
    """The files that may be deleted, each checked by its hash, as the file kept is, just before it is given."""
    for done, group in enumerate(found, 1):
        spare = [member for member in group if member.match in ("identical", "copy")]
        with store:
            images = Images.of(store)
            kept, *others = File.all(images, images.rows_with(member.id for member in (group[0], *spare)))
        if spare and (ours := kept.identity(rehash=True)):
            checked = (file for file in others if file.identity(rehash=True) not in (None, ours))
            yield from (Path(file.entry.path) for file in checked if kept.identity() == ours)
        observer.progress("Checking", done, len(found))
