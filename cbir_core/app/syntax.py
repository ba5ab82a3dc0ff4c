"""Reads the weights and the region of a search, as commands and requests spell them."""

import os
import re
from collections.abc import Sequence

from cbir_core import Region, UsageError

_ASSIGNMENT = re.compile(r"([^=/\\]+?)([+-]?=)(.*)", re.DOTALL)


def parse_weights(text: str) -> dict[str, float]:
    """Read a text such as `color=3,texture=1`."""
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


def parse_assignments(words: Sequence[str]) -> tuple[list[str], dict[str, dict[str, list[str]]]]:
    """Return the words that name images, and for each of =, += and -= the values that the others give each field."""
    paths: list[str] = []
    given: dict[str, dict[str, list[str]]] = {"=": {}, "+=": {}, "-=": {}}
    for word in words:
        if (parts := _ASSIGNMENT.fullmatch(word)) and not os.path.lexists(word):
            given[parts[2]].setdefault(parts[1], []).append(parts[3])
        else:
            paths.append(word)
    return paths, given
