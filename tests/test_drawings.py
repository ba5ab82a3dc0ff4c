"""SVG and PDF: how they look, and that they reach nothing outside themselves."""

import base64
import gzip
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFont

from cbir_core import Catalog, ImageError
from cbir_core.images.decode import decode
from conftest import listed, picture
from studio_files import pdf, stream, svg

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)
LEFT_HALF = '<rect width="100" height="100" fill="red"/>'
ENTITY = '<!-- by a drawing program --><!DOCTYPE svg [<!ENTITY ink "red">]>'
NOISE = '<feTurbulence baseFrequency=".1" numOctaves="60"/>'
ENDLESS = svg(f'<filter id="f">{NOISE}</filter>' + '<rect width="200" height="100" filter="url(#f)"/>' * 2000)
PAINTED = "1 0 0 rg 0 0 100 100 re f"


def styled(attributes, sheet="", around="<g>{}</g>"):
    """The left half with these attributes, under a style sheet, and inside other elements."""
    return svg(f"<style>{sheet}</style>" + around.format(f'<rect id="r" width="100" height="100" {attributes}/>'))


def encoded(label, codec, word):
    """It is red only if the word is read as it was written."""
    name = "".join(f"&#{ord(letter)};" for letter in word)
    body = f'<linearGradient id="{word}"><stop stop-color="red"/></linearGradient>'
    body += LEFT_HALF.replace("red", f"url(#{name})")
    return svg(body, prologue=f'<?xml version="1.0" encoding="{label}"?>').decode().encode(codec)


def shown(name, content, region=None):
    Path(name).write_bytes(content)
    with open(name, "rb") as file:
        return decode(file, 384, region)


def embedded(content, kind="svg+xml"):
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def image_of(link):
    return f'<image width="200" height="100" preserveAspectRatio="none" xlink:href="{link}"/>'


def share(decoded, color):
    return (np.abs(decoded.rgb.astype(int) - color).max(axis=2) < 9).mean()


HALVES = {
    "plain.svg": svg(LEFT_HALF),
    "zipped.svgz": gzip.compress(svg(LEFT_HALF)),
    "no-suffix": svg(LEFT_HALF),
    "view-box.svg": svg(LEFT_HALF, 'viewBox="0 0 200 100" width="100%"'),
    "points.svg": svg(LEFT_HALF, 'viewBox="0,0,200,100" width="150pt"'),
    "entity.svg": svg(LEFT_HALF.replace("red", "&ink;"), prologue=ENTITY),
    "used.svg": svg(
        f'<style>g * {{fill: red}}</style><defs><g id="a">{LEFT_HALF.replace("red", "tan")}</g></defs><use href="#a"/>'
    ),
    "nested.svg": svg(image_of(embedded(svg(LEFT_HALF)))),
    "no-namespace.svg": f'<svg width="200" height="100">{LEFT_HALF}</svg>'.encode(),
    "var-root.svg": styled('fill="var(--a)"', ":root {--a: var(--b); --b: #f00}"),
    "var-sheet.svg": styled('class="x" fill="blue"', "svg {--a: 255, 0, 0} .x {fill: rgb(var(--a))} rect {fill: tan}"),
    "var-nearest.svg": styled('style="fill: var(--a)"', ":root {--a: blue}", '<g style="--a: red">{}</g>'),
    "var-important.svg": styled('style="--a: blue; fill: var(--a)"', "#r {--a: red !important}"),
    "var-fallback.svg": styled('fill="var(--a, var(--b, rgb(255, 0, 0)))"'),
    "var-circle.svg": styled('fill="var(--a, red)"', "svg {--a: var(--b); --b: var(--a)}"),
    "var-undefined.svg": styled('fill="blue" style="fill: var(--a)"', around='<g fill="red">{}</g>'),
    "var-media.svg": styled(
        'fill="var(--a)"',
        "@media (prefers-color-scheme: light) {svg {--a: red}} @media (prefers-color-scheme: dark) {svg {--a: blue}}",
    ),
    "var-used.svg": styled(
        'fill="var(--a, blue)"',
        around='<symbol id="s">{}</symbol><use href="#s" style="--a: red"/><use href="#s" x="100" style="--a: #fff"/>',
    ),
    "var-gradient.svg": styled(
        'fill="var(--a)"',
        "svg {--a: url(#g); --b: red}",
        '<linearGradient id="g"><stop stop-color="var(--b)"/></linearGradient>{}',
    ),
    "var-embedded.svg": svg(image_of(embedded(styled('fill="var(--a, red)"')))),
    "light.svg": styled('style="fill: light-dark(rgb(255, 0, 0), var(--a, blue))"', "svg {color-scheme: light dark}"),
    "dark.svg": styled('fill="light-dark(blue, red)"', "svg {color-scheme: dark}"),
    "shift-jis.svg": encoded("Shift_JIS", "cp932", "花柄①"),
    "windows-31j.svg": encoded("Windows-31J", "cp932", "花柄"),
    "euc-kr.svg": encoded("EUC-KR", "euc_kr", "꽃"),
    "gb2312.svg": encoded("GB2312", "gbk", "花纹"),
    "big5.svg": encoded("Big5", "big5", "花紋"),
    "latin.svg": encoded("ISO-8859-1", "latin-1", "é"),
    "utf-16.svg": encoded("UTF-16", "utf-16", "花"),
    "not-really-utf-16.svg": encoded("UTF-16", "utf-8", "花"),
    "plain.pdf": pdf(PAINTED),
    "compatible.ai": pdf(PAINTED),
    "turned.pdf": pdf(PAINTED, (100, 200), "/Rotate 90"),
    "cropped.pdf": pdf(PAINTED, (500, 500), "/CropBox[0 0 200 100]"),
}


