"""The gateway, put together and served on a socket."""

import ipaddress
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import SecretStr

from conceptviews.gateway import guard, jobs, monitoring, outputs, pages, uploads
from conceptviews.gateway.backend import Backend, Sessions
from conceptviews.gateway.problems import answer_errors, documented
from conceptviews_shared.errors import BadInput
from conceptviews_shared.runtime.coordinator import Coordinator
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Store

# How long a stopping server waits for uploads and downloads. Clients repeat those that it cuts.
_GRACE_SECONDS = 10


def create_app(
    coordinator: Coordinator, store: Store, settings: Settings, quick_store: Store | None = None
) -> FastAPI:
    """`quick_store` is `store` without its patience, for what every request has to look up."""
    # No gateway is open. One that is given no token has one that nobody knows.
    sessions = Sessions(settings.api_token or SecretStr(secrets.token_hex()), quick_store or store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        coordinator.close()

    app = FastAPI(
        title="conceptviews",
        summary="Upload files, start a job on them, follow it, and fetch its report.",
        version=version("conceptviews"),
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own pages load scripts from a CDN, which would then share the cookie's origin.
        docs_url=None,
        redoc_url=None,
    )
    app.state.backend = Backend(coordinator, store, settings, sessions)
    app.state.stopping = lambda: False
    app.add_middleware(guard.Guard, sessions=sessions)
    answer_errors(app)

    # This only declares the token in OpenAPI. The guard checks it.
    bearer = Depends(HTTPBearer(auto_error=False, description="The server's token."))
    api = APIRouter(prefix="/v1", dependencies=[bearer], responses=documented(401, 403, 503))
    for module in (uploads, jobs, outputs, guard):
        api.include_router(module.routes)
    app.include_router(api)
    app.include_router(monitoring.routes)
    app.include_router(pages.routes)
    app.mount("/static", StaticFiles(directory=pages.STATIC))
    return app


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
