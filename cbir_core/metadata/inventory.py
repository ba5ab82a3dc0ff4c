"""All that a file holds beside its picture, so that no file is cleared away with something of its own.

Whatever is not known to be housekeeping counts, whether or not it is ever read as a field.
"""

import re
from collections.abc import Iterator
from typing import IO

from cbir_core.metadata.containers import blocks_of
from cbir_core.metadata.iptc import records_of
from cbir_core.metadata.tiff import GPS, exif_values
from cbir_core.metadata.values import GAIN_MAP, OTHER, TRAILER, VIDEO, Block, Standard, unmarked_text
from cbir_core.metadata.xmp import xmp_leaves
from cbir_core.spans import DAMAGE, Span

Item = tuple[str, object]
"""What to call it, and its value. One text is one item, whichever standard holds it."""

_CAMERA = "the camera's details"
# For each: its EXIF tags, IPTC records and XMP properties.
_NAMED: dict[str, tuple[int | bytes | str, ...]] = {
    "keywords": (0x9C9E, b"\2\x19", "subject", "Keywords", "hierarchicalSubject", "TagsList", "LastKeywordXMP"),
    "a title": (0x9C9B, b"\2\5", b"\2\x69", "title", "Headline"),
    "a caption": (0x10E, b"\2\x78", "description", "ImageDescription"),
    "a comment": (0x9286, 0x9C9C, "UserComment"),
    "a creator": (0x13B, 0x9C9D, b"\2\x50", "creator", "Artist"),
    "a copyright notice": (0x8298, b"\2\x74", "rights", "Copyright"),
    "a rating": (0x4746, 0x4749, "Rating", "Label"),
    "a date": (0x9003, 0x9004, b"\2\x37", b"\2\x3c", "DateTimeOriginal", "DateCreated", "CreateDate"),
    "a location": (GPS, "GPSLatitude", "GPSLongitude"),
    _CAMERA: (0x10F, 0x110, 0x829A, 0x829D, 0x8827, 0x920A, 0x927C, "Make", "Model"),
}
_LABELS = {key: label for label, keys in _NAMED.items() for key in keys}
# How the pixels are stored, what saved them and when, and the blocks that are looked into by themselves.
_EXIF_HOUSEKEEPING = {
    *range(254, 267), 273, 274, *range(277, 285), 296, 297, 301, 305, 306, *range(316, 326), *range(330, 342), 347,
    *range(512, 533), 700, *range(0x5100, 0x5113), 0x83BB, 0x8649, 0x8773, 0x9000, 0x9010, 0x9101, 0x9102,
    *range(0xA000, 0xA004), 0xA005, 0xA500, 0xEA1C, 0xEA1D,
}  # fmt: skip
_IPTC_HOUSEKEEPING = (b"\1\0", b"\1\x5a", b"\2\0", b"\2\x41", b"\2\x46")
_XMP_HOUSEKEEPING = re.compile(
    r".*gimp.org/xmp/ .*|.* (CreatorTool|ModifyDate|MetadataDate|format|ColorMode|ICCProfile|LegacyIPTCDigest|History"
    r"|(Original)?DocumentID|InstanceID|DerivedFrom)"
)
_XMP_MIRRORS = re.compile(r"http://(ns.adobe.com/(exif|tiff)|cipa.jp/exif)/")
"""What exports copy from EXIF into XMP, in another notation. Of that, only what is named above counts."""
_SIGNATURES = re.compile(
    r"CREATOR: gd-jpeg v[\d.]+ \(using IJG JPEG v\d+\)(, (default quality|quality = \d+))?|Lavc[\d.]+"
    r'|Created with (The )?GIMP|Optimized by JPEGmini [\w. ]+|LEAD Technologies Inc. V[\d.]+|\{"shape": [][\d, ]+\}'
)
"""What encoders write as a comment, unasked."""
_MAKER_NOTE = 0x927C
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")


def inventory(file: IO[bytes]) -> set[Item]:
    """If the metadata is damaged, that counts as an item which only the same bytes share."""
    file.seek(0)
    span, found = Span.of_file(file), set[Item]()
    try:
        for block in blocks_of(span):
            found.update(_items(block))
    except DAMAGE:
        found.add(("metadata that cannot be read", span.digest()))
    if span.read(0, 2) == b"\xff\xd8":
        file.seek(0)
        found.update(_jpeg_trailer(file.read()))
    return found


def _items(block: Block) -> Iterator[Item]:
    source = block.source if isinstance(block.source, Span) else Span.of_bytes(block.source)
    if block.standard == Standard.EXIF:
        for tag, value in exif_values(source):
            if tag not in _EXIF_HOUSEKEEPING:
                yield from _item(tag, _exif_text(tag, value))
    elif block.standard == Standard.IPTC:
        for record, data in records_of(source):
            if record not in _IPTC_HOUSEKEEPING:
                yield from _item(record, unmarked_text(data.read()))
    elif block.standard == Standard.XMP:
        if (leaves := xmp_leaves(source.read())) is None:
            raise ValueError("malformed XMP")
        for name, texts in leaves.items():
            if (key := name.rpartition(" ")[2]) in _LABELS:
                yield from (item for text in texts for item in _item(key, text))
            elif not (_XMP_HOUSEKEEPING.fullmatch(name) or _XMP_MIRRORS.match(name)):
                yield from _item(name, "\0".join(map(str.strip, texts)))  # a structure's parts belong together
    elif block.label and not _SIGNATURES.fullmatch(source.read(0, 256).decode("latin-1").strip("\0\n ")):
        yield block.label, source.digest()


def _exif_text(tag: int, value: bytes | tuple[float, ...]) -> str:
    if isinstance(value, tuple):  # programs round fractions as they copy them
        return " ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in value)
    if tag == _MAKER_NOTE:  # its bytes change whenever a program moves it
        return "a maker's note"
    if tag in range(0x9C9B, 0x9CA0):
        return value.decode("utf-16-le", "ignore")
    is_text = tag in (0x10E, 0x13B, 0x8298)
    return unmarked_text(value) if is_text else value.removeprefix(b"ASCII\0").decode("latin-1")


def _item(key: int | bytes | str, text: str) -> Iterator[Item]:
    if (text := text.strip("\0 \t\r\n")) and not _SIGNATURES.fullmatch(text):
        text = re.sub(r"\D", "", text)[:14] if _LABELS.get(key) == "a date" else text
        yield (_LABELS[key], text) if key in _LABELS else (OTHER, (key, text))


def _jpeg_trailer(data: bytes) -> Iterator[Item]:
    """Phones put gain maps, second pictures and videos after the end marker. Padding there is nothing."""
    at = 2
    while (marker := _MARKER.search(data, at)) and marker[0] != b"\xff\xd9":
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    if marker and (trailer := data[marker.end() :].strip(b"\0\xff\r\n ")):
        signs = {GAIN_MAP: rb"hdrgm|hdrgainmap|ts:21496", VIDEO: rb"ftyp", "a second picture": rb"\A\xd8\xff"}
        label = next((label for label, sign in signs.items() if re.search(sign, trailer)), TRAILER)
        yield label, Span.of_bytes(trailer).digest()
