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
    """Upright 8-bit sRGB, read-only. It caches its resizes and colour conversions."""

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
        """The picture scaled up or down to this long side."""
        if long_side == max(self.width, self.height):
            return self
        if long_side not in self._resized:
            self._resized[long_side] = self.derive(resize(self.rgb, long_side))
        return self._resized[long_side]

    def shrunk(self, long_side: int) -> Picture:
        """Like `resized`, but never larger than it is."""
        return self.resized(min(long_side, max(self.width, self.height)))

    def crop(self, box: Box) -> Picture:
        left, top, width, height = pixel_box(box, self.width, self.height)
        return self.derive(self.rgb[top : top + height, left : left + width])

    def derive(self, rgb: Array) -> Picture:
        """Other pixels under the same plugins."""
        picture = Picture(rgb, self._registry)
        picture.spaces_used = self.spaces_used
        return picture

    def space(self, name: str) -> ColorSpace:
        """A colour space, for its channels' ranges and roles."""
        if name not in self.spaces_used:
            self.spaces_used[name] = ColorSpace.installed(self._registry or load_registry(), name)
        return self.spaces_used[name]

    def to(self, name: str) -> Array:
        """Read-only float32 planes, height × width × channels."""
        if name not in self._planes:
            space = self.space(name)
            planes = np.atleast_3d(np.asarray(space.convert(self), np.float32)).view()
            if planes.shape != (self.height, self.width, len(space.channels)):
                raise PluginError(f"The colour space '{name}' returned planes of shape {planes.shape}.")
            planes.flags.writeable = False
            self._planes[name] = planes
        return self._planes[name]

    def shared(self, compute: Callable[[Picture], Result]) -> Result:
        """`compute(picture)`, done once however many extractors ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def jpeg(self, long_side: int = THUMBNAIL_SIZE, quality: int = 80) -> bytes:
        """A JPEG with no metadata, at most this large."""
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
    _kind = "color_spaces"
    channels: ClassVar[tuple[Channel, ...]]

    def convert(self, picture: Picture) -> ArrayLike:
        """The picture as height × width × channels."""
        raise NotImplementedError

    def channel(self, role: str) -> int | None:
        """The position of the channel with this role, if there is one."""
        return next((at for at, channel in enumerate(self.channels) if channel.role == role), None)

    def intensity(self, picture: Picture) -> tuple[Array, Channel]:
        """The plane that stands for lightness."""
        at = self.channel("intensity")
        if at is None:
            raise UsageError(
                f"The colour space '{self.name}' has no intensity channel, which this extractor needs.\n"
                "Choose one that has, such as gray, hsv or lab."
            )
        return picture.to(self.spec)[..., at], self.channels[at]

    def hueless(self, planes: Array) -> Array:
        """Where the hue means nothing: by default, where saturation is zero."""
        at = self.channel("saturation")
        return np.zeros(planes.shape[:2], bool) if at is None else planes[..., at] <= self.channels[at].low


def from_jpeg(jpeg: bytes) -> Array:
    """The RGB pixels of what `Picture.jpeg` made."""
    return cv2.cvtColor(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def resize(pixels: Array, long_side: int) -> Array:
    """Shrinks in linear steps of at most a half: as smooth as INTER_AREA, and four times as fast."""
    height, width = pixels.shape[:2]
    scale = long_side / max(width, height)
    across, down = max(1, round(width * scale)), max(1, round(height * scale))
    if scale >= 1:
        return cv2.resize(pixels, (across, down), interpolation=cv2.INTER_CUBIC)
    for halvings in reversed(range(math.ceil(-math.log2(scale)))):
        pixels = cv2.resize(pixels, (across << halvings, down << halvings))
    return pixels


def pixel_box(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """A box of shares as left, top, width and height in pixels: at least one each way."""
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    right, bottom = round((box[0] + box[2]) * width), round((box[1] + box[3]) * height)
    return left, top, max(1, min(right, width) - left), max(1, min(bottom, height) - top)
