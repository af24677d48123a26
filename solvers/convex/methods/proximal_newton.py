"""Proximal Newton for an l1 term, on working sets.

Each step minimises a quadratic approximation plus the l1 term, over the weights that are non-zero or most
want to be. On wide data, several steps are taken on a copy of a few columns between passes over all of them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, lasso, lasso_by_products, preconditioners
from riskmin.solvers.convex.methods.tools.line_search import line_search
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.matrix.by_columns import some_columns

_SAMPLE = 16  # rows a weight
_FEW_SAMPLES, _MANY_SAMPLES = 4, 16  # that the rows would make
_MOST_DENSE = 3000  # weights
_SWEEPS_BEFORE_DENSE = 25
_MOST_SWEEPS = 500
_LEAST_NEWCOMERS = 100
_LEAST_CANDIDATES = 2000
_SUBPROBLEM_GAIN = 0.3  # a subproblem is left once its gap has shrunk by this factor
_MOST_SUBPROBLEM_STEPS = 20


def working_sets(start: Point, budget: Budget) -> Iterator[Step]:
    point: Point | None = start
    estimate = budget.leftovers.setdefault("hessian", hessian.Estimate())
    while point and budget.take(1):
        columns, before = _candidate_columns(point), point.objective
        point = _step(point, estimate, budget) if columns is None else _solve_on(columns, point, budget)
        if point:
            # A step of Newton's leaves less to gain than it gained.
            yield Step(point, guess=before - point.objective if budget.is_rough else None)


def _candidate_columns(point: Point) -> np.ndarray | None:
    """The columns in use and those nearest to it, or None if that would be most of them."""
    used = np.asarray(point.coef.any(axis=1))
    count = max(_LEAST_CANDIDATES, 3 * int(np.count_nonzero(used)))
    if 4 * count > len(used):
        return None
    pull = np.abs(point.gradient).max(axis=1)
    pull[used] = np.inf
    return _largest(pull, count, above=point.problem.penalty.l1 / 2)


def _solve_on(columns: np.ndarray, start: Point, budget: Budget) -> Point | None:
    if not len(columns):
        return None
    narrow = replace(start.problem, features=some_columns(start.problem.features, columns))
    point = first = replace(start, problem=narrow, coef=start.coef[columns])
    target = max(_SUBPROBLEM_GAIN * duality.gap(point), budget.epsilon * point.objective / 1e3)
    estimate = hessian.Estimate()
    for _ in range(_MOST_SUBPROBLEM_STEPS):
        moved = _step(point, estimate, budget)
        point = moved or point
        if not moved or duality.gap(point) <= target or not budget.take(1):
            break
    coef = np.zeros(start.coef.shape)
    coef[columns] = point.coef
    return None if point is first else replace(point, problem=start.problem, coef=coef)


def _step(point: Point, estimate: hessian.Estimate, budget: Budget) -> Point | None:
    l1 = point.problem.penalty.l1
    pull = np.where(point.coef == 0, np.abs(point.gradient), np.inf).T
    used = int(np.count_nonzero(point.coef))
    most = used + max(_LEAST_NEWCOMERS, used)
    scores, columns = np.divmod(_largest(pull.ravel(), most, l1), len(point.coef))
    if not len(columns):
        return None
    direction = np.zeros(point.coef.shape)
    minimum = _quadratic_minimum(point, columns, scores, len(columns) == most, estimate, budget)
    direction[columns, scores] = minimum - point.coef[columns, scores]
    return line_search(point, direction)


def _quadratic_minimum(
    point: Point,
    columns: np.ndarray,
    scores: np.ndarray,
    is_growing: bool,
    estimate: hessian.Estimate,
    budget: Budget,
) -> np.ndarray:
    """While the working set `is_growing` as fast as it may, a rough answer is as good as an exact one."""
    problem, features, size = point.problem, point.problem.features, len(columns)

    def minimum(matrix: np.ndarray) -> np.ndarray:
        start, gradient = point.coef[columns, scores], point.gradient[columns, scores]
        return lasso.solve_dense(matrix, gradient, start, problem.penalty.l1, budget)

    samples = features.height / (_SAMPLE * size) * preconditioners.sampled_is_cheap(problem, size)
    if preconditioners.exact_is_cheap(problem, size) and not (is_growing and samples >= _MANY_SAMPLES):
        return minimum(hessian.exact(point, columns, scores).matrix)
    has_cheap_sweeps = is_growing and features.is_sparse and not features.is_sharded
    if samples >= (_FEW_SAMPLES if has_cheap_sweeps else 1):
        return minimum(estimate.at(point, columns, scores, _SAMPLE * size, budget.random))
    if features.is_sharded or features.is_packed:  # no column is at hand as plain numbers
        return lasso_by_products.solve(point, columns, scores, budget)
    sweeps = _SWEEPS_BEFORE_DENSE if size <= _MOST_DENSE else _MOST_SWEEPS
    weights, accurate = lasso.solve_by_columns(point, columns, scores, sweeps, budget)
    # Columns that are nearly alike make coordinate descent crawl.
    if accurate or size > _MOST_DENSE:
        return weights
    return minimum(hessian.exact(point, columns, scores).matrix)


def _largest(values: np.ndarray, count: int, above: float) -> np.ndarray:
    """The places, in order, of at most `count` largest values above a threshold."""
    places = np.flatnonzero(values > above)
    if len(places) > count:
        places = np.sort(places[np.argpartition(values[places], -count)[-count:]])
    return places
