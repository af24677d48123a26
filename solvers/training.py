"""The way in: labelled rows and settings, to a fit of any family."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskmin.solvers.compute import jit, threads
from riskmin.solvers.core import calibration, tagging
from riskmin.solvers.core.cross_validation import cross_validate, fold_work
from riskmin.solvers.core.family import Family
from riskmin.solvers.core.folds import HeldRows, TrainingSet, Validation
from riskmin.solvers.core.one_stage import OneStage
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.run import Run, Work, WorkKey
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.stages import Stages
from riskmin.solvers.families.registry import FAMILIES, resolve

_CALIBRATION_ROWS = 1000  # of the training rows, if none are held out
_NO_VALIDATION = Validation()
_LEAST_GAIN = 0.02  # of the errors that a constant answer makes
_RESUMED = Notice(
    "resumed",
    "The job was interrupted, and went on from its last checkpoint. The seconds are those of its last run.",
)


def train(
    data: TrainingSet,
    settings: FitSettings,
    validation: Validation = _NO_VALIDATION,
    run: Run | None = None,
) -> Fit:
    """Raises `Cancelled` soon after the run is."""
    family, settings = FAMILIES[settings.family], resolve(settings, data.classes)
    run = (run or Run()).child(seconds=settings.max_seconds)
    if data.features.entries < family.worth_helping:
        run = run.without_helpers()
    own_run = run.within(repr(settings)) if family.resumes else run.without_checkpoint()
    with jit.on_compile(run.announce_compiling), threads.checked_by(run.pulse):
        if validation:
            fit = cross_validate(_stages(family, data, validation, settings, own_run), data, validation, run)
        else:
            fit = family.fit(data, settings, own_run)
        if held := fit.held_out:
            path = [
                each.validated(fit.model, held) if each.validation_risk is None else each for each in fit.path
            ]
            fit = replace(fit, path=path)
        if not data.split.is_shuffle:  # the bound is for independent rows
            fit = replace(fit, risk_bound=None)
        if settings.calibrate:
            fit = _calibrated(fit, data)
    return replace(
        fit, warnings=[*fit.warnings, *_shortcomings(fit, data), *[_RESUMED] * run.checkpoint.is_used]
    )


def try_out(data: TrainingSet, settings: FitSettings, validation: Validation, run: Run) -> Fit:
    """`train`, where only the held-out rows' scores are wanted. Its model may be the first fold's."""
    if not validation.folds or FAMILIES[settings.family].tunes(settings):
        return train(data, settings, validation, run)
    training, held = validation.folds[0]()
    fit = train(training, settings, Validation(validation.folds[1:], held), run)
    return replace(fit, held_out=None, held_probabilities=None) if fit.stop_reason == "max_seconds" else fit


def work_of(key: WorkKey, data: TrainingSet, settings: FitSettings, validation: Validation, run: Run) -> Work:
    """For a helper: what `train` hands out under this key."""
    family, settings = FAMILIES[settings.family], resolve(settings, data.classes)
    if key.kind == "subproblems":
        return family.subproblems(data, settings, run)
    return fold_work(_stages(family, data, validation, settings, run), validation)


def _stages(
    family: Family, data: TrainingSet, validation: Validation, settings: FitSettings, run: Run
) -> Stages:
    if family.tunes(settings):
        return family.stages(data, 1 + len(validation.folds), settings, run)
    return OneStage(family, data, validation, settings, run)


def _calibrated(fit: Fit, data: TrainingSet) -> Fit:
    model, class_weights = fit.model, data.class_weights
    if held := fit.held_out:
        about = model, held, data.shares, class_weights
        return replace(
            fit,
            model=calibration.calibrate(*about),
            held_probabilities=calibration.fair_probabilities(*about),
        )
    # A model is surer of its training rows than it should be of new ones. So they are the last resort.
    has_probabilities = model.has_probabilities
    present = np.flatnonzero(data.weights)
    rows = np.random.default_rng(0).permutation(present)[: 0 if has_probabilities else _CALIBRATION_ROWS]
    seen = HeldRows(data.features, rows, data.labels[rows], data.weights[rows], data.cases[rows]).scored(
        model
    )
    outcome = (
        "are the model's own" if has_probabilities else "were fitted to training rows, and may be too sure"
    )
    warning = Notice(
        "not_calibrated", f"There are no held-out scores to calibrate on, so the probabilities {outcome}."
    )
    return replace(fit, model=calibration.calibrate(model, seen, data.shares, class_weights)).with_warning(
        warning
    )


def _shortcomings(fit: Fit, data: TrainingSet) -> Iterator[Notice]:
    if fit.converged:
        return
    yield Notice("not_converged", FAMILIES[fit.settings.family].shortfall(fit))
    constant_error = 1.0 - np.bincount(tagging.kinds(data.labels), data.weights).max() / data.weights.sum()
    noise = 2.0 * np.sqrt(constant_error * (1.0 - constant_error) / data.cases.sum())
    least_gain = max(_LEAST_GAIN * constant_error, min(noise, constant_error / 4))
    if fit.stop_reason != "stalled" and fit.metrics.error_rate >= constant_error - least_gain:
        yield Notice(
            "learnt_nothing",
            f"The model gets {fit.metrics.error_rate:.1%} of the training rows wrong, hardly better "
            f"than always answering the commonest class. Raise {fit.stop_reason}.",
        )
