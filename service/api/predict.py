"""The route for predictions."""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakSet

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.datastructures import State

from riskmin.service.api import bodies, example
from riskmin.service.api.access import PREDICT_ONLY
from riskmin.service.api.model_cache import Loaded
from riskmin.service.api.parameters import asks_for_csv
from riskmin.service.api.pools import RequestPool, while_connected
from riskmin.service.data.features.pictures import is_picture
from riskmin.service.data.options import Limits
from riskmin.service.errors import Forbidden, TooLarge
from riskmin.service.models import csv_answers, ids
from riskmin.service.models.answers import Answers
from riskmin.service.models.prediction import Asked
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.predictions import Prediction, PredictRequest
from riskmin.solvers.core.model import Attributes


class _BareRoute(APIRoute):
    """Calls its endpoint with the request. FastAPI's own handler costs as much as a small prediction."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


router = APIRouter(route_class=_BareRoute)

# Up to these sizes, a quick model's work costs about as much as handing it to a thread.
SMALL_BYTES = 2**14
_SMALL_ROWS = 64
_WIDE_ROW_BYTES = 2**16  # for one row of a table, which is little work however long its columns' names
_MANY_VALUES = 100_000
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
    as_csv = asks_for_csv(request)
    if len(content) > _WIDE_ROW_BYTES:
        own = batch_pool(state, content)
        return await while_connected(
            request, lambda: _streamed(state, _parse(request, content), as_csv, own), own
        )
    body, is_small = _parse(request, content), len(content) <= SMALL_BYTES
    plain = body.instances is not None and not (as_csv or body.explain)
    loaded, instances = state.model_cache.peek(body.model_id) if plain else None, body.instances or []
    fits = is_small or (loaded and loaded.trained.has_plain_rows and len(instances) == 1)
    if loaded and fits and is_quick(loaded.trained, len(instances)) and not any(map(is_picture, instances)):
        answers = answer(state, loaded, instances, body)
        reply = Response(answers.whole_json(), media_type="application/json")
        state.recorder.add(loaded, answers)
        return reply
    is_heavy = is_small and (
        body.instances is None or (body.explain and await run_in_threadpool(_is_estimated, state, body))
    )
    pool = state.heavy if is_heavy else state.batches
    work = partial(_streamed, state, body, as_csv, pool)
    return await while_connected(request, work, pool if is_heavy or body.explain or not is_small else None)


def batch_pool(state: State, content: bytes) -> RequestPool:
    """Parsing never lets go of the GIL, so bodies with very many values go one at a time."""
    return state.long_batches if content.count(b",") > _MANY_VALUES else state.batches


def _is_estimated(state: State, body: PredictRequest) -> bool:
    """Whether explaining one row takes many predictions."""
    return not state.model_cache.get(body.model_id).trained.model.having(Attributes)


def is_quick(trained: TrainedModel, rows: int) -> bool:
    """Whether so many rows may be answered on the event loop."""
    return rows <= _SMALL_ROWS and (trained.is_quick or (rows == 1 and trained in _proven_quick))


def check_row_count(rows: int, limits: Limits) -> None:
    if rows > limits.instances:
        raise TooLarge(
            "too_many_instances",
            f"The limit is {limits.instances} instances a request. Upload more as a dataset.",
        )


def answer(
    state: State, loaded: Loaded, source: Asked, body: PredictRequest, keys: list[Any] | None = None
) -> Answers:
    """The answers, which are counted for /metrics. `keys` are the log's, if they came apart from the rows."""
    trained = loaded.trained
    # All rows of a table without text take the same way through the kernels, and about as long.
    may_prove = not trained.is_quick and trained.has_plain_rows and len(body.instances or ()) == 1
    started = time.thread_time() if may_prove else 0.0
    answers = Answers(loaded.id, trained, source, body, state.backend.limits)
    if may_prove and time.thread_time() - started < _QUICK_SECONDS:
        _proven_quick.add(trained)
    for codes in answers.codes:
        state.prediction_counts.add(loaded.id, trained.target.tally(codes))
    if loaded.log and loaded.log.is_on:
        answers.ids = ids.of_rows(trained, answers.asked, loaded.log.key, keys)
    return answers


def _parse(request: Request, content: bytes) -> PredictRequest:
    body = bodies.parse(PredictRequest, content)
    if body.instances is None and request.scope.get("predict_only"):
        raise Forbidden("forbidden", PREDICT_ONLY)
    check_row_count(len(body.instances or ()), request.app.state.backend.limits)
    return body


def _streamed(state: State, body: PredictRequest, as_csv: bool, pool: RequestPool) -> Response:
    loaded = state.model_cache.get(body.model_id)
    if body.explain and body.explain_from != "zero":
        loaded = state.model_cache.profiled(loaded.id)._replace(log=loaded.log)
    source: Asked | None = body.instances
    if source is None:
        source = example.load_dataset(state.backend, str(body.dataset_id))
    answers = answer(state, loaded, source, body)
    state.recorder.add(loaded, answers)
    if as_csv:
        shown = [{"code": each.code, "message": each.shown()["message"]} for each in answers.warnings[:3]]
        headers = {"Riskmin-Warnings": json.dumps(shown)}  # in ASCII, on one line
        return StreamingResponse(pool.written(csv_answers.as_csv(answers)), 200, headers, "text/csv")
    if isinstance(source, list) and len(source) <= _SMALL_ROWS:
        return Response(answers.whole_json(), media_type="application/json")
    return StreamingResponse(pool.written(answers.json()), media_type="application/json")
