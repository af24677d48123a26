"""The one routine behind every duality gap. docs/certificate.md has the proof."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from solvers.convex.problem import ROUNDING, Point, Problem, Step, weighted_sums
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
    if step.dual is None:
        point = step.point.with_best_intercept()
        dual = _balanced(problem, point.residuals)
        correlation = point.risk_gradient if dual is point.residuals else problem.correlate(dual)
    else:
        dual = _balanced(problem, step.dual)
        correlation = problem.correlate(dual)

    shrink, penalty_term = problem.penalty.conjugate(correlation)
    if shrink < 1.0:
        dual = shrink * dual
    conjugates = losses.conjugates(problem.loss, problem.labels, dual)
    if not np.isfinite(conjugates).all() or not np.isfinite(penalty_term):
        return trivial_bound(problem)

    # What is left of the imbalance counts times the intercept, which can be large on uncentred data.
    imbalance = float(np.abs(step.point.intercept) @ weighted_sums(problem.shares, dual)[1])
    rounding = ROUNDING * (problem.mean(np.abs(conjugates)) + penalty_term + imbalance)
    of_offsets = 0.0 if problem.offsets is None else problem.mean((dual * problem.offsets).sum(axis=1))
    return Bound(of_offsets - problem.mean(conjugates) - penalty_term - rounding, dual)


def gap(point: Point) -> float:
    """For a solver's own decisions."""
    return point.objective - lower_bound(Step(point)).value


def _balanced(problem: Problem, dual: np.ndarray) -> np.ndarray:
    """With a free intercept, the weighted dual point must sum to zero.

    Each class's rows are scaled down by one factor, which keeps them in the conjugate's domain.
    """
    if not problem.has_intercept or problem.is_balanced(dual):
        return dual
    height, classes = len(dual), max(2, problem.loss.score_count)
    membership = sparse.csc_array((problem.shares, problem.labels, np.arange(height + 1)), (classes, height))
    factors = _stationary(problem.loss.flows(membership @ dual))
    return dual * (factors / factors.max())[problem.labels, None]


def _stationary(flows: np.ndarray) -> np.ndarray:
    """Positive factors on the rows of `flows` under which every class gives as much as it gets.

    Grassmann, Taksar and Heyman's elimination: it never subtracts, so even tiny flows keep their digits.
    """
    flows = np.maximum(flows / max(flows.max(), 1e-300), 1e-100)
    for last in range(len(flows) - 1, 0, -1):
        flows[:last, last] /= flows[last, :last].sum()
        flows[:last, :last] += np.outer(flows[:last, last], flows[last, :last])
    factors = np.ones(len(flows))
    for index in range(1, len(flows)):
        factors[index] = factors[:index] @ flows[:index, index]
    return factors
