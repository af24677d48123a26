"""/metrics. Each API process counts its requests and predictions. Jobs and workers are in the database."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskmin.service.backend import Backend
from riskmin.service.data.cells.levels import Label
from riskmin.service.store import job_times
from riskmin.service.targets.target import spelled

router = APIRouter(tags=["service"])

_REQUEST_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
# Prometheus keeps a series for each model and class, so their number is limited.
_MOST_MODELS, _MOST_CLASSES, _LONGEST_LABEL = 32, 20, 100
_JOB_TIMES: dict[job_times.Name, str] = {
    "wait": "From a job's creation to its first start.",
    "run": "From a job's last start to its end.",
}


@dataclass(eq=False)
class StoredFigures(Collector):
    backend: Backend

    def collect(self) -> Iterator[Metric]:
        backend, counts = self.backend, self.backend.jobs.counts()
        by_status = GaugeMetricFamily("riskmin_jobs", "Stored jobs.", labels=["status"])
        for status, count in counts.items():
            by_status.add_metric([status], count)
        yield by_status
        yield GaugeMetricFamily("riskmin_queue_depth", "Jobs that wait for a worker.", counts["queued"])
        yield GaugeMetricFamily("riskmin_workers", "Workers that are alive.", backend.workers.count_alive())
        for name, meaning in _JOB_TIMES.items():
            within, seconds = job_times.histogram(backend.engine, name)
            buckets = list(zip(map(floatToGoString, job_times.BOUNDS), within, strict=True))
            yield HistogramMetricFamily(f"riskmin_job_{name}_seconds", meaning, buckets, seconds)


class PredictionCounts(Collector):
    """For the models that were used last. Each one's classes get a series as they are first answered."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}  # the longest unused first
        self._lock = threading.Lock()

    def add(self, model_id: str, tally: list[tuple[Label | None, int]]) -> None:
        with self._lock:
            self._counts[model_id] = own = self._counts.pop(model_id, {})
            for label, total in tally:
                name = "(none)" if label is None else spelled(label)[:_LONGEST_LABEL]
                name = name if name in own or len(own) < _MOST_CLASSES else "(other)"
                own[name] = own.get(name, 0) + total
            if len(self._counts) > _MOST_MODELS:
                del self._counts[next(iter(self._counts))]

    def collect(self) -> Iterator[Metric]:
        counter = CounterMetricFamily(
            "riskmin_predictions", "Rows answered by /predict.", labels=["model", "class"]
        )
        with self._lock:
            for model_id, own in self._counts.items():
                for name, total in own.items():
                    counter.add_metric([model_id, name], total)
        yield counter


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
