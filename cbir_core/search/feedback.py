"""Saving a search's marks, and bringing saved ones into a later search."""

import functools
import os
from collections.abc import Collection

import numpy as np

from cbir_core.collection.images import Images
from cbir_core.collection.marks import Marks, recall, save_marks, saved_marks
from cbir_core.collection.paths import locate
from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData
from cbir_core.search.examples import Sample
from cbir_core.search.request import Request
from cbir_core.store.store import Store


def remember(store: Store, request: Request, first: Sample, liked: list[Sample], unliked: list[Sample]) -> None:
    """Inside a transaction."""
    images, likes = Images.of(store), len(liked)
    marked = [sample.digest or b"" for sample in (*liked, *unliked)]
    if not all(marked) or len(images.with_digests(set(marked))) < len(set(marked)):
        raise UsageError("Only images that are in the catalog can be remembered as liked or unliked.")
    query = first.digest if request.image is not None else None
    outside = query and not images.with_digests({query})
    name = locate(request.image) if outside and isinstance(request.image, str | os.PathLike) else None
    digests = [digest.hex() for digest in marked]
    marks = Marks(query.hex() if query else None, name, digests[:likes], digests[likes:])
    if not marks.alike:
        raise UsageError("Marks are remembered for images: give a query image or --like.")
    save_marks(store, [*(old for old in saved_marks(store) if old != marks), marks])


def recalled(
    data: SchemeData, liked: list[Sample], unliked: list[Sample], names: Collection[str]
) -> list[tuple[Sample, bool]]:
    """Saved marks on images that this search has not marked itself: each sample, and whether it was liked."""
    if not saved_marks(data.store):
        return []
    verdicts = recall(data.store, [sample.digest for sample in liked if sample.digest])
    for sample in unliked:
        verdicts.pop(sample.digest or b"", None)
    if not verdicts:
        return []
    usable = functools.reduce(np.logical_and, map(data.has, names))
    holders = Images.of(data.store).with_digests(verdicts)
    rows = {digest: row for digest, twins in holders.items() for row in twins if usable[row]}
    return [(Sample.stored(data, row, names), verdicts[digest]) for digest, row in rows.items()]
