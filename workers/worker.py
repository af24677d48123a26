"""A worker process. Celery trains on one thread and another sweeps; the main thread checks in, and stops."""

import gc
import logging
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from celery import bootsteps
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from riskmin.service.backend import Backend
from riskmin.service.jobs.attempt import attempt
from riskmin.service.jobs.sweeper import sweep
from riskmin.service.jobs.training import assist
from riskmin.service.queue import HELP_TASK, TRAIN_TASK, celery_app
from riskmin.service.settings import Settings
from riskmin.service.store.jobs import Claim
from riskmin.service.store.records import new_id
from riskmin.solvers import warm_up
from riskmin.solvers.compute import allocator, threads
from riskmin.workers import libraries
from riskmin.workers.compiling import Precompiler

log = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_IDLE_SECONDS = 2.0  # after a job, before compiling ahead
# Unlike the host name, this is the same in all of a host's containers.
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_MACHINE = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else platform.node()
# Workers divide their machine's cores, or those of a CPU quota that they are under together.
_CORES_ID = f"{_MACHINE}/{threads.QUOTA.group}" if threads.QUOTA else _MACHINE


class _BrokerLink(bootsteps.StartStopStep):
    """Celery starts its steps once it has connected, and stops them when the connection is lost."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    is_up = False  # a process has one worker

    def start(self, _: object) -> None:
        _BrokerLink.is_up = True

    def stop(self, _: object) -> None:
        _BrokerLink.is_up = False


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._backend = Backend(settings)
        self._id = new_id("worker")
        self._stopping = False
        self._claiming = threading.Lock()
        self._claim: Claim | None = None
        self._started = threading.Event()
        self._busy, self._last_message = False, 0.0
        self._precompiler = Precompiler()

    def run(self, supervised: bool) -> NoReturn:
        libraries.share_openmp()
        libraries.choose_gpu(self._backend.settings)
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop_signal, self._stop)
        if supervised:
            os.nice(10)  # the API shares these cores, and a prediction must not wait for a solver
            threading.Thread(target=self._stop_with_parent, daemon=True).start()
        others = [threading.Thread(target=work, daemon=True) for work in (self._consume, self._keep_sweeping)]
        for thread in others:
            thread.start()
        next_check_in = 0.0
        while not self._stopping and all(thread.is_alive() for thread in others):
            if self._started.is_set() and time.monotonic() >= next_check_in:
                with suppress(SQLAlchemyError):  # which the sweeper reports
                    self._check_in()
                next_check_in = time.monotonic() + SWEEP_SECONDS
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
        threads.use(settings.threads or threads.CORES)
        allocator.keep_freed_memory()
        warm_up.common()
        app = celery_app(settings)

        @app.task(name=TRAIN_TASK)
        def train(job_id: str) -> None:
            self._handle(lambda: self._take(job_id))

        @app.task(name=HELP_TASK)
        def help_with(job_id: str) -> None:
            self._handle(lambda: assist(self._backend, job_id, self._id))

        def ready(_: object) -> None:
            gc.freeze()  # a full collection of numba's objects would take longer than a small job
            log.info("Worker %s is ready", self._id)
            self._started.set()

        app.steps["consumer"].add(_BrokerLink)
        app.WorkController(
            hostname=self._id,
            pool_cls="solo",
            concurrency=1,
            ready_callback=ready,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def _handle(self, work: Callable[[], None]) -> None:
        self._busy = True
        self._precompiler.give_way()
        try:
            work()
        except SQLAlchemyError as error:
            log.warning("The database failed during a job: %s", error)
        finally:
            self._busy, self._last_message = False, time.monotonic()

    def _take(self, job_id: str) -> None:
        jobs, seconds = self._backend.jobs, self._backend.settings.lease_seconds
        with self._claiming:
            self._claim = claim = jobs.claim(job_id, seconds)
        if not claim:
            return
        try:
            attempt(self._backend, claim)
        except OperationalError:
            # An outage should not use up the job's attempts. If it lasts, the lease runs out.
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                time.sleep(_RETRY_SECONDS)
                with suppress(OperationalError):
                    jobs.retry_after_outage(claim)
                    break
            raise
        finally:
            self._claim = None

    def _check_in(self) -> None:
        workers, settings, busy = self._backend.workers, self._backend.settings, self._busy
        if not _BrokerLink.is_up:  # no job could reach this worker, so it must not count for /ready
            workers.check_out(self._id)
            return
        workers.check_in(self._id, settings.lease_seconds + SWEEP_SECONDS, _CORES_ID if busy else None)
        at_work = workers.count_alive(_CORES_ID)
        if at_work or self._busy or time.monotonic() - self._last_message < _IDLE_SECONDS:
            self._precompiler.give_way()
        else:
            self._precompiler.go_on()
        count = settings.threads or max(1, threads.CORES // max(1, at_work + (not busy)))
        if count != threads.count():
            log.info("Using %d threads", count)
            threads.use(count)

    def _keep_sweeping(self) -> None:
        """On a thread of its own, as a silent bucket or broker can hold it up."""
        self._started.wait()
        while True:
            is_free = _BrokerLink.is_up and not self._busy
            sweep(self._backend, idle=is_free and time.monotonic() - self._last_message > SWEEP_SECONDS)
            time.sleep(SWEEP_SECONDS)

    def _leave(self) -> None:
        self._precompiler.give_way()
        self._claiming.acquire()  # for good: nothing more is claimed
        if (claim := self._claim) and self._backend.jobs.hand_back(claim):
            log.info("Handed back", extra={"job_id": claim.job_id})
            self._backend.queue.publish(claim.job_id)
        self._backend.workers.check_out(self._id)
