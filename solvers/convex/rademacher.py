"""A bound on the true risk of every linear model in a ball of weights. docs/validation.md has the formula."""

import math

import numpy as np

from riskmin.solvers.convex.problem import Point
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core.results import RiskBound
from riskmin.solvers.objective import losses
from riskmin.solvers.objective.losses import Binary
from riskmin.solvers.objective.penalties import ElasticNet

_DELTA = 0.05
_LEAST_LIMIT, _STEP = 2.0**-10, 2.0**0.25  # of the grid of limits on a norm or an intercept
_ASSUMPTIONS = (
    "The rows are independent draws from the population that the model will meet, and none there is longer "
    "than the longest here. The features, with their scaling, were fixed before the rows were seen."
)


def risk_bound(solution: Solution) -> RiskBound | None:
    """None without a norm for a penalty, if the cases have unequal weights, or if labels set the scales."""
    problem = solution.problem
    if not isinstance(problem.penalty, ElasticNet) or problem.features.is_graded:
        return None
    counts = np.ones(len(problem.shares)) if problem.counts is None else problem.counts
    order, rows = 1 if problem.penalty.ratio == 1 else 2, float(counts.sum())
    if not np.allclose(problem.shares * rows, counts, rtol=1e-12, atol=0):
        return None
    complexities, spreads, prices = zip(*(_terms(point, order) for point in solution.points), strict=True)
    value = (
        solution.risk
        + 2.0 * sum(complexities)
        + 3.0 * sum(spreads) * math.sqrt((math.log(2 / _DELTA) + sum(prices)) / (2 * rows))
    )
    if not math.isfinite(value):
        return None
    of_zero = sum(_loss_at(point, 0.0) for point in solution.points)
    return RiskBound(value, 1.0 - _DELTA, f"l{order}", vacuous=value >= of_zero, assumptions=_ASSUMPTIONS)


def _terms(point: Point, order: int) -> tuple[float, float, float]:
    """The empirical Rademacher complexity of the losses, the width of their range, and the limits' price."""
    features, loss = point.problem.features, point.problem.loss
    counts = point.problem.counts
    cases = point.problem.cases.astype(np.float64)
    (norms, intercepts), price = _limits(
        np.array([np.linalg.norm(point.coef, order, axis=0), point.intercept])
    )
    if order == 1:  # Massart's lemma
        squares = (
            features.column_squares if counts is None else features.rmatvec(cases[:, None], squared=True)
        )
        reach = math.sqrt(2.0 * math.log(2 * features.width) * squares.max())
    else:
        reach = math.sqrt(np.sum(cases * features.square_norms))
    of_scores = float(norms.sum() * reach / cases.sum() + intercepts.sum() / math.sqrt(cases.sum()))
    largest = float((norms * math.sqrt(features.square_norms[cases > 0].max()) + intercepts).max())
    if not isinstance(loss, Binary):  # Maurer's contraction: sqrt 2 times a Lipschitz constant of sqrt 2
        return 2.0 * of_scores, math.log(loss.score_count) + 2.0 * largest, price
    steepest = max(loss.margin_loss.at(-largest)[1], loss.margin_loss.at(0.0)[1])
    return steepest * of_scores, _loss_at(point, -largest), price


def _limits(sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """The least on the grid that these are within, and the log of the factor by which delta is divided.

    The fit chose the sizes, so the bound must hold for all limits at once. Step k of the grid gets the share
    1 / ((k + 1) (k + 2)) of delta, and these add up to 1.
    """
    steps = np.ceil(np.log(np.maximum(np.abs(sizes) / _LEAST_LIMIT, 1.0)) / math.log(_STEP))
    return _LEAST_LIMIT * _STEP**steps, float(np.log((steps + 1) * (steps + 2)).sum())


def _loss_at(point: Point, score: float) -> float:
    scores = np.full((1, len(point.intercept)), score)
    return float(losses.evaluate(point.problem.loss, np.ones(1, np.int32), scores)[0][0])
