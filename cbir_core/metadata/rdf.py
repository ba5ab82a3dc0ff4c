"""Parses the RDF of an XMP packet into its properties, and notes where in the bytes each one lies."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Protocol
from xml.parsers import expat

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
LANGUAGE, DEFAULT_LANGUAGE = "http://www.w3.org/XML/1998/namespace lang", "x-default"
PROPERTY_DEPTH = 2
"""A property lies in a description, which lies in rdf:RDF."""
_MOST_NODES = 200_000


class Handler(Protocol):
    def start(self, name: str, attributes: dict[str, str]) -> None: ...

    def text(self, text: str) -> None: ...

    def end(self, name: str) -> None: ...


def new_parser(encoding: str | None = None) -> expat.XMLParserType:
    """Return a parser that names each element and attribute as "namespace name", whatever its prefix."""
    parser = expat.ParserCreate(encoding, namespace_separator=" ")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse  # only a DOCTYPE can declare entities
    return parser


def parse(parser: expat.XMLParserType, data: bytes, handler: Handler) -> str:
    """Feed the handler as far as the data is well formed. Return what was wrong with it, if anything."""
    parser.StartElementHandler, parser.EndElementHandler = handler.start, handler.end
    parser.CharacterDataHandler = handler.text
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last is an unknown encoding
        return str(error)
    return ""


def _refuse(*_: object) -> None:
    raise ValueError("it has a DOCTYPE")


@dataclass(slots=True, eq=False)
class Node:
    """An element, or an attribute that stands for one."""

    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    start: int = 0
    """The offset of its start tag."""
    closing: int = 0
    """The offset of its end tag, if it has one. It stays 0 if the packet is cut off inside the element."""

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def items(self) -> list["Node"]:
        """Return the items of the array that this property holds, the one in the default language first."""
        found = (item for array in self.children for item in array.children if item.name == f"{RDF} li")
        return sorted(found, key=lambda item: item.attributes.get(LANGUAGE) != DEFAULT_LANGUAGE)

    def texts(self) -> list[str]:
        """Return the texts of this property's items, or else its own text."""
        return [item.text for item in self.items()] or [self.text.strip()]

    def members(self) -> dict[str, "Node"]:
        """Return the parts of a description or a structure by name, in whichever way RDF spells them."""
        holder = next((child for child in self.children if child.name == f"{RDF} Description"), self)
        found = {name: Node(name, pieces=[text]) for name, text in holder.attributes.items()}
        return found | {child.name: child for child in holder.children if child.closing}

    def descendants(self) -> Iterator["Node"]:
        waiting = self.children[::-1]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]


class Packet:
    """The wanted properties of the image itself. What a history or a placed image holds is never among them."""

    def __init__(self, data: bytes, wanted: Container[str], encoding: str | None = None) -> None:
        self.roots: list[Node] = []
        """The rdf:RDF elements, whose children are the descriptions."""
        self._wanted, self._parser = wanted, new_parser(encoding)
        self._open: list[Node] = []
        self._skipped = self._count = 0
        self.fault = parse(self._parser, data, self)
        del self._parser  # it refers back to us, and would wait for the garbage collector
        self.descriptions = [description for root in self.roots for description in root.children]
        self.properties = {name: node for each in self.descriptions for name, node in each.members().items()}

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if self._skipped or (len(self._open) == PROPERTY_DEPTH and name not in self._wanted):
            self._skipped += 1
        elif self._open or name == f"{RDF} RDF":
            self._count += 1
            if self._count > _MOST_NODES:
                raise ValueError(f"it has more than {_MOST_NODES:,} elements")
            node = Node(name, attributes, start=self._parser.CurrentByteIndex)
            (self._open[-1].children if self._open else self.roots).append(node)
            self._open.append(node)

    def text(self, text: str) -> None:
        if len(self._open) > PROPERTY_DEPTH:
            self._open[-1].pieces.append(text)

    def end(self, name: str) -> None:
        if self._skipped:
            self._skipped -= 1
        elif self._open:
            self._open.pop().closing = self._parser.CurrentByteIndex
