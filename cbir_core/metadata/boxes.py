"""The formats that are made of boxes: AVIF, HEIF, CR3, JPEG XL and JPEG 2000."""

import re
from collections.abc import Iterator

from cbir_core.metadata.iptc import read_iptc
from cbir_core.metadata.tiff import exif_blocks, tiff_blocks
from cbir_core.metadata.values import GAIN_MAP, OTHER, VIDEO, Block, opaque
from cbir_core.metadata.xmp import read_xmp
from cbir_core.spans import MAX_BLOCK, Span, iso_boxes

_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_IPTC = bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38")
_EXIF = (b"JpgTiffExif->JP2", bytes.fromhex("0537cdab9d0c4431a72afa561f2a113e"))
_CANON = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_ATTACHMENTS = {b"mpvd": VIDEO, b"jhgm": GAIN_MAP, b"sefd": OTHER, b"jumb": OTHER}


def box_blocks(span: Span) -> Iterator[Block]:
    for kind, box in iso_boxes(span):
        if kind in _ATTACHMENTS:
            yield opaque(_ATTACHMENTS[kind], box)
        elif kind == b"meta":
            yield from _auxiliary_pictures(box, span)
            for item in _items(dict(iso_boxes(box.part(4))), span):
                yield from _content(*item)
        elif kind == b"moov" and (canon := dict(iso_boxes(box)).get(_CANON)):
            for name, part in iso_boxes(canon):
                yield from tiff_blocks(part) if name in (b"CMT1", b"CMT2") else ()
        elif kind == b"brob" and (inner := box.read(0, 4)) in (b"Exif", b"xml "):
            yield from _content(inner, Span.of_bytes(box.part(4).expanded(_unbrotli)))
        else:
            yield from _content(kind, box)


def _content(kind: bytes, box: Span) -> Iterator[Block]:
    if kind == b"Exif":
        yield from exif_blocks(box.part(4 + int.from_bytes(box.read(0, 4))))
    elif kind in _EXIF:
        yield from exif_blocks(box)
    elif kind == _IPTC:
        yield read_iptc(box)
    elif kind in (b"xml ", _XMP):
        yield read_xmp(box.read())
    elif len(kind) == 16:
        yield opaque(OTHER, box)


def _auxiliary_pictures(meta: Span, file: Span) -> Iterator[Block]:
    """Gain maps, depth maps and mattes are named by a URN, or by an item's type. Each counts as its whole file."""
    for found in re.finditer(rb"auxC\0{4}([^\0]*)|infe.{8,10}(tmap)", meta.read(), re.DOTALL):
        if found[2] or b"gainmap" in found[1]:
            yield opaque(GAIN_MAP, file)
        elif not found[1].endswith((b":alpha", b":auxid:1")):
            yield opaque("a depth map or matte", file)


class _Numbers:
    """Reads the numbers of a box that starts with a version, one after another."""

    def __init__(self, box: Span) -> None:
        self._box, self.offset = box, 4
        (self.version,) = box.unpack("B")

    def take(self, size: int) -> int:
        self.offset += size
        return int.from_bytes(self._box.unpack(f"{size}s", self.offset - size)[0])


def _items(meta: dict[bytes, Span], file: Span) -> Iterator[tuple[bytes, Span]]:
    """HEIF's items of metadata, less those that describe another image than the primary one."""
    if b"iinf" not in meta or b"iloc" not in meta:
        return
    kinds = {}
    for _, entry in iso_boxes(meta[b"iinf"].part(8 if _Numbers(meta[b"iinf"]).version else 6)):
        numbers = _Numbers(entry)
        item = numbers.take(4 if numbers.version > 2 else 2)
        rest = entry.read(numbers.offset + 2, 256)
        if rest.startswith(b"Exif") or (rest.startswith(b"mime") and b"application/rdf+xml" in rest):
            kinds[item] = b"Exif" if rest.startswith(b"Exif") else b"xml "
    for item in _describing_others(meta) if kinds else ():
        kinds.pop(item, None)
    for item, in_meta, extents in _locations(meta[b"iloc"]) if kinds else ():
        if item in kinds and (home := meta.get(b"idat") if in_meta else file):
            yield kinds.pop(item), Span.of_bytes(b"".join(home.read(at, size or MAX_BLOCK) for at, size in extents))


def _describing_others(meta: dict[bytes, Span]) -> Iterator[int]:
    if b"pitm" in meta and b"iref" in meta:
        primary = int.from_bytes(meta[b"pitm"].read(4, 4))
        code, width = ("I", 4) if _Numbers(meta[b"iref"]).version else ("H", 2)
        for kind, reference in iso_boxes(meta[b"iref"].part(4)):
            item, count = reference.unpack(f">{code}H")
            if kind == b"cdsc" and primary not in reference.unpack(f">{count}{code}", width + 2):
                yield item


def _locations(box: Span) -> Iterator[tuple[int, bool, list[tuple[int, int]]]]:
    numbers = _Numbers(box)
    (offset_size, length_size), (base_size, index_size) = divmod(numbers.take(1), 16), divmod(numbers.take(1), 16)
    id_size = 4 if numbers.version > 1 else 2
    for _ in range(numbers.take(id_size)):
        item, method = numbers.take(id_size), numbers.take(2 if numbers.version else 0)
        numbers.take(2)
        base, extents = numbers.take(base_size), []
        for _ in range(numbers.take(2)):
            numbers.take(index_size if numbers.version else 0)
            extents.append((base + numbers.take(offset_size), numbers.take(length_size)))
        yield item, method & 0xF == 1, extents


def _unbrotli(data: bytes) -> bytes:
    import imagecodecs

    try:
        return bytes(imagecodecs.brotli_decode(data, out=MAX_BLOCK))
    except (RuntimeError, ValueError):
        return b""
