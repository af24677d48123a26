"""The Hessian of the objective's smooth part in the weights, with the intercept eliminated."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.convex.row_hessians import RowHessians, intercept_inverse
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.row_sums import row_sum

_CHUNK = 1 << 19  # entries of a dense block of rows
_FLOOR = 0.7  # of the true diagonal: for columns that a sample all but misses
_SETTLED = 0.2  # the drift below which an estimate is kept
_SETTLING = 0.3  # and that above which a new one is likely to serve for one step only
_SPARE = 0.25  # places in an estimate that may be kept, for each weight that is wanted
_MOST_LEADING, _ROWS_A_WEIGHT = 400, 8
_ROWS_A_TABLES_WEIGHT, _TABLES_WORK = 512, 200  # the second in BLAS's multiply-adds an entry: a few passes
_LEAST_LEADING = 64  # so that a small problem is taken whole, whether its rows are counted or repeated
_ENOUGH_SCORES = 30_000
_DAMPING = 1e-12  # relative: keeps a Hessian that is singular but for rounding positive definite


class Dense(NamedTuple):
    matrix: np.ndarray
    follow: np.ndarray  # weights x scores: how far the best intercept falls when each weight rises by 1
    of_intercept: np.ndarray  # the Hessian in the intercept


def product(point: Point, vector: np.ndarray) -> np.ndarray:
    features = point.problem.features
    moves = features.times(vector)
    moves += point.intercept_move(moves)
    return features.rmatvec(point.hessians.times(moves)) + 2.0 * point.problem.penalty.l2 * vector


def exact_cost(problem: Problem, weights: int) -> float:
    """Of forming and factoring the dense Hessian in so many weights, in floating-point operations."""
    return (problem.features.height + weights) * float(weights) ** 2


def suits_pairs(entries: float, width: int) -> bool:
    """Whether, with so many entries in a row, going through their pairs is quicker than BLAS."""
    return entries**2 < min(0.0225 * width**2 + 7.0 * width, 0.15 * width**2)


def exact(point: Point, columns: np.ndarray, scores: np.ndarray) -> Dense:
    """The dense Hessian in the weights (columns[a], scores[a]), which must be sorted by score."""
    problem = point.problem
    return _pooled(problem, problem.features.by_shard(_exact, problem, point.hessians, columns, scores))


def _exact(problem: Problem, hessians: RowHessians, columns: np.ndarray, scores: np.ndarray) -> Dense:
    features = problem.features
    if hessians.coupling is None and suits_pairs(features.densities[columns].sum(), len(columns)):
        narrow = features if len(columns) == features.width else features.keep_columns(columns)
        return _completed(narrow.gram(hessians.diagonal[:, 0]), narrow.rmatvec(hessians.diagonal), hessians)
    return _of_rows(features, np.arange(features.height), hessians, columns, scores, np.float64)


def sampled(point: Point, columns: np.ndarray, scores: np.ndarray, size: int, offset: float) -> Dense:
    """An estimate of `exact` from about `size` rows, drawn in proportion to curvature times leverage."""
    problem, share = point.problem, size / point.problem.features.height
    by_shard = problem.features.by_shard(_sampled, problem, point.hessians, columns, scores, share, offset)
    estimate, floor = _pooled(problem, by_shard), _FLOOR * point.hessian_diagonal[columns, scores]
    np.fill_diagonal(estimate.matrix, np.maximum(np.diag(estimate.matrix), floor))
    return estimate


def _sampled(
    problem: Problem,
    hessians: RowHessians,
    columns: np.ndarray,
    scores: np.ndarray,
    share: float,
    offset: float,
) -> Dense:
    features = problem.features
    if scores[0] == scores[-1]:
        hessians, scores = hessians.of_score(scores[0]), np.zeros_like(scores)
    size = max(round(share * features.height), 1)
    rows, probabilities = draw(hessians.diagonal.sum(axis=1) * features.leverages, size, offset)
    dtype = np.float32 if features.square_norms.max() < 1e30 else np.float64
    return _of_rows(features, rows, hessians.of_rows(rows, 1.0 / probabilities), columns, scores, dtype)


def leading(
    point: Point, random: np.random.Generator, is_table: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The columns whose weights are most curved, and an estimate of the scores' mean Hessian in those."""
    problem, diagonal = point.problem, point.hessian_diagonal.mean(axis=1)
    affordable = 20 + 2.5 * problem.features.entries ** (1 / 3)  # its cost is then that of a few passes
    most = min(max(affordable, _LEAST_LEADING), _MOST_LEADING, 4000 / np.sqrt(len(point.intercept)))
    rows = _ROWS_A_WEIGHT * max(min(int(most), len(diagonal)), _LEAST_LEADING)
    if is_table:  # its columns may be unrelated, and then a small sample's noise is worse than the diagonal
        entries, height = problem.features.entries, problem.features.height
        most = min(most, _LEAST_LEADING + entries // height)
        rows = max(rows, int(min(_ROWS_A_TABLES_WEIGHT * most, _TABLES_WORK * entries / most**2)))
    columns = np.sort(np.argsort(-diagonal, kind="stable")[: int(most)])
    hessians = RowHessians(point.hessians.diagonal.mean(axis=1, keepdims=True), None, problem.has_intercept)
    share = rows / problem.features.height
    matrix = _sampled(problem, hessians, columns, np.zeros_like(columns), share, random.random()).matrix
    np.fill_diagonal(matrix, np.maximum(np.diag(matrix), _FLOOR * diagonal[columns]))
    return columns, matrix.astype(np.float64)


def of_curvatures(problem: Problem, curvatures: np.ndarray, size: int, offset: float) -> np.ndarray:
    """As `sampled`, for one score in which the rows have these curvatures. It has no penalty."""
    hessians = RowHessians(curvatures[:, None], None, problem.has_intercept)
    columns, share = np.arange(problem.features.width), size / problem.features.height
    return _sampled(problem, hessians, columns, 0 * columns, share, offset).matrix.astype(np.float64)


def _pooled(problem: Problem, shards: list[Dense]) -> Dense:
    """With the penalty. Each shard has eliminated the intercept as if its rows were all.

    As with variances, the whole is then the sum of the shards' matrices, plus the spread of their means.
    """
    matrix, follow, of_intercept = shards[0]
    if len(shards) > 1:
        of_intercept = np.sum([each.of_intercept for each in shards], axis=0)
        follow = sum(each.follow @ each.of_intercept for each in shards) @ intercept_inverse(of_intercept)
        matrix = np.sum([each.matrix for each in shards], axis=0)
        for each in shards:
            matrix += (each.follow - follow) @ each.of_intercept @ (each.follow - follow).T
    matrix[np.diag_indices(len(matrix))] += 2.0 * problem.penalty.l2
    return Dense(matrix, follow, of_intercept)


@row_sum
def about_zero(problem: Problem, curvatures: np.ndarray) -> np.ndarray:
    """X' diag(curvatures) X"""
    features, hessians = problem.features, RowHessians(curvatures[:, None], None, False)
    rows, columns = np.arange(features.height), np.arange(features.width)
    return _of_rows(features, rows, hessians, columns, np.zeros_like(columns), np.float64).matrix


def drift(then: Point, now: Point) -> float:
    """How much the rows' curvatures have changed, relatively. Some of the rows are enough to tell."""
    step = 1 + now.problem.features.height * len(now.intercept) // _ENOUGH_SCORES
    if not now.problem.keeps_scores:
        rows = np.arange(0, now.problem.features.height, step)
        then, now, step = *(each.of_rows(rows, now.problem.shares[rows]) for each in (then, now)), 1
    change, total = _change_and_total(now.problem, then.residuals, now.residuals, slice(None, None, step))
    return change / max(total, 1e-300)


@row_sum
def _change_and_total(
    problem: Problem, then: np.ndarray, now: np.ndarray, rows: slice
) -> tuple[float, float]:
    labels, shares = problem.labels[rows].copy(), problem.shares[rows].copy()
    old, new = (problem.loss.hessians(labels, shares, residuals[rows].copy())[0] for residuals in (then, now))
    return float(np.abs(new - old).sum()), float(new.sum())


class Estimate:
    """A `sampled` Hessian. While the curvatures stay put, it is corrected by BFGS rather than drawn again."""

    _built_at: Point | None = None
    _is_rough = False
    _places: np.ndarray  # of its weights, in coef.T.ravel()

    def at(
        self, point: Point, columns: np.ndarray, scores: np.ndarray, size: int, random: np.random.Generator
    ) -> np.ndarray:
        wanted = scores * len(point.coef) + columns
        drifted = drift(self._built_at, point) if self._built_at else np.inf
        same_ridge = self._built_at and self._built_at.problem.penalty.l2 == point.problem.penalty.l2
        if drifted < _SETTLED and same_ridge and not self._is_rough and np.isin(wanted, self._places).all():
            self._learn(point)
        else:
            places, self._is_rough = wanted, _SETTLING < drifted < np.inf
            if self._is_rough:
                size //= 2
            elif drifted <= _SETTLING:  # near the end: leave room for the weights that may yet be wanted
                pull = np.abs(point.gradient.T.ravel())
                pull[wanted] = 0.0
                near = np.flatnonzero(pull > point.problem.penalty.l1 / 4)
                nearest = np.argsort(-pull[near], kind="stable")[: 10 + int(_SPARE * len(wanted))]
                places = np.union1d(wanted, near[nearest])
            scores, columns = np.divmod(places, len(point.coef))
            self._matrix = sampled(point, columns, scores, size, random.random()).matrix.astype(np.float64)
            self._built_at, self._places = point, places
        self._last = point
        within = np.searchsorted(self._places, wanted)
        return self._matrix[np.ix_(within, within)]

    def _learn(self, point: Point) -> None:
        move = (point.coef - self._last.coef).T.ravel()[self._places]
        change = (point.gradient - self._last.gradient).T.ravel()[self._places]
        expected = self._matrix @ move
        if move @ change > 0.1 * (move @ expected) > 0:
            self._matrix += np.outer(change, change / (move @ change))
            self._matrix -= np.outer(expected, expected / (move @ expected))


def draw(importance: np.ndarray, size: int, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Systematic sampling: the rows, and the probability that each had."""
    probabilities = np.zeros(len(importance))
    for _ in range(3):  # what the certain rows cannot use goes to the others
        uncertain = probabilities < 1.0
        rest = max(importance @ uncertain, 1e-300)
        probabilities = np.minimum(
            1.0, importance / rest * (size - len(probabilities) + np.count_nonzero(uncertain)) + ~uncertain
        )
        if np.array_equal(probabilities < 1.0, uncertain):
            break
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(probabilities) + offset), prepend=0.0))
    return rows, probabilities[rows]


def _of_rows(
    features: Matrix,
    rows: np.ndarray,
    hessians: RowHessians,
    columns: np.ndarray,
    scores: np.ndarray,
    dtype: type,
) -> Dense:
    """By BLAS, on dense blocks of these rows. `hessians` are theirs."""
    size, count = len(columns), hessians.diagonal.shape[1]
    distinct, places = np.unique(columns, return_inverse=True)
    ends = np.searchsorted(scores, np.arange(count + 1))
    row_curvatures = hessians.diagonal.sum(axis=1)
    curved = np.flatnonzero(row_curvatures)
    # Any shift of a column leaves the result as it is; one near the mean keeps its digits.
    shift: np.ndarray = np.zeros(len(distinct), dtype)
    if hessians.has_intercept and len(curved):
        few = curved[:: 1 + len(curved) // 256]
        shift[:] = np.average(features.block(rows[few], distinct, dtype), 0, row_curvatures[few])

    def sum_over(own_rows: slice) -> tuple[np.ndarray, np.ndarray]:
        total: np.ndarray = np.zeros((size, size), dtype)
        cross = np.zeros((size, count))
        for chunk in np.array_split(curved[own_rows], 1 + len(curved[own_rows]) // max(_CHUNK // size, 1024)):
            block = features.block(rows[chunk], distinct, dtype)
            if hessians.has_intercept:
                block -= shift
            if hessians.coupling is not None:
                block = block[:, places]
                coupling: np.ndarray = hessians.coupling[chunk].astype(dtype)
                coupled = block * coupling[:, scores]
                between, between_cross = coupled.T @ coupled, coupled.T @ coupling
                total -= between * (scores[:, None] != scores)
                cross -= between_cross * (scores[:, None] != np.arange(count))
            for score in range(count):
                own = slice(ends[score], ends[score + 1])
                roots, weighted = np.sqrt(hessians.diagonal[chunk, score]).astype(dtype), block[:, own]
                weighted *= roots[:, None]
                total[own, own] += weighted.T @ weighted
                cross[own, score] += roots @ weighted
        return total, cross

    blocks = threads.split(len(curved), len(curved) * size**2 / 32, most=min(4, len(curved) // (2 * size)))
    totals, crosses = zip(*threads.each(sum_over, blocks), strict=True)
    completed = _completed(reduce(np.add, totals), reduce(np.add, crosses), hessians)
    completed.follow[np.arange(size), scores] += shift[places]
    return completed


def _completed(total: np.ndarray, cross: np.ndarray, hessians: RowHessians) -> Dense:
    """Eliminate the intercept, whose Hessian with the weights is `cross`."""
    precision = np.finfo(total.dtype)
    damping = max(_DAMPING, 16 * precision.eps) * np.diag(total) + 1e8 * precision.tiny
    follow = cross @ intercept_inverse(hessians.of_intercept)
    if hessians.has_intercept:
        total -= np.dot(follow.astype(total.dtype), cross.T.astype(total.dtype))
    total[np.diag_indices(len(total))] += damping
    return Dense(total, follow, hessians.of_intercept)
