"""What the routes work with: the coordinator, the store, the settings and the sessions."""

import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import SecretStr

from conceptviews_shared.runtime.coordinator import Coordinator
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.garbage import SIGNED_OUT
from conceptviews_shared.storage.store import Store

COOKIE = "conceptviews_session"
SESSION_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Sessions:
    """The cookies that the web page gets for the token, so that its scripts never hold the token.

    They are signed with it, so every gateway can check one, and a new token ends them all.
    """

    token: SecretStr
    store: Store

    def is_token(self, given: bytes) -> bool:
        expected = self.token.get_secret_value().strip().encode()
        return bool(given) and hmac.compare_digest(given, expected)

    def start(self, request: Request, response: Response) -> None:
        """Give the browser a new cookie."""
        claim = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        cookie = self._cookie_name(request), f"{claim}.{self._signature(claim)}", SESSION_SECONDS
        secure = request.url.scheme == "https" or request.headers.get("origin", "")[:6] == "https:"
        response.set_cookie(*cookie, secure=secure, httponly=True, samesite="lax")

    def signed_in(self, request: Request) -> bool:
        return not all(map(self._has_ended, self._genuine(request)))

    def end(self, request: Request, response: Response) -> None:
        """End the session in the store, so that no gateway accepts a copy of its cookie."""
        for claim in self._genuine(request):
            self.store.write_bytes(f"{SIGNED_OUT}/{claim}", b"")
        response.delete_cookie(self._cookie_name(request), httponly=True)

    def _cookie_name(self, request: Request) -> str:
        # Browsers keep one set of cookies for all the ports and paths of a host.
        return f"{COOKIE}_{self._signature('name ' + request.headers.get('host', ''))[:8]}"

    def _genuine(self, request: Request) -> list[str]:
        cookies = (value for name, value in request.cookies.items() if name.startswith(COOKIE))
        return [
            claim
            for claim, _, signature in (cookie.rpartition(".") for cookie in cookies)
            if hmac.compare_digest(signature.encode(), self._signature(claim).encode())
            and int(claim.partition(".")[0]) > time.time()
        ]

    def _has_ended(self, claim: str) -> bool:
        with suppress(FileNotFoundError):
            return self.store.size(f"{SIGNED_OUT}/{claim}") >= 0
        return False

    def _signature(self, text: str) -> str:
        return hmac.digest(self.token.get_secret_value().encode(), text.encode(), "sha256").hex()


@dataclass(frozen=True)
class Backend:
    coordinator: Coordinator
    store: Store
    settings: Settings
    sessions: Sessions


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


TheBackend = Annotated[Backend, Depends(_backend)]
