"""The catalogs that are served, and the names by which the API knows their images and folders."""

import functools
import hashlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cbir_core import COLOR, METADATA, Catalog, Catalogs, Condition, Fields, Held, conditions_among
from cbir_core.app.web.responses import GoneError
from cbir_core.app.web.work import Work
from cbir_core.paths import ancestry, below
from cbir_core.text import printable, short_names

Record = dict[str, Any]
_ID = re.compile(r"(?:([0-9a-f]{8})-)?([0-9]{1,14})")


class Image(NamedTuple):
    catalog: Catalog
    id: int


class Folder(NamedTuple):
    path: str
    name: str


class Library:
    """With one catalog an image goes by its id. With several it is KEY-ID, where KEY comes from the catalog's path."""

    is_shared = False

    def __init__(self, served: Catalogs) -> None:
        self.served, self.catalogs, self.registry, self.work = served, served.members, served.registry, Work()
        self.has_several = len(self.catalogs) > 1
        self.source = served if self.has_several else self.catalogs[0]
        self.keys = {catalog: _hashed(catalog.path)[:8] for catalog in self.catalogs}
        names = short_names(str(catalog.path) for catalog in self.catalogs)
        self.names = {catalog: printable(names[str(catalog.path)]) for catalog in self.catalogs}
        self._by_key = {key: catalog for catalog, key in self.keys.items()}
        self._folders_at = functools.lru_cache(1)(lambda generation: self._list_folders())

    @property
    def generation(self) -> str:
        return "-".join(catalog.generation for catalog in self.catalogs)

    def catalog(self, key: str | None) -> Catalog:
        """By default the first."""
        if key is not None and key not in self._by_key:
            raise GoneError("catalog", key, "That catalog is not being served.")
        return self.catalogs[0] if key is None else self._by_key[key]

    def schemes(self) -> list[Record]:
        """Those of the largest catalog, by which the others are measured."""
        return max(self.catalogs, key=len).schemes() if self.has_several else self.catalogs[0].schemes()

    # Images

    def public_id(self, image: Image) -> int | str:
        return f"{self.keys[image.catalog]}-{image.id}" if self.has_several else image.id

    def parse(self, text: str) -> Image | None:
        """None unless it is an id of a catalog that is served. The image may have been removed."""
        if not (parts := _ID.fullmatch(text)):
            return None
        catalog = self._by_key.get(parts[1]) if parts[1] or self.has_several else self.catalogs[0]
        return None if catalog is None else Image(catalog, int(parts[2]))

    def image(self, text: str, parameter: str, status: int = 400) -> Image:
        image = self.parse(text)
        if image is None or not image.catalog.versions([image.id])[0]:
            raise GoneError(parameter, text, f"The catalog has no image with the id {text}.", status)
        return image

    def ids_by_catalog(self, public_ids: Iterable[object]) -> dict[Catalog, list[int]]:
        """Sort images by their catalogs, leaving out those that have been removed."""
        ids = defaultdict(list)
        for catalog, id in filter(None, (self.parse(str(each)) for each in public_ids)):
            ids[catalog].append(id)
        return {catalog: [*itertools.compress(own, catalog.versions(own))] for catalog, own in ids.items()}

    def key(self, image: Image) -> int | Held:
        """What `source` knows it by."""
        return Held(image.catalog.path, image.id) if self.has_several else image.id

    def found(self, key: int | Held) -> Image:
        """From the `key` of a hit or a match."""
        if isinstance(key, Held):
            return Image(next(each for each in self.catalogs if each.path == key.catalog), key.id)
        return Image(self.catalogs[0], key)

    def records(self, images: Iterable[Image]) -> dict[Image, Record]:
        """In their order, without those that have been removed."""
        wanted, ids, found = list(images), defaultdict(list), {}
        for catalog, id in wanted:
            ids[catalog].append(id)
        for catalog, own in ids.items():
            with catalog.snapshot():
                versions = {id: version for id, version in zip(own, catalog.versions(own), strict=True) if version}
                entries = catalog.entries(versions)
            holder = {"catalog": str(catalog.path), "catalog_name": self.names[catalog]} if self.has_several else {}
            for entry in entries:
                image = Image(catalog, entry.id)
                named = {"id": self.public_id(image), "path": str(entry.path), "name": printable(entry.label)}
                found[image] = entry.to_json() | named | {"version": versions[entry.id]} | holder
        return {image: found[image] for image in wanted if image in found}

    def records_in(self, catalog: Catalog, ids: Iterable[int]) -> list[Record]:
        return list(self.records(Image(catalog, id) for id in ids).values())

    def described(self, image: Image) -> Record:
        """Return an image's record with its `fields`."""
        with image.catalog.snapshot():
            return self.records([image])[image] | {"fields": self.visible(image.catalog.fields(image.id)[0])}

    # What a shared link narrows. The owner sees everything.

    def known_fields(self, names: Iterable[str]) -> list[str]:
        return list(names)

    def visible(self, fields: Fields) -> Fields:
        return fields

    def permitted(self, conditions: list[Condition]) -> list[Condition]:
        return conditions

    def discreet(self, text: str) -> str:
        """Return a message, or a stand-in for one that names a path which must not be seen."""
        return text

    # Filters

    def folders(self) -> dict[str, Folder]:
        """By id, in the order of their names."""
        return self._folders_at(self.generation)

    def field_names(self) -> list[str]:
        own = (name for catalog in self.catalogs for name in catalog.field_names())
        return list(dict.fromkeys([*own, *METADATA, COLOR]))

    def conditions_for(self, conditions: Sequence[Condition]) -> dict[Catalog, list[Condition]]:
        """As each catalog can take them. One in which nothing can pass, for lack of a field, is left out."""
        if not self.has_several:
            return {self.catalogs[0]: list(conditions)}
        return conditions_among(conditions, {each: {*each.field_names(), *METADATA, COLOR} for each in self.catalogs})

    def _list_folders(self) -> dict[str, Folder]:
        paths = {path for catalog in self.catalogs for path in catalog.folders()}
        roots = short_names(paths & {root.path for catalog in self.catalogs for root in catalog.roots()})

        def name(path: str) -> str:
            root = next((each for each in ancestry(path) if each in roots), path)
            return printable("/".join(filter(None, (roots.get(root, root), below(path, root)))))

        folders = sorted((Folder(path, name(path)) for path in paths), key=lambda each: each.name.lower().split("/"))
        return {_hashed(folder.path)[:12]: folder for folder in folders}


def _hashed(path: str | os.PathLike[str]) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()
