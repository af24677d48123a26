"""From a fitter to a finished fit: at a given lambda, or under a constraint."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from riskmin.solvers.convex import rademacher
from riskmin.solvers.convex.constraints import Ending, constrained
from riskmin.solvers.convex.fitter import Fitter
from riskmin.solvers.convex.solution import Solution, standard_error
from riskmin.solvers.core.errors import Infeasible
from riskmin.solvers.core.family import FoldFit
from riskmin.solvers.core.results import Fit, Metrics, Notice, PathPoint
from riskmin.solvers.core.run import Run

_FALSE_BOUND = Notice(
    "false_bound",
    "A lower bound came out above the objective, which cannot be, so the model has no duality gap. This is a "
    "fault in riskmin, or data at the limits of floating point. Scaling the data may help.",
)
_MAKESHIFT = Notice(
    "makeshift",
    "Time ran out before the solver had useful weights, so the model picks the class with the nearest mean.",
)
_HEURISTIC = Notice(
    "heuristic", "The pocket algorithm is a heuristic: a model with fewer mistakes may exist."
)
_SEPARABLE = Notice(
    "separable", "The classes are separable, so without a penalty the weights' size is arbitrary."
)


def fit(fitter: Fitter, run: Run) -> Fit:
    solution, ending = _solve(fitter, run)
    if ending == "out_of_reach":
        in_time = "" if run.in_time() else " within max_seconds"
        raise Infeasible(
            f"The limit of {fitter.settings.max_risk:g} on the risk (`max_risk`) was not met{in_time}: "
            f"the least risk found is {solution.risk:.6g}."
        )
    maximum = fitter.polish(solution, run)
    return replace(finished(fitter, solution, [], run, ending), maximum=maximum)


def fit_fold(fitter: Fitter, run: Run) -> FoldFit:
    solution, ending = _solve(fitter, run)
    if solution.stop_reason == "stalled":  # else it is as good as the polished model, within epsilon
        fitter.polish(solution, run)
    return FoldFit(fitter.model(solution), solution.stop_reason, ending != "out_of_reach")


def _solve(fitter: Fitter, run: Run) -> tuple[Solution, Ending]:
    settings = fitter.settings
    if not settings.constraints or settings.feature_limit is not None:
        return fitter.at(run), "at_lambda"
    return constrained(fitter, run.child("search") if run.stage == "fit" else run)


def finished(
    whole: Fitter, solution: Solution, path: list[PathPoint], run: Run, ending: Ending = "at_lambda"
) -> Fit:
    notices = [_FALSE_BOUND] * solution.is_refuted
    if solution.stop_reason == "max_seconds" and (points := whole.makeshift(solution)):
        for best, point in zip(solution.bests, points, strict=True):
            best.point = point  # a bound holds for any weights
        notices.append(_MAKESHIFT)
    separating = whole.separating(solution, run) if solution.lam == 0 and ending == "at_lambda" else None
    if separating is not None and solution.stop_reason == "epsilon":  # the slope is small, but never 0
        solution.stop_reason = "stalled"
    model = whole.model(solution)
    error_rate = whole.error_rate(solution, model)
    solution = replace(solution, mistakes=lambda _: error_rate)
    lam = {"trivial": None, "limit": 0.0}.get(ending, solution.lam)
    measured = ending == "at_lambda" and not solution.is_refuted
    criterion = solution.bests[0].criterion if measured else "none"
    last = solution.report(run, measured, penalised=ending != "limit")
    nonzeros = model.nonzeros
    if lam is not None:
        own = solution.path_point(nonzeros)._replace(lam=lam)
        path = sorted([own, *(each for each in path if each.lam != lam)], key=attrgetter("lam"), reverse=True)
    notices += whole.warnings(solution) + [_HEURISTIC] * (solution.solver == "pocket")
    if lam == 0 and error_rate == 0 and criterion == "stationarity" and separating is None:
        notices.append(_SEPARABLE)  # there is a minimum, but many weights reach it
    lambdas = {"lambdas": np.array(solution.lambdas)}
    return Fit(
        model=model,
        settings=whole.settings,
        lam=lam,
        solver=solution.solver,
        solver_reason=solution.solver_reason,
        stop_reason=solution.stop_reason,
        criterion=criterion,
        metrics=Metrics.of(last, standard_error(solution.points), nonzeros),
        proof={} if last.duality_gap is None else lambdas | whole.proof(solution),
        path=path,
        risk_bound=rademacher.risk_bound(solution),
        warnings=notices,
        separating=separating,
    )
