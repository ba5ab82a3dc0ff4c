"""Finds the thing that a cut-out or a page shows, so that its outline and the layout around it are no evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core import Array, surround

_PAGE_EDGES = 0.7
"""The share of two opposite edges that a ground must fill. A page's header and footer may take the rest."""
_EVEN_GROUND, _EVEN_LOGO = 0.5, 0.95
"""A faint weave is less even than a ground, and a plain garment less than a logo, whose outline is its design."""
_SHADED, _SMOOTH = 4, 2
"""A shaded backdrop varies by the first number of grey levels, and keeps within the second of a smooth surface."""
_ROUGH_SHARE = 0.05
"""This share of its edges may stray farther."""
_PAGE = 0.3
"""A picture with this share of plain ground may be a page."""
_THINNEST = 9
"""A piece that is nowhere this many pixels thick is lettering or a line, whose outline is the design itself."""
_SMALLEST, _MOST_PIECES = 0.07, 3
"""Pieces with less than this share of the picture, or more of them than this, are the motifs of a design."""
_RECTANGULAR, _ALONE = 0.92, 0.8
"""A subject fills this share of its box, as a swatch does, or is this share of all the content, as a garment is."""
_RIM = np.ones((7, 7), np.uint8)
"""Three pixels on each side of an outline are blurred by it."""


class Subject(NamedTuple):
    """Where a picture's subject lies. Most pictures are all subject."""

    box: Sequence[int]
    """Its left, top, width and height."""
    inside: Array
    """(height, width) bool: the subject without its rim."""
    blank: Array
    """(height, width) bool: its rim and the plain ground, but not whatever else lies on that."""
    is_page: bool = False
    """Whether no subject was found, though much of the picture is plain ground."""


def subject(rgb: Array) -> Subject:
    """Find the subject of a (height, width, 3) picture of about a thumbnail's size."""
    # A JPEG rings beside every edge, and its chroma bleeds far.
    calm = _evenly_lit(cv2.medianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 3))
    ground = surround(cv2.cvtColor(calm, cv2.COLOR_GRAY2RGB), _PAGE_EDGES)
    ground &= _evenness(calm[ground]) > _EVEN_GROUND
    body = _body(~ground, calm) if ground.any() else None
    if body is None:
        return Subject((0, 0, *calm.shape[::-1]), np.ones_like(ground), np.zeros_like(ground), ground.mean() > _PAGE)
    inside, around = cv2.erode(body, _RIM) > 0, cv2.dilate(body, _RIM) > 0
    others = cv2.dilate((~ground & ~around).astype(np.uint8), _RIM) > 0
    return Subject(cv2.boundingRect(body), inside, ~inside & (around | ~others))


def _evenly_lit(gray: Array) -> Array:
    """Take out the shading of a backdrop, if one smooth surface fits all four edges of a uint8 plane."""
    if np.abs(np.diff(np.append(gray[0], gray[:, -1]).astype(int))).mean() > _SMOOTH:
        return gray  # as most pictures do, at little cost
    down, across = (np.linspace(-1, 1, size) for size in gray.shape)
    edges = (abs(down) > 0.97)[:, None] | (abs(across) > 0.97)
    rows, columns = np.divmod(np.flatnonzero(edges), len(across))
    terms, levels = _quadratic(across[columns], down[rows]), gray[rows, columns]
    weights = np.linalg.lstsq(terms.T @ terms, terms.T @ levels)[0]
    if np.mean(np.abs(levels - terms @ weights) > _SMOOTH) > _ROUGH_SHARE:
        return gray
    if np.ptp(shading := _quadratic(*np.meshgrid(across, down)) @ weights) < _SHADED:
        return gray
    return np.rint(gray - shading + shading.mean()).clip(0, 255).astype(np.uint8)


def _quadratic(x: Array, y: Array) -> Array:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _body(content: Array, gray: Array) -> Array | None:
    """Return a uint8 mask of the few large, solid pieces of the content, if they are what the picture shows."""
    solid = cv2.morphologyEx(content.astype(np.uint8), cv2.MORPH_OPEN, np.ones((_THINNEST, _THINNEST), np.uint8))
    _, labels, facts, _ = cv2.connectedComponentsWithStats(solid, connectivity=4)
    boxes, areas = facts[1:, :4], facts[1:, 4]
    at_start, at_end = boxes[:, :2] == 0, boxes[:, :2] + boxes[:, 2:] == content.shape[::-1]
    # A header or a footer lies along an edge, and a photo between bars only reaches across.
    areas = np.where(at_start.sum(axis=1) + at_end.sum(axis=1) >= 3, 0, areas)
    (large,) = np.nonzero(areas >= max(areas.max(initial=0) / 2, _SMALLEST * content.size))
    if not 0 < len(large) <= _MOST_PIECES:
        return None
    are_panels = (areas[large] >= _RECTANGULAR * boxes[large, 2:].prod(axis=1)).all()
    if not are_panels and areas[large].sum() < _ALONE * np.count_nonzero(content):
        return None
    body = np.isin(labels, large + 1).astype(np.uint8)
    if (at_start | at_end)[large].any() and not surround(cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB)).any():
        return None  # only between true bars may a subject reach the edges
    return body if are_panels or _evenness(gray[cv2.erode(body, _RIM) > 0]) < _EVEN_LOGO else None


def _evenness(levels: Array) -> float:
    """Return the share of these grey levels that are within one of their median."""
    return float(np.mean(np.abs(levels - np.median(levels)) <= 1)) if levels.size else 0
