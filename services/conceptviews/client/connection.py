"""Requests that ride out a restart of the server."""

import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.server_tokens import find_local_server, loopback_addresses
from conceptviews_shared.settings import Settings

T = TypeVar("T")

# A server that has never answered is more likely a mistyped URL than a restart.
FIRST_PATIENCE_SECONDS, PATIENCE_SECONDS = 3, 600

_TIMEOUT = httpx.Timeout(60, connect=10)

_AWAY = (502, 503, 504)
_OUR_FAULT = (400, 403, 409, 413, 422)


class Away(Exception):
    """The server, or something behind it, is not there just now."""


class NotFound(BadInput):
    pass


class Connection:
    def __init__(self, server: str, token: str | None = None) -> None:
        if token is None and (configured := Settings().api_token):
            token = configured.get_secret_value()
        try:
            url = httpx.URL(server)
        except httpx.InvalidURL as error:
            raise BadInput(f"{server}: {error}") from error
        if url.scheme not in ("http", "https") or not url.host:
            raise BadInput(f"{server}: give the server as a URL, such as http://localhost:8000")
        self.server = str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._url, self._token = httpx.URL(self.server), token
        self._on_this_machine = url.scheme == "http" and bool(loopback_addresses(url.host))
        # A proxy from the environment would be shown the token of a server on this machine.
        self._http = httpx.Client(timeout=_TIMEOUT, trust_env=not self._on_this_machine)
        weakref.finalize(self, self._http.close)
        self._answers = 0

    def fetch(self, method: str, path: str, **options: Any) -> bytes:
        """The body of the answer to a request that is safe to repeat."""

        def attempt() -> bytes:
            with self.stream(method, path, **options) as response:
                return response.read()

        return self.persist(attempt)

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """One attempt. Raises Away, or for a refusal BadInput or JobFailed."""
        server, token = self._server_and_token()
        headers = {"Authorization": f"Bearer {token.strip()}".encode()} if token else {}
        options["headers"] = options.get("headers", {}) | headers
        try:
            with self._http.stream(method, f"{server}/v1{path}", **options) as response:
                if response.status_code == 401 and self._server_and_token() != (server, token):
                    raise Away("it has just started again, with a new token")
                if not response.is_success:
                    raise self._refusal(response)
                self._answers += 1
                yield response
        except httpx.TransportError as error:
            raise Away(str(error) or type(error).__name__) from error

    def persist(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt` for as long as a restart may take."""
        answers, since, pause = -1, 0.0, 0.0
        while True:
            try:
                return attempt()
            except Away as error:
                if answers != self._answers:  # It has answered since the last failure.
                    answers, since, pause = self._answers, time.monotonic(), 0.1
                patience = PATIENCE_SECONDS if answers else FIRST_PATIENCE_SECONDS
                if time.monotonic() - since > patience:
                    raise JobFailed(f"{self.server}: cannot reach the server: {error}") from error
            time.sleep(pause)
            pause = min(pause * 1.5, 2)

    def _server_and_token(self) -> tuple[str, str | None]:
        """Return where to send a request, and with which token. A restart may change the token."""
        look = self._on_this_machine and not self._token
        if look and (found := find_local_server(self._url.host, self._url.port or 80)):
            return str(self._url.copy_with(host=found.address)), found.token
        return self.server, self._token

    def _refusal(self, response: httpx.Response) -> Exception:
        response.read()
        status = response.status_code
        try:
            detail = str(response.json()["detail"])
        except (ValueError, LookupError, TypeError):
            detail = f"{self.server} answered {status} {response.reason_phrase}"
        if status in _AWAY:
            return Away(detail)
        if status == 401:
            return BadInput(f"{self.server}: set CONCEPTVIEWS_API_TOKEN to this server's token")
        if status == 404:
            return NotFound(f"{response.url}: {detail}")
        return BadInput(detail) if status in _OUR_FAULT else JobFailed(detail)
