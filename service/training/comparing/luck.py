"""The best of many figures is partly luck. So each fold of the held-out rows judges the others' choice."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskmin.service.training.comparing.leaderboard import named
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.core import metrics
from riskmin.solvers.core.predictions import Predictions, as_loss
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.settings import Metric
from riskmin.solvers.training import try_out

_NOTABLE = 0.02  # of a figure


class Rival(NamedTuple):
    """A candidate that would have won but for some folds of the held-out rows, and is judged on those."""

    fit: Fit
    folds: np.ndarray  # positions in `HeldOut.inner_folds`


def allowed_for(ranked: Sequence[Trial], metric: Metric, trials: Trials) -> tuple[list[Rival], list[Notice]]:
    """The candidates that stand in for the winner, if luck matters and there is time to try them again."""
    judged = [trial for trial in ranked if trial.figures]
    losses = np.array([[as_loss(metric, fold[metric]) for fold in trial.by_fold] for trial in judged])
    if len(losses) < 2 or not np.isfinite(losses).all() or (own := judged[0].figures[metric]) is None:
        return [], []
    chosen = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
    luck = losses[chosen, np.arange(len(chosen))].mean() - losses[0].mean()
    if luck <= _NOTABLE * losses[0].mean():
        return [], []
    # To keep every trial's scores would take memory for each, so these few are tried again.
    rivals = {judged[number]: np.flatnonzero(chosen == number) for number in sorted(set(chosen) - {0})}
    seconds = trials.run.time_left / 2 - ranked[0].seconds
    fitted, quiet = [], replace(trials.run.child(seconds=seconds), on_progress=lambda _: None)
    for trial, folds in rivals.items() if sum(each.seconds for each in rivals) < seconds else ():
        plan = trial.candidate.plan
        whole, validation, _ = trials.prepared(plan)
        fit = try_out(whole.data, plan.settings, validation, quiet.without_checkpoint().without_helpers())
        fitted.append(Rival(fit, folds))
    message = (
        f"The held-out rows also chose this model from {len(losses)}, so its {named(metric)} of {own:.3g} "
        "in the leaderboard flatters it. "
    )
    if fitted and quiet.in_time():
        return fitted, [Notice("lucky_winner", message + "The held-out figures allow for that.")]
    fair = as_loss(metric, as_loss(metric, own) + luck)
    message += f"So do the held-out figures, for lack of time. On new rows, expect about {fair:.3g}."
    return [], [Notice("lucky_winner", message)]


def fair_predictions(plan: Plan, fit: Fit, rivals: Sequence[Rival]) -> Predictions | None:
    """Scores and probabilities stay the winner's where a rival has none of their kind."""

    def held_out(other: Fit) -> Predictions | None:
        target, _ = plan.examples.target.fitted(plan.spec, replace(other, settings=fit.settings))
        return target.held_out(other)

    def places(ranks: np.ndarray) -> np.ndarray:
        return metrics.ranks_among(ranks, ranks)

    if not rivals or not (own := held_out(fit)):
        return None
    folds, scores, ranks = own.rows.inner_folds(), own.rows.scores.copy(), places(own.rows.ranks)
    answers, probabilities = own.answers.copy(), copy(own.probabilities)
    for other, numbers in rivals:
        if not (theirs := held_out(other)) or len(theirs.answers) != len(answers):
            continue
        rows = np.concatenate([folds[number].judged for number in numbers])
        answers[rows], ranks[rows] = theirs.answers[rows], places(theirs.rows.ranks)[rows]
        if probabilities is not None and theirs.probabilities is not None:
            probabilities[rows] = theirs.probabilities[rows]
        if other.settings.loss == fit.settings.loss and theirs.rows.scores.shape == scores.shape:
            scores[rows] = theirs.rows.scores[rows]
    return Predictions(own.rows._replace(scores=scores, ranks=ranks), answers, probabilities, own.positive)
