"""Palettes: as people type them, with the names of CSS and of the textile trade; and as a picture has them."""

import math
import re
from collections.abc import Mapping

import numpy as np

from cbir_core.arrays import Array
from cbir_core.errors import UsageError
from cbir_core.plugin.extractor import Extractor, Palette
from cbir_core.plugin.picture import Picture
from cbir_core.plugin.registry import Registry
from cbir_core.plugin.surround import is_solid, surround

PALETTE = "palette"
"""The extractor that finds a picture's dominant colours."""

# No standard fixes these, so they are typical values. Catalogs keep remembered marks under a digest of these values,
# so never edit one here. To improve a colour, override it in _CLOTH_COLORS.
TRADE_COLORS = {
    "amber": 0xE0A020, "apricot": 0xF4B183, "aubergine": 0x4B2A45, "berry": 0x8E2F57, "biscuit": 0xDDC5A2,
    "blush": 0xEFC3BE, "bone": 0xE3DAC9, "bordeaux": 0x5F1D2B, "brass": 0xB5A148, "brick": 0x9E4333, "bronze": 0xA8743A,
    "burgundy": 0x741B32, "burntorange": 0xC1561B, "butter": 0xF6E6A5, "camel": 0xC19A6B, "caramel": 0xB97A3E,
    "celadon": 0xB1D1B8, "cerise": 0xD6336C, "champagne": 0xF1E1C6, "charcoal": 0x3B4045, "cherry": 0xB3162F,
    "chestnut": 0x7E4430, "claret": 0x7A1F38, "clay": 0xB66E52, "cobalt": 0x1349AB, "coffee": 0x6B4C37,
    "cognac": 0x9A4F22, "copper": 0xB87138, "cornflower": 0x6D93DE, "cream": 0xF7F0D8, "denim": 0x3D5F8C,
    "duckegg": 0xBFD8D2, "dustypink": 0xD1A0A0, "dustyrose": 0xC58A8C, "ebony": 0x262422, "ecru": 0xE4DAC2,
    "eggshell": 0xF0EAD8, "emerald": 0x12875A, "fawn": 0xC9A882, "forest": 0x24492F, "graphite": 0x45474A,
    "greige": 0xBEB5A7, "heather": 0xA393B0, "ink": 0x1B2440, "jade": 0x2F9E77, "lemon": 0xF7E454, "lilac": 0xC5A6D0,
    "mauve": 0xA77F9E, "midnight": 0x161D3F, "mint": 0xB4E3C8, "mocha": 0x8F705A, "moss": 0x6F7A43,
    "mushroom": 0xB5A595, "mustard": 0xD4A72C, "nude": 0xE3BFA4, "oatmeal": 0xDCD0BA, "ochre": 0xC88A2A,
    "offwhite": 0xF6F3EA, "oxblood": 0x591A1E, "peach": 0xF8C3A1, "peacock": 0x0F6478, "periwinkle": 0xA3ABE0,
    "petrol": 0x17566A, "pewter": 0x8E9294, "pistachio": 0xAECB8C, "putty": 0xCBBFA8, "raspberry": 0xB82553,
    "rose": 0xE08C9C, "ruby": 0xA0142F, "rust": 0xAE4A22, "saffron": 0xF0B32A, "sage": 0x9CAA88, "sand": 0xD8C39A,
    "sapphire": 0x17479E, "scarlet": 0xE02416, "seafoam": 0xA6DAC5, "sepia": 0x6E4A28, "sky": 0x9CC4E4,
    "slate": 0x5F6F7E, "stone": 0xB3AB9B, "taupe": 0x9A8978, "terracotta": 0xC4633F, "umber": 0x66482F,
    "vermilion": 0xE0422A, "wine": 0x6B2437,
}  # fmt: skip
# CSS's values for these are a screen's, such as a red that no ink reaches, or are misnomers: its brown is a red.
_CLOTH_COLORS = TRADE_COLORS | {
    "aqua": 0x8FCFCF, "beige": 0xD4C2A6, "blue": 0x3D66A8, "brown": 0x6A4B31, "chocolate": 0x4D3020,
    "fuchsia": 0xC1297B, "gold": 0xC9A53C, "green": 0x4A8A48, "indigo": 0x2B3566, "khaki": 0xB39C73, "navy": 0x222E58,
    "olive": 0x666A30, "orange": 0xE07F2E, "pink": 0xE09AAC, "plum": 0x62405A, "purple": 0x6A3D8A, "red": 0xB5282E,
    "tan": 0xB8905F, "violet": 0x7F56B0, "yellow": 0xECD050,
}  # fmt: skip


def palette_of(rgb: Array, registry: Registry) -> Palette:
    """Return the dominant colours of a picture as a list of ((red, green, blue), share), with the largest share first.

    Args:
        rgb: The picture, as (height, width, 3) uint8 sRGB. The colours are from 0 to 255 too.
        registry: A registry that has the extractor `palette`, which finds the colours.

    Raises:
        UsageError: The array has another shape or type, or that extractor is not installed.
    """
    extractor = Extractor.installed(registry, PALETTE)
    return extractor.to_palette(np.asarray(extractor.extract(Picture(rgb, registry))))


def content_of(rgb: Array) -> Array:
    """Return a cut-out's pixels without its plain surround, as (n, 1, 3). Any other picture comes back itself."""
    content = ~surround(rgb)
    return rgb[content][:, None] if not content.all() and is_solid(content) else rgb


def parse_colors(text: str, names: Mapping[str, int] = _CLOTH_COLORS) -> Palette:
    """Read a text such as `navy:70,#c9a227:30`. `names` maps names to 0xRRGGBB, and CSS supplies any that it lacks."""
    items = [item.partition(":") for item in text.split(",") if item.strip()]
    if not items:
        raise UsageError("--colors needs at least one colour, such as 'navy:70,#c9a227:30'.")
    # Colours without a share divide what is left of 100.
    given = [_share(share) if colon else None for _, colon, share in items]
    stated = [share for share in given if share is not None]
    whole = 1 if stated and max(stated) < 1 else 100
    if None in given and sum(stated) >= whole:
        raise UsageError(f"The shares in '{text}' leave nothing for the colours that have none.")
    shares = [(whole - sum(stated)) / given.count(None) if share is None else share for share in given]
    return [(_color(name, names), share / sum(shares)) for (name, _, _), share in zip(items, shares, strict=True)]


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%"))
    except ValueError:
        share = math.nan
    if not 0 < share < 1e9:
        raise UsageError(f"A colour's share must be a number above 0, not '{text}'.")
    return share


def _color(text: str, names: Mapping[str, int]) -> tuple[int, int, int]:
    import difflib

    from PIL import ImageColor

    name = re.sub(r"[\s_-]", "", text.lower())
    if re.fullmatch(r"#?([0-9a-f]{3}){1,2}", name):
        name = "#" + name.removeprefix("#")
    elif name in names:
        name = f"#{names[name]:06x}"
    elif name not in ImageColor.colormap:
        nearest = difflib.get_close_matches(name, [*ImageColor.colormap, *names], 1)
        guess = "".join(f" Did you mean '{near}'?" for near in nearest)
        raise UsageError(f"Unknown colour '{text.strip()}': use a name, or hex such as #c9a227.{guess}")
    red, green, blue, *_ = ImageColor.getrgb(name)
    return red, green, blue
