"""TIFF as cameras, scanners and printers write it."""

import contextlib
import hashlib
import itertools
import logging
from collections.abc import Iterator
from typing import IO, Any, Literal

import numpy as np
from PIL import Image

from cbir_core import MOST_PAGES, Array, Decoder, Facts, ImageError, Raster, Wanted

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _INKS, _YCBCR, _SIGNED_LAB, _LAB = 0, 1, 2, 3, 5, 6, 8, 9
_MODELS: dict[int, Literal["grey", "rgb", "cmyk", "lab"]] = {
    **dict.fromkeys((_WHITE_IS_ZERO, _BLACK_IS_ZERO, _PALETTE), "grey"),
    **dict.fromkeys((_RGB, _YCBCR), "rgb"),
    **dict.fromkeys((_SIGNED_LAB, _LAB), "lab"),
    _INKS: "cmyk",
}
_CHANNELS = {"grey": 1, "rgb": 3, "lab": 3, "cmyk": 4}
_PREMULTIPLIED, _STRAIGHT = 1, 2
_OLD_JPEG, _JPEG = 6, 7
_LOSSY = ("JPEG", "JP2", "WEBP")
_ORIENTATION, _ICC, _PHOTOSHOP_LAYERS = 274, 34675, 37724
_BAND_BYTES = 4 << 20
_MOST_CHANNELS = 64  # Photoshop allows 56
_QUIET = logging.NullHandler()  # or its remarks on odd tags would be printed


