"""JPEG XL. imagecodecs gives only the samples, so what they mean is read from the header here (ISO/IEC 18181-1)."""

import contextlib
import ctypes
import importlib
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from cbir_core import Decoder, Facts, Raster, Span, Wanted, iso_boxes
from cbir_plugins.decoders.jpeg import Jpeg

_RATIOS = (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)
_ENUM = (0, 0), (1, 0), (2, 4), (18, 6)
_WHITES = {1: (0.3127, 0.329), 10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}
_PRIMARIES = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_CUSTOM, _LINEAR, _SRGB = 2, 8, 13
_COLOR_EVENT = 0x100
_ALPHA, _SPOT, _SENSOR = 0, 2, 5


@dataclass
class _Header:
    size: tuple[int, int]
    orientation: int = 1
    animated: bool = False
    bits: int = 8
    extras: tuple[int, ...] = ()
    premultiplied: bool = False
    xyb: bool = True
    """Stored in the lossy colour space."""
    profiled: bool = False
    cicp: tuple[int, int] | None = None
    gamma: float | None = None
    chromaticities: tuple[float, ...] | None = None


class JpegXl(Decoder):
    """JPEG XL."""

    name = "jxl"
    revision = 2
    suffixes = ("jxl",)
    signature = rb"\xff\x0a|\x00\x00\x00\x0cJXL \r\n\x87\n"
    most_bytes = 16 << 30  # room for the largest picture, but a small one may have any number of layers

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        return _first(file.read(), wanted)

    def facts(self, file: IO[bytes]) -> Facts:
        data = file.read()
        header = _header(data)
        # Counting frames would mean decoding them all: in doubt, a file holds more than it shows.
        master = header.animated or bool({*header.extras} - {_ALPHA})
        lossy = header.xyb or b"jbrd" in dict(_boxes(data))
        return Facts(loss=Facts.loss * lossy, bits=header.bits, transparent=_ALPHA in header.extras, master=master)

    def frames(self, file: IO[bytes], wanted: Wanted) -> Iterator[Raster]:
        import imagecodecs

        data = file.read()
        first = _first(data, wanted)
        if first.animated:
            # Past the last frame imagecodecs raises nothing, but leaves its output as it was.
            untouched = np.full_like(first.pixels, 90)
            untouched.flat[::7] = 1
            for index in itertools.count():
                pixels = imagecodecs.jpegxl_decode(data, index, keeporientation=True, out=untouched.copy())
                if np.array_equal(pixels, untouched):
                    return
                yield replace(first, pixels=pixels)

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 1 differed only in refusing a recompressed JPEG that had been tagged."""
        return revision != 1


def _first(data: bytes, wanted: Wanted) -> Raster:
    import imagecodecs

    header = _header(data)
    wanted.admit(*header.size)
    if header.profiled and b"jbrd" in dict(_boxes(data)):  # a recompressed JPEG, which has the profile
        # Once its EXIF or XMP has been edited, the JPEG cannot be put together again, but the pixels are still there.
        with contextlib.suppress(imagecodecs.JpegxlError):
            return Jpeg().read(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1)), wanted)
    pixels = imagecodecs.jpegxl_decode(data, 0, keeporientation=True)
    if pixels.ndim == 3 and pixels.shape[1:] == header.size[::-1] != pixels.shape[:2]:
        pixels = pixels[0]  # planes of grey and its extra channels
    needs_profile = header.profiled and not header.xyb
    icc = _profile(data) if needs_profile else None
    return Raster(
        pixels,
        orientation=header.orientation,
        white=1 if pixels.dtype.kind == "f" else 2**header.bits - 1,
        animated=header.animated,
        premultiplied=header.premultiplied,
        icc=icc,
        # libjxl turns a lossy image that has a profile into linear sRGB.
        cicp=(1, _LINEAR) if header.profiled and header.xyb else header.cicp,
        gamma=header.gamma,
        chromaticities=header.chromaticities,
        note="its colour profile cannot be read, so it is taken for sRGB" if needs_profile and not icc else "",
    )


def _profile(data: bytes) -> bytes | None:
    """It is entropy-coded, so ask the libjxl that imagecodecs has loaded. On Windows that exports nothing."""
    libjxl = ctypes.CDLL(importlib.import_module("imagecodecs._jpegxl").__file__)
    if not hasattr(libjxl, "JxlDecoderGetColorAsICCProfile"):
        return None
    libjxl.JxlDecoderCreate.restype = ctypes.c_void_p
    decoder, size = ctypes.c_void_p(libjxl.JxlDecoderCreate(None)), ctypes.c_size_t()
    try:
        libjxl.JxlDecoderSubscribeEvents(decoder, _COLOR_EVENT)
        libjxl.JxlDecoderSetInput(decoder, data, ctypes.c_size_t(len(data)))
        if libjxl.JxlDecoderProcessInput(decoder) != _COLOR_EVENT:
            return None
        libjxl.JxlDecoderGetICCProfileSize(decoder, 0, ctypes.byref(size))
        profile = ctypes.create_string_buffer(size.value)
        return None if libjxl.JxlDecoderGetColorAsICCProfile(decoder, 0, profile, size) else profile.raw
    finally:
        libjxl.JxlDecoderDestroy(decoder)


def _boxes(data: bytes) -> list[tuple[bytes, Span]]:
    """Return the file's boxes. A bare codestream counts as one."""
    file = Span.of_bytes(data)
    return [(b"jxlc", file)] if data.startswith(b"\xff\x0a") else list(iso_boxes(file))


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        value, self._rest = self._rest & (1 << count) - 1, self._rest >> count
        return value

    def choice(self, *choices: tuple[int, int]) -> int:
        """Two bits choose an offset, and how many bits are added to it."""
        offset, count = choices[self.take(2)]
        return offset + self.take(count)

    def size(self, preview: bool = False) -> tuple[int, int]:
        small = self.take()

        def side() -> int:
            if preview and small:
                return 8 * self.choice((16, 0), (32, 0), (1, 5), (33, 9))
            if preview:
                return self.choice((1, 6), (65, 8), (321, 10), (1345, 12))
            return 8 * (self.take(5) + 1) if small else self.choice((1, 9), (1, 13), (1, 18), (1, 30))

        height, ratio = side(), self.take(3)
        return height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else side(), height

    def depth(self) -> int:
        if self.take():  # floats
            bits = self.choice((32, 0), (16, 0), (24, 0), (1, 6))
            self.take(4)
            return bits
        return self.choice((8, 0), (10, 0), (12, 0), (1, 6))

    def coordinates(self, count: int) -> tuple[float, ...]:
        packed = [self.choice((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21)) for _ in range(count)]
        return tuple((value >> 1 ^ -(value & 1)) / 1e6 for value in packed)


