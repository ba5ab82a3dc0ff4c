"""Decoders: a file's pixels as it stores them. The core makes them upright, sRGB, opaque and small."""

from __future__ import annotations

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
"""The most pages that are read of one file."""
_ORIENTATION_TAG = 0x0112


class TooLargeHereError(CbirError):
    """The image is valid, but has more pixels than this caller wants to hold."""


@dataclass
class Wanted:
    """Tells a decoder how much of an image is needed, so that it can take shortcuts.

    Attributes:
        side: The long side, in pixels, of the picture that will be kept.
        part: If only a region will be kept, its long side in the original's pixels, and otherwise None. The decoder
            still returns the whole image, and the core crops it.
        most_pixels: The most pixels that the caller can hold at present. `admit` checks it.
        admitted: The most pixels that `admit` has allowed so far.
        page: The page to read, counted from 1. Only a decoder that has `pages` is asked for a later one.
    """

    side: int
    part: int | None = None
    most_pixels: int = MAX_PIXELS
    admitted: int = 0
    page: int = 1

    def require_page(self, count: int) -> None:
        """Check that a file of `count` pages has the wanted page.

        Raises:
            ImageError: It does not.
        """
        if self.page > count:
            raise ImageError(f"it has no page {self.page}")

    def scale(self, width: int, height: int) -> float:
        """Return the share of an original's `width` and `height`, in pixels, that is enough. It is at most 1.

        At 0.25, for example, a decoder may decode at a quarter of the size, and state the original's in `Raster.size`.
        """
        return min(self.side / (self.part or max(width, height)), 1)

    def admit(self, width: int, height: int) -> None:
        """Ask to hold `width` × `height` pixels. Call it before decoding them, and do not catch what it raises.

        Raises:
            ImageError: They are more than 400 megapixels, so the file is skipped.
            TooLargeHereError: They are more than `most_pixels`. The core then reads the file again, when no other large
                image is in memory.
        """
        if width * height > MAX_PIXELS:
            raise ImageError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels")
        if width * height > self.most_pixels:
            raise TooLargeHereError
        self.admitted = max(self.admitted, width * height)


@dataclass(frozen=True)
class Raster:
    """Pixels as a file stores them, with what the file says about them. `Decoder.read` returns one.

    Every field but `pixels` is an optional keyword. The colour is stated by `cicp`, `icc`, or `gamma` with
    `chromaticities`, in that order of precedence. With none of them, it is sRGB.

    Attributes:
        pixels: A PIL image of any mode, or a (height, width) or (height, width, channels) array of bool, unsigned
            integers or floats.
        size: The original's width and height before `orientation` is applied, if `pixels` shows all of it at another
            scale.
        orientation: How to turn the pixels upright, as EXIF's orientation from 1 to 8.
        model: What an array's channels mean: "grey", "rgb", "cmyk" or "lab". One channel more than the model has is
            alpha, and any other number makes the file unsupported. By default 1 or 2 channels are grey, and 3 or 4 are
            RGB. Each runs from 0 to `white`. In CMYK, 0 is no ink. In Lab, that range stands for L* from 0 to 100, and
            for a* and b* from −128 to 127.
        white: The value of a full sample in an array. By default it is an integer type's largest value. For floats it
            is guessed from the samples, and is usually 1, 255 or 65535.
        premultiplied: Whether an array's colours have been multiplied by its alpha.
        icc: The bytes of an ICC profile. One that is broken, or does not fit the pixels, is ignored.
        cicp: The primaries and the transfer function, as ITU-T H.273 numbers them: (1, 8) is linear sRGB, and (9, 16)
            is HDR10.
        gamma: The exponent in light = sample ** gamma, for which 2.2 is usual.
        chromaticities: Eight numbers that go with `gamma`: the x and y of white, red, green and blue. By default they
            are those of sRGB.
        note: A fault in the file that did not prevent reading it. The report of `add` shows it.
        animated: Whether this is a frame of an animation. If it is blank, the core then takes one with more contrast
            from `Decoder.frames`.
    """

    pixels: Image.Image | Array
    _: KW_ONLY
    size: tuple[int, int] | None = None
    orientation: int = 1
    model: Literal["grey", "rgb", "cmyk", "lab"] | None = None
    white: float | None = None
    premultiplied: bool = False
    icc: bytes | None = None
    cicp: tuple[int, int] | None = None
    gamma: float | None = None
    chromaticities: tuple[float, ...] | None = None
    note: str = ""
    animated: bool = False

    @classmethod
    def of(cls, image: Image.Image, **stated: Any) -> Raster:
        """Return the raster of a PIL image, with the image's own EXIF orientation and ICC profile.

        Args:
            image: The image. It is loaded now, and whatever Pillow raises in loading it is passed on.
            **stated: Other fields of the raster. An `orientation` or `icc` among them overrides the image's own.
        """
        image.load()  # first, since Pillow turns a TIFF upright as it loads, and drops the tag
        try:
            orientation = int(image.getexif().get(_ORIENTATION_TAG, 1))
        except (SyntaxError, TypeError, ValueError, struct.error, Warning):
            orientation = 1  # damaged EXIF is no reason to lose the picture
        return cls(image, **{"orientation": orientation, "icc": image.info.get("icc_profile"), **stated})


