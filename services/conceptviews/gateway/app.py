"""The gateway, put together."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import SecretStr

from conceptviews.gateway import guard, jobs, monitoring, outputs, pages, uploads
from conceptviews.gateway.backend import Backend
from conceptviews.gateway.problems import answer_errors, documented
from conceptviews.gateway.sessions import Sessions
from conceptviews_shared.runtime.coordinator import Coordinator
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Store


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
