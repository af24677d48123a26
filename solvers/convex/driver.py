"""The one driver: it runs a solver, has each step certified, reports progress and decides when to stop."""

import math
from dataclasses import dataclass

from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.budget import Budget, Solve
from riskmin.solvers.convex.problem import ROUNDING, Step
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon
from riskmin.solvers.convex.solution import Solution, target
from riskmin.solvers.core.results import StopReason
from riskmin.solvers.core.run import Run, Work, WorkKey
from riskmin.solvers.matrix.arrays import Arrays

_PATIENCE = 40  # steps without any gain before a solver has stalled, or a third of all its steps
_BETWEEN_PROOFS = 30.0  # a proof costs a pass, so it waits until the solver's guess has fallen this far
_COSTLY_REPORT = 0.01  # seconds
_LEAST_TURN = 0.005  # seconds: a shorter turn would be spent on starting the solver


@dataclass
class Driver:
    """Brings one solution to within `epsilon`."""

    solution: Solution
    solve: Solve
    max_epochs: float  # unless the settings have their own
    epsilon: Epsilon
    settings: ConvexSettings
    run: Run
    is_rough: bool = False  # as in `Budget`
    checks_start: bool = True  # whether to spend a pass on proving the warm start
    _quiet_until: float = 0.0  # seconds since the job began

    def drive(self) -> None:
        """Solve each problem in turn. Time that the last ones leave over goes to those that ran out."""
        solution, bests = self.solution, self.solution.bests
        self._report_when_due()
        if len(bests) == 1:
            bests[0].stop_reason = self._follow_solver(bests[0], self.run)
        else:
            (self.run if self.run.stage == "fit" else self.run.without_helpers()).map(self.first_turns())
        while (
            waiting := [each for each in bests if each.stop_reason == "max_seconds"]
        ) and self.run.in_time():
            for index, best in enumerate(waiting):
                self._turn(best, len(waiting) - index)
        short: list[StopReason] = [each.stop_reason for each in bests if each.stop_reason != "epsilon"]
        # Without a proof, a solver that was cut off may rest at a point that only looks finished.
        trusted = solution.gap is not None or not short
        arrived = (self.is_rough and not short) or (trusted and solution.meets(self.epsilon))
        solution.stop_reason = "epsilon" if arrived else next(iter(short), "stalled")

    def first_turns(self) -> Work:
        """Of several problems, to be done here or on other workers."""
        bests, done_here = self.solution.bests, set()

        def part(number: int) -> Arrays:
            done_here.add(number)
            self._turn(bests[number], len(bests) - number)
            return bests[number].to_arrays()

        def hear(number: int, arrays: Arrays) -> None:
            if number not in done_here:
                bests[number].take_over(arrays)
            self.run.checkpoint.save_when_due()

        return Work.once(WorkKey("subproblems"), len(bests), part, hear)

    def _turn(self, best: BestSoFar, turns_left: int) -> None:
        """Each gets an equal share of the time left, so that a short deadline leaves no class untrained."""
        if self.run.in_time():
            run = self.run.child(seconds=max(self.run.time_left / turns_left, _LEAST_TURN))
            best.stop_reason = self._follow_solver(best, run)

    def _follow_solver(self, best: BestSoFar, run: Run) -> StopReason:
        if best.problem.side:
            return "epsilon"
        budget = Budget.of(self.settings, run, self.epsilon, self.max_epochs)
        budget.epochs, budget.leftovers, budget.is_rough = best.epochs, best.leftovers, self.is_rough
        if best.bound and best.problem.loss.traits.smooth and self.checks_start and best.point.coef.any():
            best.offer(Step(best.point))  # a warm start may be good enough already
            if self.run.stage != "fit" and self._is_done(best, Step(best.point)):
                return "epsilon"
        least_epsilon, least_merit, idle, guess_at_proof = math.inf, math.inf, 0, best.point.objective
        for count, step in enumerate(self.solve(best.point, budget)):
            self.solution.iterations += 1
            best.epochs = budget.epochs
            if step.guess is None:
                best.offer(step)
            else:
                is_near = step.guess <= target(self.epsilon, [step.point]) * step.point.objective
                proves = not self.is_rough and (is_near or step.guess < guess_at_proof / _BETWEEN_PROOFS)
                best.offer(step, proves)
                guess_at_proof = step.guess if proves else guess_at_proof
                best.guess = step.guess if self.is_rough else math.inf
                if self.is_rough and is_near:
                    return "epsilon"
            if self._is_done(best, step):
                if self.run.stage in ("fit", "search"):
                    best.settle()
                if self._is_done(best, step):
                    return "epsilon"
            self._report_when_due()
            self.run.checkpoint.save_when_due()
            reached, merit = best.epsilon_reached, best.merit(best.point)
            gained = reached < least_epsilon or merit < least_merit * (1.0 - ROUNDING) or step.provisional
            least_epsilon, least_merit = min(least_epsilon, reached), min(least_merit, merit)
            idle = 0 if gained else idle + 1
            if idle >= max(_PATIENCE, count / 3) or best.is_refuted:
                break
        best.epochs = budget.epochs
        last = Step(best.point.with_best_intercept(), provisional=budget.refusal is not None)
        if best.bound or best.problem.loss.traits.smooth:
            best.offer(last)
        best.settle()
        return "epsilon" if self._is_done(best, last) else budget.refusal or "stalled"

    def _is_done(self, best: BestSoFar, step: Step) -> bool:
        # Standard errors do not add up as gaps do, so each problem gets its share of its own.
        problems = len(self.solution.bests) if self.epsilon == "statistical" else 1
        return best.may_end_on(step, target(self.epsilon, [best.point]) / problems)

    def _report_when_due(self) -> None:
        if (began := self.run.seconds) >= self._quiet_until and self.run.is_due(self.solution.iterations):
            self.solution.report(self.run)
            # With hundreds of classes, a report can take longer than a step.
            if (spent := self.run.seconds - began) > _COSTLY_REPORT and len(self.solution.intercept) > 1:
                self._quiet_until = began + 10 * spent
