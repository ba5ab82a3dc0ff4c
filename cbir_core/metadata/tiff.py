"""TIFF's directories, of which EXIF, TIFF files and most RAW files are made."""

import contextlib
import struct
from collections.abc import Iterator

from cbir_core.metadata.iptc import EXIF_RESOURCE, IPTC_RESOURCE, XMP_RESOURCE, read_iptc, resources
from cbir_core.metadata.span import DAMAGE, Span
from cbir_core.metadata.values import Block, Standard, unmarked_text
from cbir_core.metadata.xmp import read_xmp

_TEXTS = {0x10F: "make", 0x110: "model", 0x9003: "taken", 0x9004: "digitized"}
_WINDOWS_TEXTS = {0x9C9B: "title", 0x9C9E: "keywords"}
_XMP, _RATING, _IPTC, _PHOTOSHOP, _EXIF = 0x2BC, 0x4746, 0x83BB, 0x8649, 0x8769
_WANTED = {*_TEXTS, *_WINDOWS_TEXTS, _XMP, _RATING, _IPTC, _PHOTOSHOP, _EXIF}
_TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 6: 1, 7: 1, 8: 2, 9: 4, 13: 4, 16: 8, 18: 8, 129: 1}
_MAX_ENTRIES = 4096


def tiff_blocks(span: Span) -> Iterator[Block]:
    tags = _tags(span)
    yield _exif(span, tags)
    if _PHOTOSHOP in tags:
        yield from photoshop_blocks(tags[_PHOTOSHOP])
    if _IPTC in tags:
        yield read_iptc(tags[_IPTC])
    if _XMP in tags:
        yield read_xmp(tags[_XMP].read())


def exif_blocks(span: Span) -> Iterator[Block]:
    """Some programs put JPEG's label before the EXIF of other formats too."""
    return tiff_blocks(span.part(6) if span.read(0, 4) == b"Exif" else span)


def photoshop_blocks(span: Span) -> Iterator[Block]:
    for number, data in resources(span):
        if number == IPTC_RESOURCE:
            yield read_iptc(data)
        elif number == EXIF_RESOURCE:
            yield _exif(data, _tags(data))
        elif number == XMP_RESOURCE:
            yield read_xmp(data.read())


def _exif(span: Span, tags: dict[int, Span]) -> Block:
    texts = {name: [unmarked_text(tags[tag].read().split(b"\0", 1)[0])] for tag, name in _TEXTS.items() if tag in tags}
    for tag, name in _WINDOWS_TEXTS.items():
        if tag in tags:
            text = tags[tag].read().decode("utf-16-le", "ignore").partition("\0")[0]
            texts[name] = text.split(";") if name == "keywords" else [text]
    if _RATING in tags:
        texts["rating"] = [str(_number(span, tags[_RATING], signed=True))]
    return Block(Standard.EXIF, texts)


def _tags(span: Span) -> dict[int, Span]:
    """The values in the first directory and its EXIF directory. The one with the location is never opened."""
    tags: dict[int, Span] = {}
    with contextlib.suppress(*DAMAGE):
        is_big = span.read(0, 4) in (b"II+\0", b"MM\0+")
        tags |= _directory(span, span.part(8, 8) if is_big else span.part(4, 4), is_big)
        if _EXIF in tags:
            tags |= _directory(span, tags[_EXIF], is_big)
    return tags


def _directory(span: Span, pointer: Span, is_big: bool) -> Iterator[tuple[int, Span]]:
    order = "<" if span.read(0, 2) == b"II" else ">"
    counter, word, entry = (8, 8, struct.Struct(f"{order}HHQQ")) if is_big else (2, 4, struct.Struct(f"{order}HHII"))
    start = _number(span, pointer) + counter
    table = span.read(start, min(_number(span, span.part(start - counter, counter)), _MAX_ENTRIES) * entry.size)
    for index, (tag, kind, count, offset) in enumerate(
        entry.iter_unpack(table[: len(table) // entry.size * entry.size])
    ):
        if tag in _WANTED and kind in _TYPE_SIZES:
            size = count * _TYPE_SIZES[kind]
            value = span.part(offset if size > word else start + (index + 1) * entry.size - word, size)
            if value.size == size:
                yield tag, value


def _number(span: Span, value: Span, signed: bool = False) -> int:
    return int.from_bytes(value.read(0, 8), "little" if span.read(0, 2) == b"II" else "big", signed=signed)
