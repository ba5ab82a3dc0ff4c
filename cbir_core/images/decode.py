"""Every file, upload and PIL image becomes a picture here: a decoder plugin reads it, and the core renders it."""

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np
from PIL import Image

from cbir_core.errors import CbirError, ImageError, PluginError, describe, is_out_of_memory
from cbir_core.images.formats import UNSUPPORTED, decoder_for, decoder_id
from cbir_core.images.frames import Frame
from cbir_core.images.render import Decoded, Region as Region, render
from cbir_core.plugin.decoder import MAX_PIXELS, Decoder, Facts, Raster, Wanted
from cbir_core.plugin.picture import WHOLE, Box, Picture
from cbir_core.plugin.registry import Registry
from cbir_core.system import dying_quietly, memory_limit

NO_MEMORY = "there was not enough memory for it"
_CODEC_BYTES, _CODEC_THREAD_BYTES = 16, 128 << 20  # the most that one needs: for a pixel, and to start
_NOT_DAMAGE = re.compile("unsupported|not supported|not implemented|cannot handle", re.IGNORECASE)
_BLANK = 4.0  # grey levels of standard deviation
_FRAMES_TRIED = 100
_forewarn: Callable[[str], None] | None = None


def decode(
    source: IO[bytes] | Image.Image,
    size: int,
    region: Region | None = None,
    most_pixels: int = MAX_PIXELS,
    registry: Registry | None = None,
    page: int = 1,
) -> Decoded:
    """Return `source` upright and in sRGB, cropped to `region`, and then shrunk to a long side of at most `size`."""
    wanted = Wanted(size, max(*region[2:], 1) if region else None, most_pixels, page=page)
    with _as_image_errors(wanted):
        if isinstance(source, Image.Image):
            return render(Raster.of(source), size, region)
        decoder = decoder_for(source, registry)
        if type(decoder).pages is Decoder.pages:
            wanted.require_page(1)
        with _within_memory(decoder):
            raster = _admitted(decoder.read(source, wanted), decoder, wanted)
            if raster.animated and _contrast(raster) < _BLANK:
                raster = _telling_frame(decoder, source, wanted) or raster
        return render(raster, size, region)._replace(note=raster.note, decoder=decoder_id(decoder))


def pages_in(file: IO[bytes], registry: Registry | None = None) -> int:
    """Return how many pages a file has. Call it only in a worker, since a PDF may cost any amount."""
    with _as_image_errors(Wanted(1)), _within_memory(decoder := decoder_for(file, registry)):
        return decoder.pages(file)


def needs_worker(file: IO[bytes], registry: Registry | None = None) -> bool:
    """Return whether `file` must be decoded in a worker: its decoder has `most_bytes`, and this is not a worker."""
    with _as_image_errors(Wanted(1)):
        return _forewarn is None and bool(decoder_for(file, registry).most_bytes)


def facts_of(file: IO[bytes], registry: Registry | None = None) -> Facts:
    with _as_image_errors(Wanted(1)):
        return decoder_for(file, registry).facts(file)


def frames_of(file: IO[bytes], size: int, several: bool, registry: Registry | None = None) -> Iterator[Frame]:
    """Yield the picture of `file`, or every frame or page if it has `several`, at a long side of at most `size`."""
    with _as_image_errors(wanted := Wanted(size)):
        decoder = decoder_for(file, registry)
        for raster in decoder.frames(file, wanted) if several else [decoder.read(file, wanted)]:
            yield Frame(_admitted(raster, decoder, wanted), size)


def own_the_process(forewarn: Callable[[str], None] | None = None) -> None:
    """Set Pillow's global settings for the whole process, as the command line and the workers do.

    It raises Pillow's limit on pixels to cbir's own 400 megapixels, and silences Pillow's warnings. Call it only in a
    program whose other uses of Pillow can accept that.

    Args:
        forewarn: For worker processes only, in which it switches on the limit of `Decoder.most_bytes`. Before such a
            decoder runs, it is called with the reason to report if the process dies, and afterwards with "".
    """
    global _forewarn
    _forewarn = forewarn
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.filterwarnings("ignore", module="PIL")


