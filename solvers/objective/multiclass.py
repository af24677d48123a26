"""How scores stand for classes: one score for two classes, and else one for each class or pair of classes."""

import numpy as np


def score_count(classes: int, in_pairs: bool) -> int:
    return classes * (classes - 1) // 2 if in_pairs or classes == 2 else classes


def decide(scores: np.ndarray, classes: int, in_pairs: bool) -> np.ndarray:
    """The class with the highest score, or the one that wins most pairs. Ties go to the first class."""
    if classes == 2:
        return (scores[:, 0] > 0).view(np.int8)
    return by_class(scores, classes, in_pairs).argmax(axis=1)


def by_class(scores: np.ndarray, classes: int, in_pairs: bool) -> np.ndarray:
    """Rows x classes: each class's score, or the number of pairs that it wins."""
    if classes == 2:
        return scores * [-1.0, 1.0]
    if not in_pairs:
        return scores
    firsts, seconds = np.triu_indices(classes, 1)
    winners = np.where(scores > 0, seconds, firsts) + classes * np.arange(len(scores))[:, None]
    return np.bincount(winners.ravel(), minlength=classes * len(scores)).reshape(-1, classes)
