"""The way in: labelled rows and settings, to a fit of any family."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from solvers.compute import jit, threads
from solvers.core.family import Family
from solvers.core.folds import Fold, HeldRows, TrainingSet, Validation, pooled
from solvers.core.results import VALIDATION_CUT_SHORT, Fit, HeldOut, Notice
from solvers.core.run import FOLDS, Run
from solvers.core.settings import FitSettings
from solvers.families.registry import FAMILIES, resolve
from solvers.matrix.arrays import Arrays


def train(
    data: TrainingSet, settings: FitSettings, validation: Validation = (), run: Run | None = None
) -> Fit:
    """Raises `Cancelled` soon after the run is."""
    family, settings = FAMILIES[settings.family], resolve(settings, data.classes)
    run = (run or Run()).child(seconds=settings.max_seconds)
    if data.features.entries < family.worth_helping:
        run = run.without_helpers()
    with jit.on_compile(run.announce_compiling), threads.checked_by(run.check):
        fit = _validated_fit(family, data, validation, settings, run)
    if held := fit.held_out:
        path = [
            each.validated(fit.model, held) if each.validation_risk is None else each for each in fit.path
        ]
        fit = replace(fit, path=path)
    return fit if fit.converged else fit.with_warning(_not_converged(fit))


def _validated_fit(
    family: Family, data: TrainingSet, validation: Validation, settings: FitSettings, run: Run
) -> Fit:
    if not validation:
        return family.fit(data, settings, run)
    if family.tunes(settings):
        return family.tune(data, validation, settings, run)
    if isinstance(validation, HeldRows):
        fit = family.fit(data, settings, run)
        return replace(fit, held_out=validation.scored(fit.model))
    held, complete = _cross_validate(family, validation, settings, run.trial("validation"))
    fit = replace(family.fit(data, settings, run), held_out=held)
    return fit if complete else fit.with_warning(VALIDATION_CUT_SHORT)


def _cross_validate(
    family: Family, folds: Sequence[Callable[[], Fold]], settings: FitSettings, run: Run
) -> tuple[HeldOut, bool]:
    """Each row's scores, and whether the time sufficed."""

    def validate(number: int) -> Arrays:
        training, held = folds[number]()
        own_run = run.child(seconds=run.time_left / (len(folds) - number))
        model, stop_reason = family.fit_fold(training, settings, own_run)
        return held.scored(model)._asdict() | {"complete": np.array(stop_reason != "max_seconds")}

    results = run.map(FOLDS, len(folds), validate)
    return pooled(results), all(result["complete"] for result in results)


def _not_converged(fit: Fit) -> Notice:
    if fit.metrics.epsilon_reached is None:
        return Notice(
            "not_converged", f"Training was cut short ({fit.stop_reason}). The model is the best so far."
        )
    tight = " with the constraint tight" * any(name.startswith("max_") for name in fit.settings.strengths)
    return Notice(
        "not_converged",
        f"The fit stopped ({fit.stop_reason}) at epsilon {fit.metrics.epsilon_reached:.3g}, and its "
        f"target was {fit.settings.epsilon}{tight}. The model is the best one found.",
    )
