"""Rough fits along the path of a small logistic regression, where a step's cost is mostly Python's.

Newton's method on a dense float32 copy takes few steps, of few calls. The Hessian that ends one lambda's fit
begins the next one's. The exact rows are scored only where rounding could matter.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.lbfgs import lbfgs
from riskmin.solvers.convex.methods.tools.hessian import draw
from riskmin.solvers.convex.problem import KnownPoint, Point, Problem, Step

_MOST_ENTRIES, _MOST_WEIGHTS = 2**20, 256  # of any array; and of the Hessian
_MOST_WORK = 4e7  # multiply-adds for a Hessian
_ROWS_A_WEIGHT = 30  # in a sample for one
_MOST_STIFFNESS = 1e9  # a row's squared length over lambda
_MOST_PASSES = 30
_KEPT_FOR = 2  # passes at one lambda. If they do not arrive, the Hessian is at fault
_STALE = 0.5  # a relative change in the rows' curvatures
_CAUTION = 5.0  # times the gain that a Hessian promises
_AGREEMENT = 1e-4  # of the objectives on the copy and on the exact rows
_FAR_BEHIND = np.float32(-25.0)  # a score's odds count as no less, or their products would be subnormal


def suits(problem: Problem) -> bool:
    """Of a logistic loss with the penalty l2."""
    features, classes = problem.features, max(2, problem.loss.score_count)
    pairs, weights = classes * (classes - 1) // 2, features.width * (classes - 1)
    if features.height * max(features.width, pairs) > _MOST_ENTRIES or weights > _MOST_WEIGHTS:
        return False
    if _sample_size(features.width + 1, pairs) < min(features.height, _ROWS_A_WEIGHT * weights):
        return False
    has_all = np.bincount(problem.labels, problem.shares, classes).all()
    return not (features.is_sharded or features.is_packed) and bool(has_all)


def _sample_size(width: int, pairs: int) -> int:
    """The most rows that a Hessian is made from."""
    return int(min(_MOST_ENTRIES, _MOST_WORK / width) / (width * pairs))


class _Quadratic(NamedTuple):
    """The risk, near these weights."""

    weights: np.ndarray
    risk: float
    gradient: np.ndarray
    hessian: np.ndarray
    curvatures: np.ndarray  # that it was made from, by class and row
    size: float  # their sum, by the rows' leverages

    def objective(self, ridge: np.ndarray) -> float:
        return self.risk + float(ridge @ self.weights**2) / 2

    def moved(self, weights: np.ndarray, risk: float, gradient: np.ndarray) -> "_Quadratic":
        """With its Hessian corrected by BFGS."""
        move, change, hessian = weights - self.weights, gradient - self.gradient, self.hessian
        expected = hessian @ move
        if move @ change > 0.1 * (move @ expected) > 0:
            both = np.array([change, expected])
            hessian = hessian + both.T / (both @ move * [1.0, -1.0]) @ both
        return _Quadratic(weights, risk, gradient, hessian, self.curvatures, self.size)


@lru_cache(8)  # every fold asks
def _of_classes(count: int) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...], np.ndarray]:
    """From lines of weights to scores, and to classes; the pairs of classes, and how each couples lines."""
    # Softmax's best weights sum to 0 over the classes, so they lie in a basis that keeps their norm.
    basis = np.ones((1, 1)) if count == 1 else linalg.helmert(count).T
    to_classes = np.array([[0.0], [1.0]]) if count == 1 else basis
    pairs = first, second = np.triu_indices(len(to_classes), 1)
    apart = to_classes[first] - to_classes[second]
    couplings = (apart[:, :, None] * apart[:, None, :]).reshape(len(apart), -1).T
    return basis, to_classes.astype(np.float32), pairs, couplings


class _Copy:
    """Its weights are flat, with a line for each class but one. The intercept ends each line."""

    def __init__(self, problem: Problem, square_norm: float) -> None:
        self._square_norm = square_norm
        rows, width, count = np.flatnonzero(problem.shares), problem.features.width, problem.loss.score_count
        self._basis, self._to_classes, self._pairs, self._couplings = _of_classes(count)
        self._shares = problem.shares[rows].astype(np.float32)
        self._own = (problem.labels[rows] == np.arange(max(2, count))[:, None]) * self._shares
        block = problem.features.block(rows, np.arange(width), np.float32)
        self._means = self._shares @ block * problem.has_intercept
        self._columns = np.full((width + 1, len(rows)), problem.has_intercept, np.float32)
        np.subtract(block.T, self._means[:, None], out=self._columns[:-1])
        squares = np.square(self._columns)
        self._leverages = 1.0 / np.maximum(squares @ self._shares, np.float32(1e-20)) @ squares
        self.is_penalised = np.tile(np.r_[np.ones(width), not problem.has_intercept], max(1, count - 1))

    def weights(self, point: Point) -> np.ndarray:
        return (np.vstack([point.coef, point.intercept + self._means @ point.coef]) @ self._basis).T.ravel()

    def point(self, problem: Problem, weights: np.ndarray) -> Point:
        own = weights.reshape(-1, len(self._columns)).T @ self._basis.T
        coef, intercept = own[:-1], own[-1] - self._means @ own[:-1]
        risk, scores, *_ = self._scored(weights)
        # A score is rounded in proportion to its terms, and a row's loss in proportion to 1.
        terms = math.sqrt((self._square_norm + 1.0) * (weights @ weights))
        if not problem.rounding * (1.0 + terms) < _AGREEMENT * risk:
            return problem.at(coef, intercept)
        is_behind = scores < 0
        has_ties = is_behind.size - np.count_nonzero(is_behind) > scores.shape[1]
        error_rate = None if has_ties else float(np.vdot(self._own, is_behind))
        return KnownPoint(problem, coef, intercept, risk=risk, error_rate=error_rate)

    def _scored(self, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The risk; by class and row, the scores less the highest, and their odds; and the sums of those."""
        lines = weights.reshape(-1, len(self._columns)).astype(np.float32)
        scores = np.dot(self._to_classes, lines @ self._columns)
        scores -= scores.max(axis=0)
        odds = np.maximum(scores, _FAR_BEHIND)
        np.exp(odds, out=odds)
        totals = odds.sum(axis=0)
        return float(self._shares @ np.log(totals)) - float(np.vdot(self._own, scores)), scores, odds, totals

    def at(self, weights: np.ndarray, near: _Quadratic | None = None) -> _Quadratic:
        """With the Hessian of `near`, if that still serves."""
        columns, shares = self._columns, self._shares
        risk, _, odds, totals = self._scored(weights)
        odds /= totals
        weighted = odds * shares
        gradient = (columns @ (self._to_classes.T @ (weighted - self._own)).T).T
        curvatures = weighted[:1] * odds[1:] if len(odds) == 2 else weighted * (1.0 - odds)
        if near and self._size(curvatures - near.curvatures) < _STALE * near.size:
            return near.moved(weights, risk, gradient.ravel())
        hessian = self._hessian(odds, curvatures)
        return _Quadratic(weights, risk, gradient.ravel(), hessian, curvatures, self._size(curvatures))

    def _size(self, curvatures: np.ndarray) -> float:
        return float((np.abs(curvatures) @ self._leverages).sum())

    def _hessian(self, odds: np.ndarray, by_class: np.ndarray) -> np.ndarray:
        columns, shares, (first, second) = self._columns, self._shares, self._pairs
        lines = self._basis.shape[1]
        if (size := _sample_size(len(columns), len(first))) < columns.shape[1]:
            rows, probabilities = draw(by_class.sum(axis=0).astype(float) * self._leverages, size, 0.5)
            columns, odds = columns.take(rows, 1), odds.take(rows, 1)
            shares = (shares[rows] / probabilities).astype(np.float32)
        # Summed over the pairs of classes, the Hessian has no terms that cancel.
        curvatures = (odds * shares)[first] * odds[second]
        if lines == 1:
            scaled = np.sqrt(curvatures) * columns
            return (scaled @ scaled.T).astype(np.float64)
        by_pair = (curvatures[:, None] * columns).reshape(-1, columns.shape[1]) @ columns.T
        blocks = (self._couplings @ by_pair.reshape(len(curvatures), -1)).reshape(
            lines, lines, len(columns), -1
        )
        return blocks.swapaxes(1, 2).reshape(lines * len(columns), -1)


