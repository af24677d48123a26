"""The way in: labelled rows and settings, to a fit of any family."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from solvers.compute import jit, threads
from solvers.core import calibration
from solvers.core.errors import OutOfTime
from solvers.core.family import Family
from solvers.core.folds import Fold, HeldRows, Provenance, TrainingSet, Validation, pooled
from solvers.core.results import Fit, Notice, validation_cut_short
from solvers.core.run import FOLDS, Run
from solvers.core.settings import FitSettings
from solvers.families.registry import FAMILIES, resolve
from solvers.matrix.arrays import Arrays

_SCORING_SECONDS = 1.0  # past the deadline, for scoring a validation dataset
_LEAST_FITTING_SHARE, _MOST_FITTING_SHARE = 0.4, 0.85  # of the time. The rest is for scoring held-out rows
_CALIBRATION_ROWS = 1000  # of the training rows, if none are held out
_PLAIN_ROWS = Provenance()
_LEAST_GAIN = 0.02  # of the errors that a constant answer makes
_RESUMED = Notice(
    "resumed",
    "The job was interrupted, and went on from its last checkpoint. The seconds are those of its last run.",
)


def train(
    data: TrainingSet,
    settings: FitSettings,
    validation: Validation = (),
    run: Run | None = None,
    provenance: Provenance = _PLAIN_ROWS,
) -> Fit:
    """Raises `Cancelled` soon after the run is."""
    family, settings = FAMILIES[settings.family], resolve(settings, data.classes)
    run = (run or Run()).child(seconds=settings.max_seconds)
    if data.features.entries < family.worth_helping:
        run = run.without_helpers()
    with jit.on_compile(run.announce_compiling), threads.checked_by(run.pulse):
        fit = _validated_fit(family, data, validation, settings, _resumable(run, settings))
        if held := fit.held_out:
            path = [
                each.validated(fit.model, held) if each.validation_risk is None else each for each in fit.path
            ]
            fit = replace(fit, path=path)
        if settings.calibrate:
            fit = _calibrated(fit, data, provenance)
    return replace(
        fit, warnings=[*fit.warnings, *_shortcomings(fit, data), *[_RESUMED] * run.checkpoint.is_used]
    )


def try_out(
    data: TrainingSet,
    settings: FitSettings,
    validation: Validation,
    run: Run,
    provenance: Provenance,
) -> Fit:
    """`train`, where only the held-out rows' scores are wanted. Its model may be a fold's."""
    family = FAMILIES[settings.family]
    if isinstance(validation, HeldRows) or not validation or family.tunes(settings):
        return train(data, settings, validation, run, provenance)
    first, *others = validation
    training, held = first()
    share = run.time_left / len(validation) if family.fills_its_time else math.inf
    own_run = run.child(seconds=share).within("first fold")
    seconds = _seconds_a_fit(family, settings, held, 1, own_run)
    fit = train(training, replace(settings, calibrate=False), held, own_run)
    with threads.checked_by(run.pulse):
        folds = _cross_validate(family, others, settings, _resumable(run, settings), seconds)
        if not fit.held_out or fit.stop_reason == "max_seconds" or len(folds) < len(others):
            return replace(fit, held_out=None)
        fit = replace(fit, held_out=pooled([fit.held_out._asdict(), *folds]))
        fit = replace(fit, settings=replace(fit.settings, calibrate=settings.calibrate))
        return _calibrated(fit, data, provenance) if settings.calibrate else fit


def _resumable(run: Run, settings: FitSettings) -> Run:
    return run.within(repr(settings)) if FAMILIES[settings.family].resumes else run.without_checkpoint()


def _calibrated(fit: Fit, data: TrainingSet, provenance: Provenance) -> Fit:
    model, class_weights = fit.model, provenance.class_weights
    if held := fit.held_out:
        about = model, held, data.shares, class_weights
        chances = calibration.fair_chances(*about, provenance.parts(held))
        return replace(fit, model=calibration.calibrate(*about), held_chances=chances)
    # A model is surer of its training rows than it should be of new ones. So they are the last resort.
    has_chances = model.has_probabilities
    present = np.flatnonzero(data.weights)
    rows = np.random.default_rng(0).permutation(present)[: 0 if has_chances else _CALIBRATION_ROWS]
    seen = HeldRows(data.features, rows, data.labels[rows], data.weights[rows], data.cases[rows]).scored(
        model
    )
    outcome = "are the model's own" if has_chances else "were fitted to training rows, and may be too sure"
    warning = Notice(
        "not_calibrated", f"There are no held-out scores to calibrate on, so the probabilities {outcome}."
    )
    return replace(fit, model=calibration.calibrate(model, seen, data.shares, class_weights)).with_warning(
        warning
    )


def _validated_fit(
    family: Family, data: TrainingSet, validation: Validation, settings: FitSettings, run: Run
) -> Fit:
    """The model comes first, and validation gets the time that is left."""
    if not validation:
        return family.fit(data, settings, run)
    if isinstance(validation, HeldRows):
        if family.tunes(settings):
            return _scored(family.tune(data, validation, settings, run), validation, run)
        own_run = run.child(seconds=_seconds_a_fit(family, settings, validation, 1, run))
        return _scored(replace(family.fit(data, settings, own_run), held_out=None), validation, run)
    if family.tunes(settings):
        return family.tune(data, validation, settings, run)
    seconds = _seconds_a_fit(family, settings, validation, 1 + len(validation), run)
    if run.helps_with == FOLDS:  # a helper's run ends when it has done its parts
        _cross_validate(family, validation, settings, run, seconds)
    fit, last = family.fit(data, settings, run.child(seconds=seconds)), run.latest
    folds = _cross_validate(family, validation, settings, run, seconds)
    if last:  # progress ends on the model's own figures
        run.repeat(last)
    return replace(
        fit,
        held_out=pooled(folds) if folds else None,
        metrics=replace(fit.metrics, solve_seconds=run.seconds),
        warnings=[*fit.warnings, *_fold_warnings(folds, len(validation))],
    )


def _seconds_a_fit(
    family: Family, settings: FitSettings, validation: Validation, fits: int, run: Run
) -> float:
    """The same for the model and for each fold, or the held-out figures would be of a better model."""
    if not family.fills_its_time:
        return math.inf
    if isinstance(validation, HeldRows):
        held_rows = len(validation.labels)
    else:
        held_rows = len(validation) * len(validation[0]().held.labels)
    seconds = max(run.time_left, 0.0)
    spare = seconds - family.scoring_seconds(settings, held_rows)
    return float(np.clip(spare, _LEAST_FITTING_SHARE * seconds, _MOST_FITTING_SHARE * seconds)) / fits


def _scored(fit: Fit, held: HeldRows, run: Run) -> Fit:
    try:
        with threads.checked_by(replace(run, deadline=run.deadline + _SCORING_SECONDS).insist):
            return replace(fit, held_out=held.scored(fit.model))
    except OutOfTime:
        # A fit that was tuned on these rows has scored them already.
        return (
            fit if fit.held_out else fit.with_warning(validation_cut_short("there are no held-out figures"))
        )


def _cross_validate(
    family: Family, folds: Sequence[Callable[[], Fold]], settings: FitSettings, run: Run, seconds: float
) -> list[Arrays]:
    """The held rows' scores, from each fold that was finished in time. A fit may take so many seconds."""
    run = run.child("validation").within(FOLDS)
    runs = [run.within(f"fold {at}").labelled(fold=at + 1, folds=len(folds)) for at in range(len(folds))]

    def keep(number: int, result: Arrays) -> None:
        if result:
            runs[number].checkpoint.keep_result(result)

    def validate(number: int) -> Arrays:
        if result := runs[number].checkpoint.recall():
            return result
        try:
            with threads.checked_by(run.insist):
                run.insist()
                training, held = folds[number]()
                own_run = runs[number].child(seconds=seconds)
                model, stop_reason, meets_constraint = family.fit_fold(training, settings, own_run)
                if stop_reason == "max_seconds":
                    raise OutOfTime
                return held.scored(model)._asdict() | {"meets_constraint": np.array(meets_constraint)}
        except OutOfTime:
            return {}

    if not run.in_time():
        return []
    return [result for result in run.map(FOLDS, len(folds), validate, keep) if result]


