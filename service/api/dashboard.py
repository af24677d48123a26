"""Serving the dashboard's files."""

import hashlib
import os
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

_FILES = Path(__file__).parents[1] / "web"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    """A browser asks about every module on each load, so that an upgrade leaves it none of the old ones."""

    def file_response(
        self,
        full_path: str | os.PathLike[str],
        stat_result: os.stat_result,
        scope: Scope,
        status_code: int = 200,
    ) -> Response:
        # The usual tag is of the size and time, and a reproducible build gives every release the same time.
        tag = f'"{hashlib.sha256(Path(full_path).read_bytes()).hexdigest()[:32]}"'
        headers = _HEADERS | {"ETag": tag}
        if tag in Request(scope).headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return FileResponse(full_path, status_code, headers, stat_result=stat_result)


def install(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers=_HEADERS)

    app.mount("/static", _Files(directory=_FILES))
