"""Reads when a picture was taken, with what, and how it was described. No pixel is decoded, and no location read."""

import contextlib
from collections.abc import Sequence

from cbir_core.metadata.containers import blocks_of
from cbir_core.metadata.values import Block, Standard, merge
from cbir_core.metadata.xmp import read_xmp
from cbir_core.spans import DAMAGE, Span

__all__ = ["read_metadata"]


def read_metadata(path: str, sidecars: Sequence[str] = ()) -> dict[str, tuple[str, ...]]:
    """Those of `taken`, `camera`, `title`, `keywords` and `rating` that have values. Give sidecars weakest first.

    It raises OSError if a file cannot be read. Damaged metadata gives what came before the damage.
    """
    blocks: list[Block] = []
    with open(path, "rb", buffering=0) as file, contextlib.suppress(*DAMAGE):
        for block in blocks_of(Span.of_file(file)):
            blocks.append(block)
    for sidecar in sidecars:
        with open(sidecar, "rb", buffering=0) as file:
            blocks.append(read_xmp(Span.of_file(file).read())._replace(standard=Standard.SIDECAR))
    return merge(blocks) if blocks else {}
