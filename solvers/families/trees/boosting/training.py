"""Boosting for so many rounds, or for as many as held-out rows gain from."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core import metrics
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet
from riskmin.solvers.core.results import FINISHED, Fit, Metrics, Notice, StopReason
from riskmin.solvers.core.run import Progress, Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.stages import Stage, Stages, Trail
from riskmin.solvers.families.trees.boosting.booster import Booster
from riskmin.solvers.families.trees.boosting.grower import Grower
from riskmin.solvers.families.trees.boosting.options import MOST_ROUNDS, chosen_options
from riskmin.solvers.families.trees.boosting.symmetric import SymmetricGrower
from riskmin.solvers.matrix.arrays import Arrays

_UNVALIDATED_DISTANCE = 8.0  # rounds times step, where no rows are held out
_PATIENCE = 2.0  # rounds times step, without gain
_LEAST_GAIN = 0.04  # times the log loss over the root of the held cases: a sliver of its standard error
_LEAST_LOSS = 0.02  # counts for any below it, where the classes are as good as told apart
_MOST_STRIDE = 10  # rounds between two looks at the scores
_SAVING_SHARE = 0.1  # of the time spent on the rounds: about what it takes to convert and store their trees
_REASON = "Each round adds trees that correct the last."


def train(data: TrainingSet, settings: FitSettings, run: Run) -> Fit:
    settings = replace(settings, options=chosen_options(settings, data, fits=1))
    options, booster = settings.options, _grower(data, settings, threads.count())
    wanted = options.rounds or math.ceil(min(_UNVALIDATED_DISTANCE / options.step, MOST_ROUNDS))
    most = min(wanted, settings.max_epochs or wanted)
    with suppress(OutOfTime):
        for rounds in _grown(booster, _stops(most), run, run.seconds):
            if run.is_due(rounds):
                _report(booster, rounds, booster.scores(booster.training), run)
    rounds, scores = booster.rounds, booster.scores(booster.training)
    stop_reason: StopReason = "max_seconds" if rounds < most else "max_epochs" if most < wanted else FINISHED
    fit = _finished(booster, rounds, scores, settings, stop_reason, _REASON, run)
    if options.rounds:
        return fit
    message = f"No rows are held out to choose the rounds by, so there are {rounds}."
    return fit.with_warning(Notice("default_rounds", message))


class Rounds(Stages):
    """A stage is a few more rounds. Its state is the training rows' scores, and its figure the rounds."""

    in_threads = True  # small trees keep no more than one core busy

    def __init__(self, data: TrainingSet, fits: int, settings: FitSettings, run: Run) -> None:
        self._data, self.run, self._cores = data, run, max(threads.count() // fits, 1)
        self.settings = replace(settings, options=chosen_options(settings, data, fits))
        self._stops = _stops(min(MOST_ROUNDS, settings.max_epochs or MOST_ROUNDS))
        self.count, self._started = len(self._stops), run.seconds
        self._least_risk, self._last_gain, self._is_patient = math.inf, 0.0, True

    def of_all_rows(self, held: HeldRows | None, run: Run, first: int) -> Iterator[Stage]:
        self._whole = whole = _grower(self._data, self.settings, self._cores)
        meaning, judge = whole.model(0), _judge(whole, held) if held else lambda: None
        for rounds in _grown(whole, self._stops, run, self._started):
            scores = whole.scores(whole.training)
            if run.is_due(rounds):
                _report(whole, rounds, scores, run)
            yield Stage(scores, (rounds,), meaning, judge())

    def of_fold(self, fold: Fold, run: Run, first: int) -> Iterator[Arrays]:
        with threads.checked_by(run.insist):
            booster = _grower(fold.training, self.settings, self._cores)
            judge = _judge(booster, fold.held)
        return (judge() for _ in _grown(booster, self._stops, run, self._started))

    def is_exhausted(self, trail: Trail) -> bool:
        (rounds,), loss, risk = trail.figures[-1], trail.losses[-1], trail.losses[-1].limited_risk
        if self._least_risk - risk > _LEAST_GAIN * max(risk, _LEAST_LOSS) / math.sqrt(loss.cases):
            self._least_risk, self._last_gain = risk, rounds
        if self.settings.metric not in ("risk", "log_loss") and trail.leaders[0] == len(trail.losses) - 1:
            self._last_gain = rounds
        self._is_patient = rounds - self._last_gain < max(_PATIENCE / self.settings.options.step, rounds / 10)
        return not self._is_patient

    def finish(self, best: Stage | None, trail: Trail, is_over: bool) -> Fit:
        if not best:
            return train(self._data, self.settings, self.run)
        rounds = int(best.figures[0])
        stop_reason: StopReason = (
            "max_seconds" if not is_over else "max_epochs" if self._is_patient else FINISHED
        )
        reason = f"{_REASON} Held-out rows chose {rounds} rounds."
        return _finished(self._whole, rounds, best.state, self.settings, stop_reason, reason, self.run)


def _grower(data: TrainingSet, settings: FitSettings, cores: int) -> Grower:
    return (
        SymmetricGrower(data, settings) if settings.solver == "symmetric" else Booster(data, settings, cores)
    )


def _judge(booster: Grower, held: HeldRows) -> Callable[[], Arrays]:
    """A function that scores the rows by the rounds so far."""
    count, features, reference_rows = len(held.labels), held.own_features, held.reference_rows
    if reference_rows is not None:
        features = (np.vstack if isinstance(features, np.ndarray) else sparse.vstack)(
            [features, reference_rows]
        )
    rows = booster.rows(features)

    def judge() -> Arrays:
        scores = booster.scores(rows)
        return held.with_scores(scores[:count], None if reference_rows is None else scores[count:])

    return judge


def _stops(most: int) -> list[int]:
    """The rounds after which the scores are looked at."""
    stops = [1]
    while stops[-1] < most:
        stops.append(min(stops[-1] + min(max(stops[-1] // 3, 1), _MOST_STRIDE), most))
    return stops


def _grown(booster: Grower, stops: list[int], run: Run, started: float) -> Iterator[int]:
    """Grow it to each stop in turn. It gets one round however late it is."""
    for stop in stops:
        while booster.rounds < stop:
            if booster.rounds and not (
                run.in_time() and run.time_left > _SAVING_SHARE * (run.seconds - started)
            ):
                raise OutOfTime
            booster.grow()
        yield stop


def _report(booster: Grower, rounds: int, scores: np.ndarray, run: Run) -> Progress:
    risk = booster.scoring.risk(scores, booster.labels, booster.weights)
    return run.report(
        rounds,
        float(rounds),
        risk=risk,
        error_rate=float(
            np.average(booster.scoring.decide(scores) != booster.labels, weights=booster.weights)
        ),
        complexity=float(rounds * booster.trees_a_round),
        objective=risk,
    )


def _finished(
    booster: Grower,
    rounds: int,
    scores: np.ndarray,
    settings: FitSettings,
    stop_reason: StopReason,
    reason: str,
    run: Run,
) -> Fit:
    """`scores` are the training rows' after so many rounds."""
    model = booster.model(rounds)
    losses = metrics.log_losses(np.asarray(model.probabilities(scores)), booster.labels)
    noise = metrics.standard_error(losses, booster.weights / booster.weights.sum(), booster.cases.sum())
    figures = Metrics.of(_report(booster, rounds, scores, run), noise, model.nonzeros)
    used = replace(settings, options=replace(settings.options, rounds=rounds))
    return Fit(model, used, None, booster.solver, reason, stop_reason, "none", figures)
