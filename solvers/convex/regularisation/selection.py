"""Choosing lambda by held-out rows."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.convex import resuming
from solvers.convex.fitter import Fitter
from solvers.convex.regularisation import path
from solvers.convex.solution import Solution
from solvers.core.calibration import calibrate
from solvers.core.decisions import Rule
from solvers.core.errors import OutOfTime
from solvers.core.folds import HeldRows, TrainingSet, Validation, pooled
from solvers.core.loss_model import scoring_of
from solvers.core.model import Model
from solvers.core.results import HeldOut, Notice, PathPoint, validation_cut_short
from solvers.core.run import FOLDS, Run, Work
from solvers.core.settings import RANKING_METRICS, FitSettings, numeric
from solvers.core.verdicts import Verdicts
from solvers.matrix.arrays import Arrays, under
from solvers.objective.scoring import Scoring

_PATH_EPSILON = 1e-3  # the noise in held-out figures is larger than this
_PATIENCE = 4  # points of the path
# A wild row can have any loss, and would choose lambda alone. This is the logistic loss of a 1 in a million.
_MOST_LOSS = 14.0


class Choice(NamedTuple):
    lam: float
    start: Solution  # on all rows, at or near that lambda
    held_out: HeldOut | None
    path: list[PathPoint]
    warnings: list[Notice]


class _Fault(NamedTuple):
    """Of the held-out rows at one lambda."""

    metric: float  # less is better
    risk: float  # with no loss above _MOST_LOSS. It breaks ties
    error_rate: float
    noise: float  # the error rate's standard error
    is_wild: bool  # losses above _MOST_LOSS add noticeably to the true risk


class _Trail(NamedTuple):
    """What the lambdas so far have shown."""

    points: list[PathPoint]
    faults: list[_Fault]
    rivals: dict[
        int, tuple[Solution, list[Arrays]]
    ]  # of the points that may yet win: with each fold's scores

    def snapshot(self) -> Callable[[], Arrays]:
        points, faults = list(self.points), list(self.faults)
        rivals = {index: (resuming.snapshot(fit), folds) for index, (fit, folds) in self.rivals.items()}

        def arrays() -> Arrays:
            made = {"points": np.array(points, float), "faults": np.array(faults, float)}
            for index, (weights, folds) in rivals.items():
                for part, own in [("weights", weights()), *enumerate(folds)]:
                    made |= {f"{index}/{part}/{name}": array for name, array in own.items()}
            return made

        return arrays

    @classmethod
    def recalled(cls, run: Run, whole: Fitter, lambdas: list[float], folds: int) -> "_Trail":
        """Empty, unless the last attempt went down the same path."""
        trail = cls([], [], {})

        def is_same_path(kept: Arrays) -> bool:
            return resuming.are_same_lambdas(kept["points"][:, 0], lambdas[: len(kept["points"])])

        if not (kept := run.checkpoint.recall(is_same_path)):
            return trail
        for lam, risk, complexity, nonzeros, *held in kept["points"].tolist():
            trail.points.append(PathPoint(lam, risk, complexity, int(nonzeros), *held))
        trail.faults.extend(_Fault._make([*row[:-1], bool(row[-1])]) for row in kept["faults"].tolist())
        for index in set(_leaders(trail.faults)):
            solution = whole.unsolved(trail.points[index].lam, whole.settings.epsilon)
            if not resuming.fits(solution, weights := under(f"{index}/weights/", kept)):
                return cls([], [], {})
            resuming.restore(solution, weights)
            trail.rivals[index] = solution, [under(f"{index}/{fold}/", kept) for fold in range(folds)]
        return trail


def choose_lambda(
    whole: Fitter,
    data: TrainingSet,
    validation: Validation,
    fitter_for: Callable[[TrainingSet, Run], Fitter],
    run: Run,
) -> Choice:
    """All rows and each fold go down the path together, until held-out rows show no more to be gained."""
    grid, epsilon = whole.grid(), max(numeric(whole.settings.epsilon), _PATH_EPSILON)
    lambdas = grid.lambdas()
    scoring, fits_run = scoring_of(whole.settings, data.classes), run.within("fits")
    trail = _Trail.recalled(run, whole, lambdas, 1 if isinstance(validation, HeldRows) else len(validation))
    (points, faults, rivals), ahead = trail, lambdas[len(trail.points) :]

    def follow_fold(number: int) -> Iterator[Arrays]:
        assert not isinstance(validation, HeldRows)
        fold_run = fits_run.child("validation").within(f"fold {number}")
        fold_run = fold_run.labelled(fold=number + 1, folds=len(validation))
        with threads.checked_by(run.insist):
            fold = validation[number]()
            fitter = fitter_for(fold.training, fold_run)
        solutions = path.follow(fitter, ahead, fold_run, epsilon)
        for _ in ahead:
            with threads.checked_by(run.insist):
                scored = fold.held.to_pool(fitter.model(_finished(next(solutions))))
            yield scored

    def is_over() -> bool:
        return len(points) == len(lambdas) or _is_exhausted(points, faults, grid.light)

    def choice(*warnings: Notice) -> Choice:
        start, folds = rivals[_winner(whole.settings.metric, faults)]
        return Choice(start.lam, start, pooled(folds), points, list(warnings))

    if is_over():
        return choice()
    rounds = run.map_rounds(Work(FOLDS, len(validation), len(ahead), follow_fold))
    with closing(rounds), suppress(OutOfTime):
        for solution in path.follow(whole, ahead, fits_run, epsilon):
            model = whole.model(_finished(solution))
            solution.report(run.labelled(at_lambda=solution.lam, lambdas_left=len(lambdas) - len(points) - 1))
            with threads.checked_by(run.insist):
                folds = [validation.to_pool(model)] if isinstance(validation, HeldRows) else next(rounds)
            held = pooled(folds, is_ranked=whole.settings.metric in RANKING_METRICS)
            points.append(solution.path_point(model.nonzeros).validated(model, held))
            faults.append(_fault(_wanted(whole.settings, model, held, data), scoring, points[-1], held))
            rivals[len(faults) - 1] = solution, folds
            for index in rivals.keys() - _leaders(faults):
                del rivals[index]
            run.checkpoint.keep(trail.snapshot())
            if is_over():
                fits_run.checkpoint.forget()
                return choice()

    default = whole.settings.strength(float(data.weights.sum()))
    if points and (choice().lam <= default or _has_levelled_off(faults)):
        return choice(validation_cut_short("lambda is the best of those that were tried"))
    # The first lambdas of a path give a model that has learnt next to nothing.
    consequence = f"lambda is {default:.3g}, as for C = 1, and no fold was fitted at it"
    return Choice(default, solution, None, points, [validation_cut_short(consequence)])


def _finished(solution: Solution) -> Solution:
    if solution.stop_reason == "max_seconds":
        raise OutOfTime
    return solution


def _wanted(settings: FitSettings, model: Model, held: HeldOut, data: TrainingSet) -> float | None:
    """The spec's metric, unless that is the risk."""
    if settings.metric == "risk":
        return None
    if settings.calibrate and settings.metric not in RANKING_METRICS:
        model = calibrate(model, held, data.shares, None)
    return Verdicts.of(model, held, Rule(settings.positive_code)).fault(settings.metric)


