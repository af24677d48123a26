"""The inner problem of `lasso.py`, from products with the Hessian alone. So the rows may be in shards."""

import math

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian
from riskmin.solvers.convex.problem import Point

_ACCURACY = 0.1  # of the violations of optimality, against those at the start
_MOST_PRODUCTS = 200


def solve(point: Point, columns: np.ndarray, scores: np.ndarray, budget: Budget) -> np.ndarray:
    """FISTA with restarts, as in `first_order.py`. A quadratic's slopes follow from one product a step."""
    penalty, metric = point.problem.penalty, point.hessian_diagonal[columns, scores]

    def product(move: np.ndarray) -> np.ndarray:
        vector = np.zeros(point.coef.shape)
        vector[columns, scores] = move
        return hessian.product(point, vector)[columns, scores]

    def violation(weights: np.ndarray, slope: np.ndarray) -> float:
        return float(np.abs(penalty.least_slope(weights, slope, 1.0 / metric)).sum())

    weights = ahead = point.coef[columns, scores]
    slope = slope_ahead = point.gradient[columns, scores]
    target, curvature, t = _ACCURACY * violation(weights, slope), 1.0, 1.0
    for _ in range(_MOST_PRODUCTS):
        if violation(weights, slope) <= target or not budget.take(1):
            break
        steps = 1.0 / (curvature * metric)
        move = penalty.prox(ahead - steps * slope_ahead, steps) - ahead
        change = product(move)
        if move @ change > move @ (move / steps):
            curvature = 1.5 * (move @ change) / (move @ (move * metric))
            continue
        new, new_slope = ahead + move, slope_ahead + change
        t = 1.0 if (move * metric) @ (new - weights) < 0 else t
        previous_t, t = t, (1.0 + math.sqrt(1.0 + 4.0 * t * t)) / 2.0
        momentum = (previous_t - 1.0) / t
        ahead, slope_ahead = new + momentum * (new - weights), new_slope + momentum * (new_slope - slope)
        weights, slope = new, new_slope
    return weights
