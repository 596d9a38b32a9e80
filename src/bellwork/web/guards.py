"""Let in only the page's own requests, and turn each refusal into a message for it."""

import re
from typing import Any

import orjson
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bellwork.web.limits import MAX_BODY_BYTES

# Any port, so that the page also works through a forwarded one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_MAX_MESSAGE = 500
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class OwnPageOnly:
    """Refuses another site, whether it calls this address or has pointed its own name at it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self.app
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            app = refusal(403, "The Host is not this machine. Open the page at 127.0.0.1.")
        elif headers.get("origin", f"http://{host}").lower() != f"http://{host}".lower():
            app = refusal(403, "The Origin is another site. Only bellwork's own page may ask.")
        await app(scope, receive, send_with_headers)


def refusal(status: int, message: str) -> Response:
    shown = message if len(message) <= _MAX_MESSAGE else f"{message[:_MAX_MESSAGE]}…"
    return JSONResponse({"error": shown}, status)


async def read_body(request: Request) -> dict[str, Any]:
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Send JSON, with Content-Type: application/json.")
    received = bytearray()
    try:
        async for chunk in request.stream():
            received += chunk
            if len(received) > MAX_BODY_BYTES:
                limit = f"{MAX_BODY_BYTES >> 20} MiB"
                raise HTTPException(
                    413, f"The request is past the limit of {limit}. Use a smaller grid."
                )
        body = orjson.loads(received)
    except (orjson.JSONDecodeError, ClientDisconnect) as error:
        raise HTTPException(400, f"The request is not whole, valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise HTTPException(400, "The request must be a JSON object.")
    return body
