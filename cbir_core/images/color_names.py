"""Names colours, in some thirty words of the textile trade."""

import colorsys
import math
from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

from cbir_core.arrays import Array
from cbir_core.images.palettes import parse_colors
from cbir_core.plugin.extractor import Palette

_LEAST_SHARE, _MOST_COLORS = 0.13, 3
_SAME_INK = 9.0  # ΔE, with lightness halved: light and weave spread one ink over several colours of a palette
_ANY = 0, 360


class _Shade(NamedTuple):
    name: str
    family: str | None
    hue: tuple[int, int]
    """HSV's, in degrees, which follows people's words better than CIELAB's. The range may pass through 0."""
    lightness: tuple[int, int] = _ANY
    chroma: tuple[int, int] = _ANY
    """This and the lightness are CIELAB's."""


# A colour has the name of the first row whose ranges hold it.
_SHADES = (
    _Shade("black", None, _ANY, (0, 6), (0, 20)),
    _Shade("black", None, _ANY, (0, 18), (0, 7)),
    _Shade("charcoal", None, _ANY, (0, 40), (0, 7)),
    _Shade("white", None, _ANY, (87, 101), (0, 5)),
    _Shade("white", None, (70, 360), (92, 101), (0, 8)),
    _Shade("grey", None, _ANY, _ANY, (0, 4)),
    _Shade("grey", None, (22, 160), _ANY, (0, 6)),
    _Shade("grey", None, (235, 300), _ANY, (0, 8)),
    _Shade("peach", "orange", (12, 32), (74, 101), (20, 45)),
    _Shade("cream", None, (22, 72), (85, 101), (0, 24)),
    _Shade("beige", None, (22, 52), (66, 101), (0, 27)),
    _Shade("beige", None, (22, 64), (66, 101), (0, 13)),
    _Shade("taupe", None, (5, 58), (42, 72), (0, 14)),
    _Shade("brown", None, (12, 48), (0, 52), (0, 36)),
    _Shade("brown", None, (24, 48), (0, 48)),
    _Shade("tan", None, (22, 40), (0, 76), (0, 40)),
    _Shade("tan", None, (26, 35), (0, 66), (0, 50)),
    _Shade("rust", "orange", (9, 26), (30, 58), (0, 72)),
    _Shade("mustard", "yellow", (35, 60), (52, 76), (24, 72)),
    _Shade("blush", "pink", (320, 22), (70, 101), (0, 23)),
    _Shade("orange", None, (13, 41)),
    _Shade("olive", "green", (41, 88), (0, 58)),
    _Shade("olive", "green", (41, 72), (0, 64), (18, 360)),
    _Shade("mint", "green", (100, 168), (78, 101), (0, 35)),
    _Shade("sage", "green", (41, 165), (48, 101), (0, 24)),
    _Shade("yellow", None, (41, 66)),
    _Shade("forest", "green", (66, 168), (0, 35)),
    _Shade("green", None, (66, 168)),
    _Shade("aqua", None, (168, 192), (68, 101)),
    _Shade("teal", None, (168, 197), (0, 68)),
    _Shade("navy", "blue", (192, 255), (0, 32)),
    _Shade("sky", "blue", (192, 238), (68, 101)),
    _Shade("lilac", "purple", (238, 322), (55, 101), (0, 42)),
    _Shade("blue", None, (192, 252)),
    _Shade("plum", "purple", (252, 337), (0, 42), (0, 40)),
    _Shade("fuchsia", "pink", (298, 342), (38, 64), (55, 360)),
    _Shade("purple", None, (252, 315), (0, 62)),
    _Shade("burgundy", "red", (315, 13), (0, 33), (0, 62)),
    _Shade("pink", None, _ANY, (58, 101)),
    _Shade("pink", None, _ANY, (44, 101), (0, 36)),
    _Shade("red", None, _ANY),
)
COLOR_FAMILIES = {each.name: each.family for each in _SHADES}
"""Every name of a colour, with the name of its family if it is a shade of one."""


def color_names(palette: Palette) -> tuple[str, ...]:
    """Return the names of a palette's main colours: up to three shades, the largest first, and then their families.

    A navy cloth with cream flowers is navy, cream and blue.
    """
    shares: Counter[tuple[str, str | None]] = Counter()
    for rgb, lab, share in _inks(palette):
        shares[_shade(rgb, lab)[:2]] += share  # type: ignore[assignment]
    ranked = shares.most_common(_MOST_COLORS)
    shades, families = zip(*([each for each, share in ranked if share >= _LEAST_SHARE] or [ranked[0][0]]), strict=True)
    return tuple(dict.fromkeys(filter(None, (*shades, *families))))


def nearest_name(typed: str) -> str:
    """Return our name for a colour that someone has typed, such as burgundy for wine."""
    return color_names(parse_colors(typed))[0]


def _inks(palette: Palette) -> list[tuple[list[float], list[float], float]]:
    """Merge each colour into the first larger one that is near. Returns each mean's sRGB, CIELAB and share."""
    rgb, shares = np.array([color for color, _ in palette], np.float32) / 255, np.array([each for _, each in palette])
    places, inks = (_lab(rgb) * [0.5, 1, 1]).tolist(), list[int]()
    for at, place in enumerate(places):
        inks.append(next((ink for ink in inks if math.dist(places[ink], place) < _SAME_INK), at))
    members = (np.array(sorted(set(inks)))[:, None] == inks) * shares
    means = members @ rgb / members.sum(axis=1, keepdims=True)
    return list(zip(means.tolist(), _lab(means).tolist(), members.sum(axis=1).tolist(), strict=True))


def _lab(rgb: Array) -> Array:
    return cv2.cvtColor(rgb[None].astype(np.float32), cv2.COLOR_RGB2Lab)[0]


def _shade(rgb: list[float], lab: list[float]) -> _Shade:
    hue, lightness, chroma = 360 * colorsys.rgb_to_hsv(*rgb)[0] % 360, lab[0], math.hypot(*lab[1:])
    return next(
        each
        for each in _SHADES
        if each.chroma[0] <= chroma < each.chroma[1]
        and each.lightness[0] <= lightness < each.lightness[1]
        and (hue - each.hue[0]) % 360 < ((each.hue[1] - each.hue[0]) % 360 or 360)
    )
