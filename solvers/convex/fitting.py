"""From a fitter to a finished fit: at a given lambda, under a constraint, or at a chosen lambda."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from solvers.convex.fitter import Fitter
from solvers.convex.regularisation import constraints, rademacher
from solvers.convex.regularisation.selection import choose_lambda
from solvers.convex.solution import Solution, standard_error
from solvers.core.folds import TrainingSet, Validation
from solvers.core.results import VALIDATION_CUT_SHORT, Fit, Metrics, Notice, PathPoint
from solvers.core.run import Run


def solve(fitter: Fitter, run: Run) -> Solution:
    settings = fitter.settings
    if settings.max_risk is None and (settings.max_complexity is None or settings.feature_limit is not None):
        return fitter.at(run)
    return constraints.constrained(fitter, run.child("search") if run.stage == "fit" else run)


def fit(fitter: Fitter, run: Run) -> Fit:
    return _finished(fitter, solve(fitter, run), [], run)


def fit_at_chosen_lambda(
    data: TrainingSet, validation: Validation, fitter_for: Callable[[TrainingSet, Run], Fitter], run: Run
) -> Fit:
    whole = fitter_for(data, run)
    choice = choose_lambda(whole, validation, fitter_for, run.trial("path"))
    solution = whole.at(run, choice.solution.lam, earlier=[choice.solution])
    finished = replace(_finished(whole, solution, choice.path, run), held_out=choice.held_out)
    return finished if choice.complete else finished.with_warning(VALIDATION_CUT_SHORT)


def _finished(whole: Fitter, solution: Solution, path: list[PathPoint], run: Run) -> Fit:
    trivial, model = constraints.is_trivial(whole.settings, solution), whole.model(solution)
    if trivial:  # the optimum of the constrained problem, but of no penalised one
        for best in solution.bests:
            best.bound = None
    error_rate = whole.error_rate(solution, model)
    last = replace(solution, mistakes=lambda _: error_rate).report(run)
    own = solution.path_point(model.nonzeros)
    lambdas = {"lambdas": np.array([point.problem.penalty.lam for point in solution.points])}
    finished = Fit(
        model=model,
        settings=whole.settings,
        lam=None if trivial else solution.lam,
        solver=solution.solver,
        solver_reason=solution.solver_reason,
        stop_reason=solution.stop_reason,
        criterion="none" if trivial else solution.bests[0].criterion,
        metrics=Metrics.of(last, standard_error(solution.points), own.nonzeros),
        proof={} if solution.gap is None else whole.proof(solution) | lambdas,
        path=[] if trivial else [own if point.lam == own.lam else point for point in path or [own]],
        risk_bound=rademacher.risk_bound(solution),
    )
    return replace(finished, warnings=[*whole.warnings(solution), *_warnings(finished)])


def _warnings(fit: Fit) -> Iterator[Notice]:
    if fit.solver == "pocket":
        yield Notice(
            "heuristic", "The pocket algorithm is a heuristic: a model with fewer mistakes may exist."
        )
    if fit.lam == 0 and fit.metrics.error_rate == 0 and fit.criterion == "stationarity":
        yield Notice(
            "separable", "The classes are separable, so without a penalty the weights' size is arbitrary."
        )
