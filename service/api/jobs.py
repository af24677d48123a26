"""Routes for starting and watching jobs."""

import logging
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from riskmin.service.api import bodies, example
from riskmin.service.api.aliases import Name
from riskmin.service.api.model_cache import TheModels
from riskmin.service.api.parameters import (
    DELETING,
    LARGEST_POSITION,
    Cursor,
    Id,
    Limit,
    Listing,
    OfDataset,
    TheBackend,
)
from riskmin.service.backend import Backend
from riskmin.service.errors import Busy, NotFound
from riskmin.service.jobs import retraining_plan
from riskmin.service.schemas.aliases import RetrainRequest
from riskmin.service.schemas.common import Page
from riskmin.service.schemas.jobs import Job, JobStatus, Progress
from riskmin.service.schemas.spec import Spec
from riskmin.service.store.jobs import UNFINISHED
from riskmin.service.training.job import plan_job

log = logging.getLogger(__name__)
router = APIRouter()

_EVENTS_AT_ONCE = 500
_EXAMPLE = {"dataset_id": example.ID, "target": example.TARGET}

Wait = Annotated[
    float,
    Query(
        ge=0,
        le=300,
        description="Hold the reply until the job ends, for this many seconds at most.",
        openapi_examples={"until it ends": {"value": 120}, "not at all": {"value": 0}},
        json_schema_extra={"example": 120},  # or Swagger UI starts with the default
    ),
]
IdempotencyKey = Annotated[
    str | None, Header(description="For 24 hours, the same key and body give the same job.")
]


def _job(id: Id, request: Request, backend: TheBackend) -> dict[str, Any]:
    """Whoever learns here of a promotion gets the new model's answers from this process at once."""
    job, models = backend.jobs.get(example.result_id(backend.jobs, id)), request.app.state.model_cache
    loaded = models.peek(job["alias"]) if job.get("promoted") else None
    if loaded and loaded.id == job["comparison"]["models"][0]["model_id"]:
        models.forget(job["alias"])
    return job


Found = Annotated[dict[str, Any], Depends(_job)]


