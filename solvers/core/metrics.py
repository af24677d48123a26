"""Measures of how well scores agree with labels."""

from collections.abc import Iterator

import numpy as np

BEYOND_CHANCE = 2.5  # standard errors
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # so that a log loss is finite
_COLUMNS_AT_ONCE = 16


def standard_error(row_losses: np.ndarray, shares: np.ndarray, cases: float) -> float:
    """Of the risk, as an estimate from a sample of so many cases."""
    variance = np.sum(shares * (row_losses - np.sum(shares * row_losses)) ** 2)
    return float(np.sqrt(variance / cases))


def z_score(gain: float, variance: float) -> float:
    return gain / np.sqrt(max(variance, 1e-12))


def brier(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's square distance from certainty in its true class, or in its tags."""
    if labels.ndim == 2:
        return np.square(probabilities - labels).sum(axis=1)
    of_true = probabilities[np.arange(len(labels)), labels]
    return np.einsum("ij,ij->i", probabilities, probabilities) - 2.0 * of_true + 1.0


def log_losses(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's -log of the probability that was given to its true class, or the sum over the tags."""
    if labels.ndim == 2:
        of_truth = np.where(labels, probabilities, 1.0 - probabilities)
        return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).sum(axis=1)
    return -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], _LEAST_PROBABILITY))


def ranks_among(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others lie below each score, with fractions so that the scores keep their order."""
    marks, counts = np.unique(others, return_counts=True)
    beyond = np.arctan((scores - scores.clip(marks[0], marks[-1])) / (np.ptp(marks) or 1.0))
    return np.interp(scores, marks, counts.cumsum() - counts / 2) + beyond


def ranking(scores: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> tuple[float | None, float | None]:
    """The area under the ROC curve and the average precision; equal scores form one threshold."""
    _, ranks = np.unique(-scores, return_inverse=True)
    positives, negatives = np.bincount(ranks, cases * labels), np.bincount(ranks, cases * (1 - labels))
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    if not found[-1] or not false_alarms[-1]:
        return None, None
    auc = negatives @ (found - positives / 2) / (found[-1] * false_alarms[-1])
    return float(auc), float(positives @ (found / (found + false_alarms)) / found[-1])


def ranking_influences(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For both figures of `ranking`, if it has them: the slope by each row's share of the weights."""
    _, ranks = np.unique(-scores, return_inverse=True)
    shares = weights / weights.sum()
    positives, negatives = np.bincount(ranks, shares * labels), np.bincount(ranks, shares * (1 - labels))
    found, false_alarms = positives.cumsum(), negatives.cumsum()
    # The share of the other class that a row is ranked rightly against (DeLong et al., 1988).
    of_positive = 1.0 - (false_alarms - negatives / 2) / false_alarms[-1]
    of_negative = (found - positives / 2) / found[-1]
    auc = negatives @ of_negative / false_alarms[-1]
    on_auc = np.where(
        labels, (of_positive[ranks] - auc) / found[-1], (of_negative[ranks] - auc) / false_alarms[-1]
    )
    # A row also moves the precision at every threshold below its score.
    precision, pull = found / (found + false_alarms), positives / (found + false_alarms)
    raised, lowered = (each[::-1].cumsum()[::-1] for each in (pull, pull * precision))
    own = precision - positives @ precision / found[-1]
    return np.array([on_auc, (labels * (own + raised)[ranks] - lowered[ranks]) / found[-1]])


def one_against_rest(support: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean area under the ROC curve of the classes that occur, and its slopes as in `ranking_influences`.

    `support` is rows x classes. Rows are placed among a class's own few, since to sort them all is slow.
    """
    order, total = np.argsort(labels, kind="stable"), float(cases.sum())
    present, starts = np.unique(labels[order], return_index=True)
    members, areas, influences = np.split(order, starts[1:]), [], np.zeros(len(labels))
    others, offset = cases.astype(np.float64), 0.0
    for own, column in zip(members, _columns(support, present), strict=True):
        marks, places = np.unique(column[own], return_inverse=True)
        positives = np.bincount(places, cases[own])
        found, rest = positives.sum(), total - positives.sum()
        near = np.flatnonzero(column >= marks[0])  # all others are ranked rightly
        # An even slot lies between two marks, and an odd one is a tie with a mark.
        slots = (
            np.column_stack([marks, np.nextafter(marks, np.inf)]).ravel().searchsorted(column[near], "right")
        )
        others[own] = 0.0
        negatives = np.bincount(slots, others[near], 2 * len(marks) + 1)
        others[own] = cases[own]
        # The share of the other side that a row is ranked wrongly against.
        of_positive = (negatives[::-1].cumsum()[::-1] - negatives / 2)[1::2] / rest
        of_negative = np.r_[0.0, positives.repeat(2).cumsum()] / (2 * found)
        wrong, before = positives @ of_positive / found, influences[own]
        influences[near] -= (of_negative / rest)[slots]
        influences[own] = before + (wrong - of_positive[places]) / found - wrong / rest
        offset += wrong / rest
        areas.append(1.0 - wrong)
    return float(np.mean(areas)), (influences + offset) * total / len(areas)


def _columns(matrix: np.ndarray, some: np.ndarray) -> Iterator[np.ndarray]:
    """Each is contiguous. Neighbours are read together, as they share lines of the cache."""
    for first in range(0, len(some), _COLUMNS_AT_ONCE):
        yield from np.ascontiguousarray(matrix[:, some[first : first + _COLUMNS_AT_ONCE]].T)
