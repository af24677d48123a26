"""The one routine that cross-validates. It pools the folds' scores, stops, hands out folds and resumes."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import repeat

from riskmin.solvers.compute import threads
from riskmin.solvers.core.calibration import calibrate
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.folds import HeldRows, TrainingSet, Validation, pooled
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice, validation_cut_short
from riskmin.solvers.core.run import Run, Work, WorkKey
from riskmin.solvers.core.settings import RANKING_METRICS, FitSettings
from riskmin.solvers.core.stages import Judged, Loss, Stage, Stages, Trail
from riskmin.solvers.matrix.arrays import Arrays

_SCORING_SECONDS = 1.0  # past the deadline, for scoring a validation dataset
# A wild row can have any loss, and would choose the stage alone. This is the log loss of a 1 in a million.
_MOST_LOSS = 14.0


def cross_validate(stages: Stages, data: TrainingSet, validation: Validation, run: Run) -> Fit:
    """The fit at the best stage, with the scores that the held-out rows had there."""
    if stages.chooses:
        fit, best = _at_best_stage(stages, data, validation)
    else:  # one stage is worth having even if some of its folds are not finished
        with closing(_side_by_side(stages, validation, 0)) as rounds:
            best = next(rounds)
        fit = stages.finish(best.stage, Trail(), is_over=True)
    stage, folds = best or Judged(Stage(None), [])
    scored = [each for each in (_of_other_rows(fit, validation.other, run) or stage.scored, *folds) if each]
    return replace(
        fit,
        held_out=pooled(scored) if scored else None,
        warnings=[*fit.warnings, *_warnings(scored, validation, fit)],
    )


def fold_work(stages: Stages, validation: Validation, first: int = 0) -> Work:
    """The folds, from stage `first` on. Once a fold is out of time, its results are empty."""
    fits, count = stages.run.within("fits").child("validation"), len(validation.folds)
    runs = [fits.within(f"fold {at}").labelled(fold=at + 1, folds=count) for at in range(count)]

    def follow(number: int) -> Iterator[Arrays]:
        run = runs[number]
        if not stages.chooses and (result := run.checkpoint.recall()):
            yield result
        with suppress(OutOfTime):
            with threads.checked_by(run.insist):
                run.insist()
                fold = validation.folds[number]()
            yield from stages.of_fold(fold, run, first)
        yield from repeat({})

    def keep(number: int, result: Arrays) -> None:
        if result and not stages.chooses:  # or else the trail has it
            runs[number].checkpoint.keep_result(result)

    return Work(WorkKey("folds"), count, stages.count - first, follow, keep)


def _at_best_stage(stages: Stages, data: TrainingSet, validation: Validation) -> tuple[Fit, Judged | None]:
    try:
        rounds_from = _led(stages, data, validation)
    except OutOfTime:
        return stages.finish(None, Trail(), is_over=False), None
    trail, settings = Trail.recalled(stages, len(validation.folds)), stages.settings

    def is_exhausted() -> bool:
        return bool(trail.losses) and (stages.is_exhausted(trail) or len(trail.losses) == stages.count)

    is_over = is_exhausted()
    with closing(rounds_from(len(trail.losses))) as rounds, suppress(OutOfTime):
        while not is_over and all((judged := next(rounds)).folds):
            trail.add(judged, _loss(judged, settings, data))
            stages.run.checkpoint.keep(trail.snapshot(stages))
            is_over = is_exhausted()
    if is_over:
        stages.run.within("fits").checkpoint.forget()
    elif not (trail.losses and stages.can_end(trail)):
        return stages.finish(None, trail, is_over), None
    best = trail.winner(settings.metric)
    return stages.finish(best.stage, trail, is_over), best


def _led(
    stages: Stages, data: TrainingSet, validation: Validation
) -> Callable[[int], Generator[Judged, None, None]]:
    """The rounds, from a given stage on. Beside a holdout's, the fits to all rows would double the work."""
    if not (stages.takes_stand_in and len(validation) == len(validation.folds) == 1):
        return partial(_side_by_side, stages, validation)
    with threads.checked_by(stages.run.insist):
        stages.run.insist()
        data.features.set_aside()  # the fold takes its memory, and gives it back for the last fit
        training, held = validation.folds[0]()
        stages.stand_in(training)
    return lambda first: (
        Judged(stage._replace(scored=None), [stage.scored or {}])
        for stage in stages.of_all_rows(held, stages.run.within("fits"), first)
    )


def _side_by_side(stages: Stages, validation: Validation, first: int) -> Generator[Judged, None, None]:
    """At each stage the model of all rows comes first, and the folds get the time that is left."""
    whole = stages.of_all_rows(validation.other, stages.run.within("fits"), first)
    work = fold_work(stages, validation, first)
    if stages.in_threads:
        fits: list[Iterator] = [whole, *map(work.begin, range(work.tasks))]
        while True:
            stage, *folds = threads.each(next, fits)
            yield Judged(stage, folds)
    with closing(stages.run.map_rounds(work)) as rounds:
        for stage in whole:
            yield Judged(stage, next(rounds) if work.tasks else [])


def _loss(judged: Judged, settings: FitSettings, data: TrainingSet) -> Loss:
    (_, _, model, scored), folds = judged
    assert model
    held = pooled([scored, *folds] if scored else folds, is_ranked=settings.metric in RANKING_METRICS)
    rows = held.scores, held.labels, held.weights
    scoring = scoring_of(settings, data.classes)
    risk, limited = scoring.risks(*rows, _MOST_LOSS)
    if not (isinstance(model, LossModel) and model.scoring == scoring):
        risk = model.risk(*rows)
    metric = limited
    if settings.metric != "risk":
        is_calibrated = settings.calibrate and settings.metric not in RANKING_METRICS
        answering = calibrate(model, held, data.shares, None) if is_calibrated else model
        metric = Predictions.of(answering, held, Rule(settings.positive_code)).loss(settings.metric)
    return Loss(metric, limited, risk, model.error_rate(*rows), float(held.cases.sum()))


def _of_other_rows(fit: Fit, other: HeldRows | None, run: Run) -> Arrays:
    """By the finished model, if there is time."""
    with (
        suppress(OutOfTime),
        threads.checked_by(replace(run, deadline=run.deadline + _SCORING_SECONDS).insist),
    ):
        return other.to_pool(fit.model) if other else {}
    return {}


def _warnings(finished: list[Arrays], validation: Validation, fit: Fit) -> Iterator[Notice]:
    planned = len(validation)
    if not finished and not any(each.code == "validation_cut_short" for each in fit.warnings):
        yield validation_cut_short("there are no held-out figures")
    elif 0 < len(finished) < planned:
        yield validation_cut_short(f"the held-out figures come from {len(finished)} of {planned} folds")
    if missed := sum(not fold.get("meets_constraint", True) for fold in finished):
        yield Notice(
            "fold_infeasible",
            f"In {missed} of {planned} folds no model meets the limit on the risk (`max_risk`). Their "
            "held-out figures come from the model of least risk.",
        )
