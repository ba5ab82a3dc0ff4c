"""Finds the blocks of metadata in a file, by its content and not its name."""

import re
from collections.abc import Callable, Iterator

from cbir_core.metadata.boxes import box_blocks
from cbir_core.metadata.iptc import read_iptc
from cbir_core.metadata.tiff import exif_blocks, photoshop_blocks, tiff_blocks
from cbir_core.metadata.values import OTHER, TRAILER, Block, Standard, opaque, unmarked_text
from cbir_core.metadata.xmp import read_xmp
from cbir_core.spans import Span, inflate

MAX_SEARCHED = 2 << 20
_XMP_LABEL, _PHOTOSHOP_LABEL = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_APP1, _APP13, _PIXELS = 0xE1, 0xED, (0xDA, 0xD9)
_PNG_XMP, _PNG_PROFILE = b"XML:com.adobe.xmp", b"Raw profile type "
_PNG_TEXTS = {
    b"Title": "title", b"Description": "caption", b"Author": "creator", b"Copyright": "rights",
    b"Creation Time": "created",
}  # fmt: skip
# The other application segments only say how to show the pixels: JFIF, ICC, Ducky and Adobe.
_OTHER_SEGMENTS = dict.fromkeys((*range(0xE3, 0xEC), 0xEF), OTHER) | {0xFE: "a comment"}
_PNG_PIXELS = b"IHDR PLTE IDAT IEND tRNS iCCP cICP sRGB gAMA cHRM sBIT bKGD pHYs tIME acTL fcTL fdAT iDOT orNT".split()
_PNG_HOUSEKEEPING = re.compile(rb"Software|date:|Raw profile type ic[cm]")
_WEBP_PIXELS = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP")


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


def blocks_of(file: Span) -> Iterator[Block]:
    head = file.read(0, 64)
    return next((read(file) for signature, read in _FORMATS if signature.match(head)), iter(()))


def _jpeg(span: Span) -> Iterator[Block]:
    offset, photoshop = 2, []
    while len(header := span.read(offset, 4)) == 4 and header[0] == 0xFF and header[1] not in _PIXELS:
        if header[1] == 0xFF:  # padding
            offset += 1
            continue
        size = int.from_bytes(header[2:])
        segment = span.part(offset + 4, size - 2)
        if header[1] in _OTHER_SEGMENTS:
            yield opaque(_OTHER_SEGMENTS[header[1]], segment)
        elif header[1] in (_APP1, _APP13):
            label = segment.read(0, len(_XMP_LABEL))
            if label == _XMP_LABEL:
                yield read_xmp(segment.read(len(label)))
            elif label.startswith(b"Exif\0"):
                yield from exif_blocks(segment)
            elif label.startswith(_PHOTOSHOP_LABEL):  # one resource may run over several segments
                photoshop.append(segment.read(len(_PHOTOSHOP_LABEL)))
            elif header[1] == _APP1:  # XMP's overflow, which holds depth maps and unedited pictures
                yield opaque(OTHER, segment)
        offset += 2 + size
    if photoshop:
        yield from photoshop_blocks(Span.of_bytes(b"".join(photoshop)))


def _png(span: Span) -> Iterator[Block]:
    offset, kind = 8, b""
    while kind != b"IEND":
        size, kind = span.unpack(">I4s", offset)
        if kind == b"eXIf":
            yield from exif_blocks(span.part(offset + 8, size))
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            yield from _png_text(kind, span.part(offset + 8, size))
        elif kind not in _PNG_PIXELS:
            yield opaque(OTHER, span.part(offset + 8, size))
        offset += 12 + size
    if offset < span.size:
        yield opaque(TRAILER, span.part(offset))


def _png_text(kind: bytes, chunk: Span) -> Iterator[Block]:
    name, _, rest = chunk.read(0, 512).partition(b"\0")
    profile = name.removeprefix(_PNG_PROFILE).lower() if name.startswith(_PNG_PROFILE) else b""
    if name not in (_PNG_XMP, *_PNG_TEXTS) and profile not in (b"exif", b"app1", b"iptc", b"8bim", b"xmp"):
        yield from [] if _PNG_HOUSEKEEPING.match(name) else [opaque("a comment", chunk)]
        return
    skipped = {b"tEXt": 0, b"zTXt": 1, b"iTXt": len(rest) - len(rest[2:].split(b"\0", 2)[-1])}[kind]
    body = chunk.part(len(name) + 1 + skipped)
    text = body.expanded(inflate) if kind == b"zTXt" or (kind == b"iTXt" and rest[:1] == b"\1") else body.read()
    if name in _PNG_TEXTS:
        label = "a title" if name == b"Title" else "a comment"
        yield Block(Standard.CONTAINER, {_PNG_TEXTS[name]: [unmarked_text(text)]}, text, label)
    elif name == _PNG_XMP:
        yield read_xmp(text)
    elif found := re.match(rb"\n.*\n *\d+\s([0-9a-fA-F\s]+)", text):  # ImageMagick's, GIMP's and digiKam's way
        digits = found[1].translate(None, b" \t\n\r\v\f").decode()
        data = Span.of_bytes(bytes.fromhex(digits[: len(digits) // 2 * 2]))
        if profile == b"xmp":
            yield read_xmp(data.read())
        elif profile in (b"exif", b"app1"):
            yield from exif_blocks(data)
        else:
            yield from photoshop_blocks(data) if data.read(0, 4) == b"8BIM" else [read_iptc(data)]


def _webp(span: Span) -> Iterator[Block]:
    offset = 12
    while offset < span.size:
        kind, size = span.unpack("<4sI", offset)
        if kind == b"EXIF":
            yield from exif_blocks(span.part(offset + 8, size))
        elif kind == b"XMP ":
            yield read_xmp(span.read(offset + 8, size))
        elif kind not in _WEBP_PIXELS:
            yield opaque(OTHER, span.part(offset + 8, size))
        offset += 8 + size + size % 2


def _psd(span: Span) -> Iterator[Block]:
    offset = 30 + span.unpack(">I", 26)[0]
    return photoshop_blocks(span.part(offset + 4, *span.unpack(">I", offset)))


def _raf(span: Span) -> Iterator[Block]:
    return _jpeg(span.part(*span.unpack(">II", 84)))


_READERS: dict[bytes, Callable[[Span], Iterator[Block]]] = {
    rb"\xff\xd8": _jpeg,
    rb"\x89PNG": _png,
    rb"II[*+U]\0|MM\0[*+]|IIR[OS]|MMOR": tiff_blocks,
    rb"RIFF....WEBP": _webp,
    rb"....(ftyp|JXL |jP  )": box_blocks,
    rb"8BPS": _psd,
    rb"FUJIFILMCCD-RAW": _raf,
    rb"GIF8": gif_blocks,
    rb"%PDF": pdf_blocks,
    rb"(\xef\xbb\xbf)?\s*<": svg_blocks,
}
_FORMATS = [(re.compile(signature, re.DOTALL), read) for signature, read in _READERS.items()]
