"""Who may ask: the token or its cookie, and the checks that keep other sites' pages out."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conceptviews.gateway.backend import Sessions, TheBackend
from conceptviews.gateway.problems import problem
from conceptviews_shared.errors import Unavailable

_JOB_FILE = re.compile(r"v1/jobs/\w+/(report|result|files/)")
_ON_EVERY_ANSWER = {
    "Cache-Control": "no-cache, private",
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

routes = APIRouter(tags=["session"])


@routes.post("/session", status_code=204, summary="Trade the token for a cookie")
async def sign_in(request: Request, response: Response, backend: TheBackend) -> None:
    """For the web page, whose scripts then never hold the token. The cookie lasts a week."""
    # A cookie alone buys no new one, or it would never expire.
    if backend.sessions.is_token(_bearer(request)):
        backend.sessions.start(request, response)


@routes.delete("/session", status_code=204, summary="End the cookie's session")
def sign_out(request: Request, response: Response, backend: TheBackend) -> None:
    backend.sessions.end(request, response)


@dataclass(frozen=True)
class Guard:
    """Middleware, so that a stranger is turned away before any of the body is read."""

    app: ASGIApp
    sessions: Sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ON_EVERY_ANSWER.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = await self._refusal(Request(scope)) or self.app
        return await answer(scope, receive, send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        if request.method not in ("GET", "HEAD") and _from_another_origin(request):
            return problem(403, "another site's page may not change anything here")
        if not request.scope["path"].startswith("/v1"):
            return None
        try:
            if self.sessions.is_token(_bearer(request)) or await run_in_threadpool(
                self.sessions.signed_in, request
            ):
                return None
        except Unavailable as error:
            return problem(503, str(error))
        return _to_sign_in(request) or problem(
            401, "send this server's token, or sign in on its front page"
        )


def _to_sign_in(request: Request) -> Response | None:
    """Someone who follows a link to a job's file signs in first, and is then taken to it."""
    path = request.scope["path"].removeprefix("/")
    opened = request.method == "GET" and "text/html" in request.headers.get("accept", "")
    if opened and _JOB_FILE.match(path):
        # Relative, so that it also works under a proxy's prefix.
        return RedirectResponse(f"{'../' * path.count('/')}?next={quote(path)}", 303)
    return None


def _from_another_origin(request: Request) -> bool:
    """Browsers say so in one of two headers. Other clients send neither, and carry no cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _bearer(request: Request) -> bytes:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.encode("latin-1") if scheme.lower() == "bearer" else b""
