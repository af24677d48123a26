"""From a model's scores (rows x scores) to classes, probabilities and risk."""

import math

import numpy as np
from scipy import special

from solvers.convex import formulation
from solvers.core.settings import Recipe
from solvers.objective import losses


def decide(recipe: Recipe, scores: np.ndarray) -> np.ndarray:
    """Ties go to the first class."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).view(np.int8)
    if recipe.multiclass != "ovo":
        return scores.argmax(axis=1)
    classes = _classes(recipe, scores)
    winners = (
        np.where(scores > 0, *np.triu_indices(classes, 1)[::-1]) + classes * np.arange(len(scores))[:, None]
    )
    return np.bincount(winners.ravel(), minlength=classes * len(scores)).reshape(-1, classes).argmax(axis=1)


def probabilities(recipe: Recipe, scores: np.ndarray) -> np.ndarray | None:
    binary = scores.shape[1] == 1
    if recipe.model == "forest":  # a lone score is the difference of two probabilities
        return (1.0 + scores * _BOTH_SIGNS) / 2 if binary else scores
    if recipe.loss != "logistic" or (recipe.multiclass == "ovo" and not binary):
        return None
    if binary:
        return special.expit(scores * _BOTH_SIGNS)
    # One-vs-rest: each class's own probability, normalised.
    return special.softmax(scores if recipe.multiclass == "softmax" else special.log_expit(scores), axis=1)


def risk(recipe: Recipe, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean loss, summed over the binary problems if there are several. For a forest, Brier's score."""
    weights = np.ones(len(labels)) if weights is None else weights
    if recipe.model == "forest":
        return float(np.average(brier(np.asarray(probabilities(recipe, scores)), labels), weights=weights))
    parts, total = formulation.split(recipe, _classes(recipe, scores)), 0.0
    for part, own_scores in zip(parts, np.hsplit(scores, len(parts)), strict=True):
        if (own := part.weights(labels, weights)).any():
            values, _ = losses.evaluate(
                part.loss, part.codes(labels), np.array(own_scores, np.float64, order="C")
            )
            total += float(np.average(values, weights=own))
    return total


def standard_error(row_losses: np.ndarray, shares: np.ndarray) -> float:
    """Of the risk, as an estimate from a sample of rows."""
    variance = np.sum(shares * (row_losses - np.sum(shares * row_losses)) ** 2)
    return float(np.sqrt(variance / np.count_nonzero(shares)))


def brier(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's square distance from certainty in its true class."""
    return np.einsum("ij,ij->i", chances, chances) - 2.0 * chances[np.arange(len(labels)), labels] + 1.0


def _classes(recipe: Recipe, scores: np.ndarray) -> int:
    count = scores.shape[1]
    return (1 + math.isqrt(1 + 8 * count)) // 2 if recipe.multiclass == "ovo" else max(2, count)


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
