"""sRGB, and the spaces that are plain arithmetic on it."""

import cv2
import numpy as np

from cbir_core import Array, Channel, ColorSpace, Picture

_HUE = Channel("H", 0, 360, "hue")
_SATURATION = Channel("S", 0, 1, "saturation")


def _unit(picture: Picture) -> Array:
    return np.divide(picture.rgb, 255, dtype=np.float32)


class Gray(ColorSpace):
    """Luma: 0.299 R + 0.587 G + 0.114 B."""

    name = "gray"
    channels = (Channel("Y", 0, 255, "intensity"),)

    def convert(self, picture: Picture) -> Array:
        return cv2.cvtColor(picture.rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)


class Rgb(ColorSpace):
    """Red, green and blue, from 0 to 255."""

    name = "rgb"
    channels = (Channel("R", 0, 255), Channel("G", 0, 255), Channel("B", 0, 255))

    def convert(self, picture: Picture) -> Array:
        return picture.rgb

    def intensity(self, picture: Picture) -> tuple[Array, Channel]:
        return picture.space("gray").intensity(picture)


class Hsv(ColorSpace):
    """Hue, saturation and value."""

    name = "hsv"
    channels = (_HUE, _SATURATION, Channel("V", 0, 1, "intensity"))

    def convert(self, picture: Picture) -> Array:
        # On 0–255 the epsilon that OpenCV adds to its divisors is lost in rounding.
        hsv: Array = cv2.cvtColor(picture.rgb.astype(np.float32), cv2.COLOR_RGB2HSV)
        hsv[..., 2] /= 255
        return hsv


class Hls(ColorSpace):
    """Hue, lightness and saturation."""

    name = "hls"
    channels = (_HUE, Channel("L", 0, 1, "intensity"), _SATURATION)

    def convert(self, picture: Picture) -> Array:
        return cv2.cvtColor(_unit(picture), cv2.COLOR_RGB2HLS)


class Hsi(ColorSpace):
    """Hue, saturation and intensity."""

    name = "hsi"
    channels = (_HUE, _SATURATION, Channel("I", 0, 1, "intensity"))

    def convert(self, picture: Picture) -> Array:
        red, green, blue = cv2.split(picture.rgb.astype(np.float32))
        total = red + green + blue
        hue = np.degrees(np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue)) % 360
        saturation = (total - 3 * np.minimum(np.minimum(red, green), blue)) / np.maximum(total, 1)
        return np.dstack([hue, saturation, total / 765])
