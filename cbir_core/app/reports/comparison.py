"""The comparison of two files, as words and as a page."""

import os
from collections.abc import Sequence

from cbir_core import Picture
from cbir_core.app.comparing import Comparison, Pose
from cbir_core.app.reports.page import Outline, figure, grid, outlined, paragraph, side_by_side, write_page
from cbir_core.app.straightening import SIDE
from cbir_core.text import short_names

_VERDICTS = {
    "identical": "The two files have the same bytes.",
    "copy": "They are the same picture, resized or saved again.",
    "same": "They show the same design in the same colours.",
    "design": "They show the same design. The pictures cannot settle whether its colours are the same.",
    "colorway": "They show the same design in different colours.",
}
_LEAST_TURN = 3  # degrees: no photo is quite level


def names_of(comparison: Comparison) -> list[str]:
    """Return the files' names, each with as many folders as tell it from the other."""
    paths = [os.path.abspath(file.path) for file in comparison.files]
    return list(map(short_names(paths).__getitem__, paths))


def sentences(comparison: Comparison) -> list[str]:
    """Return the verdict, and then the evidence for it."""
    if (find := comparison.find) is None:
        return ["Not confirmed. Neither picture was found in the other."]
    level = find.hit.match or ""
    lines = [f"Confirmed as {level}. {_VERDICTS.get(level, '')}".strip()]
    if level != "identical":
        lines += [_posed(comparison.pose, names_of(comparison))] if comparison.pose else []
        lines += [] if find.agreement is None else [f"{find.agreement:.0%} of the detail in view agrees."]
    return lines


def _posed(pose: Pose, names: Sequence[str]) -> str:
    direction = "" if abs(pose.turned) == 180 else " clockwise" if pose.turned > 0 else " anticlockwise"
    turned = [f"turned by {abs(pose.turned)}°{direction}"] * (abs(pose.turned) >= _LEAST_TURN)
    changes = " and ".join(["mirrored"] * pose.mirrored + turned) or "neither mirrored nor turned"
    return f"Against {names[0]}, {names[1]} is {changes}."


def write_comparison(path: str, comparison: Comparison) -> None:
    files, find, names = comparison.files, comparison.find, names_of(comparison)
    cards = [
        figure(Picture(file.pixels.rgb).jpeg(SIDE), name, colors=colors)
        for file, name, colors in zip(files, names, comparison.palettes, strict=True)
    ]
    photo = ""
    if find:
        at = int(find.photo is files[1])
        if find.hit.outline:
            photo = outlined(find.photo.pixels, names[at], "", [Outline(find.hit.outline, "confirmed")])
        if find.straightened:
            seen = figure(find.straightened.jpeg(), names[at], "straightened", colors=comparison.palettes[at])
            cards = [seen, cards[1 - at]]
    body = [paragraph(" ".join(sentences(comparison))), side_by_side(photo, grid(cards, "two"))]
    write_page(path, " and ".join(names), body)
