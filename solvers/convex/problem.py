"""The problem, minimise risk + penalty, and what is known of it at a point."""

import weakref
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from riskmin.solvers.convex import balance, unscored
from riskmin.solvers.convex.row_hessians import RowHessians, intercept_inverse
from riskmin.solvers.convex.row_kernels import WeightedSums
from riskmin.solvers.convex.row_problem import RowProblem
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.objective.penalties import Penalty

ROUNDING = 16 * np.finfo(np.float64).eps  # the relative error allowed for in a float64 sum
_NARROW_ROUNDING = float(np.finfo(np.float32).eps)  # rows' errors mostly cancel in their mean
MANY_SCORES = 16  # with more, arrays of rows x scores cost as much as the products
_SURE = 30.0  # a score whose loss is below 1e-13
_OF_CURVATURE = ("hessians", "curvature_totals", "intercept_inverse")
_OF_RISK = ("evaluated", "_sums", "row_losses", "risk", "risk_gradient", "intercept_slope", "error_rate")


@dataclass(frozen=True, eq=False)
class Problem(RowProblem):
    side: int = 0  # 1 or -1 if a tag is on all rows or on none, so that the intercept alone settles it
    is_rounded: bool = field(default=False, kw_only=True)  # its products are in float32: it proves nothing

    def of_tag(self) -> "Problem":
        """With its `side`. The logistic loss then has no minimum, and a solver would chase the intercept."""
        present = self.labels[self.shares > 0]
        return replace(self, side=(int(present.all()) - int(not present.any())) * self.has_intercept)

    def of_rows(self, rows: np.ndarray, shares: np.ndarray) -> "Problem":
        some = Matrix(self.features.block(rows, np.arange(self.features.width), np.float64))
        return Problem(some, self.labels[rows], shares, self.loss, self.penalty, self.has_intercept)

    @property
    def rounded(self) -> "Problem":
        """For a search in narrow numbers, or this problem itself where those gain nothing."""
        narrow = self.features.narrow(self.loss.score_count)
        return self if narrow is self.features else replace(self, features=narrow, is_rounded=True)

    @property
    def rounding(self) -> float:
        """The relative error allowed for in the objective."""
        return _NARROW_ROUNDING if self.is_rounded else ROUNDING

    @property
    def keeps_scores(self) -> bool:
        """Whether the points of `with_gradient_at` come with scores. If not, those cost a product."""
        return not (self.is_rounded and self._has_many_scores)

    @property
    def _has_many_scores(self) -> bool:
        features = self.features
        return self.loss.score_count > MANY_SCORES and not (features.is_sharded or features.is_sparse)

    @cached_property
    def on_shards(self) -> "Problem":
        """What a function gets in its place on each shard: the part of the risk that those rows make."""
        features = self.features
        labels, shares = features.placed(self.labels), features.placed(self.shares)
        no_penalty = Penalty(0.0)
        return features.by_row(
            Problem, features, labels, shares, self.loss, no_penalty, self.has_intercept, self.offsets
        )

    @property
    def convex(self) -> bool:
        return self.loss.traits.convex and self.penalty.convex

    @cached_property
    def certified(self) -> bool:
        return self.convex and self.penalty.lam > 0

    def at(self, coef: np.ndarray, intercept: np.ndarray) -> "Point":
        last = self._remembered[0]() if self._remembered else None
        if last and last.coef is coef:
            moved = np.abs(intercept - last.intercept).max()
            if moved <= ROUNDING * np.abs(intercept).max():  # centring it again changes a last bit
                return last
        scores = self.features.times(coef)
        scores += intercept if self.offsets is None else intercept + self.offsets
        return Point(self, coef, intercept, scores)

    def remember(self, point: "Point") -> None:
        """For a point that was just scored from the data. While it lives, `at` takes no product for it."""
        self._remembered[:] = [weakref.ref(point)]

    @cached_property
    def _remembered(self) -> list[weakref.ref["Point"]]:
        return []

    def with_risk_at(self, coef: np.ndarray, intercept: np.ndarray) -> "Point":
        """`at`, for a point whose scores may never be wanted."""
        if self._has_many_scores:
            return KnownPoint(self, coef, intercept, **unscored.with_residuals_at(self, coef, intercept))
        return self.at(coef, intercept)

    def with_scores(self, coef: np.ndarray, intercept: np.ndarray, scores: np.ndarray) -> "Point":
        """`at`, where the scores follow from other points' without a pass over the data.

        Shards make the pass, since a lost one would otherwise have to go through every earlier point again.
        """
        return self.at(coef, intercept) if self.features.is_sharded else Point(self, coef, intercept, scores)

    def with_gradient_at(self, coef: np.ndarray, intercept: np.ndarray) -> "Point":
        """`at`, for a point whose gradient will be wanted: both come from one pass over the data."""
        if not self.keeps_scores:
            return KnownPoint(self, coef, intercept, **unscored.with_gradient_at(self, coef, intercept))
        found = self._round_trip(coef, intercept)
        risk, gradient, slope = self.features.summed(attrgetter("sums"), found)
        by_rows = {"scores": found.scores, "evaluated": (found.row_losses, found.residuals)}
        return KnownPoint(
            self, coef, intercept, **by_rows, risk=risk, risk_gradient=gradient, intercept_slope=slope
        )

    def zero(self) -> "Point":
        count = self.loss.score_count
        return Point(self, np.zeros((self.features.width, count)), np.zeros(count), self.zero_scores())

    def origin(self) -> "Point":
        """w = 0, with the best intercept if the loss is convex."""
        if self._has_many_scores or (self.is_rounded and self.loss.score_count > 1):
            intercept = self._intercept_guess() * self.has_intercept
            coef = np.zeros((self.features.width, len(intercept)))
            return KnownPoint(self, coef, intercept, **unscored.at_origin(self, intercept))
        zero, traits = self.zero(), self.loss.traits
        if sure := self.side * _SURE:
            return replace(zero, intercept=zero.intercept + sure, scores=zero.scores + sure)
        if not (traits.convex and self.has_intercept):
            return zero
        if traits.smooth:
            guess = self._intercept_guess()
            return replace(zero, intercept=guess, scores=zero.scores + guess).with_best_intercept()
        side = np.sign(2.0 * self.positive_share - 1.0)  # the hinge: the heavier class gets a margin of 1
        return replace(zero, intercept=zero.intercept + side, scores=zero.scores + side)

    def complexity(self, point: "Point") -> float:
        return self.penalty.complexity(point.coef)

    def balanced(self, dual: np.ndarray, may_overwrite: bool = False) -> np.ndarray:
        """A dual point near this one that meets the intercept's constraint."""
        if not self.has_intercept or _is_balanced(self.weighted_sums(dual)):
            return dual
        return self.scaled_by_class(dual, balance.factors(self.loss, self._class_totals(dual)), may_overwrite)


