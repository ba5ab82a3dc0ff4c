"""HEIC and AVIF, which share a container, and state their colour in its nclx box."""

import io
import re
from dataclasses import replace
from typing import IO, Any

from PIL import Image

from cbir_core import Facts, Raster, Span, Wanted, iso_boxes
from cbir_plugins.decoders.pillow import PillowDecoder

_AVIF = rb"....ftyp(....){0,13}?avi[fs]"
_HDR = (16, 18)
_HEAD_BYTES = 1 << 20


class Heif(PillowDecoder):
    """HEIC and HEIF, also in HDR."""

    name = "heif"
    suffixes = ("heic", "heif", "hif")
    signature = rb"(?!%b)....ftyp(hei[cxms]|hev[cxms]|m[is]f1)" % _AVIF
    opener = "pillow_heif.HeifImageFile"
    usual_loss = Facts.loss

    def color(self, image: Image.Image, file: IO[bytes]) -> dict[str, Any]:
        known = image.info.get("nclx_profile")
        cicp = (known["color_primaries"], known["transfer_characteristics"]) if known else _primary_nclx(file)
        if not cicp or (cicp[1] not in _HDR and image.info.get("icc_profile")):
            return {}
        return {} if cicp[0] in (1, 2) and cicp[1] in (1, 2, 6, 13) else {"cicp": cicp}


class Avif(Heif):
    """AVIF, still or animated, also in HDR."""

    name = "avif"
    suffixes = ("avif", "avifs")  # type: ignore[assignment]
    signature = _AVIF
    opener = "PIL.AvifImagePlugin.AvifImageFile"
    for_the_web = True

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        raster = super().read(file, wanted)
        if not raster.cicp or raster.cicp[1] not in _HDR or raster.animated:
            return raster
        import imagecodecs  # Pillow's 8 bits would give HDR a green cast

        file.seek(0)
        deep = imagecodecs.avif_decode(data := file.read())
        return raster if deep.itemsize == 1 else replace(raster, pixels=deep, white=2 ** _av1_bits(data) - 1)

    def facts(self, file: IO[bytes]) -> Facts:
        bits = _av1_bits(file.read(_HEAD_BYTES))
        return replace(super().facts(file), bits=bits)


def _av1_bits(data: bytes) -> int:
    flags = data[data.index(b"av1C") + 6]
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8


def _primary_nclx(file: IO[bytes]) -> tuple[int, int] | None:
    """Primaries and transfer function of the main image. A gain map beside it has its own."""
    file.seek(0)
    empty = Span.of_bytes(bytes(8))
    meta = dict(iso_boxes(dict(iso_boxes(Span.of_file(file))).get(b"meta", empty).part(4)))
    parts = dict(iso_boxes(meta.get(b"iprp", empty)))
    properties = dict(enumerate(iso_boxes(parts.get(b"ipco", empty)), 1))
    for number in _associated(parts.get(b"ipma", empty).read(), int.from_bytes(meta.get(b"pitm", empty).read(4))):
        kind, body = properties.get(number, (b"", empty))
        if kind == b"colr" and (found := re.match(rb"nclx\0(.)\0(.)", body.read(0, 8), re.DOTALL)):
            return ord(found[1]), ord(found[2])
    return None


def _associated(ipma: bytes, item: int) -> list[int]:
    """The numbers of an item's properties, from 1. The top bit of each only marks it as essential."""
    id_bytes, width, entries = 4 if ipma[0] else 2, 1 + (ipma[3] & 1), io.BytesIO(ipma[8:])
    while owner := entries.read(id_bytes):
        numbers = [int.from_bytes(entries.read(width)) for _ in range(int.from_bytes(entries.read(1)))]
        if int.from_bytes(owner) == item:
            return [number % (1 << 8 * width - 1) for number in numbers]
    return []
