"""A start for a non-convex problem: the optimum of a convex one that is like it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.budget import Budget, Solve
from riskmin.solvers.convex.methods.newton import newton
from riskmin.solvers.convex.problem import Point, Problem, Step
from riskmin.solvers.objective.losses import Binary
from riskmin.solvers.objective.margins import Logistic
from riskmin.solvers.objective.penalties import ElasticNet

_ACCURACY = 1e-2
_MOST_STEPS = 30


def from_convex_start(solve: Solve, start: Point, budget: Budget) -> Iterator[Step]:
    problem, point = start.problem, start
    for step in islice(newton(_relaxed(problem).origin(), budget), _MOST_STEPS):
        point = step.point.of(problem)
        if duality.gap(step.point) <= _ACCURACY * step.point.objective:
            break
    point = point.with_best_intercept()
    yield Step(point, provisional=True)
    yield from solve(point, budget)


def _relaxed(problem: Problem) -> Problem:
    penalty = problem.penalty
    if penalty.lam == 0:  # a light penalty, so that separable classes have an optimum
        penalty = ElasticNet(0.05 * problem.features.scales.min() / problem.features.height, 0.0)
    elif not penalty.convex:
        penalty = ElasticNet(penalty.lam, 0.0 if penalty.l2 else 1.0)
    loss = problem.loss if problem.loss.traits.convex else Binary(Logistic())
    return replace(problem, penalty=penalty, loss=loss)
