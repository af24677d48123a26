"""Proximal Newton's inner problem: minimise g'(w - start) + (w - start)'H(w - start) / 2 + l1 * |w|."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools.hessian import exact
from riskmin.solvers.convex.methods.tools.preconditioners import Inverse, cholesky
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.matrix.rows import Rows, dot
from riskmin.solvers.objective.penalties import soft_threshold

_DENSE_ACCURACY = 1e-3  # of the largest violation of optimality, against that at the start
_LOOSE, _TIGHT = 0.3, 0.03  # likewise, of their sum, in sweeps over columns
_MOMENTUM = 0.7  # from one such sweep to the next
_SETBACK = 1.5  # it is dropped when the violations have grown by this factor
_SPELL, _FEW = 5, 48  # if so many sweeps do not halve them, so many weights are solved for together
_DENSE_SWEEPS = 20  # between linear solves
_MOST_HELD = 50


def solve_dense(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, l1: float, budget: Budget
) -> np.ndarray:
    """Coordinate descent finds the signs; linear solves on them finish where it would crawl."""
    weights, slope = start.copy(), gradient.copy()
    target = _DENSE_ACCURACY * _dense_sweeps(hessian, slope, weights, l1, 1, 0.0)
    for _ in range(30):
        if _dense_sweeps(hessian, slope, weights, l1, _DENSE_SWEEPS, target) <= target or not budget.take():
            break
        used = np.flatnonzero(weights)
        if len(used):
            pull = slope[used] + l1 * np.sign(weights[used])
            move = np.zeros(len(weights))
            move[used] = _keeping_signs(cholesky(hessian, used), pull, weights[used]) - weights[used]
            change = hessian @ move
            if move[used] @ (pull + change[used] / 2) < 0:  # rounding can spoil a nearly singular solve
                weights += move
                slope += change
    return weights


def _keeping_signs(solve: Inverse, pull: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Head for the quadratic's minimum. A weight that reaches 0 is held there, by updating the inverse."""
    weights, move = start.copy(), -solve(pull)
    updates = np.empty((_MOST_HELD, len(start)))
    for held in range(_MOST_HELD):
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            room = np.where(move * weights < 0, -weights / move, np.inf)
        first = int(room.argmin())
        if room[first] >= 1.0:
            return weights + move
        weights += room[first] * move
        weights[room == room[first]] = 0.0
        move *= 1.0 - room[first]
        column = solve(np.eye(1, len(start), first)[0]) - updates[:held, first] @ updates[:held]
        if not column[first] > 0:
            break
        updates[held] = column / np.sqrt(column[first])
        move -= column * (move[first] / column[first])
        move[weights == 0] = 0.0
    return weights


@row_loop
def _violation(weight: float, slope: float, l1: float) -> float:
    return abs(soft_threshold(slope, l1) if weight == 0.0 else slope + np.sign(weight) * l1)


@row_loop
def _dense_sweeps(
    hessian: np.ndarray, slope: np.ndarray, weights: np.ndarray, l1: float, sweeps: int, target: float
) -> float:
    worst = 0.0
    for _ in range(sweeps):
        worst = 0.0
        for a in range(len(weights)):
            worst = max(worst, _violation(weights[a], slope[a], l1))
            new = soft_threshold(hessian[a, a] * weights[a] - slope[a], l1) / hessian[a, a]
            move, weights[a] = new - weights[a], new
            if move != 0.0:
                for b in range(len(weights)):
                    slope[b] += move * hessian[a, b]
        if worst <= target:
            break
    return worst


class ColumnHessian(NamedTuple):
    """The Hessian, unformed. Weight a is of the column `rows[places[a]]` and the score `scores[a]`."""

    rows: Rows
    places: np.ndarray
    scores: np.ndarray
    curvatures: np.ndarray  # scores x data rows: each row's Hessian is diag(curvatures) - coupling coupling'
    coupling: np.ndarray  # likewise; empty for two classes
    cross: np.ndarray  # weights x scores: the Hessian between each weight and the intercept
    follow: np.ndarray  # weights x scores: the intercept's answer to a unit move of each weight
    diagonal: np.ndarray
    ridge: float


class ColumnState(NamedTuple):
    weights: np.ndarray
    pull: np.ndarray  # scores x data rows: curvatures * the move in the scores
    coupled: np.ndarray  # data rows: coupling' the move in the scores
    intercept: np.ndarray


def solve_by_columns(
    point: Point, columns: np.ndarray, scores: np.ndarray, most_sweeps: int, budget: Budget
) -> tuple[np.ndarray, bool]:
    """Coordinate descent in random order on the data's own columns, as in Yuan, Ho and Lin's newGLMNET.

    Returns the weights, and whether they are accurate enough.
    """
    hessian = _column_hessian(point, columns, scores)
    start, gradient = point.coef[columns, scores], point.gradient[columns, scores]
    count, height = hessian.curvatures.shape
    state = ColumnState(start.copy(), np.zeros((count, height)), np.zeros(height), np.zeros(count))
    sweep = partial(_column_sweep, hessian, start, gradient, point.problem.penalty.l1)
    accuracy, slopes = _column_accuracy(point, start, budget), np.empty(len(start))
    last, streak, marked, violations = ColumnState(*(each.copy() for each in state)), 0, start, []
    for done in range(1, most_sweeps + 1):
        violations.append(
            violation := sweep(state, budget.random.permutation(len(start)), np.empty(0), slopes)
        )
        if violation <= accuracy * violations[0] or not budget.take():
            return state.weights, True
        streak = streak + 1 if violation < _SETBACK * min(violations) else 0
        if done % _SPELL == 0:
            if done > _SPELL and violation > violations[-1 - _SPELL] / 2:
                travelled = hessian.diagonal * (state.weights - marked) ** 2
                few, streak = np.sort(np.argsort(-travelled, kind="stable")[:_FEW]), 0
                _solve_together(
                    point, columns[few], scores[few], state.weights[few], partial(sweep, state, few), budget
                )
            marked = state.weights.copy()
        # All of the state is linear in the weights.
        momentum = min(streak / (streak + 2), _MOMENTUM)
        ahead = (now + momentum * (now - then) for now, then in zip(state, last, strict=True))
        state, last = ColumnState(*ahead), state
    return last.weights, violations[-1] <= _LOOSE * violations[0]


