"""A change of the catalog's history, in words."""

from cbir_core import Change
from cbir_core.text import count

_WORDS = {
    "set": "set fields",
    "import": "imported a table",
    "accept": "accepted suggestions",
    "refuse": "refused suggestions",
    "mark": "remembered marks",
    "unmark": "forgot marks",
    "remove": "removed images",
    "prune": "pruned missing images",
    "tidy": "tidied copies away",
    "inherit": "passed entries on to copies",
    "relink": "merged a moved folder",
}


def in_words(change: Change) -> str:
    """Return a phrase such as "set fields: code of 3 images"."""
    what = f"undid change {change.undoes}" if change.undoes else _WORDS.get(change.action, change.action)
    details = [
        ", ".join(change.fields) * (change.action in ("set", "import", "accept", "inherit")),
        count(change.images, "image") if change.images else "",
    ]
    return f"{what}: {' of '.join(filter(None, details))}" if any(details) else what
