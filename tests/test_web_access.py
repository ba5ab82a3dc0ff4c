"""The token, and who can reach the server."""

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

from conftest import REPOSITORY, need
from serving import Client, serving

only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it sets Linux's own variables and namespaces")


def test_nothing_is_served_without_the_token_and_it_outlives_a_restart(swatch_file):
    with serving(swatch_file) as (_, address):
        stranger, token = Client(address.partition("?")[0]), address.partition("token=")[2]
        for path in ("/", "/main.js", "/api/catalog", "/api/images/1/thumbnail", "/?token=wrong", "/?token=%C3%A9"):
            assert "cbir serve" in stranger.json(path, status=401)["error"] and "Set-Cookie" not in stranger.headers
        stranger.json("/api/uploads", b"picture", status=401, Authorization="Bearer ")
        status, page = stranger.send("/?image=3", Accept="text/html")
        assert status == 401 and b"<code>cbir serve</code>" in page and token.encode() not in page
        assert stranger.json("/api/catalog", Authorization=f"Bearer {token}")["images"] == 48
        assert stranger.send(f"/?token={token}")[0] == 200
        cookie, _, terms = stranger.headers["Set-Cookie"].partition(";")
        assert "HttpOnly" in terms and "Max-Age" in terms
    with serving(swatch_file) as (_, address):
        assert address.endswith(f"?token={token}")
        assert Client(address.partition("?")[0]).json("/api/catalog", Cookie=cookie)["images"] == 48


@only_on_linux
def test_the_token_is_private_also_on_its_way_to_the_browser(swatches, cli, monkeypatch):
    Path("browser").write_text('#!/bin/sh\necho "$@" > opening && mv opening opened')
    Path("browser").chmod(0o755)
    with serving(swatches.path, "--open", env={"BROWSER": os.path.abspath("browser")}) as (_, address):
        deadline = time.monotonic() + 60
        while not os.path.exists("opened") and time.monotonic() < deadline:
            time.sleep(0.05)
    token, argument = Path("state/cbir/token").read_text(), Path("opened").read_text().strip()
    assert address.endswith(f"?token={token}") and token not in argument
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
    assert seen and all(
        each == {"printed": socket.gethostname().lower(), "statuses": [401, 200]} for each in seen.values()
    )
