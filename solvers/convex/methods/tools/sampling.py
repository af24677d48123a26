"""Which rows an epoch visits, and how long a step they allow."""

from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import inlined
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.matrix.rows import Rows, dot


class Sampling(NamedTuple):
    """A row that is heavy or long is visited several times, so that no one visit limits the step."""

    visits: np.ndarray  # rows, with repeats
    factors: np.ndarray  # by row: its gradient times this is an unbiased estimate of the risk's
    presence: np.ndarray  # by column: the share of visits that hold it
    scales: np.ndarray  # by column: steps are divided by these
    mean_curvature: float  # of a visit, in the scaled columns
    most_curvature: float


def sampling(problem: Problem, scaled: bool) -> Sampling:
    features, shares = problem.features, problem.shares
    scales = features.scales if scaled else np.ones(features.width)
    lengths = features.row_squares(1.0 / scales) + (problem.has_intercept or 1e-100)
    loads = shares * lengths * problem.loss.traits.most_curvature
    counts = np.ceil(loads / loads.sum() * features.height / 2).astype(np.int64)
    probabilities = counts / counts.sum()
    presence = features.presence(probabilities)
    reciprocals = 1.0 / np.where(counts > 0, probabilities, np.inf)
    visits = np.repeat(np.arange(features.height), counts)
    return Sampling(visits, shares * reciprocals, presence, scales, loads.sum(), (loads * reciprocals).max())


class Weights(NamedTuple):
    """Changed in place."""

    coef: np.ndarray  # scores x features, so that each score's weights lie together
    intercept: np.ndarray
    scores: np.ndarray  # 1 x scores: of the row in hand
    residuals: np.ndarray  # likewise

    def point(self, problem: Problem) -> Point | None:
        """None once too long a step has made the weights overflow."""
        if not max(np.abs(self.coef).max(), np.abs(self.intercept).max()) < 1e100:
            return None
        return problem.at(self.coef.T.copy(), self.intercept.copy())


def weights_of(point: Point) -> Weights:
    shape = (1, len(point.intercept))
    return Weights(point.coef.T.copy(), point.intercept.copy(), np.zeros(shape), np.zeros(shape))


@inlined
def find_residuals(loss: Any, rows: Rows, row: int, label: int, weights: Weights) -> None:
    for score in range(len(weights.intercept)):
        weights.scores[0, score] = dot(rows, row, weights.coef[score]) + weights.intercept[score]
    loss.evaluate(label, weights.scores, weights.residuals, 0)
