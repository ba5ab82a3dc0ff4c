"""What the properties of XMP mean."""

import re
from collections import defaultdict
from collections.abc import Mapping

from cbir_core.metadata.rdf import LANGUAGE, PROPERTY_DEPTH, RDF, Node, Packet, new_parser, parse
from cbir_core.metadata.values import Block, Standard, Texts

DC, XMP = "http://purl.org/dc/elements/1.1/", "http://ns.adobe.com/xap/1.0/"
PHOTOSHOP, LIGHTROOM = "http://ns.adobe.com/photoshop/1.0/", "http://ns.adobe.com/lightroom/1.0/"
DIGIKAM, WINDOWS = "http://www.digikam.org/ns/1.0/", "http://ns.microsoft.com/photo/1.0"
_EXIF, _TIFF = "http://ns.adobe.com/exif/1.0/", "http://ns.adobe.com/tiff/1.0/"
_MWG = "http://www.metadataworkinggroup.com/schemas/keywords/"
_PDF_KEYWORDS, _MWG_TREE, _MWG_KEYWORD = "http://ns.adobe.com/pdf/1.3/ Keywords", f"{_MWG} Keywords", f"{_MWG} Keyword"
# Of two properties with one meaning, the later wins.
_PROPERTIES = {
    f"{_EXIF} DateTimeDigitized": "digitized",
    f"{XMP} CreateDate": "digitized",
    f"{PHOTOSHOP} DateCreated": "taken",
    f"{_EXIF} DateTimeOriginal": "original",
    f"{_TIFF} Make": "make",
    f"{_TIFF} Model": "model",
    f"{DC} title": "title",
    f"{_TIFF} ImageDescription": "caption",
    f"{DC} description": "caption",
    f"{_TIFF} Artist": "creator",
    f"{DC} creator": "creator",
    f"{_TIFF} Copyright": "rights",
    f"{DC} rights": "rights",
    _PDF_KEYWORDS: "keywords",
    f"{DC} subject": "keywords",
    f"{XMP} Rating": "rating",
}
TREES = {
    f"{LIGHTROOM} hierarchicalSubject": "|",
    f"{DIGIKAM} TagsList": "/",
    f"{WINDOWS} LastKeywordXMP": "/",
    f"{WINDOWS}/ LastKeywordXMP": "/",  # Windows spells its namespace in both ways
}
"""The lists of paths through a tree of keywords, each with what parts the levels."""
READ = frozenset({*_PROPERTIES, *TREES, _MWG_TREE})


def read_xmp(packet: bytes) -> Block:
    return Block(Standard.XMP, texts_of(Packet(packet.lstrip(), READ).properties), packet)


def texts_of(properties: Mapping[str, Node]) -> Texts:
    texts: Texts = {}
    for key, name in _PROPERTIES.items():
        if key in properties:
            found = properties[key].texts()
            if name not in texts or any(found):
                texts[name] = re.split("[;,]", found[0]) if key == _PDF_KEYWORDS else found
    paths = [path.split(mark) for key, mark in TREES.items() if key in properties for path in properties[key].texts()]
    levels = [level for path in paths for level in path]
    for node in properties[_MWG_TREE].descendants() if _MWG_TREE in properties else ():
        levels.append(node.text if node.name == _MWG_KEYWORD else node.attributes.get(_MWG_KEYWORD, ""))
    return texts | {"levels": levels} if any(levels) else texts


def xmp_leaves(packet: bytes) -> dict[str, list[str]] | None:
    """Every text in a packet, however deep, by its property's "namespace name". None if it is malformed."""
    parse(new_parser(), packet.lstrip(), walk := _Leaves())
    return walk.leaves if walk.is_whole else None


class _Leaves:
    def __init__(self) -> None:
        self.leaves: dict[str, list[str]] = defaultdict(list)
        self.is_whole = False
        self._path: list[str] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self._path or name == f"{RDF} RDF":
            self._path.append(name)
            for key, text in attributes.items():
                if key not in (LANGUAGE, f"{RDF} about", f"{RDF} parseType", "about"):
                    self.leaves[[*self._path, key][min(PROPERTY_DEPTH, len(self._path))]].append(text)

    def text(self, text: str) -> None:
        if len(self._path) > PROPERTY_DEPTH and text.strip():
            self.leaves[self._path[PROPERTY_DEPTH]].append(text)

    def end(self, name: str) -> None:
        self.is_whole |= len(self._path) == 1
        del self._path[-1:]
