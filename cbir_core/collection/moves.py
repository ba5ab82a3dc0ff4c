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
    left = {row: trace for row, trace in left.items() if row not in taken}
    forgotten = {row: left[row] for row in reversed(list(left)) if left[row].state == State.FORGOTTEN}
    for free in (
        {row: left[row] for state in _PREFERENCE for row in left if left[row].state == state},
        {row: trace for row, trace in forgotten.items() if trace.has_entries},
        {row: trace for row, trace in forgotten.items() if not trace.has_entries},
    ):
        for evidence in _EVIDENCE if free else ():
            queues: dict[object, deque[int]] = {}
            for row, trace in free.items():
                queues.setdefault(_key(trace, *evidence), deque()).append(row)
            for path, trace in arrived.items() if free else ():
                if path not in pairs and (queue := queues.get(_key(trace, *evidence))):
                    pairs[path] = queue.popleft()
                    del free[pairs[path]]
    return pairs


def kept_its_date(was: Trace, now: Trace) -> bool:
    """A move keeps the modification time, as nearly as the new file system can. A plain copy does not."""
    return any(now.modified % grain == 0 and abs(now.modified - was.modified) < grain for grain in _TIME_GRAINS)


def _key(trace: Trace, dated: bool, parts: int) -> object:
    return trace.digest, dated and trace.modified, parts and tuple(trace.path.split(os.sep)[-parts:])
