"""Who may talk to the server: checked before any request reaches a route."""

import hmac
import html
import ipaddress
import re
import secrets
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbir_core.app.web.shares import link_key
from cbir_core.app.web.state import state_path, write_privately
from cbir_core.errors import CbirError, describe

STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_PICTURE = re.compile(r"/api/(images|uploads)/[^/]+/(thumbnail|preview)")
_OLD_COOKIE = re.compile(r"cbir-[0-9a-f]{8}")  # earlier releases kept the token in it
_NO_TOKEN = "Open the address that `cbir serve` printed: it carries the token. Programs send it as a Bearer token."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """All but the page's own files need the token. No cookie counts, since browsers send those to every port of a host.

    A server on loopback also answers to no other name, against DNS rebinding.
    """

    def __init__(self, app: ASGIApp, token: str, on_loopback: bool, for_guest: Callable[[str], ASGIApp | None]) -> None:
        """`for_guest` gives the application that the key of a shared link opens, if it opens any."""
        self._app, self._token, self._on_loopback, self._for_guest = app, token, on_loopback, for_guest
        self._public = {"/", *(f"/{path.relative_to(STATIC).as_posix()}" for path in STATIC.rglob("*.*"))}
        # An <img> cannot send a header. This is the same at every start, so that a browser's cache stays good.
        self._picture_key = hmac.new(token.encode(), b"pictures", "sha256").hexdigest()[:32]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                for name in filter(_OLD_COOKIE.fullmatch, request.cookies):
                    headers.append("Set-Cookie", f"{name}=; Max-Age=0; Path=/")
            await send(message)

        if objection := self._objection(request):
            answer: ASGIApp = JSONResponse({"error": objection}, 403)
        else:
            answer = self._opened_by(request) or JSONResponse({"error": _NO_TOKEN}, 401)
        await answer(scope, receive, send_with_headers)

    def _opened_by(self, request: Request) -> ASGIApp | None:
        path, parameters = request.scope["path"], request.query_params
        tokens = [request.headers.get("authorization", "").removeprefix("Bearer "), parameters.get("token", "")]
        key = parameters.get("key", "") if _PICTURE.fullmatch(path) else ""
        if path in self._public or any(_is(each, self._token) for each in tokens) or _is(key, self._picture_key):
            request.state.picture_key = self._picture_key
            return self._app
        for each in (*map(link_key, filter(None, tokens)), key):
            if app := self._for_guest(each):
                request.state.picture_key = each
                return app
        return None

    def _objection(self, request: Request) -> str | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name, colon, port = host.rpartition(":")
        if self._on_loopback and not is_loopback(name if colon and port.isdigit() else host):
            return "This server answers only to localhost."
        from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin not in (None, f"http://{host}", f"https://{host}") or (
            from_elsewhere and request.scope["path"] != "/"
        ):
            return "Requests from other sites are refused."
        return None


def _is(text: str, secret: str) -> bool:
    return hmac.compare_digest(text.strip().encode(), secret.encode())


def kept_token() -> str:
    """The same for every start and every catalog, until its file is deleted."""
    if not (path := state_path("token")).exists():
        write_privately(path, secrets.token_urlsafe(24).encode())
    try:
        path.parent.chmod(0o700)
        token = path.read_text("ascii", "replace").strip()
    except OSError as error:
        raise CbirError(f"Cannot keep the token in {path}: {describe(error)}.") from error
    if not re.fullmatch(r"[\w-]{16,200}", token):
        raise CbirError(f"{path} does not hold a token.\nDelete it, and a new one is made.")
    return token


def open_in_browser(url: str) -> None:
    """By way of a private file, since every account can read the browser's command line."""
    page = state_path("open.html")
    write_privately(page, f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">'.encode())
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
