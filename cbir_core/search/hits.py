"""What a search returns."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from cbir_core.arrays import Array
from cbir_core.collection.features import Status
from cbir_core.collection.images import Images
from cbir_core.errors import CbirError
from cbir_core.images.decode import Region
from cbir_core.images.picture import pixel_box
from cbir_core.index.index import Index
from cbir_core.plugin.base import Extractor


class Color(NamedTuple):
    hex: str
    share: float


class Hit:
    __slots__ = ("_name", "_palette", "_root", "box", "distance", "id")

    def __init__(self, id: int, distance: float, root: str, name: bytes) -> None:
        self.id, self.distance, self._root, self._name = id, distance, root, name
        self.box: Region | None = None
        """In a tiled scheme, the best tile: left, top, width and height in the upright original's pixels."""
        self._palette: tuple[Extractor, Array] | None = None

    @property
    def path(self) -> Path | str:
        """The absolute path, or the name that a vector was added under."""
        return Path(self._text) if self._root else self._text

    @property
    def _text(self) -> str:
        return self._root + os.fsdecode(self._name)

    @property
    def colors(self) -> list[Color]:
        """Dominant colours, largest first, if the scheme records them."""
        palette = self._palette[0].to_palette(self._palette[1]) if self._palette else ()
        return [Color("#{:02x}{:02x}{:02x}".format(*rgb), round(share, 3)) for rgb, share in palette]

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = {"path": self._text, "distance": self.distance, "id": self.id}
        if self.box:
            record["box"] = list(self.box)
        if self._palette:
            record["colors"] = [color._asdict() for color in self.colors]
        return record

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash((self._text, self.distance))

    def __repr__(self) -> str:
        return f"Hit({self._text!r}, distance={self.distance:.4f})"


class Hits(list[Hit]):
    """Nearest first."""

    compared = 0
    """How many vectors had their full distance computed."""
    uncovered = 0
    """How many images the scheme has no vectors for yet."""
    remembered = 0
    """How many saved marks shaped this search."""

    def to_json(self) -> dict[str, Any]:
        counts = {"compared": self.compared, "uncovered": self.uncovered, "remembered": self.remembered}
        return {"hits": [hit.to_json() for hit in self]} | counts


class Ranking(NamedTuple):
    """Hits as arrays, for callers that want many and need no paths."""

    rows: Array
    ids: Array
    distances: Array
    compared: int
    remembered: int


def describe_hits(index: Index, ranking: Ranking) -> Hits:
    images, ids = Images.of(index.store), ranking.ids
    hits = Hits(map(Hit, ids.tolist(), ranking.distances.tolist(), *images.locations(ids)))
    hits.compared, hits.uncovered, hits.remembered = ranking.compared, index.uncovered, ranking.remembered
    if index.tiles > 1:
        for hit, row, size in zip(hits, ranking.rows.tolist(), images.get("size", ids).tolist(), strict=True):
            hit.box = pixel_box(index.boxes[row % index.tiles], *size)
    if source := _palette_source(index):
        feature = index.features[source[0]]
        done = (feature.status[ids] == Status.DONE.value).nonzero()[0]  # numpy is slow to convert an enum
        for at, tiles in zip(done.tolist(), feature.vectors[ids[done]], strict=True):
            hits[at]._palette = source[1], tiles[0]
    return hits


def _palette_source(index: Index) -> tuple[str, Extractor] | None:
    key = _palette_source, index.name
    if key not in index.store.derived:
        index.store.derived[key] = next(iter(capable(index, "to_palette").items()), None)
    return index.store.derived[key]


def capable(index: Index, method: str) -> dict[str, Extractor]:
    """The scheme's features whose extractors are installed and have this optional method."""
    found = {}
    for name, feature in index.features.items():
        try:
            extractor = index.registry.make("extractors", feature.spec)
        except CbirError:
            continue
        if extractor.can(method):
            found[name] = extractor
    return found
