"""Routes that try a model on a stored dataset."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from riskmin.service.api import bodies, example
from riskmin.service.api.parameters import Id, TheBackend, model_id
from riskmin.service.api.pools import while_connected
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.errors import NotFound
from riskmin.service.models import report
from riskmin.service.models.drift import drift
from riskmin.service.models.evaluation import evaluate, unknown_labels
from riskmin.service.models.partial_dependence import partial_dependence
from riskmin.service.models.shuffled_importances import shuffled_importances
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.drift import Drift, DriftRequest
from riskmin.service.schemas.effects import EffectsRequest, PartialDependence
from riskmin.service.schemas.evaluation import EvaluateRequest, Evaluation, UnknownLabel, UnknownLabelsRequest
from riskmin.service.schemas.importances import ImportancesRequest, ShuffledImportance

router = APIRouter(prefix="/models", tags=["models"])

Examination = EvaluateRequest | ImportancesRequest | EffectsRequest | DriftRequest | UnknownLabelsRequest


def _documented(schema: type[Examination]) -> dict[str, Any]:
    return bodies.documented(schema, example={"dataset_id": example.ID})


async def _examined(request: Request, id: str, schema: type[Examination], examine: Callable[..., Any]) -> Any:
    """`examine` gets the model, the dataset and the body."""
    state, content = request.app.state, await bodies.json_bytes(request)

    def work() -> Any:
        trained, body = state.model_cache.profiled(id).trained, bodies.parse(schema, content)
        return examine(trained, example.load_dataset(state.backend, body.dataset_id), body)

    return await while_connected(request, work, state.heavy)


@router.post("/{id}/evaluate", response_model=Evaluation, openapi_extra=_documented(EvaluateRequest))
async def evaluate_model(id: Id, request: Request) -> Any:
    """Compare the model's answers with a dataset's labels."""
    return await _examined(request, id, EvaluateRequest, evaluate)


@router.post(
    "/{id}/unknown_labels", response_model=Page[UnknownLabel], openapi_extra=_documented(UnknownLabelsRequest)
)
async def list_unknown_labels(id: Id, request: Request) -> Any:
    """The labels or tags of a dataset that need a `label_map`, all on one page."""

    def examine(trained: TrainedModel, dataset: Dataset, _: UnknownLabelsRequest) -> Any:
        return {"items": unknown_labels(trained, dataset), "next": None}

    return await _examined(request, id, UnknownLabelsRequest, examine)


@router.post(
    "/{id}/importances",
    response_model=Page[ShuffledImportance],
    openapi_extra=_documented(ImportancesRequest),
)
async def measure_importances(id: Id, request: Request) -> Any:
    """How much worse the model gets when each column is shuffled, largest first and all on one page."""
    return {"items": await _examined(request, id, ImportancesRequest, shuffled_importances), "next": None}


@router.post("/{id}/effects", response_model=PartialDependence, openapi_extra=_documented(EffectsRequest))
async def measure_effects(id: Id, request: Request, backend: TheBackend) -> Any:
    """Any model's partial dependence on each column, all on one page. Labels are not needed."""

    def examine(trained: TrainedModel, dataset: Dataset, body: EffectsRequest) -> Any:
        spec = backend.models.get(model_id(backend, id))["spec"]
        return partial_dependence(trained, dataset, body, spec.get("weight"))

    return await _examined(request, id, EffectsRequest, examine)


@router.post("/{id}/drift", response_model=Drift, openapi_extra=_documented(DriftRequest))
async def measure_drift(id: Id, request: Request) -> Any:
    """How far each input, and the scores, have moved from those of training. Labels are not needed."""
    return await _examined(request, id, DriftRequest, lambda trained, dataset, _: drift(trained, dataset))


@router.get("/{id}/report", response_class=HTMLResponse)
async def get_report(
    id: Id,
    request: Request,
    backend: TheBackend,
    dataset_id: Annotated[str | None, Query(description="A dataset to evaluate the model on.")] = None,
    by: Annotated[str | None, Query(description="One of its columns, whose values are subgroups.")] = None,
) -> HTMLResponse:
    """One page for a reviewer, which prints well. It has no script, and loads nothing."""

    def stored(name: str) -> report.Data:
        return report.Data(example.load_dataset(backend, name), backend.datasets.get(name))

    def work() -> bytes:
        model = request.app.state.model_cache.get(id)
        record, test = backend.models.get(model.id), stored(dataset_id) if dataset_id else None
        try:
            training = stored(record["dataset_id"])
        except NotFound:
            training = None
        held_out = partial(backend.models.held_out_rows, model.id)
        return report.report(model.trained, record, training, test, by or None, held_out)

    page = await while_connected(request, work, request.app.state.heavy)
    return HTMLResponse(page, headers={"Content-Security-Policy": report.POLICY})
