"""Whether a job is trained on a cluster, and what training needs of one. `service/cluster/` provides it."""

from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.errors import UserError
from riskmin.solvers.compute import threads
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.matrix import Cache, Matrix

# The model behind these is in docs/large-data.md.
_SECONDS_AN_ENTRY, _SCORES_AT_ONCE = 7e-10, 8
_SECONDS_OF_CALLS, _BYTES_A_SECOND = 0.03, 2e8
_LEAST_GAIN = 2.0  # since one machine has more solvers to choose from


class ClusterUnavailable(UserError):
    def __init__(self, fault: str) -> None:
        super().__init__("cluster_unavailable", f"The Dask cluster {fault}.")
        self.fault = fault

    def __reduce__(self) -> tuple[object, ...]:
        return ClusterUnavailable, (self.fault,)


class ClusterSession(Protocol):
    """One job's use of a cluster."""

    @property
    def threads(self) -> list[int]:
        """Of each worker."""

    def features(
        self,
        dataset_id: str,
        dataset: Dataset,
        preprocessor: Preprocessor,
        kept: np.ndarray | None = None,
        cache: Cache | None = None,
    ) -> tuple[Matrix, list[Notice]]:
        """Each worker encodes its own rows. Those that are not `kept` become zeros."""

    def description(self, dataset_id: str) -> dict[str, int]:
        """As `Model.cluster` shows it."""


class ClusterAccess(Protocol):
    """Each method raises `ClusterUnavailable` if there is no worker to be had."""

    def threads(self) -> list[int]:
        """Of each worker, lately."""

    def session(self, deadline: float = ...) -> AbstractContextManager[ClusterSession]:
        """Past the `deadline`, which is on the job's clock, it soon gives up on a silent cluster."""


def pass_seconds(size: Size, scores: int, threads_by_worker: list[int]) -> float:
    """Roughly, for one pass over the rows on a cluster."""
    moved = 2 * 8.0 * size.width * scores * len(threads_by_worker)
    return _work(size, scores) / sum(threads_by_worker) + _SECONDS_OF_CALLS + moved / _BYTES_A_SECOND


def is_quicker(size: Size, scores: int, threads_by_worker: list[int]) -> bool:
    return _LEAST_GAIN * pass_seconds(size, scores, threads_by_worker) < _work(size, scores) / threads.count()


def _work(size: Size, scores: int) -> float:
    """One thread's seconds."""
    return _SECONDS_AN_ENTRY * size.entries * (1.0 + scores / _SCORES_AT_ONCE)
