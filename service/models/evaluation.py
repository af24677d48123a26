"""How well scores agree with true labels. Every case counts once, whatever its weight."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from riskmin.service.data.cells.levels import Label, Levels
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import counts_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.units import times_of, units_of
from riskmin.service.data.features import copies
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.models.intervals import Sample, area_of
from riskmin.service.models.prediction import score
from riskmin.service.models.subgroups import subgroups
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.evaluation import MOST_GROUP_CLASSES, EvaluateRequest
from riskmin.service.targets.target import Target
from riskmin.solvers.core import tagging
from riskmin.solvers.core.decisions import UNANSWERED, Rule
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut, Notice
from riskmin.solvers.core.split import Split


class Novelty(NamedTuple):
    """How far some rows stand for new ones."""

    seen_rows: int | None
    is_flattering: bool = False  # the model was trained on more of them than chance explains
    widening: float = 1.0  # a factor on the variance, where other models stood in for the one in question


def evaluate(trained: TrainedModel, dataset: Dataset, request: EvaluateRequest) -> dict[str, Any]:
    rule, source = trained.target.rule_for(request, trained.model), trained.preprocessor.source
    dataset, unlabelled = labelled(trained, source.named(dataset), trained.count_column)
    scores, warnings = score(trained, dataset)
    labels = trained.target.labels_in(dataset, request.label_map)
    cases = counts_in(dataset, trained.count_column)
    groups = None if request.by is None else subgroups(dataset, request.by, trained.target, labels, cases)
    split, novelty = novelty_of(trained, dataset, labels, cases)
    rows = HeldOut(scores, labels, cases, cases, scores[:, 0], split)
    predictions, notices = predictions_of(trained, dataset, rows, rule, request.label_map)
    summary = summarise(trained, predictions, warnings + notices, novelty) | {"unlabelled_rows": unlabelled}
    summary |= _of_sets(trained, rule, predictions)
    if groups is not None:
        parts = ((value, predictions.of_rows(rows)) for value, rows in groups)
        summary["groups"] = [
            {"value": value} | _group(trained, own, novelty) | _of_sets(trained, rule, own)
            for value, own in parts
        ]
    return summary


def unknown_labels(trained: TrainedModel, dataset: Dataset) -> list[dict[str, Label | None]]:
    dataset, _ = labelled(trained, trained.preprocessor.source.named(dataset), None)
    known = Levels(trained.target.classes)
    return [
        {"label": label, "likely": None if (code := known.meant(label)) is None else known.values[code]}
        for label in trained.target.unmatched_in(dataset)
    ]


def labelled(trained: TrainedModel, dataset: Dataset, count_column: str | None) -> tuple[Dataset, int]:
    """Without the rows that lack a label, and how many cases those are. A matrix keeps them, as no cases."""
    if not isinstance(dataset, TableDataset):
        return dataset, int((~dataset.labelled).sum())
    if trained.target.column is None or not dataset.find(trained.target.column):
        return dataset, 0  # `labels_in` will refuse it
    if (has_label := trained.target.labelled(dataset)).all():
        return dataset, 0
    if not has_label.any():
        message = f"No row has a label in {show(trained.target.column)}. Give rows whose outcome is known."
        raise InvalidInput("missing_label", message)
    return dataset.of_rows(np.flatnonzero(has_label)), int(counts_in(dataset, count_column) @ ~has_label)


def predictions_of(
    trained: TrainedModel, dataset: Dataset, rows: HeldOut, rule: Rule, label_map: Mapping[str, Label] | None
) -> tuple[Predictions, list[Notice]]:
    own = Predictions.of(trained.model, rows, rule)
    unknown, notices = trained.target.unknown_in(dataset, label_map)
    if unknown is not None:  # tags that the model never saw
        own = own._replace(
            rows=rows._replace(labels=np.hstack([rows.labels, unknown])),
            answers=np.hstack([own.answers, np.zeros_like(unknown)]),
        )
    return own, notices


def _of_sets(trained: TrainedModel, rule: Rule, predictions: Predictions) -> dict[str, float]:
    scores, labels, _, cases, _, _ = predictions.rows
    if rule.least_in_set is None or not cases.any():
        return {}
    members = rule.sets(trained.model, scores)
    by_row = {"set_coverage": members[np.arange(len(labels)), labels], "set_size": members.sum(axis=1)}
    return {name: float(np.average(each, weights=cases)) for name, each in by_row.items()}


def novelty_of(
    trained: TrainedModel, dataset: Dataset, labels: np.ndarray, cases: np.ndarray
) -> tuple[Split, Novelty]:
    rows = copies.HashedRows(dataset, trained.preprocessor.source)
    split = split_of(trained, dataset, rows, labels, cases)
    if trained.seen is None or trained.preprocessor.source.reshapes(dataset):
        return split, Novelty(None)
    return split, Novelty(*trained.seen.among(rows, labels, cases))


def split_of(
    trained: TrainedModel, dataset: Dataset, rows: copies.HashedRows, labels: np.ndarray, cases: np.ndarray
) -> Split:
    """The rows have the model's groups and times, if the dataset has those columns. Or else their copies."""
    units = times = None
    if isinstance(dataset, TableDataset):
        if trained.group and (column := dataset.find(trained.group)):
            units = units_of(dataset, column)
        if trained.time and (column := dataset.find(trained.time)) and column.type in ("number", "date"):
            times = times_of(dataset, column)
    if units is None and trained.count_column is None:
        units = copies.find(rows, tagging.kinds(labels), np.flatnonzero(cases))
    return Split(units, times)


