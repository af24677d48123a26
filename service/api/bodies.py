"""Limiting, reading and documenting request bodies."""

from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import InvalidInput
from service.schemas.common import Body
from service.settings import Settings

Schema = TypeVar("Schema", bound=Body)


class BodyLimit:
    """Starlette's own limit answers in plain text, and names neither the limit nor its setting."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        setting = "max_upload_bytes" if scope["path"].endswith("/datasets") else "max_json_bytes"
        limit, received = getattr(self._settings, setting), 0
        declared = int(dict(scope["headers"]).get(b"content-length", 0))

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise HTTPException(413, f"The body is over {limit} bytes, the limit RISKMIN_{setting.upper()}.")

        return await self._app(scope, receive_within_limit, send)


async def json_bytes(request: Request) -> bytes:
    # A page on another origin can post a form or plain text unasked, but not this type.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise HTTPException(415, "Send a JSON body, with the header Content-Type: application/json.")
    return await request.body()


def parse(schema: type[Schema], content: bytes) -> Schema:
    """Unlike FastAPI's parser, this refuses lone surrogates and deep nesting, and can run off the loop.

    NaN gets past the parser, so that its refusal can name the field that holds it.
    """
    try:
        fields = from_json(content)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InvalidInput(
                "invalid_json", "The JSON body is nested deeper than the limit of 200 levels."
            ) from None
        raise InvalidInput("invalid_json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise InvalidInput("invalid_json", "The body must be a JSON object.")
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None


def documented(schema: type[Body], **examples: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI entry for a body that a route reads with `parse`."""
    content = {
        "schema": schema.model_json_schema(),
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}
