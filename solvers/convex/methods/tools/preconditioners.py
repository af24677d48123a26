"""Approximate inverses of the Hessian."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.methods.tools import curvatures, hessian
from riskmin.solvers.convex.problem import MANY_SCORES, Point, Problem
from riskmin.solvers.objective.losses import WORK_PER_SCORE
from riskmin.solvers.objective.penalties import Penalty

Inverse = Callable[[np.ndarray], np.ndarray]

_ROWS_A_COLUMN = 32  # of a sample that serves many scores, whose passes cost far more than it does
_LONG, _FEW_COLUMNS = 100, 200  # entries a column; and as many as a leading block takes of long data
_BLAS_SPEED = 30.0  # times that of a pass, by the entry
_NEGLIGIBLE = 16.0  # times the penalty's curvature: the most that the weights outside a block may have in all
_LEAST_WORK = 100_000  # entries: what Python costs a pass


def cholesky(matrix: np.ndarray, chosen: np.ndarray | None = None, ridge: float = 0.0) -> Inverse:
    """Solve by a symmetric matrix, or a block of it, that may fall short of positive definite by rounding."""
    damping = 16 * np.finfo(matrix.dtype).eps
    diagonal = np.abs(matrix.diagonal(), dtype=np.float64) + ridge
    scales = 1.0 / np.sqrt(np.maximum(diagonal, np.finfo(matrix.dtype).tiny))
    scales = scales if chosen is None else scales[chosen]
    factorise = linalg.get_lapack_funcs("potrf", [matrix])
    substitute = linalg.get_blas_funcs("trsv", [matrix])
    while True:
        unit = matrix.copy() if chosen is None else matrix[np.ix_(chosen, chosen)]
        unit *= scales[:, None]
        unit *= scales
        np.fill_diagonal(unit, 1.0 + damping)
        factor, failed = factorise(unit.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break
        if damping > np.finfo(matrix.dtype).max / 100:  # cancellation can leave a diagonal far too small
            raise OverflowError("the Hessian is not finite")
        damping *= 100

    def solve(vector: np.ndarray) -> np.ndarray:
        half = substitute(factor, scales * vector, lower=True)
        return scales * substitute(factor, half, lower=True, trans=1).astype(np.float64)

    return solve


def exact_is_cheap(problem: Problem, weights: int) -> bool:
    """Whether the dense Hessian in so many weights costs no more than a few dozen passes over the data."""
    return hessian.exact_cost(problem, weights) <= max(
        3e8, 100 * problem.features.entries * problem.loss.score_count
    )


def exact(point: Point, added: np.ndarray | None = None) -> Inverse:
    """`added` is one more curvature for each weight."""
    matrix = hessian.exact(point, *_all_weights(point)).matrix
    if added is not None:
        matrix[np.diag_indices(len(matrix))] += added.T.ravel()
    return _by_score(cholesky(matrix))


def sampled_is_cheap(problem: Problem, weights: int) -> bool:
    """Likewise, from a sample of rows."""
    return weights**3 <= 300 * problem.features.entries and weights**2 * problem.loss.score_count <= 5e7


class Preconditioner(NamedTuple):
    """An estimate of the risk's Hessian. It serves at other lambdas too, as the penalty is added last."""

    inverse: Callable[[float], Inverse]  # from l2. It is in the weights, with the intercept eliminated
    # As in `hessian.Dense`: width x scores x scores, or x 1 where each score has its own intercept.
    follow: np.ndarray
    intercept_inverse: np.ndarray
    passes: float  # over the data: roughly what it cost
    caution: float = 10.0  # its quadratic model may show this many times too little left to gain
    least_l2: float = 0.0  # that it suits

    def reduced(self, gradient: np.ndarray, intercept_slope: np.ndarray) -> np.ndarray:
        """The gradient in the weights, to first order, once the intercept has gone to its best."""
        is_coupled = self.follow.shape[2] > 1
        return gradient - (
            self.follow @ intercept_slope if is_coupled else self.follow[..., 0] * intercept_slope
        )

    def with_intercept(self, l2: float) -> Inverse:
        """For weights that have the intercept as their last row."""
        inverse, follow = self.inverse(l2), self.follow

        def solve(slope: np.ndarray) -> np.ndarray:
            move = np.empty_like(slope)
            move[:-1] = inverse(self.reduced(slope[:-1], slope[-1]))
            followed = np.einsum("js,jsc->c" if follow.shape[2] > 1 else "js,jsc->s", move[:-1], follow)
            move[-1] = self.intercept_inverse @ slope[-1] - followed
            return move

        return solve


