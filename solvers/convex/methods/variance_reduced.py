"""SAG (Schmidt, Le Roux and Bach), SAGA (Defazio, Bach and Lacoste-Julien) and SVRG (Johnson and Zhang).

Each corrects a row's gradient by a remembered one, and by the mean of all those remembered. For a linear
model a row's residual is all there is to remember. A step touches only the row's own columns: the mean and
the penalty are weighted up by how rare the column is, as in Pedregosa, Leblond and Lacoste-Julien (2017).
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.compute.simd import prefetch
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools.sampling import Weights, find_residuals, sampling, weights_of
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.matrix.rows import Rows, look_ahead
from riskmin.solvers.objective.penalties import soft_threshold


def sag(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    return _epochs(start, budget, step, unbiased=False, remembers=True)


def saga(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    return _epochs(start, budget, step, unbiased=True, remembers=True)


def svrg(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    return _epochs(start, budget, step, unbiased=True, remembers=False)


class _Memory(NamedTuple):
    residuals: np.ndarray  # rows x scores
    mean: np.ndarray  # scores x features: the gradient that they make
    intercept_mean: np.ndarray


class _Steps(NamedTuple):
    of_row: np.ndarray  # by column, like the next two
    of_mean: np.ndarray
    shrink: np.ndarray  # the proximal map of the l2 term
    l1: float
    of_intercept: float
    corrections: np.ndarray  # by row: the weight of its change of gradient
    updates: np.ndarray  # by row: the weight of that change in the mean


def _epochs(
    start: Point, budget: Budget, step: float | None, unbiased: bool, remembers: bool
) -> Iterator[Step]:
    problem, weights = start.problem, weights_of(start)
    plan = sampling(problem, scaled=step is None)
    length = step or 1.0 / plan.most_curvature
    # Where rows are many for the penalty, a shorter step converges as fast with less noise.
    lengths = length / (plan.scales + (0.0 if step else length * 2.0 * problem.penalty.l2 * len(plan.visits)))
    of_mean = lengths / np.where(plan.presence > 0, plan.presence, 1.0)
    steps = _Steps(
        of_row=lengths,
        of_mean=of_mean,
        shrink=1.0 / (1.0 + 2.0 * problem.penalty.l2 * of_mean),
        l1=problem.penalty.l1,
        of_intercept=min(length, float(lengths @ plan.scales) / len(lengths)) * problem.has_intercept,
        corrections=plan.factors * unbiased,
        updates=problem.shares * remembers,
    )
    memory = _remember(start)
    if remembers and not start.coef.any():  # far from the optimum, stale gradients are worse than none
        memory = _Memory(*map(np.zeros_like, memory))
    while budget.take(1):
        # SAG can diverge on shuffled rows, so it draws with replacement.
        order = budget.random.choice(plan.visits, len(plan.visits), replace=not unbiased)
        _epoch(problem.loss, problem.features.rows, problem.labels, order, steps, remembers, weights, memory)
        if (point := weights.point(problem)) is None:
            return
        yield Step(point.with_best_intercept())
        if not remembers:
            memory = _remember(point.with_best_intercept())


def _remember(point: Point) -> _Memory:
    return _Memory(point.residuals.copy(), point.risk_gradient.T.copy(), point.intercept_slope.copy())


@row_loop
def _epoch(
    loss: Any,
    rows: Rows,
    labels: np.ndarray,
    order: np.ndarray,
    steps: _Steps,
    remembers: bool,
    weights: Weights,
    memory: _Memory,
) -> None:
    for index, row in enumerate(order):
        later = look_ahead(rows, order, index)
        prefetch(labels, later), prefetch(memory.residuals, later * len(weights.intercept))
        prefetch(steps.corrections, later), prefetch(steps.updates, later)
        find_residuals(loss, rows, row, labels[row], weights)
        for score in range(len(weights.intercept)):
            change = weights.residuals[0, score] - memory.residuals[row, score]
            correction, update = steps.corrections[row] * change, steps.updates[row] * change
            coef, mean = weights.coef[score], memory.mean[score]
            for position in rows.positions(row):
                column, value = rows.entry(row, position)
                of_mean = steps.of_mean[column]
                moved = coef[column] - steps.of_row[column] * correction * value - of_mean * mean[column]
                coef[column] = steps.shrink[column] * soft_threshold(moved, of_mean * steps.l1)
                mean[column] += update * value
            weights.intercept[score] -= steps.of_intercept * (correction + memory.intercept_mean[score])
            memory.intercept_mean[score] += update
            if remembers:
                memory.residuals[row, score] = weights.residuals[0, score]
