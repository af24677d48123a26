"""Offering a linear or additive candidate, if the held-out rows cannot show that `auto`'s model is better."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.models.intervals import paired
from riskmin.service.training.comparing import leaderboard
from riskmin.service.training.comparing.trials import Trial, Trials
from riskmin.service.training.describing import DescribedModel, as_sample
from riskmin.solvers.core.model import HasCoefficients, HasEffects
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.settings import RANKING_METRICS
from riskmin.solvers.families.registry import FAMILIES

_SIMPLEST_FIRST = HasCoefficients, HasEffects
# A tie rules out that the candidate is worse by this share of the model's loss, or near 0 by this amount.
_MARGIN, _LEAST_MARGIN = 0.05, 0.001


class _Offer(NamedTuple):
    trial: Trial
    excess: float  # of its loss over the model's
    radius: float
    ties: bool


def offered(model: DescribedModel, trials: Trials, losses: HeldOut | None) -> DescribedModel:
    """The model with its `simple_model`, if there is one. `losses` are its own, from `Predictions.by_row`."""
    offers = list(_offers(model, trials, losses)) if losses else []
    if not offers:
        return model
    trial, excess, radius, ties = max(offers, key=lambda each: each.ties)  # the first of equals
    metric, name = trials.comparison.metric, trial.candidate.name
    difference = -excess if metric in RANKING_METRICS else excess
    low, high = difference - radius, difference + radius
    verdict = (
        "is as good as this model, within sampling error"
        if ties
        else "may be as good as this model, but the held-out rows are too few to tell"
    )
    remark = (
        f"A simpler candidate with a proof, {name}, {verdict}: its {leaderboard.named(metric)} differs by "
        f"{difference:+.2g} ({low:+.2g} to {high:+.2g}, at 95%)."
    )
    field: dict[str, Any] = {"candidate": name, "ties": ties, "metric": metric, "difference": difference}
    field |= {"interval": [low, high], "spec": trial.spec | {"positive": model.description["positive"]}}
    said = {"simple_model": field, "solver_reason": f"{model.description['solver_reason']} {remark}"}
    return model._replace(description=model.description | said)


def _offers(model: DescribedModel, trials: Trials, losses: HeldOut) -> Iterator[_Offer]:
    """Of the best certified candidate of each kind that is simpler than the model."""
    base, metric = trials.comparison.base, trials.comparison.metric
    split, novelty = as_sample(base, model.trained, losses.split)
    rows = losses._replace(split=split, labels=model.trained.target.strata(losses.labels))
    margin = max(_MARGIN * float(np.average(rows.scores[:, 0], weights=rows.weights)), _LEAST_MARGIN)
    certified = [each for each in leaderboard.ranked(trials.finished, metric) if each.is_certified]
    for ability in _SIMPLEST_FIRST:
        if model.trained.model.having(ability) or novelty.is_flattering:
            return
        able = (each for each in certified if issubclass(FAMILIES[each.spec["model"]].model_class(), ability))
        if (best := next(able, None)) and (theirs := best.losses):
            excess, radius = paired(theirs.scores[:, 0] - rows.scores[:, 0], rows, novelty.widening)
            if excess <= radius:
                yield _Offer(best, excess, radius, excess + radius <= margin)
