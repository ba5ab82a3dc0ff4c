"""Compares two files without a catalog. Each is searched for in the other, so there is still only one verifier."""

import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from cbir_core import (
    PREVIEW_SIZE,
    Array,
    Catalog,
    Decoded,
    Hit,
    ImageError,
    Registry,
    cached_property,
    load_registry,
    palette_of,
    read_pixels,
    surround,
)
from cbir_core.app.straightening import Straightened, straighten

Colors = list[tuple[str, float]]
"""Hex values with their shares, the largest first."""


class File(NamedTuple):
    path: str
    pixels: Decoded


@dataclass
class Find:
    """The `sought` file as it was confirmed in the `photo`."""

    photo: File
    sought: File
    hit: Hit

    @property
    def agreement(self) -> float | None:
        return self.hit.evidence.get("agreement")

    @property
    def homography(self) -> Array | None:
        """The (3, 3) map from the sought picture's unit square to the photo's pixels, if the judge gave one."""
        found = self.hit.evidence.get("homography")
        return None if found is None else np.array(found)

    @cached_property
    def straightened(self) -> Straightened | None:
        photo, sought = self.photo.pixels, self.sought.pixels
        return None if self.homography is None else straighten(photo, self.homography, sought.width / sought.height)

    @property
    def merit(self) -> tuple[float, float]:
        """If each file is found in the other, the photo is the one that shows more around it."""
        photo, outline = self.photo.pixels, self.hit.outline
        covered = cv2.contourArea(np.array(outline, np.float32)) / (photo.width * photo.height) if outline else 1
        return round(1 - covered, 1), self.agreement or 0

    @property
    def linear_map(self) -> Array | None:
        """The (2, 2) map from the sought picture's pixels to the photo's, in the middle of what is in view."""
        if self.homography is None or not self.straightened or not (in_view := self.straightened.in_view).any():
            return None
        x, y, depth = self.homography @ [*(np.argwhere(in_view).mean(axis=0) / in_view.shape)[::-1], 1]
        slopes = (self.homography[:2, :2] - np.outer([x / depth, y / depth], self.homography[2, :2])) / depth
        return slopes / [self.sought.pixels.width, self.sought.pixels.height]


class Pose(NamedTuple):
    """What turns the first picture into the second: it is mirrored left to right, and then turned."""

    mirrored: bool
    turned: int
    """In degrees clockwise, from -179 to 180."""


class Comparison(NamedTuple):
    files: Sequence[File]
    find: Find | None
    pose: Pose | None
    palettes: Sequence[Colors]
    """For each file, the colours of the part that matches, or else of its whole picture."""

    def to_json(self) -> dict[str, Any]:
        find, pose = self.find, self.pose
        return {
            "files": [os.path.abspath(file.path) for file in self.files],
            "match": find and find.hit.match,
            "mirrored": pose and pose.mirrored,
            "turned": pose and pose.turned,
            "agreement": find and find.agreement,
            "found_in": find and os.path.abspath(find.photo.path),
            "outline": find and find.hit.outline,
            "homography": find and find.hit.evidence.get("homography"),
            "palettes": [[{"hex": hex, "share": share} for hex, share in colors] for colors in self.palettes],
        }


def compare(first: str, second: str, plugins: Sequence[str], timeout: float) -> Comparison:
    registry = load_registry(plugins)
    files = [File(path, read_pixels(path, PREVIEW_SIZE, registry=registry)[0]) for path in (first, second)]
    find = max(_finds(files, plugins, timeout), key=lambda each: each.merit, default=None)
    palettes = [_palette(_matching_pixels(file, find), registry) for file in files]
    return Comparison(files, find, _pose(find, files[0]) if find else None, palettes)


def _finds(files: Sequence[File], plugins: Sequence[str], timeout: float) -> Iterator[Find]:
    """Yield what is confirmed with each file as the photo, and the other as the only image of a catalog."""
    with (
        tempfile.TemporaryDirectory(prefix="cbir-compare-") as folder,
        Catalog.create(os.path.join(folder, "compare.h5"), plugins=plugins) as catalog,
    ):
        for photo, sought in (files, files[::-1]):
            held = os.path.realpath(sought.path)
            for _, reason in catalog.add(held, jobs=1, timeout=timeout).skipped:
                raise ImageError(f"Cannot read {sought.path}: {reason}.")
            for hit in catalog.search(photo.path, 1, confirm=True):
                if hit.match:
                    yield Find(photo, sought, hit)
                if hit.match in ("identical", "copy"):  # which holds both ways
                    return
            catalog.remove(held)


def _pose(find: Find, first: File) -> Pose | None:
    if (linear := find.linear_map) is None:
        return None
    linear = np.linalg.pinv(linear) if find.photo is first else linear
    mirrored = bool(np.linalg.det(linear) < 0)
    (a, b), (c, d) = linear * [-1 if mirrored else 1, 1]
    degrees = round(math.degrees(math.atan2(c - b, a + d)))
    return Pose(mirrored, 180 if degrees == -180 else degrees)


def _matching_pixels(file: File, find: Find | None) -> Array:
    """Return as (n, 3) the file's pixels that the other file shows too, or else all. A plain surround is left out."""
    if find and find.hit.match not in ("identical", "copy") and (seen := find.straightened):
        sought = cv2.resize(find.sought.pixels.rgb, seen.rgb.shape[1::-1], interpolation=cv2.INTER_AREA)
        if (shared := seen.in_view & ~surround(sought)).any():
            return (seen.rgb if file is find.photo else sought)[shared]
    return file.pixels.rgb[~surround(file.pixels.rgb)]


def _palette(pixels: Array, registry: Registry) -> Colors:
    return [(f"#{bytes(rgb).hex()}", round(share, 3)) for rgb, share in palette_of(pixels[:, None], registry)]
