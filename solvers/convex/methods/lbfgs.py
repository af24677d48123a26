"""Limited-memory BFGS (Liu and Nocedal, 1989), from a preconditioner rather than from the identity.

The intercept is the last row of each vector, so that a step costs one pass over the data. What is learnt of
the risk's curvature holds at any lambda, and is handed on along a path.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, preconditioners
from riskmin.solvers.convex.methods.tools.line_search import backtrack
from riskmin.solvers.convex.methods.tools.preconditioners import Inverse, Preconditioner
from riskmin.solvers.convex.problem import Point, Step

_MEMORY, _LEAST_MEMORY = 20, 5  # secants
_STALE = 0.5  # a drift of the curvatures
_MOST_WASTE = 2.0  # passes that a step is charged, at a drift of 1 or more
_WORTH_A_GUESS = 50_000  # scores. With fewer, or without an intercept, a proof is cheap
_BENDING = 0.7  # the share of a path's last bend that it is taken to make again


class _Secant(NamedTuple):
    move: np.ndarray
    change: np.ndarray  # in the gradient
    curvature: float  # their product


class _Optimum(NamedTuple):
    l2: float
    weights: np.ndarray


class _Knowledge(NamedTuple):
    """Of the objective's curvature, at this `l2`."""

    preconditioner: Preconditioner
    built_at: Point
    l2: float
    precondition: Inverse
    secants: list[_Secant]
    steps: int  # since the preconditioner was built


def lbfgs(start: Point, budget: Budget) -> Iterator[Step]:
    problem, leftovers = start.problem, budget.leftovers
    start = start.with_gradient()
    optima = leftovers.get("optima", []) if budget.is_rough and problem.certified else []
    point = _extrapolated(start, optima) if len(optima) > 1 and budget.take(1) else start
    known, gradient = leftovers.get("knowledge"), _gradient(point)
    # Where there are many weights, secants cost more than the data.
    memory = min(max(problem.features.entries // (2 * len(gradient)), _LEAST_MEMORY), _MEMORY)
    memory = _MEMORY if gradient.size < 10_000 else memory
    while budget.take():
        leftovers["knowledge"] = known = _refreshed(known, point, budget)
        direction = _direction(gradient, known.secants, known.precondition)
        slope, ahead = float(np.vdot(gradient, direction)), _weights(point) + direction
        leftovers["optima"] = [*optima[-2:], _Optimum(problem.penalty.l2, ahead)]
        if point is not start or budget.is_rough:
            left = -known.preconditioner.caution * slope / 2
            guess = left if budget.is_rough else _gap(point, known.preconditioner)
            yield Step(point, _dual(point), guess=guess)
        if not (direction.any() and budget.take(1)):
            return
        trial = problem.with_gradient_at(ahead[:-1], ahead[-1])
        if (moved := backtrack(point, trial, slope)) is None:
            return
        earlier, gradient = gradient, _gradient(moved)
        move = direction if moved is trial else _weights(moved) - _weights(point)
        known = known._replace(secants=[*known.secants[1 - memory :], *_secant(move, gradient - earlier)])
        point = moved
    yield Step(point, _dual(point))


def _dual(point: Point) -> np.ndarray | None:
    return point.residuals if point.problem.certified and not point.problem.is_rounded else None


def _refreshed(known: _Knowledge | None, point: Point, budget: Budget) -> _Knowledge:
    l2 = point.problem.penalty.l2
    if known is None or l2 < known.preconditioner.least_l2 / 2 or _is_stale(known, point):
        preconditioner = preconditioners.cheap(point, budget.random, 0.0 if budget.is_rough else l2)
        return _Knowledge(preconditioner, point, l2, preconditioner.with_intercept(l2), [], 1)
    if l2 != known.l2:
        secants = []
        for move, change, _ in known.secants[-_LEAST_MEMORY:]:
            at_this_lambda = change.copy()
            at_this_lambda[:-1] += 2.0 * (l2 - known.l2) * move[:-1]
            secants += _secant(move, at_this_lambda)
        known = known._replace(l2=l2, precondition=known.preconditioner.with_intercept(l2), secants=secants)
    return known._replace(steps=known.steps + 1)


def _is_stale(known: _Knowledge, point: Point) -> bool:
    """Steps with a preconditioner that has drifted are partly wasted. Renew it once that has cost as much."""
    cost = known.preconditioner.passes
    if _MOST_WASTE * known.steps < cost:
        return False
    drift = hessian.drift(known.built_at, point)
    return drift > _STALE and _MOST_WASTE * min(drift, 1.0) * known.steps >= cost


def _secant(move: np.ndarray, change: np.ndarray) -> list[_Secant]:
    """None, unless the objective curves upwards there."""
    curvature = float(np.vdot(move, change))
    return [_Secant(move, change, curvature)] if curvature > 0 else []


def _extrapolated(start: Point, optima: list[_Optimum]) -> Point:
    """In log lambda, a path's velocity is much as it last was: greater at first, and less towards the end."""
    *earlier, velocity = (
        (new.weights - old.weights) / math.log(old.l2 / new.l2) for old, new in pairwise(optima)
    )
    stride = math.log(optima[-1].l2 / start.problem.penalty.l2)
    for before in earlier:
        growth = np.vdot(velocity[:-1], before[:-1]) / max(np.vdot(before[:-1], before[:-1]), 1e-300)
        lag = math.log(optima[-2].l2 / start.problem.penalty.l2) / math.log(optima[0].l2 / optima[-1].l2)
        growth = min(max(growth, 0.0), 4.0)
        velocity = growth**lag * velocity + _BENDING * lag * (velocity - growth * before)
    weights = optima[-1].weights + stride * velocity
    ahead = start.problem.with_gradient_at(weights[:-1], weights[-1])
    return ahead if ahead.objective < start.objective else start


def _weights(point: Point) -> np.ndarray:
    return np.concatenate([point.coef, point.intercept[None]])


def _gradient(point: Point) -> np.ndarray:
    return np.concatenate([point.gradient, point.intercept_slope[None] * point.problem.has_intercept])


def _gap(point: Point, preconditioner: Preconditioner) -> float | None:
    """What the duality gap would be, if the intercept were at its best."""
    problem = point.problem
    scores = problem.features.height * problem.loss.score_count
    if not (problem.is_rounded or (problem.certified and problem.has_intercept and scores >= _WORTH_A_GUESS)):
        return None
    reduced = preconditioner.reduced(point.gradient, point.intercept_slope)
    return float(np.vdot(reduced, reduced)) / (4.0 * problem.penalty.l2)


def _direction(gradient: np.ndarray, secants: list[_Secant], precondition: Inverse) -> np.ndarray:
    """The estimate of the inverse Hessian, times minus the gradient."""
    vector, shares = -gradient, []
    for move, change, curvature in reversed(secants):
        shares.append(np.vdot(move, vector) / curvature)
        vector -= shares[-1] * change
    vector = precondition(vector)
    if secants:
        _, change, curvature = secants[-1]
        vector *= curvature / np.vdot(change, precondition(change))
    for move, change, curvature in secants:
        vector += (shares.pop() - np.vdot(change, vector) / curvature) * move
    return vector
