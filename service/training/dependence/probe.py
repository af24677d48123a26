"""A quick model of a sample of the rows, which shows whether neighbours give each other's labels away.

It is kernel ridge regression on the classes. It has no part in the model that the job trains.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset
from riskmin.service.data.datasets.roles import Roles, feature_columns
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.matrix import is_mostly_empty
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.split import Split
from riskmin.solvers.matrix.arrays import dense

BEYOND_CHANCE = 4.0  # standard errors
_LEAST_ROWS, _SHARE, _MOST_ROWS = 300, 0.008, 1200
_MOST_COLUMNS = 1024  # of dense rows
_FOLDS = 3
_WORSE, _LEAST_LOSS = 3.0, 0.1  # in standard errors, and as a share of the loss


class BothWays(NamedTuple):
    """The quick model's error rate, under a plain shuffle and under a split."""

    shuffled: float
    apart: float
    differ: bool  # beyond chance


def sample_size(rows: int) -> int:
    return min(_LEAST_ROWS + int(_SHARE * rows), _MOST_ROWS)


def whole_units(units: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A sample of the present rows that keeps small units whole, and has enough of the large ones."""
    random, most = np.random.default_rng(0), sample_size(len(present))
    rows = random.permutation(present)
    own = np.unique(units[rows], return_inverse=True)[1]
    own = random.permutation(own.max() + 1)[own]
    order = np.argsort(own, kind="stable")
    places = np.arange(len(rows)) - np.searchsorted(own[order], own[order])
    return rows[order][places < max(most // (own.max() + 1), most // 30)][:most]


def clustering(values: np.ndarray, clusters: np.ndarray, groups: np.ndarray | None) -> float:
    """By how many standard errors rows of one cluster are more alike than others. `values` are centred.

    A cluster's rows of one group count as one row.
    """
    groups = np.arange(len(values)) if groups is None else groups
    order = np.lexsort((groups, clusters))
    begins = np.r_[True, np.diff(clusters[order]) != 0]
    cells = np.flatnonzero(begins | np.r_[True, np.diff(groups[order]) != 0])
    own, starts = np.add.reduceat(values[order], cells), np.flatnonzero(begins[cells])
    sums, squares, fourths = (np.add.reduceat(each, starts) for each in (own, own**2, (own**2) ** 2))
    return float(np.sum(sums**2 - squares) / np.sqrt(max(2 * np.sum(squares**2 - fourths), 1e-300)))


class Probe:
    def __init__(self, features: np.ndarray | None, gram: np.ndarray | None, labels: np.ndarray) -> None:
        """The features if they are few, and else their products."""
        self.features, self._gram = features, gram
        self.labels = np.unique(labels, return_inverse=True)[1]
        self._targets = np.eye(self.labels.max() + 1)[self.labels]

    @classmethod
    def of(cls, dataset: Dataset, roles: Roles, labels: np.ndarray, rows: np.ndarray) -> "Probe | None":
        """None if these rows have no features, or one label."""
        if isinstance(dataset, GenotypeDataset) or np.ptp(labels[rows]) == 0:
            return None
        if isinstance(dataset, TableDataset) and not feature_columns(dataset, roles):
            return None
        wanted = Preparation(
            "standard" if dataset.kind == "table" else "none", narrows=is_mostly_empty(dataset)
        )
        try:
            features = Preprocessor.learn(dataset, roles, None, wanted, rows).encode(dataset, rows)[0]
        except InvalidInput:
            return None
        if not isinstance(features, np.ndarray) and features.shape[1] > _MOST_COLUMNS:
            features = features.astype(np.float64) / (abs(features).max() or 1.0)
            gram = (features @ features.T).toarray()
            return cls(None, gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean(), labels[rows])
        features = dense(features[:, :: 1 + features.shape[1] // (_MOST_COLUMNS + 1)], np.float64)
        features = features / np.maximum(np.abs(features).max(axis=0), 1e-300)  # so that no square overflows
        features -= features.mean(axis=0)
        low, high = features.min(axis=0), features.max(axis=0)
        is_flag = ((features == low) | (features == high)).all(
            axis=0
        )  # a rare level must not outweigh others
        features /= np.maximum(np.where(is_flag, high - low, features.std(axis=0)), 1e-9)
        return cls(features.clip(-4.0, 4.0), None, labels[rows])

    @cached_property
    def gram(self) -> np.ndarray:
        """With a mean of 1 on its diagonal."""
        gram = self._gram if self.features is None else self.features @ self.features.T
        assert gram is not None
        return (gram / (gram.diagonal().mean() or 1.0)).astype(np.float32)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Of a linear model, by row and class. Two classes need one column."""
        targets = (self._targets - self._targets.mean(axis=0))[:, 1 * (self._targets.shape[1] == 2) :]
        if self.features is None or self.features.shape[1] > len(targets):
            return linalg.solve(self.gram + np.eye(len(targets)), targets, assume_a="pos")
        products = self.features.T @ self.features
        products += (products.trace() / len(targets) or 1.0) * np.eye(len(products))
        return targets - self.features @ linalg.solve(products, self.features.T @ targets, assume_a="pos")

    def by_class(self, values: np.ndarray) -> np.ndarray:
        """Less the mean of each row's class."""
        return values - (self._targets.T @ values / self._targets.sum(axis=0)[:, None])[self.labels]

    def shows(self, split: Split, sees_units: bool = False) -> bool:
        """Whether a shuffle flatters it, beyond chance."""
        figures = self.both_ways(split, sees_units=sees_units)
        return bool(figures and figures.differ)

    def both_ways(self, split: Split, is_linear: bool = False, sees_units: bool = False) -> BothWays | None:
        """`split` is of the sample. The shuffle has folds of the same sizes. None if there are none."""
        count, random = len(self.labels), np.random.default_rng(0)
        kernel = self._kernel(is_linear)
        if sees_units and split.units is not None:
            kernel += np.float32(4.0) * (split.units == split.units[:, None])
        probabilities, shuffle = np.full((2, *self._targets.shape), np.nan), random.permutation(count)
        for held in split.folds(self.labels, np.ones(count, int), _FOLDS, 0.0, random).held:
            for own, order in zip(probabilities, (shuffle, np.arange(count)), strict=True):
                own[order[held.rows]] = self._predicted(kernel, order[held.seen(count)], order[held.rows])
        is_judged = ~np.isnan(probabilities[:, :, 0])
        if not is_judged.all(axis=0).any():
            return None
        shuffled, apart = np.square(probabilities - self._targets).sum(axis=2)[:, is_judged.all(axis=0)]
        least = max(_WORSE * np.std(apart - shuffled) / np.sqrt(len(apart)), _LEAST_LOSS * apart.mean())
        is_wrong = (probabilities.argmax(axis=2) != self.labels) & is_judged
        errors = is_wrong.sum(axis=1) / is_judged.sum(axis=1)
        return BothWays(float(errors[0]), float(errors[1]), bool(apart.mean() - shuffled.mean() > least))

    def _kernel(self, is_linear: bool) -> np.ndarray:
        """The narrow bell lets it remember single rows, as trees do."""
        gram = self.gram
        if is_linear:
            return 10.0 * gram
        distances = np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2.0 * gram, 0.0)  # squared
        return 4.0 * (gram + np.exp(-2.0 * distances))

    def _predicted(self, kernel: np.ndarray, seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        columns, shares = kernel[:, seen], self._targets[seen].mean(axis=0)
        inner = columns[seen] + np.eye(len(seen), dtype=np.float32)
        factor = linalg.cho_factor(inner, overwrite_a=True, check_finite=False)
        dual = linalg.cho_solve(factor, (self._targets[seen] - shares).astype(np.float32), check_finite=False)
        return (shares + columns[held] @ dual).clip(0.0, 1.0)
