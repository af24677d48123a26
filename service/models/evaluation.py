"""How well scores agree with true labels. Every case counts once, whatever its weight."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.examples import counts_in, true_labels
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import times_of, units_of
from riskmin.service.data.features import copies
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.errors import InvalidInput
from riskmin.service.models.deciding import UNANSWERED, Decider
from riskmin.service.models.prediction import score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import EvaluateRequest
from riskmin.solvers.core import curves, metrics
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut, Notice
from riskmin.solvers.core.split import Evidence, Split

_MOST_THRESHOLDS = 200
_CONFIDENCE = 0.95


class Novelty(NamedTuple):
    """How far some rows stand for new ones."""

    split: Split
    seen_rows: int | None
    is_flattering: bool = False  # the model was trained on more of them than chance explains
    widening: float = 1.0  # a factor on the variance, where other models stood in for the one in question


def evaluate(trained: TrainedModel, dataset: Dataset, request: EvaluateRequest) -> dict[str, Any]:
    decider, dataset = Decider.of(trained, request), trained.encoder.named(dataset)
    scores, warnings = score(trained, dataset)
    labels = true_labels(dataset, trained.target, trained.classes, request.label_map)
    cases, answers = counts_in(dataset, trained.count_column), decider.answers(scores)
    novelty = novelty_of(trained, dataset, labels, cases)
    rows = HeldOut(scores, labels, cases, cases, scores[:, 0], novelty.split)
    predictions = Predictions(rows, answers, trained.model.probabilities(scores), decider.positive)
    if request.min_probability is not None:
        predictions = predictions.of_rows(answers != UNANSWERED)
    if not (coverage := float(predictions.rows.cases.sum() / cases.sum())):
        raise InvalidInput(
            "nothing_answered", "No answer reaches min_probability, so there is none to evaluate. Lower it."
        )
    return summarise(trained, predictions, warnings, novelty._replace(split=predictions.rows.split)) | {
        "coverage": coverage
    }


def novelty_of(trained: TrainedModel, dataset: Dataset, labels: np.ndarray, cases: np.ndarray) -> Novelty:
    """The rows have the model's groups and times, if the dataset has those columns. Or else their copies."""
    source, units, times = trained.encoder.source, None, None
    if isinstance(source, TableFeatures) and isinstance(dataset, TableDataset):
        rows = copies.Rows.as_read(dataset, source)
        if trained.group and (column := dataset.find(trained.group)):
            units = units_of(dataset, column)
        if trained.time and (column := dataset.find(trained.time)) and column.type in ("number", "date"):
            times = times_of(dataset, column)
    else:
        rows = copies.Rows.of(dataset, [])
    if units is None and trained.count_column is None:
        units = copies.find(rows, labels, np.flatnonzero(cases))
    if trained.seen is None or trained.encoder.reshapes(dataset):
        return Novelty(Split(units, times), None)
    return Novelty(Split(units, times), *trained.seen.among(rows, labels, cases))


def summarise(
    trained: TrainedModel, predictions: Predictions, warnings: list[Notice], novelty: Novelty
) -> dict[str, Any]:
    """The fields of an Evaluation."""
    (scores, labels, _, cases, *_), count = predictions.rows, len(trained.classes)
    shares, costs = trained.class_shares, trained.rule.costs
    cells = labels.astype(np.int64) * count + predictions.answers
    confusion = np.bincount(cells, cases, count * count).astype(np.int64).reshape(count, count)
    auc, average_precision = predictions.ranking(cases)
    rows = int(confusion.sum())
    mistakes = rows - int(confusion.trace())
    interval = None
    if novelty.is_flattering:
        message = (
            f"The model was trained on {novelty.seen_rows} of these rows, so the figures say little of new "
            "ones. Evaluate it on other rows."
        )
        warnings = [*warnings, Notice("seen_rows", message)]
    else:
        interval = _wilson_interval(
            mistakes / rows,
            novelty.split.evidence(predictions.answers != labels, labels, cases),
            novelty.widening,
        )
    return {
        "rows": rows,
        "error_rate": mistakes / rows,
        "error_interval": interval,
        "seen_rows": novelty.seen_rows,
        "risk": trained.model.risk(scores, labels, cases.astype(np.float64)),
        **(
            {}
            if predictions.probabilities is None
            else _of_probabilities(predictions.probabilities, labels, cases)
        ),
        **({} if shares is None else _baselines(np.array(shares), confusion.sum(axis=1) / rows)),
        "confusion": confusion.tolist(),
        "precision": _shares(confusion.diagonal(), confusion.sum(axis=0)),
        "recall": _shares(confusion.diagonal(), confusion.sum(axis=1)),
        "auc": auc,
        "average_precision": average_precision,
        "positive": trained.classes[predictions.positive] if count == 2 else None,
        "cost": None if costs is None else float(np.vdot(confusion, costs)) / rows,
        "warnings": [notice.shown() for notice in warnings],
    }


def curves_of(predictions: Predictions) -> dict[str, Any]:
    """The fields of Curves."""
    thresholds = curves.thresholds(predictions)
    return {
        "thresholds": _as_records(thresholds and thresholds.thinned(_MOST_THRESHOLDS)),
        "reliability": _as_records(curves.reliability(predictions)),
    }


def _as_records(curve: curves.Thresholds | curves.Reliability | None) -> list[dict[str, Any]]:
    if curve is None:
        return []
    points = zip(*(each.tolist() for each in curve), strict=True)
    return [dict(zip(curve._fields, point, strict=True)) for point in points]


def _of_probabilities(probabilities: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> dict[str, float]:
    briers = metrics.brier(probabilities, labels) / (
        2 if probabilities.shape[1] == 2 else 1
    )  # of two, one class counts
    return {
        "log_loss": float(np.average(metrics.log_losses(probabilities, labels), weights=cases)),
        "brier": max(float(np.average(briers, weights=cases)), 0.0),
    }


def _baselines(in_training: np.ndarray, here: np.ndarray) -> dict[str, float]:
    """Both are the classes' shares."""
    return {
        "baseline_error_rate": float(1.0 - here[in_training.argmax()]),
        "baseline_log_loss": float(-here @ np.log(in_training)),
    }


def _wilson_interval(rate: float, evidence: Evidence, widening: float) -> tuple[float, float]:
    """For as many independent cases as the rows are worth, with Student's t (Korn and Graubard, 1998)."""
    size, t = evidence.size / widening, float(special.stdtrit(evidence.freedom, (1 + _CONFIDENCE) / 2))
    centre = (rate * size + t**2 / 2) / (size + t**2)
    radius = t * math.sqrt(rate * (1 - rate) * size + t**2 / 4) / (size + t**2)
    return centre - radius if rate else 0.0, centre + radius if rate < 1 else 1.0


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [float(part / whole) if whole else None for part, whole in zip(parts, wholes, strict=True)]
