"""Serving the dashboard's files.

Their addresses hold a digest of them all. So a browser keeps them without asking again, and never runs the
modules of two releases together.
"""

import hashlib
import mimetypes
from pathlib import Path

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse

_FOLDER = Path(__file__).parents[1] / "web"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
}
_FOR_A_YEAR = "max-age=31536000, immutable"


def install(app: FastAPI) -> None:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.is_file())
    contents = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}
    digest = hashlib.sha256(b"".join(contents.values())).hexdigest()[:16]
    page = contents.pop("index.html").decode().replace('"static/', f'"static/{digest}/')
    files = {f"{digest}/{name}": content for name, content in contents.items()}

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return HTMLResponse(page, headers=_HEADERS | {"Cache-Control": "no-cache"})

    @app.get("/static/{path:path}", include_in_schema=False)
    async def dashboard_file(path: str) -> Response:
        if path not in files:
            raise HTTPException(404)
        headers = _HEADERS | {"Cache-Control": _FOR_A_YEAR}
        return Response(files[path], headers=headers, media_type=mimetypes.guess_type(path)[0])
