"""What a search returns."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbir_core.arrays import NO_ROWS, Array
from cbir_core.collection.entries import Details
from cbir_core.collection.features import Status
from cbir_core.collection.images import Fields, Images, Locations
from cbir_core.collection.references import Held
from cbir_core.display import Listing, Record, card, flat
from cbir_core.fields.lookup import Lookup
from cbir_core.images.decode import Region
from cbir_core.images.files import with_page
from cbir_core.index.dataset import SchemeData
from cbir_core.plugin.extractor import Extractor
from cbir_core.plugin.picture import overlap, pixel_box

_SAME_SPOT = 0.5
LEVELS = {
    "identical": "an identical file",
    "copy": "a copy",
    "same": "the same thing",
    "design": "the same design",
    "colorway": "in another colourway",
}
"""The levels of a match, closest first, with the words for each."""


def closeness(level: str | None) -> int:
    """Return a level's place in `LEVELS`. One that is not there, and None, come after all of them."""
    return list(LEVELS).index(level) if level in LEVELS else len(LEVELS)


class Color(NamedTuple):
    """One of an image's dominant colours: its `hex` code, such as "#c9a227", and its `share`, from 0 to 1."""

    hex: str
    share: float


class Hit:
    """One image that a search found. It can be passed wherever an image of the catalog is expected.

    A hit of `cbir search --json` has the keys `path`, `distance`, `id`, `page`, `match`, `likely`, `outline`, `part`
    and `fields`, then `catalog`, `box` and `colors` where they apply, and the keys of `evidence`.

    Attributes:
        id: The image's id in its catalog, which never changes.
        path: Its absolute `Path`, or the text that a vector was added under.
        page: Its page number from 1, or None unless its file has several pages.
        distance: Its distance from the query, where 0 is identical and about 1 is unrelated.
        match: The level at which it was confirmed to be what the query shows, or None for a mere look-alike.
            "identical" has the same bytes. "copy" is the same picture resized, recompressed or quarter-turned. "same"
            is the same thing in the same colours, but photographed, cropped, mirrored or edited. "design" is the same
            design where the photo cannot settle the colours. "colorway" is the same design in other colours.
        likely: Whether it is probably the thing, although nothing was confirmed. This is true only for a first hit that
            stands far clear of every other design.
        part: The four [x, y] corners of the part of the query that it answers, in the upright query's pixels, or None
            for the whole query.
        outline: For a confirmed hit, the four [x, y] corners of as much of it as is in view, in the same pixels,
            starting from its own top left. Otherwise None.
        box: Under a tiled scheme, its best tile as (left, top, width, height) in its own upright pixels. Otherwise
            None.
        colors: Its dominant colours, largest first, each with a `hex` code and a `share` from 0 to 1. The list is empty
            if the scheme has no palette.
        fields: Its fields by name, as `Catalog.fields` gives them. Those of all the hits are read when one is first
            asked for. They are empty if the image or the catalog's file has gone.
        catalog: The path of the catalog that holds it if several were searched, or else None.
        key: What names it to the `Catalog` or `Catalogs` that found it: its id, or a `Held`.
        evidence: A dict of what the re-rankers attached. A confirmed hit has `homography`, the 3 × 3 map from the
            stored picture's unit square to the query's pixels, whose determinant is negative for a mirror image; and
            `agreement`, the share of the detail in view that agrees. A hit that is the whole query has `turn`, the
            number of quarters anticlockwise that the query must turn to stand as the hit does, after mirroring if it is
            4 or more. Where the keypoints were checked, the confirmed files of one design share a number as
            `design_group`, and those of one colourway as `colorway_group`.
    """

    __slots__ = "__dict__", "__weakref__", "_at", "_shared", "distance", "id"  # a batch makes many thousands

    box: Region | None = None
    evidence: Mapping[str, Any] = {}
    likely = False
    catalog: Path | None = None
    _palette: tuple[Extractor, Array] | None = None

    def __init__(self, id: int, distance: float, at: int, shared: tuple[Locations, Details]) -> None:
        self.id = id
        self.distance = distance
        self._at = at
        self._shared = shared

    @property
    def key(self) -> int | Held:
        """What names it to the `Catalog` or `Catalogs` that found it: its id, or a `Held`."""
        return Held(self.catalog, self.id) if self.catalog else self.id

    @property
    def path(self) -> Path | str:
        """The absolute path, or the name that a vector was added under."""
        return Path(self._text) if self._shared[0].is_file(self._at) else self._text

    @property
    def page(self) -> int | None:
        """Its number from 1, if it is one of several pages of its file."""
        return self._shared[0].page(self._at)

    @property
    def _text(self) -> str:
        return self._shared[0].text(self._at)

    @property
    def colors(self) -> list[Color]:
        """Dominant colours, largest first, if the scheme records them."""
        palette = self._palette[0].to_palette(self._palette[1]) if self._palette else ()
        return [Color("#{:02x}{:02x}{:02x}".format(*rgb), round(share, 3)) for rgb, share in palette]

    @property
    def fields(self) -> Fields:
        """Its fields by name. They are empty if the image, or the catalog's file, has gone."""
        return self._shared[1].fields(self.id)

    @property
    def match(self) -> str | None:
        """One of `LEVELS`, if it was confirmed."""
        return self.evidence.get("match")

    @property
    def outline(self) -> list[list[int]] | None:
        """The four [x, y] corners of where it was found in the query, if it was confirmed."""
        return self.evidence.get("outline")

    def coincides(self, other: "Hit") -> bool:
        """Return whether this confirmed hit and the `other` lie on one spot. One with no outline is the whole query."""
        return not (self.outline and other.outline) or overlap(self.outline, other.outline) >= _SAME_SPOT

    @property
    def part(self) -> list[list[int]] | None:
        """The four [x, y] corners of the part of the query that it answers, or None for the whole query."""
        return self.evidence.get("part")

    def to_json(self) -> dict[str, Any]:
        """Return it as one of the hits that `cbir search --json` prints."""
        record: dict[str, Any] = {"path": self._text, "distance": self.distance, "id": self.id, "page": self.page}
        record |= {"match": self.match, "likely": self.likely, "outline": self.outline, "part": self.part}
        record["fields"] = self.fields
        if self.catalog:
            record["catalog"] = str(self.catalog)
        if self.box:
            record["box"] = list(self.box)
        if self._palette:
            record["colors"] = [color._asdict() for color in self.colors]
        return record | {key: value for key, value in self.evidence.items() if key not in record}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and self._facts == other._facts

    @property
    def _facts(self) -> object:
        return self._text, self.distance, self.key, self.box

    def __hash__(self) -> int:
        return hash((self._text, self.distance))

    def __repr__(self) -> str:
        match = f", match={self.match!r}" if self.match else ""
        return f"Hit({with_page(self._text, self.page)!r}, distance={self.distance:.4f}{match})"

    def _repr_html_(self) -> str:
        name, standing = with_page(os.path.basename(self._text), self.page), self.match or "likely" * self.likely
        return card(self._shared[1].thumbnail(self.id), name, f"{self.distance:.3f} {standing}")


