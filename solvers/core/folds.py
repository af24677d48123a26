"""The rows that a fit learns from, and those that are held out to judge it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.core import cases, metrics
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.matrix.arrays import Arrays, Features
from solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**22
_MOST_COPIES, _MOST_COPIED_ENTRIES = 200_000, 20_000_000


class TrainingSet(NamedTuple):
    features: Matrix
    labels: np.ndarray  # class codes from 0
    weights: np.ndarray  # a row of weight 0 counts as absent
    counts: np.ndarray | None = None  # if rows stand for several cases: how many. They share the row's weight

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def cases(self) -> np.ndarray:
        return cases.of_rows(self.weights, self.counts)

    @property
    def shares(self) -> np.ndarray:
        """Of the weight, by class."""
        return np.bincount(self.labels, self.weights, self.classes) / self.weights.sum()

    def expanded(self) -> "TrainingSet":
        """With rows repeated by their counts, for a method that draws rows at random.

        Where that would make too many, a copy stands for several cases, and `counts` says how many.
        """
        if self.counts is None:
            return self
        features = self.features
        most = min(_MOST_COPIES, _MOST_COPIED_ENTRIES * features.height // (features.entries + 1))
        rows, counts = cases.copies(self.cases, max(most, 2 * features.height))
        copied = Matrix(features.values[rows], categories=features.categories)
        return TrainingSet(copied, self.labels[rows], self.weights[rows] / self.counts[rows] * counts, counts)


class Provenance(NamedTuple):
    """What calibration must know of the rows, and a fit need not."""

    class_weights: np.ndarray | None = None  # which the rows' weights include
    held_groups: np.ndarray | None = None  # of the held-out rows, fold after fold


class HeldRows(NamedTuple):
    """Rows that had no part in a fit, nor in making its features."""

    features: Features
    rows: np.ndarray  # of those features
    labels: np.ndarray
    weights: np.ndarray
    cases: np.ndarray
    # The same rows in every fold. Each fold's scores have a level of their own, but ranks among these do not.
    yardstick: Features | None = None

    def scored(self, model: Model) -> HeldOut:
        """Some rows at a time, as they may not all fit in memory."""
        features, parts = self.features, []
        size = 1 + _BLOCK_ENTRIES * features.shape[0] // (features.size + 1)
        for block in threads.chunks(len(self.rows), size):
            threads.check()
            parts.append(model.scores(features[self.rows[block]]))
        scores = np.vstack(parts)
        ranks = scores[:, 0]
        if self.yardstick is not None:
            ranks = metrics.ranks_among(ranks, model.scores(self.yardstick)[:, 0])
        return HeldOut(scores, self.labels, self.weights, self.cases, ranks)


class Fold(NamedTuple):
    training: TrainingSet  # in which the held cases have no weight
    held: HeldRows


# Another dataset's rows, or folds, each of which is made only where and when it is needed.
Validation = HeldRows | Sequence[Callable[[], Fold]]


def pooled(folds: Sequence[Arrays]) -> HeldOut:
    return HeldOut(*(np.concatenate([fold[name] for fold in folds]) for name in HeldOut._fields))
