"""Why a model gave a row its score."""

from typing import Any

import numpy as np

from service.models import abilities
from service.models.inspection import largest
from service.models.trained import TrainedModel
from solvers.matrix.arrays import Features, sparse_rows


def explain(
    trained: TrainedModel, features: Features, scores: np.ndarray, count: int
) -> list[dict[str, Any]]:
    """The largest contributions to each row's highest score."""
    highest, explanations = scores.argmax(axis=1), []
    baselines, contributions = abilities.explainer(trained).explain(features, highest)
    rows = sparse_rows(contributions, np.float64)
    for row, (score, baseline) in enumerate(zip(highest.tolist(), baselines.tolist(), strict=True)):
        own = slice(*rows.indptr[row : row + 2])
        shown = largest(np.abs(rows.data[own]), count)
        terms, described = rows.data[own][shown], trained.encoder.describe(rows.indices[own][shown])
        explanations.append(
            {
                "class": trained.classes[score - scores.shape[1]],
                "baseline": baseline,
                "contributions": [
                    {"column": column, "level": level, "contribution": term}
                    for (column, level), term in zip(described, terms.tolist(), strict=True)
                ],
                "remainder": float(scores[row, score] - baseline - terms.sum()),
            }
        )
    return explanations
