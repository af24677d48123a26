"""A worker process. Celery takes messages and trains on one thread; the main thread sweeps and stops."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from typing import NoReturn

from sqlalchemy.exc import SQLAlchemyError

from service.backend import Backend
from service.queue import TRAIN_TASK, celery_app
from service.settings import Settings
from service.store.jobs import Claim
from service.store.records import new_id
from solvers import threads, warm_up
from workers.sweeper import sweep
from workers.task import attempt

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._backend = Backend(settings)
        self._id = new_id("worker")
        self._stopping = False
        self._claiming = threading.Lock()
        self._claim: Claim | None = None
        self._consuming = threading.Event()
        self._last_message = 0.0

    def run(self, supervised: bool) -> NoReturn:
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop_signal, self._stop)
        if supervised:
            os.nice(10)  # the API shares these cores, and a prediction must not wait for a solver
            threading.Thread(target=self._stop_with_parent, daemon=True).start()
        consumer = threading.Thread(target=self._consume, name="consumer", daemon=True)
        consumer.start()
        next_sweep = 0.0
        while not self._stopping and consumer.is_alive():
            if self._consuming.is_set() and time.monotonic() >= next_sweep:
                self._check_in_and_sweep()
                next_sweep = time.monotonic() + SWEEP_SECONDS
            time.sleep(0.1)
        try:
            self._leave()
        except SQLAlchemyError as error:
            log.warning("Leaving without a word to the database: %s", error)
        # The job is handed back and its writes are fenced, so no solver or compiler need be waited for.
        os._exit(0 if self._stopping else 1)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _stop_with_parent(self) -> None:
        os.read(sys.stdin.fileno(), 1)  # the supervisor never writes, so this returns when it is gone
        self._stop()

    def _consume(self) -> None:
        settings = self._backend.settings
        if settings.threads:
            threads.use(settings.threads)
        warm_up.common()
        app = celery_app(settings)

        @app.task(name=TRAIN_TASK)
        def train(job_id: str) -> None:
            self._take(job_id)

        def ready(_: object) -> None:
            gc.freeze()  # a full collection of numba's objects would take longer than a small job
            log.info("Worker %s is ready", self._id)
            self._consuming.set()

        app.WorkController(
            hostname=self._id,
            pool_cls="solo",
            concurrency=1,
            ready_callback=ready,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def _take(self, job_id: str) -> None:
        try:
            with self._claiming:
                self._claim = self._backend.jobs.claim(job_id, self._backend.settings.lease_seconds)
            if self._claim:
                attempt(self._backend, self._claim)
        finally:
            self._last_message = time.monotonic()
            self._claim = None

    def _check_in_and_sweep(self) -> None:
        idle = self._claim is None and time.monotonic() - self._last_message > SWEEP_SECONDS
        try:
            self._backend.workers.check_in(self._id, self._backend.settings.lease_seconds + SWEEP_SECONDS)
            sweep(self._backend, idle)
        except SQLAlchemyError as error:
            log.warning("The database is out of reach, or needs `riskmin migrate`: %s", error)

    def _leave(self) -> None:
        self._claiming.acquire()  # for good: nothing more is claimed
        if (claim := self._claim) and self._backend.jobs.hand_back(claim):
            log.info("Job %s is handed back", claim.job_id)
            self._backend.queue.publish(claim.job_id)
        self._backend.workers.check_out(self._id)
