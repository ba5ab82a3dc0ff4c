"""JPEG 2000, by OpenJPEG."""

import re
from dataclasses import replace
from typing import IO, Any

from cbir_core import Facts, Raster, Wanted
from cbir_plugins.decoders.pillow import PillowDecoder

_HEAD_BYTES = 4 << 20  # room for a printer's profile
_SIZE = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)
_CODING = re.compile(rb"\xff\x52\x00.{6}(.)", re.DOTALL)
_PROFILE = re.compile(rb"(....)colr[\x02\x03]..", re.DOTALL)


class Jpeg2000(PillowDecoder):
    """JPEG 2000, boxed or as a bare codestream."""

    name = "jpeg2000"
    suffixes = ("jp2", "jpx", "jpf", "j2k", "j2c", "jpc")
    signature = rb"\xff\x4f\xff\x51|\x00\x00\x00\x0cjP  \r\n\x87\n"
    opener = "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile"
    most_bytes = 16 << 30  # room for the largest picture, but a small one may be cut into millions of blocks
    usual_loss = Facts.loss  # even the reversible wavelet may have been cut short

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        head = file.read(_HEAD_BYTES)
        profile = _PROFILE.search(head)
        icc = head[profile.end() : profile.start() + int.from_bytes(profile[1])] if profile else None
        image: Any = self.open(file)
        size = image.size
        wanted.admit(*size)
        bits, levels = _coding(head)
        if bits > 8 and image.mode in ("LA", "RGB", "RGBA", "CMYK"):  # Pillow would round their white up to black
            import imagecodecs

            file.seek(0)
            pixels = imagecodecs.jpeg2k_decode(file.read(), planar=False)
            return Raster(pixels, model="cmyk" if image.mode == "CMYK" else None, white=2**bits - 1, icc=icc)
        # The finest wavelet levels can be left out, where Pillow rounds the size as OpenJPEG does.
        for level in range(levels, 0, -1):
            step = 1 << level
            if 2 * step * wanted.scale(*size) <= 1 and all(-side % step <= step // 2 for side in size):
                image.reduce = level
                break
        try:
            image.load()
        except OSError:  # as with an offset origin, or a tile with fewer levels
            image = self.open(file)
            image.load()
        # A copy, since `reduce` now hides the method of that name.
        return Raster(image.copy() if image.size != size else image, size=size, icc=icc)

    def facts(self, file: IO[bytes]) -> Facts:
        bits = _coding(file.read(_HEAD_BYTES))[0]
        return replace(super().facts(file), bits=max(bits, 8))


def _coding(head: bytes) -> tuple[int, int]:
    """Bits a sample, and wavelet levels."""
    size = _SIZE.search(head)
    coding = size and _CODING.search(head, size.end())
    return (ord(size[1]) % 128 + 1, ord(coding[1])) if size and coding else (8, 0)
