"""Softmax without its scores, whose memory costs as much as a product if the classes are many.

Each function gives the properties of a point, by their names.
"""

from typing import Any

import numpy as np
from scipy import sparse, special

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.row_problem import RowProblem, score_chunks
from riskmin.solvers.objective import losses, narrow_softmax

Known = dict[str, Any]


def at_origin(problem: RowProblem, intercept: np.ndarray) -> Known:
    """w = 0, in closed form."""
    by_class = np.logaddexp.reduce(intercept - intercept.max()) + (intercept.max() - intercept)
    return _of_losses(problem, by_class[problem.labels], problem.mean(problem.labels != intercept.argmax()))


def with_residuals_at(problem: RowProblem, coef: np.ndarray, intercept: np.ndarray) -> Known:
    """They are written over the products."""
    lines, values = problem.features.times(coef), np.empty(problem.features.height)

    def respond(rows: slice) -> float:
        scores, labels = lines[rows] + intercept, problem.labels[rows]
        losses.evaluate_into(problem.loss, labels, scores, lines[rows], values[rows])
        return (problem.shares[rows] * (scores.argmax(axis=1) != labels)).sum()

    mistakes = threads.each(respond, score_chunks(lines))
    return _of_losses(problem, values, sum(mistakes)) | {"evaluated": (values, lines)}


def with_gradient_at(problem: RowProblem, coef: np.ndarray, intercept: np.ndarray) -> Known:
    """Of a rounded problem, in one pass that keeps no residuals either."""
    if not coef.any():
        return at_origin(problem, intercept) | _slopes_at_origin(problem, intercept)
    values, narrow = np.empty(problem.features.height), intercept.astype(np.float32)
    sums: dict[int, tuple[np.ndarray, float]] = {}

    def respond(rows: slice, products: np.ndarray) -> None:
        totals, own = np.zeros_like(narrow), (problem.labels[rows], problem.shares[rows])
        sums[rows.start] = totals, narrow_softmax.respond(*own, narrow, products, values[rows], totals)

    gradient = problem.features.round_trip(coef, respond)
    by_chunk, mistakes = zip(*(sums[start] for start in sorted(sums)), strict=True)
    slope = np.sum(by_chunk, axis=0, dtype=np.float64)
    return _of_losses(problem, values, sum(mistakes)) | {"risk_gradient": gradient, "intercept_slope": slope}


def _slopes_at_origin(problem: RowProblem, intercept: np.ndarray) -> Known:
    """All rows have the same probabilities, so the classes' sums do for a product."""
    height, probabilities = problem.features.height, special.softmax(intercept)
    members = sparse.csc_array(
        (problem.shares, problem.labels, np.arange(height + 1)), (len(intercept), height)
    )
    sums, totals = problem.features.class_sums(members), members.sum(axis=1)
    return {
        "risk_gradient": np.outer(sums.sum(axis=0), probabilities) - sums.T,
        "intercept_slope": totals.sum() * probabilities - totals,
    }


def _of_losses(problem: RowProblem, row_losses: np.ndarray, error_rate: float) -> Known:
    return {"row_losses": row_losses, "risk": problem.mean(row_losses), "error_rate": float(error_rate)}
