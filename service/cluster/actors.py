"""The workers that hold a job's shards: calling them all, and replacing one that is lost.

A shard is a Dask actor. A call to one costs far less than a task, and a fit makes thousands.
"""

import asyncio
import pickle
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

from distributed import Client

from riskmin.service.cluster.shard import Shard, code_digest
from riskmin.service.training.planning.distribution import ClusterUnavailable
from riskmin.solvers.compute import clock, threads

_POLL_SECONDS = 0.1
_LISTING_SECONDS = 0.5
_WITHOUT_WORKERS_SECONDS = 30.0
_SILENT_SCHEDULER_SECONDS = 15.0
_SILENT_WORKER_SECONDS = 40.0  # Dask takes 30 to miss a machine that has died, whose shard can then move
_OVERDUE_SECONDS = 5.0  # in place of those three, once the job's time is up
_MOST_LOSSES = 3  # in one call, by one shard


class _Lost(Exception):
    """A worker, with the shard that it held."""


@dataclass(eq=False)
class Placement:
    """Where a shard is."""

    rows: slice
    worker: str
    actor: Any = None  # until it is first needed there
    payloads: set[int] = field(default_factory=set)  # the numbers of those that it has

    def move_to(self, worker: str) -> None:
        self.worker, self.actor, self.payloads = worker, None, set()


class Actors:
    def __init__(self, client: Client, deadline: float) -> None:
        self._client, self._deadline = client, deadline
        self._list_workers()
        self.threads = self._present  # by worker, at the start
        if not self.threads:
            raise ClusterUnavailable("has no workers")

    def ask(self, placements: list[Placement], call: Callable[[Placement], bytes]) -> list[Any]:
        """Each shard's answer to its call."""
        self._even_out(placements)
        answers: dict[Placement, Any] = {}
        for _ in range(_MOST_LOSSES):
            pending = {
                placement: self._begin(placement, call)
                for placement in placements
                if placement not in answers
            }
            for placement, future in pending.items():
                try:
                    answers[placement] = pickle.loads(self._result(placement, future))
                except _Lost:
                    self._replace(placement, placements)
            if failure := next((each for each in answers.values() if isinstance(each, Exception)), None):
                raise failure
            if len(answers) == len(placements):
                return [answers[placement] for placement in placements]
        raise ClusterUnavailable(
            "lost each worker that took one of the shards. They may have too little memory, or be out of "
            "this machine's reach"
        )

    def _begin(self, placement: Placement, call: Callable[[Placement], bytes]) -> Any:
        """The call's future, or None if the worker is lost."""
        try:
            placement.actor = placement.actor or self._new_actor(placement)
            return placement.actor.answer(call(placement))
        except (_Lost, RuntimeError):  # the second is Dask's word for it
            return None

    def _new_actor(self, placement: Placement) -> Any:
        """It travels as bytes, so that the scheduler need not have riskmin."""
        shard = pickle.dumps(Shard(code_digest()))
        return self._result(
            placement,
            self._client.submit(pickle.loads, shard, actor=True, pure=False, workers=[placement.worker]),
        )

    def _result(self, placement: Placement, future: Any) -> Any:
        """A call may take any time, as long as its worker still echoes."""
        if future is None or placement.worker not in self._workers():
            raise _Lost
        threads.check()
        call, echo, heard = self._started(future), None, time.monotonic()
        while not _ends(call):
            if placement.worker not in self._workers():
                raise _Lost
            if echo is None or echo.done():
                heard = time.monotonic() if echo and not echo.exception() else heard
                echo = self._started(self._client.rpc(placement.worker).echo())
            self._keep_waiting(
                heard, _SILENT_WORKER_SECONDS, f"has a worker that no longer answers, {placement.worker}"
            )
        try:
            return call.result()
        except (ImportError, AttributeError):
            raise ClusterUnavailable("has a worker on which riskmin is not installed") from None
        except Exception:  # a shard returns its own errors, so this one is of the way to it
            raise _Lost from None

    def _started(self, awaitable: Awaitable[Any]) -> futures.Future[Any]:
        """On Dask's own thread. Its blocking calls would wait for a frozen process for ever."""

        async def awaited() -> Any:
            return await awaitable

        loop: Any = self._client.loop  # Tornado's
        return asyncio.run_coroutine_threadsafe(awaited(), loop.asyncio_loop)

    def _keep_waiting(self, since: float, seconds: float, problem: str) -> None:
        """Go on waiting, unless the job is cancelled or the problem has lasted too long."""
        threads.check()
        if time.monotonic() - since > (seconds if clock.now() < self._deadline else _OVERDUE_SECONDS):
            raise ClusterUnavailable(problem)

    def _replace(self, lost: Placement, placements: list[Placement]) -> None:
        """By the worker that has least to do, once the scheduler has had time to miss the old one."""
        since = time.monotonic()
        time.sleep(_LISTING_SECONDS)
        while not (workers := self._workers()):
            self._keep_waiting(since, _WITHOUT_WORKERS_SECONDS, "lost all its workers during the fit")
            time.sleep(_POLL_SECONDS)
        loads = Counter(placement.worker for placement in placements if placement is not lost)
        lost.move_to(min(workers, key=lambda worker: (loads[worker] + 1) / workers[worker]))

    def _even_out(self, placements: list[Placement]) -> None:
        """A worker that has come since another was lost takes a shard from one that has two."""
        loads = Counter(placement.worker for placement in placements)
        crowded = next((placement for placement in placements if loads[placement.worker] > 1), None)
        if crowded and (idle := sorted(self._workers().keys() - loads.keys())):
            crowded.move_to(idle[0])

    def _workers(self) -> dict[str, int]:
        """With their threads, as of a moment ago."""
        if time.monotonic() - self._listed_at >= _LISTING_SECONDS:
            self._list_workers()
        return self._present

    def _list_workers(self) -> None:
        if self._client.status != "running":
            raise ClusterUnavailable("no longer answers")
        asked, listing = time.monotonic(), self._started(self._client.scheduler.ncores())
        while not _ends(listing):
            self._keep_waiting(asked, _SILENT_SCHEDULER_SECONDS, "no longer answers")
        try:
            self._present: dict[str, int] = dict(sorted(listing.result().items()))
        except (OSError, RuntimeError):
            raise ClusterUnavailable("no longer answers") from None
        self._listed_at = time.monotonic()


def _ends(call: futures.Future[Any]) -> bool:
    """Within a moment."""
    return bool(futures.wait([call], _POLL_SECONDS).done)