@pytest.mark.parametrize("name", HALVES)
def test_a_drawing_is_drawn_at_the_size_wanted(name):
    decoded = shown(name, HALVES[name])
    assert (decoded.width, decoded.height, decoded.rgb.shape) == (200, 100, (192, 384, 3))
    assert (decoded.rgb[:, :190] == RED).all()
    assert (decoded.rgb[:, 194:] == WHITE).all()
    assert share(shown(name, HALVES[name], (75, 0, 100, 50)), RED) == pytest.approx(0.25, abs=0.01)


def test_an_svg_of_no_stated_size_is_as_large_as_what_it_draws():
    decoded = shown("a.svg", svg('<rect x="600" width="200" height="400" fill="red"/>', ""))
    assert decoded.width == 2 * decoded.height
    assert share(decoded, RED) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("family", ["", 'font-family="sans-serif"', 'font-family="No Such Font"'])
def test_text_is_drawn_in_some_font(family):
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("needs a known font")
    assert share(shown("a.svg", svg(f'<text y="70" font-size="60" fill="red" {family}>Hello</text>')), RED) > 0.02


def test_an_embedded_picture_is_drawn():
    Image.new("RGB", (8, 8), BLUE).save("blue.png")
    assert share(shown("a.svg", svg(image_of(embedded(Path("blue.png").read_bytes(), "png")))), BLUE) > 0.9


