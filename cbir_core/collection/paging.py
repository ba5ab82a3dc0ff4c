"""Keeps the later pages of each book in step with its file."""

from collections.abc import Iterator, Sequence

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.continuity import Look
from cbir_core.collection.features import Status, stored_features
from cbir_core.collection.images import LIVING, Images, State
from cbir_core.extraction.task import Outcome
from cbir_core.plugin.decoder import MOST_PAGES
from cbir_core.store.store import Store

_VERSION_STEP = 0x3C6E_F372  # any even number will do


def follow_files(store: Store) -> None:
    """Inside a transaction, give each later page its file's place, and let it come and go with the file."""
    images = Images.of(store)
    if not len(rows := images.books.later):
        return
    firsts, own = images.books.first_of(rows), images.state[rows]
    theirs = images.state[firsts]
    has_picture = images.get("size", rows).any(axis=1)
    states = np.select(
        [
            ~np.isin(theirs, (*LIVING, State.FAILED)),
            _are_current(images, rows) & has_picture & np.isin(theirs, LIVING),
            (own == State.PRESENT) & (theirs != State.PRESENT),
        ],
        [State.FORGOTTEN, theirs, np.where(images.has_entries(rows), State.MISSING, State.FORGOTTEN)],
        own,
    )
    images.set(rows[states != own], state=states[states != own])
    names, roots = images.relative_paths(firsts), images.root[firsts]
    moved = np.flatnonzero((roots != images.root[rows]) | list(map(str.__ne__, names, images.relative_paths(rows))))
    if len(moved):
        images.name(rows[moved], [names[at] for at in moved], roots[moved].tolist())
    touched = (images.get("stamp", rows) != images.get("stamp", firsts)).any(axis=1) & _are_current(images, rows)
    images.set(rows[touched], stamp=images.get("stamp", firsts[touched]))


def lacking(store: Store, specs: Sequence[str]) -> Iterator[tuple[int, dict[int, tuple[str, ...]]]]:
    """Yield the row of each book with work to do, and by page number the features that are yet to be extracted."""
    images = Images.of(store)
    books, present = images.books, images.having(State.PRESENT)
    later = books.later[np.isin(images.state[books.later], (State.PRESENT, State.FAILED))]
    is_current = _are_current(images, later)
    current, outdated = later[is_current], set(books.first_of(later[~is_current]).tolist())
    features = [each for each in stored_features(store) if each.spec in specs]
    absent = [(each.status[current] == Status.ABSENT) & (images.state[current] == State.PRESENT) for each in features]
    known = {
        key: tuple(each.spec for each, lacks in zip(features, absent, strict=True) if lacks[at])
        for at, key in enumerate(zip(books.first_of(current).tolist(), books.numbers(current).tolist(), strict=True))
    }
    firsts = present[(books.counts(present) > 1) | np.isin(present, list(outdated))]
    for first, count in zip(firsts.tolist(), books.counts(firsts).tolist(), strict=True):
        wanted = {number: known.get((first, number), tuple(specs)) for number in range(2, min(count, MOST_PAGES) + 1)}
        if (wanted := {number: own for number, own in wanted.items() if own}) or first in outdated:
            yield first, wanted


def record(store: Store, first: int, pages: dict[int, Outcome]) -> None:
    """Inside a transaction, save what was extracted from a book's pages, which are given by their numbers."""
    images, outcomes = Images.of(store), list(pages.values())
    held = images.books.later_of(np.array([first]))
    is_current = _are_current(images, held)
    places = dict(zip(images.books.numbers(held[is_current]).tolist(), held[is_current].tolist(), strict=True))
    fresh = {
        number: each for number, each in pages.items() if number not in places or not images.has_data(places[number])
    }
    outdated = held[~is_current]
    places |= _successions(images, outdated, {number: each for number, each in fresh.items() if number not in places})
    left = np.setdiff1d(outdated[images.state[outdated] != State.FORGOTTEN], list(places.values()))
    images.set(left, state=np.where(images.has_entries(left), State.MISSING, State.FORGOTTEN))
    unplaced = [number for number in pages if number not in places]
    places |= dict(zip(unplaced, images.new_rows(len(unplaced)).tolist(), strict=True))
    if fresh:
        _save_pictures(images, first, np.array([places[number] for number in fresh]), fresh)
    rows = np.array([places[number] for number in pages], int)
    for feature in stored_features(store):
        feature.status.update(rows[[number in fresh for number in pages]], Status.ABSENT)
        done = [at for at, each in enumerate(outcomes) if feature.spec in each.vectors]
        feature.write(rows[done], [outcomes[at].vectors[feature.spec] for at in done])
        feature.status[rows[[feature.spec in each.failures for each in outcomes]]] = Status.FAILED


