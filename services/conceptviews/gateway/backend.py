"""What the routes work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from conceptviews.gateway.sessions import Sessions
from conceptviews_shared.runtime.coordinator import Coordinator
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Store


@dataclass(frozen=True)
class Backend:
    coordinator: Coordinator
    store: Store
    settings: Settings
    sessions: Sessions


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


TheBackend = Annotated[Backend, Depends(_backend)]
