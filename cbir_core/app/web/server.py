"""Puts the API and the page behind the guard, and runs them."""

import asyncio
import contextlib
import functools
import logging
import mimetypes
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from cbir_core import system
from cbir_core.app.web import api
from cbir_core.app.web.guard import STATIC, Guard, is_loopback, kept_token, open_in_browser
from cbir_core.app.web.guests import GuestLibrary
from cbir_core.app.web.library import Library
from cbir_core.app.web.responses import failures
from cbir_core.app.web.shares import find_share, note_address
from cbir_core.app.web.uploads import Uploads
from cbir_core.errors import CbirError, describe

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def application(library: Library, uploads: Uploads) -> Starlette:
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)  # Windows' registry often calls a script text/plain, and browsers refuse it
    page = Mount("/", StaticFiles(directory=STATIC, html=True))
    return Starlette(routes=[*api.routes(library, uploads), page], exception_handlers=failures(library.discreet))


def _guests(library: Library, uploads: Uploads) -> Callable[[str], Starlette | None]:
    """Return a function that gives the application for a shared link, as long as that link stands."""
    showing = functools.cache(lambda fields: application(GuestLibrary(library.served, fields), uploads))

    def for_guest(key: str) -> Starlette | None:
        share = find_share(key)
        is_for_these = share and {str(each.path) for each in library.catalogs} <= set(share.catalogs)
        return showing(tuple(share.show)) if share and is_for_these else None

    return for_guest


def run(
    library: Library,
    host: str,
    port: int,
    announce: Callable[[str], None],
    browser: bool = False,
    meanwhile: Callable[[], None] | None = None,
) -> None:
    """Serve until interrupted. `meanwhile` gets the main thread, which is the one that Ctrl-C can stop."""
    token, listener = kept_token(), _listen(host, port)
    address, port = listener.getsockname()[:2]
    everywhere, name = address in ("0.0.0.0", "::"), f"[{address}]" if ":" in address else address
    for number in system.STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)  # so that uploads are cleared away
    with (
        listener,
        contextlib.closing(Uploads()) as uploads,
        contextlib.closing(Uploads()) as of_guests,
        contextlib.suppress(KeyboardInterrupt),
    ):
        app = Guard(application(library, uploads), token, is_loopback(address), _guests(library, of_guests))
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=3)
        home = f"http://{socket.gethostname() if everywhere else name}:{port}/"
        note_address(library.served.paths, home)
        announce(f"{home}?token={token}")
        if browser:
            open_in_browser(f"http://{'127.0.0.1' if everywhere else name}:{port}/?token={token}")
        server = uvicorn.Server(config)
        # Stopping cancels the requests that are under way, which is no fault.
        logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
        if not meanwhile:
            return _serve(server, listener)
        thread = threading.Thread(target=_serve, args=(server, listener), daemon=True)
        thread.start()
        try:
            meanwhile()
        finally:
            server.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        raise CbirError(f"Cannot listen on {host}, port {port}: {describe(error)}.\nTry another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    return listener


def _serve(server: uvicorn.Server, listener: socket.socket) -> None:
    # Windows' default loop prints a traceback when a browser drops a connection.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(server.serve([listener]))
