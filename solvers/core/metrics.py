"""Measures of how well scores agree with labels."""

import numpy as np


def standard_error(row_losses: np.ndarray, shares: np.ndarray) -> float:
    """Of the risk, as an estimate from a sample of rows."""
    variance = np.sum(shares * (row_losses - np.sum(shares * row_losses)) ** 2)
    return float(np.sqrt(variance / np.count_nonzero(shares)))


def brier(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's square distance from certainty in its true class."""
    return np.einsum("ij,ij->i", chances, chances) - 2.0 * chances[np.arange(len(labels)), labels] + 1.0


def ranking(scores: np.ndarray, labels: np.ndarray) -> tuple[float | None, float | None]:
    """The area under the ROC curve and the average precision; equal scores form one threshold."""
    _, ranks = np.unique(-scores, return_inverse=True)
    positives, negatives = np.bincount(ranks, labels), np.bincount(ranks, 1 - labels)
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    if not found[-1] or not false_alarms[-1]:
        return None, None
    auc = negatives @ (found - positives / 2) / (found[-1] * false_alarms[-1])
    return float(auc), float(positives @ (found / (found + false_alarms)) / found[-1])
