"""Names groups of look-alikes by their colours and their commonest values."""

from collections import Counter
from collections.abc import Container, Sequence

from cbir_core import COLOR, COLOR_FAMILIES, FACTS, Catalog, Cluster, Fields

SAMPLE = 16
"""So many representatives of a cluster are enough to name it."""
_UNTELLING = {*FACTS, "taken", "camera", "rating", "board", "stack"} - {"folder"}
_MOST_COLORS = _MOST_VALUES = 2
_USUAL, _EVERYWHERE = 0.5, 0.9
_LONGEST_VALUE = 40
_BASELINE = 200


def group_names(catalog: Catalog, clusters: Sequence[Cluster], only: Container[str] | None = None) -> list[str]:
    """Return for each cluster a name such as "Navy and cream · floral", or "" if its images share nothing.

    If `only` is given, no other field has a part in it.
    """
    names = [name for name in catalog.field_names() if name not in _UNTELLING and (only is None or name in only)]
    ids = catalog.ids()
    samples = [*(each.images for each in clusters), ids[:: 1 + len(ids) // _BASELINE]]
    found = iter(catalog.fields([id for each in samples for id in each], names))
    *groups, baseline = ([next(found) for _ in each] for each in samples)
    *counts, overall = (
        Counter(value for fields in group for value in _values(fields)) for group in (*groups, baseline)
    )
    least = _EVERYWHERE * len(baseline)  # what nearly every image has tells no group from another
    telling = [
        [value for value, count in own.most_common() if count >= _USUAL * len(group) and overall[value] < least]
        for group, own in zip(groups, counts, strict=True)
    ]
    return [
        " · ".join(filter(None, [_colors(group), ", ".join(values[:_MOST_VALUES])]))
        for group, values in zip(groups, telling, strict=True)
    ]


def _colors(group: list[Fields]) -> str:
    """Name the colours that half of the images have. A family such as blue gives way to one of its shades."""
    counts = Counter(name for fields in group for name in _texts(fields.get(COLOR, [])))
    usual = [name for name, count in counts.most_common() if count >= _USUAL * len(group)]
    chosen = [name for name in usual if name not in map(COLOR_FAMILIES.get, usual)][:_MOST_COLORS]
    return " and ".join(chosen).capitalize() or "Many colours" * bool(counts)


def _values(fields: Fields) -> list[str]:
    """What people entered comes before the folder. Numbers, such as prices, make no name."""
    texts = [text for name, value in fields.items() if name not in (COLOR, "folder") for text in _texts(value)]
    texts.append(str(fields.get("folder", "")).rpartition("/")[2])
    return [text for text in dict.fromkeys(texts) if len(text) <= _LONGEST_VALUE and any(map(str.isalpha, text))]


def _texts(value: object) -> list[str]:
    return value if isinstance(value, list) else [str(value)]