@pytest.mark.parametrize(
    ("content", "is_noted"),
    [
        (svg('<use href="other.svg#a"/>'), True),
        (svg('<pattern id="p" xlink:href="other.svg#a"/>'), True),
        (styled('fill="url(other.svg#a)"'), True),
        (styled("style=\"mask: url( 'other.svg#a')\""), True),
        (styled('fill="var(--a)"', '@import "other.css";'), True),
        (svg("", prologue='<?xml-stylesheet href="other.css"?>'), True),
        (svg('<foreignObject><img xmlns="http://www.w3.org/1999/xhtml" src="other.png"/></foreignObject>'), True),
        (svg(image_of(embedded(svg('<use href="other.svg#a"/>')))), True),
        (svg('<a href="other.html"><desc>url(other.svg)</desc></a>'), False),
        (styled("style=\"mask: url( '#a')\"", "@font-face {src: url(data:,)}", '{}<use href="#r"/>'), False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_link_to_another_file_gets_a_note(content, is_noted):
    assert ("links to" in shown("a.svg", content).note) == is_noted


@pytest.fixture
def server():
    """A port of our own, to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/blue.png"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_svg_reads_no_other_file_and_no_network(server):
    for name in ("blue.png", "#blue"):
        Image.new("RGB", (8, 8), BLUE).save(name, "PNG")
    Path("blue.svg").write_bytes(svg('<rect id="a" width="200" height="100" fill="blue"/>'))
    Path("blue.css").write_text("rect {fill: blue}")
    whole = Path("blue.png").absolute()
    for link in ("blue.png", "#blue", whole, whole.as_uri(), whole.with_suffix(".svg"), server, f"data:/../{whole}"):
        for body in (
            image_of(link),
            image_of(link).replace("xlink:", ""),
            image_of(embedded(svg(image_of(link)))),
            f'<use href="{link}#a"/><style>@import "blue.css"; @import "{link}";</style>',
            f'<filter id="f"><feImage href="{link}"/></filter><rect width="99" height="99" filter="url(#f)"/>',
        ):
            decoded = shown("a.svg", svg(LEFT_HALF + body))
            assert share(decoded, BLUE) == 0, body
            assert share(decoded, RED) > 0.4, body
    assert "links to" in shown("a.svg", svg(image_of("blue.png"))).note
    for link in (whole.with_suffix(".svg").as_uri(), server):
        with pytest.raises(ImageError):
            shown("a.svg", svg("&other;", prologue=f'<!DOCTYPE svg [<!ENTITY other SYSTEM "{link}">]>'))
        assert share(shown("a.svg", svg(LEFT_HALF, prologue=f'<!DOCTYPE svg SYSTEM "{link}">')), RED) > 0.4


def test_a_pdf_starts_nothing_and_reads_no_other_file(server):
    Path("blue.txt").write_text("0 0 1 rg 0 0 200 100 re f")
    Path("mark.py").write_text("open('started', 'w')")
    actions = (
        f"<</S/URI/URI({server})/Next[<</S/JavaScript/JS(app.launchURL('{server}'))>>"
        f"<</S/SubmitForm/F({server})>><</S/Launch/F({Path(sys.executable).as_posix()})/Win<</P(mark.py)>>>>]>>"
    )
    outside = stream("", "/Subtype/Form/BBox[0 0 200 100]/F(blue.txt)")
    page = "/AA<</O 5 0 R>>/Resources<</XObject<</X 6 0 R>>>>"
    content = pdf(PAINTED + " /X Do", page=page, catalog="/OpenAction 5 0 R", objects=[actions, outside])
    assert share(shown("a.pdf", content), RED) == pytest.approx(0.5, abs=0.01)
    assert not Path("started").exists()


def test_a_vast_or_endless_drawing_costs_one_skipped_file(cli):
    Path("in").mkdir()
    picture(1).save("in/good.png")
    laughs = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    for name, content in {
        "vast.svg": svg(LEFT_HALF, 'width="1e6" height="1e6"'),
        "vast.pdf": pdf(PAINTED, (10**6, 10**6)),
        "laughs.svg": svg("<text>&e10;</text>", prologue=f'<!DOCTYPE svg [<!ENTITY e0 "ha">{laughs}]>'),
        "endless.svg": ENDLESS,
    }.items():
        Path("in", name).write_bytes(content)
    with Catalog.create("catalog.h5", "color") as catalog:
        assert len(catalog.add("in", timeout=2).skipped) == 4
        assert listed(catalog) == ["in/good.png"]
