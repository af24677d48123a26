"""A matrix as kernels see it: rows of entries. A kernel written on these methods serves both layouts.

Positions are unsigned, because numba guards every signed index against being negative.
"""

from typing import NamedTuple

import numpy as np

from solvers.compute.jit import compiled, inlined, method
from solvers.compute.simd import LANES, load, multiply_add, prefetch, store, zeros

_FETCHED = 256  # entries; the processor's own prefetcher carries on from there


class DenseRows(NamedTuple):
    values: np.ndarray

    @method
    def positions(self, row: int) -> range:
        return range(np.uint64(self.values.shape[1]))

    @method
    def entry(self, row: int, position: int) -> tuple[int, float]:
        return position, np.float64(self.values[row, position])

    @method
    def locate(self, row: int) -> None:
        """Say that this row will soon be fetched."""

    @method
    def fetch(self, row: int) -> None:
        """Say that this row will soon be read."""
        width = self.values.shape[1]
        for position in range(0, min(width, _FETCHED), 64 // self.values.itemsize):
            prefetch(self.values, row * width + position)


class SparseRows(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @method
    def positions(self, row: int) -> range:
        return range(self.starts[row], self.starts[row + 1])

    @method
    def entry(self, row: int, position: int) -> tuple[int, float]:
        return self.columns[position], np.float64(self.values[position])

    @method
    def locate(self, row: int) -> None:
        prefetch(self.starts, row)

    @method
    def fetch(self, row: int) -> None:
        start = np.int64(self.starts[row])
        for position in range(start, min(np.int64(self.starts[row + 1]), start + _FETCHED), 8):
            prefetch(self.columns, position)
            prefetch(self.values, position)


Rows = DenseRows | SparseRows


@inlined
def look_ahead(rows: Rows, order: np.ndarray, index: int) -> int:
    """In a random order, memory is the bottleneck. Fetches the next rows, and returns one further on."""
    rows.fetch(order[min(index + 2, len(order) - 1)])
    later = order[min(index + 6, len(order) - 1)]
    rows.locate(later)
    return later


@compiled
def dot(rows: Rows, row: int, vector: np.ndarray) -> float:
    total = 0.0
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        total += value * vector[column]
    return total


@compiled
def add_row(rows: Rows, row: int, factor: float, vector: np.ndarray) -> None:
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        vector[column] += factor * value


@compiled
def multiply(rows: Rows, start: int, stop: int, coef: np.ndarray, scores: np.ndarray) -> None:
    """scores[start:stop] = X[start:stop] @ coef, for one score or a multiple of LANES."""
    count, flat = coef.shape[1], coef.reshape(-1)
    for row in range(start, stop):
        if count == 1:
            scores[row, 0] = dot(rows, row, flat)
            continue
        for first in range(0, count, LANES):
            total = zeros(coef)
            for position in rows.positions(row):
                column, value = rows.entry(row, position)
                total = multiply_add(value, load(coef, np.int64(column) * count + first), total)
            store(scores, row * count + first, total)


@compiled
def correlate(
    rows: Rows, start: int, stop: int, factors: np.ndarray, squared: bool, total: np.ndarray
) -> None:
    """total += X[start:stop].T @ factors[start:stop], likewise; or the same for the squares of X."""
    count, flat = factors.shape[1], total.reshape(-1)
    for row in range(start, stop):
        if count == 1:
            factor = factors[row, 0]
            if factor != 0.0:
                for position in rows.positions(row):
                    column, value = rows.entry(row, position)
                    flat[column] += factor * (value * value if squared else value)
            continue
        for first in range(0, count, LANES):
            lanes = load(factors, row * count + first)
            for position in rows.positions(row):
                column, value = rows.entry(row, position)
                place = np.int64(column) * count + first
                store(
                    total, place, multiply_add(value * value if squared else value, lanes, load(total, place))
                )


@compiled
def sum_squares(rows: Rows, start: int, stop: int, factors: np.ndarray, sums: np.ndarray) -> None:
    """sums[start:stop] = (X[start:stop] ** 2) @ factors"""
    for row in range(start, stop):
        total = 0.0
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            total += value * value * factors[column]
        sums[row] = total


@compiled
def gather(rows: Rows, chosen: np.ndarray, places: np.ndarray, block: np.ndarray) -> None:
    """Copy the chosen rows into a block of zeros: column j to places[j], unless that is negative."""
    for index, row in enumerate(chosen):
        look_ahead(rows, chosen, index)
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if places[column] >= 0:
                block[index, places[column]] = value


@compiled
def add_pairs(rows: Rows, factors: np.ndarray, total: np.ndarray) -> None:
    """Add each row's outer product times its factor, each pair on one side of the diagonal only."""
    for row in range(len(factors)):
        if factors[row] == 0.0:
            continue
        positions = rows.positions(row)
        for position in positions:
            column, value = rows.entry(row, position)
            line, factor = total[column], factors[row] * value
            for earlier in range(positions.start, position + np.uint64(1)):
                other, other_value = rows.entry(row, earlier)
                line[other] += factor * other_value


@compiled
def add_mirror(square: np.ndarray) -> None:
    """Off the diagonal, square += square.T"""
    for corner in range(0, len(square), 32):  # in strips, which stay in the cache
        for a in range(corner, len(square)):
            for b in range(corner, min(corner + 32, a)):
                square[a, b] = square[b, a] = square[a, b] + square[b, a]


@compiled
def add_presence(rows: Rows, chances: np.ndarray, presence: np.ndarray) -> None:
    for row in range(len(chances)):
        for position in rows.positions(row):
            presence[rows.entry(row, position)[0]] += chances[row]
