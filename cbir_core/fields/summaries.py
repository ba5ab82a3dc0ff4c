"""What kind each field is, how many images have it, and its commonest values."""

from collections.abc import Collection
from typing import Any

import numpy as np

from cbir_core.arrays import Array, blocks
from cbir_core.collection.images import Images
from cbir_core.fields.facts import DERIVED, fact
from cbir_core.fields.names import fold
from cbir_core.fields.table import FieldTable
from cbir_core.fields.values import Values, all_names, kind_of
from cbir_core.store.store import Store


def summaries(store: Store, rows: Array, names: Collection[str] | None, commonest: int) -> list[dict[str, Any]]:
    """Of the named fields, or of all, that any of these images has; each with so many of its values."""
    table, found = FieldTable.of(store), []
    held = (name for name in all_names(store) if name in DERIVED or name in table.names())
    for name in (name for name in held if names is None or name in names):
        sources = ["file"] * (name in DERIVED or name in table.names("file"))
        sources += ["entered"] * (name in table.names("entered"))
        if name in DERIVED:
            summary = _of_fact(Images.of(store), name, rows, commonest)
        else:
            summary = store.derive(Values, name).summary(rows, commonest)
        found.append(summary | {"multiple": table.is_multiple(name), "sources": sources})
    return [each for each in found if each["images"]]


def _of_fact(images: Images, name: str, rows: Array, shown: int) -> dict[str, Any]:
    """Counted by hashes, since millions of distinct names would not fit in memory."""
    hashes, kinds = np.empty(len(rows), np.int64), set()
    for block in blocks(len(rows), 65_536):
        texts = fact(images, name, rows[block])
        known = {text: hash(fold(text)) for text in set(texts) if text}
        hashes[block] = [known.get(text, 0) for text in texts]
        if known and "text" not in kinds:
            kinds.add(kind_of(known))
    rows, hashes = rows[hashes != 0], hashes[hashes != 0]
    firsts, counts = np.unique(hashes, return_index=True, return_counts=True)[1:]
    top = np.lexsort((firsts, -counts))[:shown]
    values = zip(fact(images, name, rows[firsts[top]]), counts[top].tolist(), strict=True)
    return {
        "name": name,
        "kind": kinds.pop() if len(kinds) == 1 else "text",
        "images": len(rows),
        "distinct": len(counts),
        "commonest": [{"value": value, "images": count} for value, count in values],
    }
