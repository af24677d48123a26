"""From rows to scores, labels and probabilities."""

from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.errors import InvalidInput
from service.models.linear import LinearModel
from solvers import scoring
from solvers.results import Notice


def score(model: LinearModel, rows: Dataset | list[Any]) -> tuple[np.ndarray, list[Notice]]:
    encoder = model.encoder
    features, warnings = encoder.encode_instances(rows) if isinstance(rows, list) else encoder.encode(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        scores = model.scores(features)
    if not np.isfinite(scores).all():
        row = int(np.isfinite(scores).all(axis=1).argmin())
        place = f"instances[{row}]" if isinstance(rows, list) else rows.place(row)
        raise InvalidInput("not_a_number", f"{place}: the values are so large that the score overflows.")
    return scores, warnings


def predict(model: LinearModel, rows: Dataset | list[Any]) -> dict[str, Any]:
    """The fields of a Prediction, with the tables of numbers left as C-ordered arrays."""
    scores, warnings = score(model, rows)
    probabilities = scoring.probabilities(model.recipe, scores)
    classes = model.classes
    return {
        "classes": classes,
        "predictions": [classes[code] for code in scoring.decide(scores).tolist()],
        "scores": np.ascontiguousarray(scores),
        "probabilities": None if probabilities is None else np.ascontiguousarray(probabilities),
        "warnings": [notice._asdict() for notice in warnings],
    }
