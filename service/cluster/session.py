"""One job's use of the cluster. When its client closes, Dask drops all that the job had there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from distributed import Client

from riskmin.service.cluster import reading
from riskmin.service.cluster.actors import Actors
from riskmin.service.cluster.sharded_matrix import ShardedMatrix
from riskmin.service.cluster.shards import Shards
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.training.planning.distribution import ClusterUnavailable
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.matrix.matrix import Cache, Matrix

_CONNECT_SECONDS = 3


class Session:
    def __init__(self, actors: Actors, locate: Callable[[str], reading.Location]) -> None:
        self._actors, self._locate = actors, locate
        self._shards: dict[str, Shards] = {}

    @property
    def threads(self) -> list[int]:
        return list(self._actors.threads.values())

    def description(self, dataset_id: str) -> dict[str, int]:
        return {"workers": len(self.threads), "shards": len(self._shards[dataset_id].placements)}

    def features(
        self,
        dataset_id: str,
        dataset: Dataset,
        preprocessor: Preprocessor,
        kept: np.ndarray | None = None,
        cache: Cache | None = None,
    ) -> tuple[Matrix, list[Notice]]:
        if dataset_id not in self._shards:
            self._shards[dataset_id] = Shards(self._actors, dataset.rows)
        shards = self._shards[dataset_id]
        opened = shards.later(
            reading.opened,
            self._locate(dataset_id),
            shards.payload(lambda rows: rows),
            shards.payload(lambda _: preprocessor),
            None if kept is None else shards.placed(kept),
        )
        try:
            matrix = ShardedMatrix(shards, opened.features, cache)
        except OSError as error:
            raise ClusterUnavailable(
                f"has a worker that cannot use the storage or its own disk ({error.strerror})"
            ) from None
        return matrix, merged(chain.from_iterable(shards.now(attrgetter("warnings"), opened)))


class _Client(Client):
    def start(self, **options: Any) -> None:
        """Dask's own timeout leaves out the handshake, and a frozen scheduler's kernel still accepts."""
        try:
            super().start(callback_timeout=2 * _CONNECT_SECONDS, **options)
        except TimeoutError:
            self.close()
            raise


@contextmanager
def session(address: str, locate: Callable[[str], reading.Location], deadline: float) -> Iterator[Session]:
    try:
        client = _Client(address, timeout=_CONNECT_SECONDS, direct_to_workers=True)
    except (OSError, ValueError, TypeError, RuntimeError) as error:  # the last three are of TLS's settings
        raise ClusterUnavailable(f"does not answer ({error})") from None
    with client:
        yield Session(Actors(client, deadline), locate)
