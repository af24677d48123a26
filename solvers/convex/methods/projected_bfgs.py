"""BFGS for one score, where some weights may not be negative.

Each step heads for the quadratic model's minimum over the feasible weights (Levitin and Polyak, 1966), and
finds it exactly. So there are no more steps where the bounded weights' features are strongly correlated.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, preconditioners
from riskmin.solvers.convex.methods.tools.line_search import line_search
from riskmin.solvers.convex.problem import ROUNDING, Point, Step
from riskmin.solvers.objective.penalties import BoundedRidge

_STALE = 0.5  # a drift of the curvatures


def projected_bfgs(start: Point, budget: Budget) -> Iterator[Step]:
    point, penalty, metric = start, start.problem.penalty, None
    assert isinstance(penalty, BoundedRidge)
    built_at, preconditioner = budget.leftovers.get("preconditioner", (None, None))
    while budget.take(1):
        if built_at is None or hessian.drift(built_at, point) > _STALE:
            built_at, preconditioner, metric = point, preconditioners.cheap(point, budget.random), None
            budget.leftovers["preconditioner"] = built_at, preconditioner
        metric = metric or _Metric(preconditioner.inverse(penalty.l2), penalty.bounded)
        if (moved := line_search(point, metric.best_move(point.coef, point.gradient))) is None:
            return
        metric.learn(moved.coef - point.coef, moved.gradient - point.gradient)
        gain, point = point.objective - moved.objective, moved
        yield Step(point, guess=preconditioner.caution * gain if budget.is_rough else None)


class _Metric:
    """An estimate M of the inverse Hessian: a preconditioner, plus u v' + v u' for each step so far."""

    def __init__(self, precondition: preconditioners.Inverse, bounded: np.ndarray) -> None:
        self._precondition, self._bounded = precondition, np.flatnonzero(bounded)
        self._updates: list[tuple[np.ndarray, np.ndarray]] = []
        # Those of M that belong to the bounded weights.
        self._columns = np.hstack([precondition(np.eye(len(bounded), 1, -int(at))) for at in self._bounded])

    def times(self, vector: np.ndarray) -> np.ndarray:
        updates = (u * np.vdot(v, vector) + v * np.vdot(u, vector) for u, v in self._updates)
        return sum(updates, self._precondition(vector))

    def learn(self, move: np.ndarray, change: np.ndarray) -> None:
        """From a step's move in the weights, and the gradient's change."""
        if (curvature := np.vdot(move, change)) > 0:
            expected = self.times(change)
            other = ((1.0 + np.vdot(change, expected) / curvature) / 2 * move - expected) / curvature
            self._updates.append((move, other))
            self._columns += move * other[self._bounded].T + other * move[self._bounded].T

    def best_move(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """It is M (forces - gradient), where the bounds' forces solve a non-negative least squares problem.

        The bounded weights' slopes are kept apart, so that both parts, and their rounding, vanish in the end.
        """
        bounded, of_free = self._bounded, gradient.copy()
        of_free[bounded] = 0.0
        move, slopes = -self.times(of_free), gradient[bounded, 0]
        values, vectors = np.linalg.eigh(self._columns[bounded])
        roots = np.sqrt(np.maximum(values, ROUNDING * values[-1]))
        root = (vectors * roots).T
        target = root @ slopes - (coef + move)[bounded, 0] @ vectors / roots
        forces = optimize.nnls(root, target, maxiter=30 * len(bounded))[0]
        move[:, 0] += self._columns @ (forces - slopes)
        move[bounded] = np.where(forces[:, None] > 0, -coef[bounded], np.maximum(move, -coef)[bounded])
        return move
