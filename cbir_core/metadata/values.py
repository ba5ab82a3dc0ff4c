"""Settles what the blocks of a file say into one value for each field."""

import datetime
import re
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from cbir_core.spans import Span

MAX_TEXT = 2000
MAX_KEYWORDS = 1000
OTHER, TRAILER, GAIN_MAP, VIDEO = "other metadata", "data after the picture", "an HDR gain map", "a video"

_DATE = re.compile(r"(\d{4})(?:[-:/.](\d\d?)(?:[-:/.](\d\d?)(?:[T ]+(\d\d?):(\d\d)(?::(\d\d))?)?)?)?(?!\d)", re.ASCII)
_DATE_LENGTHS = (4, 7, 10, 10, 16, 19)
_RATING = re.compile(r"(-1|[0-5])(?:\.\d+)?", re.ASCII)
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")


class Standard(IntEnum):
    """Weakest first."""

    CONTAINER = 0
    EXIF = 1
    IPTC = 2
    XMP = 3
    SIDECAR = 4


class Block(NamedTuple):
    """Raw texts under the names `taken`, `digitized`, `make`, `model`, `title`, `keywords` and `rating`."""

    standard: Standard
    texts: dict[str, list[str]]
    source: Span | bytes = b""
    """All of the block, for `inventory`."""
    label: str = ""
    """What to call a block that follows none of the standards."""


def opaque(label: str, source: Span) -> Block:
    return Block(Standard.CONTAINER, {}, source, label)


def merge(blocks: Iterable[Block]) -> dict[str, tuple[str, ...]]:
    said: dict[str, list[str]] = {}
    for block in sorted(blocks, key=lambda block: block.standard):
        for name, raw in block.texts.items():
            tidy = _date if name in ("taken", "digitized") else _rating if name == "rating" else str
            values = [value for text in raw if (value := tidy(_BLANKS.sub(" ", text).strip()[:MAX_TEXT]))]
            if tidy is _date and values and "".join(said.get(name, ())[:1]).startswith(values[0]):
                continue  # the same date, told less exactly
            # An empty title or list of keywords is how an editor clears it.
            if values or (name in ("title", "keywords") and block.standard >= Standard.XMP):
                said[name] = values
    first = {name: values[0] for name, values in said.items() if values}
    fields = {
        "taken": [first.get("taken") or first.get("digitized", "")],
        "camera": [_camera(first.get("make", ""), first.get("model", ""))],
        "title": [first.get("title", "")],
        "keywords": list(dict.fromkeys(said.get("keywords", ())))[:MAX_KEYWORDS],
        "rating": [first.get("rating", "")],
    }
    return {name: tuple(values) for name, values in fields.items() if any(values)}


def unmarked_text(data: bytes) -> str:
    """Most programs write UTF-8 without saying so, and hardly any other text is valid as UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _date(text: str) -> str:
    """As many of its parts as make a real date. Cameras write zeros or blanks for what they do not know."""
    match = _DATE.match(text)
    parts = [int(part) for part in match.groups() if part] if match else []
    for known in range(len(parts), 0, -1):
        year, month, day, hour, minute, second = parts[:known] + [1, 1, 1, 0, 0, 0][known:]
        try:
            return datetime.datetime(year, month, day, hour, minute, second).isoformat()[: _DATE_LENGTHS[known - 1]]
        except ValueError:
            continue
    return ""


def _rating(text: str) -> str:
    match = _RATING.fullmatch(text)
    return match[1] if match else ""


def _camera(make: str, model: str) -> str:
    """The model often names its maker, in fewer words: NIKON CORPORATION made the NIKON D70."""
    in_make, in_model = (re.findall(r"\w+", text.casefold()) for text in (make, model))
    repeats = in_make and in_model and (in_model[0] in in_make or in_make[0] in in_model)
    return model if repeats else f"{make} {model}".strip()
