"""Photoshop's composite, which ends the file: the layers before it are stepped over, however large."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Literal

import numpy as np
from PIL import Image

from cbir_core import Array, Decoder, ImageError, Raster, Span, Wanted, photoshop_resources
from cbir_plugins.decoders.jpeg import Jpeg

_BITMAP, _INDEXED, _RGB, _CMYK, _MULTICHANNEL, _LAB = 0, 2, 3, 4, 7, 9
_MODELS: dict[int, Literal["grey", "rgb", "cmyk", "lab"]] = {_RGB: "rgb", _CMYK: "cmyk", _LAB: "lab"}
_CHANNELS = {"grey": 1, "rgb": 3, "lab": 3, "cmyk": 4}
_THUMBNAIL, _ICC, _CLEAR_INDEX, _VERSION_INFO = 1036, 1039, 1047, 1057
_LONG_BLOCKS = b"LMsk Lr16 Lr32 Layr Mt16 Mt32 Mtrn Alph FMsk lnk2 lnk3 lnkE FEid FXid FELS PxSD pths".split()
_MOST_CHANNELS = 64  # Photoshop allows 56
_NO_COMPOSITE = "saved without Maximize Compatibility"


class Psd(Decoder):
    """Photoshop's PSD and PSB: the composite."""

    name = "psd"
    suffixes = ("psd", "psb", "psdt")
    signature = rb"8BPS\x00[\x01\x02]"

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        version, stored, height, width, bits, mode = struct.unpack(">4xH6xHIIHH", file.read(26))
        wanted.admit(width, height)
        if stored > _MOST_CHANNELS:  # zipped, they are unpacked together
            raise ImageError(f"it has more than the limit of {_MOST_CHANNELS} channels")
        if bits not in (1, 8, 16, 32):
            raise ValueError(f"{bits} bits a channel")
        palette = file.read(_number(file, 4))
        blocks = photoshop_resources(Span.of_bytes(file.read(_number(file, 4))))
        resources = {number: data.read() for number, data in blocks if _THUMBNAIL <= number <= _VERSION_INFO}
        if resources.get(_VERSION_INFO, b"")[4:5] == b"\0":
            if _THUMBNAIL not in resources:
                raise ImageError(f"{_NO_COMPOSITE}, so it holds no picture of the whole")
            thumbnail = Jpeg().read(io.BytesIO(resources[_THUMBNAIL][28:]), wanted)
            return replace(thumbnail, size=(width, height), note=f"{_NO_COMPOSITE}, so only its thumbnail was read")
        clear = _skip_layers(file, 4 * version)
        model = "rgb" if mode == _MULTICHANNEL and stored >= 3 else _MODELS.get(mode, "grey")
        colors, icc = _CHANNELS[model], resources.get(_ICC)
        clear = clear and stored > colors and model != "lab"
        pixels = np.empty((height, width, colors + clear), np.float32 if bits == 32 else np.uint8)
        rows = _rows(file, stored * height, (width * bits + 7) // 8, bits, 2 * version)
        for channel in range(pixels.shape[2]):
            for row in pixels[..., channel]:
                row[:] = _values(next(rows), bits)[:width]
        if mode == _INDEXED:
            image = Image.fromarray(pixels[..., 0])
            image.putpalette(np.frombuffer(palette, np.uint8, 768).reshape(3, 256).T.tobytes())
            if _CLEAR_INDEX in resources:
                image.info["transparency"] = int.from_bytes(resources[_CLEAR_INDEX])
            return Raster(image, icc=icc)
        white = 1 if bits == 32 else 255
        if mode in (_BITMAP, _CMYK):
            np.subtract(white, pixels[..., :colors], out=pixels[..., :colors])
        elif clear:  # the composite lies on white, and taking that away leaves it premultiplied
            for row in pixels:
                row[:, :-1] -= np.minimum(row[:, :-1], white - row[:, -1:])
        linear = (1, 8) if bits == 32 and not icc else None
        return Raster(pixels, model=model, white=white, premultiplied=clear, icc=icc, cicp=linear)


def _number(file: IO[bytes], length: int, signed: bool = False) -> int:
    data = file.read(length)
    if len(data) < length:
        raise EOFError("it ends too soon")
    return int.from_bytes(data, signed=signed)


def _skip_layers(file: IO[bytes], long: int) -> bool:
    """Whether they say that the composite's first extra channel is its alpha. A length takes `long` bytes."""
    end = _number(file, long) + file.tell()
    clear = False
    if file.tell() + long + 2 <= end:
        length = _number(file, long)
        after = file.tell() + length
        clear = length >= 2 and _number(file, 2, signed=True) < 0
        file.seek(after)
        file.seek(int.from_bytes(file.read(4)), io.SEEK_CUR)  # the global mask
        while not clear and file.tell() + 12 <= end and file.read(4) in (b"8BIM", b"8B64"):
            key = file.read(4)
            length = _number(file, long if key in _LONG_BLOCKS else 4)
            after = file.tell() + length + -length % 4
            deep = key in (b"Layr", b"Lr16", b"Lr32") and length >= 2
            clear = key in (b"Mtrn", b"Mt16", b"Mt32") or (deep and _number(file, 2, signed=True) < 0)
            file.seek(after)
    file.seek(end)
    return clear


def _rows(file: IO[bytes], count: int, length: int, bits: int, long: int) -> Iterator[bytes | bytearray]:
    """Each channel's rows of `length` bytes in turn. A packed row's length takes `long` bytes."""
    import imagecodecs

    compression = _number(file, 2)
    if compression == 0:
        yield from (file.read(length) for _ in range(count))
    elif compression == 1:
        for packed in np.frombuffer(file.read(count * long), f">u{long}", count).tolist():
            yield imagecodecs.packbits_decode(file.read(packed))
    else:
        data = imagecodecs.zlib_decode(file.read(), out=count * length)
        kind = np.dtype(">u2" if bits == 16 else "u1")
        for row in np.frombuffer(data, kind).reshape(count, -1):
            if compression == 3:  # differences, and floats byte by byte
                row = row.cumsum().astype(kind).reshape(4 if bits == 32 else 1, -1).T
            yield row.tobytes()


def _values(row: bytes | bytearray, bits: int) -> Array:
    """Floats, or else 0 to 255."""
    if bits == 1:
        return np.unpackbits(np.frombuffer(row, np.uint8)) * 255
    values = np.frombuffer(row, {8: "u1", 16: ">u2", 32: ">f4"}[bits])
    return (values.astype(np.uint32) + 128) // 257 if bits == 16 else values
