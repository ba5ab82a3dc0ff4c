"""Who may talk to the server: checked before any request reaches a route."""

import hashlib
import ipaddress
import secrets
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_LOCKED_PAGE = Path(__file__).with_name("static") / "locked.html"
_ITS_PARTS = ("/style.css", "/icon.svg")
_NO_TOKEN = "Open the address that `cbir serve` printed: it carries the token. Programs send it as a Bearer token."
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers allow


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Every request needs the token. A server on loopback also answers to no other name, against DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str, on_loopback: bool) -> None:
        self._app, self._token, self._on_loopback = app, token, on_loopback
        # Cookies ignore ports, and another port may be a tunnel to a server with another token.
        self._cookie = f"cbir-{hashlib.sha256(token.encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        admitted = any(
            map(self._is_token, (bearer, request.cookies.get(self._cookie), request.query_params.get("token")))
        )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if admitted and (scope["path"] == "/" or "token" in request.query_params):
                    lasting = f"Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Lax; Path=/"
                    headers.append("Set-Cookie", f"{self._cookie}={self._token}; {lasting}")
            await send(message)

        answer = self._app
        if objection := self._objection(request):
            answer = JSONResponse({"error": objection}, 403)
        elif not admitted and scope["path"] not in _ITS_PARTS:
            is_visit = "text/html" in request.headers.get("accept", "") and not scope["path"].startswith("/api/")
            answer = (
                HTMLResponse(_LOCKED_PAGE.read_bytes(), 401) if is_visit else JSONResponse({"error": _NO_TOKEN}, 401)
            )
        await answer(scope, receive, send_with_headers)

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

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").strip().encode(), self._token.encode())
