"""Serve the app on loopback until the process is told to stop."""

import secrets
import socket
from collections.abc import Callable

import uvicorn

from gamerec_platform.model.errors import UsageError
from gamerec_platform.review.app import build_app
from gamerec_platform.review.desk import Desk
from gamerec_platform.review.guard import LOOPBACK, Guard

TOKEN_BYTES = 16


def serve(desk: Desk, port: int, announce: Callable[[str], None]) -> None:
    """`announce` is given the app's address, once that takes connections. Port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(f"cannot serve at {LOOPBACK}:{port}; choose another --port ({error.strerror})") from error
    with listener:
        port, token = listener.getsockname()[1], secrets.token_hex(TOKEN_BYTES)
        app = Guard(build_app(desk, token), port, token)
        # A log of the requests would hold the token, and no proxy stands before this server.
        config = uvicorn.Config(
            app, log_level="warning", access_log=False, proxy_headers=False, lifespan="off", ws="none"
        )
        announce(f"http://{LOOPBACK}:{port}/{token}/")
        uvicorn.Server(config).run([listener])
