"""Sidecars, and what people have entered as an export keeps it in one. docs/format.md shows the XML.

Our own namespace holds every entry exactly. The entries that other programs know go into XMP's usual properties too,
and we note what those held before. An export therefore never changes what the sidecar says in its own right.
"""

import re
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

from cbir_core.metadata.editing import NOT_XML, Editor, array, element, nested
from cbir_core.metadata.rdf import DEFAULT_LANGUAGE, LANGUAGE, RDF, Node, Packet
from cbir_core.metadata.values import RATING, Block, Standard, one_line
from cbir_core.metadata.xmp import DC, DIGIKAM, LIGHTROOM, PHOTOSHOP, READ, TREES, WINDOWS, XMP, texts_of

_OURS = "urn:cbir:fields:1.0/"
_PICTURE, _FIELDS, _EXTENSION = f"{_OURS} Picture", f"{_OURS} Fields", f"{PHOTOSHOP} SidecarForExtension"
_WANTED = READ | {_PICTURE, _FIELDS, _EXTENSION}
_PREFIXES = {
    RDF: "rdf", DC: "dc", XMP: "xmp", PHOTOSHOP: "photoshop", LIGHTROOM: "lr", DIGIKAM: "digiKam",
    WINDOWS: "MicrosoftPhoto", f"{WINDOWS}/": "MicrosoftPhoto_1_", _OURS: "cbir",
}  # fmt: skip
_SHARED = {
    "title": (f"{DC} title", "Alt"),
    "caption": (f"{DC} description", "Alt"),
    "keywords": (f"{DC} subject", "Bag"),
    "rating": (f"{XMP} Rating", ""),
    "creator": (f"{DC} creator", "Seq"),
    "rights": (f"{DC} rights", "Alt"),
}
"""The fields that other programs know, each with its property and that one's kind of array."""
_SPELLINGS = {"JPEG": "JPG", "JPE": "JPG", "TIFF": "TIF"}
_TO_ESCAPE = re.compile(rf"[{NOT_XML}\t\n]|_(?=x[0-9A-F]{{4}})|\A\s|\s\Z")
"""What XML cannot hold, or would turn into a space if another program saved the text as an attribute."""
_ESCAPED = re.compile("_x([0-9A-F]{4})_")


class Entered(NamedTuple):
    texts: tuple[str, ...]
    """One empty text hides what the file says."""
    is_list: bool


class Export(NamedTuple):
    picture: str
    """The SHA-256 of the image that it was written for."""
    entries: dict[str, Entered]


class Sidecar:
    def __init__(self, packet: Packet) -> None:
        self._properties = packet.properties
        self.extension = self._text(_EXTENSION)
        """That of the one image that it is marked for, if it is."""
        self.texts = texts_of(self._properties)
        """What it says in its own right."""
        self.export: Export | None = None
        if self._text(_PICTURE):
            self.export = Export(self._text(_PICTURE), {})
            for item in self._properties[_FIELDS].items() if _FIELDS in self._properties else ():
                self._read_entry(item.members(), self.export.entries)

    @classmethod
    def of(cls, content: bytes) -> "Sidecar":
        """An export that is cut off says nothing, since half of it would clear the other half."""
        packet = Packet(content.lstrip(), _WANTED)
        is_cut = packet.roots and not packet.roots[-1].closing and _OURS.encode() in content.replace(b"\0", b"")
        return cls(Packet(b"", _WANTED) if is_cut else packet)

    @property
    def block(self) -> Block:
        return Block(Standard.SIDECAR, self.texts)

    def suits(self, path: str) -> bool:
        """Say whether it may describe this image. Adobe's programs mark a RAW's sidecar, to keep it from the JPEG."""
        marked, own = (_SPELLINGS.get(each, each) for each in (self.extension.upper().lstrip("."), _extension(path)))
        return marked in ("", own)

    def _text(self, name: str) -> str:
        return self._properties[name].text.strip() if name in self._properties else ""

    def _read_entry(self, members: Mapping[str, Node], entries: dict[str, Entered]) -> None:
        def texts(member: str) -> list[str]:
            node = members.get(f"{_OURS} {member}")
            return [_ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) for text in node.texts()] if node else []

        name, values = "".join(texts("Name")), texts("Values")
        entered = Entered(tuple(values or texts("Value") or [""]), bool(values))
        if shared := _shared_texts(name, entered):
            held = self._properties.get(_SHARED[name][0])
            now = held.texts()[: 1 if _SHARED[name][1] == "Alt" else None] if held else []
            if _gist(now) != _gist(shared):
                return  # another program has changed it since, and that is what counts
            for key in (name, "levels") if name == "keywords" else (name,):
                self.texts.pop(key, None)
            if replaced := texts("Replaced"):
                self.texts[name] = replaced
        entries[name] = entered