def _is_balanced(sums: WeightedSums) -> bool:
    """Whether the weighted residuals sum to zero, to within rounding."""
    totals, sizes = sums
    return bool(np.abs(totals).sum() <= ROUNDING * sizes.sum())


@dataclass(frozen=True, eq=False)
class Point:
    """Weights and their scores. Everything else is worked out at most once, and no array is ever changed."""

    problem: Problem
    coef: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray
    error_rate: ClassVar[float | None] = None  # known to a point that comes without scores

    def of(self, problem: Problem) -> "Point":
        """The same weights in another problem on the same rows."""
        if self.problem.is_rounded and not problem.is_rounded:
            return problem.with_risk_at(self.coef, self.intercept)
        names = ("scores", *(_OF_RISK + _OF_CURVATURE if problem.loss is self.problem.loss else ()))
        known = {name: value for name, value in vars(self).items() if name in names}
        return KnownPoint(problem, self.coef, self.intercept, **known)

    def with_gradient(self) -> "Point":
        """The same weights. Where points keep no scores, it spares working those out for the gradient."""
        if self.problem.keeps_scores or "risk_gradient" in vars(self):
            return self
        return self.problem.with_gradient_at(self.coef, self.intercept)

    def of_rows(self, rows: np.ndarray, shares: np.ndarray) -> "Point":
        """The same weights, on some rows alone."""
        return self.problem.of_rows(rows, shares).at(self.coef, self.intercept)

    def with_hessians(self, hessians: RowHessians) -> "Point":
        """For a solver whose equations have curvatures of their own."""
        return KnownPoint(self.problem, self.coef, self.intercept, scores=self.scores, hessians=hessians)

    @cached_property
    def evaluated(self) -> tuple[np.ndarray, np.ndarray]:
        evaluated = self.problem.evaluate(self.scores)
        return evaluated[0], evaluated[1]

    @cached_property
    def row_losses(self) -> np.ndarray:
        return self.evaluated[0]

    @property
    def residuals(self) -> np.ndarray:
        return self.evaluated[1]

    def has_residuals(self, array: np.ndarray) -> bool:
        """Whether they are this very array. It does not work them out to see."""
        return "evaluated" in vars(self) and array is self.residuals

    @cached_property
    def _sums(self) -> tuple[float, WeightedSums]:
        if self.problem.features.is_sharded:
            return self.problem.risk_and_sums(self.row_losses, self.residuals)
        return self.risk, self.problem.weighted_sums(self.residuals)

    @cached_property
    def risk(self) -> float:
        return self._sums[0] if self.problem.features.is_sharded else self.problem.mean(self.row_losses)

    @cached_property
    def complexity(self) -> float:
        return self.problem.complexity(self)

    @cached_property
    def objective(self) -> float:
        return self.risk + self.problem.penalty.lam * self.complexity

    @cached_property
    def risk_gradient(self) -> np.ndarray:
        return self.problem.rmatvec(self.residuals)

    @cached_property
    def gradient(self) -> np.ndarray:
        """Of the objective's smooth part: all but a penalty's kink."""
        return self.risk_gradient + self.problem.penalty.smooth_gradient(self.coef)

    @cached_property
    def intercept_slope(self) -> np.ndarray:
        return self._sums[1][0]

    @cached_property
    def hessians(self) -> RowHessians:
        return self.problem.row_hessians(self.residuals)

    @cached_property
    def curvature_totals(self) -> np.ndarray:
        """By score."""
        return self.problem.features.summed(attrgetter("totals"), self.hessians)

    @cached_property
    def intercept_inverse(self) -> np.ndarray:
        """The pseudo-inverse of the Hessian in the intercept; zero without one."""
        return intercept_inverse(self.problem.features.summed(attrgetter("of_intercept"), self.hessians))

    def intercept_move(self, moves: np.ndarray) -> np.ndarray:
        """How the best intercept answers a move in the scores, to first order."""
        if not self.problem.has_intercept:
            return np.zeros(len(self.intercept))
        return -self.intercept_inverse @ self.problem.features.summed(RowHessians.pull, self.hessians, moves)

    @cached_property
    def curved_means(self) -> np.ndarray:
        """The mean row, weighted by each score's curvatures. It is 0 without an intercept."""
        if not self.problem.has_intercept:
            return np.zeros(self.coef.shape)
        totals = np.maximum(self.curvature_totals, 1e-300)
        return self.problem.features.rmatvec(self.hessians.diagonal) / totals

    @cached_property
    def hessian_diagonal(self) -> np.ndarray:
        """In the weights, with each score's own intercept eliminated."""
        problem, curvatures = self.problem, self.hessians.diagonal
        centred = squares = problem.features.rmatvec(curvatures, squared=True)
        if problem.has_intercept:
            centred = np.maximum(squares - self.curved_means**2 * self.curvature_totals, 1e-12 * squares)
        return centred + 2.0 * problem.penalty.l2 + 1e-300

    def with_best_intercept(self) -> "Point":
        """Minimise a smooth loss over the intercept alone, by Newton's method on the cached scores."""
        return self._best_intercept or self

    @cached_property
    def _best_intercept(self) -> "Point | None":
        problem = self.problem
        if not (problem.has_intercept and problem.loss.traits.smooth) or problem.side:
            return None
        point = self
        for _ in range(50 if problem.loss.traits.convex else 5):  # else the best may be at infinity
            if _is_balanced(point._sums[1]):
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
        step = -self.intercept_inverse @ slope
        if not self.problem.loss.traits.convex:  # `hessians` is only a bound, and would crawl
            nudged = replace(self, scores=self.scores + 1e-6).intercept_slope
            step /= np.maximum(self.intercept_inverse @ (nudged - slope) / 1e-6, 0.05)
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
            step = step / 2
        return None


