"""Reads IPTC's records, which usually lie in one of Photoshop's resources."""

import contextlib
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator

from cbir_core.metadata.values import Block, Standard, unmarked_text
from cbir_core.spans import DAMAGE, Span

_CHARSET = b"\1\x5a"
_TEXTS = {"title": b"\2\5", "keywords": b"\2\x19", "creator": b"\2\x50", "rights": b"\2\x74", "caption": b"\2\x78"}
_DAYS_AND_TIMES = {"taken": (b"\2\x37", b"\2\x3c"), "digitized": (b"\2\x3e", b"\2\x3f")}
_DAY, _TIME = re.compile(r"^(\d{4})(\d\d)(\d\d)"), re.compile(r"^(\d\d)(\d\d)(\d\d)")
_WANTED = {_CHARSET, *_TEXTS.values(), *(tag for tags in _DAYS_AND_TIMES.values() for tag in tags)}
_CHARSETS = {b"\x1b%G": "utf-8", b"\x1b.A": "latin-1", b"\x1b-A": "latin-1"}
IPTC_RESOURCE, EXIF_RESOURCE, XMP_RESOURCE, DIGEST_RESOURCE = 0x404, 0x422, 0x424, 0x425


def read_iptc(span: Span) -> Block:
    records: defaultdict[bytes, list[bytes]] = defaultdict(list)
    with contextlib.suppress(*DAMAGE):
        for tag, value in records_of(span):
            if tag in _WANTED:
                records[tag].append(value.read())
    charset = _CHARSETS.get(b"".join(records[_CHARSET][:1]))

    def texts(tag: bytes) -> list[str]:
        return [data.decode(charset, "replace") if charset else unmarked_text(data) for data in records[tag]]

    found = {name: texts(tag) for name, tag in _TEXTS.items()}
    for name, tags in _DAYS_AND_TIMES.items():
        day, time = ("".join(texts(tag)[:1]) for tag in tags)
        found[name] = [_DAY.sub(r"\1-\2-\3", day) + " " + _TIME.sub(r"\1:\2:\3", time)]
    found["digest"] = [hashlib.md5(span.read(), usedforsecurity=False).hexdigest()]
    return Block(Standard.IPTC, found, span)


def records_of(span: Span) -> Iterator[tuple[bytes, Span]]:
    offset = 0
    while offset + 5 <= span.size:
        marker, tag, size = span.unpack(">B2sH", offset)
        offset += 5
        if size & 0x8000:  # the rest says how long the real size is
            size, offset = int.from_bytes(span.read(offset, size & 0xF)), offset + (size & 0xF)
        if marker != 0x1C or offset + size > span.size:
            return
        yield tag, span.part(offset, size)
        offset += size
