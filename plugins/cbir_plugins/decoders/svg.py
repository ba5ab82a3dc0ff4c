"""SVG, by resvg. It runs no scripts and has no network, but it would open linked files: it never sees a link."""

import base64
import contextlib
import functools
import gzip
import io
import math
import os
import re
import urllib.parse
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

from PIL import Image

from cbir_core import Decoder, ImageError, Raster, Wanted
from cbir_plugins.decoders.drawing import MOST_BYTES, canvas

_SVG = "{http://www.w3.org/2000/svg}"
_GZIP = b"\x1f\x8b"
_MOST_BYTES = 128 << 20
_DEEPEST = 128  # resvg overflows a stack of 8 MB at a little over 200
_MOST_OCTAVES = 64  # each is half as strong as the last, so ten are all that can be seen
_UNSTATED_SIDE = 1024
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PIXELS = {"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4, "pt": 96 / 72, "pc": 16, "em": 16, "ex": 8}
_FONT_FILES = {
    "serif": ("times", "Times New Roman", "LiberationSerif-Regular", "DejaVuSerif", "NotoSerif-Regular", "DejaVuSans"),
    "sans_serif": ("arial", "Arial", "LiberationSans-Regular", "DejaVuSans", "NotoSans-Regular"),
    "monospace": ("cour", "Courier New", "LiberationMono-Regular", "DejaVuSansMono", "NotoSansMono-Regular"),
}
_RASTERS = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG", b"GIF8": "GIF", b"RIFF": "WEBP"}


class Svg(Decoder):
    """SVG, plain or gzipped, at 96 pixels an inch."""

    name = "svg"
    suffixes = ("svg", "svgz")
    signature = rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!DOCTYPE )?svg[\s>]"
    most_bytes = MOST_BYTES

    def recognizes(self, header: bytes, suffix: str) -> bool:
        """Comments may come first, so with the suffix any XML will do."""
        xml = re.match(rb"\x1f\x8b|\xff\xfe|\xfe\xff|(\xef\xbb\xbf)?\s*<", header)
        return bool(xml) if suffix in self.suffixes else super().recognizes(header, suffix)

    def read(self, file: IO[bytes], wanted: Wanted) -> Raster:
        import resvg_py
        from PIL.PngImagePlugin import PngImageFile

        root = _parse(file)
        unlinked = _unlink(root, wanted, _DEEPEST)
        stated = _size(root)
        size, drawn = canvas(stated or (_UNSTATED_SIDE, _UNSTATED_SIDE), wanted)
        if stated:
            root.attrib.update(width=str(stated[0]), height=str(stated[1]))
        try:
            png = resvg_py.svg_to_bytes(
                ElementTree.tostring(root, "unicode"),
                width=drawn[0],
                height=drawn[1],
                dpi=96,
                resources_dir=os.devnull,
                **_fonts() if root.find(f".//{_SVG}text") is not None else {"skip_system_fonts": True},
            )
        except BaseException as error:
            if type(error).__name__ == "PanicException":  # Rust's, which is no Exception
                raise ImageError("it cannot be drawn") from None
            raise
        image = PngImageFile(io.BytesIO(bytes(png)))
        if not stated:
            size = math.ceil(size[0] * image.width / drawn[0]), math.ceil(size[1] * image.height / drawn[1])
        note = "the pictures that it links to are left out" if unlinked else ""
        return Raster.of(image, size=size, note=note)


@functools.cache
def _fonts() -> dict[str, Any]:
    """An installed family for each generic one. Without it resvg leaves out text whose own font is missing."""
    from PIL import ImageFont

    found = {}
    for generic, files in _FONT_FILES.items():
        for name in reversed(files):
            with contextlib.suppress(OSError):
                found[f"{generic}_family"] = ImageFont.truetype(f"{name}.ttf").getname()[0]
    return found


def _parse(file: IO[bytes]) -> ElementTree.Element:
    """Expat fetches no external entity, and limits how far the others expand."""
    zipped = file.read(2) == _GZIP
    file.seek(0)
    text = (gzip.GzipFile(fileobj=file, mode="rb") if zipped else file).read(_MOST_BYTES + 1)
    if len(text) > _MOST_BYTES:
        raise ImageError(f"an SVG larger than the limit of {_MOST_BYTES >> 20} MB")
    root = ElementTree.fromstring(text)
    if root.tag == "svg":  # written by hand, without the namespace
        for element in root.iter():
            element.tag = element.tag if "{" in element.tag else _SVG + element.tag
    if root.tag != f"{_SVG}svg":
        raise ImageError("not an image in a supported format")
    return root


