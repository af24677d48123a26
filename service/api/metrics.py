"""/metrics. Requests are counted by each API process; jobs and workers are read from the database."""

import time
from collections.abc import Iterator
from functools import cache

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskmin.service.backend import Backend
from riskmin.service.store import job_times

router = APIRouter(tags=["service"])

_REQUEST_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_JOB_TIMES: dict[job_times.Name, str] = {
    "wait": "From a job's creation to its first start.",
    "run": "From a job's last start to its end.",
}


class StoredFigures(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        counts = self._backend.jobs.counts()
        by_status = GaugeMetricFamily("riskmin_jobs", "Stored jobs.", labels=["status"])
        for status, count in counts.items():
            by_status.add_metric([status], count)
        yield by_status
        yield GaugeMetricFamily("riskmin_queue_depth", "Jobs that wait for a worker.", counts["queued"])
        yield GaugeMetricFamily(
            "riskmin_workers", "Workers that are alive.", self._backend.workers.count_alive()
        )
        for name, meaning in _JOB_TIMES.items():
            within, seconds = job_times.histogram(self._backend.engine, name)
            buckets = list(zip(map(floatToGoString, job_times.BOUNDS), within, strict=True))
            yield HistogramMetricFamily(f"riskmin_job_{name}_seconds", meaning, buckets, seconds)


class Stopwatch:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        seconds = Histogram(
            "riskmin_request_seconds",
            "Until the reply begins.",
            ["route", "status"],
            registry=registry,
            buckets=_REQUEST_BUCKETS,
        )
        self._series = cache(seconds.labels)  # finding one by its labels costs more than counting in it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        def observe(status: int) -> None:
            # The route's name, not the path, which would make a label of every id.
            route = getattr(scope.get("route"), "name", "other")
            self._series(route, status).observe(time.perf_counter() - began)

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                observe(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, timed)
        except Exception:
            observe(500)
            raise


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> bytes:
    """In Prometheus's text format."""
    return generate_latest(request.app.state.registry)
