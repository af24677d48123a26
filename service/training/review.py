"""The warnings that an expert would give on seeing a model's answers for its held-out rows."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from riskmin.service.data.messages import show
from riskmin.service.models.answers import spelled
from riskmin.service.training.features import held_by_fold
from riskmin.service.training.plan import Plan
from riskmin.solvers.core import metrics
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Notice

_BEYOND_CHANCE = 2.5  # standard errors
_FAR_MORE = 1.5
_CHANGE = 8.0  # standard deviations of the earlier folds' errors


def warnings(plan: Plan, held: Predictions | None) -> Iterator[Notice]:
    classes = plan.examples.classes
    if held is None or np.ptp(held.rows.labels) == 0:
        return
    labels, cases = held.rows.labels, held.rows.cases
    worth = held.rows.split.evidence(labels != labels[0], labels, cases).size / cases.sum()  # of a case
    has_skill = max(_signs_of_skill(held, len(classes))) * np.sqrt(worth) >= _BEYOND_CHANCE
    if not has_skill:
        yield Notice(
            "no_better_than_constant",
            f"On {held.rows.cases.sum()} held-out rows the model does no better, beyond chance, than one "
            "that always answers the classes' shares. The columns may say nothing of the label, or there "
            "may be too few rows.",
        )
    if np.ptp(held.answers) == 0:
        message = f"The model answers {show(classes[held.answers[0]])} for every held-out row."
        if has_skill:
            remedy = json.dumps(_for_other_answers(plan, held), ensure_ascii=False)
            message += f" To get other answers, train with `{remedy}`."
        yield Notice("one_class_predicted", message)
    if worsening := _worsening(plan, held):
        yield Notice(
            "worse_over_time",
            f"The error is {worsening[-1]:.1%} on the latest fold, and {worsening[0]:.1%} on those before "
            "it. For new rows, the first is the better guide.",
        )


def _for_other_answers(plan: Plan, held: Predictions) -> dict[str, Any]:
    """Fields of the spec that favour the commonest class which is never answered."""
    spec, classes, shares, only = plan.spec, plan.examples.classes, plan.examples.shares, held.answers[0]
    other = max((code for code in range(len(classes)) if code != only), key=shares.__getitem__)
    if len(classes) == 2:
        fields = {"positive": classes[other], "threshold": {"recall": 0.8}}
        return fields | ({"costs": None} if spec.costs else {})
    costs = {spelled(classes[other]): {spelled(classes[only]): math.ceil(shares[only] / shares[other])}}
    return {"costs": costs} | ({"calibrate": True} if spec.class_weight else {})


def best_guide(plan: Plan, held: Predictions) -> Predictions:
    """The held-out rows that stand for new ones: all, unless the default folds in time show a change."""
    if (plan.spec.validation and plan.spec.validation.folds) or not _worsening(plan, held):
        return held
    *earlier, latest = np.split(held.answers != held.rows.labels, np.cumsum(_sizes(plan))[:-1])
    rates = [each.mean() for each in earlier]
    # Streaks make folds differ by more than their sizes explain.
    has_changed = len(rates) > 2 and latest.mean() > np.mean(rates) + _CHANGE * np.std(rates, ddof=1)
    return held.of_rows(np.arange(len(held.answers))[-len(latest) :]) if has_changed else held


def _signs_of_skill(held: Predictions, classes: int) -> Iterator[float]:
    """Each in standard errors above chance. A model may rank rows well, and yet have poor probabilities."""
    labels, cases = held.rows.labels, held.rows.cases
    total = float(cases.sum())
    true, answered = (np.bincount(each, cases, classes) / total for each in (labels, held.answers))
    by_chance = true @ answered  # Cohen's kappa, with the variance of Fleiss et al. (1969)
    variance = by_chance + by_chance**2 - (true * answered) @ (true + answered)
    yield _in_errors(cases @ (held.answers == labels) / total - by_chance, float(variance) / total)
    if (auc := held.ranking(cases)[0]) is not None:
        yield _in_errors(auc - 0.5, (total + 1) / (12 * total**2 * true[0] * true[1]))
    if held.probabilities is not None:
        # By these rows' own shares, since a constant that follows a moving share is still a constant.
        gains = -np.log(true[labels]) - metrics.log_losses(held.probabilities, labels)
        yield _in_errors(cases @ gains / total, metrics.standard_error(gains, cases / total, total) ** 2)


def _in_errors(gain: float, variance: float) -> float:
    return gain / np.sqrt(max(variance, 1e-12))


def _sizes(plan: Plan) -> list[int]:
    return [len(fold.rows) for fold in held_by_fold(plan)]


def _worsening(plan: Plan, held: Predictions) -> tuple[float, float] | None:
    """The error before the latest fold in time and on it, if that is far worse."""
    if held.rows.split.times is None or len(sizes := _sizes(plan)) < 2 or sum(sizes) != len(held.answers):
        return None
    is_wrong, cases = held.answers != held.rows.labels, held.rows.cases
    parts = slice(None, -sizes[-1]), slice(-sizes[-1], None)
    earlier, latest = (float(np.average(is_wrong[part], weights=cases[part])) for part in parts)
    overall = np.average(is_wrong, weights=cases)
    variance = overall * (1 - overall) * sum(1 / cases[part].sum() for part in parts)
    is_worse = latest > _FAR_MORE * earlier and _in_errors(latest - earlier, variance) > _BEYOND_CHANCE
    return (earlier, latest) if is_worse else None
