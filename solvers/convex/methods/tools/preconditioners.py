"""Approximate inverses of the Hessian."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from solvers.compute import threads
from solvers.convex.methods.tools import hessian
from solvers.convex.problem import Point, Problem

Inverse = Callable[[np.ndarray], np.ndarray]


def cholesky(matrix: np.ndarray, part: np.ndarray | None = None) -> Inverse:
    """Solve by a symmetric matrix, or a part of it, that may fall short of positive definite by rounding."""
    damping = 16 * np.finfo(matrix.dtype).eps
    scales = 1.0 / np.sqrt(np.maximum(np.abs(np.diag(matrix)), np.finfo(matrix.dtype).tiny))
    scales = scales if part is None else scales[part]
    factorise = linalg.get_lapack_funcs("potrf", [matrix])
    substitute = linalg.get_blas_funcs("trsv", [matrix])
    while True:
        unit = matrix.copy() if part is None else matrix[np.ix_(part, part)]
        unit *= scales[:, None]
        unit *= scales
        np.fill_diagonal(unit, 1.0 + damping)
        factor, failed = factorise(unit.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            break
        if damping > len(matrix):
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
    width, count = point.coef.shape
    matrix = hessian.exact(point, np.tile(np.arange(width), count), np.repeat(np.arange(count), width))
    if added is not None:
        matrix[np.diag_indices(len(matrix))] += added.T.ravel()
    solve = cholesky(matrix)
    return lambda vector: np.ascontiguousarray(solve(vector.T.ravel()).reshape(count, width).T)


def diagonal(point: Point) -> Inverse:
    return lambda vector: vector / point.hessian_diagonal


def sampled_is_cheap(problem: Problem, weights: int) -> bool:
    """Likewise, from a sample of rows."""
    return weights**3 <= 300 * problem.features.entries and weights**2 * problem.loss.score_count <= 5e7


def sampled(point: Point, random: np.random.Generator) -> Inverse:
    """One block a score, each from its own sample of rows."""
    width, count = point.coef.shape
    offsets = [random.random() for _ in range(count)]

    def block_inverse(score: int) -> Inverse:
        size = max(4 * width, 2000)
        return cholesky(hessian.sampled(point, np.arange(width), np.full(width, score), size, offsets[score]))

    point.hessian_diagonal  # noqa: B018  (once, rather than in each thread)
    blocks = threads.each(block_inverse, range(count))
    return lambda vector: np.column_stack([solve(vector[:, score]) for score, solve in enumerate(blocks)])


def cheap(point: Point, random: np.random.Generator) -> Inverse:
    """The best that costs no more than a few dozen passes over the data."""
    if exact_is_cheap(point.problem, point.coef.size):
        return exact(point)
    inverse = sampled(point, random) if sampled_is_cheap(point.problem, len(point.coef)) else diagonal(point)
    if point.coef.shape[1] == 1:
        return inverse
    # Adding one vector to every class's weights leaves softmax as it is. Separate blocks cannot know that.
    return lambda vector: _without_mean(inverse(_without_mean(vector)))


def _without_mean(vector: np.ndarray) -> np.ndarray:
    return vector - vector.mean(axis=1, keepdims=True)
