"""The picture that extractors see, and the colour spaces that it can be seen in."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cbir_core.arrays import Array
from cbir_core.errors import PluginError, UsageError
from cbir_core.plugin.base import Plugin
from cbir_core.plugin.registry import Registry, load_registry

DEFAULT_SIZE = 384
"""The long side, in pixels, of the pictures that extractors get, unless a catalog or an extractor sets another."""
THUMBNAIL_SIZE = 160
"""The long side, in pixels, of the thumbnails that a catalog stores."""
PREVIEW_SIZE, PREVIEW_QUALITY = 1280, 88
Result = TypeVar("Result")
Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of the picture."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


class Picture:
    """An upright sRGB picture of any size from 1×1, as extractors get it. Its resizes and conversions are cached.

    Attributes:
        rgb: The pixels, as a read-only (height, width, 3) uint8 array.
        width: The width in pixels.
        height: The height in pixels.
        spaces_used: The colour spaces, by name, that this picture and those derived from it have been asked for. The
            catalog records their revisions with an extractor's own.
    """

    def __init__(self, rgb: Array, registry: Registry | None = None) -> None:
        """Make a picture of some pixels.

        Args:
            rgb: A (height, width, 3) uint8 sRGB array. It may not be copied, so do not change it afterwards.
            registry: The registry in which `to` and `space` find colour spaces. By default it is that of the installed
                plugins.

        Raises:
            UsageError: The array has another shape or type, or is empty.
        """
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise UsageError(f"A picture is height × width × 3 of uint8, not {rgb.shape} of {rgb.dtype}.")
        self.rgb: Array = np.ascontiguousarray(rgb).view()
        self.rgb.flags.writeable = False
        self.height, self.width = rgb.shape[:2]
        self.spaces_used: dict[str, ColorSpace] = {}
        self._registry = registry
        self._resized: dict[int, Picture] = {}
        self._planes: dict[str, Array] = {}
        self._shared: dict[Callable[[Picture], Any], Any] = {}

    def resized(self, long_side: int) -> Picture:
        """Return the picture scaled up or down, in proportion, so that its long side is `long_side` pixels."""
        if long_side == max(self.width, self.height):
            return self
        if long_side not in self._resized:
            self._resized[long_side] = self.derive(resize(self.rgb, long_side))
        return self._resized[long_side]

    def shrunk(self, long_side: int) -> Picture:
        """Return the picture scaled down to a long side of `long_side` pixels, or itself if it is no larger."""
        return self.resized(min(long_side, max(self.width, self.height)))

    def crop(self, box: Box) -> Picture:
        """Return the part inside `box`: left, top, width and height, as shares from 0 to 1. It is at least 1×1."""
        left, top, width, height = pixel_box(box, self.width, self.height)
        return self.derive(self.rgb[top : top + height, left : left + width])

    def derive(self, rgb: Array) -> Picture:
        """Return a picture of other pixels, `rgb`, that uses the same colour space plugins as this one.

        Raises:
            UsageError: `rgb` is not a (height, width, 3) uint8 array, or is empty.
        """
        picture = Picture(rgb, self._registry)
        picture.spaces_used = self.spaces_used
        return picture

    def space(self, name: str) -> ColorSpace:
        """Return the `ColorSpace` called `name`, whose `channels` give the ranges and roles of its planes.

        Raises:
            UsageError: No colour space has that name.
        """
        if name not in self.spaces_used:
            self.spaces_used[name] = ColorSpace.installed(self._registry or load_registry(), name)
        return self.spaces_used[name]

    def to(self, name: str) -> Array:
        """Return the picture in the colour space `name`, such as "lab", as read-only (height, width, channels) float32.

        A space of one channel, such as "gray", keeps the last axis. `space(name).channels` gives each plane's range.

        Raises:
            UsageError: No colour space has that name.
            PluginError: The colour space returned planes of the wrong shape.
        """
        if name not in self._planes:
            space = self.space(name)
            planes = np.atleast_3d(np.asarray(space.convert(self), np.float32)).view()
            if planes.shape != (self.height, self.width, len(space.channels)):
                raise PluginError(f"The colour space '{name}' returned planes of shape {planes.shape}.")
            planes.flags.writeable = False
            self._planes[name] = planes
        return self._planes[name]

    def shared(self, compute: Callable[[Picture], Result]) -> Result:
        """Return `compute(picture)`, which is computed once for this picture, however many extractors ask for it.

        The result is kept under the function `compute` itself, so pass one that is defined once, and no new lambda.
        """
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def jpeg(self, long_side: int = THUMBNAIL_SIZE, quality: int = 80) -> bytes:
        """Return the picture as a JPEG without metadata, of at most `long_side` pixels, at a `quality` up to 100."""
        bgr = cv2.cvtColor(self.shrunk(long_side).rgb, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@dataclass(frozen=True)
class Channel:
    """One plane of a colour space.

    Attributes:
        name: The plane's name.
        low: The least value that it can have.
        high: The greatest value that it can have.
        role: "hue", "saturation", "intensity", "category" or None. The built-in extractors choose and quantise planes
            by their roles. A "category" plane holds whole numbers from 0 to `high`.
    """

    name: str
    low: float
    high: float
    role: Literal["hue", "saturation", "intensity", "category"] | None = None


class ColorSpace(Plugin):
    """Converts pictures into planes. A subclass sets `name` and `channels`, and defines `convert`.

    Attributes:
        name: The name that `Picture.to` and an extractor's `space=` use.
        revision: A number to raise whenever the same picture would give other planes. The stored values of the
            extractors that use this space are then stale.
        channels: A tuple with a `Channel` for each plane, in order.
    """

    _kind = "color_spaces"
    channels: ClassVar[tuple[Channel, ...]]

    def convert(self, picture: Picture) -> ArrayLike:
        """Return `picture` as (height, width, channels), or as (height, width) if there is one channel.

        Each plane must stay within its channel's range. `Picture.to` converts the result to float32, and raises
        `PluginError` if it has another shape. An exception counts as a failure of the extractor that asked.
        """
        raise NotImplementedError

    def channel(self, role: str) -> int | None:
        """Return the position of the first channel that has `role`, or None if there is none."""
        return next((at for at, channel in enumerate(self.channels) if channel.role == role), None)

    def intensity(self, picture: Picture) -> tuple[Array, Channel]:
        """Return the (height, width) float32 plane of `picture` that stands for lightness, and its `Channel`.

        Raises:
            UsageError: No channel has the role "intensity".
        """
        at = self.channel("intensity")
        if at is None:
            raise UsageError(
                f"The colour space '{self.name}' has no intensity channel, which this extractor needs.\n"
                "Choose one that has, such as gray, hsv or lab."
            )
        return picture.to(self.spec)[..., at], self.channels[at]

    def hueless(self, planes: Array) -> Array:
        """Return a (height, width) mask of the pixels that have no hue, given the `planes` that `Picture.to` made.

        By default those are the pixels of least saturation, or none if no channel has that role. Override this if hue
        is undefined elsewhere.
        """
        at = self.channel("saturation")
        return np.zeros(planes.shape[:2], bool) if at is None else planes[..., at] <= self.channels[at].low


def from_jpeg(jpeg: bytes) -> Array:
    """Decode what `Picture.jpeg` made into (height, width, 3) uint8 RGB."""
    return cv2.cvtColor(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def resize(pixels: Array, long_side: int) -> Array:
    """Scale pixels to this long side. Shrinking by linear halves is as smooth as INTER_AREA, and 4× as fast."""
    height, width = pixels.shape[:2]
    scale = long_side / max(width, height)
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    if scale >= 1:
        return cv2.resize(pixels, (across, down), interpolation=cv2.INTER_CUBIC)
    for halvings in reversed(range(math.ceil(-math.log2(scale)))):
        pixels = cv2.resize(pixels, (across << halvings, down << halvings))
    return pixels


def overlap(one: ArrayLike, other: ArrayLike) -> float:
    """Return the share, from 0 to 1, of the smaller of two quadrilaterals that lies inside the other.

    `one` and `other` are the (4, 2) x and y of their corners, in pixels. Each is taken as its convex hull.
    """
    ours, theirs = (cv2.convexHull(np.array(each, np.float32)) for each in (one, other))
    return cv2.intersectConvexConvex(ours, theirs)[0] / max(min(map(cv2.contourArea, (ours, theirs))), 1)


def pixel_box(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Turn a box of shares into left, top, width and height in pixels. It is at least one pixel each way."""
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    right, bottom = round((box[0] + box[2]) * width), round((box[1] + box[3]) * height)
    return left, top, max(1, min(right, width) - left), max(1, min(bottom, height) - top)