def cheap(point: Point, random: np.random.Generator, least_l2: float = 0.0) -> Preconditioner:
    """The best that costs no more than a few dozen passes over the data, for any l2 from `least_l2` up."""
    problem, (width, count) = point.problem, point.coef.shape
    point = point.of(replace(problem, penalty=Penalty(0.0)))
    if problem.features.is_graded:
        return _leading_block(point, random)
    if sampled_is_cheap(problem, width * count) or exact_is_cheap(problem, width * count):
        return _whole(point, random, least_l2)
    if not sampled_is_cheap(problem, width):
        return _leading_block(point, random, is_table=True) if _is_like_a_table(problem) else _diagonal(point)
    if count > MANY_SCORES:
        return _one_block_for_all(point, random)
    return _one_block_a_score(point, random, least_l2)


def _is_like_a_table(problem: Problem) -> bool:
    """Long, with most entries in a few columns: numbers and common levels, beside very many rare ones."""
    features = problem.features
    if features.is_sharded or features.is_packed or problem.loss.score_count > MANY_SCORES:
        return False
    if not features.is_sparse or features.entries < _LONG * features.width:
        return False
    return np.sort(features.densities)[-_FEW_COLUMNS:].sum() > 0.7 * features.densities.sum()


def _whole(point: Point, random: np.random.Generator, least_l2: float) -> Preconditioner:
    problem, (width, count) = point.problem, point.coef.shape
    features, rows = problem.features, _sample_size(problem, width * count)
    of_sample = _passes(problem, rows, width * count) + 3.0
    of_all = _passes(problem, features.height, width * count)
    if count == 1 and hessian.suits_pairs(features.entries / features.height, width):
        of_all = 2.0 + features.entries / features.height / 4
    if of_all <= of_sample:
        matrix, follow, _ = hessian.exact(point, *_all_weights(point))
    elif count == 1 and len(_curved_columns(point, 0, least_l2)) < width:
        return _one_block_a_score(point, random, least_l2)
    else:
        matrix, follow, _ = hessian.sampled(point, *_all_weights(point), rows, random.random())
    return Preconditioner(
        lambda l2: _by_score(cholesky(matrix, ridge=2.0 * l2)),
        np.ascontiguousarray(follow.reshape(count, width, count).swapaxes(0, 1)),
        point.intercept_inverse,
        min(of_all, of_sample),
    )


def _curved_columns(point: Point, score: int, l2: float) -> np.ndarray:
    """All but the flattest, which the penalty holds so firmly that their correlations hardly matter."""
    diagonal = point.hessian_diagonal[:, score]
    order = np.argsort(diagonal, kind="stable")
    return np.sort(order[np.searchsorted(np.cumsum(diagonal[order[:-1]]), _NEGLIGIBLE * 2.0 * l2) :])


def _one_block_a_score(point: Point, random: np.random.Generator, least_l2: float) -> Preconditioner:
    """Each from its own sample of rows."""
    diagonal, totals, (width, count) = point.hessian_diagonal, point.curvature_totals, point.coef.shape
    most = int(totals.argmax())
    is_origin = not point.coef.any()  # all rows have the same probabilities, so blocks differ by a factor
    columns = [_curved_columns(point, most if is_origin else each, least_l2) for each in range(count)]
    size = sum(map(len, columns)) // count
    offsets, rows = [random.random() for _ in range(count)], _sample_size(point.problem, width, count)

    def block(score: int) -> np.ndarray:
        own = columns[score]
        return hessian.sampled(point, own, np.full(len(own), score), rows, offsets[score]).matrix

    if is_origin:
        factors = (totals / max(totals.max(), 1e-300)).astype(np.float32)
        blocks = list(np.multiply.outer(factors, block(most)))
    else:
        blocks = threads.each(block, range(count))

    def inverse(l2: float) -> Inverse:
        solves = threads.each(lambda block: cholesky(block, ridge=2.0 * l2), blocks)

        def solve(vector: np.ndarray) -> np.ndarray:
            move = vector / (diagonal + 2.0 * l2) if size < width else np.empty_like(vector)
            for score, own in enumerate(columns):
                move[own, score] = solves[score](vector[own, score])
            return move

        return solve

    made = _of_separate_scores(point, inverse, 2.0 + _passes(point.problem, count * rows, size))
    return made._replace(least_l2=least_l2 * (size < width))


