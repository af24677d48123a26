"""The route for predictions."""

import json
import time
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.datastructures import State

from service.api import bodies, example
from service.api.access import PREDICT_ONLY
from service.api.hang_up import while_connected
from service.errors import Forbidden, TooLarge
from service.models import csv_answers
from service.models.answers import Answers
from service.models.explanation import is_from_average
from service.models.trained import TrainedModel
from service.schemas.models import Prediction, PredictRequest


class _BareRoute(APIRoute):
    """Calls its endpoint with the request. FastAPI's own handler costs as much as a small prediction."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(route_class=_BareRoute)

# Up to these sizes, a quick model's work costs about as much as handing it to a thread.
_SMALL_BYTES = 2**14
_SMALL_ROWS = 64
# Any model that has once answered one row in so short a time is spared the thread for such requests too.
_QUICK_SECONDS = 0.005
_proven_quick: WeakSet[TrainedModel] = WeakSet()


@router.post(
    "/predict",
    response_model=Prediction,
    responses={200: {"content": {"text/csv": {}}}},
    tags=["predict"],
    openapi_extra=bodies.documented(
        PredictRequest,
        instances={"model_id": example.ID, "instances": [example.instance()]},
        dataset={"model_id": example.ID, "dataset_id": example.ID},
    ),
)
async def predict_labels(request: Request) -> Response:
    """Answers for `instances` or a stored dataset, in the order of the rows. `Accept: text/csv` gives CSV."""
    state, content = request.app.state, await bodies.json_bytes(request)
    as_csv = request.headers.get("accept", "").lower().startswith("text/csv")
    if len(content) > _SMALL_BYTES:
        return await while_connected(request, lambda: _streamed(state, _parse(request, content), as_csv))
    body = _parse(request, content)
    small = body.instances is not None and len(body.instances) <= _SMALL_ROWS and not (as_csv or body.explain)
    loaded = state.model_cache.peek(body.model_id) if small else None
    if loaded and (loaded.trained.is_quick or _is_proven_quick(loaded.trained, body)):
        answers = _counted(state, Answers(loaded.id, loaded.trained, body.instances or [], body))
        return Response(answers.whole_json(), media_type="application/json")
    return await while_connected(request, lambda: _streamed(state, body, as_csv))


def _is_proven_quick(trained: TrainedModel, body: PredictRequest) -> bool:
    return trained in _proven_quick and _is_one_plain_row(trained, body)


def _is_one_plain_row(trained: TrainedModel, body: PredictRequest) -> bool:
    """Of a table without text. All such rows take the same way through the kernels, and about as long."""
    return len(body.instances or ()) == 1 and trained.has_plain_rows


def _parse(request: Request, content: bytes) -> PredictRequest:
    body, limit = bodies.parse(PredictRequest, content), request.app.state.backend.limits.instances
    if body.instances is None and request.scope.get("predict_only"):
        raise Forbidden("forbidden", PREDICT_ONLY)
    if len(body.instances or ()) > limit:
        raise TooLarge(
            "too_many_instances", f"The limit is {limit} instances a request. Upload more as a dataset."
        )
    return body


def _counted(state: State, answers: Answers) -> Answers:
    for codes in answers.codes:
        state.prediction_counts.add(answers.model_id, answers.trained.classes, codes)
    return answers


def _streamed(state: State, body: PredictRequest, as_csv: bool) -> Response:
    backend = state.backend
    loaded, source = state.model_cache.get(body.model_id), body.instances
    if body.explain and is_from_average(loaded.trained, body.explain_from):
        loaded = state.model_cache.profiled(loaded.id)
    if source is None:
        source = backend.datasets.load(example.dataset_id(backend, str(body.dataset_id)))
    started = time.thread_time()
    answers = _counted(state, Answers(loaded.id, loaded.trained, source, body))
    if _is_one_plain_row(loaded.trained, body) and time.thread_time() - started < _QUICK_SECONDS:
        _proven_quick.add(loaded.trained)
    if as_csv:
        warnings = json.dumps([notice.shown() for notice in answers.warnings[:3]])  # in ASCII, on one line
        return StreamingResponse(
            csv_answers.as_csv(answers), media_type="text/csv", headers={"Riskmin-Warnings": warnings}
        )
    if isinstance(source, list) and len(source) <= _SMALL_ROWS:
        return Response(answers.whole_json(), media_type="application/json")
    return StreamingResponse(answers.json(), media_type="application/json")
