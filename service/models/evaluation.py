"""How well scores agree with true labels. Every case counts once, whatever its weight."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import times_of, units_of
from riskmin.service.data.features import copies
from riskmin.service.errors import InvalidInput
from riskmin.service.models.prediction import score
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import EvaluateRequest
from riskmin.solvers.core import tagging
from riskmin.solvers.core.decisions import UNANSWERED
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut, Notice
from riskmin.solvers.core.split import Evidence, Split

CONFIDENCE = 0.95


class Novelty(NamedTuple):
    """How far some rows stand for new ones."""

    seen_rows: int | None
    is_flattering: bool = False  # the model was trained on more of them than chance explains
    widening: float = 1.0  # a factor on the variance, where other models stood in for the one in question


def evaluate(trained: TrainedModel, dataset: Dataset, request: EvaluateRequest) -> dict[str, Any]:
    rule, dataset = (
        trained.target.rule_for(request, trained.model),
        trained.preprocessor.source.named(dataset),
    )
    scores, warnings = score(trained, dataset)
    labels = trained.target.labels_in(dataset, request.label_map)
    cases = counts_in(dataset, trained.count_column)
    split, novelty = novelty_of(trained, dataset, labels, cases)
    predictions = Predictions.of(
        trained.model, HeldOut(scores, labels, cases, cases, scores[:, 0], split), rule
    )
    if request.min_probability is not None:
        predictions = predictions.of_rows(predictions.answers != UNANSWERED)
    if not (coverage := float(predictions.rows.cases.sum() / cases.sum())):
        raise InvalidInput(
            "nothing_answered", "No answer reaches min_probability, so there is none to evaluate. Lower it."
        )
    unknown, notices = trained.target.unknown_in(dataset, request.label_map)
    return summarise(trained, predictions, warnings + notices, novelty, unknown) | {"coverage": coverage}


def novelty_of(
    trained: TrainedModel, dataset: Dataset, labels: np.ndarray, cases: np.ndarray
) -> tuple[Split, Novelty]:
    """The rows have the model's groups and times, if the dataset has those columns. Or else their copies."""
    source, units, times = trained.preprocessor.source, None, None
    rows = copies.HashedRows(dataset, source)
    if isinstance(dataset, TableDataset):
        if trained.group and (column := dataset.find(trained.group)):
            units = units_of(dataset, column)
        if trained.time and (column := dataset.find(trained.time)) and column.type in ("number", "date"):
            times = times_of(dataset, column)
    if units is None and trained.count_column is None:
        units = copies.find(rows, tagging.kinds(labels), np.flatnonzero(cases))
    if trained.seen is None or trained.preprocessor.source.reshapes(dataset):
        return Split(units, times), Novelty(None)
    return Split(units, times), Novelty(*trained.seen.among(rows, labels, cases))


def summarise(
    trained: TrainedModel,
    predictions: Predictions,
    warnings: list[Notice],
    novelty: Novelty,
    unknown: np.ndarray | None = None,
) -> dict[str, Any]:
    """The fields of an Evaluation. `unknown` is rows x the tags that the model never saw."""
    scores, labels, _, cases, _, split = predictions.rows
    if unknown is not None:
        predictions = predictions._replace(
            rows=predictions.rows._replace(labels=np.hstack([labels, unknown])),
            answers=np.hstack([predictions.answers, np.zeros_like(unknown)]),
        )
    error_rate, interval = float(cases @ predictions.is_wrong / cases.sum()), None
    if novelty.is_flattering:
        message = (
            f"The model was trained on {novelty.seen_rows} of these rows, so the figures say little of new "
            "ones. Evaluate it on other rows."
        )
        warnings = [*warnings, Notice("seen_rows", message)]
    else:
        evidence = split.evidence(predictions.is_wrong, trained.target.strata(labels), cases)
        interval = _wilson_interval(error_rate, evidence, novelty.widening)
    return {
        "rows": int(cases.sum()),
        "error_rate": error_rate,
        "error_interval": interval,
        "seen_rows": novelty.seen_rows,
        "risk": trained.model.risk(scores, labels, cases.astype(np.float64)),
        **trained.target.figures(predictions),
        "warnings": [notice.shown() for notice in warnings],
    }


def _wilson_interval(rate: float, evidence: Evidence, widening: float) -> tuple[float, float]:
    """For as many independent cases as the rows are worth, with Student's t (Korn and Graubard, 1998)."""
    size, t = evidence.size / widening, float(special.stdtrit(evidence.freedom, (1 + CONFIDENCE) / 2))
    centre = (rate * size + t**2 / 2) / (size + t**2)
    radius = t * math.sqrt(rate * (1 - rate) * size + t**2 / 4) / (size + t**2)
    return centre - radius if rate else 0.0, centre + radius if rate < 1 else 1.0