class Hits(Listing[Hit]):
    """The result of one search: a list of `Hit`.

    The confirmed hits come first, in the order of `LEVELS`, and then the look-alikes, nearest first.
    `cbir search --json` prints the list as `hits`, beside all these attributes but `verdict`. A slice keeps only the
    hits, and not the search's counts or notes.

    Attributes:
        compared: How many stored vectors had their full distance computed.
        uncovered: How many images could not be found because the scheme has no vectors for them yet.
        remembered: How many remembered marks shaped the search.
        confirmed: How many hits have a `match`, or None if the search did not check.
        designs: How many different designs were confirmed, however many files show each.
        other_colorways: How many other colourways were confirmed in each catalog, however many files show each.
        verdict: What was found, in a sentence or two. It is empty if the search did not check and no hit is likely.
        notes: Messages for the user from the search's stages and filters.
    """

    compared = 0
    uncovered = 0
    remembered = 0
    confirmed: int | None = None
    notes: Sequence[str] = ()

    @property
    def designs(self) -> int:
        """How many different designs were confirmed, however many files show each."""
        designs: list[Hit] = []
        for hit in self._firsts("design_group", LEVELS):
            # Each catalog numbers its own groups, so what two of them find on one spot is one design.
            if not any(each.catalog != hit.catalog and each.coincides(hit) for each in designs):
                designs.append(hit)
        return len(designs) or int(any(hit.match for hit in self))  # a judge need not group its finds

    @property
    def other_colorways(self) -> int:
        """How many different colourways have the level `colorway` in each catalog, however many files show each."""
        ungrouped = sum(hit.match == "colorway" and "colorway_group" not in hit.evidence for hit in self)
        return len(self._firsts("colorway_group", ["colorway"])) + ungrouped

    def _firsts(self, key: str, levels: Container[str | None]) -> list[Hit]:
        """Return the first hit of each group."""
        firsts: dict[object, Hit] = {}
        for hit in (hit for hit in self if hit.match in levels and key in hit.evidence):
            firsts.setdefault((hit.catalog, hit.evidence[key]), hit)
        return list(firsts.values())

    @property
    def verdict(self) -> str:
        """What was found, in a sentence or two. It is empty if the search did not check, and no hit is likely."""
        if self and self[0].likely:
            return "Not confirmed, but it is probably the first." + " The rest are look-alikes." * (len(self) > 1)
        if self.confirmed is None:
            return ""
        if not self.confirmed:
            return "Nothing was confirmed." + " These are only look-alikes." * bool(self)
        levels, others = {hit.match for hit in self}, self.other_colorways
        found = [words for level, words in LEVELS.items() if level in levels - {"colorway"}][:1]
        found += [f"{others} other colourway{'s' * (others > 1)}"] * bool(others)
        among = f", among {self.designs} designs" * (self.designs > 1)
        sentences = [f"Confirmed: {' and '.join(found) or 'a match'}{among}."]
        if "design" in levels:
            sentences.append("The photo cannot settle the colours of those marked 'design', and the nearest is first.")
        return " ".join(sentences + ["The rest are look-alikes."] * (None in levels))

    def to_json(self) -> dict[str, Any]:
        """Return the hits and their counts, as `cbir search --json` prints them."""
        counts = {"compared": self.compared, "uncovered": self.uncovered, "remembered": self.remembered}
        return {
            "hits": [hit.to_json() for hit in self],
            **counts,
            "confirmed": self.confirmed,
            "designs": self.designs,
            "other_colorways": self.other_colorways,
            "notes": list(self.notes),
        }

    def _rows(self) -> Iterator[Record]:
        for hit in self:
            own = {"id": hit.id, "path": hit.path, "page": hit.page, "distance": hit.distance}
            own |= {"match": hit.match, "likely": hit.likely, **({"catalog": hit.catalog} if hit.catalog else {})}
            yield flat(own, hit.fields)

    def _html_of(self, item: Hit) -> str:
        return item._repr_html_()

    def _caption(self) -> str:
        return self.verdict


