"""What each threshold would give, and how far probabilities agree with what happens."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.core.decisions import support
from riskmin.solvers.core.predictions import Predictions

_RELIABILITY_BINS = 10


class Thresholds(NamedTuple):
    """Falling, with one between each two neighbouring rows' support for the positive class."""

    threshold: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    false_positive_rate: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-300)

    def thinned(self, most: int) -> "Thresholds":
        """Evenly along the ROC curve, so that a rare class keeps its share of the points."""
        if len(self.threshold) <= most:
            return self
        way = self.recall + self.false_positive_rate
        kept = np.unique(np.searchsorted(way, np.linspace(way[0], way[-1], most)))
        return Thresholds(*(each[kept] for each in self))


class Reliability(NamedTuple):
    """By bin of probability."""

    probability: np.ndarray  # the mean
    observed: np.ndarray  # the share of rows for which it came true
    rows: np.ndarray


def thresholds(predictions: Predictions) -> Thresholds | None:
    """None, unless the model has two classes and there are rows of both."""
    rows, probabilities, positive = predictions.rows, predictions.probabilities, predictions.positive
    is_positive = rows.labels == positive
    if rows.scores.shape[1] > 1 or not 0 < rows.cases @ is_positive < rows.cases.sum():
        return None
    falling, ranks = np.unique(-support(rows.scores, probabilities, positive), return_inverse=True)
    found, false_alarms = (
        np.bincount(ranks, rows.cases * each).cumsum() for each in (is_positive, ~is_positive)
    )
    above = -falling
    below = np.r_[above[1:], above[-1] - 1.0 if probabilities is None else 0.0]
    middles = above / 2 + below / 2
    curve = Thresholds(
        np.where(middles < above, middles, below),
        found / (found + false_alarms),
        found / found[-1],
        false_alarms / false_alarms[-1],
    )
    is_passed = above > below  # no threshold lies below a probability of 0
    return Thresholds(*(each[is_passed] for each in curve)) if is_passed.any() else None


def reliability(predictions: Predictions) -> Reliability | None:
    """Of the positive class's probability; with more classes, of the likeliest class's."""
    if (probabilities := predictions.probabilities) is None:
        return None
    rows = predictions.rows
    codes = (
        np.full(len(probabilities), predictions.positive)
        if probabilities.shape[1] == 2
        else probabilities.argmax(axis=1)
    )
    own = probabilities[np.arange(len(codes)), codes]
    bins = np.searchsorted(np.linspace(0, 1, _RELIABILITY_BINS + 1)[1:-1], own)
    counts, sums, hits = (np.bincount(bins, rows.cases * each) for each in (1, own, rows.labels == codes))
    used = counts > 0
    return Reliability(sums[used] / counts[used], hits[used] / counts[used], counts[used].astype(np.int64))
