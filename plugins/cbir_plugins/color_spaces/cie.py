"""CIE spaces from sRGB under D65.

OpenCV's own Lab and Luv interpolate a table, which is off by up to half a unit and slow to build.
"""

import cv2
import numpy as np

from cbir_core import Array, Channel, ColorSpace, Picture

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_WHITE = _XYZ.sum(axis=1)
_LAB = np.array([[0, 116, 0, -16], [500, -500, 0, 0], [0, 200, -200, 0]], np.float32)
_KNEE = (6 / 29) ** 3


def _compress(ratio: Array) -> Array:
    """CIE's f: a cube root, which becomes its own tangent below the knee."""
    return np.cbrt(np.maximum(ratio, _KNEE)) + np.minimum(ratio - _KNEE, 0) * (841 / 108)


def lab(rgb: Array) -> Array:
    """Height × width × 3 of uint8 sRGB as float32 L*a*b*."""
    return cv2.transform(_compress(cv2.transform(cv2.LUT(rgb, _LINEAR), _XYZ / _WHITE[:, None])), _LAB)


class Lab(ColorSpace):
    """CIE L*a*b*."""

    name = "lab"
    channels = (Channel("L", 0, 100, "intensity"), Channel("a", -128, 128), Channel("b", -128, 128))

    def convert(self, picture: Picture) -> Array:
        return lab(picture.rgb)


class Luv(ColorSpace):
    """CIE L*u*v*."""

    name = "luv"
    channels = (Channel("L", 0, 100, "intensity"), Channel("u", -84, 176), Channel("v", -135, 108))

    def convert(self, picture: Picture) -> Array:
        x, y, z = cv2.split(cv2.transform(cv2.LUT(picture.rgb, _LINEAR), _XYZ))
        lightness = np.maximum(116 * _compress(y) - 16, 0)
        total, white_total = np.maximum(x + 15 * y + 3 * z, 1e-12), _WHITE @ (1, 15, 3)
        u = 13 * lightness * (4 * x / total - float(4 * _WHITE[0] / white_total))
        v = 13 * lightness * (9 * y / total - float(9 * _WHITE[1] / white_total))
        return np.dstack([lightness, u, v])


class Hvc(ColorSpace):
    """Munsell-like hue, value and chroma, from L*a*b*."""

    name = "hvc"
    channels = (Channel("H", 0, 360, "hue"), Channel("V", 0, 10, "intensity"), Channel("C", 0, 27, "saturation"))

    def convert(self, picture: Picture) -> Array:
        lightness, a, b = cv2.split(picture.to("lab"))
        chroma = np.sqrt(a * a + b * b)
        hue = np.degrees(np.arctan2(b, a))
        hue += (hue < 0) * np.float32(360)
        return cv2.merge([hue * (chroma >= 1), lightness / 10, chroma / 5])

    def hueless(self, planes: Array) -> Array:
        return planes[..., 2] < 0.2
