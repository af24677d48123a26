"""The FastAPI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry

from riskmin.service.api import (
    access,
    aliases,
    capabilities,
    comparisons,
    dashboard,
    datasets,
    error_replies,
    examinations,
    health,
    imports,
    jobs,
    log,
    metrics,
    models,
    predict,
    transfer,
)
from riskmin.service.api.body_limit import BodyLimit
from riskmin.service.api.head import HeadAsGet
from riskmin.service.api.inference_protocol import routes as inference_protocol
from riskmin.service.api.model_cache import ModelCache
from riskmin.service.api.monitoring import gauges, periods
from riskmin.service.api.parameters import DELETING
from riskmin.service.api.pools import RequestPool
from riskmin.service.api.recorder import Recorder
from riskmin.service.api.watcher import Watcher
from riskmin.service.backend import Backend
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.settings import Settings

_DESCRIPTION = """Train classifiers by empirical risk minimisation, with a proof of optimality.

To try it, press **Execute** on each route from `POST /train` down. The id `example` stands for the
Wisconsin breast cancer data, and for the newest job and model made from it."""
# In the order in which /docs shows them.
_TAGS = ("datasets", "jobs", "predict", "models", "aliases", "imports", "v2", "service", DELETING)
# In the order in which their routes are tried.
_RESOURCES = (
    predict,
    health,
    jobs,
    datasets,
    imports,
    aliases,
    models,
    examinations,
    comparisons,
    transfer,
    capabilities,
)


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="riskmin",
        version=version("riskmin"),
        description=_DESCRIPTION,
        redoc_url=None,
        responses=error_replies.DOCUMENTED,
        exception_handlers=error_replies.HANDLERS,
        openapi_tags=[{"name": tag} for tag in _TAGS],
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        lifespan=_lifespan,
    )
    app.state.backend = backend = Backend(settings)
    app.state.watcher = Watcher(backend.jobs)
    app.state.model_cache = ModelCache(backend)
    app.state.heavy = RequestPool(places=16)
    # Instances have their own pool, so that an application's calls never wait for heavy ones.
    app.state.batches = RequestPool(places=4096)
    app.state.long_batches = RequestPool(places=4096, turns=1)
    app.state.prediction_counts = metrics.PredictionCounts()
    app.state.registry = CollectorRegistry()
    app.state.registry.register(metrics.StoredFigures(backend))
    app.state.registry.register(gauges.AliasFigures(backend))
    app.state.registry.register(app.state.prediction_counts)
    app.state.recorder = Recorder(backend, app.state.model_cache, app.state.registry)
    app.add_middleware(BodyLimit, settings=settings)
    app.add_middleware(access.Guard, settings=settings)
    app.add_middleware(metrics.Stopwatch, registry=app.state.registry)
    app.add_middleware(HeadAsGet)
    for resource in (*_RESOURCES, log, periods, metrics, inference_protocol):
        app.include_router(resource.router)
    dashboard.install(app)
    if settings.api_keys:
        access.document(app.openapi())
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    backend, ended = app.state.backend, threading.Event()

    def keep_sweeping() -> None:
        """There may be no worker, or none on this machine, to clear up after an API that was killed."""
        while not ended.is_set():
            sweep(backend, idle=False)
            ended.wait(min(backend.settings.lease_seconds / 10, backend.settings.orphan_seconds))

    backend.queue.reachable()  # connects, so that the first job does not wait for that
    app.state.watcher.start()
    threading.Thread(target=keep_sweeping, name="sweeper", daemon=True).start()
    backend.logs.writers.start(app.state.recorder.flush)
    yield
    ended.set()
    backend.logs.writers.stop()
