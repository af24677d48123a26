"""How well answers agree with true classes, beside a baseline that always answers the classes' shares."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from riskmin.service.data.messages import show
from riskmin.service.schemas.spec import Spec
from riskmin.service.targets.target import Target, spelled
from riskmin.solvers.core import metrics
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Notice


def of(
    predictions: Predictions,
    classes: int,
    shares: list[float] | None,
    costs: np.ndarray | None,
    with_lists: bool,
) -> dict[str, Any]:
    labels, cases, answers = predictions.rows.labels, predictions.rows.cases, predictions.answers
    true, answered = (np.bincount(each, cases, classes) for each in (labels, answers))
    found, occurs = np.bincount(labels, cases * (labels == answers), classes), true + answered > 0
    figures: dict[str, Any] = {
        "confusion": [],
        "precision": ratios(found, answered) if with_lists else [],
        "recall": ratios(found, true) if with_lists else [],
        "macro_f1": float(np.mean(2 * found[occurs] / (true + answered)[occurs])),
        "balanced_accuracy": float(np.mean(found[true > 0] / true[true > 0])),
        "average_precision": predictions.ranking(cases)[1],
        "cost": None if costs is None else float(np.average(costs[labels, answers], weights=cases)),
    }
    if with_lists:
        confusion = np.bincount(labels.astype(np.int64) * classes + answers, cases, classes * classes)
        figures["confusion"] = confusion.astype(np.int64).reshape(classes, classes).tolist()
    if (probabilities := predictions.probabilities) is not None:
        brier = max(float(np.average(metrics.brier(probabilities, labels), weights=cases)), 0.0)
        figures["log_loss"] = float(np.average(metrics.log_losses(probabilities, labels), weights=cases))
        figures["brier"] = brier / 2 if classes == 2 else brier  # of two, one class counts
    if shares is not None:
        here = true / true.sum()
        figures["baseline_error_rate"] = float(1.0 - here[np.argmax(shares)])
        figures["baseline_log_loss"] = float(-here @ np.log(shares))
        if costs is not None:
            figures["baseline_cost"] = float(here @ costs[:, np.argmin(np.array(shares) @ costs)])
    return figures


def ratios(counts: np.ndarray, totals: np.ndarray) -> list[float | None]:
    return [float(count / total) if total else None for count, total in zip(counts, totals, strict=True)]


def review(held: Predictions, target: Target, spec: Spec) -> Iterator[Notice]:
    labels, cases = held.rows.labels, held.rows.cases
    worth = held.rows.split.evidence(labels != labels[0], labels, cases).size / cases.sum()  # of a case
    has_skill = max(_signs_of_skill(held, len(target.classes))) * np.sqrt(worth) >= metrics.BEYOND_CHANCE
    if not has_skill:
        yield Notice(
            "no_better_than_constant",
            f"On {cases.sum()} held-out rows the model does no better, beyond chance, than one that always "
            "answers the classes' shares. The columns may say nothing of the label, or there may be too few "
            "rows.",
        )
    if np.ptp(held.answers) == 0:
        message = f"The model answers {show(target.classes[held.answers[0]])} for every held-out row."
        if has_skill:
            remedy = json.dumps(_for_other_answers(held.answers[0], target, spec), ensure_ascii=False)
            way = "a goal of recall" if len(target.classes) == 2 else "costs"
            message += f" To get other answers, train with {way} (`{remedy}`)."
        yield Notice("one_class_predicted", message)


def _signs_of_skill(held: Predictions, classes: int) -> Iterator[float]:
    """Each in standard errors above chance. A model may rank rows well, and yet have poor probabilities."""
    labels, cases = held.rows.labels, held.rows.cases
    total = float(cases.sum())
    true, answered = (np.bincount(each, cases, classes) / total for each in (labels, held.answers))
    by_chance = true @ answered  # Cohen's kappa, with the variance of Fleiss et al. (1969)
    variance = by_chance + by_chance**2 - (true * answered) @ (true + answered)
    yield metrics.z_score(cases @ ~held.is_wrong / total - by_chance, float(variance) / total)
    if (auc := held.ranking(cases)[0]) is not None:
        yield metrics.z_score(auc - 0.5, (total + 1) / (12 * total**2 * true[0] * true[1]))
    if held.probabilities is not None:
        # By these rows' own shares, since a constant that follows a moving share is still a constant.
        gains = -np.log(true[labels]) - metrics.log_losses(held.probabilities, labels)
        yield metrics.z_score(cases @ gains / total, metrics.standard_error(gains, cases / total, total) ** 2)


def _for_other_answers(only: int, target: Target, spec: Spec) -> dict[str, Any]:
    """Fields of the spec that favour the commonest class which is never answered."""
    classes, shares = target.classes, target.shares
    assert shares
    other = max((code for code in range(len(classes)) if code != only), key=shares.__getitem__)
    if len(classes) == 2:
        fields = {"positive": classes[other], "threshold": {"recall": 0.8}}
        return fields | ({"costs": None} if spec.costs else {})
    costs = {spelled(classes[other]): {spelled(classes[only]): math.ceil(shares[only] / shares[other])}}
    return {"costs": costs} | ({"calibrate": True} if spec.class_weight else {})
