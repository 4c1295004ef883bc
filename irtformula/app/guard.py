"""Access control: only a browser that has the token may reach the app, from the app's own pages."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 500_000_000

_COOKIE = "irtformula-token"
_INLINE_SCRIPT = re.compile(r"<script>(.*?)</script>", re.DOTALL)
_REFUSAL = "Open the app at the whole address that it printed when it started, with its token."


@dataclass(frozen=True)
class Address:
    """Both secrets are new at each start."""

    port: int
    token: str = field(default_factory=lambda: secrets.token_hex(24))
    path: str = field(default_factory=lambda: f"/{secrets.token_hex(8)}")
    """Browsers send a cookie to every port of a host. Limited to this path, it stays secret."""

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}{self.path}/?token={self.token}"


class Guard:
    """ASGI middleware that checks every request and websocket.

    Other accounts can reach a loopback port, so the token is required, in the query or in the
    cookie that the first response sets. A page of another site is refused by its `Origin`, and
    one whose name resolves to this machine by its `Host`.
    """

    def __init__(self, app: ASGIApp, address: Address, page_html: str) -> None:
        self._app, self._address = app, address
        port = "" if address.port == 80 else f":{address.port}"
        self._hosts = (HOST + port, "localhost" + port)
        self._headers = {
            "Content-Security-Policy": _build_policy(page_html),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection, headers = HTTPConnection(scope), dict(self._headers)
        refusal = self._find_refusal(connection)
        if refusal is None and "token" in connection.query_params:
            headers["Set-Cookie"] = (
                f"{_COOKIE}={self._address.token}; Path={self._address.path}/; HttpOnly; "
                "SameSite=Lax"
            )

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        if refusal is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send_with_headers)

    def _find_refusal(self, connection: HTTPConnection) -> PlainTextResponse | None:
        headers = connection.headers
        host = headers.get("host", "").lower()
        # Browsers name the origin of every websocket, but not of a page's own requests.
        origins = [f"http://{host}", *[None] * (connection.scope["type"] == "http")]
        token = connection.query_params.get("token", connection.cookies.get(_COOKIE, ""))
        has_token = secrets.compare_digest(token.encode(), self._address.token.encode())
        if not has_token or host not in self._hosts or headers.get("origin") not in origins:
            return PlainTextResponse(_REFUSAL, 403)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return PlainTextResponse(
                f"Over {MAX_UPLOAD_BYTES // 10**6} MB. Save it as Parquet or .csv.gz.", 413
            )
        return None


def _build_policy(page_html: str) -> str:
    """Allow the app's own files, and by hash the inline scripts that Shiny put into the page."""
    digests = [hashlib.sha256(x.encode()).digest() for x in _INLINE_SCRIPT.findall(page_html)]
    hashes = "".join(f" 'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return (
        f"default-src 'self'; script-src 'self'{hashes}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; font-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'none'"
    )
