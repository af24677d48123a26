"""The range of lambdas that is worth trying."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskmin.solvers.convex.problem import MANY_SCORES, Point, Problem
from riskmin.solvers.objective.penalties import L0, LHalf

POINTS = 30
_HEAVY = 30.0  # times the light lambda. Up there, the held-out risk changes slowly if it is near its least
_AMPLE = 5.0  # the risk of w = 0, summed over the cases, for each weight. Then there is little to overfit


class LambdaGrid(NamedTuple):
    largest: float  # gives w = 0, or nearly
    light: float  # as for C = 1 on the column of the smallest scale: below it, no column is held back
    smallest: float
    points: int = POINTS
    heavy: float = np.inf  # above it, only every second lambda is tried

    def lambdas(self) -> list[float]:
        even = np.geomspace(self.largest, self.smallest, self.points).tolist()
        return [lam for place, lam in enumerate(even) if place % 2 == 0 or lam <= self.heavy]


def primal_grid(problems: Sequence[Problem]) -> LambdaGrid:
    penalty = problems[0].penalty
    origins = [problem.origin() for problem in problems]
    slopes = np.hstack([_slope(origin) for origin in origins])
    risk, (cases, scales) = sum(origin.risk for origin in origins), _cases_and_scales(problems[0])
    scale = float(scales.min())
    if isinstance(penalty, L0):  # no feature can gain more than all the risk
        return LambdaGrid(risk, 1.0 / cases, min(risk / 1e3, 0.1 / cases))
    if penalty.l1 or isinstance(penalty, LHalf):
        largest = float(np.abs(slopes).max()) * (penalty.lam / penalty.l1 if penalty.l1 else 1.0)
        light, depth = min(np.sqrt(scale), scale if penalty.l2 else np.inf) / cases, 30.0
    else:  # w is about -slopes / (2 lambda), which gains a twentieth of the risk
        largest = 10.0 * float(np.vdot(slopes, slopes)) / risk
        light, depth = scale / (2.0 * cases), 1e3
    largest = largest if largest > 1e-12 * light else light
    grid = LambdaGrid(largest, light, min(light / depth, largest / 1e3))
    if penalty.l1 or isinstance(penalty, LHalf):
        return grid
    # Over many classes the risk of w = 0 is large, and says little of what a fit will leave.
    telling = risk if problems[0].loss.score_count <= MANY_SCORES else min(risk, 1.0)
    if problems[0].features.is_graded or telling * cases < _AMPLE * slopes.size:
        return grid._replace(heavy=_HEAVY * light)
    # The held-out risk is so flat near its least that half as many lambdas come as close.
    return grid._replace(points=POINTS // 2, heavy=_HEAVY * float(np.median(scales)) / (2.0 * cases))


def _cases_and_scales(problem: Problem) -> tuple[float, np.ndarray]:
    """A column's scale is the mean square of its stored entries."""
    features = problem.features
    if problem.counts is None:
        return features.height, features.scales
    counts = problem.counts.astype(np.float64)
    scales = features.rmatvec(counts[:, None], squared=True)[:, 0] / np.maximum(
        features.presence(counts), 1.0
    )
    return counts.sum(), np.where(scales > 1e-300, scales, scales.max() or 1.0)


def _slope(origin: Point) -> np.ndarray:
    """The risk's gradient at w = 0 and the best intercept."""
    problem = origin.problem
    if problem.loss.traits.convex and problem.loss.traits.smooth:
        rough = problem.rounded
        return (origin if rough.keeps_scores else origin.of(rough).with_gradient()).risk_gradient
    # With an intercept, the classes' pulls must balance: the lighter one pulls in full.
    residuals, positive = problem.zero().residuals, problem.positive_share
    totals = np.array([1.0 - positive, positive])
    balance = totals.min() / np.maximum(totals, 1e-300) if problem.has_intercept else np.ones(2)
    return problem.rmatvec(problem.scaled_by_class(residuals, balance))
