"""Sequential minimal optimisation (Platt, 1998) on working sets (Joachims, 1999).

The dual: maximise y'c - c'Kc / 2, where sum c = 0 and y_i c_i lies between 0 and share_i / (2 lambda). Its
slopes are y - Kc. Each round picks the rows whose slopes most break optimality, solves for them on their
small block of K, and updates every slope from the kernel lines of the rows that moved.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import Point, Problem, Step
from riskmin.solvers.families.kernel.problem import KernelProblem

_FIRST_SIZE, _SIZE = 64, 512  # early rounds are small, as few of their rows end as support vectors
_ROUND_GAIN = 0.1
_MOST_SPELLS = 30
_SMALL = 2000  # rows: the cache is in float64, and every round is certified
_WORK_BETWEEN = 16  # certificates, in multiples of the cost of one


class Dual(NamedTuple):
    coef: np.ndarray
    slopes: np.ndarray
    low: np.ndarray
    high: np.ndarray


def smo(start: Point, budget: Budget) -> Iterator[Step]:
    problem = start.problem
    assert isinstance(problem, KernelProblem)
    gram, signs = problem.features, 2.0 * problem.labels - 1.0
    in_range = all(1e-15 < size < 1e15 for size in (gram.lengths.max(), gram.sample.squares.max()))
    gram.dtype = np.float32 if gram.height > _SMALL and budget.epsilon >= 1e-5 and in_range else np.float64

    dual, reach = warm_start(start, start.intercept)
    slopes = dual.slopes
    chosen, size = np.zeros(0, np.intp), _FIRST_SIZE if gram.height > _SIZE else _SIZE
    target, certified_at, misses = budget.epsilon, gram.work, 0

    while True:
        chosen, size = _select(dual, chosen, size), min(2 * size, _SIZE)
        working = np.sort(chosen)
        moving = budget.take(len(working) / gram.height)
        if moving:
            coef = _solve(gram.square(working), Dual(*(each[working] for each in dual)), room(problem))
            moved = coef != dual.coef[working]
            gram.add(working[moved], (dual.coef[working] - coef)[moved], slopes)
            dual.coef[working], moving = coef, bool(moved.any())

        intercept = _best_intercept(slopes, signs, reach) if problem.has_intercept else 0.0
        losses = reach @ np.maximum(signs * (slopes - intercept), 0.0)
        objective = losses + dual.coef @ (signs - slopes) / 2
        estimate = (losses - dual.coef @ slopes) / objective if objective > 0 else 0.0
        near = np.count_nonzero((dual.coef == 0) & (signs * (slopes - intercept) > 0))
        support = np.count_nonzero(dual.coef)
        cost = gram.sample.terms * support * (support + 2.0 * near)
        arrived = estimate <= 0.9 * target or not moving
        if not (arrived or gram.height <= _SMALL or gram.work - certified_at >= _WORK_BETWEEN * cost):
            continue
        point = problem.at(dual.coef[:, None].copy(), np.array([intercept]))
        yield Step(point, (-dual.coef / reach)[:, None])
        slopes[:] = signs - (point.scores[:, 0] - intercept)  # rids them of float32's errors
        certified_at = gram.work
        if budget.refusal or (not moving and gram.dtype is np.float64):
            return
        if arrived:
            target, misses = min(target, max(estimate, 0.0)) / 2, misses + 1
            gram.dtype = np.float64 if misses > 3 else gram.dtype


def warm_start(start: Point, intercepts: np.ndarray) -> tuple[Dual, np.ndarray]:
    """The start, shrunk to fit the box; and the box's sizes."""
    problem = start.problem
    signs, reach = 2.0 * problem.labels - 1.0, problem.shares / (2.0 * problem.penalty.l2)
    shrink = 1.0 / max(1.0, float((np.abs(start.coef[:, 0]) / reach).max()))
    low, high = np.minimum(signs * reach, 0.0), np.maximum(signs * reach, 0.0)
    slopes = signs - shrink * (start.scores[:, 0] - intercepts)
    return Dual(np.clip(shrink * start.coef[:, 0], low, high), slopes, low, high), reach


def room(problem: Problem) -> float:
    """Of a phantom row. Without an intercept it is unbounded, and so takes up the constraint."""
    return 0.0 if problem.has_intercept else np.inf


