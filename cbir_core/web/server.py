"""Puts the API and the page behind the guard, and runs them."""

import asyncio
import contextlib
import mimetypes
import secrets
import signal
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from cbir_core import system
from cbir_core.catalog import Catalog
from cbir_core.errors import CatalogError, CbirError, ImageError, UsageError, describe
from cbir_core.web.api import Api, json_response
from cbir_core.web.guard import Guard, is_loopback
from cbir_core.web.uploads import Uploads

_STATUSES = {UsageError: 400, ImageError: 400, ClientDisconnect: 400, CatalogError: 503}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def application(catalog: Catalog, uploads: Uploads, token: str | None) -> ASGIApp:
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)  # Windows' registry often calls a script text/plain, and browsers refuse it
    page = Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    handlers = dict.fromkeys((CbirError, HTTPException, ClientDisconnect), _failure)
    return Guard(Starlette(routes=[*Api(catalog, uploads).routes(), page], exception_handlers=handlers), token)


def run(
    catalog: Catalog, host: str, port: int, announce: Callable[[str], None], meanwhile: Callable[[], None] | None = None
) -> None:
    """Serve until interrupted. `meanwhile` gets the main thread, which is the one that Ctrl-C can stop."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CbirError(f"Cannot listen on {host}, port {port}: {describe(error)}.\nTry another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    address, port = listener.getsockname()[:2]
    token = None if is_loopback(address) else secrets.token_urlsafe(24)
    name = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    for number in system.STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)  # so that uploads are cleared away
    with listener, contextlib.closing(Uploads()) as uploads, contextlib.suppress(KeyboardInterrupt):
        app = application(catalog, uploads, token)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=3)
        announce(f"http://{name}:{port}/" + (f"?token={token}" if token else ""))
        server = uvicorn.Server(config)
        if not meanwhile:
            return _serve(server, listener)
        thread = threading.Thread(target=_serve, args=(server, listener), daemon=True)
        thread.start()
        try:
            meanwhile()
        finally:
            server.should_exit = True
            thread.join()


def _serve(server: uvicorn.Server, listener: socket.socket) -> None:
    # Windows' default loop prints a traceback when a browser drops a connection.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(server.serve([listener]))


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code)
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
    return json_response({"error": str(error)}, status)
