"""Trying candidates on the held-out rows, here or on idle workers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from riskmin.service.training.comparing.planning import Candidate, Comparison, encoding_of
from riskmin.service.training.describing import asked_spec, used_spec
from riskmin.service.training.features import held_by_fold
from riskmin.service.training.fitting import Prepared, fit_prepared, prepare
from riskmin.service.training.plan import Plan, size_of
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.errors import Infeasible, Unsupported
from riskmin.solvers.core.folds import pooled
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, HeldOut
from riskmin.solvers.core.run import Progress, Run, Task, Work
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.families import stored
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.matrix.arrays import Arrays, Features, under
from riskmin.solvers.matrix.matrix import Cache
from riskmin.solvers.training import try_out

Figures = dict[str, float | None]
FIGURES: tuple[Metric, ...] = ("log_loss", "error_rate", "auc", "average_precision")
_SLACK = 3.0  # times its share of the work that is left: the share of the time left that a candidate may take
_KEPT_ENCODINGS = 3


@dataclass(frozen=True, eq=False)
class Trial:
    """What became of one candidate."""

    candidate: Candidate
    spec: dict[str, Any]  # with what it chose filled in
    seconds: float
    cut_short: bool  # by the job's deadline
    stopped: str | None = None  # why it has no figures
    figures: Figures = field(default_factory=dict)  # of the held-out rows, if all folds were finished
    by_part: Sequence[Figures] = ()  # the same, for each of a few parts of those rows
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)  # for a blend: the model's, and the held-out rows'

    @property
    def has_failed(self) -> bool:
        return bool(self.stopped) and not self.cut_short

    @property
    def held_out(self) -> HeldOut:
        """With probabilities for scores."""
        return pooled([self.under("held_")])

    def under(self, prefix: str) -> Arrays:
        return under(prefix, self.arrays)


class Trials:
    def __init__(self, comparison: Comparison, cache_for: Callable[[Features], Cache], run: Run) -> None:
        self._comparison, self._cache_for, self._run = comparison, cache_for, run
        self._encodings: dict[str, Prepared] = {}
        self.finished: list[Trial] = []
        self.first_fit: Fit | None = None  # the first candidate's, in case time allows no more
        folds = comparison.base.folds
        self._fits_each = (len(folds.held) if folds else 0) + comparison.blends or 1
        self.done = 0
        self.total = self._fits_each * len(comparison.candidates) + (not comparison.blends)

    def attempt(self, numbers: Sequence[int], run: Run) -> None:
        run, trials = self._resumable(run), {}

        def hear(part: int, result: Arrays) -> None:
            self.done += self._fits_each
            about = json.loads(result["about"].tobytes())
            trials[part] = trial = Trial(self._comparison.candidates[numbers[part]], **about, arrays=result)
            if not trial.cut_short:
                _run_of(trial.candidate, run).checkpoint.keep_result(result)
            figures: dict[str, Any] = {
                "risk": trial.figures.get("log_loss"),
                "error_rate": trial.figures.get("error_rate"),
            }
            self.labelled(run, trial.candidate.name).on_progress(
                Progress("tried", 0, 0.0, run.seconds, **figures)
            )

        if numbers:
            keys = [self._comparison.candidates[number].key for number in numbers]
            run.map(self.work(keys, run)._replace(on_result=hear))
        self.finished += [trials[part] for part in sorted(trials)]

    def work(self, keys: Sequence[str], run: Run) -> Work:
        """A part for each of these candidates. A helper that has not planned them all takes none."""
        by_key = {each.key: each for each in self._comparison.candidates}
        chosen = [by_key[key] for key in keys]

        def try_one(part: int) -> Arrays:
            own, rest = chosen[part].seconds, sum(each.seconds for each in chosen[part:])
            return self._try(chosen[part], _SLACK * own / rest if 0 < rest < np.inf else 1.0, run)

        return Work.once(Task("candidates", list(keys)), len(chosen), try_one)

    def _resumable(self, run: Run) -> Run:
        """A blend needs its members' models, which a checkpoint does not hold."""
        return run.without_checkpoint() if self._comparison.blends else run.within("candidates")

    def pass_over(self, count: int) -> None:
        self.total -= count * self._fits_each

    def finish(self, name: str) -> None:
        """Report the model's figures once more, with all fits done."""
        self.done = self.total
        if latest := self._run.latest:
            self.labelled(self._run, name).repeat(replace(latest, stage="fit"))

    def labelled(self, run: Run, name: str | None) -> Run:
        """A run whose progress says where the comparison stands."""

        def label(progress: Progress) -> None:
            run.on_progress(replace(progress, candidate=name, done=self.done, total=self.total))

        return replace(run, on_progress=label).without_helpers()

    def prepared(self, plan: Plan) -> Prepared:
        """The last few are kept, with their folds, if there is room."""
        key, kept = encoding_of(plan), self._encodings
        if key not in kept:
            has_room = 4 * _KEPT_ENCODINGS * self._fits_each * size_of(plan).feature_bytes < self._run.memory
            while len(kept) >= (_KEPT_ENCODINGS if has_room else 1):
                del kept[next(iter(kept))]
            made = prepare(plan, self._cache_for, self._run)
            if has_room:
                folds = [cache(fold) for fold in made.validation.folds]
                made = made._replace(validation=replace(made.validation, folds=folds))
            kept[key] = made
        return kept[key]

    def _try(self, candidate: Candidate, share: float, run: Run) -> Arrays:
        """It may take this `share` of the time left. So only a deadline that is near can stop it."""
        (name, plan, seconds, _), run = candidate, _run_of(candidate, run)
        if result := run.checkpoint.recall():
            return result
        started, labelled = run.seconds, self.labelled(run, name)
        # The job's progress is its model's, so a candidate's own figures are left out.
        quiet = replace(labelled, on_progress=lambda each: labelled.on_progress(_without_figures(each)))
        outcome: dict[str, Any] = {"spec": asked_spec(plan)}
        arrays: Arrays = {}
        if not run.in_time() or (self.done and seconds < np.inf and run.time_left < seconds / 4):
            outcome |= {"cut_short": True, "stopped": "There was no time left to try it."}
        else:
            quiet.on_progress(Progress("validation", 0, 0.0, started))
            try:
                outcome, arrays = self._fit(candidate, quiet.child("validation", share * run.time_left + 1.0))
            except (Infeasible, Unsupported) as error:
                outcome |= {"cut_short": False, "stopped": str(error)}
        outcome["seconds"] = run.seconds - started
        return arrays | {"about": np.frombuffer(json.dumps(outcome).encode(), np.uint8)}

    def _fit(self, candidate: Candidate, run: Run) -> tuple[dict[str, Any], Arrays]:
        """The fields of its `Trial`. A blend needs the model of all rows, and else the folds' will do."""
        plan, blends = candidate.plan, self._comparison.blends
        prepared = self.prepared(plan)
        if blends:
            fit = fit_prepared(plan, prepared, run)
            self.first_fit = fit if candidate is self._comparison.candidates[0] else self.first_fit
        else:
            fit = try_out(prepared.whole.data, plan.settings, prepared.validation, run)
        predictions = self._predictions(fit, plan, prepared)
        is_of_all_rows = blends or FAMILIES[plan.settings.family].tunes(plan.settings)
        outcome = _figures(predictions) | {
            "spec": used_spec(plan, fit, prepared.whole.encoder) if is_of_all_rows else asked_spec(plan),
            "cut_short": predictions is None or fit.stop_reason == "max_seconds" or not run.in_time(),
            "settings": stored.as_values(fit.settings),
        }
        return outcome, _arrays(fit, predictions) if blends else {}

    def _predictions(self, fit: Fit, plan: Plan, prepared: Prepared) -> Predictions | None:
        """With the rows weighted alike for all candidates, whatever class weights they were trained with."""
        held = fit.held_out
        if not held or not prepared.validation or len(held.labels) < _held_rows(plan, prepared):
            return None
        weights = held.weights
        if plan.examples.class_weights is not None:
            weights = weights / plan.examples.class_weights[held.labels]
        if (common := class_weights_of(self._comparison)) is not None:
            weights = weights * common[held.labels]
        return Predictions.of(
            fit.model,
            held._replace(weights=weights),
            Rule(plan.settings.positive_code),
            fit.held_probabilities,
        )


