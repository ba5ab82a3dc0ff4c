"""Whether two pictures are copies: resized, recompressed or quarter-turned, with no visible difference.

An average difference hides a changed digit, so the worst local one decides.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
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

FINEST = 2048
"""The long side up to which two pictures' local differences are measured. Spots are looked for at any size."""
_THUMBNAIL_LOSS, _CLOSE_THUMBNAIL_LOSS = 200.0, 60.0
_THUMBNAIL_SLACK = 1.3
_SPOT_FLOOR, _SPOT_LOSS = 12, 0.8  # the faintest speck that survives saving: grey levels, and more for each of loss
_CHROMA_LOSS = 12  # up to this, the colour of a single pixel survives too
_SPOT_SURROUNDINGS = np.ones((9, 9), np.uint8)


class Comparable(Protocol):
    size: tuple[int, int]

    @property
    def facts(self) -> Facts: ...

    def frames(self, side: int) -> Iterable[Frame]:
        """Every frame or page, at a long side of at most this."""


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


def likely_turns(sizes: tuple[tuple[int, int], tuple[int, int]], one: Array, other: Array) -> list[tuple[float, int]]:
    """From two thumbnails: each quarter turn of `other` under which they may be copies, after its difference.

    Thumbnails can rule a pair out, but never in.
    """
    (width, height), theirs = sizes
    found = []
    for turn in range(4):
        across, down = theirs[::-1] if turn % 2 else theirs
        if abs(np.log(width / height * down / across)) <= 1.5 / min(width, height, across, down) + 0.002:
            gap = difference(one, np.rot90(other, turn), _THUMBNAIL_LOSS)
            found += [(gap, turn)] if gap <= _THUMBNAIL_SLACK else []
    return sorted(found)


def thumbnails_agree(sizes: tuple[tuple[int, int], tuple[int, int]], one: Array, other: Array) -> bool:
    """Whether they are as close as those of 98 copies in 100 are. This is for when a file cannot be read any more."""
    return any(
        difference(one, np.rot90(other, turn), _CLOSE_THUMBNAIL_LOSS) <= 1
        for _, turn in likely_turns(sizes, one, other)
    )


def turn_as_copy(one: Comparable, other: Comparable, turns: list[tuple[float, int]]) -> int | None:
    """The first of these quarter turns of `other` under which every frame of the two looks the same.

    None if there is none, if either is a master, or if either cannot be read.
    """
    with contextlib.suppress(ImageError, OSError):
        if not turns or one.facts.master or other.facts.master or one.facts.frames != other.facts.frames:
            return None
        loss, transparent = one.facts.loss + other.facts.loss, one.facts.transparent and other.facts.transparent
        side = 2 * min(max(one.size), max(other.size))  # twice as large, so that a decoder's shortcuts shift nothing
        for _, turn in turns:
            pairs = zip(*(each.frames(min(max(each.size), side)) for each in (one, other)), strict=True)
            if all(_look_the_same(ours, theirs, turn, loss, transparent) for ours, theirs in pairs):
                return turn
    return None


def _look_the_same(one: Frame, other: Frame, turn: int, loss: float, transparent: bool) -> bool:
    """White on transparency is invisible over white, so alpha is compared as a picture of its own."""
    pairs = [(one.rgb, other.rgb)]
    if transparent:
        pairs.append((one.rgba[..., [3, 3, 3]], other.rgba[..., [3, 3, 3]]))
    turned = [(ours, np.rot90(theirs, turn)) for ours, theirs in pairs]
    return all(
        any(difference(*pair, loss) <= 1 and not _has_spot(*pair, loss) for pair in _resizings(*each))
        for each in turned
    )


def _resizings(one: Array, other: Array) -> Iterator[tuple[Array, Array]]:
    """The two as they are, and then with the larger shrunk by the filters that differ most from averaging."""
    yield one, other
    smaller, larger = sorted([one, other], key=np.size)
    for each in (Image.Resampling.BILINEAR, Image.Resampling.BOX) if one.shape != other.shape else ():
        yield smaller, np.asarray(Image.fromarray(larger).resize(smaller.shape[1::-1], each))


def _has_spot(one: Array, other: Array, loss: float) -> bool:
    """Whether one has a speck, such as a hot pixel, where the other is calm. Blurring would hide it."""
    ours, theirs = _at_one_size(one, other)
    if loss > _CHROMA_LOSS or one.shape != other.shape:
        ours, theirs = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (ours, theirs))
    gap, floor = cv2.absdiff(ours, theirs), _SPOT_FLOOR + _SPOT_LOSS * loss
    if gap.max() <= floor:
        return False
    calmer = np.minimum(*(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, _SPOT_SURROUNDINGS) for each in (ours, theirs)))
    return bool(cv2.subtract(*(np.atleast_3d(each).max(axis=2) for each in (gap, calmer))).max() > floor)


def _at_one_size(one: Array, other: Array, side: float = np.inf) -> list[Array]:
    """Both at the smaller one's size, or at this long side if that is smaller still."""
    height, width = min(one.shape[:2], other.shape[:2], key=max)
    scale = min(side / max(height, width), 1)
    shape = max(round(width * scale), 1), max(round(height * scale), 1)
    return [cv2.resize(np.ascontiguousarray(each), shape, interpolation=cv2.INTER_AREA) for each in (one, other)]


def difference(one: Array, other: Array, loss: float) -> float:
    """The worst local difference between two RGB pictures, over what their `loss` allows: at most 1 for copies.

    It is the largest of three ratios, in grey levels:
    luma    |blur₁(a − b)| / (floor + 0.25 local σ), where the floor grows from 5 with the loss
    chroma  ‖blur₂.₅(a − b)‖, over a floor and the local σ likewise
    tint    |mean(a − b)| over the whole, which recompression hardly moves but a neighbouring shade does
    """
    ours, theirs = (cv2.cvtColor(each.astype("f4"), cv2.COLOR_RGB2YCrCb) for each in _at_one_size(one, other, FINEST))
    gap, middle = ours - theirs, cv2.addWeighted(ours, 0.5, theirs, 0.5, 0)
    mean = cv2.blur(middle, (7, 7))
    y, cr, cb = cv2.split(cv2.sqrt(cv2.absdiff(cv2.blur(middle * middle, (7, 7)), mean * mean)))
    luma, *chroma = (
        cv2.GaussianBlur(each, (0, 0), sigma) for each, sigma in zip(cv2.split(gap), (1, 2.5, 2.5), strict=True)
    )
    ratios = (
        np.abs(luma) / (5 + loss / 11 + 0.25 * y),
        cv2.magnitude(*chroma) / (5 + loss / 7 + 0.3 * cv2.magnitude(cr, cb)),
        np.abs(cv2.mean(gap)) / (1 + loss / 55 + 0.01 * (y.mean() + cr.mean() + cb.mean())),
    )
    return float(max(each.max() for each in ratios))
