"""The user's token, and how a browser gets it. Other accounts on the machine can reach the port, but not the file."""

import html
import os
import re
import secrets
import tempfile
import threading
import webbrowser
from pathlib import Path

from platformdirs import user_state_path

from cbir_core.errors import CbirError, describe


def token_file() -> Path:
    return user_state_path("cbir", appauthor=False) / "token"


def kept_token() -> str:
    """The same for every start and every catalog, until its file is deleted."""
    path = token_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.chmod(0o700)
        if not path.exists():
            _write_privately(path, secrets.token_urlsafe(24))
        token = path.read_text("ascii", "replace").strip()
    except OSError as error:
        raise CbirError(f"Cannot keep the token in {path}: {describe(error)}.") from error
    if not re.fullmatch(r"[\w-]{16,200}", token):
        raise CbirError(f"{path} does not hold a token.\nDelete it, and a new one is made.")
    return token


def open_in_browser(url: str) -> None:
    """By way of a private file, since every account can read the browser's command line."""
    page = token_file().with_name("open.html")
    _write_privately(page, f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _write_privately(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)
