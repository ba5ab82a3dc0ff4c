"""The parts of a photo that may show the thing, as they might look in other light and from elsewhere."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cbir_core import Array, Description, Picture, Question, Variant

_DETAIL = 800
_VARIED_WINDOWS = 3
_CASTS = (1.0, 1.12, 1.22, 1.35, 1.6)  # gains of red and blue, in linear light
_STOPS = (-0.25, 0.1, 0.45)
_TURNS = (0, -12, 12, -20, 20, -28, 28)
_SCALES = (0.33, 0.45, 0.6, 0.75, 1.0)
_ZOOMS = (1.0, 0.7, 0.5)
_SHARES = (0.75, 0.55, 0.38)
_STEP = 0.3
_MOST_WINDOWS = 40
_SIDE = 256


class Photo(Variant):
    """The query is a photo of the real thing: search its windows too, in other lights and poses."""

    name = "photo"
    label = "Phone photo"
    needs_picture = True

    def vary(self, question: Question, descriptions: Sequence[Description]) -> list[Description]:
        windows = [question.picture(), *textured_windows(question.picture(_DETAIL))]
        matrices = {name: question.describe(name, windows) for name in question.weights if name not in question.given}
        given = {name: descriptions[0][name] for name in question.given}
        plain = [given | {name: matrix[at] for name, matrix in matrices.items()} for at in range(len(windows))]
        best = 1 + np.argsort(question.nearest(plain[1:]), kind="stable")[:_VARIED_WINDOWS]
        return [
            given
            | {
                name: question.describe(name, _variants(window, question.extractor(name).varies_with))
                for name in matrices
            }
            for window in (windows[at] for at in (0, *best))
        ]


def _variants(picture: Picture, varies_with: tuple[str, ...]) -> list[Picture]:
    """The picture itself, then those that differ in what an extractor can see."""
    relit = _lightings(picture.shrunk(256)) if "light" in varies_with else ()
    return [picture, *relit, *(_poses(picture) if "pose" in varies_with else ())]


def _lightings(picture: Picture) -> Iterator[Picture]:
    casts = {(cast**red, cast**blue) for cast in _CASTS for red in (-1, 1) for blue in (-1, 1)}
    for (red, blue), stops in itertools.product(sorted(casts), _STOPS):
        gains = (np.array([red, 1, blue]) * 2**stops) ** (1 / 2.2)
        table = (np.arange(256)[:, None, None] * gains).round().clip(0, 255).astype(np.uint8)
        yield picture.derive(cv2.LUT(picture.rgb, table))


def _poses(picture: Picture) -> Iterator[Picture]:
    """A photo shows part of a repeat, so it is made smaller and tiled. Mirroring would add directions it lacks."""
    side = 256
    for share in _ZOOMS:
        yield _flattened(picture.crop(((1 - share) / 2, (1 - share) / 2, share, share)).resized(side))
    for scale in _SCALES:
        small = picture.resized(round(side * scale))
        middle = (small.width - 1) / 2, (small.height - 1) / 2
        frame = max(1, round(small.width / scale)), max(1, round(small.height / scale))
        for turn in _TURNS:
            matrix = cv2.getRotationMatrix2D(middle, turn, 1)
            matrix[:, 2] += (frame[0] - small.width) // 2, (frame[1] - small.height) // 2
            turned = cv2.warpAffine(small.rgb, matrix, frame, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
            yield picture.derive(turned)


def _flattened(picture: Picture) -> Picture:
    """As a drawn design may have looked before grain and blur: each pixel moves to its nearer extreme."""
    smooth = cv2.medianBlur(picture.rgb, 5)
    low, high = (operation(smooth, np.ones((5, 5), np.uint8)) for operation in (cv2.erode, cv2.dilate))
    sharp = np.where(smooth - low < high - smooth, low, high)
    return picture.derive(np.where((high - low).max(axis=2, keepdims=True) > 12, sharp, smooth))


def textured_windows(picture: Picture) -> list[Picture]:
    """Those of overlapping grids whose 3 × 3 cells all have detail. The others hold an edge, or plain background."""
    small = cv2.GaussianBlur(picture.shrunk(400).rgb, (3, 3), 0).astype(np.float32)
    height, width = small.shape[:2]
    slopes = sum(np.abs(cv2.Sobel(small, cv2.CV_32F, dx, 1 - dx, scale=0.125)) for dx in (0, 1))
    sums, scored = cv2.integral(np.sqrt(np.max(slopes, axis=2)), sdepth=cv2.CV_64F), []
    for side in (round(share * min(width, height)) for share in _SHARES):
        for left, top in (
            itertools.product(*(_starts(extent, side) for extent in (width, height))) if side >= 24 else ()
        ):
            cells = _cell_means(sums, left, top, side)
            scored.append(
                (
                    cells.min() / (cells.max() + 1e-6),
                    cells.min(),
                    (left / width, top / height, side / width, side / height),
                )
            )
    kept = sorted((each for each in scored if each[0] > 0.55 and each[1] > 0.6), reverse=True)
    return [picture.crop(box).shrunk(_SIDE) for _, _, box in kept[:_MOST_WINDOWS]]


def _starts(extent: int, side: int) -> list[int]:
    return np.linspace(0, extent - side, min(1 + round((extent - side) / (_STEP * side)), 16)).astype(int).tolist()


def _cell_means(sums: Array, left: int, top: int, side: int) -> Array:
    edges = np.arange(4) * side // 3
    return np.diff(np.diff(sums[np.ix_(top + edges, left + edges)], axis=0), axis=1) / (side / 3) ** 2
