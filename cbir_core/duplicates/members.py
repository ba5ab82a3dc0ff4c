"""What `duplicates` returns."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from cbir_core.collection.entries import NO_DETAILS, Details
from cbir_core.display import Listing, Record, card, flat, row


class Duplicate(NamedTuple):
    """One file in a `Group` of duplicates, and how it relates to the group's first, which is the best.

    The attributes are also the keys of each member under `details` in `cbir duplicates --json`, which adds its
    `fields`. Both `replaced_by` and `reason` are None for the first, for a file that cannot be reached, and for one
    that is a looser match than a copy.

    Attributes:
        id: The image's id.
        path: Its absolute path.
        name: Its path relative to its root.
        width: The width of the upright original, in pixels.
        height: Its height, in pixels.
        match: The level of its match with the first, one of the `LEVELS` that `Hit` explains, or None for the first.
        bytes: The file's size.
        modified: When the file was last modified, in ISO 8601 and local time.
        root: The path of the root that it lies in.
        reachable: Whether the file is there now, with the content that was catalogued.
        same_file_as: The path of an earlier member of which this is a link or another name, or None.
        sha256: The SHA-256 of its content, in hex.
        replaced_by: If it may be deleted, the path of the member that stays and holds everything that it does.
        reason: If it is a copy that must stay, the reason in words.
    """

    id: int
    path: Path | str
    name: str
    width: int
    height: int
    match: str | None
    bytes: int
    modified: str
    root: str
    reachable: bool
    same_file_as: Path | str | None
    sha256: str
    replaced_by: Path | str | None
    reason: str | None

    def __repr__(self) -> str:
        return f"Duplicate({str(self.path)!r}, match={self.match!r})"


class Group(Listing[Duplicate]):
    """A list of `Duplicate`: the best file first, and then the files that match it."""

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
    """The result of `Catalog.duplicates`: a list of `Group`.

    Its `records` are those of all the members, each with the number of its `group`, from 0. `cbir duplicates --json`
    prints each group's paths under `groups`, and its members under `details`.
    """

    _most_shown = 20

    def _rows(self) -> Iterator[Record]:
        return (each for at, group in enumerate(self) for each in group._rows(group=at))

    def _html_of(self, item: Group) -> str:
        return row([f"<div>{item._repr_html_()}</div>"], boxed=True)