@dataclass(frozen=True)
class Facts:
    """What a file holds beyond one picture, and how lossy it is. `tidy` uses these to keep the better of two copies.

    `Decoder.facts` returns one. The fields from `quantizer` on are keywords only.

    Attributes:
        frames: The number of frames or pages. If it is above 1, and the file is no `master`, `Decoder.frames` must
            yield that many.
        loss: The mean quantisation step of a JPEG that loses as much: 0 if lossless, 6 at quality 95, 58 at quality 50,
            and 40 if unknown.
        bits: The number of bits in each sample.
        transparent: Whether any pixel is less than opaque.
        master: Whether the file holds more than it shows, as RAW, layered and vector files do. Such a file is never
            called a copy.
        quantizer: A JPEG's 64 luma quantisation steps, row by row. They show whether it was saved from another file.
        for_the_web: Whether the format is one that no camera or scanner writes. Less evidence is then needed to call
            the file an export of another.
        dpi: The resolution in print, in dots per inch, or 0 if the file states none.
        unseen: A digest of what the frames do not show in 8-bit RGB, such as deeper samples, inks, or an animation's
            timing. It is empty if there is nothing of the kind.
    """

    frames: int = 1
    loss: float = 40.0
    bits: int = 8
    transparent: bool = False
    master: bool = False
    _: KW_ONLY
    quantizer: tuple[int, ...] | None = None
    for_the_web: bool = False
    dpi: float = 0
    unseen: bytes = b""


class Decoder(Plugin):
    """Reads one file format. A subclass sets `name` and `suffixes`, and defines `read`. The rest is optional.

    A decoder gives a file's pixels as they are stored, and says what they mean. The core sees to orientation, colour,
    transparency, regions, shrinking and the wording of errors.

    A method's `file` is a seekable binary file, at its start. Leave it open, and read no other file. Import your
    library inside the methods, so that loading plugins stays quick.

    Attributes:
        name: The decoder's name in `cbir plugins list`.
        revision: A number to raise whenever a file would give other pixels. `sync` then reads this decoder's files
            again, except those that `changed_since` rules out.
        suffixes: The suffixes of its files, in lower case and without the dot. Scans take every file that has one.
        signature: A regular expression, as bytes, for the start of a file. A dot matches any byte. Without one, the
            suffix decides, unless you override `recognizes`.
        most_bytes: The memory, in bytes, that `read` and `pages` may allocate on Linux. Set it for a format whose
            header cannot tell what decoding will take. Such a file is decoded in a worker process and under the time
            limit, even when it is a query. What `read` writes to stderr there is dropped, but `print` is shown.
    """

    _kind = "decoders"
    _attributes = (*Plugin._attributes, "suffixes", "signature")

    suffixes: ClassVar[tuple[str, ...]] = ()
    signature: ClassVar[bytes | None] = None
    most_bytes: ClassVar[int | None] = None

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Return whether this decoder reads a file. By default `signature` decides, or without one `suffixes`.

        Of several decoders that recognise a file, one that lists its suffix reads it, and then the one that was loaded
        last. An exception counts as False.

        Args:
            header: The file's first 1,024 bytes, or all of a shorter file.
            suffix: Its suffix, in lower case and without the dot. It may be wrong, or empty.
        """
        return bool(re.match(self.signature, header, re.DOTALL)) if self.signature else suffix in self.suffixes

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        """Decode the image: the page that `wanted.page` names, or an animation's first frame.

        An exception other than those below skips the file as damaged, or as unsupported if its message says so. Running
        out of memory, an `ImportError` and a failure of the disk skip it too, but are not held against the file. Any
        other `CbirError` ends the whole command, and so does a result that is not a `Raster` of a PIL image or an
        array, which gives a `PluginError`.

        Args:
            file: The open file, at its start.
            wanted: How much of the image is needed. Call `wanted.admit(width, height)` before you hold the pixels.

        Returns:
            The whole image, at full size or at any scale down to `wanted.scale(width, height)`.

        Raises:
            ImageError: To skip the file, with the message as the reason.
            NotImplementedError: To skip the file as an unsupported kind of image.
        """
        raise NotImplementedError

    def pages(self, file: IO[bytes]) -> int:
        """Return the number of pages in `file`. Override this to have each page catalogued as an image of its own.

        `read` must then return the page that `wanted.page` names. Only the first 2,000 pages (`MOST_PAGES`) are read.
        An exception skips the file, as it does in `read`.
        """
        return 1

    def facts(self, file: IO[bytes]) -> Facts:
        """Return the `Facts` of `file`, by which `tidy` keeps the better of two copies.

        Unless you override this, every file counts as a `master`, and so is never called a copy or offered for
        deletion. An exception becomes an `ImageError`, as it does in `read`.
        """
        return Facts(master=True)

    def frames(self, file: IO[bytes], wanted: Wanted) -> Iterator[Raster]:
        """Return or yield a `Raster` for every frame or page of a file that has several. By default there are none.

        The core uses them to compare such files, and to replace the blank first frame of an `animated` raster. It has
        finished with each frame before it asks for the next. An exception becomes an `ImageError`, as in `read`.

        Args:
            file: The open file, at its start.
            wanted: How much of each frame is needed, as in `read`.
        """
        return iter(())

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Return whether an earlier revision of this decoder may have given other pixels for a file.

        After you raise `revision`, override this to tell `sync` which files it need not read again. The default is
        True, and an exception counts as True.

        Args:
            file: The open file, at its start. Read only its header, since this runs in the main process.
            revision: The revision that read the file. It is 0 for an image from a catalog of format 1.
        """
        return True
