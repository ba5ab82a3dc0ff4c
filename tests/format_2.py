"""Catalogs that the release of format 2 wrote, and the questions that are put to them both then and now."""

import json
from pathlib import Path

from format_1 import holdings

ARCHIVE = Path(__file__).parent / "data" / "format-2-catalogs.tar.xz"


def answers(catalog):
    """By question, as JSON would give them back. None needs an image file or a model."""
    entries = catalog.entries() + catalog.entries(missing=True)
    found = holdings(catalog) | {
        "fields": [{name: value for name, value in each.fields.items() if name != "added"} for each in entries],
        "cheap": catalog.ids(where=["price<33", "board=smith"]),
    }
    for scheme in catalog.schemes():
        for strategy in ("exact", "wide"):
            for id in (0, 1, 7):
                hits = catalog.search(id, 5, scheme=scheme["name"], strategy=strategy)
                found[f"{scheme['name']}, {strategy}: {id}"] = [hit.id for hit in hits]
    return json.loads(json.dumps(found))
