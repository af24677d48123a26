"""Handing a job's folds, subproblems or candidates out to idle workers, which are then its helpers.

The job's own worker does every step that no helper holds, and so never waits for a worker that may not come.
Where there are very many tasks, neighbours form a chunk, which is handed out as one. Steps are numbered
round by round: step `turn * len(chunks) + chunk` stands for one chunk's results in one round.
"""

import json
import logging
import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, product

from riskmin.service.backend import Backend
from riskmin.service.queue import HELP_TASK
from riskmin.service.store.jobs import Claim
from riskmin.service.store.tasks import Batch
from riskmin.solvers.compute import threads
from riskmin.solvers.core.run import Dispatch, Rounds, Run, Work, WorkKey, alone
from riskmin.solvers.matrix.arrays import Arrays

log = logging.getLogger(__name__)

_MOST_CHUNKS = 256  # each costs a few queries, and a query lists up to all of them
_POLL_SECONDS = 0.01
_FOR_GOOD = 1e9  # seconds: the owner's steps last as long as its claim


def as_owner(backend: Backend, claim: Claim) -> Dispatch:
    def dispatch(work: Work, run: Run) -> Rounds:
        helpers = min(backend.workers.count_alive() - 1, work.tasks - (work.rounds == 1))
        return _hand_out(work, run, backend, claim, helpers) if helpers > 0 else alone(work, run)

    return dispatch


def _hand_out(work: Work, run: Run, backend: Backend, claim: Claim, helpers: int) -> Rounds:
    chunks, batch = _chunks(work), Batch(claim, json.dumps(work.key))
    count = len(chunks)
    steps = range(work.rounds * count)
    backend.tasks.post(batch, steps)
    for _ in range(helpers):
        if not backend.queue.publish(claim.job_id, HELP_TASK):
            break
    own = {at: zip(steps[at::count], _begin(work, chunk), strict=False) for at, chunk in enumerate(chunks)}

    def do(step: int) -> Sequence[Arrays]:
        """After any earlier steps of this chunk that a helper did. Its last step frees it."""
        rounds = own.pop(step % count) if step in steps[-count:] else own[step % count]
        return next(results for done, results in rounds if done == step)

    def gather(wanted: range) -> list[Arrays]:
        gathered: dict[int, Sequence[Arrays]] = {}
        while missing := [step for step in wanted if step not in gathered]:
            run.check()
            if found := backend.tasks.results(batch, missing):
                pass
            elif (step := backend.tasks.take(batch, missing, None, _FOR_GOOD)) is not None:
                found = {step: do(step)}
            elif run.in_time():
                time.sleep(_POLL_SECONDS)
            else:
                found = {missing[0]: do(missing[0])}
            gathered |= found
            for step, results in found.items():
                for task, result in zip(chunks[step % count], results, strict=True):
                    work.on_result(task, result)
        backend.tasks.drop(batch, wanted)
        return [result for step in wanted for result in gathered[step]]

    try:
        for first in steps[::count]:
            yield gather(range(first, first + count))
    finally:
        backend.tasks.drop(batch, steps)  # which stops the helpers


def key_of(batch: Batch) -> WorkKey:
    return WorkKey(*json.loads(batch.name))


def help_with(work: Work, backend: Backend, batch: Batch, worker: str) -> None:
    """Do those of its tasks that are free."""
    chunks, seconds = _chunks(work), backend.settings.lease_seconds
    count = len(chunks)
    end = work.rounds * count
    # Holding a chunk's last step keeps other helpers off it. A round waits for all chunks, so where there
    # are several rounds, a helper takes its whole share at once.
    free = iter(partial(backend.tasks.take, batch, range(end - count, end), worker, seconds), None)
    share = 1 if work.rounds == 1 else math.ceil(count / max(2, backend.workers.count_alive()))
    while own := {step % count: _begin(work, chunks[step % count]) for step in islice(free, share)}:
        for first, (at, rounds) in product(range(0, end, count), own.items()):
            # A helper that comes late must catch up before the owner has reason to wait for it.
            if backend.tasks.finish(batch, first + at, worker, next(rounds)):
                backend.tasks.hold(batch, range(first + at, end, count), worker, seconds)
                where = f"{work.key.kind}: task {at + 1} of {count}, round {first // count + 1}"
                log.info("Helped with %s", where, extra={"job_id": batch.claim.job_id})


def _chunks(work: Work) -> list[range]:
    return [
        range(work.tasks)[own] for own in threads.chunks(work.tasks, math.ceil(work.tasks / _MOST_CHUNKS))
    ]


def _begin(work: Work, chunk: range) -> Iterator[Sequence[Arrays]]:
    """Each round's results. Nothing is begun until the first is asked for."""
    yield from zip(*map(work.begin, chunk), strict=True)
