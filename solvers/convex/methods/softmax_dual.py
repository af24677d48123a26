"""Dual coordinate descent for softmax: each step minimises the dual over all of one row's classes.

A row's dual variables are its probabilities, less 1 for its own class, and w = -sum_i reach_i * x_i * u_i'.
The intercepts are handled as in `dual_coordinate_descent.py`, one for each class.
"""

from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.elementary import exp, log
from riskmin.solvers.compute.jit import row_loop, subroutine
from riskmin.solvers.compute.simd import in_lanes
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import dual_rows
from riskmin.solvers.convex.methods.tools.dual_rows import CRAWLING, SLACK, Centred, Descent
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.matrix.rows import (
    add_row_by_lanes,
    add_row_by_lines,
    dot_by_lanes,
    dot_by_lines,
    look_ahead,
)

_ROUND_GAIN = 0.02  # a round ends once the gap has shrunk by this factor
_ROUND_EPOCHS = 10.0  # or after this much work
_HARD_SHARE, _LEAST_HARD = 0.02, 20  # of the rows
_HARD_EPOCHS = 2  # the work that those may take after each sweep
_HARD_GAP = 0.1  # while they have this share of the gap
_MOST_NEWTON_STEPS = 50
_MANY_CLASSES = 128  # from here on, a feature's weights are long enough to be read as a stream


class _SoftmaxDual(NamedTuple):
    dual: np.ndarray  # rows x classes
    gaps: np.ndarray  # by row: its part of the gap, as last seen
    uncentred: np.ndarray  # features x lanes. w = uncentred - the mean row * imbalance
    imbalance: np.ndarray  # by class, like the next two
    along_mean: np.ndarray  # the mean row @ uncentred
    multipliers: np.ndarray


