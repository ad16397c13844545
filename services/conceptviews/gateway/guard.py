"""Who may ask: the token, its cookie, and the checks that keep other sites' pages out."""

import hmac
import ipaddress
import re
import time
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from pydantic import SecretStr
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from conceptviews.gateway.backend import TheBackend
from conceptviews.gateway.problems import problem

COOKIE = "conceptviews_session"
SESSION_SECONDS = 7 * 24 * 3600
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
    if (token := backend.settings.api_token) and _has_token(request, token):
        session = _session(token, str(int(time.time()) + SESSION_SECONDS))
        secure = request.url.scheme == "https" or request.headers.get("origin", "")[:6] == "https:"
        response.set_cookie(
            COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax"
        )


@routes.delete("/session", status_code=204, summary="Drop the cookie")
async def sign_out(response: Response) -> None:
    response.delete_cookie(COOKIE, httponly=True)


@dataclass(frozen=True)
class Guard:
    """Middleware, so that a stranger is turned away before any of the body is read."""

    app: ASGIApp
    token: SecretStr | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ON_EVERY_ANSWER.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(Request(scope)) or self.app
        return await answer(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        # DNS rebinding: a site points its own name at 127.0.0.1, and is then "the same origin".
        if not self.token and not _names_loopback(request.headers.get("host", "")):
            return problem(403, "with no token, this server answers only as localhost")
        if request.method not in ("GET", "HEAD") and _from_another_origin(request):
            return problem(403, "another site's page may not change anything here")
        if self.token and request.scope["path"].startswith("/v1"):
            signed_in = _has_token(request, self.token) or _has_session(request, self.token)
            if not signed_in:
                return problem(401, "send this server's token, or sign in on its front page")
        return None


def _names_loopback(host: str) -> bool:
    name = re.sub(r":\d+$", "", host).strip("[]").lower()
    try:
        return ipaddress.ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _from_another_origin(request: Request) -> bool:
    """Browsers say so in one of two headers. Other clients send neither, and carry no cookie."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _has_token(request: Request, token: SecretStr) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    expected = token.get_secret_value().strip().encode()
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), expected)


def _has_session(request: Request, token: SecretStr) -> bool:
    given = request.cookies.get(COOKIE, "")
    expires = given.partition(".")[0]
    genuine = hmac.compare_digest(given.encode(), _session(token, expires).encode())
    return genuine and int(expires) > time.time()


def _session(token: SecretStr, expires: str) -> str:
    """Signed with the token: every gateway can check it, and a new token ends every session."""
    signature = hmac.digest(token.get_secret_value().encode(), expires.encode(), "sha256")
    return f"{expires}.{signature.hex()}"
