"""Sharing a job's folds or classes with idle workers.

The job's own worker takes parts like any other, and takes back those whose helper falls silent. So it never
waits for a worker that may not come.
"""

import logging
import time
from collections.abc import Callable

from service.backend import Backend
from service.queue import HELP_TASK
from service.store.jobs import Claim
from service.store.parts import Batch
from solvers.budget import Cancelled
from solvers.matrix import Arrays
from solvers.sharing import Share, Work, alone

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02
_FOR_GOOD = 1e9  # seconds: the owner's parts last as long as its claim


def as_owner(backend: Backend, claim: Claim, lost: Callable[[], bool]) -> Share:
    def share(name: str, count: int, work: Work, in_time: Callable[[], bool]) -> list[Arrays]:
        helpers = min(backend.workers.count_alive(), count) - 1
        if helpers < 1:
            return alone(name, count, work, in_time)
        batch, results = Batch(claim, name), dict[int, Arrays]()
        backend.parts.post(batch, count)
        for _ in range(helpers):
            if not backend.queue.publish(claim.job_id, HELP_TASK):
                break
        while missing := [number for number in range(count) if number not in results]:
            if lost():
                raise Cancelled
            if (number := backend.parts.take(batch, None, _FOR_GOOD)) is not None:
                results[number] = work(number)
            elif found := backend.parts.results(batch, missing):
                results |= found
            elif in_time():
                time.sleep(_POLL_SECONDS)
            else:
                results[missing[0]] = work(missing[0])
        return [results[number] for number in range(count)]

    return share


def as_helper(backend: Backend, batch: Batch, worker: str) -> Share:
    """Does free parts, and then ends the fit that called it."""

    def share(name: str, count: int, work: Work, in_time: Callable[[], bool]) -> list[Arrays]:
        seconds = backend.settings.lease_seconds
        while name == batch.name and (number := backend.parts.take(batch, worker, seconds)) is not None:
            backend.parts.finish(batch, number, work(number))
            log.info(
                "Helped with %s: part %d of %d", name, number + 1, count, extra={"job_id": batch.claim.job_id}
            )
        raise Cancelled

    return share