class KnownPoint(Point):
    """It comes with some of its properties. Without scores, it works those out only if they are asked for."""

    def __init__(self, problem: Problem, coef: np.ndarray, intercept: np.ndarray, **known: Any) -> None:
        vars(self).update(known, problem=problem, coef=coef, intercept=intercept)

    @cached_property
    def scores(self) -> np.ndarray:
        if not self.coef.any():
            return np.tile(self.intercept, (self.problem.features.height, 1))
        scores = self.problem.features.times(self.coef)
        scores += self.intercept
        return scores


def interpolate(one: Point, other: Point, share: float) -> Point:
    """So far along the line from one point to the other, in the first one's problem."""
    problem, coef = one.problem, one.coef + share * (other.coef - one.coef)
    intercept = one.intercept + share * (other.intercept - one.intercept)
    if not problem.keeps_scores:
        return problem.with_gradient_at(coef, intercept)
    if other.problem.is_rounded and not problem.is_rounded:
        return problem.at(coef, intercept)
    return problem.with_scores(coef, intercept, one.scores + share * (other.scores - one.scores))


class Step(NamedTuple):
    """What a solver yields: where it is, and its own guess at the dual point if it has one."""

    point: Point
    dual: np.ndarray | None = None
    provisional: bool = False  # stationary or not, the solver means to go on
    guess: float | None = None  # at what the budget's epsilon is measured by, without the cost of a proof
