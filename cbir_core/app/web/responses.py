"""Answers, and how errors become them."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from cbir_core.errors import CatalogError, CbirError, ImageError, UsageError, describe

_STATUSES = {UsageError: 400, ImageError: 400, ClientDisconnect: 400, CatalogError: 503, OSError: 503}


class GoneError(HTTPException):
    """A parameter names what is not there, as after a commit. The answer says which, so that a client can drop it."""

    def __init__(self, parameter: str, value: str, message: str, status: int = 400) -> None:
        super().__init__(status, message)
        self.gone = {"parameter": parameter, "value": value}


def json_response(document: object, status: int = 200) -> Response:
    """As ASCII, which also carries file names that are not UTF-8."""
    return Response(json.dumps(document, default=os.fspath), status, media_type="application/json")


def jpeg_response(request: Request, data: bytes, lasting: bool = False) -> Response:
    """`lasting` if the address says which version it is, so that a browser need not ask again."""
    headers = {"ETag": f'"{hashlib.sha256(data).hexdigest()[:16]}"'}
    unchanged = request.headers.get("if-none-match") == headers["ETag"]
    headers |= {"Cache-Control": "private, max-age=3600"} if lasting else {}
    return Response(None if unchanged else data, 304 if unchanged else 200, headers, "image/jpeg")


def download_response(content: bytes, name: str, headers: Mapping[str, str] = {}) -> Response:
    """Return a CSV or an HTML file for the browser to save."""
    saving = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers={**saving, **headers}, media_type=f"text/{name.rpartition('.')[2]}")


def refuse_guest(request: Request) -> Response:
    raise HTTPException(403, "This link only shows the collection.")


def failures(discreet: Callable[[str], str]) -> dict[Any, Any]:
    """Return the handlers of errors. `discreet` keeps from a message what its reader must not see."""

    def failure(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            gone = {"gone": error.gone} if isinstance(error, GoneError) else {}
            return json_response({"error": discreet(error.detail)} | gone, error.status_code)
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
        return json_response({"error": discreet(describe(error) if isinstance(error, OSError) else str(error))}, status)

    return dict.fromkeys((CbirError, HTTPException, ClientDisconnect, OSError), failure)
