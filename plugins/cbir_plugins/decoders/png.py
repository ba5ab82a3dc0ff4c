"""PNG, with the colour that its chunks state."""

import contextlib
import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any

import cv2
import numpy as np
from PIL import Image

from cbir_core import Raster, Wanted
from cbir_plugins.decoders.pillow import PillowDecoder

_START = b"\x89PNG\r\n\x1a\n"
_SHOWN = b"IHDR PLTE IDAT IEND tRNS iCCP cICP sRGB gAMA cHRM eXIf acTL fcTL fdAT".split()
_SRGB = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_MOST_PROFILE_BYTES = 32 << 20


class Png(PillowDecoder):
    """PNG, still or animated."""

    name = "png"
    revision = 2
    suffixes = ("png", "apng")
    signature = _START
    opener = "PIL.PngImagePlugin.PngImageFile"

    def open(self, file: IO[bytes]) -> Image.Image:
        try:
            return super().open(file)
        except ValueError:  # Pillow refuses a profile of over 1 MB, by a limit that is the host program's to set
            image = super().open(_with_chunks(file, lambda kind: kind != b"iCCP"))
            image.info["icc_profile"] = _profile(file)
            return image

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        try:
            raster = super().read(file, wanted)
        except (SyntaxError, ValueError):  # Pillow refuses a file for a long or faulty chunk that no viewer needs
            file = _with_chunks(file, lambda kind: kind in _SHOWN)
            raster = super().read(file, wanted)
        return _deepened(raster, file) if raster.cicp or raster.gamma else raster

    def color(self, image: Image.Image, file: IO[bytes]) -> dict[str, Any]:
        """In the standard's order of precedence: cICP, iCCP, sRGB, then gAMA and cHRM."""
        for kind, _ in itertools.takewhile(lambda chunk: chunk[0] != b"IDAT", _chunks(file)):
            if kind == b"cICP":
                return {"cicp": tuple(file.read(10)[8:])}
        if image.info.get("icc_profile") or "srgb" in image.info or not image.info.get("gamma"):
            return {}
        gamma, chromaticities = 1 / image.info["gamma"], image.info.get("chromaticity", _SRGB)
        chromaticities = chromaticities if len(chromaticities) == len(_SRGB) else _SRGB
        if abs(gamma - 2.2) < 0.1 and np.allclose(chromaticities, _SRGB, atol=0.01):
            return {}  # this is how many programs say sRGB
        return {"gamma": gamma, "chromaticities": chromaticities}

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 1 differed only in refusing a file with a large profile."""
        return revision != 1 and super().changed_since(file, revision)


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Each chunk's type and whole size, with the file at its start."""
    at = file.seek(len(_START))
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        file.seek(at)
        yield kind, length + 12
        at = file.seek(at + length + 12)


def _with_chunks(file: IO[bytes], is_kept: Callable[[bytes], bool]) -> IO[bytes]:
    """Return a copy of the file that has only some types of chunk."""
    return io.BytesIO(_START + b"".join(file.read(size) for kind, size in _chunks(file) if is_kept(kind)))


def _profile(file: IO[bytes]) -> bytes | None:
    """Return the ICC profile, or None if there is none or it is broken."""
    chunk = next((file.read(size)[8:-4] for kind, size in _chunks(file) if kind == b"iCCP"), b"")
    with contextlib.suppress(zlib.error):
        # A name and one byte for the compression method come first.
        return zlib.decompressobj().decompress(chunk.partition(b"\0")[2][1:], _MOST_PROFILE_BYTES) or None
    return None


def _deepened(raster: Raster, file: IO[bytes]) -> Raster:
    """Pillow keeps 8 bits of 16-bit colour, which is too few for linear light or HDR."""
    file.seek(0)
    if file.read(26)[24:] not in (b"\x10\x02", b"\x10\x06") or raster.animated:
        return raster
    file.seek(0)
    deep = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return raster if deep is None else replace(raster, pixels=deep[..., [2, 1, 0, 3][: deep.shape[2]]])
