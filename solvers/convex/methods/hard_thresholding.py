"""Iterative hard thresholding with a refit on the kept features: Foucart's pursuit (2011).

A set of features is taken only if its refit lowers the objective, so this ends at a local minimum.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.newton import newton
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.objective.penalties import L0, Penalty

_STEPS = 2.0 ** np.arange(-3, 13)  # longer steps exchange more features
_SWAPS = 3  # this many of the most promising features are tried against as many of the least useful
_MOST_REFIT_STEPS = 50


def iht(start: Point, budget: Budget) -> Iterator[Step]:
    point, tried = start, set()
    negligible = max(min(budget.epsilon, 1e-4) ** 2, 1e-15) * start.objective
    while budget.refusal is None:
        for support in _supports(point):
            if support.tobytes() not in tried:
                tried.add(support.tobytes())
                refitted = _refit(point, support, negligible, budget)
                if refitted.objective < point.objective - negligible:
                    point = refitted
                    yield Step(point, provisional=True)
                    break
        else:
            yield Step(point, provisional=budget.refusal is not None)
            return


def _supports(point: Point) -> Iterator[np.ndarray]:
    """Sets of features to try next. Adding a few at a time keeps out those that only repeat each other."""
    penalty = point.problem.penalty
    assert isinstance(penalty, L0)
    curvatures = np.maximum(point.hessian_diagonal.mean(axis=1, keepdims=True), 1e-100)
    used = point.coef.any(axis=1)
    inside, outside = np.flatnonzero(used), np.flatnonzero(~used & point.gradient.any(axis=1))
    inside = inside[np.argsort((curvatures * point.coef**2).sum(axis=1)[inside])]
    outside = outside[np.argsort(-(point.gradient**2 / curvatures).sum(axis=1)[outside])]
    room = (penalty.limit or len(point.coef)) - len(inside)
    for count in (min(room, 1 + len(inside) // 4), min(room, 1)):
        yield np.union1d(inside, outside[:count])
    for step in _STEPS:
        steps = step / curvatures
        support = np.flatnonzero(penalty.prox(point.coef - steps * point.gradient, steps).any(axis=1))
        if len(support) <= 2 * len(inside) + 1:
            yield support
    for leaving in range(min(_SWAPS, len(inside))):
        rest = np.sort(np.delete(inside, leaving))
        yield from [rest] * (penalty.lam > 0)
        yield from (np.union1d(rest, [entering]) for entering in outside[:_SWAPS])


def _refit(point: Point, support: np.ndarray, negligible: float, budget: Budget) -> Point:
    problem = point.problem
    if not len(support) or problem.penalty.lam * len(support) >= point.objective or not budget.take():
        return problem.origin()
    narrow = replace(problem, features=problem.features.keep_columns(support), penalty=Penalty(0.0))
    fitted = narrow.at(point.coef[support], point.intercept)
    fitted = min(fitted, narrow.zero(), key=lambda start: start.risk).with_best_intercept()
    for step in islice(newton(fitted, budget), _MOST_REFIT_STEPS):
        gain, fitted = fitted.risk - step.point.risk, step.point
        hopeless = fitted.risk - 5.0 * gain + problem.penalty.lam * len(support) > point.objective
        if gain <= negligible or hopeless:
            break
    coef = np.zeros(point.coef.shape)
    coef[support] = fitted.coef
    return replace(fitted, problem=problem, coef=coef)
