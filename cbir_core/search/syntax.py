"""The short texts that describe a query: weights, a region, colours."""

import math
import re

from cbir_core.errors import UsageError
from cbir_core.images.decode import Region
from cbir_core.plugin.extractor import Palette
from cbir_core.search.color_names import DESIGNERS_COLORS


def parse_weights(text: str) -> dict[str, float]:
    """`color=3,texture=1`."""
    try:
        pairs = [item.split("=") for item in text.split(",") if item.strip()]
        return {name.strip(): float(weight) for name, weight in pairs}
    except ValueError:
        raise UsageError(f"Weights are written like color=3,texture=1, not '{text}'.") from None


def parse_region(text: str) -> Region:
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(f"A region is four whole numbers, X,Y,W,H, not '{text}'.") from None
    return left, top, width, height


def parse_colors(text: str) -> Palette:
    """`navy:70,#c9a227:30`. Colours without a share divide what is left of 100."""
    items = [item.partition(":") for item in text.split(",") if item.strip()]
    if not items:
        raise UsageError("--colors needs at least one colour, such as 'navy:70,#c9a227:30'.")
    given = [_share(share) if colon else None for _, colon, share in items]
    stated = [share for share in given if share is not None]
    whole = 1 if stated and max(stated) < 1 else 100
    if None in given and sum(stated) >= whole:
        raise UsageError(f"The shares in '{text}' leave nothing for the colours that have none.")
    shares = [(whole - sum(stated)) / given.count(None) if share is None else share for share in given]
    return [(_color(name), share / sum(shares)) for (name, _, _), share in zip(items, shares, strict=True)]


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%"))
    except ValueError:
        share = math.nan
    if not 0 < share < 1e9:
        raise UsageError(f"A colour's share must be a number above 0, not '{text}'.")
    return share


def _color(text: str) -> tuple[int, int, int]:
    import difflib

    from PIL import ImageColor

    name = re.sub(r"[\s_-]", "", text.lower())
    if re.fullmatch(r"#?([0-9a-f]{3}){1,2}", name):
        name = "#" + name.removeprefix("#")
    elif name not in ImageColor.colormap:
        if name not in DESIGNERS_COLORS:
            nearest = difflib.get_close_matches(name, [*ImageColor.colormap, *DESIGNERS_COLORS], 1)
            guess = "".join(f" Did you mean '{near}'?" for near in nearest)
            raise UsageError(f"Unknown colour '{text.strip()}': use a name, or hex such as #c9a227.{guess}")
        name = f"#{DESIGNERS_COLORS[name]:06x}"
    red, green, blue, *_ = ImageColor.getrgb(name)
    return red, green, blue
