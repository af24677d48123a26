"""Proximal gradient descent, plain and accelerated. Each feature's step suits the scale of its column."""

import math
from collections.abc import Iterator

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import ROUNDING, Point, Problem, Step, interpolate

_GROWTH = 1.2  # of the step, each iteration: the curvature falls as the fit improves


def gradient(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    descent, point = _Descent(start.problem, step), start
    while budget.take(1) and (moved := descent.step_from(point)):
        point = moved
        yield Step(point)


def nesterov(start: Point, budget: Budget, step: float | None = None) -> Iterator[Step]:
    """Beck and Teboulle's FISTA, with O'Donoghue and Candes's restart when the momentum points uphill."""
    descent, point, ahead, t = _Descent(start.problem, step), start, start, 1.0
    while budget.take(1) and (moved := descent.step_from(ahead)):
        uphill = np.vdot((ahead.coef - moved.coef) * descent.metric, moved.coef - point.coef) > 0
        if uphill or moved.objective > point.objective * (1.0 + ROUNDING):
            t = 1.0
        previous_t, t = t, (1.0 + math.sqrt(1.0 + 4.0 * t * t)) / 2.0
        point, ahead = moved, interpolate(moved, point, (1.0 - previous_t) / t).with_best_intercept()
        yield Step(point)


class _Descent:
    """Proximal steps with backtracking. A step that the user gave is the longest that is tried."""

    def __init__(self, problem: Problem, step: float | None) -> None:
        self._problem, self._length, self._longest = problem, step or 1.0, step or 1e30
        # The intercept follows the weights as if the columns were centred.
        self._means, variances = problem.column_moments()
        curvatures = problem.loss.traits.most_curvature * variances + 2.0 * problem.penalty.l2
        self.metric = np.ones_like(curvatures) if step else np.where(curvatures > 0, curvatures, 1.0)

    def step_from(self, point: Point) -> Point | None:
        problem, penalty = self._problem, self._problem.penalty
        smooth = point.risk + penalty.smooth_value(point.coef)
        slopes = point.gradient - self._means * point.intercept_slope
        for _ in range(100):
            steps = self._length / self.metric
            coef = penalty.prox(point.coef - steps * slopes, steps)
            move = coef - point.coef
            trial = problem.at(coef, point.intercept - self._means[:, 0] @ move)
            ceiling = smooth + np.vdot(slopes + move / (2.0 * steps), move)
            if trial.risk + penalty.smooth_value(coef) <= ceiling + ROUNDING * smooth:
                self._length = min(self._length * _GROWTH, self._longest)
                return trial.with_best_intercept()
            self._length /= 2.0
        return None
