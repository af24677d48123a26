"""Solving a positive definite system roughly, from products with its matrix."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools.preconditioners import Inverse

_FORCING = 0.1  # the residual is to shrink by this factor, as the preconditioner measures it


class Approximation(NamedTuple):
    solution: np.ndarray
    is_accurate: bool


def conjugate_gradients(
    product: Callable[[np.ndarray], np.ndarray],
    wanted: np.ndarray,
    precondition: Inverse,
    budget: Budget,
    most_products: int = 250,
    most_square: float = math.inf,
) -> Approximation:
    """Solve product(solution) = wanted. The residual's square length is also to be within `most_square`."""
    solution, residual = np.zeros_like(wanted), wanted.copy()
    search = precondition(residual)
    size = initial = np.vdot(residual, search)
    for _ in range(most_products):
        if size <= _FORCING**2 * initial and np.vdot(residual, residual) <= most_square:
            return Approximation(solution, True)
        if not budget.take(1):
            break
        curved = product(search)
        curvature = np.vdot(search, curved)
        if not curvature > 0:
            break
        solution += size / curvature * search
        residual -= size / curvature * curved
        preconditioned = precondition(residual)
        previous, size = size, np.vdot(residual, preconditioned)
        search = preconditioned + size / previous * search
    return Approximation(solution if solution.any() else search, False)
