"""Choosing the pairs of columns whose product explains what the curves leave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.additive import evidence, shapes
from riskmin.solvers.families.additive.basis import block_diagonal, hats_of, masses_of
from riskmin.solvers.families.additive.evidence import Evidence, Grid
from riskmin.solvers.families.additive.options import USUAL_PAIRS
from riskmin.solvers.families.additive.shapes import PAIR, Shapes

_MOST_COLUMNS, _SHAPES_A_COLUMN = 40, 6
_LEAST_GAIN = 1.0  # in log likelihood
_MOST_SCORES, _BLOCK_ROWS = 200_000, 4096


class Pairs(NamedTuple):
    terms: list[tuple[Axis, ...]]
    shapes: list[Shapes]
    posteriors: np.ndarray  # pairs x points of the grid
    log_prior: np.ndarray  # of all pairs that were judged, so that a lucky one is not believed for its luck


def choose(
    data: TrainingSet, settings: FitSettings, axes: Sequence[Axis], point: Point, cases: float, grid: Grid
) -> Pairs | None:
    """`axes` come in the order of their curves' strength."""
    options, named = settings.options, settings.named
    listed = {frozenset(named[name] for name in pair) for pair in options.listed_pairs}
    if listed:
        axes = [axis for axis in axes if any(axis.feature in pair for pair in listed)]
    else:
        monotone = {named[name] for name in options.monotone or ()}
        axes = [axis for axis in axes if axis.feature not in monotone][:_MOST_COLUMNS]
    if not options.pairs or len(axes) < 2:
        return None
    curves = [(axis,) for axis in sorted(axes, key=lambda axis: axis.feature)]
    hats = hats_of(data, curves)
    own = [
        shapes.of_axis(*axis, masses)
        for axis, masses in zip(curves, masses_of(data, curves, hats), strict=True)
    ]
    pairs, factors = _judged(hats, own, point, cases, grid)
    terms = [curves[first] + curves[second] for first, second in pairs]
    log_prior = grid.log_prior(factors, PAIR)
    posteriors = special.softmax(factors + log_prior, axis=1)
    gains = (posteriors * factors).sum(axis=1)
    best = np.argsort(-gains, kind="stable").tolist()
    if listed:
        best = [at for at in best if {axis.feature for axis in terms[at]} in listed]
    elif options.pairs == "auto":
        best = [at for at in best[:USUAL_PAIRS] if gains[at] > _LEAST_GAIN]
    else:
        best = best[: options.pairs]
    products = [shapes.of_pair(*(own[each] for each in pairs[at])) for at in best]
    return Pairs([terms[at] for at in best], products, posteriors[best], log_prior) if best else None


def _judged(
    hats: sparse.csr_array, by_axis: list[Shapes], point: Point, cases: float, grid: Grid
) -> tuple[list[tuple[int, int]], np.ndarray]:
    """All pairs with their `log_factors`, from the products of their axes' few smoothest shapes."""
    few = [each.take(np.argsort(-each.smoothness, kind="stable")[:_SHAPES_A_COLUMN]) for each in by_axis]
    owners = np.repeat(np.arange(len(few)), [len(each.kinds) for each in few])
    first, second = np.nonzero(owners[:, None] < owners)
    order = np.lexsort((owners[second], owners[first]))
    first, second = first[order], second[order]
    keys, starts = np.unique(owners[first] * len(few) + owners[second], return_index=True)
    by_place, shares = block_diagonal([each.values for each in few]).T.tocsr(), point.problem.shares
    rows = np.flatnonzero(shares)
    if len(rows) * len(point.intercept) > _MOST_SCORES:
        count = min(max(_MOST_SCORES // len(point.intercept), _BLOCK_ROWS), len(rows))
        rows = np.sort(np.random.default_rng(0).choice(rows, count, replace=False))

    def sums(values: np.ndarray, by_row: np.ndarray) -> np.ndarray:
        by_score = (cases * by_row.T).astype(np.float32)
        return np.column_stack([((values.T * each) @ values)[first, second] for each in by_score])

    def derivatives(block: slice) -> np.ndarray:
        own = rows[block]
        values = (hats[own] @ by_place).astype(np.float32).toarray()
        slopes = sums(values, shares[own, None] * point.residuals[own])
        return np.array([slopes, sums(np.square(values), point.hessians.diagonal[own])])

    slope, curvature = np.sum(threads.each(derivatives, threads.chunks(len(rows), _BLOCK_ROWS)), axis=0)
    smoothness = np.concatenate([each.smoothness for each in few])
    variances = grid.variances(smoothness[first] * smoothness[second])
    factors = evidence.log_factors(Evidence.at(0.0, slope, curvature), variances, starts)
    return [divmod(key, len(few)) for key in keys.tolist()], factors