def _fault(wanted: float | None, scoring: Scoring, point: PathPoint, held: HeldOut) -> _Fault:
    risk = scoring.risk(held.scores, held.labels, held.weights, _MOST_LOSS)
    error_rate = point.validation_error_rate or 0.0
    noise = math.sqrt(error_rate * (1.0 - error_rate) / held.cases.sum())
    return _Fault(
        risk if wanted is None else wanted,
        risk,
        error_rate,
        noise,
        (point.validation_risk or 0.0) > 1.02 * risk,
    )


def _leaders(faults: list[_Fault]) -> tuple[int, int]:
    """The points with the best metric, and with the fewest errors."""
    errors = [fault.error_rate for fault in faults]
    return faults.index(min(faults)), errors.index(min(errors))


def _winner(metric: str, faults: list[_Fault]) -> int:
    """Where many rows are wild, even their limited losses favour a timid model. Then errors decide."""
    by_metric, by_errors = _leaders(faults)
    timid, bold = faults[by_metric], faults[by_errors]
    is_swayed = metric == "risk" and bold.is_wild and timid.error_rate > bold.error_rate + bold.noise
    return by_errors if is_swayed else by_metric


def _has_levelled_off(faults: list[_Fault]) -> bool:
    """Whether the last lambda gained under a hundredth of what those before it did."""
    risks = [fault.risk for fault in faults]
    return len(risks) > _PATIENCE and risks[-2] - risks[-1] < 0.01 * (risks[0] - risks[-2])


def _is_exhausted(points: list[PathPoint], faults: list[_Fault], light: float) -> bool:
    if len(points) <= _PATIENCE:
        return False
    risks, now, before = [fault.risk for fault in faults], points[-1], points[-1 - _PATIENCE]
    by_metric, by_errors = _leaders(faults)
    passed = (
        max(by_metric, risks.index(min(risks)), by_errors * faults[by_errors].is_wild)
        < len(points) - _PATIENCE
    )
    misleading = faults[-1].is_wild and now.lam > light
    overfits = passed and risks[-1] > 1.02 * min(risks) and not misleading
    return overfits or (now.lam < light and now.risk > (1.0 - _PATH_EPSILON) * before.risk)
