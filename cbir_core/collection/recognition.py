"""Compares the files that a scan found with the catalog, without decoding any of them.

A file is known by its stamp if that has not changed, and otherwise by its content. Its path decides only
what content cannot: that a file with new content is an edit of the image that was there. `continuity.py` has the
exceptions, for images on which people have entered something.
"""

import contextlib
import os
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.absences import Outages
from cbir_core.collection.changes import Changes
from cbir_core.collection.continuity import is_backup_of, is_version_of
from cbir_core.collection.images import LIVING, NEW, NO_ROOT, Images, State
from cbir_core.collection.moves import Trace, kept_its_date, pair
from cbir_core.collection.removal import KEPT_OUT
from cbir_core.collection.report import Report, Skipped
from cbir_core.errors import ImageError
from cbir_core.images.files import Stamp, digest_at, open_file, stamp_of
from cbir_core.images.formats import DecoderId, decoder_for, decoder_id, formats
from cbir_core.observer import Observer
from cbir_core.paths import Locator, is_within
from cbir_core.plugin.registry import Registry
from cbir_core.store.store import Store

_REMOVED = (State.REMOVED, State.UNPLACED)


def compare(
    store: Store,
    registry: Registry,
    found: dict[str, Stamp],
    named: Collection[str] | None,
    report: Report,
    observer: Observer,
) -> Changes:
    """`named` is None for a sync. An `add` brings removed files back, and tries again those that it names."""
    changes = Changes(found)
    with store:
        doubtful = _by_stamp(Images.of(store), changes, named, report, formats(registry).refusal)
        stamps, wanted = Images.of(store).column("stamp"), {found[path][0] for path in doubtful}
        parts = (stamps[block][:, 0].tolist() for block in blocks(len(stamps) * bool(wanted), 65_536))
        sizes = set().union(*map(wanted.intersection, parts))
    # Only a file of a known size can have known content.
    digests = _digests([path for path in doubtful if found[path][0] in sizes], observer)
    digests |= {path: b"" for path in doubtful if found[path][0] not in sizes}
    while doubtful and (changed := _changed_elsewhere(store, changes, digests)):
        doubtful |= changed
        digests |= _digests(list(changed), observer)
    if doubtful:
        with store:
            _ByContent(Images.of(store), changes, named is not None, report).settle(doubtful, digests)
    with store:
        outdated = _outdated(Images.of(store), changes, registry)
    for done, (path, (row, mark, counted)) in enumerate(outdated.items(), 1):
        if today := renewed(path, mark, registry):
            changes.renewed[row] = today
        else:
            changes.unknown[path] = row
            changes.reread.add(path)
            report.unchanged -= counted
        observer.progress("Recognising", done, len(outdated))
    return changes


def _changed_elsewhere(store: Store, changes: Changes, digests: Mapping[str, bytes]) -> dict[str, int]:
    """Return the images with entries whose bytes have turned up, and whose own files, outside this scan, have changed.

    They join the scan, since their names may have been swapped with files in it.
    """
    with store:
        images, found = Images.of(store), {}
        rows = np.array(
            [row for each in images.with_digests(set(filter(None, digests.values()))).values() for row in each], int
        )
        rows = rows[(images.state[rows] == State.PRESENT) & images.has_entries(rows) & (images.root[rows] != NO_ROOT)]
        rows = np.setdiff1d(rows, changes.seen).astype(int)
        for row, path, was in zip(rows.tolist(), images.paths(rows), images.get("stamp", rows).tolist(), strict=True):
            with contextlib.suppress(OSError):
                if list(stamp := stamp_of(path)) != was and Locator().resolve(path) not in changes.found:
                    changes.found[path], found[path] = stamp, row
    changes.seen += found.values()
    return found


def _outdated(images: Images, changes: Changes, registry: Registry) -> dict[str, tuple[int, DecoderId, bool]]:
    """The files that an older decoder read: each with its row, its mark, and whether it was counted as unchanged."""
    rows = np.array(changes.seen, int)
    rows = rows[are_outdated(images.get("decoder", rows), registry) & np.isin(images.state[rows], LIVING)]
    marks = dict(zip(rows.tolist(), map(tuple, images.get("decoder", rows).tolist()), strict=True))
    return (
        {
            path: (row, marks[row], path not in changes.moved)
            for path, row in (changes.intact | changes.confirmed).items()
            if row in marks
        }
        if marks
        else {}
    )


