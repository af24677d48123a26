"""How far one problem has come: the best weights, and what is proved or measured of them."""

import logging
import math
from functools import cached_property
from typing import Any

import numpy as np

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.problem import ROUNDING, Point, Problem, Step
from riskmin.solvers.core.results import Criterion, StopReason
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.objective import losses

log = logging.getLogger(__name__)

_MOST_EXCESS = 1e-9  # relative: a bound further above the objective than this is no matter of rounding


class BestSoFar:
    def __init__(self, start: Point, leftovers: dict[str, Any] | None = None) -> None:
        self.problem: Problem = start.problem
        self.point = start
        self.bound = duality.trivial_bound(self.problem) if self.problem.certified else None
        self.leftovers = {} if leftovers is None else leftovers  # the solver's own: see `Budget`
        self.epochs = 0.0
        self.guess = math.inf  # in a rough fit, which proves little: the solver's own guess at the gap
        self.stop_reason: StopReason = "max_seconds"
        self.is_refuted = False  # a bound was found to be false, and so none is trusted
        self._best_dual: np.ndarray | None = None

    @property
    def criterion(self) -> Criterion:
        if self.bound is not None:
            return "duality_gap"
        return "mistakes" if self.problem.loss.traits.scale_free else "stationarity"

    @property
    def gap(self) -> float | None:
        """Rounded up, so that the objective less the gap is a bound too, however small the optimum."""
        if self.bound is None:
            return None
        objective = self.point.objective
        return min(max(objective - self.bound.value, 0.0) * (1.0 + ROUNDING), objective)

    @property
    def epsilon_reached(self) -> float:
        if self.gap is not None:
            return self.gap / self.point.objective if self.gap else 0.0
        return self._distance(Step(self.point, self._best_dual))

    def merit(self, point: Point) -> float:
        """What `point` has least of. The perceptron loss is 0 at w = 0, so there it is mistakes."""
        return self._distance(Step(point)) if self.criterion == "mistakes" else point.objective

    def offer(self, step: Step, proves: bool = True) -> None:
        # Where objectives tie to within rounding, the later point is the more accurate.
        if self.merit(step.point) <= self.merit(self.point) * (1.0 + ROUNDING):
            self.point, self._best_dual = step.point, step.dual
        if proves and self.bound is not None and not self.is_refuted:
            bound = duality.lower_bound(step)
            if bound.value > self.bound.value:
                self.bound = bound
            if self._bound_is_too_high():
                self.settle()

    def may_end_on(self, step: Step, epsilon: float) -> bool:
        """Without a proof, the solver too must be at rest: w = 0 is stationary under some penalties."""
        if self.epsilon_reached > epsilon:
            return False
        return self.criterion != "stationarity" or (not step.provisional and self._distance(step) <= epsilon)

    def settle(self) -> None:
        """Score the weights afresh: a solver's running scores drift by rounding."""
        intercept, is_softmax = self.point.intercept, self.problem.loss.score_count > 1
        self.point = self.problem.at(self.point.coef, intercept - intercept.mean() * is_softmax)
        if self.bound and self._bound_is_too_high():
            log.error("The bound %.17g is above the objective %.17g", self.bound.value, self.point.objective)
            self.bound, self.is_refuted = duality.trivial_bound(self.problem), True

    def _bound_is_too_high(self) -> bool:
        point = self.point
        if self.bound is None or self.bound.value <= point.objective * (1.0 + _MOST_EXCESS):
            return False
        # A score is rounded in proportion to its terms, which may be far larger than it is.
        return self.bound.value - point.objective > ROUNDING * np.abs(point.intercept).max()

    def to_arrays(self) -> Arrays:
        dual = self.bound.dual if self.bound else self._best_dual
        figures = {"epochs": np.array(self.epochs), "stop_reason": np.array(self.stop_reason)}
        return {"coef": self.point.coef, "intercept": self.point.intercept, **figures} | (
            {} if dual is None else {"dual": dual}
        )

    def take_over(self, arrays: Arrays) -> None:
        """Another worker's result. Its bound is not trusted, but made again from its dual point."""
        self.point = self.problem.at(arrays["coef"], arrays["intercept"])
        self.offer(Step(self.point, arrays.get("dual")))
        self.epochs, self.stop_reason = float(arrays["epochs"]), arrays["stop_reason"].item()

    def _distance(self, step: Step) -> float:
        """From the goal, where there is no gap: the share of mistakes, or the relative slope."""
        problem, point = self.problem, step.point
        if self.criterion == "mistakes":
            return problem.mean((2 * problem.labels - 1) * point.scores[:, 0] <= 0)
        if step.dual is None:
            slope = problem.penalty.least_slope(point.coef, point.gradient, self._column_norms**-2)
            return self._length(slope, point.residuals) / self._initial_slope
        # At a kink the solver's dual point is the subgradient, as far as it suits the scores.
        suited = losses.conjugates(problem.loss, problem.labels, step.dual) - (step.dual * point.scores)[:, 0]
        slope = problem.penalty.least_slope(point.coef, problem.rmatvec(step.dual), self._column_norms**-2)
        return max(self._length(slope, step.dual) / self._initial_slope, point.risk + problem.mean(suited))

    def _length(self, slope: np.ndarray, residuals: np.ndarray) -> float:
        """With every column scaled alike, the intercept's too."""
        of_intercept = np.linalg.norm(self.problem.shares @ residuals) * self.problem.has_intercept
        return float(np.hypot(np.linalg.norm(slope / self._column_norms), of_intercept))

    @cached_property
    def _initial_slope(self) -> float:
        zero = self.problem.zero()
        length = self._length(zero.risk_gradient, zero.residuals)
        return length if length > 1e-8 else 1.0

    @cached_property
    def _column_norms(self) -> np.ndarray:
        squares = self.problem.features.rmatvec(self.problem.shares[:, None], squared=True)
        return np.sqrt(np.where(squares > 0, squares, 1.0))
