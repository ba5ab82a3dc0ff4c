"""Truevision TGA, by Pillow."""

import re
from typing import IO

from PIL import Image

from cbir_core import Decoder, Facts, Raster, Wanted

_PLAUSIBLE = rb".[\x00\x01][\x01-\x03\x09-\x0b].{13}[\x01\x08\x0f\x10\x18\x20]"


class Tga(Decoder):
    """Truevision TGA."""

    name = "tga"
    suffixes = ("tga", "targa")

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """It has no signature, so it needs its suffix."""
        return suffix in self.suffixes and bool(re.match(_PLAUSIBLE, header, re.DOTALL))

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        return Raster(_image(file, wanted))

    def facts(self, file: IO[bytes]) -> Facts:
        alpha = _image(file, Wanted(1)).convert("RGBA").getchannel("A")
        return Facts(loss=0, transparent=alpha.getextrema() != (255, 255))


def _image(file: IO[bytes], wanted: Wanted) -> Image.Image:
    from PIL.TgaImagePlugin import TgaImageFile

    image = TgaImageFile(file)
    wanted.admit(*image.size)
    image.load()
    # Many programs leave the spare bits at 0, and mean no transparency by it.
    return image.convert("RGB") if image.mode == "RGBA" and not image.getbbox(alpha_only=True) else image
