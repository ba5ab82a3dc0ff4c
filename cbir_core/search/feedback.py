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
from cbir_core.images.palettes import TRADE_COLORS, parse_colors
from cbir_core.index.dataset import SchemeData
from cbir_core.paths import locate
from cbir_core.search.examples import Example
from cbir_core.search.pixels import content_digest
from cbir_core.search.request import ExampleLike, Request
from cbir_core.store.store import Store


def digest_of_words(request: Request) -> bytes | None:
    """Return a digest of the colours or words that are searched for, under which their marks are remembered."""
    if request.colors is not None:
        # Catalogs keep this digest, so it uses the fixed values of the trade's names and CSS's, not the cloth colours.
        palette = parse_colors(request.colors, TRADE_COLORS)
        words = "colors " + str(sorted((rgb, round(share, 4)) for rgb, share in palette))
    elif request.text is not None:
        words = "text " + " ".join(request.text.casefold().split())
    else:
        return None
    return hashlib.sha256(words.encode(errors="surrogatepass")).digest()


def remember(
    store: Store, request: Request, first: Example | None, liked: Sequence[Example], unliked: Sequence[Example]
) -> None:
    """Inside a transaction, save the marks of a search from the image `first`, or from colours, words or likes."""
    images, likes = Images.of(store), len(liked)
    marked = [example.digest or b"" for example in (*liked, *unliked)]
    if not all(marked) or len(images.with_digests(set(marked))) < len(set(marked)):
        raise UsageError("Only images that are in the catalog can be remembered as liked or unliked.")
    query = first.digest if first else digest_of_words(request)
    name = None if first else request.colors or request.text
    if first and query and isinstance(first.reference, str | os.PathLike) and not images.with_digests({query}):
        name = locate(first.reference)
    digests = [digest.hex() for digest in marked]
    marks = Marks(query.hex() if query else None, name, digests[:likes], digests[likes:])
    if not marks.alike:
        raise UsageError("Marks are remembered for images: give a query image or --like.")
    save_marks(store, [*(old for old in saved_marks(store) if old != marks), marks])


def recalled(
    data: SchemeData, liked: Sequence[Example], unliked: Sequence[Example], names: Collection[str]
) -> tuple[list[Example], list[Example]]:
    """Return the images that saved marks make liked, and unliked, other than those that the search itself unlikes."""
    if not saved_marks(data.store):
        return [], []
    verdicts = recall(data.store, [example.digest for example in liked if example.digest])
    for example in unliked:
        verdicts.pop(example.digest or b"", None)
    if not verdicts:
        return [], []
    usable = functools.reduce(np.logical_and, map(data.has, names))
    holders = Images.of(data.store).with_digests(verdicts)
    rows = {digest: row for digest, twins in holders.items() for row in twins if usable[row]}
    examples = {digest: Example.stored(data, row, names) for digest, row in rows.items()}
    likes = [example for digest, example in examples.items() if verdicts[digest]]
    return likes, [example for digest, example in examples.items() if not verdicts[digest]]


def in_force(data: SchemeData, request: Request, image: ExampleLike | None) -> dict[str, list[int]]:
    """Return the ids of the images that saved marks make `like` and `unlike` for this search."""
    found: dict[str, list[int]] = {"like": [], "unlike": []}
    if saved_marks(data.store):
        images = Images.of(data.store)
        verdicts = recall(data.store, _starts(images, request, image))
        for digest, twins in images.with_digests(verdicts).items():
            ids = [int(images.id[row]) for row in twins if data.covered[row]]
            found["like" if verdicts[digest] else "unlike"] += ids[:1]
    return found


def forget_marks(store: Store, request: Request, image: ExampleLike | None, marked: Sequence[Reference]) -> None:
    """Inside a transaction, take these images out of the marks that this search recalls."""
    images = Images.of(store)
    forget(store, _starts(images, request, image), [*map(bytes, images.get("sha256", require_rows(images, marked)))])


def _starts(images: Images, request: Request, image: ExampleLike | None) -> list[bytes]:
    """Return the digests by which a search recalls marks: its query's, and those of the images that it likes."""
    query = digest_of_words(request) if image is None else _digest(images, image)
    return [*filter(None, [query]), *(_digest(images, example) for example in request.like)]


def _digest(images: Images, example: ExampleLike) -> bytes:
    rows = find_rows(images, [example]) if is_reference(example) else [NEW]
    return content_digest(example) if rows[0] == NEW else images.get("sha256", np.array(rows)).tobytes()
