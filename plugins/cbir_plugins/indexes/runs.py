"""Runs of slots that grow in place, or move to a gap that others have left."""

from collections.abc import Sequence

import numpy as np

from cbir_core import Array, StoredArray


def reserve(runs: Array, number: int, count: int, columns: Sequence[StoredArray]) -> Array:
    """A run for `count` entries, in place of `runs[number]`. Each is a first slot, a size and the room."""
    start, _, room = runs[number].tolist()
    wanted = count + count // (4 if room else 8)
    if count <= room:
        return np.array([start, count, min(room, wanted)])
    start = len(columns[0])
    if start - int(runs[:, 2].sum()) + room >= wanted:
        starts, _, rooms = runs[(runs[:, 2] > 0) & (np.arange(len(runs)) != number)].T
        order = starts.argsort()
        stops = np.r_[0, (starts + rooms)[order]]
        start = int(stops[np.r_[starts[order] - stops[:-1] >= wanted, True].argmax()])
    for column in columns:
        column.extend_to(start + wanted)
    return np.array([start, count, wanted])
