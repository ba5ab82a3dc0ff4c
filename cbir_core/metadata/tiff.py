"""TIFF's directories, of which EXIF, TIFF files and most RAW files are made."""

import contextlib
import re
import struct
from collections.abc import Container, Iterator

from cbir_core.metadata.iptc import DIGEST_RESOURCE, EXIF_RESOURCE, IPTC_RESOURCE, XMP_RESOURCE, read_iptc
from cbir_core.metadata.values import OTHER, Block, Standard, opaque, unmarked_text
from cbir_core.metadata.xmp import read_xmp
from cbir_core.spans import DAMAGE, Span, photoshop_resources

_TEXTS = {
    0x10E: "caption", 0x10F: "make", 0x110: "model", 0x132: "modified", 0x13B: "creator", 0x8298: "rights",
    0x9003: "taken", 0x9004: "digitized",
}  # fmt: skip
_WINDOWS_TEXTS = {0x9C9B: "title", 0x9C9D: "creator", 0x9C9E: "keywords"}
_XMP, _RATING, _IPTC, _PHOTOSHOP, _EXIF, GPS = 0x2BC, 0x4746, 0x83BB, 0x8649, 0x8769, 0x8825
_MAKER_NOTE, _FUJIFILM_RATING = 0x927C, 0x1431
_WANTED = {*_TEXTS, *_WINDOWS_TEXTS, _XMP, _RATING, _IPTC, _PHOTOSHOP, _EXIF, _MAKER_NOTE}
_ARTIST = re.compile(r'"((?:[^"]|"")*+)"(?:; |$)|(.+?)(?:; |$)', re.DOTALL)
"""Several artists are parted by "; ", and one whose name holds that is quoted."""
_NOTES = (1008, 1034, 1035)  # of Photoshop's resources, what people type: a caption, a copyright flag and a URL
_PATHS = range(2000, 3000)
_TYPES = {
    1: "B", 2: "s", 3: "H", 4: "I", 5: "II", 6: "b", 7: "s", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d", 13: "I",
    16: "Q", 17: "q", 18: "Q", 129: "s",
}  # fmt: skip
_TYPE_SIZES = {kind: struct.calcsize(f"<{codes}") for kind, codes in _TYPES.items()}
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
    for number, data in photoshop_resources(span):
        if number == IPTC_RESOURCE:
            yield read_iptc(data)
        elif number == EXIF_RESOURCE:
            yield _exif(data, _tags(data))
        elif number == XMP_RESOURCE:
            yield read_xmp(data.read())
        elif number == DIGEST_RESOURCE:
            yield Block(Standard.CONTAINER, {"synced": [data.read(0, 16).hex()]})
        elif number in _PATHS:
            yield opaque("a clipping path", data)
        elif number in _NOTES and data.read().strip(b"\0"):
            yield opaque(OTHER, data)


def _exif(span: Span, tags: dict[int, Span]) -> Block:
    texts = {name: _texts(name, tags[tag].read()) for tag, name in _TEXTS.items() if tag in tags}
    for tag, name in _WINDOWS_TEXTS.items():
        if tag in tags and not "".join(texts.get(name, ())).strip():
            text = tags[tag].read().decode("utf-16-le", "ignore").partition("\0")[0]
            texts[name] = [text] if name == "title" else text.split(";")
    if _RATING in tags:
        texts["rating"] = [str(_number(span, tags[_RATING], signed=True))]
    elif _MAKER_NOTE in tags:
        texts["rating"] = _fujifilm_rating(tags[_MAKER_NOTE])
    return Block(Standard.EXIF, texts, span)


def _texts(name: str, value: bytes) -> list[str]:
    parts = value.split(b"\0", 2)
    text = unmarked_text(b"\n".join(parts[:2]) if name == "rights" else parts[0])  # the photographer's and the editor's
    if name == "creator":
        return [plain or quoted.replace('""', '"') for quoted, plain in _ARTIST.findall(text)]
    return [text]


def _fujifilm_rating(note: Span) -> list[str]:
    """Its maker note is a little-endian directory, whose offset follows the maker's name."""
    with contextlib.suppress(*DAMAGE):
        if note.read(0, 8) == b"FUJIFILM":
            entries = _directory(note, note.part(8, 4), {_FUJIFILM_RATING})
            return [str(_number(note, value)) for _, _, value in entries]
    return []


def exif_values(span: Span) -> Iterator[tuple[int, bytes | tuple[float, ...]]]:
    """Every tag and value of the first and the EXIF directory. Those of the GPS directory all come as `GPS`."""
    order, pointers = _order(span), [(0, _first_pointer(span))]
    for parent, pointer in pointers:
        for tag, kind, value in _directory(span, pointer):
            if tag in (_EXIF, GPS) and not parent:
                pointers.append((tag, value))
            elif parent == GPS:
                yield from [(GPS, bytes([tag % 256]) + value.read())] if tag else []  # 0 is only its version
            elif kind in (1, 2, 7, 129) or value.size > 64:
                yield tag, value.read()
            else:
                numbers = struct.iter_unpack(order + _TYPES[kind], value.read())
                yield tag, tuple(each[0] / (each[1] or 1) if each[1:] else each[0] for each in numbers)


def _tags(span: Span) -> dict[int, Span]:
    """The wanted values in the first directory and its EXIF directory."""
    tags: dict[int, Span] = {}
    with contextlib.suppress(*DAMAGE):
        tags |= {tag: value for tag, _, value in _directory(span, _first_pointer(span), _WANTED)}
        if _EXIF in tags:
            tags |= {tag: value for tag, _, value in _directory(span, tags[_EXIF], _WANTED)}
    return tags


def _is_big(span: Span) -> bool:
    return span.read(0, 4) in (b"II+\0", b"MM\0+")


def _order(span: Span) -> str:
    return "<" if span.read(0, 2) in (b"II", b"FU") else ">"  # the second begins Fujifilm's maker note


def _first_pointer(span: Span) -> Span:
    return span.part(8, 8) if _is_big(span) else span.part(4, 4)


def _directory(span: Span, pointer: Span, wanted: Container[int] = range(1 << 16)) -> Iterator[tuple[int, int, Span]]:
    """Each entry's tag, type and value."""
    order, is_big = _order(span), _is_big(span)
    counter, word, entry = (8, 8, struct.Struct(f"{order}HHQQ")) if is_big else (2, 4, struct.Struct(f"{order}HHII"))
    start = _number(span, pointer) + counter
    table = span.read(start, min(_number(span, span.part(start - counter, counter)), _MAX_ENTRIES) * entry.size)
    for index, (tag, kind, count, offset) in enumerate(
        entry.iter_unpack(table[: len(table) // entry.size * entry.size])
    ):
        if tag in wanted and kind in _TYPE_SIZES:
            size = count * _TYPE_SIZES[kind]
            value = span.part(offset if size > word else start + (index + 1) * entry.size - word, size)
            if value.size == size:
                yield tag, kind, value


def _number(span: Span, value: Span, signed: bool = False) -> int:
    return int.from_bytes(value.read(0, 8), "little" if _order(span) == "<" else "big", signed=signed)