def _by_stamp(
    images: Images, changes: Changes, named: Collection[str] | None, report: Report, refusal: DecoderId
) -> dict[str, int]:
    """Settle the files that look as they did. Returns the others, with their rows or NEW."""
    known = images.find(changes.found)
    if len(known) < len(changes.found):
        changes.moved = _respelt(images, [path for path in changes.found if path not in known], set(known.values()))
        known |= changes.moved
    paths, rows = list(known), np.fromiter(known.values(), int, len(known))
    changes.seen, changes.retried = rows.tolist(), [known[path] for path in named or () if path in known]
    stamps = np.array([changes.found[path] for path in paths], np.int64).reshape(-1, 3)
    same, states = (images.get("stamp", rows) == stamps).all(axis=1), images.state[rows]
    same &= (states != State.FAILED) | (images.get("decoder", rows) == refusal).all(axis=1)
    if named is not None:
        same &= (states != State.REMOVED) & ~((states == State.FAILED) & np.isin(rows, changes.retried))

    living = same & np.isin(states, LIVING)
    respelt = int(np.isin(rows[living], [*changes.moved.values()]).sum()) if changes.moved else 0
    report.moved, report.unchanged = report.moved + respelt, report.unchanged + int(living.sum()) - respelt
    changes.confirmed = {paths[at]: int(rows[at]) for at in np.flatnonzero(same & (states == State.MISSING))}
    failed = np.flatnonzero(same & (states == State.FAILED))
    reasons = images.blobs("reason").get(rows[failed])
    report.skipped += [Skipped(paths[at], reason.decode()) for at, reason in zip(failed, reasons, strict=True)]

    unsettled = {paths[at] for at in np.flatnonzero(~same)}
    changes.intact = {path: row for path, row in known.items() if path not in unsettled} if unsettled else known
    if not unsettled and len(known) == len(changes.found):
        return {}
    return {path: known.get(path, NEW) for path in changes.found if path in unsettled or path not in known}


def _respelt(images: Images, paths: list[str], seen: set[int]) -> dict[str, int]:
    """The files that are listed already, by way of another link to their folder."""
    rows = np.array([row for row in images.namesakes(paths).tolist() if row not in seen], int)
    rows, locate = rows[images.root[rows] != NO_ROOT], Locator()

    def true_name(path: str) -> tuple[str, str]:
        return locate.resolve(os.path.dirname(path)), os.path.basename(path)

    listed = dict(zip(map(true_name, images.paths(rows)), rows.tolist(), strict=True))
    return {path: listed.pop(name) for path in paths if listed and (name := true_name(path)) in listed}


def _digests(paths: list[str], observer: Observer) -> dict[str, bytes]:
    digests = {}
    for done, path in enumerate(paths, 1):
        # Extraction will meet the same trouble, and report it.
        with contextlib.suppress(OSError, ImageError):
            digests[path] = digest_at(path)
        observer.progress("Recognising", done, len(paths))
    return digests


