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


def risk(recipe: Recipe, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean loss, summed over the binary problems if there are several."""
    parts = formulation.split(recipe, labels, max(2, scores.shape[1]))
    part_scores = (np.array(part, np.float64, order="C") for part in np.hsplit(scores, len(parts)))
    return sum(
        float(np.average(losses.evaluate(loss, codes, own)[0], weights=weights))
        for (loss, codes), own in zip(parts, part_scores, strict=True)
    )


def ranking(scores: np.ndarray, labels: np.ndarray) -> tuple[float | None, float | None]:
    """The area under the ROC curve and the average precision; equal scores form one threshold."""
    _, ranks = np.unique(-scores, return_inverse=True)
    positives, negatives = np.bincount(ranks, labels), np.bincount(ranks, 1 - labels)
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    if not found[-1] or not false_alarms[-1]:
        return None, None
    auc = negatives @ (found - positives / 2) / (found[-1] * false_alarms[-1])
    return float(auc), float(positives @ (found / (found + false_alarms)) / found[-1])


_BOTH_SIGNS = np.array([-1.0, 1.0])
