"""Finds the unchanged files that their decoder would now read differently."""

import contextlib

import numpy as np

from cbir_core.arrays import Array
from cbir_core.images.files import open_file
from cbir_core.images.formats import Mark, decoder_for, formats, mark_of
from cbir_core.plugin.registry import Registry


def are_outdated(marks: Array, registry: Registry) -> Array:
    """(n,) bool, for (n, 2) marks. An image whose decoder is no longer installed keeps what it has."""
    outdated = ~marks.any(axis=1)  # format 1 recorded none
    for name, revision in map(mark_of, formats(registry).decoders):
        outdated |= (marks[:, 0] == name) & (marks[:, 1] != revision)
    return np.asarray(outdated)


def renewed(path: str, mark: Mark, registry: Registry) -> Mark | None:
    """Today's mark, if the file's decoder vouches that its pixels are as they were."""
    with contextlib.suppress(Exception), open_file(path) as file:  # extraction will meet any trouble, and report it
        decoder = decoder_for(file, registry)
        if mark[0] in (0, mark_of(decoder)[0]) and not decoder.changed_since(file, mark[1]):
            return mark_of(decoder)
    return None
