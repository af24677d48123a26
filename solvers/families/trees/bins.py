"""Every value as one byte. A tree's split is then a set of bins, for numbers and categories alike."""

from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.compute.jit import compiled
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Matrix
from solvers.matrix.rows import Rows

MISSING = 255  # the bin of NaN, and of a category that is unknown or too rare for a bin of its own


class Bins(NamedTuple):
    """For the columns that are not constant."""

    places: np.ndarray  # by feature: its place among those, or -1
    categorical: np.ndarray
    starts: np.ndarray  # of each one's `edges`
    edges: np.ndarray  # ascending: the values between a number's bins, or the levels that have a bin


def learn(features: Matrix, present: np.ndarray) -> Bins:
    """From the rows that are `present`."""
    categorical = np.zeros(features.width, bool)
    categorical[list(features.categories)] = True
    stored = np.flatnonzero(features.densities)
    columns, count = features.columns(stored).values, int(present.sum())

    def edges_of(index: int) -> np.ndarray:
        if isinstance(columns, np.ndarray):
            values = columns[index][present]
        else:
            own = slice(*columns.indptr[index : index + 2])
            values = columns.data[own][present[columns.indices[own]]]
        zeros = count - len(values)
        distinct, counts = np.unique(np.append(values, [0.0][:zeros]), return_counts=True)
        counts[distinct == 0] += max(zeros - 1, 0)
        if len(distinct) == 1:
            return distinct[:0]
        known = ~np.isnan(distinct)
        return (_levels if categorical[stored[index]] else _cuts)(distinct[known], counts[known])

    edges = threads.each(edges_of, range(len(stored)))
    used = stored[[len(each) > 0 for each in edges]]
    places = np.full(features.width, -1, np.int32)
    places[used] = np.arange(len(used))
    starts = np.cumsum([0, *(len(each) for each in edges if len(each))])
    return Bins(places, categorical[used], starts, np.concatenate([np.zeros(0), *edges]))


def _levels(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:MISSING]])


def _cuts(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Midway between values, at quantiles if there are too many. A common value takes one bin's share."""
    if len(distinct) == 1:  # only whether it is missing tells rows apart
        return distinct
    below = np.arange(len(distinct) - 1)
    if len(distinct) > MISSING:
        totals = np.minimum(counts, counts.sum() / MISSING).cumsum()
        below = np.unique(
            np.minimum(np.searchsorted(totals, totals[-1] * np.arange(1, MISSING) / MISSING), below[-1])
        )
    middles = distinct[below] / 2 + distinct[below + 1] / 2
    return np.where(middles < distinct[below + 1], middles, distinct[below])


def binned(bins: Bins, features: Features) -> np.ndarray:
    """Rows x the columns that are not constant."""
    matrix, codes = Matrix(features), np.empty((features.shape[0], len(bins.categorical)), np.uint8)
    rows = matrix.rows
    threads.each(
        lambda block: _fill(bins, rows, block.start, codes[block]),
        threads.split(matrix.height, 8 * matrix.entries),
    )
    return codes


@compiled
def _fill(bins: Bins, rows: Rows, start: int, codes: np.ndarray) -> None:
    places, categorical, starts, edges = bins

    def find(place: int, value: float) -> int:
        first, low, size = starts[place], starts[place], starts[place + 1] - starts[place]
        while size > 1:
            low += (size // 2) * (edges[low + size // 2 - 1] < value)
            size -= size // 2
        if categorical[place]:
            return low - first if edges[low] == value else MISSING
        return MISSING if np.isnan(value) else low - first + (edges[low] < value)

    of_zero = np.empty(codes.shape[1], np.uint8)
    for place in range(len(of_zero)):
        of_zero[place] = find(place, 0.0)
    for index in range(len(codes)):
        for place in range(len(of_zero)):
            codes[index, place] = of_zero[place]
        for position in rows.positions(start + index):
            column, value = rows.entry(start + index, position)
            if value != 0.0 and places[column] >= 0:
                codes[index, places[column]] = find(places[column], value)
