"""Choosing the pairs of columns whose product explains what the curves leave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.problem import Point
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.additive import evidence, shapes
from riskmin.solvers.families.additive.basis import block_diagonal, hats_of, masses_of
from riskmin.solvers.families.additive.evidence import Grid, Likelihood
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


class _Candidate(NamedTuple):
    axes: tuple[Axis, ...]
    by_axis: tuple[Shapes, Shapes]


def choose(
    data: TrainingSet, settings: FitSettings, axes: Sequence[Axis], point: Point, cases: float, grid: Grid
) -> Pairs | None:
    """`axes` come in the order of their curves' strength."""
    options = settings.options
    judged = [_judged(data, rivals, point, cases, grid) for rivals in _to_be_paired(settings, axes)]
    if not judged:
        return None
    candidates = [each for own, _ in judged for each in own]
    factors = np.vstack([own for _, own in judged])
    log_prior = grid.log_prior(factors, PAIR)
    posteriors = special.softmax(factors + log_prior, axis=1)
    gains = (posteriors * factors).sum(axis=1)
    best = np.argsort(-gains, kind="stable").tolist()
    if options.pairs == "auto":
        best = [at for at in best[:USUAL_PAIRS] if gains[at] > _LEAST_GAIN]
    elif not options.listed_pairs:
        best = best[: options.pairs]
    products = [shapes.of_pair(*candidates[at].by_axis) for at in best]
    return (
        Pairs([candidates[at].axes for at in best], products, posteriors[best], log_prior) if best else None
    )


def _to_be_paired(settings: FitSettings, axes: Sequence[Axis]) -> list[list[Axis]]:
    """Sets of axes. Every pair within a set is judged, so each listed pair is a set of its own."""
    options, named = settings.options, settings.named
    by_feature = {axis.feature: axis for axis in axes}
    sets = {frozenset(named[name] for name in pair) for pair in options.listed_pairs}
    if options.pairs and not sets:
        monotone = {named[name] for name in options.monotone or ()}
        sets = {frozenset([each for each in by_feature if each not in monotone][:_MOST_COLUMNS])}
    usable = sorted(sorted(each) for each in sets if len(each) > 1 and each <= by_feature.keys())
    return [[by_feature[feature] for feature in each] for each in usable]


def _judged(
    data: TrainingSet, axes: list[Axis], point: Point, cases: float, grid: Grid
) -> tuple[list[_Candidate], np.ndarray]:
    """All their pairs with their `log_factors`, from the products of the axes' few smoothest shapes."""
    curves = [(axis,) for axis in axes]
    hats = hats_of(data, curves)
    by_axis = [*map(shapes.of_axis, axes, masses_of(data, curves, hats))]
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
    factors = evidence.log_factors(Likelihood.at(0.0, slope, curvature), variances, starts)
    pairs = (divmod(key, len(few)) for key in keys.tolist())
    return [_Candidate((axes[a], axes[b]), (by_axis[a], by_axis[b])) for a, b in pairs], factors
