"""A table's columns as ramps, each of which rises from 0 to 1 over a stretch (Gorishniy et al., 2022).

A network on these can bend sharply anywhere in a column, as trees do.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases, checks
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.families.neural.options import SAMPLE_ROWS, kept_columns, ramps_each
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import op
from riskmin.solvers.matrix.arrays import Features, dense

_LEAST_ROWS = 3  # in which a column is not 0
_LARGEST = 1e150
# A number has a deviation of 1. These are the heights of a column of two values, and of a number's ramps.
_STEP_HEIGHT, _RAMP_HEIGHT = 2.4, 1.6
_LEAST_RELEVANCE = 0.25  # of the usual


class Ramps(NamedTuple):
    columns: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    def of(self, features: Features) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((dense(features[:, self.columns], np.float64) - self.starts) / self.lengths).clip(0, 1)

    def to_onnx(self, features: GraphFeatures) -> GraphFeatures:
        used, places = np.unique(self.columns, return_inverse=True)
        rises = (features.take(used).columns(places) - self.starts) / self.lengths
        return GraphFeatures.of(op("Min", op("Max", rises, 0.0), 1.0), len(places))

    def check(self, width: int) -> None:
        checks.indices("columns", self.columns, (None,), width)
        checks.numbers("starts", self.starts, self.columns.shape)
        checks.numbers("lengths", self.lengths, self.columns.shape)
        checks.require(len(self.columns) and self.lengths.min() > 0, "a ramp has no length")


class Inputs(NamedTuple):
    """What a network is trained on. Each column's first ramp spans it, and those come first."""

    ramps: Ramps
    centres: np.ndarray
    heights: np.ndarray
    owners: np.ndarray  # by ramp: the place of its column's first

    def of(self, features: Features) -> np.ndarray:
        inputs = np.empty((features.shape[0], len(self.owners)), np.float32)
        for rows in threads.chunks(len(inputs), 1 + 2**18 // len(self.owners)):
            threads.check()
            inputs[rows] = (self.ramps.of(features[rows]) - self.centres) * self.heights
        return inputs


def learn(data: TrainingSet) -> Inputs:
    rows = cases.some_rows(data.weights, SAMPLE_ROWS)
    features, shares = data.features.values[rows], data.weights[rows] / data.weights[rows].sum()
    targets = 1.0 * (data.labels[rows, None] == np.arange(data.classes))
    targets -= shares @ targets
    columns = _most_telling(features, targets * shares[:, None], shares)
    values = dense(features[:, columns], np.float64).clip(-_LARGEST, _LARGEST)
    lows, highs = values.min(axis=0), values.max(axis=0)
    is_number = ((lows < values) & (values < highs)).any(axis=0)

    owners, starts, lengths = [np.arange(len(columns))], [lows], [np.where(highs > lows, highs - lows, 1.0)]
    spreads = ((values - lows) / lengths[0]).std(axis=0)
    heights = [np.where(is_number, 1.0 / np.maximum(spreads, 1e-3), _STEP_HEIGHT)]
    count = ramps_each(int(is_number.sum()))
    for place in np.flatnonzero(is_number) if count > 1 else ():
        knots = _knots(values[:, place], count)
        owners.append(np.full(len(knots) - 1, place))
        starts.append(knots[:-1])
        lengths.append(np.diff(knots))
        heights.append(np.full(len(knots) - 1, _RAMP_HEIGHT / math.sqrt(len(knots) - 1)))
    of_ramps = np.concatenate(owners)
    ramps = Ramps(columns[of_ramps], np.concatenate(starts), np.concatenate(lengths))
    inputs = Inputs(ramps, shares @ ramps.of(features), np.concatenate(heights), of_ramps)
    relevance = _relevance(inputs.of(features), of_ramps, is_number, targets, shares)
    return inputs._replace(heights=inputs.heights * relevance[of_ramps])


def _most_telling(features: Features, residuals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The columns that most rows have, then those that follow the classes most closely. At least one.

    A number that matters only in a curve would otherwise lose its place to levels that fit by luck.
    """
    counts = (features != 0).sum(axis=0)
    with np.errstate(all="ignore"):
        variances = shares @ features**2 - (shares @ features) ** 2
        closeness = np.nan_to_num(np.square(features.T @ residuals).sum(axis=1) / variances)
    order = np.lexsort((-closeness, counts <= len(shares) / 2, counts < _LEAST_ROWS))
    most = min(kept_columns(len(counts), counts.sum() / len(shares)), np.sum(counts >= _LEAST_ROWS))
    return np.sort(order[: max(most, 1)])


def _knots(values: np.ndarray, count: int) -> np.ndarray:
    """Midway between the quantiles of the rows, and those of the distinct values."""
    distinct, counts = np.unique(values, return_counts=True)
    places = (counts.cumsum() - counts / 2) / len(values) + np.linspace(0, 1, len(distinct))
    return np.unique(distinct[np.searchsorted(places, np.linspace(places[0], places[-1], count + 1))])


def _relevance(
    inputs: np.ndarray, owners: np.ndarray, is_number: np.ndarray, targets: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """By column: how far it moves a ridge regression's answers. Networks are slow to ignore idle columns."""
    weighted = inputs.T * shares.astype(np.float32)
    gram = (weighted @ inputs).astype(np.float64)
    ridge = (30 / len(shares) + 0.02) * np.eye(len(gram))
    coef = linalg.solve(gram + ridge, weighted @ targets.astype(np.float32), assume_a="sym")
    moves = np.bincount(owners, (coef * ((gram * (owners[:, None] == owners)) @ coef)).sum(axis=1))
    variances = gram.diagonal()[: len(moves)] + 1e-12
    sizes = np.sqrt(moves.clip(1e-30)) / np.where(
        is_number, 1.0, 2 * np.sqrt(variances).clip(0.2) / _STEP_HEIGHT
    )

    def of_usual_size(factors: np.ndarray) -> np.ndarray:
        return factors / math.sqrt(np.average(factors**2, weights=variances))

    return of_usual_size(of_usual_size(sizes) + _LEAST_RELEVANCE)
