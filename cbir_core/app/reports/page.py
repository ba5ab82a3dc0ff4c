"""A self-contained HTML page: no scripts, and nothing fetched."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cbir_core import PREVIEW_SIZE, Decoded, Picture
from cbir_core.display import embedded as embedded, paragraph as paragraph, table as table
from cbir_core.outputs import PAGE, output_file
from cbir_core.text import for_html

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; --soft: #8882 }
body { margin: 2rem auto; padding: 0 1.5rem; max-width: 74rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.05rem; margin: 2rem 0 .7rem }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(160px, 1fr)); gap: 1.2rem 1rem }
.grid.row { grid-template-columns: repeat(auto-fill, minmax(124px, 1fr)); margin-bottom: 1rem }
.grid.pairs { grid-template-columns: repeat(auto-fill, minmax(330px, 1fr)); column-gap: 2.5rem }
.grid.large { grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr)); gap: 2rem 1.5rem }
.large figcaption { font-size: 1rem; display: flex; gap: .5rem; align-items: baseline; white-space: nowrap }
dl { display: grid; grid-template-columns: auto 1fr; gap: 0 .6rem; margin: 0; white-space: normal }
dt { opacity: .7; overflow-wrap: normal } dd { margin: 0; font-weight: 600 }
@media print { :root { color-scheme: light; --soft: transparent } body { margin: 0 } figure { break-inside: avoid }
  .grid.large { grid-template-columns: 1fr 1fr; gap: 1rem } }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .4rem }
figure { margin: 0 } figcaption { font-size: .85rem; overflow-wrap: anywhere; margin-top: .3rem }
figure img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain;
  background: var(--soft); border-radius: 6px }
small { display: block; opacity: .7 } p { overflow-wrap: anywhere }
.query img { outline: 3px solid #3b6fd4; outline-offset: 2px } .wrong img { outline: 3px solid #d4483b }
.beside { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: start }
.grid.two { flex: 1 1 26rem; grid-template-columns: 1fr 1fr; gap: .6rem; max-width: 36rem; margin-bottom: 1rem }
.two:only-child { max-width: 50rem }
.found { position: relative; width: fit-content; max-width: 100% }
.found img { width: auto; max-width: 100%; max-height: 26rem; aspect-ratio: auto }
.beside > figure { max-width: min(100%, 34rem) } .beside > figure:only-child { max-width: 100% }
.found svg { position: absolute; inset: 0; width: 100%; height: 100%; filter: drop-shadow(0 0 1px #000) }
.found polygon { fill: none; stroke: var(--tone, #fff); stroke-width: 3px; vector-effect: non-scaling-stroke;
  stroke-linejoin: round }
.found b { position: absolute; width: 1.5rem; border-radius: 4px; text-align: center; line-height: 1.5rem;
  background: var(--tone, #fff); color: #000; box-shadow: 0 0 2px #000 }
.confirmed { --tone: #12c45c } .likely { --tone: #a590ff }
:is(.confirmed, .likely) img { outline: 3px solid var(--tone); outline-offset: 2px }
@media (width <= 600px) { body { padding: 0 .8rem } .grid { grid-template-columns: 1fr 1fr } }
.chips { display: flex; height: 10px; margin-top: 5px; border-radius: 3px; overflow: hidden }
table { border-collapse: collapse; margin: 1rem 0; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid var(--soft) }
th:first-child, td:first-child { text-align: left; overflow-wrap: anywhere }
.plot { max-width: 100%; background: white; border-radius: 6px; margin: .3rem }
"""


class Outline(NamedTuple):
    corners: Sequence[Sequence[int]]
    style: str
    label: str = ""


def page(title: str, parts: Iterable[str]) -> bytes:
    top = f"<title>{for_html(title)}</title><style>{_STYLE}</style><h1>{for_html(title)}</h1>\n"
    return PAGE.start + (top + "\n".join(parts)).encode()


def write_page(path: str, title: str, parts: Iterable[str]) -> None:
    content = page(title, parts)
    with output_file(path, PAGE) as file:
        file.write(content)


def heading(text: str) -> str:
    return f"<h2>{for_html(text)}</h2>"


def figure(
    jpeg: bytes,
    name: str,
    note: str = "",
    style: str = "",
    colors: Sequence[tuple[str, float]] = (),
    fields: Sequence[tuple[str, str]] = (),
) -> str:
    picture = f'<img alt="" src="{embedded(jpeg)}">' if jpeg else ""
    chips = "".join(f'<i title="{color}" style="background:{color};flex:{share}"></i>' for color, share in colors)
    chips = chips and f'<div class="chips">{chips}</div>'
    pairs = "".join(f"<dt>{for_html(label)}</dt><dd>{for_html(' '.join(text.split()))}</dd>" for label, text in fields)
    caption = f"<figcaption>{for_html(name)}<small>{for_html(note)}</small>{pairs and f'<dl>{pairs}</dl>'}</figcaption>"
    return f'<figure class="{style}">{picture}{chips}{caption}</figure>'


def outlined(image: Decoded, name: str, note: str, outlines: Sequence[Outline]) -> str:
    """Return a large picture with outlines, given in its original's pixels. Each has its label at its top left."""
    shapes = labels = ""
    for corners, style, label in outlines:
        points = " ".join(f"{x:g},{y:g}" for x, y in corners)
        shapes = f'<polygon points="{points}" class="{style}"/>{shapes}'  # the first lies on top
        x, y = min(corners, key=sum)
        left, top = (f"clamp(0%,{share:.1%},100% - 1.5rem)" for share in (x / image.width, y / image.height))
        labels += label and f'<b class="{style}" style="left:{left};top:{top}">{for_html(label)}</b>'
    drawing = f'<svg viewBox="0 0 {image.width} {image.height}" preserveAspectRatio="none">{shapes}</svg>{labels}'
    picture = f'<div class="found"><img alt="" src="{embedded(Picture(image.rgb).jpeg(PREVIEW_SIZE))}">{drawing}</div>'
    return f"<figure>{picture}<figcaption>{for_html(name)}<small>{for_html(note)}</small></figcaption></figure>"


def side_by_side(*parts: str) -> str:
    return f'<div class="beside">{"".join(parts)}</div>'


def grid(figures: Iterable[str], style: str = "") -> str:
    return f'<div class="grid {style}">{"".join(figures)}</div>'
