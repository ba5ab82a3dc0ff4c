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
    """What the catalog holds of one file that was given to `Catalog.match`.

    The attributes other than `verdict` and `key` are also the keys of each result in `cbir match --json`, which adds
    the held image's `fields`, and has `catalog` only if it is set.

    Attributes:
        query: The path of the file that was checked.
        match: The level of its match, one of the `LEVELS` that `Hit` explains. It is None if the file is new, or is
            only `likely` to be held.
        path: The path of the catalog's image, or None if the file is new.
        id: The id of that image, or None if the file is new.
        catalog: The path of the catalog that holds the image if several were asked, or else None.
        better: Whether the file is a copy that holds more than the catalog's does, such as more detail.
        offline: Whether the catalog's file is on a drive that is away, so that it could not be compared.
        note: A remark in words, or None. It says that the file is better or has something of its own, or that the
            catalog's file is offline or has gone.
        likely: Whether the file probably shows the image at `path`, although that could not be confirmed. It then has a
            `path` and an `id`, but no `match`.
        page: The page number of the catalog's image, if its file has several pages.
        query_page: The page of the checked file that this is about, if that has several and is not held whole.
        verdict: Its level of `match`, or else "likely" or "new".
        key: What names the image to the `Catalog` or `Catalogs` that was asked: its id or a `Held`, or None.
    """

    query: Path
    match: str | None
    path: Path | None
    id: int | None
    catalog: Path | None = None
    better: bool = False
    offline: bool = False
    note: str | None = None
    likely: bool = False
    page: int | None = None
    query_page: int | None = None

    @property
    def verdict(self) -> str:
        """The word under which `Matches.counts` has it: its level of `match`, "likely" or "new"."""
        return self.match or ("likely" if self.likely else "new")

    @property
    def key(self) -> int | Held | None:
        """What names the held image to the `Catalog` or `Catalogs` that was asked, or None if the file is new."""
        return Held(self.catalog, self.id) if self.catalog and self.id is not None else self.id

    def to_json(self) -> dict[str, Any]:
        """Return its attributes as a dict, with `catalog` only if several were asked."""
        return {name: value for name, value in self._asdict().items() if value or name != "catalog"}


class Matches(Listing[Match]):
    """The result of `Catalog.match`: a list of `Match`, in the order of the paths that were given.

    `cbir match --json` prints the list as `results`, beside `skipped` and `counts`.

    Attributes:
        skipped: The files that could not be read, each a `Skipped` with its `path` and `reason`. They have no `Match`,
            and never count as new.
        counts: How many matches there are of each of the `LEVELS`, and how many are "likely", "new" and "skipped".
        ignored: How many files in the folders were passed over because they are not images.
        lookups: Where `records` reads the held images' fields, by the `catalog` of a match.
    """

    _most_shown = 24

    def __init__(self, matches: Iterable[Match] = ()) -> None:
        super().__init__(matches)
        self.lookups: dict[Path | None, Details] = {}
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
