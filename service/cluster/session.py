"""One job's use of the cluster. When its client closes, Dask drops all that the job had there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter

import dask
import numpy as np
from distributed import Client

from service.cluster import reading
from service.cluster.shard import code_digest
from service.cluster.sharded_matrix import ShardedMatrix
from service.cluster.shards import Shards
from service.data.dataset import Dataset
from service.data.features.encoder import Encoder
from service.training.distribution import ClusterUnavailable
from solvers.core.results import Notice
from solvers.matrix.matrix import Matrix, Shelf

_CONNECT_SECONDS = 3
_CONFIG = {
    "distributed.admin.large-graph-warning-threshold": "1 PB",  # weights are meant to be sent
    "distributed.diagnostics.computations.nframes": 0,  # or each task would carry its caller's source
}


class Session:
    def __init__(self, client: Client, locate: Callable[[str], reading.Location]) -> None:
        self._client, self._locate = client, locate
        self._threads: dict[str, int] = dict(sorted(client.nthreads().items()))
        self._shards: dict[str, Shards] = {}
        if not self._threads:
            raise ClusterUnavailable("has no workers")

    @property
    def threads(self) -> list[int]:
        return list(self._threads.values())

    def description(self, dataset_id: str) -> dict[str, int]:
        return {"workers": len(self._threads), "shards": len(self._shards[dataset_id].rows)}

    def features(
        self,
        dataset_id: str,
        dataset: Dataset,
        encoder: Encoder,
        kept: np.ndarray | None = None,
        shelf: Shelf | None = None,
    ) -> tuple[Matrix, list[Notice]]:
        if dataset_id not in self._shards:
            self._shards[dataset_id] = self._checked(Shards(self._client, self._threads, dataset.rows))
        shards = self._shards[dataset_id]
        own = (
            shards.parcel(shards.rows),
            shards.common(encoder),
            None if kept is None else shards.placed(kept),
        )
        opened = shards.later(reading.opened, self._locate(dataset_id), *own)
        try:
            matrix = ShardedMatrix(shards, opened.features, shelf)
        except OSError as error:
            raise ClusterUnavailable(
                f"has a worker that cannot use the storage or its own disk ({error.strerror})"
            ) from None
        firsts: dict[tuple[str, str | None], Notice] = {}
        for warnings in shards.now(attrgetter("warnings"), opened):
            for each in warnings:
                firsts.setdefault((each.code, each.about), each)
        return matrix, list(firsts.values())

    def _checked(self, shards: Shards) -> Shards:
        try:
            is_same = set(shards.now(code_digest)) == {code_digest()}
        except (ImportError, AttributeError):
            is_same = False
        if not is_same:
            raise ClusterUnavailable("has a worker without riskmin, or with another release of it")
        return shards


@contextmanager
def session(address: str, locate: Callable[[str], reading.Location]) -> Iterator[Session]:
    with dask.config.set(_CONFIG):
        try:
            client = Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, TypeError) as error:
            raise ClusterUnavailable(f"does not answer ({type(error).__name__}: {error})") from None
        with client:
            yield Session(client, locate)
