"""The one routine behind every duality gap. docs/certificate.md has the proof."""

from typing import NamedTuple

import numpy as np

from solvers.convex.problem import ROUNDING, Point, Problem, Step
from solvers.objective import losses


class Bound(NamedTuple):
    """No weights have an objective below `value`, as the feasible point `dual` proves."""

    value: float
    dual: np.ndarray


def trivial_bound(problem: Problem) -> Bound:
    return Bound(0.0, np.zeros((problem.features.height, problem.loss.score_count)))


def lower_bound(step: Step) -> Bound:
    """Make the step's dual point feasible, and take the dual objective there.

    Nothing that the solver worked out is trusted: a bad guess gives a weak bound, never a false one.
    """
    problem = step.point.problem
    point = step.point.with_best_intercept() if step.dual is None else step.point
    dual = problem.balanced(point.residuals if step.dual is None else step.dual)
    correlation = point.risk_gradient if dual is point.residuals else problem.correlate(dual)

    shrink, penalty_term = problem.penalty.conjugate(correlation)
    if shrink < 1.0:
        dual = shrink * dual
    conjugates = losses.conjugates(problem.loss, problem.labels, dual)
    if not np.isfinite(conjugates).all() or not np.isfinite(penalty_term):
        return trivial_bound(problem)

    # What is left of the imbalance counts times the intercept, which can be large on uncentred data.
    imbalance = float(np.abs(step.point.intercept) @ problem.sizes_by_intercept(dual))
    rounding = ROUNDING * (problem.mean(np.abs(conjugates)) + penalty_term + imbalance)
    of_offsets = 0.0 if problem.offsets is None else problem.mean((dual * problem.offsets).sum(axis=1))
    return Bound(of_offsets - problem.mean(conjugates) - penalty_term - rounding, dual)


def gap(point: Point) -> float:
    """For a solver's own decisions."""
    return point.objective - lower_bound(Step(point)).value
