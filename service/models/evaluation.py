"""How well scores agree with true labels. Every case counts once, whatever its weight."""

import math
from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import counts_in, true_labels
from service.errors import InvalidInput
from service.models.deciding import UNANSWERED, Decider
from service.models.prediction import score
from service.models.trained import TrainedModel
from service.schemas.models import EvaluateRequest
from solvers.core import curves, metrics
from solvers.core.results import HeldOut, Notice
from solvers.core.verdicts import Verdicts

_MOST_THRESHOLDS = 200
_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations


def evaluate(trained: TrainedModel, dataset: Dataset, request: EvaluateRequest) -> dict[str, Any]:
    decider = Decider.of(trained, request)
    scores, warnings = score(trained, dataset)
    labels = true_labels(dataset, trained.target, trained.classes, request.label_map)
    cases, answers = counts_in(dataset, trained.count_column), decider.answers(scores)
    rows = HeldOut(scores, labels, cases, cases, scores[:, 0])
    verdicts = Verdicts(rows, answers, trained.model.probabilities(scores), decider.positive)
    if request.min_probability is not None:
        verdicts = verdicts.of_rows(answers != UNANSWERED)
    if not (coverage := float(verdicts.rows.cases.sum() / cases.sum())):
        raise InvalidInput(
            "nothing_answered", "No answer reaches min_probability, so there is none to evaluate. Lower it."
        )
    return summarise(trained, verdicts, warnings) | {"coverage": coverage}


def summarise(trained: TrainedModel, verdicts: Verdicts, warnings: list[Notice]) -> dict[str, Any]:
    """The fields of an Evaluation."""
    (scores, labels, _, cases, _), count = verdicts.rows, len(trained.classes)
    shares, costs = trained.class_shares, trained.rule.costs
    cells = labels.astype(np.int64) * count + verdicts.answers
    confusion = np.bincount(cells, cases, count * count).astype(np.int64).reshape(count, count)
    auc, average_precision = verdicts.ranking(cases)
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
        "positive": trained.classes[verdicts.positive] if count == 2 else None,
        "cost": None if costs is None else float(np.vdot(confusion, costs)) / rows,
        "warnings": [notice.shown() for notice in warnings],
    }


def curves_of(verdicts: Verdicts) -> dict[str, Any]:
    """The fields of Curves."""
    thresholds = curves.thresholds(verdicts)
    return {
        "thresholds": _as_records(thresholds and thresholds.thinned(_MOST_THRESHOLDS)),
        "reliability": _as_records(curves.reliability(verdicts)),
    }


def _as_records(curve: curves.Thresholds | curves.Reliability | None) -> list[dict[str, Any]]:
    if curve is None:
        return []
    points = zip(*(each.tolist() for each in curve), strict=True)
    return [dict(zip(curve._fields, point, strict=True)) for point in points]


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
