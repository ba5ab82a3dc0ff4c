"""Works out which of the images that have left their places are the files that have turned up elsewhere."""

import os
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from cbir_core.collection.images import State

_TIME_GRAINS = (1, 100, 1_000, 10_000_000, 1_000_000_000, 2_000_000_000)  # ns, from ext4's to FAT's
_PREFERENCE = (State.PRESENT, State.MISSING, State.REMOVED, State.UNPLACED)
# Twins are paired by the strongest evidence first: whether the modification time counts, and how many path parts.
_EVIDENCE = [(dated, parts) for dated in (True, False) for parts in (8, 4, 3, 2, 1, 0)]


class Trace(NamedTuple):
    """A file as it was, or as it is."""

    path: str
    digest: bytes
    modified: int
    state: State = State.PRESENT
    has_entries: bool = False


def pair(left: Mapping[int, Trace], arrived: Mapping[str, Trace]) -> dict[str, int]:
    """For each arrival, the row that has left with its content, if there is one to spare."""
    # A file that is added again where it was takes back its own entries, though it has twins that have left.
    home = {(trace.path, trace.digest): row for row, trace in left.items() if trace.has_entries}
    pairs = {path: home[path, trace.digest] for path, trace in arrived.items() if (path, trace.digest) in home}
    taken = set(pairs.values())
    forgotten = {row: left[row] for row in reversed(list(left)) if left[row].state == State.FORGOTTEN}
    known = {row: left[row] for state in _PREFERENCE for row in left if left[row].state == state}
    # An image that has just left, and whose date has turned up, comes before an old removal of the same name.
    has_removals = any(trace.state in (State.REMOVED, State.UNPLACED) for trace in known.values())
    present = {row: trace for row, trace in known.items() if has_removals and trace.state == State.PRESENT}
    for rows, kinds in (
        (present, [evidence for evidence in _EVIDENCE if evidence[0]]),
        (known, _EVIDENCE),
        ({row: trace for row, trace in forgotten.items() if trace.has_entries}, _EVIDENCE),
        ({row: trace for row, trace in forgotten.items() if not trace.has_entries}, _EVIDENCE),
    ):
        free = {row: trace for row, trace in rows.items() if row not in taken}
        for evidence in kinds if free else ():
            queues: dict[object, deque[int]] = {}
            for row, trace in free.items():
                queues.setdefault(_key(trace, *evidence), deque()).append(row)
            for path, trace in arrived.items() if free else ():
                if path not in pairs and (queue := queues.get(_key(trace, *evidence))):
                    pairs[path] = queue.popleft()
                    taken.add(pairs[path])
                    del free[pairs[path]]
    return pairs


def kept_its_date(was: Trace, now: Trace) -> bool:
    """A move keeps the modification time, as nearly as the new file system can. A plain copy does not."""
    return any(now.modified % grain == 0 and abs(now.modified - was.modified) < grain for grain in _TIME_GRAINS)


def _key(trace: Trace, dated: bool, parts: int) -> object:
    return trace.digest, dated and trace.modified, parts and tuple(trace.path.split(os.sep)[-parts:])