class Ranking(NamedTuple):
    """The result of one search as arrays, best first, as `Catalog.rank` returns it. Each image comes once.

    Attributes:
        rows: The (n,) positions of the hits among the scheme's vectors. Under a tiled scheme, each is the image's
            nearest tile.
        distances: The (n,) distances from the query.
        compared: How many stored vectors had their full distance computed.
        evidence: What the re-rankers attached, by the image's position in the catalog, which is its row divided by the
            number of tiles.
        judged: Whether the hits were checked for showing the same thing as the query.
        ids: The (n,) ids of the images. Only `Catalog.rank` fills them in.
    """

    rows: Array
    distances: Array
    compared: int
    evidence: Mapping[int, dict[str, Any]] = {}
    judged: bool = False
    ids: Array = NO_ROWS

    def after(self, verdict: "Ranking", tiles: int, most: int | None) -> "Ranking":
        """Return a ranking of the hits that another one confirmed, followed by the rest of this one's.

        Args:
            verdict: The ranking that was verified. It also decides which hit is likely.
            tiles: The number of rows that each image has in the scheme.
            most: The most hits to keep, or None for all.
        """
        images = verdict.rows // tiles
        confirmed = np.array(["match" in verdict.evidence.get(image, ()) for image in images.tolist()], bool)
        rest = ~np.isin(self.rows // tiles, images[confirmed])
        rows = np.append(verdict.rows[confirmed], self.rows[rest])[:most]
        distances = np.append(verdict.distances[confirmed], self.distances[rest])[:most]
        evidence = {image: {**known, "likely": False} for image, known in self.evidence.items()}
        for image, known in verdict.evidence.items():
            evidence[image] = known if "match" in known else evidence.get(image, {}) | {"likely": "likely" in known}
        return Ranking(rows, distances, self.compared + verdict.compared, evidence, verdict.judged)


NO_RANKING = Ranking(NO_ROWS, np.empty(0), 0)


def make_hits(data: SchemeData, rankings: Sequence[Ranking]) -> list[Hits]:
    """Return the hits of each ranking. Their ids, paths and colours are read in one pass for all."""
    images, tiled = Images.of(data.store), np.concatenate([each.rows for each in rankings])
    rows, distances = tiled // data.tiles, np.concatenate([each.distances for each in rankings])
    ids = images.id[rows]
    shared = images.locations(rows), Lookup(data.store, ids)
    every = list(map(Hit, ids.tolist(), distances.tolist(), range(len(ids)), repeat(shared)))
    if data.tiles > 1:
        for hit, row, size in zip(every, tiled.tolist(), images.get("size", rows).tolist(), strict=True):
            left, top, width, height = data.boxes[row % data.tiles]
            hit.box = pixel_box((left, top, width, height), *size)
    for name, extractor in list(data.capable("to_palette").items())[:1]:
        feature = data.stored[name]
        done = (feature.status[rows] == Status.DONE.value).nonzero()[0]  # numpy is slow to convert an enum
        for at, tiles in zip(done.tolist(), feature.vectors[rows[done]], strict=True):
            every[at]._palette = extractor, tiles[0]
    answers, start = [], 0
    for ranking in rankings:
        answers.append(hits := Hits(every[start : (start := start + len(ranking.rows))]))
        hits.compared, hits.uncovered = ranking.compared, data.uncovered
        if ranking.evidence:
            for hit, image in zip(hits, (ranking.rows // data.tiles).tolist(), strict=True):
                hit.evidence = ranking.evidence.get(image, {})
            for first in hits[:1]:
                first.likely = bool(first.evidence.get("likely")) and not first.match
        if ranking.judged:
            hits.confirmed = sum(hit.match is not None for hit in hits)
    return answers