class Tiff(Decoder):
    """TIFF and BigTIFF: every page that is no thumbnail."""

    name = "tiff"
    revision = 3
    suffixes = ("tif", "tiff", "btf", "tf8")
    signature = rb"II[*+]\x00|MM\x00[*+]"

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        with _pages(file) as pages:
            leading = list(itertools.islice(pages, wanted.page))
            wanted.require_page(len(leading))
            return _raster(file, leading[-1], wanted)

    def pages(self, file: IO[bytes]) -> int:
        count = 0
        with contextlib.suppress(ValueError), _pages(file) as pages:  # a cut-off file has the pages before the cut
            for _ in itertools.islice(pages, MOST_PAGES + 1):
                count += 1
        return count

    def frames(self, file: IO[bytes], wanted: Wanted) -> Iterator[Raster]:
        with _pages(file) as pages:
            yield from (_raster(file, page, wanted) for page in pages)

    def facts(self, file: IO[bytes]) -> Facts:
        with _pages(file) as pages:
            page, *others = pages
            colors, alpha = _channels(page)
            lossy = any(word in getattr(page.compression, "name", "") for word in _LOSSY)
            spots = page.samplesperpixel > len(colors) + len(alpha)
            has_subpictures = any(not (each.is_reduced or each.is_mask) for each in page.pages or ())
            master = spots or has_subpictures or _PHOTOSHOP_LAYERS in page.tags or page.parent.is_dng
            bits = max(_bits(each) for each in (page, *others))
            is_rich = bits > 8 or any(_MODELS[each.photometric] in ("cmyk", "lab") for each in (page, *others))
            return Facts(
                frames=1 + len(others),
                loss=Facts.loss * lossy,
                bits=max(bits, 8),
                transparent=bool(alpha) and _is_clear(_samples(page, alpha)),
                master=master,
                dpi=page.get_resolution("inch")[0],
                unseen=_digest([page, *others]) if is_rich and not master else b"",
            )

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 2 knew no later pages, and 1 also differed on floats. Revision 0 read only plain pages alike."""
        with _pages(file) as pages:
            page = next(pages)
            plain = page.bitspersample in (1, 8) and page.planarconfig == 1 and not page.extrasamples
            if revision == 0:
                return page.treeindex != (0,) or page.parent.pages.is_multipage or not plain
            return next(pages, None) is not None or (revision == 1 and page.dtype.kind == "f")


def holds_rgb(file: IO[bytes], size: tuple[int, int]) -> bool:
    """Whether this is a TIFF whose picture is plain RGB of this width and height."""
    with contextlib.suppress(ValueError, NotImplementedError), _pages(file) as pages:
        page = next(pages)
        return (page.photometric, page.compression, page.imagewidth, page.imagelength) == (_RGB, 1, *size)
    return False


@contextlib.contextmanager
def _pages(file: IO[bytes]) -> Iterator[Iterator[Any]]:
    import tifffile

    file.seek(0)
    logging.getLogger("tifffile").addHandler(_QUIET)
    # As plain pages: the microscopy dialects would lead to other files.
    with tifffile.TiffFile(
        file, name="image.tif", is_ome=False, is_lsm=False, is_ndpi=False, is_scanimage=False
    ) as tiff:
        yield _shown(tiff)


def _shown(tiff: Any) -> Iterator[Any]:
    """The full pages, or else the largest preview."""
    found, previews = False, []
    for top in tiff.pages:
        for page in (top, *(top.pages or ())) if top.is_reduced else (top,):
            if page.photometric not in _MODELS or page.is_mask:
                continue
            if page.is_reduced or _is_unmarked_thumbnail(page):
                previews.append(page)
            else:
                found = True
                yield page
    if not found:
        if not previews:
            raise NotImplementedError("its colour model") if tiff.pages else ValueError("it has no page")
        yield max(previews, key=lambda page: page.imagewidth)


def _is_unmarked_thumbnail(page: Any) -> bool:
    """A small first page, followed by a much larger one of the same shape."""
    width, height = page.imagewidth, page.imagelength
    if page.treeindex != (0,) or max(width, height) > 256 or min(width, height) < 32 or len(page.parent.pages) != 2:
        return False
    other = page.parent.pages[1]
    return bool(other.imagewidth >= 3 * width and abs(other.imagelength * width / other.imagewidth - height) <= 1)


def _channels(page: Any) -> tuple[list[int], list[int]]:
    """Which samples are colour, and which one is alpha if any. The rest are spot inks and saved selections."""
    count, extras = page.samplesperpixel, tuple(page.extrasamples)
    colors = min(_CHANNELS[_MODELS[page.photometric]], max(count - len(extras), 1))
    if not extras and count == colors + 1 and page.photometric != _INKS:
        extras = (_STRAIGHT,)
    alpha = [at for at, kind in enumerate(extras, count - len(extras)) if kind in (_PREMULTIPLIED, _STRAIGHT)]
    return list(range(colors)), alpha[:1]


def _bits(page: Any) -> int:
    return page.bitspersample if isinstance(page.bitspersample, int) else 8  # tifffile widens 5-6-5 itself


def _digest(pages: list[Any]) -> bytes:
    """Of their samples, however those are compressed or divided into strips."""
    return b"".join(hashlib.sha256(np.ascontiguousarray(page.asarray()).data).digest() for page in pages)


def _is_clear(alpha: Array) -> bool:
    return bool(alpha.min() < (1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max))


def _raster(file: IO[bytes], page: Any, wanted: Wanted) -> Raster:
    import tifffile

    wanted.admit(page.imagewidth, page.imagelength)
    # A tile is unpacked whole and with every channel, however little of it is in the picture.
    wanted.admit(page.tilewidth, page.tilelength * page.tiledepth)
    if page.samplesperpixel > _MOST_CHANNELS:
        raise ImageError(f"it has more than the limit of {_MOST_CHANNELS} channels")
    icc = page.tags.valueof(_ICC) or page.parent.pages[page.treeindex[0]].tags.valueof(_ICC)
    icc = icc if isinstance(icc, bytes) else None
    subsampled = page.photometric == _YCBCR and (page.compression != _JPEG or page.planarconfig != 1)
    bilevel = page.bitspersample == page.samplesperpixel == 1 and page.treeindex[1:] == ()
    if subsampled or bilevel or page.compression == _OLD_JPEG or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        return Raster(_by_libtiff(file, page), icc=icc)
    orientation = page.tags.valueof(_ORIENTATION)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    colors, alpha = _channels(page)
    pixels, model = _samples(page, colors + alpha), _MODELS[page.photometric]
    if page.photometric == _PALETTE:
        return Raster(_paletted(pixels, page.colormap), orientation=orientation, icc=icc)
    if len(colors) < _CHANNELS[model]:  # a separation of fewer inks, or lightness alone
        first = pixels[..., colors].max(axis=2, keepdims=True)
        pixels, model, icc = np.dstack([first, pixels[..., len(colors) :]]), "grey", None
    white = _white(pixels, page.dtype)
    if model == "grey" and page.photometric in (_WHITE_IS_ZERO, _INKS):
        np.subtract(white or 1, pixels[..., 0], out=pixels[..., 0], casting="unsafe")
    premultiplied = bool(alpha) and _PREMULTIPLIED in page.extrasamples
    return Raster(pixels, orientation=orientation, model=model, white=white, premultiplied=premultiplied, icc=icc)


def _by_libtiff(file: IO[bytes], page: Any) -> Image.Image:
    """Upright. Pillow's libtiff knows subsampled YCbCr and the oldest compressions, and unpacks bits in place."""
    from PIL.TiffImagePlugin import TiffImageFile

    file.seek(0)
    image = TiffImageFile(file)
    image.seek(page.treeindex[0])
    # Or Pillow would hold its size against the host program's limit.
    image.im = Image.new(image.mode, (page.imagewidth, page.imagelength), None).im
    image.load()
    return image


