"""SVG, by resvg. It runs no scripts and has no network, but it would open linked files: it never sees a link.

A drawing that links to a picture, a `use`, a paint, a filter, a style sheet or a font in another file is drawn without
it, and gets a note. A declared encoding, such as Shift_JIS, is honoured.
"""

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
_ENCODING = re.compile(rb"""<\?xml\s[^>]*encoding\s*=\s*["']([\w.:-]+)""")
_CSS_LINK = re.compile(r"""@import|url\(\s*+["']?+(?!#|data:|["')]|http://www\.w3\.org/)""", re.IGNORECASE)
_CSS_FUNCTIONS = (b"var(", b"light-dark(")
_CSS_ATTRIBUTES = ("style", "fill", "stroke", "filter", "mask", "clip-path", "marker")


class Svg(Decoder):
    """SVG, plain or gzipped, at 96 pixels an inch."""

    name = "svg"
    revision = 2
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

        root, unlinked = _drawable(file, wanted, _DEEPEST)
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
        note = "the files that it links to are left out" if unlinked else ""
        return Raster.of(image, size=size, note=note)

    def changed_since(self, file: IO[bytes], revision: int) -> bool:
        """Revision 1 knew no `var()` or `light-dark()`, which may also hide in an embedded SVG."""
        return revision != 1 or _mentions(_text(file), *_CSS_FUNCTIONS, b"data:image/svg")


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


def _drawable(file: IO[bytes], wanted: Wanted, most_levels: int) -> tuple[ElementTree.Element, bool]:
    """Return the drawing as resvg is to see it, and whether that lacks a file that it links to."""
    text = _text(file)
    root = _parse(text)
    lost = _mentions(text, b"<?xml-stylesheet") or any(map(_CSS_LINK.search, _styles(root)))
    if _mentions(text, *_CSS_FUNCTIONS):
        from cbir_plugins.decoders.svg_styles import with_plain_styles

        _levels(root, most_levels)  # first, since copying the tree recurses too
        root = with_plain_styles(root)
    return root, _unlink(root, wanted, most_levels) or lost


def _text(file: IO[bytes]) -> bytes:
    zipped = file.read(2) == _GZIP
    file.seek(0)
    text = (gzip.GzipFile(fileobj=file, mode="rb") if zipped else file).read(_MOST_BYTES + 1)
    if len(text) > _MOST_BYTES:
        raise ImageError(f"an SVG larger than the limit of {_MOST_BYTES >> 20} MB")
    return text


def _mentions(text: bytes, *words: bytes) -> bool:
    """Say whether any of these ASCII words occurs, in any letter case, even if the text is in UTF-16."""
    text = text.replace(b"\0", b"").lower()
    return any(word in text for word in words)


def _decoded(text: bytes) -> bytes | str:
    """Expat reads no encoding of several bytes a character but UTF-8 and UTF-16, so decode the others for it."""
    declared = _ENCODING.match(text)
    if not declared or (label := declared[1].decode().lower()) == "utf-8":
        return text
    import webencodings

    # A declaration that reads as ASCII is not in UTF-16, whatever it says.
    known = webencodings.lookup("utf-8" if label.startswith("utf") else label)
    return text.decode(known.codec_info.name if known else label, "replace")


def _parse(text: bytes) -> ElementTree.Element:
    """Expat fetches no external entity, and limits how far the others expand."""
    root = ElementTree.fromstring(_decoded(text))
    if root.tag == "svg":  # written by hand, without the namespace
        for element in root.iter():
            element.tag = element.tag if "{" in element.tag else _SVG + element.tag
    if root.tag != f"{_SVG}svg":
        raise ImageError("not an image in a supported format")
    return root


def _styles(root: ElementTree.Element) -> Iterator[str]:
    """Yield each piece of CSS that could link to a file."""
    for element in root.iter():
        yield from (value for key, value in element.items() if key.startswith(_CSS_ATTRIBUTES))
        if element.tag == f"{_SVG}style":
            yield element.text or ""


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
    """Leave only links into the drawing itself, and pictures embedded in it. Says whether anything was lost.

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
                lost |= bool(link) and not kept and tag != "a"
            elif tag == "feImage" and re.fullmatch(r"#[\w.-]+", link):
                kept = link
            else:
                kept, is_incomplete = _embedded(link, wanted, levels_left)
                lost |= is_incomplete
            if kept:
                element.set(key, kept)
        lost |= not element.get("src", "data:").startswith("data:")  # of HTML, in a foreignObject
    return lost


def _embedded(link: str, wanted: Wanted, most_levels: int) -> tuple[str | None, bool]:
    """Return a data URL, written anew so that resvg cannot take it for a path, and whether anything was lost."""
    head, _, body = link.partition(",")
    if head.lower().startswith("data:"):
        with contextlib.suppress(ValueError, LookupError, OSError, SyntaxError, EOFError):
            data = urllib.parse.unquote_to_bytes(body)
            data = base64.b64decode(data + b"==") if head.lower().endswith("base64") else data
            if kind := next((kind for start, kind in _RASTERS.items() if data.startswith(start)), None):
                wanted.admit(*Image.open(io.BytesIO(data), formats=[kind]).size)
                lost = False
            else:
                inner, lost = _drawable(io.BytesIO(data), wanted, most_levels)
                kind, data = "svg+xml", ElementTree.tostring(inner)
            return f"data:image/{kind.lower()};base64,{base64.b64encode(data).decode()}", lost
    return None, True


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
