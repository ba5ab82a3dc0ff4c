"""What fields are called."""

import re
import unicodedata

from cbir_core.errors import UsageError

FACTS = ("name", "folder", "format", "bytes", "width", "height", "added")
"""Of the file itself. People cannot set them."""
METADATA = ("taken", "camera", "title", "keywords", "rating", "caption", "creator", "rights")
"""From EXIF, IPTC and XMP, unless people enter something else."""
COLOR = "color"
"""The names of the picture's main colours, unless people enter something else."""
REFUSED = "refused "
"""Before a field's name, this makes the name of the list of its refused suggestions. No typed name has a space."""
EXPORTED = "exported entries"
"""The hidden field that notes which entries an image's sidecar was last seen to hold."""
_LONGEST_NAME = 100
_ACCENTS = re.compile("[\u0300-\u036f]")  # not every mark: those of Japanese and Hindi make other letters
_BARRED_AND_JOINED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})


def fold(text: str) -> str:
    """Return `text` in a form that is equal for all texts that differ only in letter case or Unicode form."""
    return (
        text.lower()
        if text.isascii()
        else unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    )


def unaccented(folded: str) -> str:
    """Return a folded text as it is typed on a keyboard without accents: müller as muller."""
    if folded.isascii():
        return folded
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", folded))
    return unicodedata.normalize("NFC", bare).translate(_BARRED_AND_JOINED)


def field_name(text: str) -> str:
    """Return `text`, such as a column's heading, as the name of a field: "Price (per m)" gives "price_per_m".

    Raises:
        UsageError: If the name would be empty, or longer than 100 characters.
    """
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in fold(text))
    name = re.sub(" +", "_", kept.strip())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise UsageError(f"A field's name needs from 1 to {_LONGEST_NAME} letters or digits, unlike '{text[:200]}'.")
    return name


def settable_name(text: str) -> str:
    """Return the name of a field that people may set."""
    if (name := field_name(text)) in FACTS:
        raise UsageError(f"'{name}' is a fact of the file, and cannot be set.\nChoose another name.")
    return name
