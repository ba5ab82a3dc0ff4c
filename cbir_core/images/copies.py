"""Whether one picture is a copy of another: resized, recompressed or quarter-turned, with no visible difference.

An average difference hides a changed digit, so the worst local one decides.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import cv2
import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import ImageError
from cbir_core.images.decode import decode, facts_of, frames_of
from cbir_core.images.files import steady
from cbir_core.plugin.decoder import Facts
from cbir_core.plugin.registry import Registry

FINEST = 2048
"""Files are compared at the smaller one's size, up to this long side."""
_FRAME_SIDE = 512
_THUMBNAIL_LOSS = 200.0
_THUMBNAIL_SLACK = 1.3


@dataclass
class Original:
    """A picture's full content, read only when it is needed."""

    size: tuple[int, int]
    pixels: Callable[[int], Array]
    """At a long side of at most this."""
    facts: Callable[[], Facts] = Facts
    frames: Callable[[int], Iterator[Array]] = lambda _: iter(())

    @classmethod
    def of_file(cls, path: str, size: tuple[int, int], digest: bytes, registry: Registry | None = None) -> "Original":
        """Reading it raises `ImageError` or `OSError` if it is gone, or no longer has this digest."""

        @contextlib.contextmanager
        def opened() -> Iterator[IO[bytes]]:
            with steady(path) as content:
                if content.digest != digest:
                    raise ImageError("it has changed")
                yield content.file

        def pixels(side: int) -> Array:
            with opened() as file:
                return decode(file, side, registry=registry).rgb

        def facts() -> Facts:
            with opened() as file:
                return facts_of(file, registry)

        def frames(side: int) -> Iterator[Array]:
            with opened() as file:
                yield from frames_of(file, side, registry)

        return cls(size, functools.lru_cache(1)(pixels), functools.cache(facts), frames)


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


def is_copy(kept: Original, lesser: Original, turns: list[tuple[float, int]]) -> bool:
    """Whether deleting `lesser` would lose nothing that can be seen. False if either cannot be read."""
    try:
        ours, theirs = kept.facts(), lesser.facts()
        if ours.master or theirs.master:
            return False
        if ours.frames != theirs.frames or (theirs.transparent and not ours.transparent):
            return False
        side, loss = min(max(kept.size), max(lesser.size), FINEST), ours.loss + theirs.loss
        # Twice as large, so that the decoder's own shortcuts shift nothing.
        one, other = (each.pixels(min(max(each.size), 2 * side)) for each in (kept, lesser))
        for _, turn in turns:
            if difference(one, np.rot90(other, turn), loss, side) <= 1:
                frames = zip(kept.frames(_FRAME_SIDE), lesser.frames(_FRAME_SIDE), strict=True)
                return ours.frames == 1 or all(difference(a, np.rot90(b, turn), loss) <= 1 for a, b in frames)
    except (ImageError, OSError):
        pass
    return False


def difference(one: Array, other: Array, loss: float, side: int = FINEST) -> float:
    """The worst local difference between two RGB pictures, over what their `loss` allows: at most 1 for copies.

    It is the largest of three ratios, in grey levels:
    luma    |blur₁(a − b)| / (floor + 0.25 local σ), where the floor grows from 5 with the loss
    chroma  ‖blur₂.₅(a − b)‖, over a floor and the local σ likewise
    tint    |mean(a − b)| over the whole, which recompression hardly moves but a neighbouring shade does
    """
    height, width = min(one.shape[:2], other.shape[:2], key=max)
    scale = min(side / max(height, width), 1)
    shape = max(round(width * scale), 1), max(round(height * scale), 1)
    ours, theirs = (
        cv2.cvtColor(
            cv2.resize(np.ascontiguousarray(each), shape, interpolation=cv2.INTER_AREA).astype("f4"),
            cv2.COLOR_RGB2YCrCb,
        )
        for each in (one, other)
    )
    gap, middle = ours - theirs, (ours + theirs) / 2
    deviation = np.sqrt(np.abs(cv2.blur(middle * middle, (7, 7)) - np.square(cv2.blur(middle, (7, 7)))))
    luma = np.abs(cv2.GaussianBlur(gap[..., 0], (0, 0), 1)) / (5 + loss / 11 + 0.25 * deviation[..., 0])
    chroma = cv2.GaussianBlur(gap, (0, 0), 2.5)
    busy = cv2.magnitude(deviation[..., 1], deviation[..., 2])
    chroma = cv2.magnitude(chroma[..., 1], chroma[..., 2]) / (5 + loss / 7 + 0.3 * busy)
    tint = np.abs(gap.mean(axis=(0, 1))).max() / (1 + loss / 55 + 0.03 * deviation.mean())
    return float(max(luma.max(), chroma.max(), tint))
