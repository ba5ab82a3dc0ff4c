"""A real `cbir serve` on loopback, and a small client for it."""

import contextlib
import http.client
import http.server
import json
import os
import select
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

from conftest import PRESSABLE


@contextlib.contextmanager
def serving(catalog, *options, port=0, env=None, pressable=False, **process_options):
    """The process, and the address that it printed. Its token is kept beside the catalog."""
    # On Windows, loading scipy waits for ever while another thread reads stdin, as that of a pressable command does.
    program = PRESSABLE if pressable else [sys.executable, "-m", "cbir_core"]
    command = [*program, "serve", "-c", str(catalog), "--port", str(port), "--json", *map(str, options)]
    env = os.environ | {"XDG_STATE_HOME": str(Path(catalog).resolve().with_name("state"))} | (env or {})
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, **process_options
    ) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


@contextlib.contextmanager
def neighbour():
    """Somebody else's server on another port: its address, and the path and the headers of each request it gets."""
    heard = []

    class Listener(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append((self.path, self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Next door</h1>")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", heard
        finally:
            server.shutdown()


class Client:
    """It sends the address's token, if that has one."""

    def __init__(self, url, host="127.0.0.1"):
        self.connection = http.client.HTTPConnection(host, urlsplit(url).port, timeout=120)
        token = url.partition("token=")[2]
        self.credentials = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, path, body=None, method=None, **headers):
        """The status and the body. The headers are left in `self.headers`."""
        headers = self.credentials | {name.replace("_", "-"): value for name, value in headers.items()}
        if self.connection.sock and select.select([self.connection.sock], [], [], 0)[0]:
            self.connection.close()  # the server has hung up on an idle client
        self.connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = self.connection.getresponse()
        self.headers = response.headers
        return response.status, response.read()

    def json(self, path, body=None, status=200, **options):
        code, answer = self.send(path, body, **options)
        assert code == status, answer
        return json.loads(answer)
