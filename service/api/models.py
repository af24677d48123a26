"""Routes for models."""

import io
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from riskmin.service.api.model_cache import TheModels
from riskmin.service.api.parameters import (
    DELETING,
    Brief,
    Cursor,
    Id,
    Limit,
    Listing,
    OfDataset,
    TheBackend,
    asks_for_csv,
    model_id,
)
from riskmin.service.api.pools import HEAVY
from riskmin.service.errors import Conflict
from riskmin.service.models import abilities, inspection
from riskmin.service.models.csv_answers import held_out_as_csv
from riskmin.service.models.effects import effects
from riskmin.service.models.odds_ratios import odds_ratios
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.effects import Effects
from riskmin.service.schemas.evaluation import Curves
from riskmin.service.schemas.held_out import HeldOutRow
from riskmin.service.schemas.importances import Coefficient, Importance
from riskmin.service.schemas.models import ColumnLevels, Layout, LeaderboardEntry, Model, PathPoint
from riskmin.service.schemas.odds_ratios import OddsRatios
from riskmin.service.schemas.spec import MOST_COMBINATIONS

router = APIRouter(prefix="/models")


class Npz(Response):
    media_type = "application/octet-stream"

    def render(self, content: dict[str, Any]) -> memoryview:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **content)
        return buffer.getbuffer()


def _download(arrays: dict[str, Any], filename: str) -> Npz:
    return Npz(arrays, headers={"Content-Disposition": f'attachment; filename="{filename}"'})


def _trained(id: Id, models: TheModels) -> TrainedModel:
    return models.get(id).trained


Trained = Annotated[TrainedModel, Depends(_trained)]


@router.get("", response_model=Page[Model], tags=["models"])
def list_models(
    backend: TheBackend, listing: Listing, dataset_id: OfDataset = None, brief: Brief = False
) -> Any:
    items, following = backend.models.page(**listing, dataset_id=dataset_id)
    return {"items": list(map(_brief, items)) if brief else items, "next": following}


def _brief(model: dict[str, Any]) -> dict[str, Any]:
    held = model.get("validation")
    shortened = held and held | {"confusion": [], "precision": [], "recall": [], "support": None}
    return model | {"inputs": [], "classes": [], "validation": shortened}


@router.get("/{id}", response_model=Model, tags=["models"])
def get_model(id: Id, backend: TheBackend) -> Any:
    return backend.models.get(model_id(backend, id))


@router.get("/{id}/coefficients", response_model=Page[Coefficient], tags=["models"])
def list_coefficients(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The non-zero weights, by falling absolute `scaled_weight`."""
    return _ranked(partial(inspection.coefficients, trained), cursor, limit)


@router.get("/{id}/effects", response_model=Effects, tags=["models"], dependencies=[HEAVY])
def list_effects(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The whole of a linear or additive model: with the intercept, the effects add up to the score."""
    return effects(trained, cursor or 0, limit)


@router.get("/{id}/odds_ratios", response_model=OddsRatios, tags=["models"])
def list_odds_ratios(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """Of a logistic regression without a penalty: by class, and then in the order of the columns."""
    whole = odds_ratios(trained)
    return whole | _page(whole["items"], cursor, limit)


@router.get("/{id}/importances", response_model=Page[Importance], tags=["models"])
def list_importances(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The columns, by their falling share of what trees' splits gained, or of the additive effects."""
    return _ranked(partial(inspection.importances, trained), cursor, limit)


def _ranked(between: Callable[[int, int], list[Any]], cursor: int | None, limit: int) -> Any:
    start = cursor or 0
    items = between(start, start + limit + 1)
    return {"items": items[:limit], "next": start + limit if len(items) > limit else None}


@router.get("/{id}/levels", response_model=Page[ColumnLevels], tags=["models"])
def list_levels(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The levels that training saw, for each input that is a category."""
    return _page(inspection.levels(trained), cursor, limit)


@router.get("/{id}/layout", response_model=Layout, tags=["models"])
def get_layout(trained: Trained) -> Any:
    """How the training table was laid out. The model knows this even without its dataset."""
    return inspection.layout(trained)


@router.get("/{id}/path", response_model=Page[PathPoint], tags=["models"])
def list_path(trained: Trained, limit: Limit = 100, cursor: Cursor = None) -> Any:
    """The lambdas that `lambda: "auto"` tried, largest first; else the model's own."""
    return _page(trained.path, cursor, limit)


@router.get("/{id}/leaderboard", response_model=Page[LeaderboardEntry], tags=["models"])
def list_leaderboard(trained: Trained, limit: Limit = MOST_COMBINATIONS, cursor: Cursor = None) -> Any:
    """All that `auto` or `search` tried, best first."""
    if not trained.leaderboard:
        raise Conflict(
            "no_leaderboard", 'Only a model that was trained with `search` or model "auto" has one.'
        )
    return _page(inspection.leaderboard(trained), cursor, limit)


def _page(items: list[Any], cursor: int | None, limit: int) -> Any:
    return _ranked(lambda first, stop: items[first:stop], cursor, limit)


@router.get("/{id}/weights", response_class=Npz, status_code=200, tags=["models"], dependencies=[HEAVY])
def download_weights(trained: Trained) -> Response:
    """An .npz of the model's arrays. `coef` and `intercept` have column scaling undone, if it is linear."""
    return _download(inspection.weights(trained), "weights.npz")


@router.get("/{id}/certificate", response_class=Npz, status_code=200, tags=["models"], dependencies=[HEAVY])
def download_certificate(trained: Trained) -> Response:
    """An .npz of the dual point, and all else needed to recompute the gap from the training data."""
    return _download(inspection.certificate(trained), "certificate.npz")


@router.get("/{id}/curves", response_model=Curves, tags=["models"])
def get_curves(trained: Trained) -> Any:
    """What each threshold gave on the held-out rows, and how far their probabilities came true."""
    return abilities.curves(trained)


@router.get(
    "/{id}/held_out",
    response_model=Page[HeldOutRow],
    responses={200: {"content": {"text/csv": {}}}},
    tags=["models"],
)
def list_held_out(
    id: Id,
    backend: TheBackend,
    request: Request,
    worst: Annotated[bool, Query(description="Put the likeliest wrong labels first.")] = False,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Any:
    """The rows behind `validation`, in the file's order. `Accept: text/csv` gives them all, as CSV."""
    held = backend.models.held_out_rows(model_id(backend, id))
    if asks_for_csv(request):
        pieces = request.app.state.heavy.written(held_out_as_csv(held, worst))
        return StreamingResponse(pieces, media_type="text/csv")
    return _ranked(partial(held.listed, worst=worst), cursor, limit)


@router.delete("/{id}", status_code=204, tags=[DELETING])
def delete_model(id: Id, models: TheModels, backend: TheBackend) -> None:
    """While an alias points to it, this is a 409."""
    id = model_id(backend, id)
    backend.models.delete(id)
    models.forget(id)
