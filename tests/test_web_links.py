"""Links for colleagues, and how the server starts and stops."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from browsing import until
from cbir_core import Catalog, Catalogs
from cbir_core.app.web.api import routes
from cbir_core.app.web.library import Library
from conftest import not_on_windows, write_images
from serving import Client, serving

SECRETS = re.compile(rb"price|4711|supplier|Hushed|confidential|undisclosed|catalog\.h5|tmp", re.IGNORECASE)
QUESTIONS = ("", "image=0", "image=0&region=1,1,30,30", "colors=navy", "id=0&id=1", "stacks=1", "values=100")
EDIT = {"ids": [0], "set": {"code": "B"}, "name": "a", "to": "b", "keep": [], "go": [0], "files": [], "ignored": []}


@pytest.fixture
def shared(catalog, cli, monkeypatch):
    """The clients of a guest who may see `code`, and of the owner."""
    for path in write_images("confidential", range(6)):
        path.rename(path.with_stem(f"undisclosed-{path.stem}"))
    catalog.add("confidential")
    catalog.set_fields(range(3), {"code": "A1", "price": 4711, "supplier": "Hushed", "stack": "Hushed"})
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))
    with serving(catalog.path) as (_, url):
        yield Client(cli.json("share", "--show", "code")["url"]), Client(url)


@pytest.mark.parametrize("is_offline", [False, True])
def test_no_route_gives_a_guest_a_write_a_path_or_a_hidden_value(shared, catalog, is_offline):
    guest, owner = shared
    upload = guest.json("/api/uploads", Path("confidential/undisclosed-0.png").read_bytes())["upload"]
    if is_offline:
        os.rename("confidential", "away")
    before, opened = catalog.path.read_bytes(), set()
    with Catalogs([catalog.path]) as served:
        every = routes(Library(served), None)
    for route in every:
        path = route.path.format(id=0, key=upload)
        for method in route.methods - {"HEAD"}:
            for question in (*QUESTIONS, f"upload={upload}"):
                body = None if method == "GET" else json.dumps(EDIT if "sheet" not in path else {"ids": [0]}).encode()
                status, answer = guest.send(f"{path}?{question}", body, method)
                words = re.sub(rb'data:image/[^"]*', b"", answer) * (guest.headers["Content-Type"] != "image/jpeg")
                assert not SECRETS.search(words + str(guest.headers).encode()), (method, path, question, words)
                opened |= {(method, route.path)} if status == 200 else set()
    assert catalog.path.read_bytes() == before
    assert {path for method, path in opened if method != "GET"} <= {"/api/search", "/api/uploads", "/api/sheet"}
    assert {("GET", "/api/search"), ("GET", "/api/images/{id}"), ("GET", "/api/sheet")} <= opened
    assert guest.json("/api/images/0")["fields"] == {"code": "A1"}
    assert SECRETS.search(owner.send("/api/images/0")[1])


def test_a_hidden_field_is_answered_as_one_that_does_not_exist(shared):
    guest, _ = shared
    for path in ("listing", "search", "fields", "clusters", "sheet"):
        for question in ("where={}>1", "where={}!=", "where= {} =Hushed", "show={}", "name={}"):
            hidden, absent = (
                guest.send(f"/api/{path}?image=0&{question.format(name).replace(' ', '%20')}")
                for name in ("supplier", "importer")
            )
            assert (hidden[0], hidden[1].replace(b"supplier", b"importer")) == absent
    for words, total in {"a1": 3, "hushed": 0, "4711": 0, "undisclosed": 0, "confidential/": 0}.items():
        assert guest.json(f"/api/listing?find={words}")["total"] == total
    for field in ("name", "folder"):
        guest.json(f"/api/listing?where={field}~a", status=400)


def test_a_link_opens_only_its_catalog_and_only_until_it_is_withdrawn(shared, cli):
    guest, owner = shared
    key = guest.json("/api/catalog")["picture_key"]
    stranger = Client(f"http://127.0.0.1:{guest.connection.port}/")
    assert stranger.send(f"/api/images/0/thumbnail?key={key}")[0] == 200
    stranger.json(f"/api/catalog?key={key}&token={key}", status=401)
    upload = owner.json("/api/uploads", Path("confidential/undisclosed-0.png").read_bytes())["upload"]
    guest.json(f"/api/uploads/{upload}", status=404)
    (listed,) = cli.json("share", "--list")["shares"]
    with Catalog.create("other.h5"), serving("other.h5") as (_, url):
        Client(f"{url.partition('?')[0]}?token={listed['token']}").json("/api/catalog", status=401)
    cli("share", "--withdraw", "all")
    guest.json("/api/catalog", status=401)
    stranger.json(f"/api/images/0/thumbnail?key={key}", status=401)
    owner.json("/api/catalog")
    assert "no such link" in cli.error("share", "--withdraw", listed["url"])
    assert "code" in cli.error("share", "--show", "cod", code=2)


def test_serving_a_folder_that_is_not_there_makes_no_catalog(cli):
    assert "no folder" in cli.error("serve", "nowhere")
    assert not os.path.exists("catalog.h5")


@not_on_windows("it sends a signal")
def test_stopping_during_a_request_prints_no_traceback(swatch_file):
    with serving(swatch_file, stderr=subprocess.PIPE) as (process, url):
        client = Client(url)
        head = f"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\nAuthorization: {client.credentials['Authorization']}"
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as unfinished:
            unfinished.sendall(f"{head}\r\nContent-Length: 1000\r\n\r\nabc".encode())
            client.json("/api/catalog")
            process.send_signal(signal.SIGINT)
            until(lambda: process.poll() is None, False)
        assert b"Traceback" not in process.stderr.read()
