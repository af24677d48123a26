"""Trying candidates on the held-out rows, here or on idle workers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from riskmin.service.training.comparing.comparison import Candidate, Comparison
from riskmin.service.training.describing import asked_spec, used_spec
from riskmin.service.training.fitting import Prepared, fit_prepared, prepare
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.errors import Infeasible, Unsupported
from riskmin.solvers.core.family import PACE
from riskmin.solvers.core.folds import pooled
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, HeldOut
from riskmin.solvers.core.run import Phase, Progress, Run, Work, WorkKey
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.families import stored
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.matrix.arrays import Arrays, under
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
    by_fold: Sequence[Figures] = ()  # the same, for each of their inner folds
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)  # for a blend: its model's, and its held-out probabilities
    is_certified: bool = False  # its gap came within epsilon

    @property
    def has_failed(self) -> bool:
        return bool(self.stopped) and not self.cut_short

    @property
    def can_join(self) -> bool:
        """Whether it can be a member of a blend."""
        return "held_scores" in self.arrays

    @property
    def losses(self) -> HeldOut | None:
        """See `Predictions.by_row`. Only `auto` keeps them."""
        return pooled([own]) if (own := under("losses_", self.arrays)) else None


class Trials:
    def __init__(self, comparison: Comparison, run: Run) -> None:
        self.comparison, self.run = comparison, run
        self._encodings: dict[str, Prepared] = {}
        self.finished: list[Trial] = []
        self.outdone: list[str] = []  # the names of candidates that are not tried, like the next
        self.too_costly = list(comparison.too_costly)
        self.first_fit: Fit | None = None  # the first candidate's, in case time allows no more
        self.fits_each = len(comparison.base.held) + comparison.blends or 1
        self.done = 0
        self.total = self.fits_each * len(comparison.candidates) + (not comparison.blends)
        self._count = len(comparison.candidates) + len(comparison.too_costly) + len(comparison.refused)

    def attempt(self, candidates: Sequence[Candidate], run: Run) -> None:
        # A blend needs its members' models, which a checkpoint does not hold.
        run, trials = run.without_checkpoint() if self.comparison.blends else run.within("candidates"), {}

        def hear(number: int, result: Arrays) -> None:
            self.done += self.fits_each
            candidate, about = candidates[number], json.loads(result["about"].tobytes())
            trials[number] = trial = Trial(candidate, **about, arrays=result)
            if not trial.cut_short:
                run.within(candidate.key).checkpoint.keep_result(result)
            self.report_end(candidate.name, "tried", trial.stopped, trial.figures)

        if candidates:
            run.map(self.work([each.key for each in candidates], run)._replace(on_result=hear))
        self.finished += [trials[number] for number in sorted(trials)]

    def work(self, keys: Sequence[str], run: Run) -> Work:
        """A task for each of these candidates. A helper that has not planned them all takes none."""
        by_key = {each.key: each for each in self.comparison.candidates}
        chosen = [by_key[key] for key in keys]

        def try_one(number: int) -> Arrays:
            candidate, rest = chosen[number], sum(each.work for each in chosen[number:])
            share = _SLACK * candidate.work / rest if 0 < rest < np.inf else 1.0
            return self._try(candidate, share, run.within(candidate.key))

        return Work.once(WorkKey("candidates", list(keys)), len(chosen), try_one)

    def report_end(self, name: str, stage: Phase, reason: str | None, figures: Figures) -> None:
        """Once for each candidate."""
        risk, error_rate = figures.get("log_loss"), figures.get("error_rate")
        event = Progress(stage, 0, 0.0, self.run.seconds, risk, error_rate, reason=reason)
        self.labelled(self.run, name).on_progress(event)

    def report_dropped(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            self.report_end(name, "dropped", reason, {})

    def finish(self, name: str) -> None:
        """Report the model's figures once more, with all fits done."""
        self.done = self.total
        if latest := self.run.latest:
            self.labelled(self.run, name).repeat(replace(latest, stage="fit"))

    def labelled(self, run: Run, name: str | None) -> Run:
        """A run whose progress says where the comparison stands."""

        def label(progress: Progress) -> None:
            progress = replace(progress, candidate=name, candidates=self._count)
            run.on_progress(replace(progress, done=self.done, total=self.total))

        return replace(run, on_progress=label).without_helpers()

    def prepared(self, plan: Plan) -> Prepared:
        """The last few are kept, with their folds, if there is room."""
        key, kept = plan.encoding, self._encodings
        if key not in kept:
            has_room = 4 * _KEPT_ENCODINGS * self.fits_each * plan.size().feature_bytes < self.run.memory
            while len(kept) >= (_KEPT_ENCODINGS if has_room else 1):
                del kept[next(iter(kept))]
            made = prepare(plan, self.run)
            if has_room:
                folds = [cache(fold) for fold in made.validation.folds]
                made = made._replace(validation=replace(made.validation, folds=folds))
            kept[key] = made
        return kept[key]

    def _try(self, candidate: Candidate, share: float, run: Run) -> Arrays:
        """It may take this `share` of the time left. So only a deadline that is near can stop it."""
        if result := run.checkpoint.recall():
            return result
        started, seconds, labelled = run.seconds, candidate.work / PACE, self.labelled(run, candidate.name)
        # The job's progress is its model's, so a candidate's own figures are left out.
        quiet = replace(labelled, on_progress=lambda each: labelled.on_progress(_without_figures(each)))
        outcome: dict[str, Any] = {"spec": asked_spec(candidate.plan)}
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
        plan, blends = candidate.plan, self.comparison.blends
        prepared = self.prepared(plan)
        if blends:
            fit = fit_prepared(plan, prepared, run)
            self.first_fit = fit if candidate is self.comparison.candidates[0] else self.first_fit
        else:
            fit = try_out(prepared.whole.data, plan.settings, prepared.validation, run)
        predictions = self._predictions(fit, plan, prepared)
        is_of_all_rows = blends or plan.model_type.tunes(plan.settings)
        outcome = _figures(predictions) | {
            "spec": used_spec(plan, fit, prepared.whole.preprocessor) if is_of_all_rows else asked_spec(plan),
            "cut_short": predictions is None or fit.stop_reason == "max_seconds" or not run.in_time(),
            "settings": stored.as_values(fit.settings),
            "is_certified": fit.criterion == "duality_gap" and fit.converged,
        }
        arrays, is_auto = _arrays(fit, predictions) if blends else {}, plan.job.spec.model not in FAMILIES
        if is_auto and predictions and (losses := predictions.by_row(self.comparison.metric)):
            arrays |= {f"losses_{name}": array for name, array in losses.to_arrays().items()}
        return outcome, arrays

    def _predictions(self, fit: Fit, plan: Plan, prepared: Prepared) -> Predictions | None:
        """With the rows weighted alike for all candidates, whatever class weights they were trained with."""
        held, other = fit.held_out, prepared.validation.other
        wanted = len(other.labels) if other else sum(len(fold.rows) for fold in plan.held)
        if not held or not prepared.validation or len(held.labels) < wanted:
            return None
        weights, strata = held.weights, plan.examples.target.strata(held.labels)
        if plan.examples.class_weights is not None:
            weights = weights / plan.examples.class_weights[strata]
        if (common := self.comparison.class_weights) is not None:
            weights = weights * common[strata]
        rule = Rule(plan.settings.positive_code)
        return Predictions.of(fit.model, held._replace(weights=weights), rule, fit.held_probabilities)


def _without_figures(progress: Progress) -> Progress:
    stage = progress.stage if progress.stage in ("compile", "prepare") else "validation"
    return Progress(stage, progress.iteration, progress.epochs, progress.seconds)


def _figures(predictions: Predictions | None) -> dict[str, Any]:
    if predictions is None:
        return {"stopped": "Time ran out before all its folds were judged."}
    some = [predictions.of_rows(fold.judged) for fold in predictions.rows.inner_folds()]
    whole, *by_fold = ({name: each.figure(name) for name in FIGURES} for each in [predictions, *some])
    return {"figures": whole, "by_fold": by_fold}


def _arrays(fit: Fit, predictions: Predictions | None) -> Arrays:
    arrays = {f"model_{name}": array for name, array in stored.as_arrays(fit.model).items()}
    if predictions and predictions.probabilities is not None:
        held: HeldOut = predictions.rows._replace(scores=predictions.probabilities)
        arrays |= {f"held_{name}": array for name, array in held.to_arrays().items()}
    return arrays
