"""Listen on this machine alone, and serve the page until told to stop."""

import errno
import socket
from typing import Any

import uvicorn

from bellwork.errors import BellworkError
from bellwork.web.app import create_app

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise BellworkError(
            f"Port {port} {cause}. Choose another with --port, or --port 0 for any free one."
        ) from None
    # Asyncio leaves Nagle's algorithm on for this socket, which would hold up each answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/"


def server_for(opening: dict[str, Any]) -> uvicorn.Server:
    """Start it with `run([listener])`."""
    app = create_app(opening)
    options: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False}
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", workers=1, **options))
