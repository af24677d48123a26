"""Newton's method with a line search; truncated where the Hessian is too large to factor."""

from collections.abc import Iterator

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.proximal_newton import working_sets
from riskmin.solvers.convex.methods.tools import hessian, preconditioners
from riskmin.solvers.convex.methods.tools.conjugate_gradients import conjugate_gradients
from riskmin.solvers.convex.methods.tools.line_search import line_search
from riskmin.solvers.convex.problem import Point, Step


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
    ).solution