def summarise(
    trained: TrainedModel, predictions: Predictions, warnings: list[Notice], novelty: Novelty
) -> dict[str, Any]:
    """The fields of an Evaluation."""
    answered, coverage = answered_of(predictions)
    if not coverage:
        raise InvalidInput(
            "nothing_answered",
            "The model answers none of these rows, so there is nothing to evaluate. Give it more rows, or "
            "lower min_probability if you set it.",
        )
    if novelty.is_flattering:
        message = (
            f"The model was trained on {novelty.seen_rows} of these rows, so the figures say little of new "
            "ones. Evaluate it on other rows."
        )
        warnings = [*warnings, Notice("seen_rows", message)]
    return _figures(trained, answered, novelty, with_lists=True) | {
        "seen_rows": novelty.seen_rows,
        "coverage": coverage,
        "warnings": [notice.shown() for notice in warnings],
    }


def _group(trained: TrainedModel, predictions: Predictions, novelty: Novelty) -> dict[str, Any]:
    answered, coverage = answered_of(predictions)
    if not coverage:
        undefined = dict.fromkeys(("error_rate", "error_interval", "risk", "auc", "average_precision"))
        return {"rows": 0, "coverage": 0.0, "confusion": [], "precision": [], "recall": [], **undefined}
    figures = _figures(trained, answered, novelty, len(trained.target.classes) <= MOST_GROUP_CLASSES)
    if len(confusion := np.array(figures["confusion"])) == 2:
        as_positive, other = confusion[:, answered.positive], 1 - answered.positive
        figures["positive_rate"] = float(as_positive.sum() / confusion.sum())
        if negatives := confusion[other].sum():
            figures["false_positive_rate"] = float(as_positive[other] / negatives)
    return figures | {"coverage": coverage}


def answered_of(predictions: Predictions) -> tuple[Predictions, float]:
    """The rows that have cases and an answer, and their share of all cases."""
    cases, answers = predictions.rows.cases, predictions.answers
    counts = (cases > 0) & (answers != UNANSWERED if answers.ndim == 1 else True)
    return predictions if counts.all() else predictions.of_rows(counts), float(cases @ counts / cases.sum())


def _figures(
    trained: TrainedModel, predictions: Predictions, novelty: Novelty, with_lists: bool
) -> dict[str, Any]:
    scores, labels, _, cases, _, _ = predictions.rows
    known = labels if labels.ndim == 1 else labels[:, : len(trained.target.classes)]
    risk = trained.model.risk(scores, np.ascontiguousarray(known), cases.astype(np.float64))
    return figures_of(trained.target, trained.model.in_pairs, predictions, novelty, with_lists) | {
        "risk": risk
    }


def figures_of(
    target: Target, in_pairs: bool, predictions: Predictions, novelty: Novelty, with_lists: bool = True
) -> dict[str, Any]:
    """Those that need no model."""
    labels, cases = predictions.rows.labels, predictions.rows.cases
    if labels.ndim == 2:
        labels = labels[:, : len(target.classes)]
    error_rate = float(cases @ predictions.is_wrong / cases.sum())
    area = area_of(predictions, in_pairs)
    figures = {
        "rows": int(cases.sum()),
        "error_rate": error_rate,
        "error_interval": None,
        "auc": area and area.value,
        **target.figures(predictions, with_lists),
    }
    if novelty.is_flattering:
        return figures
    sample = Sample(predictions, target.strata(labels), novelty.widening)
    return figures | {
        "error_interval": sample.error_interval(error_rate),
        "log_loss_interval": sample.log_loss_interval(),
        "auc_interval": area and sample.auc_interval(area),
    }
