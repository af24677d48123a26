"""Routes for aliases."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query

from riskmin.service.api import bodies, example
from riskmin.service.api.model_cache import ModelCache, TheModels
from riskmin.service.api.parameters import DELETING, Cursor, InName, Limit, Search, TheBackend, model_id
from riskmin.service.backend import Backend
from riskmin.service.errors import Conflict, InvalidInput, NotFound, about
from riskmin.service.models.compatibility import differences
from riskmin.service.schemas.aliases import Alias, AliasMove, AliasRequest
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.log import LogSettings

router = APIRouter(prefix="/aliases")

Name = Annotated[str, Path(openapi_examples={"live": {"value": "live"}})]
Undo = Annotated[str | None, Query(description="A model's id. It is a 409 if the alias points to another.")]


@router.put(
    "/{name}",
    response_model=Alias,
    tags=["aliases"],
    openapi_extra=bodies.documented(AliasRequest, example={"model_id": example.ID}),
)
def put_alias(
    name: Name, content: Annotated[bytes, Depends(bodies.json_bytes)], models: TheModels, backend: TheBackend
) -> Any:
    """The name then works wherever a model's id does. A switch holds on every API process within a second."""
    body = bodies.parse(AliasRequest, content)
    if body.model_id is None:
        if body.log is None or not backend.aliases.target(name):
            message = (
                "model_id: give one. It may be left out only to change the `log` of an alias that exists."
            )
            raise InvalidInput("invalid_request", message)
        _set_log(backend, name, body.log)
        models.forget(name)
        return _with_log(backend, backend.aliases.get(name) | {"warnings": []})
    with about("model_id", InvalidInput):
        id = backend.models.get(model_id(backend, body.model_id))["id"]
    # The models are compared before the move, and not in its transaction, since loading one can be slow.
    while True:
        old_id = backend.aliases.target(name)
        warnings = _differences(models, old_id, id)
        if warnings and body.require_compatible:
            reasons = " ".join(each["message"] for each in warnings)
            advice = "You can move the alias all the same (`require_compatible` false)."
            raise Conflict("incompatible_model", f"{reasons} {advice}")
        if backend.aliases.move(name, old_id, id):
            _set_log(backend, name, body.log)
            models.forget(name)
            return _with_log(backend, {"name": name, "model_id": id, "warnings": warnings})


def _set_log(backend: Backend, name: str, wanted: LogSettings | bool | None) -> None:
    if isinstance(wanted, LogSettings):
        # Were the defaults to come back, naming a new key would shorten the retention, and so erase rows.
        old = backend.logs.find(name)
        kept = {"key": old.key, "days": old.days, "share": old.share} if old else wanted.model_dump()
        backend.logs.configure(name, kept | wanted.model_dump(exclude_unset=True))
    elif wanted is False:
        backend.logs.configure(name, None)


def _with_log(backend: Backend, alias: dict[str, Any]) -> dict[str, Any]:
    if not (log := backend.logs.find(alias["name"])):
        return alias
    settings = {"key": log.key, "days": round(log.days), "share": log.share}
    return alias | {"log" if log.is_on else "stopped_log": settings}


def _differences(models: ModelCache, old_id: str | None, new_id: str) -> list[dict[str, str]]:
    if old_id and old_id != new_id:
        with suppress(NotFound):  # another request has moved the alias, and deleted that model
            old, new = (models.get(id).trained for id in (old_id, new_id))
            return [each.shown() for each in differences(old, new)]
    return []


@router.get("", response_model=Page[Alias], tags=["aliases"])
def list_aliases(
    backend: TheBackend,
    limit: Limit = 100,
    cursor: Cursor = None,
    name: InName = None,
    search: Search = None,
) -> Any:
    page = backend.aliases.page(limit, cursor, name, search)
    return page._replace(items=[_with_log(backend, each) for each in page.items])


@router.get("/{name}", response_model=Alias, tags=["aliases"])
def get_alias(name: Name, backend: TheBackend) -> Any:
    return _with_log(backend, backend.aliases.get(name))


@router.get("/{name}/history", response_model=Page[AliasMove], tags=["aliases"])
def list_alias_history(name: Name, backend: TheBackend, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """Every move, rollbacks too, newest first."""
    return backend.aliases.history(name, limit, cursor)


@router.post("/{name}/rollback", response_model=Alias, tags=["aliases"])
def roll_back_alias(name: Name, models: TheModels, backend: TheBackend, undo: Undo = None) -> Any:
    """Go back to the model before. A second rollback goes further back. It is a 409 if there is none."""
    old_id, id = backend.aliases.roll_back(name, undo)
    models.forget(name)
    return _with_log(backend, {"name": name, "model_id": id, "warnings": _differences(models, old_id, id)})


@router.delete("/{name}", status_code=204, tags=[DELETING])
def delete_alias(name: Name, models: TheModels, backend: TheBackend) -> None:
    """Its model stays. Its log is erased."""
    backend.aliases.delete(name)
    models.forget(name)
    backend.logs.purge()
