"""Reads IPTC's records, which usually lie in one of Photoshop's resources."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator

from cbir_core.metadata.values import Block, Standard, unmarked_text
from cbir_core.spans import DAMAGE, Span

_CHARSET, _TITLE, _KEYWORD, _DATE, _TIME = b"\1\x5a", b"\2\5", b"\2\x19", b"\2\x37", b"\2\x3c"
_CHARSETS = {b"\x1b%G": "utf-8", b"\x1b.A": "latin-1", b"\x1b-A": "latin-1"}
IPTC_RESOURCE, EXIF_RESOURCE, XMP_RESOURCE = 0x404, 0x422, 0x424


def read_iptc(span: Span) -> Block:
    records: defaultdict[bytes, list[bytes]] = defaultdict(list)
    with contextlib.suppress(*DAMAGE):
        for tag, value in records_of(span):
            if tag in (_CHARSET, _TITLE, _KEYWORD, _DATE, _TIME):
                records[tag].append(value.read())
    charset = _CHARSETS.get(b"".join(records[_CHARSET][:1]))

    def texts(tag: bytes) -> list[str]:
        return [data.decode(charset, "replace") if charset else unmarked_text(data) for data in records[tag]]

    day = re.sub(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", "".join(texts(_DATE)[:1]))
    time = re.sub(r"^(\d\d)(\d\d)(\d\d)", r"\1:\2:\3", "".join(texts(_TIME)[:1]))
    return Block(Standard.IPTC, {"title": texts(_TITLE), "keywords": texts(_KEYWORD), "taken": [f"{day} {time}"]}, span)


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
