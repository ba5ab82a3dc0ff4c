"""XMP: the image's own properties, however they are prefixed and whether they are attributes or elements."""

import contextlib
import re
from collections import defaultdict
from typing import TypeVar
from xml.parsers import expat

from cbir_core.metadata.values import Block, Standard

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang"
_PDF_KEYWORDS = "http://ns.adobe.com/pdf/1.3/ Keywords"
# Of two properties with one meaning, the later wins.
_PROPERTIES = {
    "http://ns.adobe.com/xap/1.0/ CreateDate": "digitized",
    "http://ns.adobe.com/exif/1.0/ DateTimeDigitized": "digitized",
    "http://ns.adobe.com/photoshop/1.0/ DateCreated": "taken",
    "http://ns.adobe.com/exif/1.0/ DateTimeOriginal": "taken",
    "http://ns.adobe.com/tiff/1.0/ Make": "make",
    "http://ns.adobe.com/tiff/1.0/ Model": "model",
    "http://purl.org/dc/elements/1.1/ title": "title",
    _PDF_KEYWORDS: "keywords",
    "http://purl.org/dc/elements/1.1/ subject": "keywords",
    "http://ns.adobe.com/xap/1.0/ Rating": "rating",
}
# Depths below rdf:RDF.
_DESCRIPTION, _PROPERTY, _ITEM = 1, 2, 4
_Walker = TypeVar("_Walker", "_Walk", "_Leaves")


def read_xmp(packet: bytes) -> Block:
    found = _parsed(packet, _Walk()).found
    if listed := found.pop(_PDF_KEYWORDS, None):
        found[_PDF_KEYWORDS] = re.split("[;,]", listed[0])
    texts: dict[str, list[str]] = {}
    for key, name in _PROPERTIES.items():
        if key in found and (name not in texts or any(found[key])):
            texts[name] = found[key]
    return Block(Standard.XMP, texts, packet)


def xmp_leaves(packet: bytes) -> dict[str, list[str]] | None:
    """Every text in a packet, however deep, by its property's "namespace name". None if it is malformed."""
    walk = _parsed(packet, _Leaves())
    return walk.leaves if walk.is_whole else None


def _parsed(packet: bytes, walk: _Walker) -> _Walker:
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse  # only a DOCTYPE can declare entities
    parser.StartElementHandler, parser.EndElementHandler = walk.start, walk.end
    parser.CharacterDataHandler = walk.text
    with contextlib.suppress(expat.ExpatError, ValueError, LookupError):  # the last is an unknown encoding
        parser.Parse(packet.lstrip(), True)
    return walk


def _refuse(*_: object) -> None:
    raise ValueError("XMP has no DOCTYPE")


class _Walk:
    """Goes by depth, so that what a history or a placed image holds is never taken for the image's own."""

    def __init__(self) -> None:
        self.found: dict[str, list[str]] = {}
        self._depth = -1
        self._items: list[str] = []
        self._pieces: list[str] = []
        self._is_wanted = self._is_default = False

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self._depth < 0 and name != f"{_RDF} RDF":
            return
        self._depth += 1
        self._pieces = []
        if self._depth == _DESCRIPTION:
            self.found |= {key: [attributes[key]] for key in _PROPERTIES if key in attributes}
        elif self._depth == _PROPERTY:
            self._items, self._is_wanted = [], name in _PROPERTIES
        elif self._depth == _ITEM:
            self._is_default = attributes.get(_LANGUAGE) == "x-default"

    def text(self, text: str) -> None:
        if self._is_wanted and self._depth in (_PROPERTY, _ITEM):
            self._pieces.append(text)

    def end(self, name: str) -> None:
        if self._is_wanted and self._depth == _ITEM and name == f"{_RDF} li":
            self._items.insert(0 if self._is_default else len(self._items), "".join(self._pieces))
        elif self._is_wanted and self._depth == _PROPERTY:
            self.found[name] = self._items or ["".join(self._pieces).strip()]
        self._pieces = []
        self._depth = max(self._depth - 1, -1)


class _Leaves:
    def __init__(self) -> None:
        self.leaves: dict[str, list[str]] = defaultdict(list)
        self.is_whole = False
        self._path: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self._path or name == f"{_RDF} RDF":
            self._path.append(name)
            for key, text in attributes.items():
                if key not in (_LANGUAGE, f"{_RDF} about", f"{_RDF} parseType", "about"):
                    self.leaves[[*self._path, key][min(_PROPERTY, len(self._path))]].append(text)

    def text(self, text: str) -> None:
        if len(self._path) > _PROPERTY and text.strip():
            self.leaves[self._path[_PROPERTY]].append(text)

    def end(self, name: str) -> None:
        self.is_whole |= len(self._path) == 1
        del self._path[-1:]