def _one_block_for_all(point: Point, random: np.random.Generator) -> Preconditioner:
    """Each score's block is taken to be a multiple of their sum, so one set of eigenvectors serves all."""
    problem, width = point.problem, len(point.coef)
    if problem.keeps_scores:
        totals, means, rows, passes = point.curvature_totals, point.curved_means, problem.features.height, 5.0
        summed = hessian.about_zero(problem, point.hessians.diagonal.sum(axis=1)) - (means * totals) @ means.T
    else:
        (by_row, totals, means), rows, passes = curvatures.summed(point), _ROWS_A_COLUMN * width, 3.0
        summed = hessian.of_curvatures(problem, by_row, rows, random.random())
        means *= problem.has_intercept
    values, vectors = linalg.eigh(summed, driver="evd")
    values = np.outer(np.maximum(values, 1e-12 * values[-1]), totals / max(totals.sum(), 1e-300))

    def inverse(l2: float) -> Inverse:
        divisors = values + (2.0 * l2 + 1e-300)
        return lambda vector: vectors @ (vectors.T @ vector / divisors)

    passes += _passes(problem, min(rows, problem.features.height) + 20 * width, width)
    return _of_separate_scores(point, inverse, passes, (totals, means))


def _leading_block(point: Point, random: np.random.Generator, is_table: bool = False) -> Preconditioner:
    """Dense in the most curved weights, and diagonal in the others."""
    diagonal, (columns, block) = point.hessian_diagonal, hessian.leading(point, random, is_table)
    sizes = np.sqrt(diagonal[columns] / diagonal[columns].mean(axis=1, keepdims=True))
    scores = range(diagonal.shape[1])

    def inverse(l2: float) -> Inverse:
        solves = [
            cholesky(block * np.outer(sizes[:, each], sizes[:, each]), ridge=2.0 * l2) for each in scores
        ]

        def solve(vector: np.ndarray) -> np.ndarray:
            move = vector / (diagonal + 2.0 * l2)
            move[columns] = np.column_stack([solves[each](vector[columns, each]) for each in scores])
            return move

        return solve

    return _of_separate_scores(point, inverse, 10.0)


def _diagonal(point: Point) -> Preconditioner:
    diagonal = point.hessian_diagonal

    def inverse(l2: float) -> Inverse:
        divisors = diagonal + 2.0 * l2
        return lambda vector: vector / divisors

    # It knows nothing of how columns are correlated.
    return _of_separate_scores(point, inverse, 5.0)._replace(caution=200.0)


def _of_separate_scores(
    point: Point,
    inverse: Callable[[float], Inverse],
    passes: float,
    curved: tuple[np.ndarray, np.ndarray] | None = None,
) -> Preconditioner:
    totals, means = curved or (point.curvature_totals, point.curved_means)
    of_intercept = np.diag(point.problem.has_intercept / np.where(totals > 1e-200, totals, np.inf))

    def centred(l2: float) -> Inverse:
        """Adding one vector to every class's weights leaves softmax as it is. Blocks cannot know that."""
        solve = inverse(l2)
        return lambda vector: _without_mean(solve(_without_mean(vector)))

    return Preconditioner(centred if len(totals) > 1 else inverse, means[..., None], of_intercept, passes)


def _sample_size(problem: Problem, weights: int, blocks: int = 1) -> int:
    """A few rows for each weight, or as many as cost one pass: on long data, that saves several."""
    return max(4 * weights, 2000, int(_a_pass(problem) / (blocks * _a_row(weights))))


def _passes(problem: Problem, rows: int, weights: int) -> float:
    """The cost of a dense Hessian from so many rows."""
    return 2.0 + rows * _a_row(weights) / _a_pass(problem)


def _a_row(weights: int) -> float:
    return weights * (weights / _BLAS_SPEED + 4.0)


def _a_pass(problem: Problem) -> float:
    features = problem.features
    return problem.loss.score_count * (features.entries + WORK_PER_SCORE * features.height) + _LEAST_WORK


def _all_weights(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """Their columns and scores, by score."""
    width, count = point.coef.shape
    return np.tile(np.arange(width), count), np.repeat(np.arange(count), width)


def _by_score(solve: Inverse) -> Inverse:
    return lambda vector: np.ascontiguousarray(solve(vector.T.ravel()).reshape(vector.shape[::-1]).T)


def _without_mean(vector: np.ndarray) -> np.ndarray:
    return vector - vector @ np.full((vector.shape[1], 1), 1.0 / vector.shape[1])