def _column_accuracy(point: Point, start: np.ndarray, budget: Budget) -> float:
    """Momentum takes some sweeps to gather. So once few weights are new, a step goes as far as is useful."""
    if budget.is_rough or not point.problem.certified or np.count_nonzero(start) < 0.9 * len(start):
        return _LOOSE
    needed = budget.epsilon * point.objective / max(duality.gap(point), 1e-300) / 2
    return min(max(needed, _TIGHT), _LOOSE)


def _solve_together(
    point: Point,
    columns: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    set_to: Callable[[np.ndarray, np.ndarray], float],
    budget: Budget,
) -> None:
    """For a few weights: those of columns that are nearly alike crawl if they move one at a time."""
    problem, slopes = point.problem, np.empty(len(weights))
    distinct, places = np.unique(columns, return_inverse=True)
    narrow = point.of(replace(problem, features=problem.features.keep_columns(distinct)))
    set_to(weights, slopes)
    set_to(
        solve_dense(exact(narrow, places, scores).matrix, slopes, weights, problem.penalty.l1, budget), slopes
    )


def _column_hessian(point: Point, columns: np.ndarray, scores: np.ndarray) -> ColumnHessian:
    problem, hessians = point.problem, point.hessians
    distinct, places = np.unique(columns, return_inverse=True)
    rows = problem.features.columns(distinct).rows
    curvatures, coupling = hessians.diagonal, np.empty((0, 0))
    if hessians.coupling is not None:
        curvatures, coupling = curvatures + hessians.coupling**2, hessians.coupling
    curvatures, coupling = np.ascontiguousarray(curvatures.T), np.ascontiguousarray(coupling.T)
    squares = np.zeros(len(columns))
    cross = np.zeros((len(columns), problem.loss.score_count if problem.has_intercept else 0))
    _column_curvatures(rows, places, scores, curvatures, coupling, squares, cross)
    follow = -cross @ point.intercept_inverse if problem.has_intercept else cross
    ridge = 2.0 * problem.penalty.l2
    diagonal = np.maximum(squares + (cross * follow).sum(axis=1), 1e-10 * squares) + ridge + 1e-300
    return ColumnHessian(rows, places, scores, curvatures, coupling, cross, follow, diagonal, ridge)


@row_loop
def _column_curvatures(
    rows: Rows,
    places: np.ndarray,
    scores: np.ndarray,
    curvatures: np.ndarray,
    coupling: np.ndarray,
    squares: np.ndarray,
    cross: np.ndarray,
) -> None:
    for a in range(len(places)):
        score = scores[a]
        for position in rows.positions(places[a]):
            row, value = rows.entry(places[a], position)
            own = coupling[score, row] if len(coupling) else 0.0
            squares[a] += value * value * (curvatures[score, row] - own * own)
            if cross.shape[1]:
                cross[a, score] += value * curvatures[score, row]
                for other in range(len(coupling)):
                    cross[a, other] -= value * own * coupling[other, row]


@row_loop
def _column_sweep(
    hessian: ColumnHessian,
    start: np.ndarray,
    gradient: np.ndarray,
    l1: float,
    state: ColumnState,
    order: np.ndarray,
    goals: np.ndarray,
    slopes: np.ndarray,
) -> float:
    """Set each weight to its best, or to its goal if there are any, and note the slope that it had.

    Returns the sum of the violations of optimality that it met, each as the slope that it removed.
    """
    rows, weights, is_coupled = hessian.rows, state.weights, len(hessian.coupling) > 0
    violation = 0.0
    for index, a in enumerate(order):
        column, score = hessian.places[a], hessian.scores[a]
        slope = gradient[a] + hessian.ridge * (weights[a] - start[a])
        for other in range(hessian.cross.shape[1]):
            slope += hessian.cross[a, other] * state.intercept[other]
        pull, curvatures = state.pull[score], hessian.curvatures[score]
        slope += dot(rows, column, pull)
        if is_coupled:
            for position in rows.positions(column):
                row, value = rows.entry(column, position)
                slope -= value * hessian.coupling[score, row] * state.coupled[row]

        best = soft_threshold(hessian.diagonal[a] * weights[a] - slope, l1) / hessian.diagonal[a]
        new = goals[index] if len(goals) else best
        move, weights[a], slopes[index] = new - weights[a], new, slope
        violation += hessian.diagonal[a] * abs(move)
        if move == 0.0:
            continue

        for other in range(hessian.cross.shape[1]):
            state.intercept[other] += move * hessian.follow[a, other]
        for position in rows.positions(column):
            row, value = rows.entry(column, position)
            pull[row] += move * value * curvatures[row]
        if is_coupled:
            for position in rows.positions(column):
                row, value = rows.entry(column, position)
                state.coupled[row] += move * value * hessian.coupling[score, row]
    return violation
