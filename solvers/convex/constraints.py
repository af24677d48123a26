"""`max_complexity` and `max_risk`, by a search for the lambda at which the constraint is just met.

The search keeps one fit that meets the constraint and one that breaks it. For a convex problem a mean of the
two meets it exactly, and once the fits are close, the bound at their lambda certifies that mean. That holds
where the path jumps, too, as it does for a linear program.
"""

import math
from dataclasses import replace
from typing import Literal

from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.fitter import Fitter
from riskmin.solvers.convex.problem import Problem, interpolate
from riskmin.solvers.convex.settings import ConvexSettings, numeric
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core.run import Run

_MOST_FITS = 60
_STRIDE = 10.0
_DEPTH = 1e-9  # of the path's smallest lambda: below this, lambda is taken to be 0
_SAFETY = 1e-11  # keeps the constraint met when another program adds up the same terms


Ending = Literal[
    "at_lambda",  # the solution is a fit at its lambda
    "trivial",  # w = 0 meets `max_risk`. It is the optimum at no lambda
    "limit",  # `max_complexity` is slack, and the solution stands in for lambda 0, which cannot be fitted
    "out_of_reach",  # no model meets `max_risk`, and the solution has the least risk found
]


def constrained(fitter: Fitter, run: Run) -> tuple[Solution, Ending]:
    settings, grid = fitter.settings, fitter.grid()
    origin = fitter.unsolved(grid.largest, settings.epsilon)
    if settings.max_risk is not None and origin.risk <= settings.max_risk:
        return replace(origin, stop_reason="epsilon"), "trivial"
    epsilon = min(numeric(settings.epsilon), 1e-3)
    # The weights, and so the constraint, are accurate only to the square root of a fit's epsilon.
    precise = origin.problem.convex and not (
        fitter.solvers[origin.solver].noisy or _is_stepwise(origin.problem)
    )
    inner = min(max(epsilon**2 / 10, 1e-12), epsilon / 4) if precise else epsilon / 4
    takes_zero = any("none" in solver.penalties for solver in fitter.solvers.values())

    def fit(lam: float, near: Solution) -> Solution:
        return fitter.at(run, lam, inner, [near])

    # `simple` has the larger lambda, and `rich` lies on the other side of the constraint.
    simple, rich = origin, fit(grid.largest, origin)
    spent = False  # a smaller lambda would not lower the risk
    while _is_simple(settings, rich) and rich.lam > 0 and run.in_time():
        gain = simple.risk - rich.risk
        flat = gain < 1e-6 * simple.risk if takes_zero else gain < epsilon * origin.risk
        spent = (rich.lam < grid.light and flat) or rich.lam < _DEPTH * grid.smallest
        if spent and not takes_zero:
            break
        simple, rich = rich, fit(0.0 if spent else rich.lam / _STRIDE, rich)
    if _is_simple(settings, rich):
        if not spent:
            rich = replace(rich, stop_reason="max_seconds")
        if settings.max_risk is not None:
            least = min(rich, simple, key=lambda each: each.risk)
            return replace(least, stop_reason=rich.stop_reason), "out_of_reach"
        if spent and not takes_zero:
            return replace(rich, stop_reason="epsilon") if rich.meets(settings.epsilon) else rich, "limit"
        return rich, "at_lambda"
    for _ in range(_MOST_FITS):
        if simple is not origin or not run.in_time():
            break
        heavier = fit(rich.lam * _STRIDE, origin)
        simple, rich = (heavier, rich) if _is_simple(settings, heavier) else (origin, heavier)

    latest, stuck = rich if rich.lam else simple, 0
    for _ in range(_MOST_FITS):
        result = _feasible(settings, simple, rich, latest)
        close = abs(_excess(settings, latest)) <= epsilon / 10 or simple.lam <= rich.lam * (
            1.0 + epsilon / 10
        )
        met = result.meets(settings.epsilon) and _excess(settings, result) >= -epsilon
        cut_short = latest.stop_reason in ("max_seconds", "max_epochs")
        if (met and (close or not precise)) or (close and not latest.problem.convex) or cut_short:
            break
        was_simple, latest = latest is simple, fit(_between(settings, simple, rich, stuck >= 2), latest)
        simple, rich = (latest, rich) if _is_simple(settings, latest) else (simple, latest)
        stuck = stuck % 2 + 1 if was_simple == (latest is simple) else 0
    stop_reason = "epsilon" if met else latest.stop_reason if cut_short else "stalled"
    return replace(result, stop_reason=stop_reason), "at_lambda"


def _excess(settings: ConvexSettings, solution: Solution) -> float:
    """By how much the constraint is broken, relatively."""
    if settings.max_complexity is not None:
        return solution.complexity / settings.max_complexity - 1.0 + _SAFETY
    return solution.risk / float(settings.max_risk or 0.0) - 1.0 + _SAFETY


def _is_simple(settings: ConvexSettings, solution: Solution) -> bool:
    """Whether its lambda is above the one sought."""
    return (_excess(settings, solution) <= 0) == (settings.max_complexity is not None)


def _is_stepwise(problem: Problem) -> bool:
    return not (problem.loss.traits.smooth or problem.penalty.l2)


def _between(settings: ConvexSettings, simple: Solution, rich: Solution, halve: bool) -> float:
    """The next lambda to try."""
    high, low = simple.lam, rich.lam or simple.lam * _DEPTH
    problem = simple.problem
    if _is_stepwise(problem):
        # The lambda at which the two fits tie is a step, or reveals another between them.
        tie = (simple.risk - rich.risk) / max(rich.complexity - simple.complexity, 1e-300)
        return min(max(tie, low), high)
    near, far = abs(_excess(settings, simple)), abs(_excess(settings, rich))
    return high * (low / high) ** (0.5 if halve or not problem.convex else near / (near + far))


def _feasible(settings: ConvexSettings, simple: Solution, rich: Solution, latest: Solution) -> Solution:
    """The best model that meets the constraint: if convex, the tight mean, under `latest`'s bound."""
    inside, outside = (simple, rich) if settings.max_complexity is not None else (rich, simple)
    if not latest.problem.convex:
        return inside

    def mixed(share: float) -> Solution:
        bests = []
        for one, other, own in zip(inside.points, outside.points, latest.bests, strict=True):
            bests.append(BestSoFar(interpolate(one.of(own.problem), other, share)))
            bests[-1].bound, bests[-1].epochs, bests[-1].is_refuted = own.bound, own.epochs, own.is_refuted
        return replace(latest, bests=bests)

    share = 0.0
    for halving in range(1, 45):
        if _excess(settings, mixed(share + math.ldexp(1.0, -halving))) <= 0:
            share += math.ldexp(1.0, -halving)
    result = mixed(share)
    for best in result.bests:
        best.settle()
    return result
