"""Routes about the service itself."""

from typing import Any

from fastapi import APIRouter, Request

from riskmin.service.api.error_replies import problem
from riskmin.service.api.parameters import TheBackend
from riskmin.service.schemas.common import Status

router = APIRouter(tags=["service"])


@router.get("/health", response_model=Status)
async def health() -> Any:
    """The process is alive."""
    return {"status": "alive"}


@router.get("/ready", response_model=Status)
def ready(request: Request, backend: TheBackend) -> Any:
    """A job would run: the database and the broker answer, and a worker is alive. Else a 503."""
    if not backend.queue.reachable():
        return problem(request.scope, 503, "broker_unavailable", "The broker does not answer.")
    if not backend.workers.count_alive():
        detail = "No worker is ready. At its first start, one compiles its kernels."
        return problem(request.scope, 503, "no_worker", detail)
    return {"status": "ready"}
