"""Turns to the look-alikes of whatever was found in a photo.

The distances are then from the thing's stored picture. If another stage has reordered the hits, as marks and `--expand`
do, they stay those of the photo.
"""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from cbir_core import Question, Reranker, Shortlist, overlap
from cbir_plugins.stages.photo import Photo, is_photo
from cbir_plugins.stages.scoring import Scorer, part_weights

_FILLS = 0.7
"""A thing that covers this share of the query is the whole of it."""
_MOST_THINGS = 4
_BEST = (
    "This seems to show a thing in use, which the 'best' scheme finds more often. "
    "Search with `--scheme best`, after `cbir scheme add best` if this catalog lacks it."
)


class Alike(Reranker):
    """Once a thing is found in a photo, makes the look-alikes those of that thing, and not those of the photo."""

    name = "alike"
    order = 95

    def volunteers(self, question: Question) -> bool:
        is_named = question.asks_for(Photo.name) and not question.reweighted and bool(part_weights(question.features))
        return is_named or (not question.declines(Photo.name) and is_photo(question))

    def rerank(self, question: Question, shortlist: Shortlist, studied: None) -> None:
        known = {image: shortlist.evidence.get(image, {}) for image in shortlist.images.tolist()}
        found = {image: each for image, each in known.items() if each.get("match")}
        weights, first = part_weights(question.features), next(iter(known.values()), {})
        had_parts, scorer = any(each.get("part") for each in known.values()), Scorer(shortlist, weights)
        if had_parts and shortlist.judged and not (found or first.get("likely") or scorer.is_neural):
            question.note(_BEST)
        for each in found.values():
            each["part"] = _unless_whole(each.get("outline"), question)
        things = _one_of_each_design({image: each for image, each in found.items() if scorer.has[image]})
        parts = [found[image]["part"] for image in things]
        if not things or not (had_parts or any(parts)) or shortlist.is_scaled:
            return
        vectors = {name: np.array(shortlist.data.values(name, np.array(things))) for name in weights}
        scores = scorer.scores(vectors, np.ones(len(things)))
        # Another fabric of the room keeps its hit, if that is a better answer than the one that was confirmed.
        elsewhere = {
            image: (row, distance)
            for image, row, distance in zip(known, shortlist.rows, shortlist.distances, strict=True)
            if distance < shortlist.distances[0] and _lies_apart(known[image].get("part"), parts)
        }
        for row, distance in elsewhere.values():
            scores.distances[row] = distance
        shortlist.rank_by(scores.distances)
        for image, at in zip(shortlist.images.tolist(), scores.parts[shortlist.rows].tolist(), strict=True):
            if image not in found and image not in elsewhere:
                shortlist.attach(image, part=parts[at])


def _unless_whole(outline: list[list[int]] | None, question: Question) -> list[list[int]] | None:
    _, _, width, height = question.frame
    return outline if outline and cv2.contourArea(np.array(outline, np.float32)) < _FILLS * width * height else None


def _one_of_each_design(found: Mapping[int, Mapping[str, Any]]) -> list[int]:
    firsts: dict[object, int] = {}
    for image, evidence in found.items():
        firsts.setdefault(evidence.get("design_group"), image)
    return list(firsts.values())[:_MOST_THINGS]


def _lies_apart(part: list[list[int]] | None, others: list[list[list[int]] | None]) -> bool:
    return part is not None and all(other and not overlap(part, other) for other in others)
