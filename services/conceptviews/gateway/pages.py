"""The web page, and the API's reference, drawn from its OpenAPI document."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from conceptviews.gateway.backend import TheBackend

STATIC = Path(__file__).with_name("static")
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}

routes = APIRouter(include_in_schema=False)


@routes.get("/")
async def front_page(request: Request, backend: TheBackend, token: str = "") -> Response:
    """Serve the page. The link that `serve` prints signs in, and leaves the address clean."""
    if not token:
        return FileResponse(STATIC / "index.html")
    response = RedirectResponse("./", 303)
    if backend.sessions.is_token(token.encode()):
        backend.sessions.start(request, response)
    return response


@routes.get("/docs")
def reference(request: Request) -> HTMLResponse:
    return HTMLResponse(_reference_page(request.app))


@lru_cache(1)
def _reference_page(app: FastAPI) -> str:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    templates.filters.update(json=partial(json.dumps, indent=2), bounds=_bounds)
    return templates.get_template("reference.html").render(api=app.openapi())


def _bounds(schema: dict[str, Any]) -> str:
    return ", ".join(f"{sign} {schema[key]:.12g}" for key, sign in _BOUNDS.items() if key in schema)
