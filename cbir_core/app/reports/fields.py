"""The fields that someone chose to show, as text."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from cbir_core import Entry, Fields, Registry, field_name


class Holdings(Protocol):
    """A `Catalog` or `Catalogs`. Each knows an image by the `key` of the hit or match that it gave."""

    registry: Registry

    def entries(self, keys: Iterable[Any], /) -> list[Entry]: ...

    def thumbnail(self, key: Any, /) -> bytes: ...

    def fields(self, keys: Iterable[Any], names: Sequence[str] | None = None, /) -> list[Fields]: ...


class Shown:
    """An unknown name is refused at once."""

    def __init__(self, catalog: Holdings, lists: Sequence[str] | None) -> None:
        """Each of the `lists` is like "code,price"."""
        self._catalog = catalog
        self.names = list(dict.fromkeys(field_name(name) for each in lists or () for name in each.split(",") if name))
        catalog.fields([], self.names)

    def cells(self, ids: Iterable[Any]) -> list[list[str]]:
        """A row for each id, with an empty cell where it has no value."""
        wanted = list(ids)
        known = [id for id in wanted if id is not None] if self.names else []
        found = dict(zip(known, self._catalog.fields(known, self.names), strict=True))
        return [[_text(found.get(id, {}).get(name, "")) for name in self.names] for id in wanted]

    def captions(self, ids: Iterable[Any]) -> list[list[tuple[str, str]]]:
        """For each id, the labels and values that it has."""
        labels = [name.replace("_", " ") for name in self.names]
        return [[each for each in zip(labels, row, strict=True) if each[1]] for row in self.cells(ids)]


def _text(value: object) -> str:
    return "; ".join(value) if isinstance(value, list) else str(value)
