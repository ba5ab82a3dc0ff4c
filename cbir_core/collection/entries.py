"""A catalog's images, as programs get them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cbir_core.display import Listing, Record, card, flat
from cbir_core.images.files import with_page

Fields = dict[str, str | int | list[str]]


class Details:
    """The fields of some images by id, as they are sent to another process. Thumbnails stay behind."""

    def __init__(self, fields: Mapping[int, Fields]) -> None:
        self._fields = fields

    def fields(self, id: int) -> Fields:
        return self._fields.get(id, {})

    def thumbnail(self, id: int) -> bytes:
        return b""


NO_DETAILS = Details({})


class _Entry(NamedTuple):
    id: int
    path: Path | str
    """The absolute path, or the name that a vector was added under."""
    name: str
    """The path relative to its root, which can be shown without giving away where the images are."""
    width: int
    height: int


class Entry(_Entry):
    """One image of a catalog."""

    page: int | None = None
    """Its number from 1, if it is one of several pages of its file."""
    lookup = NO_DETAILS

    def to_json(self) -> dict[str, Any]:
        """Return its attributes as a dict, without its fields."""
        return self._asdict() | {"page": self.page}

    @property
    def label(self) -> str:
        """Its `name`, with its page if it has one."""
        return with_page(self.name, self.page)

    @property
    def fields(self) -> Fields:
        """Its fields by name. They are empty if the image, or the catalog's file, has gone."""
        return self.lookup.fields(self.id)

    def _repr_html_(self) -> str:
        size = f", {self.width} × {self.height}" * bool(self.width)
        return card(self.lookup.thumbnail(self.id), self.label, f"id {self.id}{size}")


class Entries(Listing[Entry]):
    """A list of `Entry`."""

    def _rows(self) -> Iterator[Record]:
        return (flat({"id": each.id, "path": each.path, "page": each.page}, each.fields) for each in self)

    def _html_of(self, item: Entry) -> str:
        return item._repr_html_()
