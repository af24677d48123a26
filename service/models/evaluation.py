"""How well scores agree with true labels. Every case counts once, whatever its weight."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import counts_in, true_labels
from service.data.levels import Label
from service.models.prediction import decide, score
from service.models.trained import TrainedModel
from solvers.core import metrics
from solvers.core.results import HeldOut, Notice
from solvers.core.verdicts import Verdicts

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations


def evaluate(
    trained: TrainedModel,
    dataset: Dataset,
    label_map: Mapping[str, Label] | None,
    threshold: float | None,
    shares: list[float] | None,
) -> dict[str, Any]:
    scores, warnings = score(trained, dataset)
    labels = true_labels(dataset, trained.target, trained.classes, label_map)
    cases = counts_in(dataset, trained.count_column)
    rows = HeldOut(scores, labels, cases, cases, scores[:, 0])
    verdicts = Verdicts(rows, decide(trained, scores, threshold), trained.model.probabilities(scores))
    return summarise(trained, verdicts, shares, warnings)


def summarise(
    trained: TrainedModel, verdicts: Verdicts, shares: list[float] | None, warnings: list[Notice]
) -> dict[str, Any]:
    """The fields of an Evaluation. `shares` are the classes' among the training rows."""
    (scores, labels, _, cases, ranks), count = verdicts.rows, len(trained.classes)
    cells = labels.astype(np.int64) * count + verdicts.answers
    confusion = np.bincount(cells, cases, count * count).astype(np.int64).reshape(count, count)
    auc, average_precision = metrics.ranking(ranks, labels, cases) if count == 2 else (None, None)
    rows = int(confusion.sum())
    mistakes = rows - int(confusion.trace())
    return {
        "rows": rows,
        "error_rate": mistakes / rows,
        "error_interval": _wilson_interval(mistakes, rows),
        "risk": trained.model.risk(scores, labels, cases.astype(np.float64)),
        **({} if verdicts.chances is None else _of_chances(verdicts.chances, labels, cases)),
        **({} if shares is None else _baselines(np.array(shares), confusion.sum(axis=1) / rows)),
        "confusion": confusion.tolist(),
        "precision": _shares(confusion.diagonal(), confusion.sum(axis=0)),
        "recall": _shares(confusion.diagonal(), confusion.sum(axis=1)),
        "auc": auc,
        "average_precision": average_precision,
        "warnings": [notice.shown() for notice in warnings],
    }


def _of_chances(chances: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> dict[str, float]:
    briers = metrics.brier(chances, labels) / (2 if chances.shape[1] == 2 else 1)  # of two, one class counts
    return {
        "log_loss": float(np.average(metrics.log_losses(chances, labels), weights=cases)),
        "brier": max(float(np.average(briers, weights=cases)), 0.0),
    }


def _baselines(in_training: np.ndarray, here: np.ndarray) -> dict[str, float]:
    """Both are the classes' shares."""
    return {
        "baseline_error_rate": float(1.0 - here[in_training.argmax()]),
        "baseline_log_loss": float(-here @ np.log(in_training)),
    }


def _wilson_interval(mistakes: int, rows: int) -> tuple[float, float]:
    centre = (mistakes + _Z**2 / 2) / (rows + _Z**2)
    radius = _Z * math.sqrt(mistakes * (rows - mistakes) / rows + _Z**2 / 4) / (rows + _Z**2)
    return centre - radius if mistakes else 0.0, centre + radius if mistakes < rows else 1.0


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(part / whole) if whole else None for part, whole in zip(parts, wholes, strict=True)]
