"""Decides whether two whole pictures are copies: resized, recompressed or turned, with no visible difference.

Miniatures, then thumbnails, rule a pair out cheaply. Only the files rule it in. An average difference would hide a
changed digit, so the worst local one decides.

The two are compared at the smaller one's size, under each turn that fits their shapes. Every frame or page must agree,
and so must the transparency if both have any.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Protocol

import cv2
import numpy as np
from PIL import Image

from cbir_core.arrays import Array
from cbir_core.errors import ImageError
from cbir_core.images.decode import facts_of, frames_of
from cbir_core.images.files import steady
from cbir_core.images.frames import Frame
from cbir_core.lazy import cached_property
from cbir_core.plugin.decoder import Facts, Raster
from cbir_core.plugin.registry import Registry

Sizes = tuple[tuple[int, int], tuple[int, int]]
"""The widths and heights of two originals."""
QUARTER_TURNS, MIRRORED_TURNS, EVERY_TURN = range(4), range(4, 8), range(8)
"""A turn is that many quarters anticlockwise. From 4 up, the picture is mirrored first."""

# What a copy may differ by. Lengths are in pixels, and differences in grey levels. "Loss" is `Facts.loss`.

MINIATURE_SIDE = 32
LOOSEST = 0.6
"""The largest `rough_differences` of a copy. Heavily compressed fine weaves come near it."""
_MINIATURE_NOISE = 2.5
"""Recompression changes even a flat miniature by this much."""
_MINIATURE_COLOR = 18.0
"""A change of colour that counts as a rough difference of 1."""
_LIKELIEST_TURNS = 3
"""A plain cloth's miniature fits under every turn, but the true one is among the best few."""
_ROUGH_ASPECT, _ASPECT, _ROUNDED_SIDES = 0.01, 0.002, 1.5
"""Resizing keeps the logarithm of the aspect ratio this well, apart from rounding the sides to whole pixels."""
_TINY, _MOST_SHRUNK = 48, 4
"""A picture smaller than this says too little to be the copy of one more than so many times its size."""
_THUMBNAIL_LOSS, _THUMBNAIL_SLACK = 200.0, 1.3
"""Thumbnails only rule pairs out, so they are allowed this loss, and this much more `difference`."""
_CLOSE_THUMBNAIL_LOSS = 60.0
"""The thumbnails of 98 copies in 100 agree within this loss."""
_FINEST = 2048
"""Local differences are measured up to this long side. Spots are looked for at any size."""
_LUMA, _CHROMA, _TINT = (5, 1 / 11, 0.25), (5, 1 / 7, 0.3), (1, 1 / 55, 0.01)
"""Each allowance is a floor, plus a share of the loss, plus a share of the local σ, since busy parts suffer most."""
_SPOT_FLOOR, _SPOT_LOSS = 12, 0.8
"""The faintest speck that survives saving, and how much more it needs for each unit of loss."""
_CHROMA_LOSS = 12
"""Up to this loss, the colour of a speck survives too."""
_SPOT_SURROUNDINGS = np.ones((9, 9), np.uint8)


class Comparable(Protocol):
    """A whole picture that can be read at any size, with or without a file."""

    size: tuple[int, int]

    @property
    def facts(self) -> Facts: ...

    def frames(self, side: int) -> Iterable[Frame]:
        """Return every frame or page, at a long side of at most this."""


class Pixels:
    """A picture that has no file. `rgb` gives it at a long side of at most so many pixels."""

    facts = Facts()

    def __init__(self, size: tuple[int, int], rgb: Callable[[int], Array]) -> None:
        self.size, self._rgb = size, rgb

    def frames(self, side: int) -> Iterable[Frame]:
        return [Frame(Raster(self._rgb(side)), side)]


class ImageFile:
    """Read only when it is needed. That raises `ImageError` or `OSError` if it is gone, or has another digest."""

    def __init__(self, path: str, size: tuple[int, int], digest: bytes, registry: Registry | None = None) -> None:
        self.path, self.size, self.digest, self._registry = path, size, digest, registry
        self._last: dict[int, list[Frame]] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with steady(self.path) as content:
            if content.digest != self.digest:
                raise ImageError("it has changed")
            yield content.file

    @cached_property
    def facts(self) -> Facts:
        with self.opened() as file:
            return facts_of(file, self._registry)

    def frames(self, side: int) -> Iterable[Frame]:
        if self.facts.frames > 1:
            return self._read(side)
        if side not in self._last:
            self._last = {side: list(self._read(side))}
        return self._last[side]

    def _read(self, side: int) -> Iterator[Frame]:
        with self.opened() as file:
            yield from frames_of(file, side, self.facts.frames > 1, self._registry)


