"""Replaces some properties of an XMP packet, and leaves every other byte as it was."""

import itertools
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from html import escape

from cbir_core.metadata.rdf import RDF, Node, Packet

NOT_XML = "\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"
"""The characters that XML cannot hold, and the carriage return, which it turns into a line feed."""

_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>
"""
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_START_TAG = re.compile(rb"<(?P<name>[^\s/>]+)(?:%b)*\s*(?P<empty>/?)>" % _ATTRIBUTE.pattern)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_WIDE = {b"\xff\xfe": "utf-16-le", b"<\0": "utf-16-le", b"\xfe\xff": "utf-16-be", b"\0<": "utf-16-be"}


class Editor:
    """It raises ValueError for a packet that is not well formed, since a part of that could be lost."""

    def __init__(self, content: bytes, wanted: Container[str]) -> None:
        """Only the `wanted` properties can be read and replaced. Empty content starts a new packet."""
        declared = _DECLARED.match(content)
        self._encoding = _WIDE.get(content[:2]) or (declared[1].decode() if declared else "utf-8")
        try:
            self._data = (content.decode(self._encoding).lstrip().rstrip("\0") or _EMPTY).encode()
        except (UnicodeError, LookupError):
            raise ValueError(f"it cannot be read as {self._encoding}") from None
        self.packet = Packet(self._data, wanted, "utf-8")
        if self.packet.fault or not self.packet.roots:
            raise ValueError(self.packet.fault or "it holds no RDF")

    def replaced(self, properties: Mapping[str, Sequence[str]], namespaces: Mapping[str, str]) -> bytes:
        """Return the packet with these lines of XML for each property. `namespaces` gives their prefixes."""
        root = self.packet.roots[-1]
        start_tag, added = self._start_tag(root), self._description(properties, namespaces)
        if start_tag["empty"]:
            insertion = (start_tag.start("empty"), start_tag.end(), b">%b\n </%b>" % (added, start_tag["name"]))
        else:
            at = self._before_blanks(root.closing)
            insertion = (at, at, added)
        cuts = [(*span, b"") for each in self.packet.descriptions for span in self._cuts(each, properties)]
        parts, done = [], 0
        for start, stop, text in [*cuts, insertion]:
            parts += [self._data[done:start], text]
            done = stop
        return b"".join([*parts, self._data[done:]]).decode().encode(self._encoding, "xmlcharrefreplace")

    def _description(self, properties: Mapping[str, Sequence[str]], namespaces: Mapping[str, str]) -> bytes:
        """Return a description that declares its own prefixes, so that the packet's do not matter."""
        # All the descriptions of a packet must be about the same thing.
        about = max((each.attributes.get(f"{RDF} about", "") for each in self.packet.descriptions), default="")
        used = {RDF, *(name.partition(" ")[0] for name, lines in properties.items() if lines)}
        declared = "".join(f'\n    xmlns:{prefix}="{uri}"' for uri, prefix in namespaces.items() if uri in used)
        body = "".join(f"\n   {line}" for lines in properties.values() for line in lines)
        return f'\n  <rdf:Description rdf:about="{escape(about)}"{declared}>{body}\n  </rdf:Description>'.encode()

    def _cuts(self, description: Node, names: Container[str]) -> list[tuple[int, int]]:
        """Return where these properties are, or where the whole description is if it holds nothing else."""
        attributes = [span for name, span in self._attributes(description) if name in names]
        elements = [self._span(child) for child in description.children if child.name in names]
        edges = [self._start_tag(description).end(), *itertools.chain(*elements), description.closing]
        between = (self._data[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        has_attributes = any(name not in names and name != f"{RDF} about" for name in description.attributes)
        return attributes + elements if has_attributes or any(map(bytes.strip, between)) else [self._span(description)]

    def _attributes(self, node: Node) -> Iterator[tuple[str, tuple[int, int]]]:
        """The parser gives the attributes in their order, less the declarations of prefixes."""
        found = _ATTRIBUTE.finditer(self._data, *self._start_tag(node).span())
        spans = (each.span() for each in found if each[1].partition(b":")[0] != b"xmlns")
        return zip(node.attributes, spans, strict=True)

    def _span(self, node: Node) -> tuple[int, int]:
        start_tag = self._start_tag(node)
        end = start_tag.end() if start_tag["empty"] else self._data.index(b">", node.closing) + 1
        return self._before_blanks(node.start), end

    def _start_tag(self, node: Node) -> re.Match[bytes]:
        found = _START_TAG.match(self._data, node.start)
        assert found, "the parser has accepted it"
        return found

    def _before_blanks(self, offset: int) -> int:
        while self._data[offset - 1] in b" \t\r\n":
            offset -= 1
        return offset


def element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{escape(re.sub(f'[{NOT_XML}]', ' ', text), quote=False)}</{tag}>"


def nested(tag: str, lines: Sequence[str], attributes: str = "") -> list[str]:
    return [f"<{tag}{attributes}>", *(f" {line}" for line in lines), f"</{tag}>"]


def array(tag: str, kind: str, texts: Sequence[str]) -> list[str]:
    """Return the lines of a property that holds a Bag or a Seq."""
    return nested(tag, nested(f"rdf:{kind}", [element("rdf:li", text) for text in texts]))
