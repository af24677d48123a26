"""A case is one independent observation. A row is one case, unless the spec says that weights count cases."""

import numpy as np


def of_rows(weights: np.ndarray, counts: np.ndarray | None) -> np.ndarray:
    """How many cases each row has."""
    return (weights > 0) * (1 if counts is None else counts)


def copies(cases: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row once for each of its cases, and the cases that each such copy stands for.

    That is 1, unless there would be over `most` copies. Then a row's cases are divided among fewer.
    """
    if cases.max() == 1:
        rows = np.flatnonzero(cases)
        return rows, cases[rows]
    numbers = np.minimum(np.ceil(cases * (most / cases.sum())).astype(np.int64), cases)
    rows = np.repeat(np.arange(len(cases)), numbers)
    each, left_over = np.divmod(cases[rows], numbers[rows])
    place_in_row = np.arange(len(rows)) - (numbers.cumsum() - numbers)[rows]
    return rows, each + (place_in_row < left_over)


def some_rows(weights: np.ndarray, most: int) -> np.ndarray:
    """Up to so many rows with a weight above 0, drawn at random and then sorted."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:most])


def sample(cases: np.ndarray, most: int) -> np.ndarray:
    """The rows of up to so many cases, drawn at random and in random order. A row may come several times."""
    ends = cases.cumsum()
    drawn = np.random.default_rng(0).choice(ends[-1], min(most, ends[-1]), replace=False)
    return np.flatnonzero(cases)[drawn] if cases.max() == 1 else np.searchsorted(ends, drawn, side="right")


def weighted_sample(weights: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to so many rows, and new weights with which they stand for all. No heavy row is missed."""
    rows = np.flatnonzero(weights)
    if len(rows) <= most:
        return rows, weights[rows]
    ends = weights[rows := np.random.default_rng(0).permutation(rows)].cumsum()
    return np.unique(rows[ends.searchsorted((np.arange(most) + 0.5) / most * ends[-1])], return_counts=True)
