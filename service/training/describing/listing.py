"""From the predictions behind `Model.validation` to a list of the file's rows."""

from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.models.held_out import HeldOutRows
from riskmin.service.models.trained import TrainedModel
from riskmin.service.targets.target import spelled
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.core import tagging
from riskmin.solvers.core.predictions import Predictions


def held_out_rows(plan: Plan, trained: TrainedModel, held: Predictions) -> HeldOutRows:
    both = np.concatenate([held.rows.labels, held.answers])
    _, firsts, codes = np.unique(tagging.kinds(both), return_index=True, return_inverse=True)
    labels, answers = np.split(codes, 2)
    entries, rows, cases = _in_file(plan, held)

    # A row that counts cases is judged in several folds. It is listed once for each answer that it got.
    _, leading, listed = np.unique(rows * len(firsts) + answers[entries], True, True)
    totals, rows = np.bincount(listed, cases), rows[leading]
    figures = {
        name: np.bincount(listed, cases * each[entries]) / totals
        for name, each in _figures(held, trained.model.in_pairs, len(trained.classes)).items()
    }
    dataset = plan.held_dataset[0] if plan.held_dataset else plan.dataset
    columns: dict[str, Any] = {} if dataset.lines is None else {"line": _narrow(dataset.lines[rows])}
    columns["row"] = _narrow(rows)
    if not isinstance(dataset, TableDataset) and dataset.files is not None:
        columns["file"] = pa.array(dataset.files[rows].tolist(), pa.large_string())
    columns["label"], columns["prediction"] = (_narrow(each[entries[leading]]) for each in (labels, answers))
    columns |= figures | {"cases": _narrow(totals)}

    target, distinct = trained.target, both[firsts]
    spellings = {
        "json": pa.array(map(orjson.dumps, target.shown(distinct)), pa.large_binary()),
        "cell": target.cells(distinct, pa.array(map(spelled, target.classes))).cast(pa.large_string()),
    }
    worst = np.argsort(figures["margin" if held.probabilities is None else "probability"], kind="stable")
    return HeldOutRows(pa.table(columns), pa.table(spellings), pa.table({"worst": _narrow(worst)}))


def _in_file(plan: Plan, held: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places in `held`, each with a row of the dataset and its cases. Merged copies share one place."""
    split, originals = held.rows.split, plan.found.originals
    assert split.places is not None
    if split.copies is None or originals is None:
        return np.arange(len(split.places)), split.places, held.rows.cases
    entries = np.full(len(originals), -1)
    entries[split.places] = np.arange(len(split.places))
    entries = entries[plan.examples.stand_ins(originals)]
    rows = np.flatnonzero(entries >= 0)
    return entries[rows], rows, np.ones(len(rows))


def _figures(held: Predictions, in_pairs: bool, classes: int) -> dict[str, np.ndarray]:
    if (probabilities := held.probabilities) is None:
        return {"margin": _margins(held.rows.scores, held.rows.labels, in_pairs, classes)}

    def of(labels: np.ndarray) -> np.ndarray:
        if labels.ndim == 2:
            return np.where(labels, probabilities, 1.0 - probabilities).prod(axis=1)
        return probabilities[np.arange(len(labels)), labels]

    return {"probability": of(held.rows.labels), "prediction_probability": of(held.answers)}


def _margins(scores: np.ndarray, labels: np.ndarray, in_pairs: bool, classes: int) -> np.ndarray:
    """Below 0, the scores speak against the label. Its worst tag counts, or its worst pair of classes."""
    if labels.ndim == 2:
        return np.where(labels, scores, -scores).min(axis=1)
    if in_pairs or classes == 2:
        is_first, is_second = (each == labels[:, None] for each in np.triu_indices(classes, 1))
        return np.where(is_first, -scores, scores).min(axis=1, where=is_first | is_second, initial=np.inf)
    is_own = np.arange(classes) == labels[:, None]
    return scores[is_own] - scores.max(axis=1, where=~is_own, initial=-np.inf)


def _narrow(whole_numbers: np.ndarray) -> np.ndarray:
    return whole_numbers.astype(np.min_scalar_type(int(whole_numbers.max())))
