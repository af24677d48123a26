"""The hinge by the exponential method of multipliers (Tseng and Bertsekas, 1993).

hinge(m) is the maximum of alpha (1 - m) over 0 <= alpha <= 1. Holding alpha near its last value, by `width`
times their relative entropy, turns that into  width * logistic((m - 1) / width - logit(alpha)).  So each
round is a logistic regression with offsets, in the weights w / width, which Newton's method solves at any
scale of the data. Its residuals are the next alphas.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.newton import newton
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.objective.losses import Binary
from riskmin.solvers.objective.margins import Logistic
from riskmin.solvers.objective.penalties import ElasticNet

_NARROWING = 0.4
_LEAST_WIDTH = 1e-7  # times the objective, where that is below 1: the gap is measured against it
_MOST_LOGIT = 4.0  # an alpha that came too near a bound would be slow to leave it
_MOST_STEPS = 25


def augmented_lagrangian(start: Point, budget: Budget) -> Iterator[Step]:
    problem, point, rows = start.problem, start, start.problem.features
    signs = (2.0 * problem.labels - 1.0)[:, None]
    width, logits, placed_signs = 1.0, np.zeros_like(signs), rows.placed(signs)
    while budget.refusal is None:
        l1, l2 = problem.penalty.l1, problem.penalty.l2 * width
        smoothed = replace(
            problem,
            loss=Binary(Logistic()),
            penalty=ElasticNet(l1 + l2, l1 / (l1 + l2)),
            offsets=rows.placed(-signs * (1.0 / width + logits)),
        )
        inner = smoothed.at(point.coef / width, point.intercept / width).with_best_intercept()
        budget.leftovers.clear()
        steps = newton(inner, budget)
        for _ in range(_MOST_STEPS):
            step = next(steps, None)
            inner = step.point if step else inner
            scores = width * (inner.scores - smoothed.offsets)
            point = problem.with_scores(width * inner.coef, width * inner.intercept, scores)
            # The part of the gap that only a new round can close.
            smoothing_gap = point.risk - problem.mean((inner.residuals * (point.scores - placed_signs))[:, 0])
            allowed = max(smoothing_gap, budget.epsilon * point.objective) / 3
            if not step or width * duality.gap(inner) <= allowed:
                break
        yield Step(point, inner.residuals)
        logits = np.clip(-signs * rows.gathered(inner.scores), -_MOST_LOGIT, _MOST_LOGIT)
        width = max(width * _NARROWING, _LEAST_WIDTH * min(point.objective, 1.0))
