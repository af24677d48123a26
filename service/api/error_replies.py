"""Every error reply, as RFC 9457 application/problem+json, or under /v2 as that protocol words it."""

import errno
import logging
import os
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolExhausted
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from riskmin.service.errors import Busy, Conflict, Forbidden, InvalidInput, NotFound, TooLarge, UserError
from riskmin.service.schemas.common import ErrorReply, describe_faults
from riskmin.service.schemas.inference_protocol import ProtocolError
from riskmin.service.store.database import is_disk_full

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": ErrorReply.model_json_schema()}},
    }
}

_STATUSES = {InvalidInput: 422, TooLarge: 413, NotFound: 404, Conflict: 409, Forbidden: 403, Busy: 429}
_HTTP_CODES = {404: "route_not_found", 405: "method_not_allowed", 415: "not_json"}
_RETRY = {"Retry-After": "5"}
_MAKE_ROOM = "Nothing was stored. Make room there, and send the request again."


class _Problem(Response):
    """Takes its form when it is sent, so that whoever refuses a request need not know the protocol."""

    def __init__(self, problem: ErrorReply, headers: Mapping[str, str] | None) -> None:
        super().__init__(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)
        self._problem, self._given_headers = problem, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_inference_protocol(scope):
            return await super().__call__(scope, receive, send)
        body = ProtocolError(error=self._problem.detail).model_dump_json()
        status = 400 if self.status_code == 422 else self.status_code
        return await Response(body, status, self._given_headers, "application/json")(scope, receive, send)


def is_inference_protocol(scope: Scope) -> bool:
    return scope["path"] == "/v2" or scope["path"].startswith("/v2/")


def error_reply(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = ErrorReply(
        type=f"urn:riskmin:{code}",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail.encode(errors="backslashreplace").decode(),  # it may quote a lone surrogate
    )
    return _Problem(body, headers)


def install(app: FastAPI) -> None:
    @app.exception_handler(UserError)
    async def user_error(_: Request, error: UserError) -> Response:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return error_reply(status, error.code, error.message, _RETRY if status == 429 else None)

    @app.exception_handler(RequestValidationError)
    async def invalid_request(_: Request, error: RequestValidationError) -> Response:
        return error_reply(422, "invalid_request", describe_faults(error.errors(), skipped=1))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, OSError):  # while a form's file was written
            return await storage_failed(request, error.__cause__)
        if error.status_code == 413:
            return Response(status_code=413)  # BodyLimit, which knows the limit, fills it in
        detail = error.detail
        if error.status_code in (404, 405):
            detail = f"There is no route {request.method} {request.scope['path'][:200]!r}. /docs lists them."
        code = _HTTP_CODES.get(error.status_code, "bad_request")
        return error_reply(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(*_: object) -> Response:
        return error_reply(400, "bad_request", "The connection closed before the request was answered.")

    @app.exception_handler(OperationalError)
    @app.exception_handler(PoolExhausted)
    async def database_down(_: Request, error: Exception) -> Response:
        cause = getattr(error, "orig", error)
        log.warning("The database does not answer: %s", cause)
        if is_disk_full(cause):
            return error_reply(507, "storage_full", f"The database's disk is full. {_MAKE_ROOM}")
        return error_reply(
            503, "database_unavailable", "The database does not answer. Try again shortly.", _RETRY
        )

    @app.exception_handler(OSError)
    async def storage_failed(_: Request, error: OSError) -> Response:
        log.warning("Storage failed: %s", error.strerror)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return error_reply(
                507, "storage_full", f"The server's disk is full ({os.strerror(error.errno)}). {_MAKE_ROOM}"
            )
        return error_reply(
            503, "storage_unavailable", f"The server cannot use its storage: {error.strerror}.", _RETRY
        )

    @app.exception_handler(Exception)
    async def bug(*_: object) -> Response:
        return error_reply(500, "internal_error", "The server failed. Its log has the cause.")
