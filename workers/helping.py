"""Handing a job's folds, subproblems or candidates out to idle workers, which are then its helpers.

The job's own worker does every step that no helper holds, and so never waits for a worker that may not come.
Steps are numbered round by round: step `turn * work.parts + part` is one part's result in one round.
Where there are very many parts, neighbours are first bundled, and each bundle is handed out as one part.
"""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice, product

from riskmin.service.backend import Backend
from riskmin.service.queue import HELP_TASK
from riskmin.service.store.jobs import Claim
from riskmin.service.store.parts import Batch
from riskmin.solvers.compute.threads import chunks
from riskmin.solvers.core.run import Dispatch, Rounds, Run, Task, Work, alone
from riskmin.solvers.matrix.arrays import Arrays

log = logging.getLogger(__name__)

_MOST_PARTS = 256  # each costs a few queries, and a query lists up to all of them
_POLL_SECONDS = 0.01
_FOR_GOOD = 1e9  # seconds: the owner's steps last as long as its claim


def as_owner(backend: Backend, claim: Claim) -> Dispatch:
    def dispatch(work: Work, run: Run) -> Rounds:
        helpers = min(backend.workers.count_alive() - 1, work.parts - (work.rounds == 1))
        if helpers < 1:
            yield from alone(work, run)
            return
        with closing(hand_out(_bundled(work), run, helpers)) as rounds:
            for bundles in rounds:
                results = _unbundled(bundles)
                yield [results[part] for part in range(work.parts)]

    def hand_out(work: Work, run: Run, helpers: int) -> Rounds:
        batch, steps = Batch(claim, json.dumps(work.task)), range(work.rounds * work.parts)
        backend.parts.post(batch, steps)
        for _ in range(helpers):
            if not backend.queue.publish(claim.job_id, HELP_TASK):
                break
        own = {at: zip(steps[at :: work.parts], work.begin(at), strict=False) for at in range(work.parts)}

        def do(step: int) -> Arrays:
            """After any earlier steps of this part that a helper did. Its last step frees it."""
            results = own.pop(step % work.parts) if step in steps[-work.parts :] else own[step % work.parts]
            return next(result for done, result in results if done == step)

        def gather(wanted: range) -> list[Arrays]:
            results: dict[int, Arrays] = {}
            while missing := [step for step in wanted if step not in results]:
                run.check()
                if found := backend.parts.results(batch, missing):
                    pass
                elif (step := backend.parts.take(batch, missing, None, _FOR_GOOD)) is not None:
                    found = {step: do(step)}
                elif run.in_time():
                    time.sleep(_POLL_SECONDS)
                else:
                    found = {missing[0]: do(missing[0])}
                for step, result in found.items():
                    results[step] = result
                    work.on_result(step % work.parts, result)
            backend.parts.drop(batch, wanted)
            return [results[step] for step in wanted]

        try:
            for first in steps[:: work.parts]:
                yield gather(range(first, first + work.parts))
        finally:
            backend.parts.drop(batch, steps)  # which stops the helpers

    return dispatch


def task_of(batch: Batch) -> Task:
    return Task(*json.loads(batch.name))


def help_with(work: Work, backend: Backend, batch: Batch, worker: str) -> None:
    """Do those of its parts that are free."""
    work, seconds = _bundled(work), backend.settings.lease_seconds
    end = work.rounds * work.parts
    # Holding a part's last step keeps other helpers off it. A round waits for all parts, so where there are
    # several rounds, a helper takes all its parts at once.
    free = iter(partial(backend.parts.take, batch, range(end - work.parts, end), worker, seconds), None)
    count = 1 if work.rounds == 1 else math.ceil(work.parts / max(2, backend.workers.count_alive()))
    while own := {step % work.parts: work.begin(step % work.parts) for step in islice(free, count)}:
        for first, (part, results) in product(range(0, end, work.parts), own.items()):
            # A helper that comes late must catch up before the owner has reason to wait for it.
            if backend.parts.finish(batch, first + part, worker, next(results)):
                backend.parts.hold(batch, range(first + part, end, work.parts), worker, seconds)
                log.info(
                    "Helped with %s: part %d of %d, round %d",
                    *(work.task.kind, part + 1, work.parts, first // work.parts + 1),
                    extra={"job_id": batch.claim.job_id},
                )


def _bundled(work: Work) -> Work:
    """The same work in at most _MOST_PARTS parts. An array's name begins with its own part's number."""
    bundles = [range(work.parts)[own] for own in chunks(work.parts, math.ceil(work.parts / _MOST_PARTS))]

    def begin(bundle: int) -> Iterator[Arrays]:
        members = {part: work.begin(part) for part in bundles[bundle]}
        for _ in range(work.rounds):
            yield {
                f"{part}/{name}": array
                for part, results in members.items()
                for name, array in next(results).items()
            }

    def on_result(bundle: int, result: Arrays) -> None:
        unbundled = _unbundled([result])
        for part in bundles[bundle]:
            work.on_result(part, unbundled[part])

    return work._replace(parts=len(bundles), begin=begin, on_result=on_result)


def _unbundled(bundles: list[Arrays]) -> defaultdict[int, Arrays]:
    results = defaultdict[int, Arrays](dict)
    for bundle in bundles:
        for key, array in bundle.items():
            part, _, name = key.partition("/")
            results[int(part)][name] = array
    return results
