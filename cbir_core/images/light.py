"""Colour that is stated without an ICC profile: samples to linear light, and that to sRGB."""

from collections.abc import Callable

import numpy as np

from cbir_core.arrays import Array
from cbir_core.plugin.decoder import Raster

SRGB_CICP = (1, 13)
_D65 = (0.3127, 0.329)
_SRGB: tuple[float, ...] = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_NTSC = (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# ITU-T H.273, table 2: x and y of white, red, green and blue.
_PRIMARIES = {
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _NTSC,
    7: _NTSC,
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_WHITE_NITS = 203  # diffuse white in HDR, by ITU-R BT.2408
_KNEE = 0.5


def _from_srgb(signal: Array) -> Array:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _from_pq(signal: Array) -> Array:
    root = signal.clip(max=1) ** (1 / 78.84375)
    return 10_000 / _WHITE_NITS * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _from_hlg(signal: Array) -> Array:
    """As BT.2100's display of 1,000 nits shows it."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 / _WHITE_NITS * scene * (scene @ np.array([0.2627, 0.678, 0.0593], np.float32))[..., None] ** 0.2


# Table 3. The curves of SDR video count as sRGB's.
_TRANSFERS: dict[int, Callable[[Array], Array]] = {
    4: lambda signal: signal**2.2,
    5: lambda signal: signal**2.8,
    8: lambda signal: signal,
    16: _from_pq,
    17: lambda signal: signal**2.6 * (52.37 / 48),
    18: _from_hlg,
}


def is_stated(raster: Raster) -> bool:
    """Whether its colour is for this module to convert."""
    if raster.cicp:
        return raster.cicp[0] in _PRIMARIES or raster.cicp[1] in _TRANSFERS
    return bool(raster.gamma and not raster.icc)


def to_srgb(signal: Array, raster: Raster) -> Array:
    """(height, width, 3) float32 samples, with 1 as the full value, to sRGB from 0 to 1."""
    signal = signal.clip(0)
    light = _TRANSFERS.get(raster.cicp[1], _from_srgb)(signal) if raster.cicp else signal ** (raster.gamma or 1)
    brighter_than_white = raster.cicp and (raster.cicp[1] in (16, 18) or light.max() > 1)
    light = light @ primaries_of(raster).T
    light = (_tone_mapped(light) if brighter_than_white else light).clip(0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def primaries_of(raster: Raster) -> Array:
    """(3, 3): from the linear RGB that it states to linear sRGB."""
    chromaticities = _PRIMARIES.get(raster.cicp[0], _SRGB) if raster.cicp else raster.chromaticities or _SRGB
    try:
        return np.linalg.solve(_to_cones(_SRGB), _to_cones(chromaticities)).astype(np.float32)
    except np.linalg.LinAlgError:
        return np.eye(3, dtype=np.float32)  # viewers ignore impossible primaries too


def _to_cones(chromaticities: tuple[float, ...]) -> Array:
    """(3, 3): linear RGB to Bradford's cone responses, over those of its own white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    cones = _BRADFORD @ np.array([x, y, 1 - x - y])
    white, primaries = cones[:, 0], cones[:, 1:]
    return primaries * np.linalg.solve(primaries, white) / white[:, None]


def _tone_mapped(light: Array) -> Array:
    """Return the light with what is above the knee rolled off, so that the picture's peak becomes white.

    It is Reinhard's x (1 + x / w²) / (1 + x) on each pixel's largest channel, which keeps hues, and changes nothing in
    a picture that is no brighter than white.
    """
    largest = np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]).clip(_KNEE)
    over = (largest - _KNEE) / (1 - _KNEE)
    peak = max(float(np.percentile(over, 99)), 1)
    return light * ((_KNEE + (1 - _KNEE) * over * (1 + over / peak**2) / (1 + over)) / largest)[..., None]
