"""One field over all images, ready to be compared: each distinct text is parsed once, and only when asked."""

import datetime
import math
import os
from collections.abc import Collection
from typing import Any

import numpy as np

from cbir_core.arrays import Array
from cbir_core.collection.images import LIVING, NO_ROOT, Images
from cbir_core.errors import unknown
from cbir_core.fields import quantities
from cbir_core.fields.names import COLOR, FACTS, METADATA, field_name, fold, unaccented
from cbir_core.fields.table import BETWEEN, END, FieldTable
from cbir_core.lazy import cached_property
from cbir_core.store.store import Store

COUNTED = ("bytes", "width", "height")
DERIVED = ("name", "folder", *COUNTED, "added")


def all_names(store: Store) -> list[str]:
    return list(dict.fromkeys([*FACTS, *METADATA, COLOR, *FieldTable.of(store).shown_names()]))


def known_name(store: Store, text: str) -> str:
    if (name := field_name(text)) not in (names := all_names(store)):
        raise unknown("field", text.strip(), names)
    return name


def kind_of(texts: Collection[str]) -> str:
    if texts and not any(math.isnan(quantities.number(text)) or quantities.is_code(text) for text in texts):
        return "number"
    return "date" if texts and not any(math.isnan(quantities.instant(text)) for text in texts) else "text"


class Values:
    """Valid for one snapshot: get it with `store.derive(Values, name)`. An item is one text of one code's value."""

    def __init__(self, store: Store, name: str) -> None:
        self.name, images = name, Images.of(store)
        living = images.having(*LIVING)
        codes, texts = _of_fact(images, name, living) if name in DERIVED else _of_layers(store, name, living)
        self._codes = np.zeros(len(images), np.intp)
        self._codes[living] = codes
        self._images = np.bincount(codes, minlength=len(texts))
        used = np.flatnonzero(self._images)
        self.items, self._owners = list(map(texts.__getitem__, used.tolist())), used
        if name not in DERIVED and BETWEEN in (joined := END.join(self.items)):
            self._owners = np.repeat(used, [text.count(BETWEEN) + 1 for text in self.items])
            self.items = joined.replace(BETWEEN, END).split(END)
        self._owners = self._owners[np.fromiter(map(bool, self.items), bool, len(self.items))]
        self.items = list(filter(None, self.items))

    def images_with(self, items: Array) -> Array:
        """From a mask over the items, one over the images."""
        wanted = np.zeros(len(self._images), bool)
        wanted[self._owners[items]] = True
        return wanted.take(self._codes)

    def count(self, items: Array) -> int:
        """How many images have any of these items."""
        return int(self._images[np.unique(self._owners[items])].sum())

    @cached_property
    def folded(self) -> list[str]:
        return list(map(fold, self.items))

    @cached_property
    def numbers(self) -> Array:
        return np.fromiter(map(quantities.number, self.items), float, len(self.items))

    @cached_property
    def instants(self) -> Array:
        return np.fromiter(map(quantities.instant, self.items), float, len(self.items))

    @cached_property
    def _hashes(self) -> Array:
        return np.fromiter(map(hash, self.folded), np.int64, len(self.items))

    def spelt(self, folded: str) -> Array:
        """A mask of the items that are this text."""
        same = self._hashes == hash(folded)
        same[same] = [self.folded[at] == folded for at in np.flatnonzero(same).tolist()]
        return same

    def containing(self, text: str) -> Array:
        """A mask of the items that have this text in them."""
        part = fold(text)
        return np.array([part in each for each in self.folded], bool)

    def mentioning(self, word: str) -> Array:
        """Return a mask of the items that have this word in them, with or without accents."""
        part = unaccented(fold(word))
        return np.array([part in each for each in self._unaccented], bool)

    @cached_property
    def _unaccented(self) -> list[str]:
        return self.folded if all(map(str.isascii, self.folded)) else list(map(unaccented, self.folded))

    @cached_property
    def kind(self) -> str:
        return kind_of(self.items)

    def _usual_kind(self) -> str:
        """Return the kind of most images' values, so that a few prices "on request" leave the others numbers."""
        if self.kind != "text":
            return self.kind
        half = self.count(np.ones(len(self.items), bool)) / 2
        is_number = ~np.isnan(self.numbers) & ~np.fromiter(map(quantities.is_code, self.items), bool, len(self.items))
        if self.count(is_number) > half:
            return "number"
        return "date" if self.count(~np.isnan(self.instants)) > half else "text"

    def summary(self, rows: Array, shown: int) -> dict[str, Any]:
        held = np.bincount(self._codes[rows], minlength=len(self._images))
        spellings = dict(zip(self.folded[::-1], self.items[::-1], strict=True))
        counts = dict.fromkeys(self.folded, 0)
        for folded, images in zip(self.folded, held[self._owners].tolist(), strict=True):
            counts[folded] += images
        counts = {folded: images for folded, images in counts.items() if images}
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:shown]
        return {
            "name": self.name,
            "kind": self.kind,
            "usual_kind": self._usual_kind(),
            "images": int(held[np.unique(self._owners)].sum()),
            "distinct": len(counts),
            "commonest": [{"value": spellings[each], "images": counts[each]} for each in commonest],
        }


def _of_fact(images: Images, name: str, rows: Array) -> tuple[Array, list[str]]:
    texts = fact(images, name, rows)
    codes = {text: code for code, text in enumerate(dict.fromkeys(["", *texts]))}
    return np.fromiter(map(codes.__getitem__, texts), np.intp, len(texts)), list(codes)


def _of_layers(store: Store, name: str, rows: Array) -> tuple[Array, list[str]]:
    table, codes, texts = FieldTable.of(store), np.zeros(len(rows), np.intp), [""]
    for layer in filter(None, (table.layer(name, "file"), table.layer(name, "entered"))):
        own = layer.codes.whole()[rows].astype(np.intp)
        codes = np.where(own > 0, own + len(texts), codes)
        texts += layer.texts()
    return codes, texts


def fact(images: Images, name: str, rows: Array) -> list[str]:
    """Empty where it is unknown, as most are for a named vector."""
    if name in COUNTED:
        counts = images.get("stamp" if name == "bytes" else "size", rows)[:, int(name == "height")]
        return [str(count or "") for count in counts.tolist()]
    if name == "added":
        seconds = images.get("added", rows).tolist()
        times = {each: datetime.datetime.fromtimestamp(each).isoformat() if each else "" for each in set(seconds)}
        return list(map(times.__getitem__, seconds))
    placed = zip(images.root[rows].tolist(), images.relative_paths(rows), strict=True)
    if name == "name":
        return [path if root == NO_ROOT else path.rpartition("/")[2] for root, path in placed]
    tops = {number: os.path.basename(root.path) for number, root in images.roots.items()}
    return ["" if root == NO_ROOT else f"{tops[root]}/{path}".rpartition("/")[0] for root, path in placed]
