"""The latest delivery that the page has checked. It is kept in the state folder, with a thumbnail of each file."""

import contextlib
import json
import re
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from cbir_core import LEVELS, with_page
from cbir_core.app.reports import copies
from cbir_core.app.reports.fields import Shown
from cbir_core.app.reports.page import figure, grid, heading, page, paragraph
from cbir_core.app.reports.tables import table_bytes
from cbir_core.app.web.library import Image, Library
from cbir_core.app.web.responses import download_response, json_response
from cbir_core.app.web.shares import key_of
from cbir_core.app.web.state import state_path, write_privately
from cbir_core.errors import CbirError, UsageError

_VERDICTS = (*LEVELS, "likely", "new", "unreadable", "unchecked")


class Delivered(NamedTuple):
    name: str
    upload: str
    level: str
    held: str
    note: str
    """The note of its match, or for an unreadable file the reason."""


def kept_thumbnail(library: Library, upload: str) -> Path:
    """Return where a delivered file's thumbnail is kept. Nothing of the key but its digest goes into the path."""
    digest = re.match("[0-9a-f]*", upload[:32])
    return _folder(library) / f"{digest and digest[0]}.jpg"


def _folder(library: Library) -> Path:
    return state_path("deliveries", key_of(each.path for each in library.catalogs))


class DeliveryRoutes:
    def __init__(self, library: Library, thumbnail_of: Callable[[str], bytes]) -> None:
        self._library, self._thumbnail_of, self._saving = library, thumbnail_of, threading.Lock()
        self._file = _folder(library) / "delivery.json"

    def get(self, request: Request) -> Response:
        return json_response({"delivery": self._kept()})

    def put(self, request: Request, body: Any) -> Response:
        wanted = {kept_thumbnail(self._library, each.upload): each.upload for each in _read(body)[0] if each.upload}
        with self._saving:
            for path, upload in wanted.items():
                with contextlib.suppress(HTTPException, CbirError):  # the upload has gone, or cannot be read
                    if not path.exists():
                        write_privately(path, self._thumbnail_of(upload))
            write_privately(self._file, json.dumps(body).encode())
            for path in set(self._file.parent.glob("*.jpg")) - wanted.keys():
                path.unlink()
        return json_response({})

    def table(self, request: Request) -> Response:
        """It has the first columns of `cbir match --csv`."""
        (files, ignored), shown = _read(self._kept()), self._shown(request)
        held = [self._held(each) for each in files]
        keys = [image and self._library.key(image) for image in held]
        rows: list[tuple[object, ...]] = []
        for each, image, cells in zip(files, held, shown.cells(keys), strict=True):
            entry, is_read = image and image.catalog.entries([image.id])[0], each.level != "unreadable"
            ours = entry and with_page(entry.path, entry.page)
            rows.append((each.name, each.level * is_read, ours, each.note * (not is_read), *cells, each.note * is_read))
        rows += [(name, "", "", "passed over", *[""] * len(shown.names), "") for name in ignored]
        header = ("query", "match", "path", "problem", *shown.names, "note")
        return download_response(table_bytes(copies.MATCHES, header, rows), "Delivery.csv")

    def sheet(self, request: Request) -> Response:
        (files, ignored), shown = _read(self._kept()), self._shown(request)

        def card(each: Delivered) -> str:
            path = kept_thumbnail(self._library, each.upload)
            theirs = figure(path.read_bytes() if path.exists() else b"", each.name, each.note or "delivered")
            if not (image := self._held(each)):
                return theirs
            return copies.pair(theirs, self._library.source, self._library.key(image), "held", shown)

        counts = Counter(each.level for each in files)
        parts = [paragraph(", ".join(f"{counts[level]:,} {level}" for level in _VERDICTS if counts[level]) + ".")]
        for level in filter(counts.get, _VERDICTS):
            style = "pairs" * (level in (*LEVELS, "likely"))
            parts += [heading(f"{level}: {counts[level]:,}"), grid((card(f) for f in files if f.level == level), style)]
        parts += [heading("Passed over"), *map(paragraph, ignored)] if ignored else []
        return download_response(page("A delivery", parts), "Delivery.html")

    def _kept(self) -> Any:
        with contextlib.suppress(OSError, ValueError):
            return json.loads(self._file.read_bytes())
        return None

    def _shown(self, request: Request) -> Shown:
        return Shown(self._library.source, request.query_params.getlist("show"))

    def _held(self, delivered: Delivered) -> Image | None:
        image = self._library.parse(delivered.held)
        return image if image and image.catalog.versions([image.id])[0] else None


def _read(delivery: Any) -> tuple[list[Delivered], list[str]]:
    """Return the files that were checked, and the names of those that were passed over."""
    try:
        files = []
        for each in delivery["files"]:
            image, verdict = each.get("image") or {}, each.get("verdict") or {}
            found = (
                verdict.get("level", "unchecked"),
                verdict.get("held"),
                verdict.get("problem") or verdict.get("note") or "",
            )
            files.append(Delivered(*map(str, (each["name"], image.get("upload", ""), *found))))
        return files, [*map(str, delivery["ignored"])]
    except (TypeError, KeyError, AttributeError):
        raise UsageError("There is no delivery, or it is not as the page makes one.") from None
