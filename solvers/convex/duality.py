"""The one routine behind every duality gap. docs/certificate.md has the proof."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.convex.problem import ROUNDING, Point, Problem, Step
from riskmin.solvers.matrix.row_sums import row_sum
from riskmin.solvers.objective import losses

_HARMLESS = 1e-5  # of the gap: a crude allowance for rounding that is not worth a pass to refine


class Bound(NamedTuple):
    """No weights have an objective below `value`, as the feasible point `dual` proves."""

    value: float
    dual: np.ndarray


def trivial_bound(problem: Problem) -> Bound:
    return Bound(0.0, problem.zero_scores())


def lower_bound(step: Step) -> Bound:
    """Make the step's dual point feasible, and take the dual objective there.

    Nothing that the solver worked out is trusted: a bad guess gives a weak bound, never a false one.
    """
    problem = step.point.problem
    point = step.point.with_best_intercept() if step.dual is None else step.point
    dual = problem.balanced(point.residuals if step.dual is None else step.dual)
    correlation = point.risk_gradient if point.has_residuals(dual) else problem.rmatvec(dual)

    shrink, penalty_term = problem.penalty.conjugate(correlation)
    if shrink < 1.0:
        dual = shrink * dual
    loss_term, its_size = _loss_term(problem, dual)
    if not (np.isfinite(loss_term) and np.isfinite(penalty_term)):
        return trivial_bound(problem)

    # What is left of the imbalance counts times the intercept, which can be large on uncentred data.
    (imbalance, sizes), intercept = problem.sums_by_intercept(dual), np.abs(step.point.intercept)
    value = -loss_term - penalty_term - float(intercept @ np.abs(imbalance))
    # Likewise the correlation's rounding counts times the weights, whose terms in a score may cancel.
    products = problem.most_terms(point.coef) * sizes.sum()
    if ROUNDING * products > _HARMLESS * (step.point.objective - value):
        products = problem.mean_terms(point.coef, dual)
    cancelled = float(max(intercept @ sizes, products / 4))
    return Bound(value - ROUNDING * (its_size + penalty_term + cancelled), dual)


@row_sum
def _loss_term(problem: Problem, dual: np.ndarray) -> tuple[float, float]:
    """The mean conjugate of the loss, which is infinite unless every row is feasible; and its terms' size."""
    conjugates = losses.conjugates(problem.loss, problem.labels, dual)
    if not np.isfinite(conjugates).all():
        return np.inf, np.inf
    of_offsets = 0.0 if problem.offsets is None else problem.mean((dual * problem.offsets).sum(axis=1))
    return problem.mean(conjugates) - of_offsets, problem.mean(np.abs(conjugates))


def gap(point: Point) -> float:
    """For a solver's own decisions."""
    return point.objective - lower_bound(Step(point)).value
