"""Why a linear model gave a row its score."""

from typing import Any

import numpy as np

from service.errors import InvalidInput
from service.models.inspection import largest
from service.models.trained import TrainedModel
from solvers.core.model import Linear
from solvers.matrix.arrays import Features, sparse_rows


def explainable(model: TrainedModel) -> Linear:
    if not isinstance(model.scorer, Linear):
        raise InvalidInput(
            "not_linear", f"explain is for linear models, and this one is {model.recipe.model}."
        )
    if model.recipe.multiclass == "ovo" and len(model.classes) > 2:
        raise InvalidInput(
            "not_linear", "explain needs one score a class, and this model has one a pair (ovo)."
        )
    return model.scorer


def explain(model: TrainedModel, features: Features, scores: np.ndarray, count: int) -> list[dict[str, Any]]:
    """Of each row's highest score. A contribution is a scaled feature times its weight."""
    linear, rows, explanations = explainable(model), sparse_rows(features, np.float64), []
    for row, score in enumerate(scores.argmax(axis=1).tolist()):
        own = slice(*rows.indptr[row : row + 2])
        parts = rows.data[own] * linear.coef[rows.indices[own], score]
        shown = largest(np.abs(parts), count)
        described, baseline = model.encoder.describe(rows.indices[own][shown]), float(linear.intercept[score])
        explanations.append(
            {
                "class": model.classes[score - scores.shape[1]],
                "baseline": baseline,
                "contributions": [
                    {"column": column, "level": level, "contribution": part}
                    for (column, level), part in zip(described, parts[shown].tolist(), strict=True)
                ],
                "remainder": float(scores[row, score] - baseline - parts[shown].sum()),
            }
        )
    return explanations
