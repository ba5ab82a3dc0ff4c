"""Saving a search's marks, and bringing saved ones into a later search."""

import functools
import hashlib
import os
from collections.abc import Collection, Sequence

import numpy as np

from cbir_core.collection.images import NEW, Images
from cbir_core.collection.marks import Marks, forget, recall, save_marks, saved_marks
from cbir_core.collection.references import Reference, find_rows, is_reference, require_rows
from cbir_core.errors import UsageError
from cbir_core.index.dataset import SchemeData
from cbir_core.paths import locate
from cbir_core.search.colors import parse_colors
from cbir_core.search.examples import Sample
from cbir_core.search.pixels import content_digest
from cbir_core.search.request import Example, Request
from cbir_core.store.store import Store


def digest_of_words(request: Request) -> bytes | None:
    """What stands for the query's content when that is colours or words, so that their marks are remembered too."""
    if request.colors is not None:
        words = "colors " + str(sorted((rgb, round(share, 4)) for rgb, share in parse_colors(request.colors)))
    elif request.text is not None:
        words = "text " + " ".join(request.text.casefold().split())
    else:
        return None
    return hashlib.sha256(words.encode(errors="surrogatepass")).digest()


def remember(store: Store, request: Request, first: Sample, liked: list[Sample], unliked: list[Sample]) -> None:
    """Inside a transaction."""
    images, likes = Images.of(store), len(liked)
    marked = [sample.digest or b"" for sample in (*liked, *unliked)]
    if not all(marked) or len(images.with_digests(set(marked))) < len(set(marked)):
        raise UsageError("Only images that are in the catalog can be remembered as liked or unliked.")
    query = first.digest if request.image is not None else digest_of_words(request)
    name = (request.colors or request.text) if request.image is None else None
    if query and isinstance(request.image, str | os.PathLike) and not images.with_digests({query}):
        name = locate(request.image)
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


def in_force(data: SchemeData, request: Request) -> dict[str, list[int]]:
    """The ids of the images that saved marks make `like` and `unlike` for this search."""
    found: dict[str, list[int]] = {"like": [], "unlike": []}
    if saved_marks(data.store):
        images = Images.of(data.store)
        verdicts = recall(data.store, _starts(images, request))
        for digest, twins in images.with_digests(verdicts).items():
            ids = [int(images.id[row]) for row in twins if data.covered[row]]
            found["like" if verdicts[digest] else "unlike"] += ids[:1]
    return found


def forget_marks(store: Store, request: Request, marked: Sequence[Reference]) -> None:
    """Inside a transaction."""
    images = Images.of(store)
    forget(store, _starts(images, request), [*map(bytes, images.get("sha256", require_rows(images, marked)))])


def _starts(images: Images, request: Request) -> list[bytes]:
    """The digests by which a search recalls marks: its query's, and those of the images that it likes."""
    query = digest_of_words(request) if request.image is None else _digest(images, request.image)
    return [*filter(None, [query]), *(_digest(images, example) for example in request.like)]


def _digest(images: Images, example: Example) -> bytes:
    rows = find_rows(images, [example]) if is_reference(example) else [NEW]
    return content_digest(example) if rows[0] == NEW else images.get("sha256", np.array(rows)).tobytes()