def _header(data: bytes) -> _Header:
    start = next(box.start + 4 * (kind == b"jxlp") for kind, box in _boxes(data) if kind in (b"jxlc", b"jxlp"))
    bits = _Bits(data[start + 2 : start + 4096])
    header = _Header(bits.size())
    if bits.take():  # all is as usual
        return header
    if bits.take():
        header.orientation = bits.take(3) + 1
        for preview in (False, True):  # the size at which to show it, and its preview's
            if bits.take():
                bits.size(preview)
        if bits.take():
            header.animated = True
            bits.choice((100, 0), (1000, 0), (1, 10), (1, 30))
            bits.choice((1, 0), (1001, 0), (1, 8), (1, 10))
            bits.choice((0, 0), (0, 3), (0, 16), (0, 32))
            bits.take()
    header.bits = bits.depth()
    bits.take()
    header.extras = tuple(_extra(bits, header) for _ in range(bits.choice((0, 0), (1, 0), (2, 4), (1, 12))))
    header.xyb = bool(bits.take())
    if not bits.take():
        _color(bits, header)
    return header


def _extra(bits: _Bits, header: _Header) -> int:
    """An extra channel's kind."""
    if bits.take():
        return _ALPHA
    kind = bits.choice(*_ENUM)
    bits.depth()
    bits.choice((0, 0), (3, 0), (4, 0), (1, 3))
    bits.take(8 * bits.choice((0, 0), (0, 4), (16, 5), (48, 10)))  # its name
    if kind == _ALPHA:
        header.premultiplied = bool(bits.take())
    elif kind == _SPOT:
        bits.take(64)
    elif kind == _SENSOR:
        bits.choice((1, 0), (0, 2), (3, 4), (19, 8))
    return kind


def _color(bits: _Bits, header: _Header) -> None:
    header.profiled = bool(bits.take())
    grey = bits.choice(*_ENUM) == 1
    if header.profiled:
        return
    white = bits.choice(*_ENUM)
    corners = bits.coordinates(2) if white == _CUSTOM else _WHITES[white]
    primaries = 1 if grey else bits.choice(*_ENUM)
    corners += bits.coordinates(6) if primaries == _CUSTOM else _PRIMARIES[primaries]
    if bits.take():
        header.gamma, header.chromaticities = 1e7 / bits.take(24), corners
    elif (transfer := bits.choice(*_ENUM)) and primaries == _CUSTOM:
        header.gamma, header.chromaticities = 1 if transfer == _LINEAR else 2.2, corners
    elif (primaries, transfer) != (1, _SRGB):
        header.cicp = 12 if (primaries, white) == (11, 1) else primaries, transfer  # H.273 has two kinds of P3
