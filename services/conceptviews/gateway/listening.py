"""Serving the gateway on a socket."""

import ipaddress
import socket

import uvicorn
from fastapi import FastAPI

from conceptviews_shared.errors import BadInput

# How long a stopping server waits for uploads and downloads. Clients repeat those that it cuts.
_GRACE_SECONDS = 10


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError) as error:
        raise BadInput(f"--host {host}: this is not an address of this machine") from error
    if not has_token and not ipaddress.ip_address(address[0]).is_loopback:
        raise BadInput(
            f"--host {host}: other machines could reach this, so set CONCEPTVIEWS_API_TOKEN first"
        )
    try:
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        raise BadInput(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    # asyncio sets this only on sockets of its own. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    # An event stream lasts as long as its job, so it has to notice the stop by itself.
    app.state.stopping = lambda: server.should_exit
    return server
