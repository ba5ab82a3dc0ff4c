"""What fields are called."""

import re
import unicodedata

from cbir_core.errors import UsageError

FACTS = ("name", "folder", "format", "bytes", "width", "height", "added")
"""Of the file itself. People cannot set them."""
METADATA = ("taken", "camera", "title", "keywords", "rating")
"""From EXIF, IPTC and XMP, unless people enter something else."""
_LONGEST_NAME = 100


def fold(text: str) -> str:
    """The same for texts that differ only in letter case or Unicode form."""
    return (
        text.lower()
        if text.isascii()
        else unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", text).casefold())
    )


def field_name(text: str) -> str:
    """A heading as a name that can be typed in a filter: "Price (per m)" is price_per_m."""
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in fold(text))
    name = re.sub(" +", "_", kept.strip())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise UsageError(f"A field's name needs from 1 to {_LONGEST_NAME} letters or digits, unlike '{text[:200]}'.")
    return name