def follow_cover(images: Images, first: int, before: Look) -> None:
    """Inside a transaction, move entries with the pictures that an edit has brought to or from a book's first page."""
    cover, rows = Look.of(images, first), images.books.later_of(np.array([first]))
    if before.is_copy_of(images, first):
        return
    present, missing = (rows[images.state[rows] == state] for state in (State.PRESENT, State.MISSING))
    went = next((row for row in present[~images.has_entries(present)] if before.is_copy_of(images, row)), None)
    came = next((row for row in missing if cover.is_copy_of(images, row)), None)
    others = present[images.has_entries(present)]
    for codes in images.entry_codes():
        own = int(codes[first])
        if went is not None:
            codes[went] = own
            codes[first] = own * bool((codes[others] == own).all() and len(others))  # what the whole book has stays
        if came is not None:
            codes[first], codes[came] = int(codes[came]), own * (went is None)
    if came is not None:  # its row now stands for the cover that was taken out
        row = np.array([came])
        images.set(row, size=before.size, state=State.MISSING if images.is_entered(came) else State.FORGOTTEN)
        images.blobs("thumbnail").put(row, [before.thumbnail])


def _save_pictures(images: Images, first: int, rows: Array, pages: dict[int, Outcome]) -> None:
    firsts, outcomes = np.full(len(rows), first), list(pages.values())
    images.books.bind(rows, np.array(list(pages)), first)
    images.name(rows, images.relative_paths(firsts), images.root[firsts].tolist())
    images.set_digests(rows, [each.digest for each in outcomes])
    images.set(rows, version=_versions(images, rows), described=0, size=[each.size for each in outcomes])
    images.set(rows, stamp=images.get("stamp", firsts), decoder=images.get("decoder", firsts))
    images.set(rows, state=[State.FAILED if each.error else State.PRESENT for each in outcomes])
    images.blobs("thumbnail").put(rows, [each.thumbnail for each in outcomes])
    images.blobs("reason").put(rows, [each.error.encode(errors="replace") for each in outcomes])


def _successions(images: Images, outdated: Array, pages: dict[int, Outcome]) -> dict[int, int]:
    """Return the earlier row that each page of an edited book continues, by the page's number.

    What people entered stays with its picture, wherever that has gone. Otherwise the number decides.
    """
    looks = {number: Look(each.size, each.thumbnail) for number, each in pages.items()}
    numbered = dict(zip(outdated.tolist(), images.books.numbers(outdated).tolist(), strict=True))
    entered, found = outdated[images.has_entries(outdated)].tolist(), dict[int, int]()
    for row in entered:
        free = sorted(looks.keys() - found.keys(), key=lambda number: abs(number - numbered[row]))
        if (number := next((each for each in free if looks[each].is_copy_of(images, row)), None)) is not None:
            found[number] = row
    for row, number in numbered.items():
        is_free = number in looks and number not in found and row not in found.values()
        if is_free and (row not in entered or looks[number].is_edit_of(images, row)):
            found[number] = row
    return found


def _are_current(images: Images, rows: Array) -> Array:
    """Return a mask of the later pages that were read from their file as it now is."""
    return images.get("version", rows) == _versions(images, rows)


def _versions(images: Images, rows: Array) -> Array:
    """Return the version that each later page has under its file's."""
    steps = images.books.numbers(rows) * _VERSION_STEP
    return (images.get("version", images.books.first_of(rows)) + steps).astype(np.uint32)
