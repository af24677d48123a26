"""Koh, Kim and Boyd's truncated Newton interior-point method (2007).

With bounds -u < w < u, it minimises  smooth(w) + l1 sum u - sum log(u^2 - w^2) / t  for a growing t.
The best u for each w is known in closed form, and is put in at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, preconditioners
from riskmin.solvers.convex.methods.tools.conjugate_gradients import conjugate_gradients
from riskmin.solvers.convex.methods.tools.line_search import line_search
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.objective.penalties import Penalty

_GROWTH = 3.0  # of t
_INSIDE = 0.99  # a weight with |w| / u below this is 0 at the optimum


@dataclass(frozen=True)
class _Barrier(Penalty):
    """With r = hypot(1, t l1 w), u is (1 + r) / (t l1), and the terms in u are (r - log(1 + r)) / t."""

    original: Penalty
    t: float

    @property
    def l2(self) -> float:
        return self.original.l2

    def complexity(self, coef: np.ndarray) -> float:
        roots = self._roots(coef)
        return float((roots - 1.0 - np.log((1.0 + roots) / 2.0)).sum()) / self.t + self.smooth_value(coef)

    def nearness(self, coef: np.ndarray) -> np.ndarray:
        """w / u"""
        return self.t * self.original.l1 * coef / (1.0 + self._roots(coef))

    def smooth_gradient(self, coef: np.ndarray) -> np.ndarray:
        return self.original.l1 * self.nearness(coef) + 2.0 * self.l2 * coef

    def curvatures(self, coef: np.ndarray) -> np.ndarray:
        roots = self._roots(coef)
        return self.t * self.original.l1**2 / (roots * (1.0 + roots))

    def _roots(self, coef: np.ndarray) -> np.ndarray:
        return np.hypot(1.0, self.t * self.original.l1 * coef)


def interior_point(start: Point, budget: Budget) -> Iterator[Step]:
    problem, point = start.problem, start
    bounds = 2 * start.coef.size  # on the central path, the gap is this over t
    t = bounds / max(duality.gap(start), budget.epsilon * start.objective)
    while budget.take(1):
        barrier = _Barrier(1.0, problem.penalty, t)
        point = point.of(replace(problem, penalty=barrier))
        direction = _direction(point, barrier.curvatures(point.coef), budget)
        decrement = -np.vdot(point.gradient, direction)
        point = line_search(point, direction) or point
        if t * decrement < 0.05 * bounds:  # near the central path
            t = min(_GROWTH * t, 1e17 * bounds / start.objective)
        sparse = point.coef * (np.abs(barrier.nearness(point.coef)) > _INSIDE)
        yield Step(problem.at(sparse, point.intercept).with_best_intercept(), point.residuals)


def _direction(point: Point, curvatures: np.ndarray, budget: Budget) -> np.ndarray:
    if preconditioners.exact_is_cheap(point.problem, point.coef.size):
        return -preconditioners.exact(point, curvatures)(point.gradient)
    return conjugate_gradients(
        lambda vector: hessian.product(point, vector) + curvatures * vector,
        -point.gradient,
        lambda vector: vector / (point.hessian_diagonal + curvatures),
        budget,
    ).solution
