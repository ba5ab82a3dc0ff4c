"""Links for colleagues. Each is a file in the state folder, so one that is withdrawn stops working at once."""

import contextlib
import datetime
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cbir_core.app.web.state import state_path, write_privately

USUAL_ADDRESS = "http://127.0.0.1:8765/"


class Share(NamedTuple):
    token: str
    catalogs: list[str]
    """The real paths of the catalogs that it opens."""
    show: list[str]
    """The only fields that it shows."""
    created: str

    @property
    def url(self) -> str:
        """The link, at the address where these catalogs were last served."""
        path = _address_file(self.catalogs)
        return f"{path.read_text('utf-8') if path.exists() else USUAL_ADDRESS}?token={self.token}"

    def withdraw(self) -> None:
        _file(link_key(self.token)).unlink(missing_ok=True)


def make_share(catalogs: Iterable[Path], show: Sequence[str]) -> Share:
    now = datetime.datetime.now().isoformat(timespec="seconds")
    share = Share(secrets.token_hex(20), [*map(str, catalogs)], list(show), now)
    write_privately(_file(link_key(share.token)), json.dumps(share._asdict()).encode())
    return share


def all_shares() -> list[Share]:
    """Return the links to every catalog, the oldest first."""
    return sorted(filter(None, map(_read, state_path("shares").glob("*.json"))), key=lambda each: each.created)


def link_key(token: str) -> str:
    """Return what names a link's file and opens its pictures. The token cannot be had from it."""
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()


def find_share(key: str) -> Share | None:
    return _read(_file(key)) if re.fullmatch("[0-9a-f]{64}", key) else None


def note_address(catalogs: Iterable[Path], address: str) -> None:
    write_privately(_address_file(catalogs), address.encode())


def key_of(catalogs: Iterable[str | Path]) -> str:
    """Return a name for these catalogs together, whatever their order."""
    return hashlib.sha256(b"\0".join(sorted(map(os.fsencode, catalogs)))).hexdigest()[:24]


def _read(path: Path) -> Share | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Share(**json.loads(path.read_bytes()))
    return None


def _file(key: str) -> Path:
    return state_path("shares", f"{key}.json")


def _address_file(catalogs: Iterable[str | Path]) -> Path:
    return state_path("addresses", key_of(catalogs))
