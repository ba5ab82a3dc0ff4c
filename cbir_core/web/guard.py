"""Who may talk to the server: checked before any request reaches a route."""

import ipaddress
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Without a token, only loopback names are served, which defeats DNS rebinding. With one, it decides."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._cookie = f"cbir-{secrets.token_hex(4)}"  # cookies ignore ports, and two servers may share a host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if self._is_token(request.query_params.get("token")):
                    headers.append("Set-Cookie", f"{self._cookie}={self._token}; HttpOnly; SameSite=Strict; Path=/")
            await send(message)

        refusal = self._refusal(request)
        answer = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name, colon, port = host.rpartition(":")
        if self._token is None and not is_loopback(name if colon and port.isdigit() else host):
            return 403, "This server answers only to localhost."
        from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin not in (None, f"http://{host}", f"https://{host}") or (
            from_elsewhere and request.scope["path"] != "/"
        ):
            return 403, "Requests from other sites are refused."
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        offered = bearer, request.cookies.get(self._cookie), request.query_params.get("token")
        if self._token is not None and not any(map(self._is_token, offered)):
            return 401, "Open the address that `cbir serve` printed: it carries the token."
        return None

    def _is_token(self, text: str | None) -> bool:
        return bool(text and self._token and secrets.compare_digest(text.encode(), self._token.encode()))