def small_newton(start: Point, budget: Budget) -> Iterator[Step]:
    """From the first lambda at which float32 fails, L-BFGS goes on."""
    problem, leftovers = start.problem, budget.leftovers
    if "square_norm" not in leftovers:
        norms = problem.features.square_norms
        leftovers["square_norm"] = problem.mean(norms) if norms.max() < 1e20 else np.inf
    if leftovers["square_norm"] < _MOST_STIFFNESS * problem.penalty.lam and "knowledge" not in leftovers:
        if "copy" not in leftovers:
            copy = _Copy(problem, leftovers["square_norm"])
            leftovers["copy"] = copy, copy.at(copy.weights(start))
        copy, near = leftovers["copy"]
        ridge = 2.0 * problem.penalty.l2 * copy.is_penalised
        near, move, guess = _descend(copy, near, ridge, budget)
        leftovers["copy"] = copy, near
        point = copy.point(problem, near.weights + move)
        if point.objective <= (1.0 + _AGREEMENT) * near.objective(ridge) + guess:
            start = point if point.objective < start.objective else start
            yield Step(start, guess=guess)
    leftovers.pop("copy", None)
    yield from lbfgs(start.of(replace(problem, is_rounded=False)), budget)


def _descend(
    copy: _Copy, near: _Quadratic, ridge: np.ndarray, budget: Budget
) -> tuple[_Quadratic, np.ndarray | float, float]:
    """Where it ends, the move that is left, and what that should gain."""
    share = 1.0
    for passes in range(_MOST_PASSES):
        if share == 1.0:
            gradient, objective = near.gradient + ridge * near.weights, near.objective(ridge)
            matrix = near.hessian.copy()
            matrix.flat[:: len(matrix) + 1] = near.hessian.diagonal() * (1.0 + 3e-7) + ridge
            _, move, failed = linalg.lapack.dposv(matrix.T, -gradient, lower=True, overwrite_a=True)
            if failed:
                break
            if (gain := -_CAUTION * float(gradient @ move) / 2) <= budget.epsilon * (objective - gain):
                return near, move, gain
        if not budget.take(1):
            break
        trial = copy.at(near.weights + share * move, near if passes < _KEPT_FOR else None)
        near, share = (trial, 1.0) if trial.objective(ridge) < objective else (near, share / 3)
    return near, 0.0, np.inf