class _ByContent:
    def __init__(self, images: Images, changes: Changes, revive: bool, report: Report) -> None:
        self._images, self._changes, self._revive, self._report = images, changes, revive, report
        self._outages, self._locate = Outages(images.roots), Locator()

    def settle(self, doubtful: dict[str, int], digests: dict[str, bytes]) -> None:
        """`digests` lacks the files that cannot be read, and is empty for those whose content is surely new."""
        self._holders = self._images.with_digests(set(filter(None, digests.values())))
        intact = {path: row for path, row in doubtful.items() if row in self._holders.get(digests.get(path, b""), ())}
        self._arrived = {
            path: Trace(path, digest, self._changes.found[path][1])
            for path, digest in digests.items()
            if digest in self._holders and path not in intact
        }
        self._left = self._departures({doubtful[path] for path in digests if path not in intact})
        moves = self._moves(doubtful)
        gone = {row for row in moves.values() if not self._may_still_be_there(row)}
        self._changes.moved = {path: row for path, row in self._changes.moved.items() if row not in gone}
        awaited = {elsewhere for elsewhere, _ in self._changes.disputed.values()}
        for path, row in doubtful.items():
            if path in intact:
                self._keep(path, row, "unchanged")
            elif path in self._changes.disputed:
                self._changes.unknown[path] = row
            elif path in awaited:
                continue
            elif path in self._backed_up:
                self._changes.moved[path] = self._changes.unknown[path] = self._backed_up[path]
                self._changes.seen.append(self._backed_up[path])
            elif path in moves:
                self._move(path, moves[path], row, row in gone)
            else:
                self._take_in(path, NEW if row in gone else row)
        self._follow_removed_folders(moves)

    def _state(self, row: int) -> State:
        return State.FORGOTTEN if row == NEW else State(int(self._images.state[row]))

    def _departures(self, overwritten: set[int]) -> dict[int, Trace]:
        """Of the rows that hold an arrival's content, those that are no longer where the catalog has them."""
        images, seen, left = self._images, set(self._changes.seen), {}
        for digest in {trace.digest for trace in self._arrived.values()}:
            for row in (row for row in self._holders[digest] if row in overwritten or row not in seen):
                state, at = self._state(row), np.array([row])
                placed = state not in (State.FORGOTTEN, State.UNPLACED)
                (path,) = images.last_paths(at)
                if not placed or (images.root[row] != NO_ROOT and (row in overwritten or self._has_left(path, row))):
                    left[row] = Trace(
                        path, digest, int(images.get("stamp", at)[0, 1]), state, self._images.is_entered(row)
                    )
        return dict(sorted(left.items()))

    def _has_left(self, path: str, row: int) -> bool:
        """For a file that the scan did not come to."""
        try:
            stamp = stamp_of(path)
        except OSError:
            return True
        rewritten = self._images.is_removed(row) and list(stamp[:2]) != self._images.column("stamp")[row][:2].tolist()
        return rewritten or self._is_alias(path)

    def _is_alias(self, path: str) -> bool:
        """A name may still lead to a file that has another, if the disk ignores letter case or it is a link."""
        return path not in self._changes.found and self._locate.resolve(path) in self._changes.found

    def _moves(self, doubtful: dict[str, int]) -> dict[str, int]:
        moves = {path: row for path, row in pair(self._left, self._arrived).items() if self._is_move(path, row)}
        takers = {row: path for path, row in moves.items()}
        paths = {row: path for path, row in doubtful.items()}
        for row, path in paths.items():
            if row in takers and self._state(row) in LIVING and path not in moves:
                # Its bytes are elsewhere now, and something new has its name.
                if is_backup_of(takers[row], path):
                    del moves[takers.pop(row)]
                elif path not in self._arrived and self._images.is_entered(row):
                    own = doubtful[takers[row]]  # perhaps the backup of an earlier edit
                    if own == NEW or (
                        self._state(own) in LIVING and own not in takers and not self._images.is_entered(own)
                    ):
                        self._changes.disputed[path] = takers[row], own
        self._backed_up = self._behind_backups(doubtful, moves)
        # An image that was overwritten, and has not gone elsewhere, was edited: it keeps its row.
        waiting = list(moves)
        while waiting:
            path = waiting.pop()
            edited = self._state(doubtful[path]) in LIVING and doubtful[path] not in takers
            if path not in moves or not edited or (not self._revive and self._left[moves[path]].state in _REMOVED):
                continue
            if not self._images.is_entered(moves[path]) and self._is_edit(doubtful[path], moves[path]):
                del takers[row := moves.pop(path)]
                if row in paths:
                    waiting.append(paths[row])
                elif self._left[row].state in LIVING:  # left as missing, it would claim the picture at its next move
                    self._changes.displaced.append(row)
                    self._changes.seen.append(row)
        return moves

    def _behind_backups(self, doubtful: dict[str, int], moves: dict[str, int]) -> dict[str, int]:
        """An image whose bytes have turned up as the backup of a new file is that file. Its move is called off."""

        def stem(path: str) -> tuple[str, str]:
            return os.path.dirname(path), os.path.basename(path).partition(".")[0].removesuffix("~")

        fresh, found = defaultdict(list), {}
        for path in (path for path, row in doubtful.items() if row == NEW and path not in self._arrived):
            fresh[stem(path)].append(path)
        for backup, row in list(moves.items()) if fresh else ():
            edit = next(
                (each for each in fresh[stem(backup)] if is_backup_of(backup, each) and each not in found), None
            )
            is_free = self._left[row].state in (*LIVING, State.FORGOTTEN) and doubtful.get(self._left[row].path) != row
            was_renamed = os.path.basename(self._left[row].path) != os.path.basename(backup)
            if edit and is_free and was_renamed and self._images.is_entered(row):
                found[edit] = moves.pop(backup)
        return found

    def _is_edit(self, row: int, source: int) -> bool:
        """Whether an image stays in its row, though its file now holds the content of another that is known."""
        return not self._images.is_entered(row) or is_version_of(self._images, source, row)

    def _is_move(self, path: str, row: int) -> bool:
        """A removal goes with its own file, and not with a copy of it or of a twin."""
        was = self._left[row]
        if was.state not in _REMOVED:
            return True
        if self._may_still_be_there(row):
            return not self._revive and kept_its_date(was, self._arrived[path])
        return kept_its_date(was, self._arrived[path]) or not self._has_living_twin(was)

    def _has_living_twin(self, trace: Trace) -> bool:
        return any(self._state(row) in LIVING for row in self._holders[trace.digest])

    def _may_still_be_there(self, row: int) -> bool:
        """Whether a removed picture's place is offline, or holds a file that may be the same one retouched."""
        was = self._left[row]
        if was.state != State.REMOVED:
            return False
        if os.path.exists(was.path):
            return not self._is_alias(was.path)
        return bool(self._outages.hiding(was.path, int(self._images.root[row])))

    def _keep(self, path: str, row: int, count: str) -> None:
        """The file holds this row's content."""
        changes, state = self._changes, self._state(row)
        if state in _REMOVED and self._revive:
            changes.pardoned += self._leftover_removals(row)
        if state in _REMOVED and not self._revive:
            changes.confirmed[path] = row
            changes.kept_out.add(path)
        elif self._images.has_data(row):
            changes.confirmed[path] = row
            self._count(count if state in LIVING else "added")
        else:
            changes.unknown[path] = row

    def _leftover_removals(self, row: int) -> list[int]:
        """Others of the same picture whose files are surely gone. They would catch it when it next moves."""
        images, others = self._images, []
        for other in self._holders[images.column("sha256")[row].tobytes()]:
            path = images.paths(np.array([other]))[0] if images.is_removed(other) else ""
            gone = path and not os.path.exists(path) and not self._outages.hiding(path, int(images.root[other]))
            others += [other] if other != row and (gone or self._state(other) == State.UNPLACED) else []
        return others

    def _move(self, path: str, source: int, own: int, own_has_gone: bool) -> None:
        changes, was = self._changes, self._left[source]
        if own != NEW and not own_has_gone:
            changes.displaced.append(own)
        doubled = self._may_still_be_there(source)
        if was.state in _REMOVED and not self._revive:
            plainly_moved = kept_its_date(was, self._arrived[path]) and not self._has_living_twin(was)
            if doubled or not plainly_moved or self._state(own) in LIVING:
                self._report.skipped.append(Skipped(path, KEPT_OUT))
        if doubled:  # the removal stands at both places
            changes.copied[path] = source, NEW
            changes.kept_out.add(path)
        else:
            changes.moved[path] = source
            changes.seen.append(source)
            self._keep(path, source, "updated" if self._state(own) in LIVING else "moved")

    def _take_in(self, path: str, row: int) -> None:
        """The file is new, or holds something else than its row does."""
        changes, state = self._changes, self._state(row)
        holders = self._holders[self._arrived[path].digest] if path in self._arrived else []
        source = next((each for each in holders if self._images.has_data(each)), None)
        if state == State.REMOVED and source is None and not self._revive:
            changes.rewritten.add(path)
        elif state == State.REMOVED and source is None and self._images.is_entered(row):
            pass  # a look at the file will tell whether it is the picture that was removed
        elif state == State.REMOVED or (state in LIVING and source is not None and not self._is_edit(row, source)):
            changes.displaced.append(row)
            row = NEW
        if source is None:
            changes.unknown[path] = row
        else:
            changes.copied[path] = source, row
            self._count("updated" if state in LIVING else "added")

    def _follow_removed_folders(self, moves: dict[str, int]) -> None:
        """A removed folder that was renamed, or moved under its name, stays out with whatever is new in it."""
        changes = self._changes
        removed = {path: self._left[row].path for path, row in moves.items() if path in changes.kept_out}
        for old in self._images.roots.removed_folders() if removed else ():
            rests = {path: was[len(old) :] for path, was in removed.items() if is_within(was, old)}
            for new in {path.removesuffix(rest) for path, rest in rests.items() if path.endswith(rest)}:
                same_folder = os.path.basename(new) == os.path.basename(old) or _are_siblings(new, old)
                inside = [path for path in changes.found if is_within(path, new) and path not in changes.kept_out]
                if same_folder and not os.path.lexists(old) and all(changes.unknown.get(p) == NEW for p in inside):
                    changes.kept_out_folders.add(new)
                    for path in inside:
                        del changes.unknown[path]

    def _count(self, name: str) -> None:
        setattr(self._report, name, getattr(self._report, name) + 1)


def _are_siblings(one: str, other: str) -> bool:
    return os.path.dirname(one) == os.path.dirname(other)


def are_outdated(marks: Array, registry: Registry) -> Array:
    """(n,) bool, for (n, 2) marks. An image whose decoder is no longer installed keeps what it has."""
    outdated = ~marks.any(axis=1)  # format 1 recorded none
    for name, revision in map(decoder_id, formats(registry).decoders):
        outdated |= (marks[:, 0] == name) & (marks[:, 1] != revision)
    return np.asarray(outdated)


def renewed(path: str, mark: DecoderId, registry: Registry) -> DecoderId | None:
    """Today's mark, if the file's decoder vouches that its pixels are as they were."""
    with contextlib.suppress(Exception), open_file(path) as file:  # extraction will meet any trouble, and report it
        decoder = decoder_for(file, registry)
        if mark[0] in (0, decoder_id(decoder)[0]) and not decoder.changed_since(file, mark[1]):
            return decoder_id(decoder)
    return None
