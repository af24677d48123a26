"""Every error reply, as RFC 9457 application/problem+json, or under /v2 as that protocol words it."""

import errno
import logging
import os
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolExhausted
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from riskmin.service.errors import Busy, Conflict, Forbidden, InvalidInput, NotFound, TooLarge, UserError
from riskmin.service.schemas.common import ErrorReply, describe_faults
from riskmin.service.store.database import is_disk_full

log = logging.getLogger(__name__)

_MEDIA_TYPE = "application/problem+json"
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "A problem",
        "content": {_MEDIA_TYPE: {"schema": ErrorReply.model_json_schema()}},
    }
}

_STATUSES = {InvalidInput: 422, TooLarge: 413, NotFound: 404, Conflict: 409, Forbidden: 403, Busy: 429}
_HTTP_CODES = {404: "route_not_found", 405: "method_not_allowed", 415: "not_json"}
_RETRY = {"Retry-After": "5"}
_MAKE_ROOM = "Nothing was stored. Make room there, and send the request again."


def is_inference_protocol(scope: Scope) -> bool:
    return scope["path"] == "/v2" or scope["path"].startswith("/v2/")


def problem(
    scope: Scope, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()  # it may quote a lone surrogate
    if is_inference_protocol(scope):
        return JSONResponse({"error": detail}, 400 if status == 422 else status, headers)
    body = ErrorReply(
        type=f"urn:riskmin:{code}", title=HTTPStatus(status).phrase, status=status, detail=detail
    )
    return Response(body.model_dump_json(), status, headers, _MEDIA_TYPE)


def error_reply(scope: Scope, error: BaseException) -> Response:
    reply = partial(problem, scope)
    match error:
        case UserError():
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            return reply(status, error.code, error.message, _RETRY if status == 429 else None)
        case RequestValidationError():
            return reply(422, "invalid_request", describe_faults(error.errors(), skipped=1))
        case HTTPException(__cause__=OSError() | TooLarge() as cause):  # while a form was read
            return error_reply(scope, cause)
        case HTTPException(status_code=status, detail=detail):
            if status in (404, 405):
                detail = f"There is no route {scope['method']} {scope['path'][:200]!r}. /docs lists them."
            return reply(status, _HTTP_CODES.get(status, "bad_request"), detail, error.headers)
        case ClientDisconnect():
            return reply(400, "bad_request", "The connection closed before the request was answered.")
        case OperationalError() | PoolExhausted():
            log.warning("The database does not answer: %s", reason := getattr(error, "orig", error))
            if is_disk_full(reason):
                return reply(507, "storage_full", f"The database's disk is full. {_MAKE_ROOM}")
            return reply(
                503, "database_unavailable", "The database does not answer. Try again shortly.", _RETRY
            )
        case OSError(errno=number, strerror=text):
            log.warning("Storage failed: %s", text)
            if number and number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                return reply(
                    507, "storage_full", f"The server's disk is full ({os.strerror(number)}). {_MAKE_ROOM}"
                )
            return reply(503, "storage_unavailable", f"The server cannot use its storage: {text}.", _RETRY)
    return reply(500, "internal_error", "The server failed. Its log has the cause.")


async def _handle(request: Request, error: Exception) -> Response:
    return error_reply(request.scope, error)


# Starlette logs only what it hands to the handler of Exception.
_EXPECTED = (
    UserError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    OperationalError,
    PoolExhausted,
)
HANDLERS: dict[Any, Any] = dict.fromkeys([*_EXPECTED, OSError, Exception], _handle)
