"""A real `cbir serve` on loopback, and a small client for it."""

import contextlib
import http.client
import json
import select
import subprocess
from urllib.parse import urlsplit

from conftest import PRESSABLE


@contextlib.contextmanager
def serving(catalog, *options, **process_options):
    """The process, and the address that it printed."""
    command = [*PRESSABLE, "serve", "-c", str(catalog), "--port", "0", "--json", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **process_options) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


class Client:
    def __init__(self, url):
        self.connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)

    def send(self, path, body=None, method=None, **headers):
        """The status and the body. The headers are left in `self.headers`."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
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
