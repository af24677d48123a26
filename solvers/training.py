"""The way in: labelled rows and settings, to a fit of any family."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from solvers.compute import jit, threads
from solvers.core.errors import OutOfTime
from solvers.core.family import Family
from solvers.core.folds import Fold, HeldRows, TrainingSet, Validation, pooled
from solvers.core.results import Fit, Notice, validation_cut_short
from solvers.core.run import FOLDS, Run
from solvers.core.settings import FitSettings
from solvers.families.registry import FAMILIES, resolve
from solvers.matrix.arrays import Arrays

_SCORING_SECONDS = 1.0  # past the deadline, for scoring a validation dataset
_LEAST_GAIN = 0.02  # of the errors that a constant answer makes


def train(
    data: TrainingSet, settings: FitSettings, validation: Validation = (), run: Run | None = None
) -> Fit:
    """Raises `Cancelled` soon after the run is."""
    family, settings = FAMILIES[settings.family], resolve(settings, data.classes)
    run = (run or Run()).child(seconds=settings.max_seconds)
    if data.features.entries < family.worth_helping:
        run = run.without_helpers()
    with jit.on_compile(run.announce_compiling), threads.checked_by(run.pulse):
        fit = _validated_fit(family, data, validation, settings, run)
        if held := fit.held_out:
            path = [
                each.validated(fit.model, held) if each.validation_risk is None else each for each in fit.path
            ]
            fit = replace(fit, path=path)
    return replace(fit, warnings=[*fit.warnings, *_shortcomings(fit, data)])


def _validated_fit(
    family: Family, data: TrainingSet, validation: Validation, settings: FitSettings, run: Run
) -> Fit:
    """The model comes first, and validation gets the time that is left."""
    if not validation:
        return family.fit(data, settings, run)
    if isinstance(validation, HeldRows):
        tunes = family.tunes(settings)
        fit = family.tune(data, validation, settings, run) if tunes else family.fit(data, settings, run)
        return _scored(fit, validation, run)
    if family.tunes(settings):
        return family.tune(data, validation, settings, run)
    if run.helps_with == FOLDS:  # a helper's run ends when it has done its parts
        _cross_validate(family, validation, settings, run)
    fit, last = family.fit(data, settings, run), run.latest
    folds = _cross_validate(family, validation, settings, run)
    if last:  # progress ends on the model's own figures
        run.repeat(last)
    return replace(
        fit,
        held_out=pooled(folds) if folds else None,
        metrics=replace(fit.metrics, solve_seconds=run.seconds),
        warnings=[*fit.warnings, *_fold_warnings(folds, len(validation))],
    )


def _scored(fit: Fit, held: HeldRows, run: Run) -> Fit:
    try:
        with threads.checked_by(replace(run, deadline=run.deadline + _SCORING_SECONDS).insist):
            return replace(fit, held_out=held.scored(fit.model))
    except OutOfTime:
        return replace(fit, held_out=None).with_warning(validation_cut_short("there are no held-out figures"))


def _cross_validate(
    family: Family, folds: Sequence[Callable[[], Fold]], settings: FitSettings, run: Run
) -> list[Arrays]:
    """The held rows' scores, from each fold that was finished in time."""
    run = run.child("validation")

    def validate(number: int) -> Arrays:
        try:
            with threads.checked_by(run.insist):
                run.insist()
                training, held = folds[number]()
                model, stop_reason, meets_constraint = family.fit_fold(training, settings, run)
                if stop_reason == "max_seconds":
                    raise OutOfTime
                return held.scored(model)._asdict() | {"meets_constraint": np.array(meets_constraint)}
        except OutOfTime:
            return {}

    if not run.in_time():
        return []
    return [result for result in run.map(FOLDS, len(folds), validate) if result]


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
