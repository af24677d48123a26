"""Stochastic proximal gradient descent on mini-batches, in four variants.

The step starts as long as the rows' curvature allows, and is halved when the objective stops falling. On
sparse data a batch moves only its own columns, and the penalty is weighted up by how seldom a batch holds the
column.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.compute.simd import prefetch
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools.sampling import Weights, find_residuals, sampling, weights_of
from riskmin.solvers.convex.problem import Point, Problem, Step
from riskmin.solvers.matrix.rows import Rows, add_row, look_ahead
from riskmin.solvers.objective.penalties import soft_threshold

_SQUARES_DECAY = 0.999  # Adam's
_AHEAD = 12  # columns whose state is being fetched


class _Variant(NamedTuple):
    batch_size: int  # 0 leaves it to the number of rows
    momentum: float
    looks_ahead: bool = False  # Nesterov's momentum rather than Polyak's
    averages: bool = False
    adapts: bool = False


def sgd(
    start: Point, budget: Budget, step: float | None = None, batch_size: int = 0, momentum: float = 0.9
) -> Iterator[Step]:
    return _epochs(start, budget, step, _Variant(batch_size, momentum))


def asgd(
    start: Point, budget: Budget, step: float | None = None, batch_size: int = 1, momentum: float = 0.0
) -> Iterator[Step]:
    """The mean of the iterates (Polyak and Juditsky, 1992)."""
    return _epochs(start, budget, step, _Variant(batch_size, momentum, averages=True))


def accelerated_asgd(
    start: Point, budget: Budget, step: float | None = None, batch_size: int = 0, momentum: float = 0.9
) -> Iterator[Step]:
    """The mean of accelerated iterates (Dieuleveut, Flammarion and Bach, 2017)."""
    return _epochs(start, budget, step, _Variant(batch_size, momentum, looks_ahead=True, averages=True))


def adam(
    start: Point, budget: Budget, step: float | None = None, batch_size: int = 0, momentum: float = 0.9
) -> Iterator[Step]:
    """Each weight's step is divided by the root mean square of its gradients (Kingma and Ba, 2015)."""
    return _epochs(start, budget, step, _Variant(batch_size, momentum, adapts=True))


class _ColumnSteps(NamedTuple):
    """The intercept is the last of them."""

    steps: np.ndarray  # columns x 3: the step, and the weights of the l1 and l2 terms
    all_move: bool  # a batch has more entries than there are columns
    moving: np.ndarray  # those of the batch in hand
    held_by: np.ndarray  # the last batch that held each


class _Accumulators(NamedTuple):
    """Scores x columns, but for the last."""

    gradient: np.ndarray
    velocity: np.ndarray
    squares: np.ndarray  # a decaying sum, and the next the sum of its weights
    squares_weight: np.ndarray
    totals: np.ndarray  # of the epoch's iterates, less its first
    residuals: np.ndarray  # rows x scores: the latest of each row


