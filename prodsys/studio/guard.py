"""The checks that every HTTP and WebSocket request passes before it reaches the studio."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 50_000_000

# Each run has a new token. A page stores it for its origin, and a tab that had the previous one
# follows. Any other tab is refused.
STORE_TOKEN_HTML = "<script>localStorage.path = sessionStorage.path = location.pathname</script>"
_TOKEN_REFUSAL = """<!doctype html><title>prodsys studio</title>
<meta name="color-scheme" content="light dark">
<body style="font: 16px/1.5 system-ui, sans-serif; margin: 30vh 2em; text-align: center">
<h2>prodsys studio</h2>
<p>Open the whole URL that <code>prodsys studio</code> printed. It changes with each restart.
<p>Your work is saved, and tabs that were open then reconnect.
<script>(onstorage = () => {
  if (sessionStorage.path && localStorage.path && sessionStorage.path != localStorage.path)
    location.replace(sessionStorage.path = localStorage.path);
})()</script>"""

_MULTIPART_OVERHEAD_BYTES = 1_000_000
_RESPONSE_HEADERS = {
    # Vue compiles its templates in the page, which needs both unsafe sources.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class RequestGuard:
    """ASGI middleware that checks the Host, the Origin, the token and the size of the body.

    The token is the first segment of every path. A cookie would be sent to all local ports.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or (refusal := self._find_refusal(scope)) is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)

    def _find_refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if (host := headers.get("host")) not in self._hosts:
            return PlainTextResponse("The Host header must be 127.0.0.1 or localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The Origin header must be the studio's own.", 403)
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return HTMLResponse(_TOKEN_REFUSAL, 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request body needs a Content-Length header.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD_BYTES + _MULTIPART_OVERHEAD_BYTES:
            return PlainTextResponse(f"An upload is limited to {MAX_UPLOAD_BYTES:,} bytes.", 413)
        return None
