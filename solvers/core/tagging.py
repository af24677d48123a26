"""Labels are a class for each row, or else tags: rows x tags of bools. These functions take either."""

import numpy as np


def totals(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """The weight of each class's rows."""
    return np.bincount(labels, weights, classes) if labels.ndim == 1 else weights @ labels


def differ(answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By row. One wrong tag makes a row wrong."""
    return answers != labels if labels.ndim == 1 else (answers != labels).any(axis=1)


def kinds(labels: np.ndarray) -> np.ndarray:
    """A number from 0 for each row, equal exactly where the labels are."""
    if labels.ndim == 1:
        return labels
    packed = np.ascontiguousarray(np.packbits(labels, axis=1))
    return np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)[1]


def strata(labels: np.ndarray) -> np.ndarray:
    """What a split deals evenly: each row's rarest tag, or the number of tags if it has none."""
    if labels.ndim == 1:
        return labels
    order = np.argsort(labels.sum(axis=0), kind="stable")
    return np.where(labels.any(axis=1), order[labels[:, order].argmax(axis=1)], len(order))


def cell_shares(shares: np.ndarray) -> np.ndarray:
    """From the tags' shares, those of the two classes of `HeldOut.by_cell`."""
    present = np.clip(shares.mean(), 1e-12, 1.0 - 1e-12)
    return np.array([1.0 - present, present])
