"""A shard in a Dask worker: it answers the job's calls, and keeps the values that the job still holds."""

import hashlib
import pickle
import threading
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from distributed import get_worker

from service.cluster.recipes import Recipe, value_of
from service.data import storage
from solvers.compute import allocator, threads
from solvers.matrix.matrix import Matrix

_MOST_RESIDENT = 0.4  # of a worker's memory limit. From 0.6 on, Dask takes measures of its own


class Call(NamedTuple):
    recipe: Recipe
    kept: set[int]  # the numbers of the values that will be wanted again


class Shard:
    def __init__(self) -> None:
        self._known: dict[int, Any] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """On another worker it begins empty, and makes its values again from their recipes."""
        return Shard, ()

    def __call__(self, pickled_call: bytes, parcels: dict[int, Any]) -> tuple[str, Any]:
        """The worker's address, and the result."""
        worker, (recipe, kept) = get_worker(), pickle.loads(pickled_call)
        threads.use(min(worker.state.nthreads, threads.CORES))
        allocator.keep_freed_memory()
        limit = worker.memory_manager.memory_limit
        with self._lock, threads.checked_by(lambda: self._release_pages(limit)):
            self._known |= parcels
            result = value_of(recipe, self._known)
            self._known = {number: value for number, value in self._known.items() if number in kept}
        return worker.address, result

    def _release_pages(self, limit: int | None) -> None:
        """Dask counts the mapped pages of files as a worker's own memory, and would kill it for them."""
        if limit and psutil.Process().memory_info().rss > _MOST_RESIDENT * limit:
            for value in list(self._known.values()):
                if isinstance(value, Matrix):
                    storage.release(value.values)


@cache
def code_digest() -> str:
    """Of all that a shard runs. With other code than the job's, its sums might not be the ones meant."""
    root = Path(__file__).parents[2]
    folders = "solvers", "service/data", "service/cluster"
    paths = sorted(path for folder in folders for path in (root / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
