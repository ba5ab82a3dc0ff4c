"""A costly file is refused alike wherever it comes in, for a reason that names the limit."""

import base64
import io
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Catalogs, ImageError, query_timeout
from cbir_core.images.decode import decode
from cbir_core.search.pixels import read_pixels
from conftest import picture, write_images, write_plugin
from studio_files import pdf, psd, stream, svg, tiff

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this limit")
SQUARE = '<rect width="100" height="100" fill="red"/>'
DEEP, MEMORY = "limit of 128 levels", "limit of 1 GB of memory"


def grouped(levels, inner=SQUARE):
    return svg("<g>" * levels + inner + "</g>" * levels)


def embedded(content):
    return f'<image width="200" height="100" href="data:image/svg+xml;base64,{base64.b64encode(content).decode()}"/>'


def rescanned(times, progressive=True):
    picture(1).save(file := io.BytesIO(), "JPEG", progressive=progressive)
    data = file.getvalue()
    return data[:-2] + data[data.rindex(b"\xff\xda") : -2] * times + data[-2:]


def vast_tile():
    data = tiff(np.zeros((16, 16), np.uint8), tile=(16, 16), compression="zlib")
    for tag in (322, 323):
        data = data.replace(struct.pack("<HHII", tag, 4, 1, 16), struct.pack("<HHII", tag, 4, 1, 1 << 16))
    return data


def many_channels():
    data = psd(np.zeros((8, 8, 3), np.uint8), "rgb", compression=2)
    return data[:12] + struct.pack(">H", 60000) + data[14:]


USES = "".join(f'<use id="a{at}" href="#a{at + 1}"/>' for at in range(300))
MASKS = "".join(f'<mask id="a{at}"><rect width="9" height="9" mask="url(#a{at + 1})"/></mask>' for at in range(300))
NOISE = '<filter id="f"><feTurbulence baseFrequency=".1" numOctaves="1e8"/></filter>'
AT_ONCE = {
    "groups.svg": (grouped(300), DEEP),
    "uses.svg": (svg(f'<defs>{USES}<g id="a300">{SQUARE}</g></defs><use href="#a0"/>'), DEEP),
    "masks.svg": (svg(f'{MASKS}<rect width="9" height="9" mask="url(#a0)"/>'), DEEP),
    "embedded.svg": (grouped(100, embedded(grouped(100, embedded(grouped(100))))), DEEP),
    "noise.svg": (svg(f'{NOISE}<rect width="99" height="99" filter="url(#f)"/>'), "limit of 64 octaves"),
    "scans.jpg": (rescanned(200), "limit of 100 scans"),
    "tile.tif": (vast_tile(), "limit of 400 megapixels"),
    "channels.tif": (tiff(np.zeros((8, 8, 99), np.uint8), photometric=1, planarconfig=1), "limit of 64 channels"),
    "channels.psd": (many_channels(), "limit of 64 channels"),
}
# Each use of a form holds its own copy of the picture. Bare forms take several times as long to fill the memory.
INLINE = f"BI /W 200 /H 200 /BPC 8 /CS /G ID {'x' * 200 * 200} EI "
FORMS = [
    stream(INLINE + "/X Do " * 10, f"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {number + 1} 0 R>>>>")
    for number in range(5, 17)
]
TILE = '<pattern id="p" width="9000" height="9000" patternUnits="userSpaceOnUse"><path d="M0 0H9V9"/></pattern>'
GREEDY = {
    "forms.pdf": (pdf("/X Do", page="/Resources<</XObject<</X 5 0 R>>>>", objects=FORMS), MEMORY),
    "tile.svg": (svg(f'{TILE}<rect width="200" height="100" fill="url(#p)"/>'), MEMORY),
}


@pytest.fixture
def catalog():
    write_images("photos", range(3))
    with Catalog.create("catalog.h5", "color") as made:
        made.add("photos")
        yield made


@pytest.fixture
def telling(tmp_path):
    """A decoder that does as its file says, and a function that gives the process of each reading."""
    body = f"""
    class Telling(Decoder):
        name = "telling"
        signature = b"TELL"
        most_bytes = 200 << 20

        def read(self, file, wanted):
            with open({str(tmp_path / "readers.txt")!r}, "a") as readers:
                print(os.getpid(), file=readers)
            told = file.read()
            if b"hang" in told:
                print("stuck", flush=True)
                sum(range(3 * 10**10))
            if b"crash" in told:
                os._exit(1)
            if b"hoard" in told:
                bytearray(300 << 20)
            return Raster(np.random.default_rng(0).integers(256, size=(900, 900, 3), dtype=np.uint8))
    """
    return write_plugin("telling", body, "Telling", "decoders"), lambda: Path("readers.txt").read_text().split()


