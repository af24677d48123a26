"""From rows to scores, labels and probabilities."""

from typing import Any

import numpy as np

from service.data.dataset import Dataset
from service.errors import InvalidInput
from service.models.trained import TrainedModel
from solvers import scoring
from solvers.results import Notice


def score(model: TrainedModel, rows: Dataset | list[Any]) -> tuple[np.ndarray, list[Notice]]:
    encoder = model.encoder
    features, warnings = encoder.encode_instances(rows) if isinstance(rows, list) else encoder.encode(rows)
    with np.errstate(over="ignore", invalid="ignore"):
        scores = model.scorer.scores(features)
    if not np.isfinite(scores).all():
        row = int(np.isfinite(scores).all(axis=1).argmin())
        place = f"instances[{row}]" if isinstance(rows, list) else rows.place(row)
        raise InvalidInput("not_a_number", f"{place}: the values are so large that the score overflows.")
    return scores, warnings


def decide(model: TrainedModel, scores: np.ndarray, threshold: float | None) -> np.ndarray:
    if threshold is None:
        return scoring.decide(model.recipe, scores)
    if len(model.classes) > 2:
        raise InvalidInput(
            "bad_threshold", f"threshold is for two classes; the model has {len(model.classes)}."
        )
    probabilities = scoring.probabilities(model.recipe, scores)
    if probabilities is not None and not 0 <= threshold <= 1:
        raise InvalidInput("bad_threshold", "threshold is a probability for this model: give 0 to 1.")
    return ((scores if probabilities is None else probabilities)[:, -1] > threshold).view(np.int8)


def predict(model: TrainedModel, rows: Dataset | list[Any], threshold: float | None) -> dict[str, Any]:
    """The fields of a Prediction, with the tables of numbers left as C-ordered arrays."""
    scores, warnings = score(model, rows)
    probabilities = scoring.probabilities(model.recipe, scores)
    classes = model.classes
    return {
        "classes": classes,
        "predictions": [classes[code] for code in decide(model, scores, threshold).tolist()],
        "scores": np.ascontiguousarray(scores),
        "probabilities": None if probabilities is None else np.ascontiguousarray(probabilities),
        "warnings": [notice._asdict() for notice in warnings],
    }
