"""From a model's scores (rows x scores) to classes, probabilities and risk."""

import numpy as np
from scipy import special

from solvers import formulation, losses
from solvers.recipe import Recipe


def decide(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).view(np.int8)
    return scores.argmax(axis=1)


def probabilities(recipe: Recipe, scores: np.ndarray) -> np.ndarray | None:
    if recipe.loss != "logistic":
        return None
    if scores.shape[1] == 1:
        return special.expit(scores * _BOTH_SIGNS)
    # One-vs-rest: each class's own probability, normalised.
    return special.softmax(scores if recipe.multiclass == "softmax" else special.log_expit(scores), axis=1)


def risk(recipe: Recipe, scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean loss, summed over the binary problems if there are several."""
    parts = formulation.split(recipe, labels, max(2, scores.shape[1]))
    part_scores = (np.array(part, np.float64, order="C") for part in np.hsplit(scores, len(parts)))
    return sum(
        float(losses.evaluate(loss, codes, own)[0].mean())
        for (loss, codes), own in zip(parts, part_scores, strict=True)
    )


_BOTH_SIGNS = np.array([-1.0, 1.0])
