"""Newton's method with a line search; truncated where the Hessian is too large to factor."""

from collections.abc import Iterator
from functools import partial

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
    if preconditioners.exact_is_cheap(point.problem, point.coef.size):
        return -preconditioners.exact(point)(point.gradient)
    l2 = point.problem.penalty.l2
    precondition = preconditioners.cheap(point, budget.random, l2).inverse(l2)
    return conjugate_gradients(
        partial(hessian.product, point), -point.gradient, precondition, budget
    ).solution