def find_turn(
    one: Comparable, other: Comparable, thumbnails: Sequence[Array], turns: Sequence[int] = QUARTER_TURNS
) -> int | None:
    """Return the turn of `other` under which every frame of the two looks the same. An unmirrored one is preferred.

    The result is None if there is none among `turns`, or if either is a master. A failure to read one is raised.
    """
    likely = _screened((one.size, other.size), thumbnails, turns)
    if not likely or one.facts.master or other.facts.master or one.facts.frames != other.facts.frames:
        return None
    loss, transparent = one.facts.loss + other.facts.loss, one.facts.transparent and other.facts.transparent
    side = 2 * min(max(one.size), max(other.size))  # twice as large, so that a decoder's shortcuts shift nothing
    for turn in likely:
        pairs = zip(*(each.frames(min(max(each.size), side)) for each in (one, other)), strict=True)
        if all(_look_the_same(first, second, turn, loss, transparent) for first, second in pairs):
            return turn
    return None


def turned(picture: Array, turn: int, axis: int = 0) -> Array:
    """Return a view of a picture, whose rows lie along `axis`, under one of the eight turns."""
    return np.rot90(np.flip(picture, axis + 1) if turn in MIRRORED_TURNS else picture, turn, (axis, axis + 1))


def miniature(thumbnail: Array) -> Array:
    """Squeeze an RGB thumbnail into a (32, 32, 3) uint8 square of luma and chroma."""
    square = cv2.resize(thumbnail, (5 * MINIATURE_SIDE,) * 2)
    return cv2.cvtColor(cv2.resize(square, (MINIATURE_SIDE,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)


def rough_differences(ones: Array, others: Array, sizes: Array, turns: Sequence[int]) -> Array:
    """Return how n pairs of miniatures differ under each turn of the second. Their originals have (n, 2, 2) `sizes`.

    The result is (n, turns): the larger of the differences in structure and in colour, or infinity where the shapes
    differ. Structure is measured against the pictures' own contrast, so that two pale plasters are not copies.
    """
    ones, others, aspects = ones.astype(np.float32), others.astype(np.float32), np.log(sizes[..., 0] / sizes[..., 1])
    slack = _ROUGH_ASPECT + (1 / sizes.min(axis=2)).sum(axis=1)
    contrast = np.maximum(ones[..., 0].std(axis=(1, 2)), others[..., 0].std(axis=(1, 2))) + _MINIATURE_NOISE
    differences = np.full((len(ones), len(turns)), np.inf)
    for at, turn in enumerate(turns):
        if (same_shape := np.abs(aspects[:, 0] - (-1) ** turn * aspects[:, 1]) <= slack).any():
            gap = ones - turned(others, turn, axis=1)
            coarse = gap.reshape(-1, 4, MINIATURE_SIDE // 4, 4, MINIATURE_SIDE // 4, 3).mean(axis=2).mean(axis=3)
            color = np.sqrt(np.square(coarse).sum(axis=3).mean(axis=(1, 2))) / _MINIATURE_COLOR
            differences[same_shape, at] = np.maximum(gap[..., 0].std(axis=(1, 2)) / contrast, color)[same_shape]
    return differences


def likely_turns(
    sizes: Sizes, one: Array, other: Array, turns: Sequence[int] = QUARTER_TURNS
) -> list[tuple[float, int]]:
    """Return the difference and the turn for each turn under which two thumbnails may be copies, closest first."""
    gaps = (
        (difference(one, turned(other, turn), _THUMBNAIL_LOSS), turn) for turn in turns if _has_same_shape(sizes, turn)
    )
    return sorted(each for each in gaps if each[0] <= _THUMBNAIL_SLACK)


def guess_turn(sizes: Sizes, thumbnails: Sequence[Array], turns: Sequence[int] = QUARTER_TURNS) -> int | None:
    """Return the turn under which two thumbnails are as close as those of copies. This is for a file that is away."""
    (one, other), likely = thumbnails, _screened(sizes, thumbnails, turns)
    return next((turn for turn in likely if difference(one, turned(other, turn), _CLOSE_THUMBNAIL_LOSS) <= 1), None)


def _screened(sizes: Sizes, thumbnails: Sequence[Array], turns: Sequence[int]) -> list[int]:
    """Return the turns that neither the shapes, the miniatures nor the thumbnails rule out, with mirrored ones last."""
    smaller, larger = sorted(map(max, sizes))
    turns = [turn for turn in turns if _has_same_shape(sizes, turn)]
    if not turns or (smaller < _TINY and larger > _MOST_SHRUNK * smaller):
        return []
    ours, theirs = (miniature(each)[None] for each in thumbnails)
    gaps = sorted(zip(rough_differences(ours, theirs, np.array([sizes]), turns)[0].tolist(), turns, strict=True))
    turns = [turn for at, (gap, turn) in enumerate(gaps) if gap <= LOOSEST and (at < _LIKELIEST_TURNS or not turn)]
    likely = (turn for _, turn in likely_turns(sizes, thumbnails[0], thumbnails[1], turns))
    return sorted(likely, key=lambda turn: turn in MIRRORED_TURNS)


def _has_same_shape(sizes: Sizes, turn: int) -> bool:
    (width, height), (across, down) = sizes[0], sizes[1][::-1] if turn % 2 else sizes[1]
    return abs(math.log(width / height * down / across)) <= _ROUNDED_SIDES / min(width, height, across, down) + _ASPECT


def _look_the_same(one: Frame, other: Frame, turn: int, loss: float, transparent: bool) -> bool:
    """White on transparency is invisible over white, so alpha is compared as a picture of its own."""
    pairs = [(one.rgb, other.rgb)]
    if transparent:
        pairs.append((one.rgba[..., [3, 3, 3]], other.rgba[..., [3, 3, 3]]))
    aligned = [(ours, turned(theirs, turn)) for ours, theirs in pairs]
    return all(
        any(difference(*pair, loss) <= 1 and not _has_spot(*pair, loss) for pair in _resizings(*each))
        for each in aligned
    )


def _resizings(one: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the two as they are, and then with the larger shrunk by the filters that differ most from averaging."""
    yield one, other
    smaller, larger = sorted([one, other], key=np.size)
    for each in (Image.Resampling.BILINEAR, Image.Resampling.BOX) if one.shape != other.shape else ():
        yield smaller, np.asarray(Image.fromarray(larger).resize(smaller.shape[1::-1], each))


def _has_spot(one: Array, other: Array, loss: float) -> bool:
    """Say whether one has a speck, such as a hot pixel, where the other is calm. Blurring would hide it."""
    pair = _at_one_size(one, other)
    views = [[cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pair]]
    if loss <= _CHROMA_LOSS and one.shape == other.shape:  # a lossy file mostly has its colour at half the size
        views.append(_at_one_size(one, other, max(one.shape[:2]) / 2) if loss else pair)
    return any(_largest_spot(ours, theirs) > _SPOT_FLOOR + _SPOT_LOSS * loss for ours, theirs in views)


def _largest_spot(one: Array, other: Array) -> float:
    """Return the most by which the difference at a pixel exceeds the range of the calmer picture around it."""
    if (gap := cv2.absdiff(one, other)).max() <= _SPOT_FLOOR:
        return 0
    calmer = np.minimum(*(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, _SPOT_SURROUNDINGS) for each in (one, other)))
    return float(cv2.subtract(*(np.atleast_3d(each).max(axis=2) for each in (gap, calmer))).max())


def _at_one_size(one: Array, other: Array, side: float = np.inf) -> list[Array]:
    """Return both at the smaller one's size, or at this long side if that is smaller still."""
    height, width = min(one.shape[:2], other.shape[:2], key=max)
    scale = min(side / max(height, width), 1)
    shape = max(round(width * scale), 1), max(round(height * scale), 1)
    return [cv2.resize(np.ascontiguousarray(each), shape, interpolation=cv2.INTER_AREA) for each in (one, other)]


def difference(one: Array, other: Array, loss: float) -> float:
    """Return the worst local difference of two RGB pictures, over what their `loss` allows. Copies have at most 1.

    It is the largest of three differences, each divided by its allowance:
    luma    |blur₁(a − b)|
    chroma  ‖blur₂.₅(a − b)‖
    tint    |mean(a − b)| over the whole, which recompression hardly moves but a neighbouring shade does
    """
    ours, theirs = (cv2.cvtColor(each.astype("f4"), cv2.COLOR_RGB2YCrCb) for each in _at_one_size(one, other, _FINEST))
    gap, middle = ours - theirs, cv2.addWeighted(ours, 0.5, theirs, 0.5, 0)
    mean = cv2.blur(middle, (7, 7))
    y, cr, cb = cv2.split(cv2.sqrt(cv2.absdiff(cv2.blur(middle * middle, (7, 7)), mean * mean)))
    luma, *chroma = (
        cv2.GaussianBlur(each, (0, 0), sigma) for each, sigma in zip(cv2.split(gap), (1, 2.5, 2.5), strict=True)
    )
    ratios = (
        np.abs(luma) / _allowance(_LUMA, loss, y),
        cv2.magnitude(*chroma) / _allowance(_CHROMA, loss, cv2.magnitude(cr, cb)),
        np.abs(cv2.mean(gap)) / _allowance(_TINT, loss, y.mean() + cr.mean() + cb.mean()),
    )
    return float(max(each.max() for each in ratios))


def _allowance(shares: tuple[float, float, float], loss: float, deviation: Array) -> Array:
    return shares[0] + shares[1] * loss + shares[2] * deviation
