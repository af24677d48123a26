"""Newton's method with a line search; truncated where the Hessian is too large to factor."""

from collections.abc import Callable, Iterator

import numpy as np

from solvers.convex.budget import Budget
from solvers.convex.methods.proximal_newton import working_sets
from solvers.convex.methods.tools import hessian, preconditioners
from solvers.convex.methods.tools.line_search import line_search
from solvers.convex.problem import Point, Step

_FORCING = 0.1
_MOST_PRODUCTS = 250


def newton(start: Point, budget: Budget) -> Iterator[Step]:
    if start.problem.penalty.l1 > 0:
        yield from working_sets(start, budget)
        return
    point: Point | None = start
    while point and budget.take(1):
        point = line_search(point, _direction(point, budget))
        if point:
            yield Step(point)


def _direction(point: Point, budget: Budget) -> np.ndarray:
    is_exact = preconditioners.exact_is_cheap(point.problem, point.coef.size)
    precondition = preconditioners.cheap(point, budget.random, is_exact).inverse(point.problem.penalty.l2)
    if is_exact:
        return -precondition(point.gradient)
    return conjugate_gradients(
        lambda vector: hessian.product(point, vector), -point.gradient, precondition, budget
    )


def conjugate_gradients(
    product: Callable[[np.ndarray], np.ndarray],
    wanted: np.ndarray,
    precondition: preconditioners.Inverse,
    budget: Budget,
) -> np.ndarray:
    """Solve product(direction) = wanted, roughly."""
    direction, residual = np.zeros_like(wanted), wanted.copy()
    search = precondition(residual)
    size = initial = np.vdot(residual, search)
    for _ in range(_MOST_PRODUCTS):
        if size <= _FORCING**2 * initial or not budget.take(1):
            break
        curved = product(search)
        curvature = np.vdot(search, curved)
        if not curvature > 0:
            break
        direction += size / curvature * search
        residual -= size / curvature * curved
        preconditioned = precondition(residual)
        previous, size = size, np.vdot(residual, preconditioned)
        search = preconditioned + size / previous * search
    return direction if direction.any() else search
