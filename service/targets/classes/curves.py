"""What each threshold would give, and how far probabilities agree with what happens."""

from typing import Any

import numpy as np

from riskmin.service.schemas.spec import Spec, ThresholdGoal
from riskmin.solvers.core.decisions import support
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Notice

Curve = dict[str, np.ndarray]  # by field of its points

_MOST_THRESHOLDS = 200
_RELIABILITY_BINS = 10


def of(predictions: Predictions) -> dict[str, Any]:
    curves = {"thresholds": _thinned(_thresholds(predictions)), "reliability": _reliability(predictions)}
    return {name: _points(curve) for name, curve in curves.items()}


def chosen_threshold(spec: Spec, held: Predictions | None) -> tuple[float | None, list[Notice]]:
    """That of the best F1, the highest that has the recall, or the one of most recall with the precision."""
    if not (curve := held and _thresholds(held)):
        message = "No threshold was chosen, as that takes held-out rows of both classes."
        return None, [Notice("threshold_not_met", message)]
    precision, recall, warnings = curve["precision"], curve["recall"], []
    goal = spec.threshold.model_dump(exclude_none=True) if isinstance(spec.threshold, ThresholdGoal) else {}
    if "recall" in goal:
        chosen = np.argmax(recall >= min(goal["recall"], recall[-1]))
    elif "precision" in goal:
        chosen = np.argmax(recall * (precision >= min(goal["precision"], precision.max())))
    else:
        chosen = np.argmax(2 * precision * recall / np.maximum(precision + recall, 1e-300))
    if spec.weight is not None and spec.weight_counts is not True:
        message = (
            "The threshold meets its goal with each held-out row counted once, whatever its weight. If the "
            "weights are whole numbers that count cases, say that a row is as many cases as it weighs "
            "(`weight_counts` true)."
        )
        warnings.append(Notice("threshold_unweighted", message))
    for name, wanted in goal.items():
        if (reached := curve[name][chosen]) < wanted:
            message = (
                f"No threshold gives a {name} of {wanted:g} on the held-out rows. The chosen one comes "
                f"closest, with {reached:.3g}."
            )
            warnings.append(Notice("threshold_not_met", message))
    return float(curve["threshold"][chosen]), warnings


def _thresholds(predictions: Predictions) -> Curve:
    """Falling, one between each two rows' support. Empty unless there are two classes, both with rows."""
    rows, probabilities, positive = predictions.rows, predictions.probabilities, predictions.positive
    is_positive = rows.labels == positive
    if rows.scores.shape[1] > 1 or not 0 < rows.cases @ is_positive < rows.cases.sum():
        return {}
    falling, ranks = np.unique(-support(rows.scores, probabilities, positive), return_inverse=True)
    found = np.bincount(ranks, rows.cases * is_positive).cumsum()
    false_alarms = np.bincount(ranks, rows.cases * ~is_positive).cumsum()
    above = -falling
    below = np.r_[above[1:], above[-1] - 1.0 if probabilities is None else 0.0]
    middles = above / 2 + below / 2
    curve = {
        "threshold": np.where(middles < above, middles, below),
        "precision": found / (found + false_alarms),
        "recall": found / found[-1],
        "false_positive_rate": false_alarms / false_alarms[-1],
    }
    is_passed = above > below  # no threshold lies below a probability of 0
    return {name: each[is_passed] for name, each in curve.items() if is_passed.any()}


def _thinned(curve: Curve) -> Curve:
    """Evenly along the ROC curve, so that a rare class keeps its share of the points."""
    if not curve or len(way := curve["recall"] + curve["false_positive_rate"]) <= _MOST_THRESHOLDS:
        return curve
    kept = np.unique(np.searchsorted(way, np.linspace(way[0], way[-1], _MOST_THRESHOLDS)))
    return {name: each[kept] for name, each in curve.items()}


def _reliability(predictions: Predictions) -> Curve:
    """By bin of the positive class's probability; with more classes, of the likeliest class's."""
    if (probabilities := predictions.probabilities) is None:
        return {}
    rows = predictions.rows
    codes = predictions.positive if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    own = probabilities[np.arange(len(probabilities)), codes]
    bins = np.searchsorted(np.linspace(0, 1, _RELIABILITY_BINS + 1)[1:-1], own)
    counts, sums, hits = (np.bincount(bins, rows.cases * each) for each in (1, own, rows.labels == codes))
    counts, sums, hits = (each[counts > 0] for each in (counts, sums, hits))
    return {"probability": sums / counts, "observed": hits / counts, "rows": counts.astype(np.int64)}


def _points(curve: Curve) -> list[dict[str, Any]]:
    points = zip(*(each.tolist() for each in curve.values()), strict=True)
    return [dict(zip(curve, point, strict=True)) for point in points]
