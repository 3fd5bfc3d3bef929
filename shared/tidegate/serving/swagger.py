"""Swagger UI, from installed packages. The page is static: it asks for a token, then for the document."""

from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from tidegate.schema.errors import NotFound
from tidegate.serving.asgi import Response

ASSETS = "_assets"
"""No identifier begins with an underscore."""
PAGE = "services.html"

POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

_OURS = (PAGE, "services.js", "services.css")
_THEIRS = ("swagger-ui-bundle.js", "swagger-ui.css")
_MEDIA = {".html": b"text/html", ".js": b"text/javascript", ".css": b"text/css"}


@cache
def asset(name: str) -> Response:
    if name in _OURS:
        body = (files("tidegate.serving") / "static" / name).read_bytes()
    elif name in _THEIRS and (package := find_spec("fastapi_swagger")) and package.origin:
        # Found without importing it, which would load FastAPI into an agent.
        body = (Path(package.origin).parent / "resources" / name).read_bytes()
    else:
        raise NotFound("no such file")
    headers = (
        (b"content-type", _MEDIA[Path(name).suffix] + b"; charset=utf-8"),
        (b"content-security-policy", POLICY),
        (b"x-content-type-options", b"nosniff"),
        (b"referrer-policy", b"no-referrer"),
        (b"cache-control", b"max-age=3600" if name in _THEIRS else b"no-store"),
    )
    return Response(body, headers)
