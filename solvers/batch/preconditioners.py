"""Approximate inverses of the Hessian."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from solvers import threads
from solvers.batch import hessian
from solvers.problem import Point, Problem

Inverse = Callable[[np.ndarray], np.ndarray]


def cholesky(matrix: np.ndarray) -> Inverse:
    """Solve by a symmetric matrix that may fall short of positive definite by rounding."""
    damping = 16 * np.finfo(matrix.dtype).eps
    scales = 1.0 / np.sqrt(np.maximum(np.abs(np.diag(matrix)), np.finfo(matrix.dtype).tiny))
    unit = matrix * scales[:, None] * scales
    while True:
        np.fill_diagonal(unit, 1.0 + damping)
        try:
            factor = np.linalg.cholesky(unit).T
            break
        except np.linalg.LinAlgError:
            damping *= 100

    def solve(vector: np.ndarray) -> np.ndarray:
        scaled = (scales * vector).astype(matrix.dtype)
        half = linalg.solve_triangular(factor, scaled, trans="T", check_finite=False)
        return scales * linalg.solve_triangular(factor, half, check_finite=False).astype(np.float64)

    return solve


def exact_is_cheap(problem: Problem, weights: int) -> bool:
    """Whether the dense Hessian in so many weights costs no more than a few dozen passes over the data."""
    features = problem.features
    cost = (features.height + weights) * weights**2
    return cost <= max(3e8, 100 * features.entries * problem.loss.score_count)


def exact(point: Point) -> Inverse:
    width, count = point.coef.shape
    solve = cholesky(
        hessian.exact(point, np.tile(np.arange(width), count), np.repeat(np.arange(count), width))
    )
    return lambda vector: np.ascontiguousarray(solve(vector.T.ravel()).reshape(count, width).T)


def diagonal(point: Point) -> Inverse:
    entries = hessian.diagonal(point)
    return lambda vector: vector / entries


def sampled_is_cheap(problem: Problem) -> bool:
    features = problem.features
    return features.width**3 <= 300 * features.entries and features.width**2 * problem.loss.score_count <= 5e7


def sampled(point: Point, random: np.random.Generator) -> Inverse:
    """One block a score, each from rows drawn in proportion to their curvature."""
    problem = point.problem
    width, count = point.coef.shape
    offsets = [random.random() for _ in range(count)]
    floor = 0.02 * hessian.diagonal(point) + 2.0 * problem.penalty.l2

    def block_inverse(score: int) -> Inverse:
        rows, weights = _sample(point.hessians.diagonal[:, score], max(4 * width, 2000), offsets[score])
        block = problem.features.block(rows, np.arange(width), np.float32)
        if problem.has_intercept and len(rows):
            block -= (weights / weights.sum()).astype(np.float32) @ block
        block *= np.sqrt(weights, dtype=np.float32)[:, None]
        matrix = block.T @ block
        matrix[np.diag_indices(width)] += floor[:, score]
        return cholesky(matrix)

    blocks = threads.each(block_inverse, range(count))
    return lambda vector: np.column_stack([solve(vector[:, score]) for score, solve in enumerate(blocks)])


def _sample(curvatures: np.ndarray, size: int, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Systematic sampling: rows, and weights that make their sum unbiased."""
    chances = np.minimum(1.0, curvatures * (size / max(curvatures.sum(), 1e-300)))
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + offset), prepend=0.0))
    return rows, curvatures[rows] / chances[rows]
