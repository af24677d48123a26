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
from riskmin.service.training.distribution import ClusterUnavailable
from riskmin.solvers.compute import clock, threads

_POLL_SECONDS = 0.1
_ROLL_CALL_SECONDS = 0.5
_WITHOUT_WORKERS_SECONDS = 30.0
_SILENT_SCHEDULER_SECONDS = 15.0
_SILENT_WORKER_SECONDS = 40.0  # Dask takes 30 to miss a machine that has died, whose shard can then move
_OVERDUE_SECONDS = 5.0  # in place of those three, once the job's time is up
_MOST_LOSSES = 3  # in one call, by one shard


class _Lost(Exception):
    """A worker, with the shard that it held."""


@dataclass(eq=False)
class Seat:
    """Where a shard is."""

    rows: slice
    worker: str
    actor: Any = None  # until it is first needed there
    parcels: set[int] = field(default_factory=set)  # the numbers of those that it has

    def move_to(self, worker: str) -> None:
        self.worker, self.actor, self.parcels = worker, None, set()


class Team:
    def __init__(self, client: Client, deadline: float) -> None:
        self._client, self._deadline = client, deadline
        self._call_the_roll()
        self.threads = self._present  # by worker, at the start
        if not self.threads:
            raise ClusterUnavailable("has no workers")

    def ask(self, seats: list[Seat], call: Callable[[Seat], bytes]) -> list[Any]:
        """Each shard's answer to its call."""
        self._even_out(seats)
        answers: dict[Seat, Any] = {}
        for _ in range(_MOST_LOSSES):
            pending = {seat: self._begin(seat, call) for seat in seats if seat not in answers}
            for seat, future in pending.items():
                try:
                    answers[seat] = pickle.loads(self._result(seat, future))
                except _Lost:
                    self._replace(seat, seats)
            if failure := next((each for each in answers.values() if isinstance(each, Exception)), None):
                raise failure
            if len(answers) == len(seats):
                return [answers[seat] for seat in seats]
        raise ClusterUnavailable(
            "lost each worker that took one of the shards. They may have too little memory, or be out of "
            "this machine's reach"
        )

    def _begin(self, seat: Seat, call: Callable[[Seat], bytes]) -> Any:
        """The call's future, or None if the worker is lost."""
        try:
            seat.actor = seat.actor or self._new_actor(seat)
            return seat.actor.answer(call(seat))
        except (_Lost, RuntimeError):  # the second is Dask's word for it
            return None

    def _new_actor(self, seat: Seat) -> Any:
        """It travels as bytes, so that the scheduler need not have riskmin."""
        shard = pickle.dumps(Shard(code_digest()))
        return self._result(
            seat, self._client.submit(pickle.loads, shard, actor=True, pure=False, workers=[seat.worker])
        )

    def _result(self, seat: Seat, future: Any) -> Any:
        """A call may take any time, as long as its worker still echoes."""
        if future is None or seat.worker not in self._workers():
            raise _Lost
        threads.check()
        call, echo, heard = self._started(future), None, time.monotonic()
        while not _ends(call):
            if seat.worker not in self._workers():
                raise _Lost
            if echo is None or echo.done():
                heard = time.monotonic() if echo and not echo.exception() else heard
                echo = self._started(self._client.rpc(seat.worker).echo())
            self._bear(heard, _SILENT_WORKER_SECONDS, f"has a worker that no longer answers, {seat.worker}")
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

    def _bear(self, since: float, seconds: float, fault: str) -> None:
        """Go on waiting, unless the job is cancelled or the fault has lasted too long."""
        threads.check()
        if time.monotonic() - since > (seconds if clock.now() < self._deadline else _OVERDUE_SECONDS):
            raise ClusterUnavailable(fault)

    def _replace(self, lost: Seat, seats: list[Seat]) -> None:
        """By the worker that has least to do, once the scheduler has had time to miss the old one."""
        since = time.monotonic()
        time.sleep(_ROLL_CALL_SECONDS)
        while not (workers := self._workers()):
            self._bear(since, _WITHOUT_WORKERS_SECONDS, "lost all its workers during the fit")
            time.sleep(_POLL_SECONDS)
        loads = Counter(seat.worker for seat in seats if seat is not lost)
        lost.move_to(min(workers, key=lambda worker: (loads[worker] + 1) / workers[worker]))

    def _even_out(self, seats: list[Seat]) -> None:
        """A worker that has come since another was lost takes a shard from one that has two."""
        loads = Counter(seat.worker for seat in seats)
        crowded = next((seat for seat in seats if loads[seat.worker] > 1), None)
        if crowded and (idle := sorted(self._workers().keys() - loads.keys())):
            crowded.move_to(idle[0])

    def _workers(self) -> dict[str, int]:
        """With their threads, as of a moment ago."""
        if time.monotonic() - self._called_at >= _ROLL_CALL_SECONDS:
            self._call_the_roll()
        return self._present

    def _call_the_roll(self) -> None:
        if self._client.status != "running":
            raise ClusterUnavailable("no longer answers")
        asked, roll = time.monotonic(), self._started(self._client.scheduler.ncores())
        while not _ends(roll):
            self._bear(asked, _SILENT_SCHEDULER_SECONDS, "no longer answers")
        try:
            self._present: dict[str, int] = dict(sorted(roll.result().items()))
        except (OSError, RuntimeError):
            raise ClusterUnavailable("no longer answers") from None
        self._called_at = time.monotonic()


def _ends(call: futures.Future[Any]) -> bool:
    """Within a moment."""
    return bool(futures.wait([call], _POLL_SECONDS).done)
