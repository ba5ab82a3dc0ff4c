"""What the formats that Pillow reads have in common, and those that need nothing more."""

import importlib
from collections.abc import Iterator
from typing import IO, Any, ClassVar

from PIL import Image, ImageSequence

from cbir_core import Decoder, Facts, Raster, Wanted


class PillowDecoder(Decoder):
    opener: ClassVar[str]
    """The module and class. `Image.open` would import every format, and obey the host program's limit on pixels."""
    usual_loss: ClassVar[float] = 0
    for_the_web: ClassVar[bool] = False

    def open(self, file: IO[bytes]) -> Image.Image:
        module, _, name = self.opener.rpartition(".")
        file.seek(0)
        return getattr(importlib.import_module(module), name)(file, "")

    def color(self, image: Image.Image, file: IO[bytes]) -> dict[str, Any]:
        """The fields of `Raster` that state a colour other than sRGB, without an ICC profile."""
        return {}

    def loss(self, image: Image.Image, file: IO[bytes]) -> float:
        return self.usual_loss

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        image = self.open(file)
        wanted.admit(*image.size)
        return Raster.of(image, animated=getattr(image, "is_animated", False), **self.color(image, file))

    def facts(self, file: IO[bytes]) -> Facts:
        image = self.open(file)
        deep = image.mode[0] in "IF" or any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
        frames = getattr(image, "n_frames", 1)
        clear = image.has_transparency_data and image.convert("RGBA").getchannel("A").getextrema() != (255, 255)
        bits, dpi = image.info.get("bit_depth", 16 if deep else 8), float(image.info.get("dpi", (0,))[0])
        timing = [frame.copy().info.get("duration") for frame in ImageSequence.Iterator(image)] if frames > 1 else []
        unseen = str(timing).encode() if any(timing) else b""
        return Facts(frames, self.loss(image, file), bits, clear, for_the_web=self.for_the_web, dpi=dpi, unseen=unseen)

    def frames(self, file: IO[bytes], wanted: Wanted) -> Iterator[Raster]:
        color = self.color(self.open(file), file)
        image = self.open(file)
        for number in range(getattr(image, "n_frames", 1)):
            image.seek(number)
            wanted.admit(*image.size)
            yield Raster.of(image, **color)

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 0 knew only ICC profiles and first frames."""
        image = self.open(file)
        return revision != 0 or getattr(image, "is_animated", False) or bool(self.color(image, file))


class Bmp(PillowDecoder):
    """Windows and OS/2 bitmaps."""

    name = "bmp"
    suffixes = ("bmp",)
    signature = rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00"
    opener = "PIL.BmpImagePlugin.BmpImageFile"


class Gif(PillowDecoder):
    """GIF, still or animated."""

    name = "gif"
    suffixes = ("gif",)
    signature = rb"GIF8[79]a"
    opener = "PIL.GifImagePlugin.GifImageFile"
    usual_loss = 20


class Netpbm(PillowDecoder):
    """PPM, PGM and PBM."""

    name = "netpbm"
    suffixes = ("ppm", "pgm", "pbm", "pnm")
    signature = rb"P[1-6]\s+[#\d]"
    opener = "PIL.PpmImagePlugin.PpmImageFile"


class WebP(PillowDecoder):
    """WebP, still or animated."""

    name = "webp"
    suffixes = ("webp",)
    signature = rb"RIFF....WEBP"
    opener = "PIL.WebPImagePlugin.WebPImageFile"
    for_the_web = True

    def loss(self, image: Image.Image, file: IO[bytes]) -> float:
        file.seek(12)
        return 0 if b"VP8L" in file.read(1 << 16) else Facts.loss
