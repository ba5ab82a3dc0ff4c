"""Sorts a search's hits by the part of the query that each answers, such as a room's rug and its curtains."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array, Hit

Corners = Sequence[Sequence[int]]
"""Four points, x and y, in the upright query's pixels."""

_PLACES = (("upper left", "top", "upper right"), ("left", "centre", "right"), ("lower left", "bottom", "lower right"))
_MIDDLE = (0.4, 0.6)  # the centre of a large part is never near an edge, so thirds would call most parts central


class Part(NamedTuple):
    corners: Corners | None
    """None for the whole query."""
    number: int | None
    """The parts that have corners are numbered from 1."""
    hits: list[Hit]

    @property
    def homography(self) -> Array | None:
        """The (3, 3) map from the unit square to the query that straightens it: its first hit's, if that has one."""
        if (found := self.hits[0].evidence.get("homography")) is not None:
            return np.array(found)
        if self.corners is None:
            return None
        square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
        return cv2.getPerspectiveTransform(square, np.array(self.corners, np.float32))


def parts_of(hits: Iterable[Hit]) -> list[Part]:
    """Return the parts in the order of their best hits. An ordinary search has one, and so has a photo of one thing."""
    parts: list[Part] = []
    known: dict[str, Part] = {}
    for hit in hits:
        corners = hit.outline or hit.part
        if (key := str(corners)) not in known:
            found = (part for part in parts if _is_one_thing(part.hits[0], hit))
            number = 1 + sum(bool(part.corners) for part in parts) if corners else None
            known[key] = next(found, None) or Part(corners, number, [])
            parts += [] if known[key].hits else [known[key]]
        known[key].hits.append(hit)
    if len(parts) == 2 and parts[0].hits[0].match and parts[1].corners is None:  # one thing, and its look-alikes
        parts[0].hits.extend(parts.pop().hits)
    return parts


def places(parts: Sequence[Part], size: tuple[int, int]) -> list[str]:
    """Say in a word or two where each part lies in a query of this width and height. Namesakes are numbered."""
    names = [_place(part.corners, size) for part in parts]
    sharing = Counter(names)
    return [name if sharing[name] == 1 else f"{name} {names[: at + 1].count(name)}" for at, name in enumerate(names)]


def _place(corners: Corners | None, size: tuple[int, int]) -> str:
    if corners is None:
        return "whole"
    column, row = np.digitize(np.clip(corners, 0, size).mean(axis=0) / size, _MIDDLE)
    return _PLACES[row][column]


def _is_one_thing(first: Hit, other: Hit) -> bool:
    """Say whether two hits were confirmed in one thing. The files of a repeat may each fit another stretch of it."""
    if not (first.match and other.match):
        return False
    designs = [hit.evidence.get("design_group") for hit in (first, other)]
    if None not in designs and first.catalog == other.catalog:
        if designs[0] != designs[1]:
            return False
        if other.match == "colorway":  # which is nowhere in the query itself
            return True
    return first.coincides(other)
