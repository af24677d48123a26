"""Fitting one set of weighted rows, at any lambda."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.convex import auto, narrow
from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.driver import Driver
from riskmin.solvers.convex.grid import LambdaGrid
from riskmin.solvers.convex.methods.convex_start import from_convex_start
from riskmin.solvers.convex.problem import Point, Problem, interpolate
from riskmin.solvers.convex.registry import SOLVERS, Solver
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon, numeric
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run, Work
from riskmin.solvers.matrix.arrays import Arrays


class Fitter(ABC):
    """A subclass poses the problems, and turns their solution into a model."""

    settings: ConvexSettings
    problems: Sequence[Problem]
    solvers: dict[str, Solver] = SOLVERS
    takes_any_start = False  # whether weights that were fitted to other rows can begin a fit

    def at(
        self,
        run: Run,
        lam: float | None = None,
        epsilon: Epsilon | None = None,
        earlier: Sequence[Solution] = (),
        is_rough: bool = False,
    ) -> Solution:
        """By default, at the settings' lambda and epsilon. The last of `earlier` is a warm start.

        A rough fit is one of a path's. It may end on its solver's word, without a proof.
        """
        epsilon = epsilon or self.settings.epsilon
        # Another worker could not repeat a warm start.
        run = run.without_helpers() if earlier else run
        solution = self.unsolved(lam, epsilon, earlier, is_rough)
        if not solution.problem.convex:  # its solver begins with a fit of its own, whatever the start
            self._driver(solution, epsilon, run, is_rough).drive()
            return solution
        run = run.within("weights")
        if kept := run.checkpoint.recall(partial(solution.can_restore, at_any_lambda=not earlier)):
            solution.restore(kept)
        del kept
        run.checkpoint.keep(lambda: solution.snapshot()())
        self._driver(solution, epsilon, run, is_rough).drive()
        run.checkpoint.keep(solution.snapshot())
        return solution

    def unsolved(
        self, lam: float | None, epsilon: Epsilon, earlier: Sequence[Solution] = (), is_rough: bool = False
    ) -> Solution:
        problems = self.problems
        if lam is not None:
            problems = [replace(each, penalty=replace(each.penalty, lam=lam)) for each in problems]
        (solver, reason), bests = self.choose_solver(problems[0], epsilon, is_rough), []
        earlier = earlier[-1:] if self.solvers[solver].follows_paths else earlier
        for index, problem in enumerate(problems):
            threads.check()
            if is_rough and _searches_narrow(self.solvers[solver], problem, epsilon):
                problem = problem.rounded
            elif self.solvers[solver].rounds_itself:
                problem = replace(problem, is_rounded=True)
            start = _start(problem, [each.bests[index].point for each in earlier])
            if earlier and problem.certified and not self.solvers[solver].follows_paths:
                start = start.with_best_intercept()  # which a solver that eliminates it takes for granted
            bests.append(BestSoFar(start, dict(earlier[-1].bests[index].leftovers) if earlier else None))
        return Solution(bests, self.mistakes, solver, reason)

    def choose_solver(self, problem: Problem, epsilon: Epsilon, is_rough: bool = False) -> tuple[str, str]:
        """One of `solvers`, and a sentence that says why."""
        return auto.choose(self.settings, problem, numeric(epsilon), is_rough)

    def subproblems(self, run: Run) -> Work:
        """What `at` hands out, at the settings' lambda and epsilon."""
        epsilon = self.settings.epsilon
        return self._driver(self.unsolved(None, epsilon), epsilon, run).first_turns()

    def _driver(self, solution: Solution, epsilon: Epsilon, run: Run, is_rough: bool = False) -> Driver:
        solver, given = self.solvers[solution.solver], self.settings.solver_options
        solve = partial(solver.load(), **{name: given[name] for name in solver.options if name in given})
        if solver.wants_convex_start and not solution.problem.convex:
            solve = partial(from_convex_start, solve)
        checks_start = not (is_rough and solver.follows_paths)
        if not is_rough and _searches_narrow(solver, solution.problem, epsilon):
            solve, checks_start = partial(narrow.searched, solve, epsilon), False
        return Driver(solution, solve, solver.max_epochs, epsilon, self.settings, run, is_rough, checks_start)

    @abstractmethod
    def grid(self) -> LambdaGrid:
        """The lambdas to try."""

    @abstractmethod
    def mistakes(self, points: list[Point]) -> float:
        """The error rate on the training rows, for progress."""

    @abstractmethod
    def model(self, solution: Solution) -> Model: ...

    @abstractmethod
    def proof(self, solution: Solution) -> Arrays:
        """Of a solution that has a gap. docs/certificate.md lists the arrays."""

    def makeshift(self, solution: Solution) -> list[Point] | None:
        """For a solution that time cut short: quickly found weights, if they make far fewer errors."""
        return None

    def polish(self, solution: Solution, run: Run) -> tuple[np.ndarray, np.ndarray] | None:
        """Take a solution whose weights are to be read to its exact optimum. See `Fit.maximum`."""
        return None

    def error_rate(self, solution: Solution, model: Model) -> float:
        """For the finished model."""
        return solution.error_rate

    def separating(self, solution: Solution, run: Run) -> np.ndarray | None:
        """Of a solution without a penalty: see `Fit.separating`."""
        return None

    def warnings(self, solution: Solution) -> list[Notice]:
        return []


def _searches_narrow(solver: Solver, problem: Problem, epsilon: Epsilon) -> bool:
    is_able = solver.searches_narrow(problem.loss.score_count, numeric(epsilon))
    return is_able and narrow.serves(problem, epsilon)


def _start(problem: Problem, earlier: list[Point]) -> Point:
    """From two earlier optima, the line through them is followed on in log lambda, if that is better."""
    if not earlier or not problem.convex:
        return problem.origin()
    last = earlier[-1].of(problem)
    if len(earlier) < 2 or not (problem.certified and problem.loss.traits.smooth):
        return last
    before, lam = earlier[-2], earlier[-1].problem.penalty.lam
    share = math.log(problem.penalty.lam / lam) / math.log(before.problem.penalty.lam / lam)
    ahead = interpolate(last, before, share)
    if problem.penalty.l1:
        ahead = problem.at(ahead.coef * (ahead.coef * last.coef > 0), ahead.intercept)
    return (ahead if ahead.objective < last.objective else last).with_best_intercept()