def _levels(root: ElementTree.Element, most: int) -> int:
    """How deeply it nests, if that is allowed. What an element uses, such as a mask or a pattern, lies inside it."""
    named = {element.get("id"): element for element in root.iter()}
    known: dict[ElementTree.Element, int] = {}

    def levels(element: ElementTree.Element, room: int) -> int:
        if element not in known and room > 0:
            known[element] = 0  # resvg breaks a circle
            inner = [*element, *(named[name] for name in _used(element) if name in named)]
            known[element] = 1 + max([levels(each, room - 1) for each in inner], default=0)
        if known.get(element, 1) > room:
            raise ImageError(f"nested deeper than the limit of {_DEEPEST} levels")
        return known[element]

    return levels(root, most)


def _used(element: ElementTree.Element) -> Iterator[str]:
    """The ids that it draws with."""
    for key, value in element.items():
        if "url(" in value:
            yield from re.findall(r"""url\(\s*["']?#([^"')\s]+)""", value)
        elif key.endswith("href") and value.startswith("#") and element.tag != f"{_SVG}a":
            yield value[1:]


def _unlink(root: ElementTree.Element, wanted: Wanted, most_levels: int) -> bool:
    """Leave only links into the drawing itself, and pictures embedded in it. Says whether a picture was lost.

    It refuses at once what is known to crash resvg, or to keep it busy until the time is up.
    """
    lost, levels_left = False, most_levels - _levels(root, most_levels)
    for element in root.iter():
        tag = element.tag.rpartition("}")[2]
        octaves = re.match(_NUMBER, element.get("numOctaves", "").strip()) if tag == "feTurbulence" else None
        if octaves and float(octaves[0]) > _MOST_OCTAVES:
            raise ImageError(f"its noise filter has more than the limit of {_MOST_OCTAVES} octaves")
        for key in [key for key in element.attrib if key.rpartition("}")[2] == "href"]:
            link = element.attrib.pop(key).strip()
            if tag not in ("image", "feImage"):
                kept = link if link.startswith("#") else None
            elif tag == "feImage" and re.fullmatch(r"#[\w.-]+", link):
                kept = link
            else:
                kept = _embedded(link, wanted, levels_left)
                lost |= not kept
            if kept:
                element.set(key, kept)
    return lost


def _embedded(link: str, wanted: Wanted, most_levels: int) -> str | None:
    """A data URL, written anew so that resvg cannot take it for a path."""
    head, _, body = link.partition(",")
    if head.lower().startswith("data:"):
        with contextlib.suppress(ValueError, OSError, SyntaxError, EOFError):
            data = urllib.parse.unquote_to_bytes(body)
            data = base64.b64decode(data + b"==") if head.lower().endswith("base64") else data
            if kind := next((kind for start, kind in _RASTERS.items() if data.startswith(start)), None):
                wanted.admit(*Image.open(io.BytesIO(data), formats=[kind]).size)
            else:
                inner = _parse(io.BytesIO(data))
                _unlink(inner, wanted, most_levels)
                kind, data = "svg+xml", ElementTree.tostring(inner)
            return f"data:image/{kind.lower()};base64,{base64.b64encode(data).decode()}"
    return None


def _view_box(root: ElementTree.Element) -> list[float]:
    return [float(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))]


def _size(root: ElementTree.Element) -> tuple[float, float] | None:
    """In pixels. What is left out or given in percent follows the view box. None leaves it to what is drawn."""
    stated = (re.fullmatch(rf"\s*({_NUMBER})([a-z]*)\s*", root.get(side, "")) for side in ("width", "height"))
    width, height = (float(each[1]) * _PIXELS.get(each[2], 1) if each else 0 for each in stated)
    box = _view_box(root)[2:]
    if len(box) != 2 or min(box) <= 0:
        return (width, height) if width and height else None
    scale = width / box[0] or height / box[1] or 1
    return width or box[0] * scale, height or box[1] * scale
