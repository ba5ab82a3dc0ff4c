import io
import os
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from PIL import Image

from cbir_core import Catalog
from conftest import SWATCHES, WINDOWS, picture, press, write_images
from serving import Client, serving

PLAID = SWATCHES / "plaid/navy-2.jpg"


@pytest.fixture(scope="module")
def url(swatch_file):
    with serving(swatch_file) as (_, address):
        yield address


@pytest.fixture
def client(url):
    return Client(url)


def test_it_answers_as_the_catalog_does(client, swatches):
    expected = swatches.search(PLAID, 5, weights={"color": 1, "texture": 3})
    options = "k=5&weights=color=1,texture=3"
    by_id = client.json(f"/api/search?image={expected[0].id}&{options}")
    assert by_id == client.json(f"/api/search?{options}&confirm=0", PLAID.read_bytes())
    assert [(hit["path"], hit["distance"]) for hit in by_id["hits"]] == [
        (str(hit.path), hit.distance) for hit in expected
    ]
    folder = next(each["id"] for each in client.json("/api/folders")["folders"] if each["name"] == "swatches/dots")
    assert {Path(hit["path"]).parent.name for hit in client.json(f"/api/search?image=20&folder={folder}")["hits"]} == {
        "dots"
    }


def test_other_hosts_and_sites_are_refused(client, url):
    assert urlsplit(url).hostname == "127.0.0.1" and client.send("/", Host="localhost:9")[0] == 200
    assert "default-src 'none'" in client.headers["Content-Security-Policy"]
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        client.json("/api/catalog", status=403, **headers)


def test_a_request_cannot_name_a_path_a_url_or_a_plugin(client):
    for query in (
        f"image={PLAID}",
        "image=http://localhost/x.jpg",
        f"image=1&like={PLAID}",
        f"image=1&under={SWATCHES}",
        f"image=1&folder={SWATCHES}",
        "image=1&scheme=dinov2:model=x",
        "image=1&strategy=wide:clusters=2",
        "image=1&k=1000000",
        "image=-1",
        "image=9999",
        "image=1&region=a",
        "image=1&within=x",
        "",
    ):
        assert client.json(f"/api/search?{query}", status=400)["error"]
    for path in (
        "/api/images/48/preview",
        f"/api/images/{10**30}",
        "/api/search?upload=../../catalog.h5",
        "/../api.py",
        "/%2e%2e/api.py",
    ):
        assert client.send(path)[0] == 404


def test_bad_and_oversized_uploads_are_refused(client, url):
    assert "not an image" in client.json("/api/uploads", b"words", status=400)["error"]
    assert "100 MB" in Client(url).json("/api/uploads", b"", status=413, Content_Length=str(10**8 + 1))["error"]
    Client(url).json("/api/uploads", (bytes(10**6) for _ in range(101)), status=413)


def test_an_upload_keeps_its_suffix_and_nothing_else_of_its_name(client):
    picture(1).save("a.tga")
    client.json("/api/uploads", Path("a.tga").read_bytes(), status=400)
    key = client.json("/api/uploads?name=folder/A.TGA", Path("a.tga").read_bytes())["upload"]
    assert key[32:] == ".tga" and client.json(f"/api/search?upload={key}")["hits"]


def test_any_other_address_needs_the_token(swatch_file):
    with serving(swatch_file, "--host", "0.0.0.0") as (_, address):
        client, token = Client(address), address.partition("token=")[2]
        for path in ("/", "/api/catalog", "/api/images/1/thumbnail", "/?token=wrong", "/?token=%C3%A9"):
            client.json(path, status=401)
        assert client.json("/api/catalog", Authorization=f"Bearer {token}")["images"] == 48
        assert client.send(f"/?token={token}")[0] == 200
        assert client.json("/api/catalog", Cookie=client.headers["Set-Cookie"].partition(";")[0])["images"] == 48


def test_it_follows_the_catalog_and_outlives_an_offline_drive():
    os.mkdir("photos")
    picture(1, (900, 600)).save("photos/large.jpg", comment=b"private note")
    with Catalog.create("catalog.h5") as catalog, serving("catalog.h5") as (_, address):
        client = Client(address)
        assert client.json("/api/catalog")["images"] == 0 and client.json("/api/clusters")["clusters"] == []
        catalog.add("photos")
        catalog.add(write_images("photos", [2]))

        def preview_width():
            jpeg = client.send("/api/images/0/preview")[1]
            assert b"private" not in jpeg
            return Image.open(io.BytesIO(jpeg)).width

        assert preview_width() == 900
        picture(7, (900, 600)).save("photos/large.jpg")
        assert preview_width() == 160  # no longer the file that was catalogued
        shutil.rmtree("photos")
        assert preview_width() == 160 and len(client.json("/api/search?image=0")["hits"]) == 2


def test_the_page_has_its_types_whatever_the_system_calls_them(swatch_file):
    Path("sitecustomize.py").write_text("import mimetypes\nmimetypes.add_type('text/plain', '.js')")
    with serving(swatch_file, env=os.environ | {"PYTHONPATH": os.getcwd()}) as (_, address):
        client = Client(address)
        for path, kind in {"/": "text/html", "/main.js": "text/javascript", "/style.css": "text/css"}.items():
            assert client.send(path)[0] == 200 and client.headers.get_content_type() == kind


def test_an_upload_that_is_being_read_can_be_sent_again_and_pushed_out(swatch_file):
    with serving(swatch_file, env=os.environ | {"TMPDIR": os.getcwd()}) as (_, address):
        client = Client(address)
        key = client.json("/api/uploads", PLAID.read_bytes())["upload"]
        with next(Path().glob(f"cbir-uploads-*/{key}")).open("rb"):
            assert client.json("/api/uploads", PLAID.read_bytes())["upload"] == key
            for number in range(200):
                client.json("/api/uploads", b"%d" % number, status=400)
            client.json(f"/api/search?upload={key}", status=404)
        assert client.json("/api/uploads", PLAID.read_bytes())["upload"] == key


def test_stopping_it_clears_the_uploads_away(swatch_file):
    with serving(swatch_file, env=os.environ | {"TMPDIR": os.getcwd()}) as (process, address):
        Client(address).json("/api/uploads", PLAID.read_bytes())
        assert os.listdir()
        press(process, signal.SIGBREAK if WINDOWS else signal.SIGTERM)
        assert process.wait(60) == 0 and os.listdir() == []
