"""How well scores agree with true labels. Every row counts once."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import true_labels
from service.data.levels import Label
from service.models.prediction import decide, score
from service.models.trained import TrainedModel
from solvers.core import metrics
from solvers.core.results import Notice

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations


def evaluate(
    trained: TrainedModel, dataset: Dataset, label_map: Mapping[str, Label] | None, threshold: float | None
) -> dict[str, Any]:
    scores, warnings = score(trained, dataset)
    labels = true_labels(dataset, trained.target, trained.classes, label_map)
    return summarise(trained, scores, labels, warnings, threshold)


def summarise(
    trained: TrainedModel,
    scores: np.ndarray,
    labels: np.ndarray,
    warnings: list[Notice],
    threshold: float | None = None,
) -> dict[str, Any]:
    """The fields of an Evaluation."""
    count = len(trained.classes)
    cells = labels.astype(np.int64) * count + decide(trained, scores, threshold)
    confusion = np.bincount(cells, minlength=count * count).reshape(count, count)
    auc, average_precision = metrics.ranking(scores[:, 0], labels) if count == 2 else (None, None)
    mistakes = int(len(labels) - confusion.trace())
    return {
        "rows": len(labels),
        "error_rate": mistakes / len(labels),
        "error_interval": _wilson_interval(mistakes, len(labels)),
        "risk": trained.model.risk(scores, labels, np.ones(len(labels))),
        "confusion": confusion.tolist(),
        "precision": _shares(confusion.diagonal(), confusion.sum(axis=0)),
        "recall": _shares(confusion.diagonal(), confusion.sum(axis=1)),
        "auc": auc,
        "average_precision": average_precision,
        "warnings": [notice.shown() for notice in warnings],
    }


def _wilson_interval(mistakes: int, rows: int) -> tuple[float, float]:
    centre = (mistakes + _Z**2 / 2) / (rows + _Z**2)
    radius = _Z * math.sqrt(mistakes * (rows - mistakes) / rows + _Z**2 / 4) / (rows + _Z**2)
    return centre - radius if mistakes else 0.0, centre + radius if mistakes < rows else 1.0


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(part / whole) if whole else None for part, whole in zip(parts, wholes, strict=True)]
