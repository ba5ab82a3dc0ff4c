"""The blocks of metadata that a file holds, and the cleaning of their texts."""

import re
from enum import IntEnum
from typing import NamedTuple

from cbir_core.metadata.dates import iso_date
from cbir_core.spans import Span

MAX_TEXT = 2000
OTHER, TRAILER, GAIN_MAP, VIDEO = "other metadata", "data after the picture", "an HDR gain map", "a video"
RATING = re.compile(r"(-1|[0-5])(?:\.\d+)?", re.ASCII)

_DATES = ("taken", "original", "digitized", "created", "modified")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ufeff]+")
_PLACEHOLDER = re.compile(
    r"((olympus|(konica )?minolta|samsung|sanyo|kodak|benq|leica|pentax|casio|vivitar|ge) )?"
    r"digital (still )?camera|sony dsc|samsung( csc| camera pictures)?|<(samsung|digimax|kenox|vluu) .*>"
    r"|exif_jpeg\w*|dcim([\\/]\d{3}\w+([\\/][\w.]*)?)?|default|my beautiful picture|mediatek camera application"
    r"|oplus_\d+|(?-i:dav|sdr|mde|cof|btf|rbt|bdr|ptr|edf|fbt|oznor)|smartcapture|binary comment|[?.\- ]+"
    r"|(file written by adobe photoshop|imagej=|\{\"shape\":|<\?xml|lead technologies inc|created with gimp).*",
    re.IGNORECASE | re.DOTALL,
)
"""The captions that cameras, phones and encoders write unasked."""

Texts = dict[str, list[str]]
"""Raw texts under the names of the fields, and under these:

- `make` and `model`, which give the camera
- `original`, `digitized`, `created` and `modified`, on which `taken` falls back
- `levels`, the keywords on each path through a tree
- `digest`, the MD5 of the IPTC block as it is, and `synced`, its MD5 when the XMP was last made to agree with it
"""


class Standard(IntEnum):
    CONTAINER = 0
    EXIF = 1
    IPTC = 2
    XMP = 3
    SIDECAR = 4


class Block(NamedTuple):
    standard: Standard
    texts: Texts
    source: Span | bytes = b""
    """All of the block, for `inventory`."""
    label: str = ""
    """What to call a block that follows none of the standards. Without a label, such a block is housekeeping."""


def opaque(label: str, source: Span) -> Block:
    return Block(Standard.CONTAINER, {}, source, label)


def unmarked_text(data: bytes) -> str:
    """Most programs write UTF-8 without saying so, and hardly any other text is valid as UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def cleaned(name: str, texts: list[str]) -> list[str] | None:
    """Return the values that these raw texts give, or None if they say nothing.

    An empty list says that a text is blank, which is how an editor clears it.
    """
    if name in ("caption", "rights"):
        texts = ["\n".join(map(one_line, text.splitlines())).strip() for text in texts]
    else:
        texts = list(map(one_line, texts))
    values = [text[:MAX_TEXT] for text in texts if text]
    if name in _DATES:
        return list(filter(None, map(iso_date, values))) or None
    if name == "rating":
        return [match[1] for match in map(RATING.fullmatch, values) if match] or None
    if name in ("make", "model"):
        return values or None
    is_placeholder = name == "caption" and values and _PLACEHOLDER.fullmatch(values[0])
    return values if texts and not is_placeholder else None
