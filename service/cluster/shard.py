"""A shard in a Dask worker: it answers the job's calls, and keeps the values that the job still holds."""

import hashlib
import logging
import pickle
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from distributed import Worker, get_worker

from riskmin.service.cluster import tls  # noqa: F401  (in the job's process and in each Dask worker)
from riskmin.service.cluster.recipes import Recipe, value_of
from riskmin.service.errors import UserError
from riskmin.service.training.planning.distribution import ClusterUnavailable
from riskmin.solvers.compute import allocator, threads
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.matrix.arrays import release
from riskmin.solvers.matrix.matrix import Matrix

log = logging.getLogger(__name__)

_MOST_RESIDENT = 0.4  # of a worker's memory limit. From 0.6 on, Dask takes measures of its own


class Call(NamedTuple):
    recipe: Recipe
    payloads: dict[int, Any]  # those that the shard does not have yet
    kept: set[int]  # the numbers of the values that will be wanted again


class Shard:
    def __init__(self, digest_of_job: str) -> None:
        self._digest_of_job = digest_of_job
        self._known: dict[int, Any] = {}

    def answer(self, pickled_call: bytes) -> bytes:
        """The result, or else the exception. Dask runs a worker's actors one call at a time."""
        try:
            if self._digest_of_job != code_digest():
                raise ClusterUnavailable("has a worker with another release of riskmin")
            return pickle.dumps(self._follow(pickle.loads(pickled_call)))
        except Exception as error:
            if not isinstance(error, UserError | Cancelled):
                log.exception("A shard failed")
            return pickle.dumps(error)

    def _follow(self, call: Call) -> Any:
        worker = get_worker()
        threads.use(min(worker.state.nthreads, threads.CORES))
        allocator.keep_freed_memory()
        self._known |= call.payloads
        with threads.checked_by(partial(self._check, worker)):
            result = value_of(call.recipe, self._known)
        self._known = {number: value for number, value in self._known.items() if number in call.kept}
        return result

    def _check(self, worker: Worker) -> None:
        if self not in list(worker.state.actors.values()):  # the job has ended
            raise Cancelled
        # Dask counts the mapped pages of files as a worker's own memory, and would kill it for them.
        limit = worker.memory_manager.memory_limit
        if limit and psutil.Process().memory_info().rss > _MOST_RESIDENT * limit:
            for value in list(self._known.values()):
                if isinstance(value, Matrix):
                    release(value.values)


@cache
def code_digest() -> str:
    """Of all that a shard runs. With other code than the job's, its sums might not be the ones meant."""
    root = Path(__file__).parents[2]
    folders = "solvers", "service/data", "service/cluster"
    paths = sorted(path for folder in folders for path in (root / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
