"""How well scores agree with true labels. Every row counts once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import true_labels
from service.data.levels import Label
from service.models.linear import LinearModel
from service.models.prediction import decide, score
from solvers import scoring


def evaluate(
    model: LinearModel, dataset: Dataset, label_map: Mapping[str, Label] | None, threshold: float | None
) -> dict[str, Any]:
    scores, warnings = score(model, dataset)
    labels = true_labels(dataset, model.target, model.classes, label_map)
    count = len(model.classes)
    cells = labels.astype(np.int64) * count + decide(model, scores, threshold)
    confusion = np.bincount(cells, minlength=count * count).reshape(count, count)
    auc, average_precision = ranking(scores[:, 0], labels) if count == 2 else (None, None)
    return {
        "rows": len(labels),
        "error_rate": (len(labels) - confusion.trace()) / len(labels),
        "risk": scoring.risk(model.recipe, scores, labels),
        "confusion": confusion.tolist(),
        "precision": _shares(confusion.diagonal(), confusion.sum(axis=0)),
        "recall": _shares(confusion.diagonal(), confusion.sum(axis=1)),
        "auc": auc,
        "average_precision": average_precision,
        "warnings": [notice._asdict() for notice in warnings],
    }


def ranking(scores: np.ndarray, labels: np.ndarray) -> tuple[float | None, float | None]:
    """The area under the ROC curve and the average precision; equal scores form one threshold."""
    _, ranks = np.unique(-scores, return_inverse=True)
    positives, negatives = np.bincount(ranks, labels), np.bincount(ranks, 1 - labels)
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    if not found[-1] or not false_alarms[-1]:
        return None, None
    auc = negatives @ (found - positives / 2) / (found[-1] * false_alarms[-1])
    return float(auc), float(positives @ (found / (found + false_alarms)) / found[-1])


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(part / whole) if whole else None for part, whole in zip(parts, wholes, strict=True)]
