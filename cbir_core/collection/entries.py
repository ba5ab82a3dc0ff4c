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
    name: str
    width: int
    height: int


class Entry(_Entry):
    """One image of a catalog. It can be passed wherever an image of the catalog is expected.

    The attributes other than `label` are also the keys of each image in `cbir list --json`.

    Attributes:
        id: Its id, which never changes and is never given to another image.
        path: Its absolute `Path`, or the text that a vector was added under.
        name: Its path relative to its root, which can be shown without giving away where the images are.
        width: The width of the upright original in pixels, or 0 for a vector that was added by name.
        height: Its height, likewise.
        page: Its page number from 1, or None unless its file has several pages.
        label: Its `name`, with its page if it has one, as in "book.pdf#page=2".
        fields: Its fields by name, as `Catalog.fields` gives them. Those of a whole list of entries are read when one
            is first asked for. They are empty if the image or the catalog's file has gone.
    """

    page: int | None = None
    lookup = NO_DETAILS

    def to_json(self) -> dict[str, Any]:
        """Return its `id`, `path`, `name`, `width`, `height` and `page` as a dict."""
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
    """A list of `Entry`, as `Catalog.entries` returns it. Its `records` have `id`, `path`, `page` and the fields."""

    def _rows(self) -> Iterator[Record]:
        return (flat({"id": each.id, "path": each.path, "page": each.page}, each.fields) for each in self)

    def _html_of(self, item: Entry) -> str:
        return item._repr_html_()
