"""The route for predictions."""

from collections.abc import Callable
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.datastructures import State

from service.api import bodies, example
from service.data.dataset import Dataset
from service.models.prediction import predict
from service.models.trained import TrainedModel
from service.schemas.models import Prediction, PredictRequest


class _BareRoute(APIRoute):
    """Calls its endpoint with the request. FastAPI's own handler costs as much as a small prediction."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(route_class=_BareRoute)

# Up to these sizes, a linear model's work costs about as much as handing it to a thread.
_SMALL_BYTES = 2**14
_SMALL_ROWS = 64


@router.post(
    "/predict",
    response_model=Prediction,
    tags=["predict"],
    openapi_extra=bodies.documented(
        PredictRequest,
        instances={"model_id": example.ID, "instances": [example.instance()]},
        dataset={"model_id": example.ID, "dataset_id": example.ID},
    ),
)
async def predict_labels(request: Request) -> Response:
    """Labels, scores and probabilities for `instances` or a stored dataset, in the order of the rows."""
    state, content = request.app.state, await bodies.json_bytes(request)
    if len(content) > _SMALL_BYTES:
        body = await run_in_threadpool(bodies.parse, PredictRequest, content)
    else:
        body = bodies.parse(PredictRequest, content)
        small = body.instances is not None and len(body.instances) <= _SMALL_ROWS
        if small and (model := state.model_cache.peek(body.model_id)) and model.recipe.model == "linear":
            return _reply(body.model_id, model, body.instances or [], body.threshold)
    return await run_in_threadpool(_load_and_reply, state, body)


def _load_and_reply(state: State, body: PredictRequest) -> Response:
    backend = state.backend
    id = example.result_id(backend.models, body.model_id)
    model = state.model_cache.get(id)
    if body.dataset_id is None:
        return _reply(id, model, body.instances or [], body.threshold)
    return _reply(
        id, model, backend.datasets.load(example.dataset_id(backend, body.dataset_id)), body.threshold
    )


def _reply(id: str, model: TrainedModel, rows: Dataset | list[Any], threshold: float | None) -> Response:
    content = orjson.dumps(
        {"model_id": id, **predict(model, rows, threshold)}, option=orjson.OPT_SERIALIZE_NUMPY
    )
    return Response(content, media_type="application/json")