def _fold_warnings(finished: list[Arrays], planned: int) -> Iterator[Notice]:
    if not finished:
        yield validation_cut_short("there are no held-out figures")
    elif len(finished) < planned:
        yield validation_cut_short(f"the held-out figures come from {len(finished)} of {planned} folds")
    if missed := sum(not fold["meets_constraint"] for fold in finished):
        yield Notice(
            "fold_infeasible",
            f"In {missed} of {planned} folds no model meets max_risk. Their held-out figures come from the "
            "model of least risk.",
        )


def _shortcomings(fit: Fit, data: TrainingSet) -> Iterator[Notice]:
    if fit.converged:
        return
    if fit.metrics.epsilon_reached is None:
        yield Notice(
            "not_converged", f"Training was cut short ({fit.stop_reason}). The model is the best so far."
        )
    else:
        tight = " with the constraint tight" * any(name.startswith("max_") for name in fit.settings.strengths)
        yield Notice(
            "not_converged",
            f"The fit stopped ({fit.stop_reason}) at epsilon {fit.metrics.epsilon_reached:.3g}, and its "
            f"target was {fit.settings.epsilon}{tight}. The model is the best one found.",
        )
    constant_error = 1.0 - np.bincount(data.labels, data.weights).max() / data.weights.sum()
    noise = 2.0 * np.sqrt(constant_error * (1.0 - constant_error) / data.cases.sum())
    least_gain = max(_LEAST_GAIN * constant_error, min(noise, constant_error / 4))
    if fit.stop_reason != "stalled" and fit.metrics.error_rate >= constant_error - least_gain:
        yield Notice(
            "learnt_nothing",
            f"The model gets {fit.metrics.error_rate:.1%} of the training rows wrong, hardly better "
            f"than always answering the commonest class. Raise {fit.stop_reason}.",
        )
