"""Backtracking along a direction, on cached scores: one pass over the data, however many trials."""

import numpy as np

from riskmin.solvers.convex.problem import Point, interpolate
from riskmin.solvers.objective.penalties import ElasticNet

_SUFFICIENT = 1e-4


def line_search(point: Point, direction: np.ndarray) -> Point | None:
    """For a direction in the weights alone. The intercept follows to its best."""
    problem = point.problem
    score_move = problem.features.times(direction)
    intercept_move = np.zeros(len(point.intercept))
    if problem.has_intercept:
        intercept_move = point.intercept_move(score_move)
        score_move += intercept_move

    slope = float(np.vdot(point.gradient, direction))
    if problem.penalty.l1:
        lasso = ElasticNet(problem.penalty.l1, 1.0)
        slope += lasso.value(point.coef + direction) - lasso.value(point.coef)
    full = problem.with_scores(
        point.coef + direction, point.intercept + intercept_move, point.scores + score_move
    )
    moved = backtrack(point, full, slope) if direction.any() else None
    return moved and moved.with_best_intercept()


def backtrack(point: Point, full: Point, slope: float) -> Point | None:
    """The first of ever shorter steps towards `full` that meets Armijo's condition, if any does."""
    trial, length, slope = full, 1.0, min(slope, 0.0)
    for _ in range(60):
        # The gap still falls after the objective has stopped moving in float64, so a tie is accepted.
        change = trial.objective - point.objective
        if change <= _SUFFICIENT * length * slope + point.problem.rounding * point.objective:
            return trial
        # The minimum of the parabola through what is known, within reason.
        parabola = -slope * length / (2.0 * (change - slope * length)) if np.isfinite(change) else 0.0
        length *= min(max(parabola, 0.1), 0.5)
        trial = interpolate(point, full, length)
    return None