@pytest.mark.parametrize("files", [AT_ONCE, pytest.param(GREEDY, marks=only_on_linux)], ids=["at once", "greedy"])
@pytest.mark.usefixtures("own_workers")
def test_search_add_and_match_give_one_reason(catalog, files):
    Path("in").mkdir()
    for name, (content, _) in files.items():
        Path("in", name).write_bytes(content)
    reasons = {Path(path).name: reason for path, reason in catalog.match("in").skipped}
    assert {Path(path).name: reason for path, reason in catalog.add("in").skipped} == reasons
    for name, (content, limit) in files.items():
        assert limit in reasons[name]
        for query in (Path("in", name), io.BytesIO(content)):
            with pytest.raises(ImageError, match=reasons[name]):
                catalog.search(query)


@only_on_linux
def test_a_refusal_is_one_line(catalog, cli):
    Path("tile.svg").write_bytes(GREEDY["tile.svg"][0])
    done = subprocess.run(cli.command("search", "tile.svg"), capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert MEMORY in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_what_is_within_the_limits_is_read():
    circle = f'<g id="a">{SQUARE}<use href="#a"/></g>'
    for content in (grouped(40), svg(circle), rescanned(0) + b"\xff\xda\0\2" * 200, rescanned(0, progressive=False)):
        assert np.array_equal(read_pixels(io.BytesIO(content), 64)[0].rgb, decode(io.BytesIO(content), 64).rgb)


def test_a_file_too_large_to_hold_is_opened_by_the_worker(monkeypatch):
    read_pixels(io.BytesIO(grouped(1)), 64)  # the worker starts in another folder
    monkeypatch.setattr("cbir_core.images.files._HELD_BYTES", 0)
    os.mkdir("other")
    monkeypatch.chdir("other")
    Path("a.svg").write_bytes(grouped(2))
    assert read_pixels("a.svg", 64, (0, 0, 50, 50))[0].rgb.tolist() == [[[255, 0, 0]] * 64] * 64


def test_one_worker_reads_every_size_and_every_query(catalog, telling):
    plugin, readers = telling
    with Catalog.open("catalog.h5", plugins=[plugin]) as opened:
        for content in (b"TELL 1", b"TELL 2"):
            assert opened.search(io.BytesIO(content), photo=True)
    assert len(readers()) > 2
    assert len(set(readers())) == 1
    assert str(os.getpid()) not in readers()


@pytest.mark.parametrize(
    ("told", "reason"),
    [("hang", "limit of 2 s"), ("crash", "crashed"), pytest.param("hoard", "limit of 200 MB", marks=only_on_linux)],
)
def test_a_file_is_refused_once_and_the_next_is_read(catalog, telling, told, reason):
    plugin, readers = telling
    Path("bad").write_text(f"TELL and {told}")
    Path("other.h5").write_bytes(Path("catalog.h5").read_bytes())
    with Catalogs(["catalog.h5", "other.h5"], plugins=[plugin]) as both, query_timeout(2):
        for asked in ({"image": "bad"}, {"image": "photos/0.png", "unlike": ["bad"]}):
            with pytest.raises(ImageError, match=reason):
                both.search(**asked)
        assert len(readers()) == 1 or told == "hoard"  # which costs no worker
        assert both.search(io.BytesIO(b"TELL"))


def test_search_takes_a_timeout(catalog, cli, telling):
    Path("bad").write_text("TELL and hang")
    command = cli.command("search", "bad", "--plugin", telling[0], "--timeout", "1.5")
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    assert done.returncode == 1
    assert "limit of 1.5 s" in done.stderr


@only_on_linux
def test_a_hung_worker_ends_as_soon_as_the_program_is_killed(catalog, cli, telling):
    Path("bad").write_text("TELL and hang")
    with subprocess.Popen(cli.command("search", "bad", "--plugin", telling[0]), stderr=subprocess.PIPE) as process:
        assert b"stuck" in process.stderr.readline()
        process.kill()
        process.communicate(timeout=20)  # the worker holds stderr open for as long as it lives


def test_a_jpeg_query_loads_nothing_for_workers(catalog):
    Image.open("photos/0.png").save("query.jpg")
    command = [sys.executable, "-X", "importtime", "-m", "cbir_core", "search", "query.jpg"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stderr
    assert "multiprocessing" not in imported
    assert "extraction.task" not in imported
