"""Drives a stock Firefox by Marionette, the protocol that it has built in. Playwright needs a build of its own."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

from browsing import until


@contextlib.contextmanager
def firefox(program, profile):
    """It listens on any free port, and saves downloads in its profile."""
    settings = {"marionette.port": 0, "browser.download.folderList": 2, "browser.download.dir": str(profile)}
    Path(profile, "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in settings.items()))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = Path(profile, "MarionetteActivePort")
            until(lambda: port.exists() and port.stat().st_size > 0, True, seconds=180)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=180) as connection:
                yield Firefox(connection.makefile("rwb"))
        finally:
            process.terminate()


class Firefox:
    """A message is its length, a colon and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.send("NewSession")
        self.send("SetTimeouts", implicit=60_000)
        self.send("SetWindowRect", width=1200, height=900)

    def send(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert not error, error
        return result and result.get("value")

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])

    def find(self, selector):
        """It waits for the element."""
        return self.send("FindElement", using="css selector", value=selector)

    def click(self, selector):
        self.send("ElementClick", id=next(iter(self.find(selector).values())))

    def type(self, selector, text):
        self.send("ElementSendKeys", id=next(iter(self.find(selector).values())), text=str(text))

    def mouse(self, selector, *steps):
        """Each step is "down", "up", or pixels from the element's centre to move to."""
        origin = self.find(selector)
        actions = [
            {"type": f"pointer{step.title()}", "button": 0}
            if isinstance(step, str)
            else {"type": "pointerMove", "origin": origin, "x": step[0], "y": step[1]}
            for step in steps
        ]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))
