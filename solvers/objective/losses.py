"""Losses of a row's label and scores. Labels are class codes; a residual is dL/dscores."""

import math
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.elementary import exp, log, log1p
from riskmin.solvers.compute.jit import method, row_loop
from riskmin.solvers.objective.margins import x_log_x
from riskmin.solvers.objective.names import Traits

WORK_PER_SCORE = 10  # an exponential and a logarithm, in multiply-adds

# Each row's weighted Hessian in its scores: the diagonal, and v such that the rest is that of -v v'.
Hessians = tuple[np.ndarray, np.ndarray | None]


class Binary(NamedTuple):
    """Two classes and one score, by a loss of `margins.py`."""

    margin_loss: Any

    @property
    def traits(self) -> Traits:
        return self.margin_loss.traits

    @property
    def score_count(self) -> int:
        return 1

    @method
    def evaluate(self, label: int, scores: np.ndarray, residuals: np.ndarray, row: int) -> float:
        """Write the row's residual and return its loss."""
        sign = 2.0 * label - 1.0
        value, alpha = self.margin_loss.at(sign * scores[row, 0])
        residuals[row, 0] = -sign * alpha
        return value

    @method
    def row_conjugate(self, label: int, dual: np.ndarray, row: int) -> float:
        return self.margin_loss.conjugate((1.0 - 2.0 * label) * dual[row, 0])

    def hessians(self, labels: np.ndarray, shares: np.ndarray, residuals: np.ndarray) -> Hessians:
        return shares[:, None] * self.margin_loss.curvature(np.abs(residuals)), None

    def flows(self, class_totals: np.ndarray) -> np.ndarray:
        """From the dual point summed within each true class: the mass that class i gives to class j."""
        return np.array([[0.0, class_totals[0, 0]], [-class_totals[1, 0], 0.0]])


class Softmax(NamedTuple):
    """Cross-entropy, with one score a class."""

    score_count: int

    @property
    def traits(self) -> Traits:
        return Traits(smooth=True, convex=True, most_curvature=0.5)

    @method
    def evaluate(self, label: int, scores: np.ndarray, residuals: np.ndarray, row: int) -> float:
        top = scores[row, 0]
        for score in range(1, self.score_count):
            top = max(top, scores[row, score])
        # The wrong classes are summed apart, or a well-fitted row's loss would be lost to rounding.
        wrong = 0.0
        for score in range(self.score_count):
            residuals[row, score] = odds = exp(scores[row, score] - top)
            wrong += odds if score != label else 0.0
        behind, total = top - scores[row, label], wrong + residuals[row, label]
        residuals[row, label] = -wrong
        for score in range(self.score_count):
            residuals[row, score] /= total
        return log1p(wrong) if behind == 0.0 else behind + log(total)

    @method
    def row_conjugate(self, label: int, dual: np.ndarray, row: int) -> float:
        """Negative entropy of dual + one-hot(label), which must be a probability vector."""
        total = wrong = 0.0
        for score in range(self.score_count):
            probability = dual[row, score] if score != label else 0.0
            wrong += probability
            total += x_log_x(probability) if probability >= 0.0 else math.inf
        own = dual[row, label]
        if not (own >= -1.0 and abs(own + wrong) <= 1e-13 * wrong + 1e-300):
            return math.inf
        return total + (1.0 + own) * log1p(own) if own > -1.0 else total

    def hessians(self, labels: np.ndarray, shares: np.ndarray, residuals: np.ndarray) -> Hessians:
        diagonal, coupling = np.empty(residuals.shape), np.empty(residuals.shape)
        _softmax_hessians(labels, shares, residuals, diagonal, coupling)
        return diagonal, coupling

    def flows(self, class_totals: np.ndarray) -> np.ndarray:
        return class_totals - np.diag(np.diag(class_totals))


Loss = Binary | Softmax


def evaluate(loss: Loss, labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row's loss and residual."""
    values, residuals = np.empty(len(labels)), np.empty(scores.shape)
    threads.each(
        lambda block: evaluate_into(loss, labels[block], scores[block], residuals[block], values[block]),
        threads.split(len(labels), WORK_PER_SCORE * scores.size),
    )
    return values, residuals


def conjugates(loss: Loss, labels: np.ndarray, dual: np.ndarray) -> np.ndarray:
    values = np.empty(len(labels))
    threads.each(
        lambda block: _conjugates(loss, labels[block], dual[block], values[block]),
        threads.split(len(labels), WORK_PER_SCORE * dual.size),
    )
    return values


@row_loop
def evaluate_into(
    loss: Loss, labels: np.ndarray, scores: np.ndarray, residuals: np.ndarray, values: np.ndarray
) -> None:
    for row in range(len(labels)):
        values[row] = loss.evaluate(labels[row], scores, residuals, row)


@row_loop
def _conjugates(loss: Loss, labels: np.ndarray, dual: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(labels)):
        values[row] = loss.row_conjugate(labels[row], dual, row)


@row_loop
def _softmax_hessians(
    labels: np.ndarray, shares: np.ndarray, residuals: np.ndarray, diagonal: np.ndarray, coupling: np.ndarray
) -> None:
    for row in range(len(labels)):
        root = math.sqrt(shares[row])
        for score in range(residuals.shape[1]):
            size = abs(residuals[row, score])
            diagonal[row, score] = shares[row] * size * (1.0 - size)
            coupling[row, score] = root * size
        coupling[row, labels[row]] = root * (1.0 + residuals[row, labels[row]])