def _paletted(pixels: Array, colormap: Array) -> Image.Image:
    palette = (colormap.T >> 8 if colormap.max() > 255 else colormap.T).astype(np.uint8)
    if pixels.shape[2] > 1 or len(palette) > 256:
        return Image.fromarray(np.dstack([palette[pixels[..., 0]], pixels[..., 1:].astype(np.uint8)]))
    image = Image.fromarray(pixels[..., 0])
    image.putpalette(palette.tobytes())
    return image


def _white(pixels: Array, stored: np.dtype[Any]) -> float | None:
    if pixels.dtype.kind == "f":
        return None
    if pixels.dtype == np.uint8:
        return 255
    # Signed and 32-bit samples seldom fill their range: take the smallest usual one that holds the data.
    brightest, top = int(pixels.max()), int(np.iinfo(stored).max)
    usual = (level for level in (255, 65535) if brightest <= level * 1.5)
    return next(usual, top if brightest > top >> 6 else brightest)


def _samples(page: Any, channels: list[int]) -> Array:
    """(height, width, channels). Up to 16 bits become 8 as they are read, so a deep scan is never held whole."""
    bits = _bits(page)
    lab, indexed = page.photometric in (_SIGNED_LAB, _LAB), page.photometric == _PALETTE
    narrowed = bits <= (8 if indexed else 16) and (page.dtype.kind in "bu" or (lab and page.dtype.kind == "i"))
    kind = np.uint8 if narrowed else np.float32 if page.dtype.kind == "f" else f"u{page.dtype.itemsize}"
    whole = np.zeros((page.imagelength, page.imagewidth, len(channels)), kind)
    for plane, top, left, block in _blocks(page):
        target = whole[top : top + block.shape[0], left : left + block.shape[1]]
        block = block[: target.shape[0], : target.shape[1]]
        if narrowed and bits == 8 and not lab and block.shape[2] == len(channels) == page.samplesperpixel:
            target[:] = block  # the usual case, in one copy
            continue
        for at, channel in enumerate(channels):
            if plane <= channel < plane + block.shape[2]:
                values, chroma = block[..., channel - plane], lab and channel in (1, 2)
                if chroma and page.dtype.kind == "f":
                    values = (values + 128) / 255
                elif lab and channel == 0 and page.dtype.kind == "f":
                    values = values / 100
                elif narrowed and not (indexed and channel == 0):
                    values = _eight_bits(values, bits, chroma, chroma and page.photometric == _SIGNED_LAB)
                elif page.dtype.kind == "i":
                    values = values.clip(0)
                target[..., at] = values
    return whole


def _eight_bits(values: Array, bits: int, chroma: bool, signed: bool) -> Array:
    values = values.view(f"u{values.itemsize}")
    if signed:
        values = values ^ (1 << bits - 1)
    if 8 % bits == 0:
        return values * np.uint8(255 // (2**bits - 1))
    # Neutral is half of the range, and must stay so.
    return np.minimum(values * np.float32(256 / 2**bits if chroma else 255 / (2**bits - 1)) + 0.5, 255)


def _blocks(page: Any) -> Iterator[tuple[int, int, int, Array]]:
    """First channel, top, left and (height, width, channels) of each piece. None is much over `_BAND_BYTES`."""
    planes, depth, height, width, interleaved = page.shaped
    rows = max(_BAND_BYTES // (width * interleaved * page.dtype.itemsize), 1)
    if page.is_final and depth == 1:  # uncompressed, and often one strip
        handle, kind = page.parent.filehandle, page.parent.byteorder + page.dtype.char
        handle.seek(page.dataoffsets[0])
        for plane in range(planes):
            for top in range(0, height, rows):
                band = handle.read_array(kind, min(rows, height - top) * width * interleaved)
                yield plane, top, 0, band.reshape(-1, width, interleaved)
        return
    for segment, (plane, layer, top, left, _), _ in page.segments(maxworkers=1, buffersize=_BAND_BYTES):
        if segment is not None and layer == 0:
            for start in range(0, segment.shape[1], rows):
                yield plane, top + start, left, segment[0, start : start + rows]
