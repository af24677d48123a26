"""Fitting one set of weighted rows, at any lambda."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from solvers.convex import auto, registry
from solvers.convex.best_so_far import Solution, Standing
from solvers.convex.driver import Monitor
from solvers.convex.methods.convex_start import from_convex_start
from solvers.convex.problem import Point, Problem, blend
from solvers.convex.regularisation.grid import Span
from solvers.core.model import Scorer
from solvers.core.results import Notice, Stage
from solvers.core.settings import Epsilon, Recipe
from solvers.matrix.arrays import Arrays


class Fitter(ABC):
    """A subclass poses the problems, and turns their solution into a model."""

    monitor: Monitor
    recipe: Recipe
    problems: Sequence[Problem]

    def at(
        self,
        lam: float | None = None,
        stage: Stage = "fit",
        epsilon: Epsilon | None = None,
        earlier: Sequence[Solution] = (),
    ) -> Solution:
        """By default, at the recipe's lambda and epsilon. The last of `earlier` is a warm start."""
        epsilon = epsilon or self.recipe.epsilon
        return self._run(self.unsolved(lam, epsilon, earlier), stage, epsilon)

    def _run(self, solution: Solution, stage: Stage, epsilon: Epsilon) -> Solution:
        solver = registry.SOLVERS[solution.solver]
        options = {
            name: value for name, value in self.recipe.solver_options.items() if name in solver.options
        }
        solve = partial(solver.solve, **options)
        if solver.wants_convex_start and not solution.problem.convex:
            solve = partial(from_convex_start, solve)
        self.monitor.run(solution, solve, solver.max_epochs, stage, epsilon)
        return solution

    def unsolved(self, lam: float | None, epsilon: Epsilon, earlier: Sequence[Solution] = ()) -> Solution:
        problems = self.problems
        if lam is not None:
            problems = [replace(each, penalty=replace(each.penalty, lam=lam)) for each in problems]
        standings = [
            Standing(
                _start(problem, [each.points[index] for each in earlier]),
                dict(earlier[-1].standings[index].memory) if earlier else None,
            )
            for index, problem in enumerate(problems)
        ]
        return Solution(
            standings, self.mistakes, *auto.choose(replace(self.recipe, epsilon=epsilon), problems[0])
        )

    @abstractmethod
    def span(self) -> Span:
        """The lambdas to try."""

    @abstractmethod
    def mistakes(self, points: list[Point]) -> float:
        """The error rate on the training rows, for progress."""

    @abstractmethod
    def scorer(self, solution: Solution) -> Scorer: ...

    @abstractmethod
    def proof(self, solution: Solution) -> Arrays:
        """Of a solution that has a gap. docs/certificate.md lists the arrays."""

    def error_rate(self, solution: Solution, scorer: Scorer) -> float:
        """For the finished model."""
        return solution.error_rate

    def warnings(self, solution: Solution) -> list[Notice]:
        return []


def _start(problem: Problem, earlier: list[Point]) -> Point:
    """From two earlier optima, the line through them is followed on in log lambda, if that is better."""
    if not earlier or not problem.convex:
        return problem.origin()
    last = earlier[-1].of(problem)
    if len(earlier) < 2 or not (problem.certified and problem.loss.traits.smooth):
        return last
    before, lam = earlier[-2], earlier[-1].problem.penalty.lam
    share = math.log(problem.penalty.lam / lam) / math.log(before.problem.penalty.lam / lam)
    ahead = blend(last, before, share)
    if problem.penalty.l1:
        ahead = problem.at(ahead.coef * (ahead.coef * last.coef > 0), ahead.intercept)
    return (ahead if ahead.objective < last.objective else last).with_best_intercept()
