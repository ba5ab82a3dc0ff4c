"""JPEG: decoded at a half, a quarter or an eighth where that is enough."""

import io
import math
import re
import struct
from dataclasses import replace
from typing import IO, Any

import numpy as np
from PIL import Image

from cbir_core import Facts, ImageError, Raster, Wanted
from cbir_plugins.decoders.pillow import PillowDecoder

_END = b"\xff\xd9"
_MOST_MISSING = 0.2
_MOST_SCANS = 100  # ten are usual
_SEGMENT = re.compile(rb"\xff[^\x00\x01\xff\xd0-\xd8]")
_LOSSLESS_FRAMES = b"\xc3\xc7\xcb\xcf"
_EXIF, _INTEROPERABILITY, _COLOR_SPACE = 0x8769, 0xA005, 0xA001
_ADOBE_RGB = {"gamma": 563 / 256, "chromaticities": (0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)}


class Jpeg(PillowDecoder):
    """JPEG, also lossless or cut a little short, and the first picture of an MPO."""

    name = "jpeg"
    suffixes = ("jpg", "jpeg", "jpe", "jfif", "mpo")
    signature = rb"\xff\xd8\xff"
    opener = "PIL.JpegImagePlugin.JpegImageFile"

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        try:
            return self._read(file, wanted)
        except OSError as error:
            if "truncated" not in str(error) or not (raster := self._read_cut(file, wanted)):
                raise
            return raster

    def _read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        image = self.open(file)
        size = image.size
        wanted.admit(*size)
        _check_scans(image, file)
        # libjpeg cannot scale a lossless file, and Pillow would let it write past the smaller image.
        if (share := wanted.scale(*size)) <= 0.5 and self.loss(image, file):
            image.draft(None, (math.ceil(image.width * share), math.ceil(image.height * share)))
        return Raster.of(image, size=size, **self.color(image, file))

    def _read_cut(self, file: IO[bytes], wanted: Wanted) -> Raster | None:
        """None if too much is missing. The data ends where two different endings give different pixels."""
        file.seek(0)
        data = file.read()
        ended, padded = (self._read(io.BytesIO(data + filler + _END), wanted) for filler in (b"", b"\x5a" * 4096))
        differs = np.asarray(ended.pixels) != np.asarray(padded.pixels)
        rows = np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))
        if not len(rows):
            return replace(ended, note="its end marker is missing")
        image = self.open(file)
        refined = image.info.get("progressive") and b"\xff\xda" in data[file.tell() :]  # the first scan is whole
        return (
            replace(ended, note="it is cut short") if refined or rows[0] >= (1 - _MOST_MISSING) * len(differs) else None
        )

    def color(self, image: Image.Image, file: IO[bytes]) -> dict[str, Any]:
        """Cameras mark Adobe RGB as DCF says: an "uncalibrated" colour space, and the interoperability index R03."""
        if image.mode != "RGB" or image.info.get("icc_profile") or b"R03" not in image.info.get("exif", b""):
            return {}
        try:
            exif = image.getexif()
            marked = exif.get_ifd(_EXIF).get(_COLOR_SPACE) != 1 and exif.get_ifd(_INTEROPERABILITY).get(1) == "R03"
        except (KeyError, SyntaxError, TypeError, ValueError, struct.error, Warning):
            return {}
        return _ADOBE_RGB if marked else {}

    def loss(self, image: Image.Image, file: IO[bytes]) -> float:
        tables = getattr(image, "quantization", None)
        return sum(tables[min(tables)]) / 64 if tables and not _is_lossless(file) else 0

    def facts(self, file: IO[bytes]) -> Facts:
        image: Any = self.open(file)
        loss = self.loss(image, file)
        steps = tuple(image.quantization[min(image.quantization)]) if loss else None
        return Facts(loss=loss, quantizer=steps, dpi=float(image.info.get("dpi", (0,))[0]))


def _check_scans(image: Image.Image, file: IO[bytes]) -> None:
    """A scan of a dozen bytes costs a pass over the whole picture. The file is where opening it has left it."""
    length = 6 + 2 * len(image.getbands())
    start = file.seek(-length - 2, io.SEEK_CUR) + length + 2
    if file.read(length + 2).rfind(b"\xff\xda") == 0 and not image.info.get("progressive"):
        return  # the first scan has every channel, and libjpeg reads no other
    file.seek(start)
    data, at, scans = file.read(), 0, 1
    while (found := _SEGMENT.search(data, at)) and found[0] != _END:
        scans += found[0] == b"\xff\xda"
        if scans > _MOST_SCANS:
            raise ImageError(f"it has more than the limit of {_MOST_SCANS} scans")
        at = found.end() + int.from_bytes(data[found.end() : found.end() + 2])


def _is_lossless(file: IO[bytes]) -> bool:
    """Walks the segments before the first scan. As for libjpeg, stray bytes between them do not count."""
    file.seek(2)
    previous = b""
    while (byte := file.read(1)) and (previous, byte) != (b"\xff", b"\xda"):
        if previous == b"\xff" and byte in _LOSSLESS_FRAMES:
            return True
        if previous == b"\xff" and byte not in b"\x00\x01\xff\xd0\xd1\xd2\xd3\xd4\xd5\xd6\xd7\xd8\xd9":
            file.seek(max(int.from_bytes(file.read(2)) - 2, 0), io.SEEK_CUR)
        previous = byte
    return False
