"""The token, and who can reach the server."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from conftest import REPOSITORY, SWATCHES, need
from serving import Client, serving

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's own variables and namespaces")


def test_only_the_page_is_served_without_the_token_and_that_outlives_a_restart(swatch_file):
    with serving(swatch_file) as (_, address):
        stranger, token = Client(address.partition("?")[0]), address.partition("token=")[2]
        for path in ("/api/catalog", "/api/images/1/thumbnail", "/api/sheet", "/core/../main.js", "/other"):
            for query in ("", "?token=wrong", "?token=%C3%A9", "?key=", f"?key={token}"):
                assert "cbir serve" in stranger.json(path + query, status=401)["error"]
        stranger.json("/api/uploads", b"picture", status=401, Authorization="Bearer ")
        for path in ("/?image=3", "/main.js", "/core/token.js", f"/?token={token}", f"/api/catalog?token={token}"):
            status, body = stranger.send(path)
            assert status == 200
            assert token.encode() not in body
            assert "Set-Cookie" not in stranger.headers
        key = stranger.json("/api/catalog", Authorization=f"Bearer {token}")["picture_key"]
    with serving(swatch_file) as (_, address):
        assert address.endswith(f"?token={token}")
        assert Client(address).json("/api/catalog")["picture_key"] == key


def test_the_key_opens_pictures_and_nothing_else(swatch_file):
    with serving(swatch_file) as (_, address):
        owner, stranger = Client(address), Client(address.partition("?")[0])
        key = owner.json("/api/catalog")["picture_key"]
        upload = owner.json("/api/uploads", (SWATCHES / "dots/red-1.jpg").read_bytes())["upload"]
        for path in ("/api/images/1", f"/api/uploads/{upload}"):
            assert [stranger.send(f"{path}/{size}?key={key}")[0] for size in ("thumbnail", "preview")] == [200, 200]
            stranger.json(f"{path}?key={key}", status=401)
        for path in ("/api/catalog", "/api/sheet", "/api/images/thumbnail"):
            stranger.json(f"{path}?key={key}&token={key}", status=401, Authorization=f"Bearer {key}")


def test_the_cookie_of_earlier_releases_opens_nothing_and_is_expired(swatch_file):
    with serving(swatch_file) as (_, address):
        stranger, token = Client(address.partition("?")[0]), address.partition("token=")[2]
        names = [f"cbir-{hashlib.sha256(token.encode()).hexdigest()[:8]}", "cbir-0123abcd"]
        cookies = "; ".join(f"{name}={token}" for name in [*names, "cbir-theme"])
        for path, status in {"/": 200, "/api/catalog": 401}.items():
            assert stranger.send(path, Cookie=cookies)[0] == status
            assert stranger.headers.get_all("Set-Cookie") == [f"{name}=; Max-Age=0; Path=/" for name in names]


@only_on_linux
def test_the_token_is_private_also_on_its_way_to_the_browser(swatches, cli, monkeypatch):
    Path("browser").write_text('#!/bin/sh\necho "$@" > opening && mv opening opened')
    Path("browser").chmod(0o755)
    with serving(swatches.path, "--open", env={"BROWSER": os.path.abspath("browser")}) as (_, address):
        deadline = time.monotonic() + 60
        while not os.path.exists("opened") and time.monotonic() < deadline:
            time.sleep(0.05)
    token, argument = Path("state/cbir/token").read_text(), Path("opened").read_text().strip()
    assert address.endswith(f"?token={token}")
    assert token not in argument
    assert address in Path(urlsplit(argument).path).read_text()
    assert not any(path.stat().st_mode & 0o077 for path in [Path("state/cbir"), *Path("state/cbir").iterdir()])
    monkeypatch.setenv("XDG_STATE_HOME", os.path.abspath("state"))
    Path("state/cbir/token").write_text("")
    assert "does not hold a token" in cli.error("serve", "--port", "0", "--no-open")


@only_on_linux
def test_another_host_is_served_only_with_the_token(swatch_file):
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    need(all(map(shutil.which, ("ip", "unshare", "nsenter"))), "iproute2 and util-linux")
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this account may not make namespaces")
    command = [*isolated, sys.executable, REPOSITORY / "tests/two_hosts.py", swatch_file]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout)
    assert seen.pop("127.0.0.1") == {"printed": "127.0.0.1", "statuses": ["refused", "refused"]}
    assert seen.pop("192.0.2.1") == {"printed": "192.0.2.1", "statuses": [401, 200]}
    assert seen
    assert all(each == {"printed": socket.gethostname().lower(), "statuses": [401, 200]} for each in seen.values())