def _select(dual: Dual, previous: np.ndarray, size: int) -> np.ndarray:
    """The steepest rows that can rise and that can fall, then the newest of the last round's free rows.

    Without those, rounds would undo each other, and take twenty times as many.
    """
    coef, slopes, low, high = dual
    if len(coef) <= size:
        return np.arange(len(coef))
    kept = previous[(coef[previous] > low[previous]) & (coef[previous] < high[previous])][: size // 2]
    count = (size - len(kept)) // 2
    rising, falling = np.where(coef < high, -slopes, np.inf), np.where(coef > low, slopes, np.inf)
    rising[kept] = falling[kept] = np.inf
    steepest = np.r_[np.argpartition(rising, count)[:count], np.argpartition(falling, count)[:count]]
    return np.r_[np.setdiff1d(steepest, kept), kept]


def _best_intercept(slopes: np.ndarray, signs: np.ndarray, reach: np.ndarray) -> float:
    """The risk's derivative in b is the weight of the slopes below b, less that of the positive rows."""
    order = np.argsort(slopes)
    below, positive = np.cumsum(reach[order]), reach[signs > 0].sum()
    ends = np.searchsorted(below, [positive * (1.0 - 1e-12), positive * (1.0 + 1e-12)])
    return float(slopes[order[np.minimum(ends, len(order) - 1)]].mean())


def _solve(square: np.ndarray, dual: Dual, room: float) -> np.ndarray:
    """The coefficients once the worst violation has shrunk. The last row of `square` is the phantom."""
    dual = Dual(*(np.append(each, last) for each, last in zip(dual, (0.0, 0.0, -room, room), strict=True)))
    coef, active = dual.coef.copy(), np.arange(len(square))
    top, bottom = _extremes(dual)
    tolerance = _ROUND_GAIN * (top - bottom)
    for _ in range(_MOST_SPELLS):
        done = steps(square, dual, tolerance, max(len(active) // 2, 200))
        coef[active] = dual.coef
        if done:
            break
        # Shrinking: a row at a bound, with a slope beyond all that could pair with it, sits the round out.
        top, bottom = _extremes(dual)
        stays = ((dual.coef < dual.high) & (dual.slopes >= bottom)) | (
            (dual.coef > dual.low) & (dual.slopes <= top)
        )
        if 0 < stays.mean() < 0.8:
            active, square = active[stays], square[stays].compress(stays, axis=1)
            dual = Dual(*(each[stays] for each in dual))
    return coef[:-1]


def _extremes(dual: Dual) -> tuple[float, float]:
    """The greatest slope that can rise, and the least that can fall. At the optimum they do not cross."""
    return (
        dual.slopes.max(initial=-np.inf, where=dual.coef < dual.high),
        dual.slopes.min(initial=np.inf, where=dual.coef > dual.low),
    )


@compiled
def steps(square: np.ndarray, dual: Dual, tolerance: float, most: int) -> bool:
    """Steps in pairs chosen by second-order gain (Fan, Chen and Lin, 2005). True once within tolerance."""
    coef, slopes, low, high = dual
    diagonal, flat = np.empty(len(coef)), 1e-200
    # Added to a slope, these rule a row out without a branch.
    cannot_rise, cannot_fall = np.empty(len(coef)), np.empty(len(coef))
    for row in range(len(coef)):
        diagonal[row], flat = square[row, row], max(flat, 1e-12 * square[row, row])
        cannot_rise[row] = 0.0 if coef[row] < high[row] else -np.inf
        cannot_fall[row] = 0.0 if coef[row] > low[row] else np.inf
    for _ in range(most):
        up, top = -1, -np.inf
        for row in range(len(coef)):
            if slopes[row] + cannot_rise[row] > top:
                up, top = row, slopes[row]
        down, best, widest = -1, 0.0, 0.0
        line = square[up]
        for row in range(len(coef)):
            difference = max(top - slopes[row] - cannot_fall[row], 0.0)
            curvature = max(diagonal[up] + diagonal[row] - 2.0 * line[row], flat)
            widest = max(widest, difference)
            if difference * difference > best * curvature:
                down, best = row, difference * difference / curvature
        if down < 0 or widest <= tolerance:
            return True

        rise, fall = high[up] - coef[up], coef[down] - low[down]
        step = min(best / (top - slopes[down]), rise, fall)
        coef[up] = high[up] if step == rise else min(coef[up] + step, high[up])
        coef[down] = low[down] if step == fall else max(coef[down] - step, low[down])
        for row in (up, down):
            cannot_rise[row] = 0.0 if coef[row] < high[row] else -np.inf
            cannot_fall[row] = 0.0 if coef[row] > low[row] else np.inf
        other = square[down]
        for row in range(len(coef)):
            slopes[row] -= step * (np.float64(line[row]) - other[row])
    return False
