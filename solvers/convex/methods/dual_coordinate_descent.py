"""Dual coordinate descent with shrinking, after Hsieh, Chang, Lin, Keerthi and Sundararajan (2008).

With an l2 penalty, w = sum_i reach_i * y_i * alpha_i * x_i, where reach_i = share_i / (2 lambda). Each step
minimises the dual over one alpha. A free intercept adds the constraint that the imbalance,
sum_i reach_i * y_i * alpha_i, is zero. That is met by an augmented Lagrangian whose multiplier is the
intercept, on rows that are centred implicitly.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import compiled, inlined, row_loop
from riskmin.solvers.compute.simd import in_lanes, prefetch
from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.newton import newton
from riskmin.solvers.convex.methods.softmax_dual import softmax_dual_descent
from riskmin.solvers.convex.methods.tools import dual_rows
from riskmin.solvers.convex.methods.tools.dual_rows import CRAWLING, SLACK, Centred, Descent
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.matrix.rows import add_row, dot, look_ahead
from riskmin.solvers.objective.losses import Binary

_ROUND_GAIN = 0.1  # all rows are looked at again once the active ones' gap has shrunk by this factor
_ROUND_EPOCHS = 10.0  # or after this much work
_NEWTON_COPIES = 18  # of the weights, that are held once Newton's method has taken over


class _BinaryDual(NamedTuple):
    signs: np.ndarray
    alphas: np.ndarray
    violations: np.ndarray  # squared, as last seen
    uncentred: np.ndarray  # w = uncentred - imbalance * the mean row
    totals: np.ndarray  # the imbalance, uncentred @ the mean row, and the multiplier


def dual_coordinate_descent(start: Point, budget: Budget) -> Iterator[Step]:
    """Near duplicates with different labels can make it crawl. For a smooth loss, Newton's method goes on."""
    if "duals" not in budget.leftovers and start.coef.any():
        # Weights alone, as from a checkpoint, imply a dual point. It may be a better start than 0.
        implied = duality.lower_bound(Step(replace(start)))  # a copy, so that its gradient is not kept
        budget.leftovers["duals"] = [implied.dual] if implied.value > 0 else []
    earlier = budget.leftovers.get("duals", [])[-1:]
    descend = _binary_descent if isinstance(start.problem.loss, Binary) else softmax_dual_descent
    point = yield from descend(start, budget)
    while point and _NEWTON_COPIES * point.coef.nbytes > budget.run.memory:  # so crawling is all that is left
        point = yield from descend(point, budget)
    if point:
        for step in newton(min(point, start, key=lambda each: each.objective).with_best_intercept(), budget):
            budget.leftovers["duals"] = [*earlier, step.point.residuals]
            yield step


def _binary_descent(start: Point, budget: Budget) -> Descent:
    problem = start.problem
    assert isinstance(problem.loss, Binary)
    loss, height = problem.loss.margin_loss, problem.features.height
    (data, mean_row), signs = dual_rows.centred(problem, budget), 2.0 * problem.labels - 1.0
    uncentred = in_lanes(1, len(mean_row), problem.features.dtype)[0, : len(mean_row)]
    state = _BinaryDual(signs, np.zeros(height), np.zeros(height), uncentred, np.zeros(3))
    if earlier := budget.leftovers.get("duals", [])[-2 if budget.is_rough else -1 :]:
        state.alphas[:] = np.abs(dual_rows.extrapolated(earlier)[:, 0])
        moves = data.reach * signs * state.alphas
        state.uncentred[:] = problem.features.rmatvec(moves[:, None])[:, 0]
        multiplier = start.intercept[0] + start.coef[:, 0] @ mean_row
        state.totals[:] = moves.sum(), data.along_mean @ moves, multiplier
    budget.leftovers["duals"] = [*earlier[-1:], state.alphas[:, None]]
    active = np.flatnonzero(problem.shares)
    point, gap, tolerance, present = start, start.objective, np.inf, len(active)

    while budget.refusal is None:
        target = max(_ROUND_GAIN * gap, min(budget.epsilon * point.objective, gap) / 2)
        enough = SLACK * budget.epsilon * point.objective
        target = enough if budget.is_rough and point is start else target
        last_epoch = budget.epochs + _ROUND_EPOCHS
        while len(active) and budget.epochs < last_epoch and budget.take(len(active) / height):
            kept, active_gap, tolerance = _sweep(loss, data, state, active, tolerance, _seed(budget))
            active = active[:kept]
            # While every row is active, looking at all of them again can only show that the fit is done.
            if active_gap <= target and (kept < present or active_gap <= enough):
                break
            _sweep_worst(loss, data, state, active, budget)

        imbalance, _, multiplier = state.totals
        coef = state.uncentred - imbalance * mean_row if problem.has_intercept else state.uncentred
        point = problem.at(coef[:, None].astype(float), np.array([multiplier - coef @ mean_row]))
        problem.remember(point)  # for `BestSoFar.settle`
        earlier_gap = gap
        active, gap = _review(loss, data, state.alphas, point.scores[:, 0] * signs, tolerance)
        # The rows' gaps leave out what the imbalance costs.
        guess = gap + abs(2.0 * problem.penalty.l2 * imbalance * multiplier)
        # A proof can wait while the gap falls quickly, and more rounds will follow.
        can_wait = budget.take() and gap <= CRAWLING * earlier_gap
        yield Step(
            point, (-signs * state.alphas)[:, None], guess=guess if budget.is_rough or can_wait else None
        )
        if loss.traits.smooth and budget.epochs >= last_epoch and gap > CRAWLING * earlier_gap:
            return point
        if not len(active):
            active = _skip_ahead(data, state, point.scores[:, 0] * state.signs)
    return None


