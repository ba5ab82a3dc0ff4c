"""Tells from its headers whether a camera RAW has been cut off. LibRaw would develop what is missing as black."""

import operator
import struct
from collections.abc import Iterator
from typing import IO

from cbir_core import Span, iso_boxes

_SUB_IFDS = 330
_PIECES = {273: 279, 324: 325}  # from the tag of the strips' or tiles' offsets to the tag of their lengths
_TAGS = {_SUB_IFDS, *_PIECES, *_PIECES.values()}
_INTEGERS = {3: "H", 4: "I", 13: "I"}
_ENDLESS = 1 << 62


def is_cut_off(file: IO[bytes]) -> bool:
    """Say whether the file ends before its pictures do, if it is a TIFF, CR3 or RAF. It is left at its start."""
    file.seek(0)
    whole = Span.of_file(file)
    try:
        return any(end > whole.size for end in _ends(whole))
    except struct.error:  # it ends inside a header
        return True
    finally:
        file.seek(0)


def _ends(file: Span) -> Iterator[int]:
    """Yield the offset at which each stretch of image data is said to end."""
    head = file.read(0, 16)
    if head.startswith((b"II*\0", b"MM\0*")):
        yield from _tiff_ends(file, "<" if head.startswith(b"II") else ">")
    elif head.startswith(b"FUJIFILMCCD-RAW"):
        yield sum(file.unpack(">II", 100))  # the offset and length of the sensor's data
    elif head[4:12] == b"ftypcrx ":
        # In a span of the true size, the box would be trimmed to fit.
        data = next((box for kind, box in iso_boxes(file._replace(size=_ENDLESS)) if kind == b"mdat"), file)
        if data.start + data.size < _ENDLESS:  # a box may also just run to the end of the file
            yield data.start + data.size


def _tiff_ends(file: Span, order: str) -> Iterator[int]:
    """tifffile would not do, since it passes over a directory or a tag that lies beyond the end."""
    waiting, seen = set(file.unpack(f"{order}I", 4)), {0}
    while waiting := waiting - seen:
        seen.add(at := waiting.pop())
        (count,), tags = file.unpack(f"{order}H", at), {}
        for entry in range(at + 2, at + 2 + 12 * count, 12):
            tag, kind, length, offset = file.unpack(f"{order}HHII", entry)
            if tag in _TAGS and kind in _INTEGERS:
                layout = f"{order}{length}{_INTEGERS[kind]}"
                tags[tag] = file.unpack(layout, entry + 8 if struct.calcsize(layout) <= 4 else offset)
        for offsets, lengths in _PIECES.items():
            yield from map(operator.add, tags.get(offsets, ()), tags.get(lengths, ()))
        waiting.update(tags.get(_SUB_IFDS, ()))
        (following,) = file.unpack(f"{order}I", at + 2 + 12 * count)
        if following < file.size:  # a sound file may have rubbish here
            waiting.add(following)
