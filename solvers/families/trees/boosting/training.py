"""Boosting for so many rounds, or for as many as held-out rows gain from."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.core import metrics
from solvers.core.decisions import Rule
from solvers.core.errors import OutOfTime
from solvers.core.folds import HeldRows, TrainingSet, Validation, pooled
from solvers.core.results import Fit, HeldOut, Metrics, Notice, StopReason, validation_cut_short
from solvers.core.run import Progress, Run
from solvers.core.settings import FitSettings
from solvers.core.verdicts import Verdicts
from solvers.families.trees.boosting.booster import Booster
from solvers.families.trees.boosting.family import MOST_ROUNDS, chosen_options
from solvers.matrix.arrays import Arrays

_UNVALIDATED_DISTANCE = 8.0  # rounds times step, where no rows are held out
_PATIENCE = 2.0  # rounds times step, without gain
_LEAST_GAIN = 0.04  # times the log loss over the root of the held cases: a sliver of its standard error
_LEAST_LOSS = 0.02  # counts for any below it, where the classes are as good as told apart
_MOST_STRIDE = 10  # rounds between two looks at the scores
_SAVING_SHARE = 0.1  # of the time spent on the rounds: about what it takes to convert and store their trees


class _Stage(NamedTuple):
    """The model after so many rounds."""

    rounds: int
    scores: np.ndarray  # of the training rows
    held: HeldOut | None = None


def train(data: TrainingSet, settings: FitSettings, run: Run) -> Fit:
    settings = replace(settings, options=chosen_options(settings, data, fits=1))
    options, booster = settings.options, Booster(data, settings, threads.count())
    wanted = options.rounds or math.ceil(min(_UNVALIDATED_DISTANCE / options.step, MOST_ROUNDS))
    most = min(wanted, settings.max_epochs or wanted)
    for rounds in _together([booster], most, run):
        if run.is_due(rounds):
            _report(booster, _Stage(rounds, booster.scores(booster.training)), run)
    stage = _Stage(booster.rounds, booster.scores(booster.training))
    stop_reason: StopReason = (
        "max_seconds" if stage.rounds < most else "max_epochs" if most < wanted else "epsilon"
    )
    fit = _finished(
        booster, stage, settings, stop_reason, "Each round adds trees that correct the last.", run
    )
    if options.rounds:
        return fit
    message = f"No rows are held out to choose the rounds by, so there are {stage.rounds}."
    return fit.with_warning(Notice("default_rounds", message))


def tune(data: TrainingSet, validation: Validation, settings: FitSettings, run: Run) -> Fit:
    """All rows and each fold are boosted together, so that at any moment there is a model and its figures."""
    fits = 1 if isinstance(validation, HeldRows) else 1 + len(validation)
    settings = replace(settings, options=chosen_options(settings, data, fits))
    try:
        boosters, judges = _prepared(data, validation, settings, run, max(threads.count() // fits, 1))
    except OutOfTime:
        return train(data, settings, run).with_warning(validation_cut_short("there are no held-out figures"))
    whole, meaning = boosters[0], boosters[0].model(0)
    best, least, least_loss, last_gain = None, (math.inf, math.inf), math.inf, 0
    most = min(MOST_ROUNDS, settings.max_epochs or MOST_ROUNDS)
    stop_reason: StopReason = "max_seconds"
    for rounds in _together(boosters, most, run):
        held = pooled(threads.each(_Judge.held_out, judges))
        verdicts = Verdicts.of(meaning, held, Rule(settings.positive_code))
        stage = _Stage(rounds, whole.scores(whole.training), held)
        loss = verdicts.fault("log_loss")
        fault = (loss if settings.metric in ("risk", "log_loss") else verdicts.fault(settings.metric), loss)
        if best is None or fault < least:
            best, least, last_gain = stage, fault, rounds if fault[0] != loss else last_gain
        if least_loss - loss > _LEAST_GAIN * max(loss, _LEAST_LOSS) / math.sqrt(held.cases.sum()):
            least_loss, last_gain = loss, rounds
        if run.is_due(rounds):
            _report(whole, stage, run)
        if rounds - last_gain >= max(_PATIENCE / settings.options.step, rounds / 10):
            stop_reason = "epsilon"
            break
        if rounds == most:
            stop_reason = "max_epochs"
    assert best and best.held
    by_fold = np.split(best.held.ranks, np.cumsum([judge.count for judge in judges]))
    ranks = np.concatenate(
        [judge.ranks(own, best.rounds) for judge, own in zip(judges, by_fold, strict=False)]
    )
    reason = f"Each round adds trees that correct the last. Held-out rows chose {best.rounds} rounds."
    fit = _finished(whole, best, settings, stop_reason, reason, run)
    return replace(fit, held_out=best.held._replace(ranks=ranks))


class _Judge:
    """A booster and the rows that it does not see."""

    def __init__(self, booster: Booster, held: HeldRows) -> None:
        self.booster, self._held, self.count = booster, held, len(held.labels)
        self._rows = booster.rows(held.own_features)

    def held_out(self) -> Arrays:
        scores, held = self.booster.scores(self._rows), self._held
        return HeldOut(scores, held.labels, held.weights, held.cases, scores[:, 0])._asdict()

    def ranks(self, scores: np.ndarray, rounds: int) -> np.ndarray:
        """See `HeldRows.yardstick`."""
        if (yardstick := self._held.yardstick) is None:
            return scores
        return metrics.ranks_among(scores, self.booster.scores(self.booster.rows(yardstick), rounds)[:, 0])


def _prepared(
    data: TrainingSet, validation: Validation, settings: FitSettings, run: Run, cores: int
) -> tuple[list[Booster], list[_Judge]]:
    """The first booster is for all rows."""
    if isinstance(validation, HeldRows):
        whole = Booster(data, settings, cores)
        return [whole], [_Judge(whole, validation)]

    def prepare(number: int) -> Booster | _Judge:
        if not number:
            return Booster(data, settings, cores)
        training, held = validation[number - 1]()
        return _Judge(Booster(training, settings, cores), held)

    with threads.checked_by(run.insist):
        prepared = threads.each(prepare, range(1 + len(validation)))
    judges = [each for each in prepared if isinstance(each, _Judge)]
    return [each.booster if isinstance(each, _Judge) else each for each in prepared], judges


def _together(boosters: Sequence[Booster], most: int, run: Run) -> Iterator[int]:
    """Grow them a few rounds at a time, and give the number that all have reached. There is at least one."""
    rounds, started = 0, run.seconds

    def has_time() -> bool:
        return run.in_time() and run.time_left > _SAVING_SHARE * (run.seconds - started)

    def grow(booster: Booster) -> None:
        while booster.rounds < rounds and (has_time() or not booster.rounds):
            booster.grow()

    while rounds < most:
        rounds = min(rounds + min(max(rounds // 3, 1), _MOST_STRIDE), most)
        threads.each(grow, boosters)
        if any(booster.rounds < rounds for booster in boosters):
            return
        yield rounds


def _report(booster: Booster, stage: _Stage, run: Run) -> Progress:
    rows = stage.scores, booster.labels, booster.weights
    risk, wrong = booster.scoring.risk(*rows), booster.scoring.decide(stage.scores) != booster.labels
    return run.report(
        stage.rounds,
        float(stage.rounds),
        risk=risk,
        error_rate=float(np.average(wrong, weights=booster.weights)),
        complexity=float(stage.rounds * stage.scores.shape[1]),
        objective=risk,
    )


def _finished(
    booster: Booster, stage: _Stage, settings: FitSettings, stop_reason: StopReason, reason: str, run: Run
) -> Fit:
    model = booster.model(stage.rounds)
    losses = metrics.log_losses(np.asarray(model.probabilities(stage.scores)), booster.labels)
    noise = metrics.standard_error(losses, booster.weights / booster.weights.sum(), booster.cases.sum())
    figures = Metrics.of(_report(booster, stage, run), noise, model.nonzeros)
    used = replace(settings, options=replace(settings.options, rounds=stage.rounds))
    return Fit(model, used, None, "xgboost", reason, stop_reason, "none", figures)
