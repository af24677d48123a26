"""Reading and documenting JSON request bodies."""

from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from pydantic_core import from_json

from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.common import Body

Schema = TypeVar("Schema", bound=Body)

_MAX_NESTING = 200  # fixed in pydantic's parser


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
        message = f"The body is not valid JSON: {error}."
        if content.count(b"[") + content.count(b"{") > _MAX_NESTING:  # then depth may be the cause
            message += f" Arrays and objects may be nested up to the limit of {_MAX_NESTING} levels."
        raise InvalidInput("invalid_json", message) from None
    if not isinstance(fields, dict):
        raise InvalidInput("invalid_json", "The body must be a JSON object.")
    return validated(schema, fields)


def validated(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = [fault | {"loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from None


def documented(schema: type[Body], **examples: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI entry for a body that a route reads with `parse`."""
    content = {
        "schema": self_contained(schema.model_json_schema()),
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def self_contained(schema: dict[str, Any]) -> dict[str, Any]:
    """With each of its `$defs` where it is used. In OpenAPI, references start at the document's top."""

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(each) for each in node]
        if not isinstance(node, dict):
            return node
        meant = schema["$defs"][node["$ref"].removeprefix("#/$defs/")] if "$ref" in node else {}
        return {name: inlined(each) for name, each in (meant | node).items() if name not in ("$ref", "$defs")}

    return inlined(schema)
