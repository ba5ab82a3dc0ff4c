"""Reads when a picture was taken, with what, and how it was described. No pixel is decoded, and no location read.

We parse EXIF, IPTC and XMP ourselves, because pyexiv2 and IPTCInfo3 are not permissively licensed, python-xmp-toolkit
needs a system library, and ExifRead reads no IPTC.
"""

import contextlib
import functools
from collections.abc import Sequence

from cbir_core.metadata.containers import blocks_of
from cbir_core.metadata.precedence import merge
from cbir_core.metadata.sidecar import Export, Sidecar
from cbir_core.metadata.values import Block
from cbir_core.spans import DAMAGE, Span

__all__ = ["read_export", "read_metadata", "read_sidecar"]

_parsed = functools.lru_cache(2)(Sidecar.of)  # an image's sidecars are read for its metadata, and then for an export


def read_metadata(path: str, sidecars: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """Return the fields that an image and its sidecars give values to. Give sidecars weakest first.

    It raises OSError if a file cannot be read. Damaged metadata gives what came before the damage.
    """
    blocks: list[Block] = []
    with open(path, "rb", buffering=0) as file, contextlib.suppress(*DAMAGE):
        for block in blocks_of(Span.of_file(file)):
            blocks.append(block)
    blocks += [sidecar.block for sidecar in _applying(path, sidecars)]
    return merge(blocks) if blocks else {}


def read_export(path: str, sidecars: Sequence[str]) -> Export | None:
    """Return the entries that were exported for an image, from the strongest sidecar that holds an export."""
    return next((sidecar.export for sidecar in _applying(path, sidecars)[::-1] if sidecar.export), None)


def read_sidecar(path: str) -> Sidecar:
    with open(path, "rb", buffering=0) as file:
        return _parsed(Span.of_file(file).read())


def _applying(path: str, names: Sequence[str]) -> list[Sidecar]:
    """A sidecar with the image's whole name, such as a.jpg.xmp, is the image's however it is marked."""
    sidecars = {name: read_sidecar(name) for name in names}
    return [sidecar for name, sidecar in sidecars.items() if name[:-4] == path or sidecar.suits(path)]
