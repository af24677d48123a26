"""The problem, minimise risk + penalty, and what is known of it at a point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from solvers.compute.jit import compiled
from solvers.convex.row_hessians import RowHessians
from solvers.core import cases
from solvers.matrix.matrix import Matrix
from solvers.objective import losses
from solvers.objective.margins import Logistic
from solvers.objective.penalties import Penalty

ROUNDING = 16 * np.finfo(np.float64).eps  # the relative error allowed for in a float64 sum


@compiled
def weighted_sums(shares: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """shares @ values, and shares @ abs(values)."""
    totals, sizes = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    for first in range(0, len(shares), 512):  # in blocks, which keeps rounding small
        for score in range(values.shape[1]):
            total = size = 0.0
            for row in range(first, min(first + 512, len(shares))):
                total += shares[row] * values[row, score]
                size += shares[row] * abs(values[row, score])
            totals[score] += total
            sizes[score] += size
    return totals, sizes


@dataclass(frozen=True, eq=False)
class Problem:
    features: Matrix
    labels: np.ndarray  # class codes, int32
    shares: np.ndarray  # row weights that sum to 1
    loss: losses.Loss
    penalty: Penalty
    has_intercept: bool
    offsets: np.ndarray | None = None  # rows x scores: added to the scores, in a solver's inner problem
    counts: np.ndarray | None = None  # if rows stand for several cases: how many

    @property
    def cases(self) -> np.ndarray:
        return cases.of_rows(self.shares, self.counts)

    @property
    def convex(self) -> bool:
        return self.loss.traits.convex and self.penalty.convex

    @property
    def certified(self) -> bool:
        return self.convex and self.penalty.lam > 0

    def at(self, coef: np.ndarray, intercept: np.ndarray) -> "Point":
        scores = self.features.times(coef)
        scores += intercept if self.offsets is None else intercept + self.offsets
        return Point(self, coef, intercept, scores)

    def zero(self) -> "Point":
        count = self.loss.score_count
        coef, scores = np.zeros((self.features.width, count)), np.zeros((self.features.height, count))
        return Point(self, coef, np.zeros(count), scores)

    def origin(self) -> "Point":
        """w = 0, with the best intercept if the loss is convex."""
        zero, traits = self.zero(), self.loss.traits
        if not (traits.convex and self.has_intercept):
            return zero
        if traits.smooth:
            guess = self._intercept_guess()
            return replace(zero, intercept=guess, scores=zero.scores + guess).with_best_intercept()
        side = np.sign(2.0 * self.mean(self.labels) - 1.0)  # the hinge: the heavier class gets a margin of 1
        return replace(zero, intercept=zero.intercept + side, scores=zero.scores + side)

    def _intercept_guess(self) -> np.ndarray:
        """The best intercept for w = 0, in closed form."""
        totals = np.bincount(self.labels, self.shares, max(2, self.loss.score_count))
        logs = np.log(np.maximum(totals, 1e-300))
        if self.loss.score_count > 1:
            return logs - logs.mean()
        is_logistic = isinstance(self.loss, losses.Binary) and isinstance(self.loss.margin_loss, Logistic)
        return np.diff(logs if is_logistic else totals)

    def mean(self, per_row: np.ndarray) -> float:
        return float(np.sum(self.shares * per_row))

    def correlate(self, residuals: np.ndarray) -> np.ndarray:
        return self.features.correlate(self.shares[:, None] * residuals)

    def complexity(self, point: "Point") -> float:
        return self.penalty.complexity(point.coef)

    def is_balanced(self, residuals: np.ndarray) -> bool:
        """Whether the weighted residuals sum to zero, to within rounding."""
        totals, sizes = weighted_sums(self.shares, residuals)
        return bool(np.abs(totals).sum() <= ROUNDING * sizes.sum())


@dataclass(frozen=True, eq=False)
class Point:
    """Weights and their scores. Everything else is worked out at most once, and no array is ever changed."""

    problem: Problem
    coef: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray

    def of(self, problem: Problem) -> "Point":
        """The same weights in another problem on the same rows."""
        point = replace(self, problem=problem)
        if problem.loss is self.problem.loss:
            of_risk = ("_evaluated", "risk_gradient", "hessians")
            point.__dict__.update({name: self.__dict__[name] for name in of_risk if name in self.__dict__})
        return point

    @cached_property
    def _evaluated(self) -> tuple[np.ndarray, np.ndarray]:
        return losses.evaluate(self.problem.loss, self.problem.labels, self.scores)

    @property
    def row_losses(self) -> np.ndarray:
        return self._evaluated[0]

    @property
    def residuals(self) -> np.ndarray:
        return self._evaluated[1]

    @cached_property
    def risk(self) -> float:
        return self.problem.mean(self.row_losses)

    @cached_property
    def complexity(self) -> float:
        return self.problem.complexity(self)

    @property
    def objective(self) -> float:
        return self.risk + self.problem.penalty.lam * self.complexity

    @cached_property
    def risk_gradient(self) -> np.ndarray:
        return self.problem.correlate(self.residuals)

    @cached_property
    def gradient(self) -> np.ndarray:
        """Of the objective's smooth part: all but a penalty's kink."""
        return self.risk_gradient + self.problem.penalty.smooth_gradient(self.coef)

    @cached_property
    def intercept_slope(self) -> np.ndarray:
        return weighted_sums(self.problem.shares, self.residuals)[0]

    @cached_property
    def hessians(self) -> RowHessians:
        problem = self.problem
        diagonal, coupling = problem.loss.hessians(problem.labels, problem.shares, self.residuals)
        return RowHessians(diagonal, coupling, problem.has_intercept)

    @cached_property
    def hessian_diagonal(self) -> np.ndarray:
        """In the weights, with each score's own intercept eliminated."""
        problem, curvatures = self.problem, self.hessians.diagonal
        centred = squares = problem.features.correlate(curvatures, squared=True)
        if problem.has_intercept:
            totals = np.maximum(np.ones(len(curvatures)) @ curvatures, 1e-300)
            centred = np.maximum(
                squares - problem.features.correlate(curvatures) ** 2 / totals, 1e-12 * squares
            )
        return centred + 2.0 * problem.penalty.l2 + 1e-300

    def with_best_intercept(self) -> "Point":
        """Minimise a smooth loss over the intercept alone, by Newton's method on the cached scores."""
        return self._best_intercept or self

    @cached_property
    def _best_intercept(self) -> "Point | None":
        problem = self.problem
        if not (problem.has_intercept and problem.loss.traits.smooth):
            return None
        point = self
        for _ in range(50 if problem.loss.traits.convex else 5):  # else the best may be at infinity
            if problem.is_balanced(point.residuals):
                break
            moved = point._intercept_step()
            if moved is None:
                break
            point = moved
        if point is self:
            return None
        point.__dict__["_best_intercept"] = None
        return point

    def _intercept_step(self) -> "Point | None":
        slope = self.intercept_slope
        step = -self.hessians.intercept_inverse @ slope
        if not self.problem.loss.traits.convex:  # `hessians` is only a bound, and would crawl
            nudged = replace(self, scores=self.scores + 1e-6).intercept_slope
            step /= np.maximum(self.hessians.intercept_inverse @ (nudged - slope) / 1e-6, 0.05)
        length = np.abs(step).max()
        if length <= ROUNDING * np.abs(self.intercept).max() / 16:
            return None
        step *= min(1.0, 8.0 / length)  # far out, a logistic loss is too flat for Newton's step to mean much
        for _ in range(20):
            trial = replace(self, intercept=self.intercept + step, scores=self.scores + step)
            if trial.risk < self.risk * (1.0 - ROUNDING):
                return trial
            if trial.risk <= self.risk * (1.0 + ROUNDING):
                flatter = np.abs(trial.intercept_slope).sum() < np.abs(slope).sum() / 2
                return trial if flatter else None
            step /= 2
        return None


def interpolate(one: Point, other: Point, share: float) -> Point:
    """So far along the line from one point to the other, in the first one's problem."""
    return Point(
        one.problem,
        one.coef + share * (other.coef - one.coef),
        one.intercept + share * (other.intercept - one.intercept),
        one.scores + share * (other.scores - one.scores),
    )


class Step(NamedTuple):
    """What a solver yields: where it is, and its own guess at the dual point if it has one."""

    point: Point
    dual: np.ndarray | None = None
    provisional: bool = False  # stationary or not, the solver means to go on
