"""Rosenblatt's perceptron, and Gallant's pocket algorithm. The driver's best weights are the pocket."""

from collections.abc import Iterator

import numpy as np

from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.matrix.rows import Rows, add_row, dot

_LOOKS = 4  # times an epoch that the pocket's weights are challenged


def perceptron(start: Point, budget: Budget, step: float = 1.0) -> Iterator[Step]:
    return _epochs(start, budget, step, looks=1)


def pocket(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    """The start is a good model, so a correction moves its row's score by only a little of a usual one."""
    problem = start.problem
    length = problem.mean(problem.features.square_norms) + problem.has_intercept
    usual = problem.mean(np.abs(start.scores[:, 0]))
    return _epochs(start, budget, step or (0.01 * usual / length if usual else 1.0), _LOOKS)


def _epochs(start: Point, budget: Budget, step: float, looks: int) -> Iterator[Step]:
    problem, coef, intercept = start.problem, start.coef[:, 0].copy(), start.intercept.copy()
    visits = np.flatnonzero(problem.shares)
    moves = step * len(visits) * problem.shares * (2.0 * problem.labels - 1.0)
    while True:
        for rows in np.array_split(budget.random.permutation(visits), looks):
            if not budget.take(1 / looks):
                return
            _correct(problem.features.rows, rows, moves, problem.has_intercept, coef, intercept)
            yield Step(problem.at(coef[:, None].copy(), intercept.copy()))


@compiled
def _correct(
    rows: Rows,
    order: np.ndarray,
    moves: np.ndarray,
    has_intercept: bool,
    coef: np.ndarray,
    intercept: np.ndarray,
) -> None:
    for row in order:
        if moves[row] * (dot(rows, row, coef) + intercept[0]) <= 0.0:
            add_row(rows, row, moves[row], coef)
            intercept[0] += moves[row] * has_intercept
