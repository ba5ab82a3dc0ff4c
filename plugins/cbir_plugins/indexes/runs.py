"""Runs of slots that grow in place."""

from collections.abc import Iterable

from cbir_core import Array, StoredArray


def reserve(run: Array, count: int, columns: Iterable[StoredArray]) -> slice:
    """Room for `count` entries: where they were if they fit, else at the end, with some to spare.

    `run` is the first slot, the size and the room, and is updated.
    """
    start, _, room = run.tolist()
    if count > room:
        columns = list(columns)
        start, room = len(columns[0]), count + (count // 2 if room else count // 8)
        for column in columns:
            column.extend_to(start + room)
    run[:] = start, count, room
    return slice(start, start + count)