def _run_of(candidate: Candidate, run: Run) -> Run:
    return run.within(candidate.plan.spec.model_dump_json())


def class_weights_of(comparison: Comparison) -> np.ndarray | None:
    """Those by which rows count when candidates are judged: the ones that all of them answer by, if any."""
    specs = [candidate.plan.spec for candidate in comparison.candidates]
    are_shared = all(spec.class_weight == specs[0].class_weight and not spec.calibrate for spec in specs)
    return comparison.base.examples.class_weights if are_shared else None


def _held_rows(plan: Plan, prepared: Prepared) -> int:
    if other := prepared.validation.other:
        return len(other.labels)
    return sum(len(held.rows) for held in held_by_fold(plan))


def _without_figures(progress: Progress) -> Progress:
    stage = progress.stage if progress.stage in ("compile", "prepare") else "validation"
    return Progress(stage, progress.iteration, progress.epochs, progress.seconds)


def _figures(predictions: Predictions | None) -> dict[str, Any]:
    if predictions is None:
        return {"stopped": "Time ran out before all its folds were judged."}
    some = [predictions.of_rows(part.judged) for part in predictions.rows.parts()]
    whole, *by_part = ({name: each.figure(name) for name in FIGURES} for each in [predictions, *some])
    return {"figures": whole, "by_part": by_part}


def _arrays(fit: Fit, predictions: Predictions | None) -> Arrays:
    arrays = {f"model_{name}": array for name, array in stored.as_arrays(fit.model).items()}
    if predictions and predictions.probabilities is not None:
        held: HeldOut = predictions.rows._replace(scores=predictions.probabilities)
        arrays |= {f"held_{name}": array for name, array in held.to_arrays().items()}
    return arrays
