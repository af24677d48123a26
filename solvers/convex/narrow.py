"""Search in narrow numbers, and prove in float64. No point of a rounded problem gets past this."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from riskmin.solvers.convex import duality, unscored
from riskmin.solvers.convex.budget import Budget, Solve
from riskmin.solvers.convex.problem import KnownPoint, Point, Problem, Step
from riskmin.solvers.convex.settings import Epsilon, numeric
from riskmin.solvers.convex.solution import target

_FINEST = 1e-6  # the least epsilon that is sought in narrow numbers
_LEAST_EPSILON = 1e-8  # that a fit may begin in them for
_AGREEMENT = 1e-5  # of the two objectives. Beyond it, rounding has made another problem
_MOST_STIFFNESS = 1e10  # a row's squared length over lambda. A score is then off by 0.01 at the very most
_RAREST = 1e-8  # share of a class. The slopes of a rarer one are lost in the others' rounding
_PATIENCE = 8  # steps without any gain
_MOST_FAILURES = 3  # of proofs
# Progress and checkpoints need exact points. They are due by epochs: the clock would make fits differ.
_LEAST_PAUSE, _MOST_PAUSE = 32.0, 128.0
_MOST_WORK = 1e12  # multiply-adds in a pause, which is about half a minute


def serves(problem: Problem, epsilon: Epsilon) -> bool:
    """Not where float64 itself is near its limits: there another route might end short of epsilon."""
    if not problem.certified or numeric(epsilon) < _LEAST_EPSILON or problem.rounded is problem:
        return False
    by_class = np.bincount(problem.labels, problem.shares)
    is_mild = problem.mean(problem.features.square_norms) < _MOST_STIFFNESS * problem.penalty.lam
    return bool(is_mild and by_class[by_class > 0].min() > _RAREST)


def searched(solve: Solve, epsilon: Epsilon, start: Point, budget: Budget) -> Iterator[Step]:
    """`solve`, on the rounded problem for as long as that serves."""
    start = yield from _search(solve, epsilon, start, budget)
    if not budget.refusal:
        yield from solve(start, budget)


def _search(solve: Solve, epsilon: Epsilon, start: Point, budget: Budget) -> Generator[Step, None, Point]:
    """It returns the best exact point, unless the driver is content before."""
    problem, best, unproved, lowest = start.problem, start, None, Step(start)
    least_guess = least_objective = guess_at_failure = math.inf
    idle, failures, due = 0, 0, budget.epochs + _pause(problem, 0.0)
    for step in solve(start.of(problem.rounded), budget):
        lowest = step if step.point.objective < lowest.point.objective else lowest
        if budget.refusal:
            unproved = step
            break
        objective, wanted = step.point.objective, target(epsilon, [step.point])
        guess = objective - duality.lower_bound(step).value if step.guess is None else step.guess
        gained = guess < least_guess or objective < least_objective * (1.0 - step.point.problem.rounding)
        least_guess, least_objective = min(least_guess, guess), min(least_objective, objective)
        idle, unproved = 0 if gained else idle + 1, step
        if idle >= _PATIENCE or not math.isfinite(objective):
            break
        is_near = guess <= min(max(wanted, _FINEST) * objective, guess_at_failure / 2)
        if not is_near and budget.epochs < due:
            yield Step(best, provisional=True, guess=math.inf)
            continue
        exact, unproved = exact_step(problem, step), None
        yield exact
        best = exact.point if exact.point.objective <= best.objective else best
        if abs(exact.point.objective - objective) > _AGREEMENT * objective:
            break
        due = budget.epochs + _pause(problem, budget.epochs)
        if is_near:
            failures, guess_at_failure = failures + 1, guess
            if wanted < _FINEST or failures == _MOST_FAILURES:
                return best
    if unproved and math.isfinite(unproved.point.objective):
        yield (exact := exact_step(problem, unproved))
        best = exact.point if exact.point.objective <= best.objective else best
    if lowest.point.objective < (1.0 - _AGREEMENT) * best.objective:  # a dual method's objective may rise
        yield (exact := exact_step(problem, lowest))
        best = exact.point if exact.point.objective <= best.objective else best
    if not budget.refusal:
        duals = [each for each in budget.leftovers.get("duals", []) if np.isfinite(each).all()]
        budget.leftovers.clear()  # what was learnt may be noise, but rounding leaves a dual point feasible
        budget.leftovers.update({"duals": duals} if duals else {})
    return best


def _pause(problem: Problem, epochs: float) -> float:
    """In epochs. Reading an entry costs as much as 32 scores do, and an exact point about two epochs."""
    affordable = _MOST_WORK / (problem.features.entries * max(problem.loss.score_count, 32))
    return min(max(epochs, _LEAST_PAUSE), _MOST_PAUSE, max(affordable, 8.0))


def exact_step(problem: Problem, step: Step) -> Step:
    """From a step in the rounded problem."""
    coef, intercept, dual = step.point.coef.copy(), step.point.intercept, step.dual
    if len(intercept) == 1:
        point = problem.at(coef, intercept)
    else:  # balancing the residuals costs far less than finding the best intercepts
        intercept = intercept - intercept.mean()  # twice, which leaves only a last bit
        intercept = intercept - intercept.mean()
        known = unscored.with_residuals_at(problem, coef, intercept)
        if dual is None:  # the point gives its residuals up: fresh memory costs as much as the product did
            dual = problem.balanced(known.pop("evaluated")[1], may_overwrite=True)
        point = KnownPoint(problem, coef, intercept, **known)
    problem.remember(point)  # for `BestSoFar.settle`
    return Step(point, dual)
