"""Decides which files of a group of copies stay. A file goes only for one that stays and holds all that it does."""

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cbir_core.duplicates.files import Comparer, File
from cbir_core.fields.inheritance import Entered

_MOST_TRIED = 6
"""A file is compared with only so many that stay, or a large group of unrelated exports would take all pairs."""


class Fate(NamedTuple):
    file: File
    kept: File | None = None
    """The file that takes its place."""
    reason: str = ""
    """Why it stays."""


def settle(
    files: Sequence[File], pinned: Mapping[File, str], entries: Mapping[File, Entered], comparer: Comparer
) -> list[Fate]:
    """Return the fate of each file, the best first. `files` can all be read, and the earlier wins a tie.

    `pinned` gives those that must stay, with the reason. `entries` are what people have entered, and gain what is
    to be carried over.
    """

    def rivals(file: File) -> list[File]:
        return heapq.nsmallest(_MOST_TRIED, keepers, key=lambda each: each.digest != file.digest)

    keepers: list[File] = []
    for file in files:
        stays = file in pinned or all(comparer.objection(file, each) for each in rivals(file))
        beaten = [each for each in rivals(file) if each not in pinned and _beats(file, each, comparer)]
        leads = stays and bool(keepers) and (keepers[0] in beaten or _is_better(file, keepers[0], comparer))
        keepers = [each for each in keepers if each not in beaten]
        if stays:
            keepers.insert(0 if leads else len(keepers), file)
    best = keepers[0]
    fates = [
        Fate(best),
        *(Fate(each, reason=pinned.get(each) or comparer.objection(each, best)) for each in keepers[1:]),
    ]
    staying = set(keepers)
    for file in (file for file in files if file not in staying):
        holders = [each for each in rivals(file) if not comparer.objection(file, each)]
        if kept := next((each for each in holders if not entries[each].conflicts(entries[file])), None):
            entries[kept].inherit(entries[file])
            fates.append(Fate(file, kept))
        else:
            keepers.append(file)
            conflicts = holders and entries[holders[0]].conflicts(entries[file])
            fates.append(
                Fate(file, reason=conflict_in_words(conflicts) if conflicts else comparer.objection(file, best))
            )
    return fates


def conflict_in_words(names: Sequence[str]) -> str:
    return f"another {', '.join(names)} was entered for it"


def _beats(file: File, other: File, comparer: Comparer) -> bool:
    return not comparer.objection(other, file) and bool(comparer.objection(file, other))


def _is_better(file: File, other: File, comparer: Comparer) -> bool:
    standing = comparer.standing(file, other)
    return standing is not None and standing.is_better
