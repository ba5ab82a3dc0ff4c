"""What `match` returns."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from cbir_core.collection.entries import Details
from cbir_core.collection.references import Held
from cbir_core.collection.report import Skipped
from cbir_core.display import Listing, Record, card, flat, row
from cbir_core.errors import ImageError
from cbir_core.images.files import Page, with_page
from cbir_core.search.hits import LEVELS
from cbir_core.search.pixels import thumbnail_of


class Match(NamedTuple):
    """What the catalog holds of one delivered file."""

    query: Path
    match: str | None
    """None if it is new, or only `likely` to be held."""
    path: Path | None
    """Of the image that we hold."""
    id: int | None
    catalog: Path | None = None
    """Which one holds it, if several were asked."""
    better: bool = False
    """Whether the delivered file is a copy that holds more than ours does."""
    offline: bool = False
    """Whether ours is on a drive that is away, so that the answer rests on the catalog alone."""
    note: str | None = None
    """In words: those two, what else only the delivered file has, or that what we held has gone."""
    likely: bool = False
    """Whether it is probably the image at `path`, although that could not be confirmed."""
    page: int | None = None
    """Which page of ours it is, if that has several."""
    query_page: int | None = None
    """Which page of the delivered file this is about, if that has several and we do not hold it whole."""

    @property
    def verdict(self) -> str:
        """The word under which `Matches.counts` has it: its level of `match`, "likely" or "new"."""
        return self.match or ("likely" if self.likely else "new")

    @property
    def key(self) -> int | Held | None:
        """What names our image to the `Catalog` or `Catalogs` that was asked, or None if the file is new."""
        return Held(self.catalog, self.id) if self.catalog and self.id is not None else self.id

    def to_json(self) -> dict[str, Any]:
        """Return its attributes as a dict, with `catalog` only if several were asked."""
        return {name: value for name, value in self._asdict().items() if value or name != "catalog"}


class Matches(Listing[Match]):
    """In the order of the paths given. A file that could not be read is in `skipped` alone."""

    _most_shown = 24

    def __init__(self, matches: Iterable[Match] = ()) -> None:
        super().__init__(matches)
        self.lookups: dict[Path | None, Details] = {}
        """By the `catalog` of a match."""
        self.skipped: list[Skipped] = []
        self.ignored = 0

    @property
    def counts(self) -> dict[str, int]:
        """How many files there are of each level, and how many are "likely", "new" and "skipped"."""
        found = Counter(each.verdict for each in self)
        return {level: found[level] for level in (*LEVELS, "likely", "new")} | {"skipped": len(self.skipped)}

    def to_json(self) -> dict[str, Any]:
        """Return it as the dict that `cbir match --json` prints."""
        skipped = [each._asdict() for each in self.skipped]
        return {"results": [each.to_json() for each in self], "skipped": skipped, "counts": self.counts}

    def _with(self, items: list[Match]) -> Self:
        part = super()._with(items)
        part.lookups = self.lookups
        return part

    def _rows(self) -> Iterator[Record]:
        for each in self:
            yield flat(each.to_json(), {} if each.id is None else self.lookups[each.catalog].fields(each.id))

    def _html_of(self, item: Match) -> str:
        delivered = b""
        with contextlib.suppress(ImageError):  # it may have been moved since
            delivered = thumbnail_of(Page(item.query, item.query_page) if item.query_page else item.query)
        cards = [card(delivered, with_page(item.query.name, item.query_page), item.verdict)]
        if item.path and item.id is not None:
            ours = self.lookups[item.catalog].thumbnail(item.id)
            cards.append(
                card(ours, with_page(item.path.name, item.page), item.note or ("held" if item.match else "a guess"))
            )
        return row(cards, boxed=True)

    def _caption(self) -> str:
        return ", ".join(f"{count:,} {level}" for level, count in self.counts.items() if count) + "." * bool(self)
