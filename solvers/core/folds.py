"""The rows that a fit learns from, and those that are held out to judge it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.matrix.arrays import Arrays, Features
from solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**22


class TrainingSet(NamedTuple):
    features: Matrix
    labels: np.ndarray  # class codes from 0
    weights: np.ndarray  # a row of weight 0 counts as absent

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


class HeldRows(NamedTuple):
    """Rows that had no part in a fit, nor in making its features."""

    features: Features
    rows: np.ndarray  # of those features
    labels: np.ndarray
    weights: np.ndarray

    def scored(self, model: Model) -> HeldOut:
        """Some rows at a time, as they may not all fit in memory."""
        features = self.features
        blocks = threads.chunks(len(self.rows), 1 + _BLOCK_ENTRIES * features.shape[0] // (features.size + 1))
        scores = np.vstack([model.scores(features[self.rows[block]]) for block in blocks])
        return HeldOut(scores, self.labels, self.weights)


class Fold(NamedTuple):
    training: TrainingSet  # in which the held rows have weight 0
    held: HeldRows


# Another dataset's rows, or folds, each of which is made only where and when it is needed.
Validation = HeldRows | Sequence[Callable[[], Fold]]


def pooled(folds: Sequence[Arrays]) -> HeldOut:
    return HeldOut(*(np.concatenate([fold[name] for fold in folds]) for name in HeldOut._fields))
