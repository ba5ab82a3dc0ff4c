"""What `duplicates` returns."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from cbir_core.collection.entries import NO_DETAILS, Details
from cbir_core.display import Listing, Record, card, flat, row


class Duplicate(NamedTuple):
    """An `Entry`, and how it stands to its group's first."""

    id: int
    path: Path | str
    name: str
    width: int
    height: int
    match: str | None
    """None for the first itself."""
    bytes: int
    modified: str
    """In ISO 8601, local time."""
    root: str
    reachable: bool
    """Whether the file is there now, with the content that was catalogued."""
    same_file_as: Path | str | None
    """An earlier member of which this is a hard link, or another name."""
    sha256: str
    replaced_by: Path | str | None
    """If it may be deleted, the member that stays and holds everything that it does."""
    reason: str | None
    """If it is a copy that must stay, why."""

    def __repr__(self) -> str:
        return f"Duplicate({str(self.path)!r}, match={self.match!r})"


class Group(Listing[Duplicate]):
    """Images that match the first, which is the best."""

    _most_shown = 12

    def __init__(self, members: Iterable[Duplicate] = (), lookup: Details = NO_DETAILS) -> None:
        super().__init__(members)
        self._lookup = lookup

    def _with(self, items: list[Duplicate]) -> Self:
        return type(self)(items, self._lookup)

    def _rows(self, **before: int) -> Iterator[Record]:
        return (flat(before | each._asdict(), self._lookup.fields(each.id) | {"name": each.name}) for each in self)

    def _html_of(self, item: Duplicate) -> str:
        note = f"{item.match or 'best'}, {item.width} × {item.height}" + ", can go" * bool(item.replaced_by)
        return card(self._lookup.thumbnail(item.id), item.name, note)


class Groups(Listing[Group]):
    """A list of `Group`. Its records are those of the members, each with the number of its `group`."""

    _most_shown = 20

    def _rows(self) -> Iterator[Record]:
        return (each for at, group in enumerate(self) for each in group._rows(group=at))

    def _html_of(self, item: Group) -> str:
        return row([f"<div>{item._repr_html_()}</div>"], boxed=True)