def with_export(content: bytes, path: str, export: Export) -> bytes:
    """Return the content of a sidecar of the image at `path`, with this export in place of any earlier one.

    It raises ValueError if the content is not XMP.
    """
    editor = Editor(content, _WANTED)
    sidecar, held = Sidecar(editor.packet), editor.packet.properties
    if sidecar.export == export and sidecar.extension:
        return content
    earlier = sidecar.export.entries if sidecar.export else {}
    properties = {_EXTENSION: [element(_tag(_EXTENSION), sidecar.extension or _extension(path))]}
    replaced = {}
    for name, (key, kind) in _SHARED.items():
        own = sidecar.texts.get(name, []) + (sidecar.texts.get("levels", []) if name == "keywords" else [])
        own = own[:1] if kind == "Alt" else list(dict.fromkeys(own))
        if texts := _shared_texts(name, export.entries.get(name)):
            replaced[name] = own
        elif _shared_texts(name, earlier.get(name)):
            texts = own
        else:
            continue
        properties[key] = _property(key, kind, texts, held.get(key))
        if name == "keywords":
            properties |= {tree: _pruned(held[tree], texts) for tree in TREES if tree in held}
    entries = [line for name, each in export.entries.items() for line in _entry(name, each, replaced.get(name, []))]
    properties[_PICTURE] = [element(_tag(_PICTURE), export.picture)]
    properties[_FIELDS] = nested(_tag(_FIELDS), nested("rdf:Bag", entries)) if entries else []
    return editor.replaced(properties, _PREFIXES)


def _extension(path: str) -> str:
    found = re.search(r"\.([^./\\]+)$", path)
    return found[1].upper() if found else "NONE"


def _tag(key: str) -> str:
    namespace, _, name = key.partition(" ")
    return f"{_PREFIXES[namespace]}:{name}"


def _gist(texts: Sequence[str]) -> set[str]:
    """Return what is left of some texts once a program has sorted and tidied them, as it may when it saves."""
    return {one_line(re.sub(f"[{NOT_XML}]", " ", text)) for text in texts} - {""}


def _shared_texts(name: str, entered: Entered | None) -> list[str]:
    """Return an entry as other programs get it, or nothing if XMP has no place for it."""
    if entered is None or name not in _SHARED:
        return []
    text = "; ".join(entered.texts)
    if name == "rating":
        return [text or "0"] if not text or RATING.fullmatch(text) else []
    return [text] if _SHARED[name][1] == "Alt" else list(entered.texts)


def _property(key: str, kind: str, texts: Sequence[str], held: Node | None) -> list[str]:
    """Return the lines of a property, or none to remove it. Its texts in other languages always stay."""
    if kind == "Alt":
        languages = [(DEFAULT_LANGUAGE, text) for text in texts]
        for item in held.items() if held else ():
            if (language := item.attributes.get(LANGUAGE, DEFAULT_LANGUAGE)) != DEFAULT_LANGUAGE:
                languages.append((language, item.text))
        items = [element("rdf:li", text, f' xml:lang="{escape(language)}"') for language, text in languages]
        return nested(_tag(key), nested("rdf:Alt", items)) if items else []
    if not texts:
        return []
    return array(_tag(key), kind, [text for text in texts if text]) if kind else [element(_tag(key), texts[0])]


def _pruned(tree: Node, keywords: Sequence[str]) -> list[str]:
    """Return a tree that agrees with the keywords, since Lightroom and digiKam go by the tree if there is one."""
    mark, wanted = TREES[tree.name], {word.casefold() for word in keywords}
    paths = []
    for path in tree.texts():
        levels = path.split(mark)
        while levels and one_line(levels[-1]).casefold() not in wanted:
            levels.pop()
        paths.append(mark.join(levels))
    placed = {one_line(level).casefold() for path in paths for level in path.split(mark)}
    paths += [word for word in keywords if word.casefold() not in placed and mark not in word]
    kind = "Seq" if tree.name.startswith(DIGIKAM) else "Bag"
    return array(_tag(tree.name), kind, list(filter(None, dict.fromkeys(paths))))


def _entry(name: str, entered: Entered, replaced: Sequence[str]) -> list[str]:
    def escaped(texts: Sequence[str]) -> list[str]:
        return [_TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text) for text in texts]

    texts = escaped(entered.texts)
    lines = [element("cbir:Name", name)]
    lines += array("cbir:Values", "Seq", texts) if entered.is_list else [element("cbir:Value", texts[0])]
    lines += array("cbir:Replaced", "Seq", escaped(replaced)) if replaced else []
    return nested("rdf:li", lines, ' rdf:parseType="Resource"')
