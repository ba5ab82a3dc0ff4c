"""Saving a search's marks, and bringing saved ones into a later search."""

import functools
import os

import numpy as np

from cbir_core.collection.images import Images
from cbir_core.collection.marks import Marks, recall, save_marks, saved_marks
from cbir_core.collection.paths import locate
from cbir_core.errors import UsageError
from cbir_core.index.index import Index
from cbir_core.search.examples import Sample, stored_sample
from cbir_core.search.request import Request
from cbir_core.store.store import Store


def remember(store: Store, request: Request, samples: list[Sample]) -> None:
    """Inside a transaction. The samples end with the request's likes and then its unlikes."""
    images, likes = Images.of(store), len(request.like)
    marked = [sample.digest or b"" for sample in samples[-likes - len(request.unlike) :]]
    if not all(marked) or len(images.with_digests(set(marked))) < len(set(marked)):
        raise UsageError("Only images that are in the catalog can be remembered as liked or unliked.")
    query = samples[0].digest if request.image is not None else None
    outside = query and not images.with_digests({query})
    name = locate(request.image) if outside and isinstance(request.image, str | os.PathLike) else None
    digests = [digest.hex() for digest in marked]
    marks = Marks(query.hex() if query else None, name, digests[:likes], digests[likes:])
    if not marks.alike:
        raise UsageError("Marks are remembered for images: give a query image or --like.")
    save_marks(store, [*(old for old in saved_marks(store) if old != marks), marks])


def recalled(index: Index, liked: list[Sample], unliked: list[Sample], names: list[str]) -> list[tuple[Sample, bool]]:
    """Saved marks on images that this search has not marked itself: each sample, and whether it was liked."""
    if not saved_marks(index.store):
        return []
    verdicts = recall(index.store, [sample.digest for sample in liked if sample.digest])
    for sample in unliked:
        verdicts.pop(sample.digest or b"", None)
    if not verdicts:
        return []
    usable = functools.reduce(np.logical_and, map(index.has, names))
    holders = Images.of(index.store).with_digests(verdicts)
    ids = {digest: id for digest, twins in holders.items() for id in twins if usable[id]}
    return [(stored_sample(index, id, names), verdicts[digest]) for digest, id in ids.items()]
