"""Rows as dual coordinate descent sees them: centred implicitly, each with its dual variables."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import Point, Problem, Step
from riskmin.solvers.matrix.rows import Rows

Descent = Generator[Step, None, Point | None]  # it returns its point if it gives up

CRAWLING = 0.5  # it does so if a whole round leaves this share of the gap
SLACK = 2.0  # the gap that is met during a sweep is at least this many times the one after it
_STIFFNESS = 0.1  # of the intercept's constraint, against a centred row's mean square length


class Centred(NamedTuple):
    rows: Rows
    shares: np.ndarray
    reach: np.ndarray  # share / (2 lambda)
    curvatures: np.ndarray  # of the dual in each row's variable
    along_mean: np.ndarray  # each row's product with the mean row
    mean_square: float  # the mean row's product with itself
    stiffness: float


def centred(problem: Problem, budget: Budget) -> tuple[Centred, np.ndarray]:
    """And the mean row."""
    features, shares = problem.features, problem.shares
    if (name := "rounded centre" if problem.is_rounded else "centre") not in budget.leftovers:
        budget.leftovers[name] = _centre(problem)
    mean_row, along_mean = budget.leftovers[name]
    reach, mean_square = shares / (2.0 * problem.penalty.l2), float(mean_row @ mean_row)
    squares, stiffness = features.square_norms, 0.0
    if problem.has_intercept:
        squares = np.maximum(squares - 2.0 * along_mean + mean_square, 0.0)
        # Under a heavy penalty the rows have no reach, and the second term keeps the intercept moving.
        stiffness = _STIFFNESS * problem.mean(squares) + 20.0 * problem.penalty.l2
    rows = features.rounded_rows if budget.epsilon >= 1e-5 else features.rows
    return Centred(
        rows, shares, reach, reach * (squares + stiffness), along_mean, mean_square, stiffness
    ), mean_row


def extrapolated(earlier: list[np.ndarray]) -> np.ndarray:
    """Along a path, each dual variable is taken to fall by the same factor as it last did."""
    last = earlier[-1]
    return last * np.clip(np.abs(last) / np.maximum(np.abs(earlier[0]), 1e-300), 0.1, 1.0)


def _centre(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    features = problem.features
    if not problem.has_intercept:
        return np.zeros(features.width), np.zeros(features.height)
    mean_row = features.rmatvec(problem.shares[:, None])
    return mean_row[:, 0], features.times(mean_row)[:, 0]