def _epochs(start: Point, budget: Budget, step: float | None, method: _Variant) -> Iterator[Step]:
    problem, weights, rows = start.problem, weights_of(start), start.problem.features.rows
    batch_size = min(method.batch_size or min(32, 1 + len(start.scores) // 64), len(start.scores))
    method = method._replace(batch_size=batch_size, momentum=float(method.momentum))
    visits, factors, columns = _prepare(problem, step, method)
    shape = (len(start.intercept), len(columns.steps))
    state = _Accumulators._make([*(np.zeros(shape) for _ in range(5)), np.zeros(start.scores.shape)])
    mean, mean_residuals = weights_of(start), np.zeros(start.scores.shape)
    # Without an l2 term, the gap is about the square root of the objective's excess.
    gain = budget.epsilon ** (1 if problem.penalty.l2 else 2) / 30
    least, epochs, idle = math.inf, 0, 0
    while budget.take(1):
        order, epochs = budget.random.permutation(visits), epochs + 1
        recency = 4.0 / (epochs + 3.0)  # early iterates fade from the means
        if method.averages:
            mean.coef[:] += recency * (weights.coef - mean.coef)
            mean.intercept[:] += recency * (weights.intercept - mean.intercept)
        # On a smooth, strongly convex problem the step should fall as 1 / time.
        if problem.convex and problem.loss.traits.smooth and not (step or method.adapts):
            columns.steps[:, 0] /= 1.0 + columns.steps[:, 0] * problem.penalty.l2 * len(order) / batch_size
        columns.held_by[:] = -1
        batches = _epoch(problem.loss, rows, problem.labels, order, factors, method, columns, weights, state)
        if method.averages:
            mean.coef[:] += recency / batches * state.totals[:, :-1]
            mean.intercept[:] += recency / batches * state.totals[:, -1]
            state.totals[:] = 0.0
        if (point := (mean if method.averages else weights).point(problem)) is None:
            return
        if problem.loss.traits.smooth:
            point = point.with_best_intercept() if problem.convex else point
            yield Step(point)
        else:  # one subgradient is a poor dual point, but their mean converges to the optimal one
            mean_residuals = mean_residuals + recency * (state.residuals - mean_residuals)
            yield Step(point, mean_residuals)

        idle = 0 if point.objective < least * (1.0 - gain) else idle + 1
        least = least if idle else point.objective
        if idle > 1 + epochs / (12 if method.averages else 8):
            columns.steps[:, 0] /= 2.0
            idle = 0


def _prepare(
    problem: Problem, step: float | None, method: _Variant
) -> tuple[np.ndarray, np.ndarray, _ColumnSteps]:
    features, plan = problem.features, sampling(problem, scaled=step is None)
    if method.adapts:
        steps = (step or 0.05 / math.sqrt(plan.mean_curvature)) / np.sqrt(np.append(plan.scales, 1.0))
    else:
        # A batch tames the noise, and momentum the curvature that the rows share.
        limit = plan.most_curvature / method.batch_size + plan.mean_curvature * (1.0 - method.momentum)
        steps = (step or 1.0 / limit) / np.append(plan.scales, 1.0)
    steps[-1] *= problem.has_intercept
    all_move = method.batch_size * features.entries >= features.height * features.width
    held = 1.0 - (1.0 - np.minimum(plan.presence, 1.0)) ** method.batch_size
    rarity = np.append(1.0 / np.where(all_move | (held == 0), 1.0, held), 0.0)
    table = np.column_stack([steps, problem.penalty.l1 * rarity, problem.penalty.l2 * rarity])
    moving, held_by = np.arange(len(steps), dtype=np.uint32), np.empty(len(steps), np.int32)
    return plan.visits, plan.factors, _ColumnSteps(table, all_move, moving, held_by)


@row_loop
def _epoch(
    loss: Any,
    rows: Rows,
    labels: np.ndarray,
    order: np.ndarray,
    factors: np.ndarray,
    method: _Variant,
    columns: _ColumnSteps,
    weights: Weights,
    state: _Accumulators,
) -> int:
    """Returns the number of batches."""
    count, width = weights.coef.shape
    batches = max(len(order) // method.batch_size, 1)
    moving, held_by = columns.moving, columns.held_by
    for batch in range(batches):
        held = width if columns.all_move else 0
        for index in range(batch * len(order) // batches, (batch + 1) * len(order) // batches):
            row = order[index]
            later = look_ahead(rows, order, index)
            prefetch(labels, later), prefetch(factors, later), prefetch(state.residuals, later * count)
            if not columns.all_move:
                for position in rows.positions(row):
                    soon = np.int64(rows.entry(row, position)[0])
                    prefetch(state.gradient, soon), prefetch(held_by, soon)
            find_residuals(loss, rows, row, labels[row], weights)
            for score in range(count):
                state.residuals[row, score] = weights.residuals[0, score]
                pull = factors[row] * weights.residuals[0, score] * batches / len(order)
                if pull != 0.0:
                    add_row(rows, row, pull, state.gradient[score])
                    state.gradient[score, width] += pull
            if not columns.all_move:
                for position in rows.positions(row):
                    column = rows.entry(row, position)[0]
                    moving[held] = column
                    held += held_by[column] != batch
                    held_by[column] = batch
        moving[held] = width
        _move(method, columns, state, weights, held + 1, batches - batch)
    return batches


@row_loop
def _move(
    method: _Variant, columns: _ColumnSteps, state: _Accumulators, weights: Weights, held: int, remaining: int
) -> None:
    """Step in the first `held` of `columns.moving`."""
    for score in range(len(weights.intercept)):
        coef, gradients, velocity = weights.coef[score], state.gradient[score], state.velocity[score]
        for index in range(held):
            column, later = columns.moving[index], np.int64(columns.moving[min(index + _AHEAD, held - 1)])
            prefetch(velocity, later), prefetch(columns.steps, 3 * later)
            gradient, gradients[column] = gradients[column], 0.0
            direction = velocity[column] = gradient + method.momentum * (velocity[column] - gradient)
            if method.looks_ahead:
                direction = gradient + method.momentum * (direction - gradient)
            step, l1, l2 = columns.steps[column, 0], columns.steps[column, 1], columns.steps[column, 2]
            if method.adapts:
                square = _SQUARES_DECAY * state.squares[score, column] + gradient * gradient
                total = _SQUARES_DECAY * state.squares_weight[score, column] + 1.0
                state.squares[score, column], state.squares_weight[score, column] = square, total
                step /= math.sqrt(square / total) + 1e-8
            old = coef[column] if index < held - 1 else weights.intercept[score]
            new = soft_threshold(old - step * direction, step * l1) / (1.0 + 2.0 * step * l2)
            if index < held - 1:
                coef[column] = new
            else:
                weights.intercept[score] = new
            if method.averages:  # a move counts once for each of the epoch's remaining iterates
                state.totals[score, column] += remaining * (new - old)
