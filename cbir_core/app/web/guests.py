"""The catalogs as a shared link shows them: pictures and the fields that it names, and no path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cbir_core import Catalog, Catalogs, Condition, Fields, Mentioning, field_name
from cbir_core.app.web.library import Folder, Image, Library, Record
from cbir_core.errors import unknown
from cbir_core.text import printable

_SEEN = ("id", "version", "width", "height", "page", "catalog_name")


class GuestLibrary(Library):
    """A hidden field is treated exactly as one that does not exist."""

    is_shared = True

    def __init__(self, served: Catalogs, shown: Sequence[str]) -> None:
        super().__init__(served)
        self._shown = tuple(shown)
        self.names = {
            each: f"Collection {at}" if self.has_several else "Shared" for at, each in enumerate(self.catalogs, 1)
        }

    def field_names(self) -> list[str]:
        held = super().field_names()
        return [name for name in self._shown if name in held]

    def known_fields(self, names: Iterable[str]) -> list[str]:
        wanted = [*map(field_name, names)]
        for name in (name for name in wanted if name not in self.field_names()):
            raise unknown("field", name, self.field_names())
        return wanted

    def visible(self, fields: Fields) -> Fields:
        return {name: fields[name] for name in self._shown if name in fields}

    def permitted(self, conditions: list[Condition]) -> list[Condition]:
        self.known_fields(re.split("[=<>~!]", each)[0] for each in conditions if isinstance(each, str))
        return [Mentioning(each.words, self._shown) if isinstance(each, Mentioning) else each for each in conditions]

    def folders(self) -> dict[str, Folder]:
        return {}

    def schemes(self) -> list[Record]:
        """A spec may name a model's folder."""
        return [each | {"spec": ""} for each in super().schemes()]

    def records(self, images: Iterable[Image]) -> dict[Image, Record]:
        """An image goes by the first shown field that it has, or else by its number."""
        records, ids = super().records(images), defaultdict[Catalog, list[int]](list)
        for catalog, id in records:
            ids[catalog].append(id)
        names = {}
        for catalog, own in ids.items():
            held = [name for name in self._shown if name in catalog.field_names()]
            for id, fields in zip(own, catalog.fields(own, held), strict=True):
                names[Image(catalog, id)] = next(
                    (str(v) for v in fields.values() if not isinstance(v, list)), f"No. {id}"
                )
        return {
            image: {key: record[key] for key in _SEEN if key in record}
            | {"name": printable(names[image]).replace("/", "∕")}
            for image, record in records.items()
        }

    def discreet(self, text: str) -> str:
        folders = (root.path for catalog in self.catalogs for root in catalog.roots())
        places = [*folders, *(os.path.dirname(each.path) for each in self.catalogs)]
        return "That cannot be shown now." if any(each in text for each in places) else text
