"""The verifier, which gives each image its level of match with a query. Every command's verdict comes from here.

Equal bytes are `identical`. Whole pictures that differ nowhere are a `copy`, or `same` if one is mirrored, which
`images/copies.py` decides from the files. The scheme's judge, a plugin, is then asked about the other images.
"""

import contextlib
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import NO_ROOT, Images
from cbir_core.errors import CbirError, ImageError
from cbir_core.images.copies import (
    EVERY_TURN,
    QUARTER_TURNS,
    Comparable,
    ImageFile,
    Pixels,
    find_turn,
    guess_turn,
    turned,
)
from cbir_core.images.files import Page
from cbir_core.index.dataset import SchemeData
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import THUMBNAIL_SIZE
from cbir_core.plugin.registry import Registry, blame
from cbir_core.plugin.shortlist import Shortlist
from cbir_core.plugin.stages import Question, Reranker
from cbir_core.search.hits import closeness
from cbir_core.search.pixels import read_pixels

_NEAREST = 12
"""So many of the nearest images are tried as whole pictures, and as many again by the features that ignore pose."""


class NoJudge(Reranker):
    """Stands in for a judge where none suits the scheme, so that identical files and copies are still found."""

    name = "no-judge"
    order = 90
    judges = True

    def depth(self, wanted: int) -> int:
        return max(wanted, _NEAREST)

    def rerank(self, question: Question, shortlist: Shortlist, studied: None) -> None:
        shortlist.judged = True


def verify(
    data: SchemeData,
    question: Question,
    original: Comparable | None,
    shortlist: Shortlist,
    judge: Reranker,
    studied: Any,
    enough: float,
) -> None:
    """Attach a `match` and an `outline` to each image that the query shows, and put those first, by level.

    `original` is the whole query, if files may be compared with it. The judge is spared if `enough` match whole.
    """
    eligible = shortlist.eligible()
    whole = {image: ("identical", 0) for image in question.twins() if eligible[image]}
    if original and len(whole) < enough:
        others = [image for image in _whole_candidates(data, question, shortlist) if image not in whole]
        whole |= whole_matches(data, others, question, original)
    evidence = {image: {"match": level, **_place(question, turn)} for image, (level, turn) in whole.items()}
    for image in whole:  # so that the judge can pass them over
        shortlist.attach(image, **evidence[image])
    if len(whole) < enough:
        with blame(judge.name):
            judge.rerank(question, shortlist, studied)
    for image in whole:  # no judge overrules the files
        shortlist.attach(image, **evidence[image])
    shortlist.judged |= bool(whole)
    levels = {image: shortlist.evidence.get(image, {}).get("match") for image in (*whole, *shortlist.images.tolist())}
    confirmed = sorted(filter(levels.get, levels), key=lambda image: closeness(levels[image]))
    shortlist.promote(confirmed, by_distance=question.palette is not None)


def whole_matches(
    data: SchemeData, images: Sequence[int], question: Question, original: Comparable
) -> dict[int, tuple[str, int]]:
    """Return the level and the turn for each of these images that is the whole query.

    Only its file can show an image to be a `copy`. If that is away, its thumbnail can show it to be the `same`.
    One page is never a copy of its book, so that too is the `same`.
    """
    table, rows, found = Images.of(data.store), np.array(images, int), {}
    rows, ours = rows[table.root[rows] != NO_ROOT], question.picture(THUMBNAIL_SIZE).rgb
    # The first page stands for its book, unless the query is a single picture.
    as_pages = original.facts.frames == 1 if table.books.numbers(rows).any() else False
    sources = [
        Page(each, 1) if as_pages and number == 1 else each
        for each, number in zip(table.sources(rows), table.pages(rows), strict=True)
    ]
    columns = rows.tolist(), sources, data.sizes(rows).tolist(), data.digests(rows), data.thumbnails(rows)
    for row, path, (width, height), digest, thumbnail in zip(*columns, strict=True):
        file: Comparable = ImageFile(os.fspath(path), (width, height), digest, data.registry)
        if isinstance(path, Page):
            file = Pixels(file.size, functools.partial(_page_pixels, path, digest, data.registry))
        thumbnails = thumbnail, ours
        if is_there := os.path.exists(path):
            try:
                turn = find_turn(file, original, thumbnails, EVERY_TURN)
            except (ImageError, OSError):
                continue
        else:
            turn = guess_turn((file.size, original.size), thumbnails, EVERY_TURN)
        if turn is not None:
            found[row] = "copy" if is_there and isinstance(file, ImageFile) and turn in QUARTER_TURNS else "same", turn
    return found


def _page_pixels(page: Page, digest: bytes, registry: Registry, side: int) -> Array:
    decoded, found = read_pixels(page, side, registry=registry)
    if found != digest:
        raise ImageError("it has changed")
    return decoded.rgb


def _whole_candidates(data: SchemeData, question: Question, shortlist: Shortlist) -> list[int]:
    """Return the images that may be the whole query. A turned copy can be far away, except by colour."""
    nearest = shortlist.images[:_NEAREST].tolist()
    steady = {name: question.liked[0][name] for name in question.weights if _ignores_pose(data, name)}
    if steady and len(steady) < len(question.weights):
        nearest += shortlist.nearest(steady, _NEAREST).tolist()
    return list(dict.fromkeys(nearest))


def _ignores_pose(data: SchemeData, feature: str) -> bool:
    stored = data.stored[feature]
    with contextlib.suppress(CbirError):  # stored vectors still answer if their plugin has gone
        return not stored.is_supplied and "pose" not in Extractor.installed(data.registry, stored.spec).varies_with
    return False


def _place(question: Question, turn: int) -> dict[str, Any]:
    """Return the evidence of a whole match. Its outline starts at the corner that is the stored picture's top left."""
    _, _, width, height = question.frame
    corners = turned(np.array([[[0, 0], [width, 0]], [[0, height], [width, height]]]), turn)
    origin, across, _, down = outline = corners[[0, 0, 1, 1], [0, 1, 1, 0]]
    homography = [*np.column_stack([across - origin, down - origin, origin]).tolist(), [0, 0, 1]]
    return {"outline": outline.tolist(), "homography": homography, "agreement": 1.0, "turn": turn}