def _sweep_worst(loss: Any, data: Centred, state: _BinaryDual, active: np.ndarray, budget: Budget) -> None:
    """Where a few rows hold most of the violation, as near duplicates do, give them more steps."""
    violations = state.violations[active]
    worst = active[len(active) * violations > 4 * violations.sum()]
    if state.violations[worst].sum() > violations.sum() / 2:
        for _ in range(min(10, len(active) // (3 * len(worst)))):
            if budget.take(len(worst) / len(state.alphas)):
                _sweep(loss, data, state, worst, np.inf, _seed(budget))


def _seed(budget: Budget) -> int:
    return int(budget.random.bit_generator.random_raw()) >> 1


def _skip_ahead(data: Centred, state: _BinaryDual, margins: np.ndarray) -> np.ndarray:
    """With every alpha at rest on a bound, move the intercept straight to the first row that it frees."""
    side = np.sign(state.totals[0] * data.stiffness)
    distances = side * state.signs * (1.0 - margins)
    ahead = np.flatnonzero((distances > 0) & (data.shares > 0))
    if len(ahead):
        state.totals[2] += side * distances[ahead].min()
    return ahead


@compiled
def _row_gap(loss: Any, alpha: float, margin: float) -> float:
    """The duality gap is the weighted sum of these."""
    return loss.at(margin)[0] + loss.conjugate(alpha) + alpha * margin


@inlined
def _shuffle(rows: np.ndarray, seed: int) -> None:
    """By Knuth's congruential generator. numpy's unbiased draws cost as much as a step on a short row."""
    bits, half = np.uint64(seed), np.uint64(32)
    for last in range(len(rows) - 1, 0, -1):
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = (bits >> half) * np.uint64(last + 1) >> half
        rows[last], rows[other] = rows[other], rows[last]


@row_loop
def _sweep(
    loss: Any, data: Centred, state: _BinaryDual, active: np.ndarray, tolerance: float, seed: int
) -> tuple[int, float, float]:
    """Step in each active alpha, in random order. Rows with more slack than `tolerance` leave `active`.

    Returns how many are kept, the gap that was met on the way, and the next tolerance.
    """
    _shuffle(active, seed)
    alphas = state.alphas
    imbalance, along_mean, multiplier = state.totals[0], state.totals[1], state.totals[2]
    kept, gap, violation, violators = 0, 0.0, 0.0, 0
    for index, row in enumerate(active):
        later = look_ahead(data.rows, active, index)
        for by_row in (
            alphas,
            state.violations,
            state.signs,
            data.shares,
            data.reach,
            data.curvatures,
            data.along_mean,
        ):
            prefetch(by_row, later)
        score = dot(data.rows, row, state.uncentred) - along_mean + multiplier
        score += imbalance * (data.mean_square - data.along_mean[row] + data.stiffness)
        margin = state.signs[row] * score
        slack = loss.slack(alphas[row], margin)
        if slack > tolerance:
            continue
        active[kept] = row
        kept += 1
        state.violations[row] = min(slack, 0.0) ** 2
        if slack > 0.0:
            continue
        violation += slack * slack
        violators += 1
        gap += data.shares[row] * _row_gap(loss, alphas[row], margin)

        alpha = loss.dual_step(alphas[row], margin, data.curvatures[row])
        move = data.reach[row] * state.signs[row] * (alpha - alphas[row])
        alphas[row] = alpha
        add_row(data.rows, row, move, state.uncentred)
        imbalance += move
        along_mean += move * data.along_mean[row]
    state.totals[0], state.totals[1] = imbalance, along_mean
    state.totals[2] = multiplier + data.stiffness * imbalance
    return kept, gap, np.sqrt(violation / max(violators, 1)) / 2


@compiled
def _review(
    loss: Any, data: Centred, alphas: np.ndarray, margins: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """From every row's margin: the rows to work on next, and the gap."""
    active = np.empty(len(alphas), np.int64)
    kept, gap = 0, 0.0
    for row in range(len(alphas)):
        if data.shares[row] > 0.0 and loss.slack(alphas[row], margins[row]) <= tolerance:
            active[kept] = row
            kept += 1
            gap += data.shares[row] * _row_gap(loss, alphas[row], margins[row])
    return active[:kept], gap
