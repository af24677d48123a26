"""The stages of a fit that leaves nothing for held-out rows to choose."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.family import PACE, Family, Size
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet, Validation
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.stages import Stage, Stages, Trail
from riskmin.solvers.matrix.arrays import Arrays

_LEAST_FITTING_SHARE, _MOST_FITTING_SHARE = 0.4, 0.85  # of the time. The rest is for scoring held-out rows


class OneStage(Stages):
    count, chooses = 1, False

    def __init__(
        self, family: Family, data: TrainingSet, validation: Validation, settings: FitSettings, run: Run
    ) -> None:
        self._family, self._data, self.settings, self._job = family, data, settings, run
        self.run = run.child("validation").within("folds")
        self._seconds = self._seconds_a_fit(validation) if family.fills_its_time else math.inf

    def of_all_rows(self, held: HeldRows | None, run: Run, first: int) -> Iterator[Stage]:
        fit = self._family.fit(self._data, self.settings, self._job.child(seconds=self._seconds))
        if self._family.fills_its_time:  # should the machine grow quicker, a fold must not outdo the model
            self.settings = fit.settings
        yield Stage((fit, self._job.latest))

    def of_fold(self, fold: Fold, run: Run, first: int) -> Iterator[Arrays]:
        with threads.checked_by(run.insist):
            own_run = run.child(seconds=self._seconds)
            model, stop_reason, meets_constraint = self._family.fit_fold(
                fold.training, self.settings, own_run
            )
            if stop_reason == "max_seconds":
                raise OutOfTime
            scored = fold.held.to_pool(model) | {"meets_constraint": np.array(meets_constraint)}
        yield scored

    def finish(self, best: Stage | None, trail: Trail, is_over: bool) -> Fit:
        assert best
        fit, last = best.state
        if last and last is not self._job.latest:  # progress ends on the model's own figures
            self._job.repeat(last)
        return replace(fit, metrics=replace(fit.metrics, solve_seconds=self._job.seconds))

    def _seconds_a_fit(self, validation: Validation) -> float:
        """The same for the model and for each fold, or the held-out figures would be of a better model."""
        folds, seconds = validation.folds, max(self._job.time_left, 0.0)
        held_rows = len(folds) * len(folds[0]().held.labels) if folds else 0
        held_rows += len(validation.other.labels) if validation.other else 0
        spare = seconds - held_rows * self._family.cost(self.settings, Size.of(self._data, 1)).scoring / PACE
        fitting = np.clip(spare, _LEAST_FITTING_SHARE * seconds, _MOST_FITTING_SHARE * seconds)
        return float(fitting) / (1 + len(folds))
