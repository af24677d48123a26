"""Routes for aliases."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request

from service.api import bodies, example
from service.api.parameters import DELETING, Cursor, Limit, TheBackend, model_id
from service.errors import InvalidInput, NotFound
from service.schemas.common import Page
from service.schemas.models import Alias, AliasRequest

router = APIRouter(prefix="/aliases")

Name = Annotated[str, Path(openapi_examples={"live": {"value": "live"}})]


@router.put(
    "/{name}",
    response_model=Alias,
    tags=["aliases"],
    openapi_extra=bodies.documented(AliasRequest, example={"model_id": example.ID}),
)
def put_alias(
    name: Name, content: Annotated[bytes, Depends(bodies.json_bytes)], request: Request, backend: TheBackend
) -> Any:
    """The name then works wherever a model's id does. A switch holds on every API process within a second."""
    try:
        id = backend.models.get(model_id(backend, bodies.parse(AliasRequest, content).model_id))["id"]
    except NotFound as error:
        raise InvalidInput(error.code, f"model_id: {error.message}") from None
    backend.aliases.put(name, id)
    request.app.state.model_cache.forget(name)
    return {"name": name, "model_id": id}


@router.get("", response_model=Page[Alias], tags=["aliases"])
def list_aliases(backend: TheBackend, limit: Limit = 100, cursor: Cursor = None) -> Any:
    return backend.aliases.page(limit, cursor)._asdict()


@router.get("/{name}", response_model=Alias, tags=["aliases"])
def get_alias(name: Name, backend: TheBackend) -> Any:
    return backend.aliases.get(name)


@router.delete("/{name}", status_code=204, tags=[DELETING])
def delete_alias(name: Name, request: Request, backend: TheBackend) -> None:
    """Its model stays."""
    backend.aliases.delete(name)
    request.app.state.model_cache.forget(name)
