"""The formats that have no simple way to their XMP, so that part of the file is searched: GIF, SVG and PDF."""

import re
from collections.abc import Iterator

from cbir_core.metadata.span import Span, inflate
from cbir_core.metadata.values import Block, opaque
from cbir_core.metadata.xmp import read_xmp

MAX_SEARCHED = 2 << 20


def gif_blocks(span: Span) -> Iterator[Block]:
    if packet := span.read(0, MAX_SEARCHED).partition(b"\x21\xff\x0bXMP DataXMP")[2]:
        yield read_xmp(packet)
    # A comment comes just before another extension, a picture or the end.
    for comment in re.finditer(
        rb"\x21\xfe(.[\t\n\r\x20-\xff]+)\0[\x21\x2c\x3b]", span.read(0, MAX_SEARCHED), re.DOTALL
    ):
        if len(comment[1]) > comment[1][0] > 0:
            yield opaque("a comment", Span.of_bytes(comment[1][1:]))


def svg_blocks(span: Span) -> Iterator[Block]:
    """The drawing's DOCTYPE is left behind. Inkscape writes no packet, and declares its prefixes on the drawing."""
    text = span.read(0, MAX_SEARCHED)
    start = text.find(b"<x:xmpmeta" if b"<x:xmpmeta" in text else b"<svg")
    if 0 <= start < (end := text.find(b":RDF>", text.find(b":RDF", start) + 5)):
        yield read_xmp(text[start:end])


def pdf_blocks(span: Span) -> Iterator[Block]:
    """Placed pictures bring their own packets, so only the one that the document's catalog names will do."""
    text = span.read(0, MAX_SEARCHED) + span.read(max(MAX_SEARCHED, span.size - MAX_SEARCHED))
    catalogs = [match.start() for match in re.finditer(rb"/Type\s{0,9}/Catalog\b", text)]
    if not catalogs:
        return
    catalog = text[text.rfind(b" obj", 0, catalogs[-1]) : text.find(b"endobj", catalogs[-1])]
    if reference := re.search(rb"/Metadata\s+(\d{1,10})\s+0\s+R", catalog):
        # An edit appends a new object under the same number.
        start = max(text.rfind(b"%b%b 0 obj" % (blank, reference[1])) for blank in (b"\n", b"\r", b" "))
        if start >= 0:
            dictionary, _, stream = text[start:].partition(b"stream")
            yield read_xmp(inflate(stream.lstrip(b"\r\n")) if b"/FlateDecode" in dictionary else stream)