@contextlib.contextmanager
def _within_memory(decoder: Decoder) -> Iterator[None]:
    if not (most := decoder.most_bytes) or _forewarn is None:
        yield
        return
    amount = f"{most / (1 << 30):.3g} GB" if most >= 1 << 30 else f"{most >> 20} MB"
    reason, is_tightest = f"it needs more than the limit of {amount} of memory", False
    try:
        with dying_quietly(), memory_limit(most) as is_tightest:
            _forewarn(reason if is_tightest else NO_MEMORY)
            yield
    except Exception as error:
        if is_tightest and is_out_of_memory(error):
            raise ImageError(reason) from None
        raise
    finally:
        _forewarn("")


def _admitted(raster: Raster, decoder: Decoder, wanted: Wanted) -> Raster:
    """Return `raster` once its type and size are checked, so that the limits hold even if `admit` was not called."""
    if not isinstance(raster, Raster) or not isinstance(raster.pixels, Image.Image | np.ndarray):
        raise PluginError(f"The decoder '{decoder.name}' must return a Raster of a PIL image or an array.")
    wanted.admit(*(raster.pixels.size if isinstance(raster.pixels, Image.Image) else raster.pixels.shape[:2]))
    return raster


def _contrast(raster: Raster) -> float:
    return float(render(raster, 128).rgb.std(axis=(0, 1)).max())


def _telling_frame(decoder: Decoder, file: IO[bytes], wanted: Wanted) -> Raster | None:
    """Return the first frame with nearly the most contrast, which skips a fade-in, or None if all are blank."""

    def frames() -> Iterator[Raster]:
        file.seek(0)
        return itertools.islice(decoder.frames(file, wanted), _FRAMES_TRIED)

    contrasts: list[float] = []
    with contextlib.suppress(ImageError), _as_image_errors(wanted):  # a viewer plays it as far as it goes
        contrasts += map(_contrast, frames())
    if max(contrasts, default=0) < _BLANK:
        return None
    return next(frame for contrast, frame in zip(contrasts, frames(), strict=False) if contrast >= 0.9 * max(contrasts))


@contextlib.contextmanager
def _as_image_errors(wanted: Wanted) -> Iterator[None]:
    try:
        yield
    except (CbirError, ImportError):
        raise
    except Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:
        # 22 is a seek to a bad offset.
        if is_out_of_memory(error) or (isinstance(error, OSError) and error.errno not in (None, 22)):
            raise  # the machine's fault, not the image's
        if wanted.admitted:
            # Codecs report a failed allocation as broken data. This raises MemoryError if that may be the cause.
            np.empty(_CODEC_BYTES * wanted.admitted + _CODEC_THREAD_BYTES, np.uint8)
        detail = " ".join(str(error).split()) or describe(error)
        sound = isinstance(error, NotImplementedError) or _NOT_DAMAGE.search(detail)
        raise ImageError(f"{UNSUPPORTED if sound else 'damaged or truncated image'}: {detail}") from error


class Source:
    """One image at any size. Stored images and queries both come through here, so an image is at 0 from itself."""

    def __init__(self, decode: Callable[[int], Decoded], size: int, registry: Registry) -> None:
        """`decode` gives the image at a long side of at most that many pixels. `size` is the catalog's."""
        self._decode, self._size = decode, size
        self.decoded = decode(size)
        self._pictures = {size: Picture(self.decoded.rgb, registry)}

    def picture(self, size: int | None = None) -> Picture:
        size, usual = size or self._size, self._pictures[self._size]
        if size <= self._size or (usual.width, usual.height) == (self.decoded.width, self.decoded.height):
            return usual.shrunk(size)
        if size not in self._pictures:
            self._pictures[size] = usual.derive(self._decode(size).rgb)
        return self._pictures[size]

    def tiles(self, boxes: Sequence[Box], size: int | None) -> list[Picture]:
        """Return a picture for each of `boxes`, with the detail that a query of just that part would have."""
        size = size or self._size
        detail = self.picture(math.ceil(size / np.array(boxes)[:, 2:].min()))
        return [self.picture(size) if box == WHOLE else detail.crop(box).shrunk(size) for box in boxes]
