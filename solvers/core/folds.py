"""The rows that a fit learns from, and those that are held out to judge it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.core import cases, metrics, parting
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.matrix.arrays import Arrays, Features
from solvers.matrix.genotypes import Genotypes
from solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**22
_ASIDE, _LEAST_ASIDE = 0.1, 20  # a share of the rows, and a number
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
    held_groups: np.ndarray | None = None  # of the held-out rows, fold after fold, like the next
    held_times: np.ndarray | None = None

    def parts(self, held: HeldOut) -> list[parting.Part]:
        """If time ran out before some folds, it is not known which rows these are."""
        groups, times = (
            each if each is not None and len(each) == len(held.labels) else None for each in self[1:]
        )
        return parting.parts(held, groups) if times is None else parting.parts_in_time(times)


class HeldRows(NamedTuple):
    """Rows that had no part in a fit, nor in making its features."""

    features: Features | Matrix  # a matrix, if they may be in shards
    rows: np.ndarray | None  # of those features, if not all
    labels: np.ndarray
    weights: np.ndarray
    cases: np.ndarray
    # The same rows in every fold. Each fold's scores have a level of their own, but ranks among these do not.
    yardstick: Features | None = None

    @property
    def own_features(self) -> Features:
        assert not isinstance(self.features, Matrix)
        return self.features if self.rows is None else self.features[self.rows]

    def scored(self, model: Model) -> HeldOut:
        return pooled([self.to_pool(model)])

    def to_pool(self, model: Model) -> Arrays:
        marks = {} if self.yardstick is None else {"yardstick": model.scores(self.yardstick)[:, 0]}
        own = {"labels": self.labels, "weights": self.weights, "cases": self.cases}
        return {"scores": self._scores(model)} | own | marks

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
    parts = [np.zeros((0, model.score_count))]
    for block in threads.chunks(len(rows), 1 + _BLOCK_ENTRIES * features.shape[0] // (features.size + 1)):
        threads.check()
        parts.append(model.scores(features[rows[block]]))
    return np.vstack(parts)


class Fold(NamedTuple):
    training: TrainingSet  # in which the held cases have no weight
    held: HeldRows


# Another dataset's rows, or folds, each of which is made only where and when it is needed.
Validation = HeldRows | Sequence[Callable[[], Fold]]


def set_aside(
    labels: np.ndarray, weights: np.ndarray, random: np.random.Generator, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and those that say when to stop: evenly from each class, and never its first."""
    rows = random.permutation(np.flatnonzero(weights))
    if _ASIDE * len(rows) < _LEAST_ASIDE:
        return rows, rows[:0]
    rows = rows[np.argsort(labels[rows], kind="stable")]
    stride = max(round(1 / _ASIDE), len(rows) // most)
    aside = (np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])) % stride == stride - 1
    return rows[~aside], rows[aside]


def pooled(folds: Sequence[Arrays], is_ranked: bool = True) -> HeldOut:
    """Unless `is_ranked`, its ranks are left as scores, which cannot be compared between folds."""
    ranked = [{"ranks": _ranks(fold) if is_ranked else fold["scores"][:, 0]} | fold for fold in folds]
    return HeldOut(*(np.concatenate([fold[name] for fold in ranked]) for name in HeldOut._fields))


def _ranks(fold: Arrays) -> np.ndarray:
    scores = fold["scores"][:, 0]
    return metrics.ranks_among(scores, fold["yardstick"]) if "yardstick" in fold else scores
