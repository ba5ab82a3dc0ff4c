"""Camera RAW, by LibRaw."""

import io
import math
from dataclasses import replace
from typing import IO, Any

from cbir_core import Decoder, ImageError, Raster, Wanted
from cbir_plugins.decoders.jpeg import Jpeg
from cbir_plugins.decoders.raw_length import is_cut_off
from cbir_plugins.decoders.tiff import Tiff, holds_rgb

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's flip
_THUMBNAIL_SIDE = 640


class Raw(Decoder):
    """Camera RAW and DNG: the embedded preview if it is large enough, or else the sensor's data, developed."""

    name = "raw"
    revision = 2
    suffixes = (
        "3fr", "arw", "cr2", "cr3", "crw", "dcr", "dng", "erf", "fff", "iiq", "kdc", "mef", "mos", "mrw", "nef", "nrw",
        "orf", "pef", "raf", "raw", "rw2", "rwl", "sr2", "srf", "srw",
    )  # fmt: skip
    signature = rb"II\*\x00....CR|....ftypcrx |II....HEAPCCDR|FUJIFILMCCD-RAW|II(RO|RS|U\x00)|MMOR|\x00MRM"

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Most look like any TIFF, so there the suffix decides."""
        return super().recognizes(header, suffix) or (suffix in self.suffixes and header[:2] in (b"II", b"MM"))

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        import rawpy

        if is_cut_off(file):
            raise EOFError("the file ends before its picture does")
        try:
            with rawpy.imread(file) as raw:
                return _raster(file, raw, wanted)
        except rawpy.LibRawFileUnsupportedError:
            file.seek(0)
            if not Tiff().recognizes(file.read(4), ""):
                raise ImageError("a kind of camera RAW that is not supported") from None
            return Tiff().read(file, wanted)  # its largest preview

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 1 differed only in reading a file that is cut off."""
        return revision != 1 or is_cut_off(file)


def _raster(file: IO[bytes], raw: Any, wanted: Wanted) -> Raster:
    import rawpy

    sizes = raw.sizes
    size = round(sizes.width * max(sizes.pixel_aspect, 1)), round(sizes.height / min(sizes.pixel_aspect, 1))
    needed, orientation = max(size) * wanted.scale(*size), _ORIENTATIONS[sizes.flip & 7]
    preview = _preview(raw, math.ceil(needed), wanted)
    if preview:
        shown = preview.size or (0, 0)
        preview = _framed(preview, shown, size, orientation)
        # A crop chosen in the camera is the picture at every size. The sensor's margins are worth no developing.
        if max(shown) >= (_THUMBNAIL_SIDE if _is_reframed(shown, size) else 0.97 * needed):
            return preview
    if holds_rgb(file, size):  # a film scanner's, which is developed already
        return Tiff().read(file, wanted)
    wanted.admit(sizes.raw_width, sizes.raw_height)
    try:
        pixels = raw.postprocess(use_camera_wb=True, half_size=2 * needed <= max(size), user_flip=0, gamma=(2.4, 12.92))
    except rawpy.LibRawError:
        if not preview:
            raise
        return replace(preview, note="its sensor data cannot be read, so only its preview was")
    return Raster(pixels, size=size, orientation=orientation)


def _preview(raw: Any, side: int, wanted: Wanted) -> Raster | None:
    import rawpy

    try:
        kind, data = raw.extract_thumb()
        if kind == rawpy.ThumbFormat.JPEG:
            return Jpeg().read(io.BytesIO(data), replace(wanted, side=side, part=None))
        return Raster(data, size=(data.shape[1], data.shape[0]))
    except (rawpy.LibRawError, NotImplementedError, SyntaxError, OSError):
        return None


def _is_reframed(shown: tuple[int, int], size: tuple[int, int]) -> bool:
    return abs(math.log(max(shown) / min(shown) * min(size) / max(size))) > 0.03


def _framed(preview: Raster, shown: tuple[int, int], size: tuple[int, int], orientation: int) -> Raster:
    """The preview, which is `shown` pixels wide and high, standing for a sensor of this size."""
    if orientation > 4 and (shown[0] - shown[1]) * (size[0] - size[1]) < 0:  # the camera has turned it already
        size, orientation = size[::-1], 1
    if _is_reframed(shown, size):
        fit = min(size[0] / shown[0], size[1] / shown[1])
        size = round(shown[0] * fit), round(shown[1] * fit)
    return replace(preview, size=size, orientation=orientation)
