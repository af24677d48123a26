"""Parameters and dependencies that several routes share."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from pydantic import AfterValidator, WithJsonSchema

from riskmin.service.api import example
from riskmin.service.backend import Backend

DELETING = "deleting"  # a tag that /docs shows last, so that the other examples can be run in order
LARGEST_POSITION = 2**31 - 1

_EXAMPLE: dict[str, Any] = {example.ID: {"value": example.ID}}
Id = Annotated[str, Path(openapi_examples=_EXAMPLE)]


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


TheBackend = Annotated[Backend, Depends(_backend)]


def model_id(backend: Backend, name: str) -> str:
    """Of an id, an alias, or `example`."""
    return example.result_id(backend.models, backend.aliases.target(name) or name)


def asks_for_csv(request: Request) -> bool:
    return request.headers.get("accept", "").lower().startswith("text/csv")


def _position(cursor: str | None) -> int | None:
    if not cursor:
        return None
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) <= 10 and int(cursor) <= LARGEST_POSITION):
        raise ValueError("give the `next` of the page before, or leave it out")
    return int(cursor)


Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in one page.")]
Cursor = Annotated[
    Any,
    AfterValidator(_position),
    WithJsonSchema({"type": "string"}),
    Query(description="The `next` of the page before."),
]
InName = Annotated[
    str | None, Query(max_length=500, description="Only those whose name has this in it, in any letter case.")
]
OfDataset = Annotated[str | None, Query(description="Only those that were trained on this dataset.")]
Search = Annotated[
    str | None,
    Query(
        max_length=500,
        description="Words that must each be in the id, the name, the dataset's name, or the spec's target, "
        "model, loss, penalty, solver or metadata, which reads as name=value. An alias also has its model's.",
    ),
]
Ids = Annotated[list[str] | None, Query(alias="id", max_length=100, description="Only those with these ids.")]
Brief = Annotated[bool, Query(description="Leave empty the lists that grow with the columns or the classes.")]


async def _listing(
    limit: Limit = 100, cursor: Cursor = None, name: InName = None, search: Search = None, ids: Ids = None
) -> dict[str, Any]:
    return {"limit": limit, "cursor": cursor, "name": name, "search": search, "ids": ids}


Listing = Annotated[dict[str, Any], Depends(_listing)]  # the arguments of `Records.page`