@router.post(
    "/train",
    status_code=202,
    response_model=Job,
    tags=["jobs"],
    openapi_extra=bodies.documented(
        Spec,
        automatic=_EXAMPLE,
        best=_EXAMPLE | {"model": "auto"},
        logistic=_EXAMPLE | {"lambda": 0.001},
        sparse=_EXAMPLE | {"penalty": "l1", "lambda": 0.01},
        svm=_EXAMPLE | {"loss": "hinge", "C": 1},
    ),
)
async def train(
    request: Request,
    response: Response,
    backend: TheBackend,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Any:
    """Start a job. Whatever can be known to be wrong is a 422 here, not a failed job later."""
    id = await run_in_threadpool(_submit, backend, await bodies.json_bytes(request), idempotency_key)
    return await _started(request, response, backend, id, wait)


@router.post(
    "/aliases/{name}/retrain",
    status_code=202,
    response_model=Job,
    tags=["aliases"],
    openapi_extra=bodies.documented(RetrainRequest, example={"promote": True}),
)
async def retrain_alias(
    name: Name,
    request: Request,
    response: Response,
    models: TheModels,
    backend: TheBackend,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Any:
    """Start a job that trains the live model's spec on its data and the new rows, and compares the two."""
    body = bodies.parse(RetrainRequest, await bodies.json_bytes(request))

    def submit() -> str:
        asked = body.model_dump() | {"alias": name}
        if idempotency_key and (id := backend.jobs.submitted_before(asked, idempotency_key)):
            return id
        _check_queue(backend)
        for id in body.dataset_ids:
            example.dataset_id(backend, id)
        position = backend.aliases.position(name)
        live = models.get(position.model_id).trained
        return _queued(backend, retraining_plan.submit(backend, position, live, asked, idempotency_key))

    async with request.app.state.heavy.turn():
        id = await run_in_threadpool(submit)
    return await _started(request, response, backend, id, wait)


async def _started(request: Request, response: Response, backend: Backend, id: str, wait: float) -> Any:
    response.headers["Location"] = f"/jobs/{id}"
    if wait:
        await request.app.state.watcher.wait(id, wait)
    return await run_in_threadpool(_job, id, request, backend)


def _submit(backend: Backend, content: bytes, idempotency_key: str | None) -> str:
    spec = bodies.parse(Spec, content)
    # Before any check of the dataset, which may be gone by the time of a retry.
    if idempotency_key and (id := backend.jobs.submitted_before(spec.model_dump(), idempotency_key)):
        return id
    _check_queue(backend)
    load = partial(example.load_dataset, backend)
    plan_job(spec, load, backend.limits, bool(backend.cluster), only_checks=True)
    return _queued(backend, backend.jobs.submit(spec.model_dump(), idempotency_key))


def _check_queue(backend: Backend) -> None:
    if backend.jobs.count_queued() >= (limit := backend.settings.max_queued_jobs):
        raise Busy(
            "queue_full", f"{limit} jobs are queued, which is the limit. Try again when some have run."
        )


def _queued(backend: Backend, id: str) -> str:
    log.info("Queued", extra={"job_id": id})
    backend.queue.publish(id)
    return id


@router.get("/jobs", response_model=Page[Job], tags=["jobs"])
def list_jobs(
    backend: TheBackend,
    listing: Listing,
    status: JobStatus | None = None,
    dataset_id: OfDataset = None,
    alias: Annotated[str | None, Query(description="Only the retrainings of this alias.")] = None,
) -> Any:
    filters: dict[str, Any] = listing | {"status": status, "dataset_id": dataset_id}
    return backend.jobs.page(**filters) if alias is None else backend.jobs.retrainings(alias, **filters)


@router.get("/jobs/{id}", response_model=Job, tags=["jobs"])
async def get_job(job: Found, request: Request, backend: TheBackend, wait: Wait = 0) -> Any:
    if wait and job["status"] in UNFINISHED:
        await request.app.state.watcher.wait(job["id"], wait)
        return await run_in_threadpool(_job, job["id"], request, backend)
    return job


@router.get("/jobs/{id}/events", response_class=EventSourceResponse, tags=["jobs"])
async def stream_events(
    job: Found,
    request: Request,
    backend: TheBackend,
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_POSITION)] = None,
) -> AsyncIterator[ServerSentEvent]:
    """`progress` events from the start, or after `Last-Event-ID`; then one `end`, which holds the job."""
    seen = last_event_id or 0
    with request.app.state.watcher.watch(job["id"]) as watch:
        while True:
            watch.changed.clear()
            last_look = watch.over.is_set()
            try:
                job = await run_in_threadpool(_job, job["id"], request, backend)
            except NotFound:
                return
            while seen < job["last_seq"]:
                page = await run_in_threadpool(backend.jobs.progress, job["id"], _EVENTS_AT_ONCE, seen)
                if not page.items:  # deleted meanwhile
                    return
                for event in page.items:
                    seen = event["seq"]
                    yield ServerSentEvent(event="progress", id=str(seen), data=Progress(**event))
            if job["status"] not in UNFINISHED:
                yield ServerSentEvent(event="end", data=Job(**job))
                return
            if last_look:  # the server is stopping; the client resumes with Last-Event-ID
                return
            await request.app.state.watcher.rest()
            await watch.changed.wait()


@router.get("/jobs/{id}/progress", response_model=Page[Progress], tags=["jobs"])
def list_progress(job: Found, backend: TheBackend, limit: Limit = 1000, cursor: Cursor = None) -> Any:
    """The same history as the events, oldest first."""
    return backend.jobs.progress(job["id"], limit, cursor)


@router.post("/jobs/{id}/cancel", response_model=Job, tags=["jobs"])
def cancel_job(job: Found, backend: TheBackend) -> Any:
    """A job that has already ended stays as it is."""
    backend.jobs.cancel(job["id"])
    return backend.jobs.get(job["id"])


@router.delete("/jobs/{id}", status_code=204, tags=[DELETING])
def delete_job(job: Found, backend: TheBackend) -> None:
    """Its model stays. An unfinished job is a 409: cancel it first."""
    backend.jobs.delete(job["id"])