def softmax_dual_descent(start: Point, budget: Budget) -> Descent:
    problem, (height, classes) = start.problem, start.scores.shape
    data, mean_row = dual_rows.centred(problem, budget)
    earlier = budget.leftovers.get("duals", [])
    state = _start(start, data, mean_row, earlier if budget.is_rough else earlier[-1:])
    room, rows = np.zeros((6, state.uncentred.shape[1])), np.flatnonzero(problem.shares)
    point, gap = start, start.objective

    def sweep(chosen: np.ndarray) -> bool:
        if granted := budget.take(len(chosen) / height):
            _sweep(problem.loss, problem.labels, data, state, budget.random.permutation(chosen), room)
        return granted

    while budget.refusal is None:
        goal = budget.epsilon * point.objective
        target = SLACK * goal if budget.is_rough else max(_ROUND_GAIN * gap, min(goal, gap))
        last_epoch = budget.epochs + _ROUND_EPOCHS
        while sweep(rows) and state.gaps.sum() > target:
            hard = _hard_rows(state, problem.labels, rows)
            for _ in range(_HARD_EPOCHS * len(rows) // len(hard)):
                if state.gaps[hard].sum() < _HARD_GAP * max(state.gaps.sum(), target) or not sweep(hard):
                    break
            if state.gaps.sum() <= target or budget.epochs >= last_epoch:
                break
        coef = np.outer(mean_row, -state.imbalance)
        coef += state.uncentred[:, :classes]
        point = problem.at(coef, state.multipliers - mean_row @ coef)
        earlier_gap, gap = gap, float(state.gaps.sum())
        budget.leftovers["duals"] = [*earlier[-1:], state.dual]
        yield Step(point, state.dual.copy(), guess=gap / SLACK if budget.is_rough else None)
        if budget.epochs >= last_epoch and gap > CRAWLING * earlier_gap:
            return point
    return None


def _hard_rows(state: _SoftmaxDual, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Near duplicates with different labels undo each other's steps, and need hundreds of them.

    Such a row may show no gap just after its own step, but its dual variables are always large.
    """
    errors, gaps = -state.dual[rows, labels[rows]], state.gaps[rows]
    priorities = np.maximum(errors * gaps.sum(), gaps * errors.sum())
    return rows[np.argsort(-priorities)[: max(int(_HARD_SHARE * len(rows)), _LEAST_HARD)]]


def _start(start: Point, data: Centred, mean_row: np.ndarray, earlier: list[np.ndarray]) -> _SoftmaxDual:
    problem, (height, classes) = start.problem, start.scores.shape
    dual = dual_rows.extrapolated(earlier) if earlier else np.zeros((height, classes))
    own = np.arange(height), problem.labels
    dual[own] = 0.0
    dual[own] = -dual.sum(axis=1)
    uncentred, moves = in_lanes(problem.features.width, classes), -data.reach[:, None] * dual
    if earlier:
        uncentred[:, :classes] = problem.features.rmatvec(moves)
    along_mean, multipliers = data.along_mean @ moves, start.intercept + mean_row @ start.coef
    return _SoftmaxDual(dual, np.zeros(height), uncentred, moves.sum(axis=0), along_mean, multipliers)


@row_loop
def _sweep(
    loss: Any, labels: np.ndarray, data: Centred, state: _SoftmaxDual, order: np.ndarray, room: np.ndarray
) -> None:
    classes, scores, old, logs, new = len(state.imbalance), room[0], room[2], room[3], room[4]
    swept = 0.0  # the share of the rows' weight
    for index, row in enumerate(order):
        look_ahead(data.rows, order, index)
        label, lever = labels[row], data.mean_square - data.along_mean[row] + data.stiffness
        if classes < _MANY_CLASSES:
            dot_by_lanes(data.rows, row, state.uncentred, scores)
        else:
            dot_by_lines(data.rows, row, state.uncentred, scores)
        divergence, swept = 0.0, swept + data.shares[row]
        for code in range(classes):
            scores[code] += state.multipliers[code] - state.along_mean[code] + lever * state.imbalance[code]
            new[code] = old[code] = state.dual[row, code] + (code == label)
            logs[code] = log(old[code])
            divergence += old[code] * logs[code] - state.dual[row, code] * scores[code]
        state.gaps[row] = data.shares[row] * (divergence + loss.evaluate(label, room[:1], room[1:2], 0))

        _step(scores[:classes], data.curvatures[row], old, logs, new)
        new[label] = wrong = 0.0
        for code in range(classes):
            wrong += new[code]
        new[label] = -min(wrong, 1.0)
        for code in range(classes):
            move = data.reach[row] * (state.dual[row, code] - new[code])
            state.dual[row, code], room[5, code] = new[code], move
            state.imbalance[code] += move
            state.along_mean[code] += move * data.along_mean[row]
        if classes < _MANY_CLASSES:
            add_row_by_lanes(data.rows, row, room[5], state.uncentred)
        else:
            add_row_by_lines(data.rows, row, room[5], state.uncentred)
    # Only the rows that were swept have answered the last step, so a full step after a few would overshoot.
    for code in range(classes):
        state.multipliers[code] += swept * data.stiffness * state.imbalance[code]


@subroutine
def _step(scores: np.ndarray, curvature: float, old: np.ndarray, logs: np.ndarray, new: np.ndarray) -> None:
    """The probabilities p for which log p + curvature * (p - old) - scores is level, by Newton's method."""
    for _ in range(_MOST_NEWTON_STEPS):
        excess, give = -1.0, 0.0
        for code in range(len(scores)):
            yielding = new[code] / (1.0 + curvature * new[code])
            excess += new[code] + yielding * (scores[code] - logs[code] - curvature * (new[code] - old[code]))
            give += yielding
        level, moved, total = excess / give, 0.0, 0.0
        for code in range(len(scores)):
            pull = scores[code] - logs[code] - curvature * (new[code] - old[code]) - level
            step = pull / (1.0 + curvature * new[code])
            logs[code] = min(logs[code] + step, 0.0)
            new[code] = exp(logs[code])
            moved, total = moved + step * step * (logs[code] > -100.0), total + new[code]
        if moved < 1e-3:
            break
    for code in range(len(scores)):
        new[code] /= total
