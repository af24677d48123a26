"""A Dask process that is stopped, and not dead, keeps no job from ending."""

import math
import signal
import time
from contextlib import ExitStack

import pytest

from riskmin.service.cluster import actors, session
from riskmin.service.cluster.shards import Shards
from riskmin.service.training.planning.distribution import ClusterUnavailable
from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.core.run import Run
from tests.support.dask_cluster import dask_cluster
from tests.support.needs import needs


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("frozen")) as cluster:
        cluster.add_workers(1)
        yield cluster


@pytest.fixture
def freeze():
    """Until the test ends."""
    with ExitStack() as stack:

        def stop(process):
            stack.callback(process.send_signal, signal.SIGCONT)
            process.send_signal(signal.SIGSTOP)

        yield stop


@pytest.mark.parametrize("part", ["scheduler", "worker"])
@pytest.mark.parametrize("cause", ["cancel", "deadline", "silence"])
def test_during_a_fit(dask, freeze, monkeypatch, part, cause):
    """Only one limit is short. If that is not the one that holds, the job is cancelled after a minute."""
    needs("time")
    short = {"deadline": "_OVERDUE_SECONDS", "silence": f"_SILENT_{part.upper()}_SECONDS"}.get(cause)
    with session.session(dask.address, None, 0.0 if cause == "deadline" else math.inf) as opened:
        shards = Shards(opened._actors, 10)
        assert shards.now(abs, -1) == [1]
        freeze(dask.scheduler if part == "scheduler" else dask.workers[0])
        for name in ("_OVERDUE_SECONDS", "_SILENT_SCHEDULER_SECONDS", "_SILENT_WORKER_SECONDS"):
            monkeypatch.setattr(actors, name, 0.2 if name == short else math.inf)
        cancelled_at = time.monotonic() + (60 if short else 0.7)
        run = Run(cancelled=lambda: time.monotonic() > cancelled_at)
        with pytest.raises(ClusterUnavailable if short else Cancelled), threads.checked_by(run.check):
            while True:
                shards.now(abs, -1)


def test_at_a_jobs_start(dask, freeze, monkeypatch):
    monkeypatch.setattr(session, "_CONNECT_SECONDS", 0.3)
    freeze(dask.scheduler)
    with pytest.raises(ClusterUnavailable, match="does not answer"), session.session(dask.address, None, 0.0):
        pass
