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
THUMBNAIL_SIZE = 160
PREVIEW_SIZE, PREVIEW_QUALITY = 1280, 88
Result = TypeVar("Result")
Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of the picture."""
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


class Picture:
    """An upright picture. `rgb` is read-only (height, width, 3) uint8 sRGB. Resizes and conversions are cached."""

    def __init__(self, rgb: Array, registry: Registry | None = None) -> None:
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
        """Return the picture scaled up or down to this long side, in pixels."""
        if long_side == max(self.width, self.height):
            return self
        if long_side not in self._resized:
            self._resized[long_side] = self.derive(resize(self.rgb, long_side))
        return self._resized[long_side]

    def shrunk(self, long_side: int) -> Picture:
        """Return the picture scaled down to this long side, or as it is if it is no larger."""
        return self.resized(min(long_side, max(self.width, self.height)))

    def crop(self, box: Box) -> Picture:
        """Return the part inside a box of left, top, width and height, each a share from 0 to 1."""
        left, top, width, height = pixel_box(box, self.width, self.height)
        return self.derive(self.rgb[top : top + height, left : left + width])

    def derive(self, rgb: Array) -> Picture:
        """Return a picture of other pixels that can use the same colour space plugins."""
        picture = Picture(rgb, self._registry)
        picture.spaces_used = self.spaces_used
        return picture

    def space(self, name: str) -> ColorSpace:
        """Return the colour space of this name, whose `channels` give the ranges and roles of its planes."""
        if name not in self.spaces_used:
            self.spaces_used[name] = ColorSpace.installed(self._registry or load_registry(), name)
        return self.spaces_used[name]

    def to(self, name: str) -> Array:
        """Return the picture in a colour space, as read-only (height, width, channels) float32."""
        if name not in self._planes:
            space = self.space(name)
            planes = np.atleast_3d(np.asarray(space.convert(self), np.float32)).view()
            if planes.shape != (self.height, self.width, len(space.channels)):
                raise PluginError(f"The colour space '{name}' returned planes of shape {planes.shape}.")
            planes.flags.writeable = False
            self._planes[name] = planes
        return self._planes[name]

    def shared(self, compute: Callable[[Picture], Result]) -> Result:
        """Return `compute(picture)`. It is computed once, however many extractors ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def jpeg(self, long_side: int = THUMBNAIL_SIZE, quality: int = 80) -> bytes:
        """Return the picture as a JPEG without metadata, with a long side of at most `long_side`."""
        bgr = cv2.cvtColor(self.shrunk(long_side).rgb, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@dataclass(frozen=True)
class Channel:
    """One plane of a colour space. A `category` plane holds whole numbers from 0 to `high`."""

    name: str
    low: float
    high: float
    role: Literal["hue", "saturation", "intensity", "category"] | None = None


class ColorSpace(Plugin):
    """Converts pictures into planes. A subclass sets `name` and `channels`, and defines `convert`."""

    _kind = "color_spaces"
    channels: ClassVar[tuple[Channel, ...]]

    def convert(self, picture: Picture) -> ArrayLike:
        """Return the picture as (height, width, channels), each channel within its stated range."""
        raise NotImplementedError

    def channel(self, role: str) -> int | None:
        """Return the position of the channel that has this role, or None."""
        return next((at for at, channel in enumerate(self.channels) if channel.role == role), None)

    def intensity(self, picture: Picture) -> tuple[Array, Channel]:
        """Return the (height, width) plane that stands for lightness, and its channel."""
        at = self.channel("intensity")
        if at is None:
            raise UsageError(
                f"The colour space '{self.name}' has no intensity channel, which this extractor needs.\n"
                "Choose one that has, such as gray, hsv or lab."
            )
        return picture.to(self.spec)[..., at], self.channels[at]

    def hueless(self, planes: Array) -> Array:
        """Return a (height, width) mask of the pixels that have no hue. By default those have zero saturation."""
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
    """Return the share of the smaller of two quadrilaterals that lies in the other. Each is (4, 2), in pixels."""
    ours, theirs = (cv2.convexHull(np.array(each, np.float32)) for each in (one, other))
    return cv2.intersectConvexConvex(ours, theirs)[0] / max(min(map(cv2.contourArea, (ours, theirs))), 1)


def pixel_box(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Turn a box of shares into left, top, width and height in pixels. It is at least one pixel each way."""
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    right, bottom = round((box[0] + box[2]) * width), round((box[1] + box[3]) * height)
    return left, top, max(1, min(right, width) - left), max(1, min(bottom, height) - top)
