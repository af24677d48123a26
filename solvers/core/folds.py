"""The rows that a fit learns from, and those that are held out to judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases, metrics, tagging
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import SHUFFLE, Split
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.genotypes import Genotypes
from riskmin.solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**22
_MOST_COPIES, _MOST_COPIED_ENTRIES = 200_000, 20_000_000


class Factor(NamedTuple):
    """A category, as one feature for each level."""

    features: np.ndarray  # of the levels that some row has
    reference: int  # one of them
    value: float | None  # what they add up to in every row. None if some rows have no level


class TrainingSet(NamedTuple):
    features: Matrix
    labels: np.ndarray  # class codes from 0, or tags: see tagging.py
    weights: np.ndarray  # a row of weight 0 counts as absent
    counts: np.ndarray | None = None  # if rows stand for several cases: how many. They share the row's weight
    split: Split = SHUFFLE
    class_weights: np.ndarray | None = None  # which the rows' weights include
    factors: Sequence[Factor] | None = None  # only where the weights are to be read, without a penalty

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1 if self.labels.ndim == 1 else self.labels.shape[1]

    @property
    def cases(self) -> np.ndarray:
        return cases.of_rows(self.weights, self.counts)

    @property
    def shares(self) -> np.ndarray:
        """Of the weight, by class."""
        return tagging.totals(self.labels, self.weights, self.classes) / self.weights.sum()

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
        weights = self.weights[rows] / self.counts[rows] * counts
        return TrainingSet(copied, self.labels[rows], weights, counts, self.split[rows], self.class_weights)


class HeldRows(NamedTuple):
    """Rows that had no part in a fit, nor in making its features."""

    features: Features | Matrix  # a matrix, if they may be in shards
    rows: np.ndarray | None  # of those features, if not all
    labels: np.ndarray
    weights: np.ndarray
    cases: np.ndarray
    # The same rows in every fold. Each fold's scores have a level of their own, but ranks among these do not.
    reference_rows: Features | None = None
    split: Split = SHUFFLE  # of these rows

    @property
    def own_features(self) -> Features:
        assert not isinstance(self.features, Matrix)
        return self.features if self.rows is None else self.features[self.rows]

    def scored(self, model: Model) -> HeldOut:
        return pooled([self.to_pool(model)])

    def to_pool(self, model: Model) -> Arrays:
        return self.with_scores(
            self._scores(model), None if self.reference_rows is None else model.scores(self.reference_rows)
        )

    def with_scores(self, scores: np.ndarray, of_reference_rows: np.ndarray | None) -> Arrays:
        own = {"scores": scores, "labels": self.labels, "weights": self.weights, "cases": self.cases}
        return (
            own
            | self.split.to_arrays()
            | ({} if of_reference_rows is None else {"reference_scores": of_reference_rows[:, 0]})
        )

    def _scores(self, model: Model) -> np.ndarray:
        features, rows = self.features, self.rows
        if not isinstance(features, Matrix):
            return model.scores(features) if rows is None else _scores_in_blocks(model, features, rows)
        assert rows is not None
        is_held = np.bincount(rows, minlength=features.height) > 0
        scores = features.by_shard(_scores_of_shard, model, features, features.placed(is_held))
        return np.vstack(scores)[is_held.cumsum()[rows] - 1]


def _scores_of_shard(model: Model, shard: Matrix, is_held: np.ndarray) -> np.ndarray:
    return _scores_in_blocks(model, shard.values, np.flatnonzero(is_held))


def _scores_in_blocks(model: Model, features: Features, rows: np.ndarray) -> np.ndarray:
    """A copy of all the rows may not fit in memory."""
    if isinstance(features, Genotypes):  # they are never copied, and each block would cost a whole pass
        return model.scores(features[rows])
    scores = [np.zeros((0, model.score_count))]
    for block in threads.chunks(len(rows), 1 + _BLOCK_ENTRIES * features.shape[0] // (features.size + 1)):
        threads.check()
        scores.append(model.scores(features[rows[block]]))
    return np.vstack(scores)


class Fold(NamedTuple):
    training: TrainingSet  # in which the held cases have no weight
    held: HeldRows


@dataclass(frozen=True)
class Validation:
    """A holdout is one fold. Each is made only where and when it is needed."""

    folds: Sequence[Callable[[], Fold]] = ()
    other: HeldRows | None = None  # rows from outside the training set, which judge the model itself

    def __len__(self) -> int:
        return len(self.folds) + (self.other is not None)


def pooled(folds: Sequence[Arrays], is_ranked: bool = True) -> HeldOut:
    """Unless `is_ranked`, its ranks are left as scores, which cannot be compared between folds."""
    ranked = [{"ranks": _ranks(fold) if is_ranked else fold["scores"][:, 0]} | fold for fold in folds]
    scores, labels, weights, cases, ranks = (
        np.concatenate([fold[name] for fold in ranked]) for name in HeldOut._fields[:-1]
    )
    return HeldOut(scores, labels, weights, cases, ranks, Split.joined(folds))


def _ranks(fold: Arrays) -> np.ndarray:
    scores = fold["scores"][:, 0]
    return metrics.ranks_among(scores, fold["reference_scores"]) if "reference_scores" in fold else scores
