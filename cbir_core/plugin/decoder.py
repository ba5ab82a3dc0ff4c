"""Decoders: a file's pixels as it stores them. The core makes them upright, sRGB, opaque and small."""

import re
import struct
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import IO, Any, ClassVar, Literal

from PIL import Image

from cbir_core.arrays import Array
from cbir_core.errors import CbirError, ImageError
from cbir_core.plugin.base import Plugin

HEADER_BYTES = 1024
MAX_PIXELS = 400_000_000
MOST_PAGES = 2000
_ORIENTATION_TAG = 0x0112


class TooLargeHereError(CbirError):
    """The image is valid, but has more pixels than this caller wants to hold."""


@dataclass
class Wanted:
    """Tells a decoder how much of an image is needed, so that it can take shortcuts."""

    side: int
    """The long side, in pixels, of the picture that will be kept."""
    part: int | None = None
    """If only a region will be kept, this is its long side in the original's pixels."""
    most_pixels: int = MAX_PIXELS
    admitted: int = 0
    page: int = 1
    """Which page, from 1. Only a decoder that has `pages` is ever asked for another than the first."""

    def require_page(self, count: int) -> None:
        """Raise `ImageError` unless the wanted page is among so many."""
        if self.page > count:
            raise ImageError(f"it has no page {self.page}")

    def scale(self, width: int, height: int) -> float:
        """Return the share of an original's width and height that is enough. It is at most 1."""
        return min(self.side / (self.part or max(width, height)), 1)

    def admit(self, width: int, height: int) -> None:
        """Call this before holding so many pixels, and let what it raises pass."""
        if width * height > MAX_PIXELS:
            raise ImageError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
        if width * height > self.most_pixels:
            raise TooLargeHereError
        self.admitted = max(self.admitted, width * height)


@dataclass(frozen=True)
class Raster:
    """Pixels as a file stores them, with what the file says about them.

    The first of `cicp`, `icc` and `gamma` that is given states the colour. With none of them, it is sRGB.
    """

    pixels: Image.Image | Array
    """A PIL image of any mode; or (height, width) or (height, width, channels) of bool, unsigned integers or floats."""
    _: KW_ONLY
    size: tuple[int, int] | None = None
    """The original's width and height before `orientation`, if `pixels` shows all of it at another scale."""
    orientation: int = 1
    """How to turn the pixels upright, as EXIF's orientation from 1 to 8."""
    model: Literal["grey", "rgb", "cmyk", "lab"] | None = None
    """What an array's channels mean. If it has one channel more than the model, the last is alpha.

    By default 1 or 2 channels are grey, and 3 or 4 are RGB. Each runs from 0 to `white`. In CMYK 0 is no ink. In Lab
    that range stands for L* from 0 to 100, and for a* and b* from −128 to 127.
    """
    white: float | None = None
    """The value of a full sample. By default it is an integer type's largest, or for floats 1, 255 or 65535."""
    premultiplied: bool = False
    """Whether an array's colours have been multiplied by its alpha."""
    icc: bytes | None = None
    cicp: tuple[int, int] | None = None
    """Primaries and transfer function as ITU-T H.273 numbers them: (1, 8) is linear sRGB, and (9, 16) is HDR10."""
    gamma: float | None = None
    """Light = sample ** gamma, so 2.2 is usual."""
    chromaticities: tuple[float, ...] | None = None
    """The x and y of white, red, green and blue that go with `gamma`. By default they are those of sRGB."""
    note: str = ""
    """A fault that the file was read in spite of. The report of `add` shows it."""
    animated: bool = False
    """Whether it is a frame of an animation. If it is blank, another frame then stands for the file."""

    @classmethod
    def of(cls, image: Image.Image, **stated: Any) -> "Raster":
        """Load a PIL image, and take its own orientation and ICC profile unless others are `stated`."""
        image.load()  # first, since Pillow turns a TIFF upright as it loads, and drops the tag
        try:
            orientation = int(image.getexif().get(_ORIENTATION_TAG, 1))
        except (SyntaxError, TypeError, ValueError, struct.error, Warning):
            orientation = 1  # damaged EXIF is no reason to lose the picture
        return cls(image, **{"orientation": orientation, "icc": image.info.get("icc_profile"), **stated})


@dataclass(frozen=True)
class Facts:
    """What a file holds beyond one picture, and what saving it has cost. These decide which copy `tidy` keeps."""

    frames: int = 1
    loss: float = 40.0
    """The mean step of a JPEG that loses as much: 0 if lossless, 6 at quality 95, 58 at 50, and 40 if unknown."""
    bits: int = 8
    transparent: bool = False
    """Whether any pixel is less than opaque."""
    master: bool = False
    """Whether it holds more than it shows, as RAW, layers and vectors do. Such a file is never called a copy."""
    _: KW_ONLY
    quantizer: tuple[int, ...] | None = None
    """A JPEG's 64 luma steps, row by row. They show whether it was saved from another file."""
    for_the_web: bool = False
    """Whether no camera or scanner writes its format, so that less evidence shows it to be an export."""
    dpi: float = 0
    """Its resolution in print, or 0 if it states none."""
    unseen: bytes = b""
    """A digest of what its frames do not show in 8-bit RGB: deeper samples, inks, or an animation's timing."""


class Decoder(Plugin):
    """Reads one file format. Raise `revision` whenever a file would give other pixels: `sync` reads those again.

    Each method gets a seekable file at its start, which it leaves open. It reads nothing else, and imports its library
    itself. An `ImageError` gives the reason why a file is skipped. `NotImplementedError` calls the file unsupported,
    and any other error calls it damaged.
    """

    _kind = "decoders"
    _attributes = (*Plugin._attributes, "suffixes", "signature")

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The suffixes of its files, in lower case and without the dot. Scans take every file that has one."""
    signature: ClassVar[bytes | None] = None
    """A regular expression for the file's start, in which a dot is any byte. Without one, the suffix decides."""
    most_bytes: ClassVar[int | None] = None
    """For a format whose header cannot tell what it will take: the memory that `read` is allowed on Linux.

    Such a file is decoded in a worker process and under the time limit, even when it is a query.
    """

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Say whether this decoder reads a file, given its first 1,024 bytes and its suffix, which may be wrong.

        If several decoders recognise a file, one that lists its suffix reads it.
        """
        return bool(re.match(self.signature, header, re.DOTALL)) if self.signature else suffix in self.suffixes

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        """Return the image: the wanted page, or the first frame."""
        raise NotImplementedError

    def pages(self, file: IO[bytes]) -> int:
        """Optional. Return how many pages the file has. Each is then read, and catalogued as an image of its own."""
        return 1

    def facts(self, file: IO[bytes]) -> Facts:
        """Optional. Say what the file holds. Without this, none of its files is ever offered for deletion."""
        return Facts(master=True)

    def frames(self, file: IO[bytes], wanted: Wanted) -> Iterator[Raster]:
        """Optional. Yield every frame or page, if there are several. Each is used before the next is asked for."""
        return iter(())

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Optional. Say whether an earlier revision may have given other pixels for this file.

        This runs in the main process, so read only the header. Revision 0 stands for a format 1 catalog's images.
        """
        return True
