"""A matrix as kernels see it: rows of entries. A kernel written on these methods serves every layout.

Positions are unsigned, because numba guards every signed index against being negative.
"""

from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.jit import in_order, inlined, method, row_loop
from riskmin.solvers.compute.simd import LANES, lanes_of, load, multiply_add, prefetch, store, zeros

_FETCHED = 256  # entries of float64; the processor's own prefetcher carries on from there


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
        for position in range(
            0, min(width, 8 * _FETCHED // self.values.itemsize), 64 // self.values.itemsize
        ):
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


@in_order
def multiple(code: float, high: float, low: float | None) -> float:
    if low is None:
        return code * high
    return code * high + code * low


class ByteRows(NamedTuple):
    codes: Any  # `DenseRows` of bytes
    high: Any  # a value is its code times a step, which is the sum of these two
    low: Any  # or None, where `high` is the step in float32

    @method
    def positions(self, row: int) -> range:
        return self.codes.positions(row)

    @method
    def entry(self, row: int, position: int) -> tuple[int, float]:
        return position, np.float64(multiple(self.codes.values[row, position], self.high, self.low))

    @method
    def locate(self, row: int) -> None:
        pass

    @method
    def fetch(self, row: int) -> None:
        self.codes.fetch(row)


Rows = DenseRows | SparseRows | ByteRows


@inlined
def look_ahead(rows: Rows, order: np.ndarray, index: int) -> int:
    """In a random order, memory is the bottleneck. Fetches the next rows, and returns one further on."""
    rows.fetch(order[min(index + 8, len(order) - 1)])
    later = order[min(index + 14, len(order) - 1)]
    rows.locate(later)
    return later


@inlined
def dot(rows: Rows, row: int, vector: np.ndarray) -> float:
    """In the vector's type."""
    total = vector.dtype.type(0.0)
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        total += vector.dtype.type(value) * vector[column]
    return total


@inlined
def add_row(rows: Rows, row: int, factor: float, vector: np.ndarray) -> None:
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        vector[column] += vector.dtype.type(factor) * vector.dtype.type(value)


@inlined
def dot_by_lanes(rows: Rows, row: int, coef: np.ndarray, scores: np.ndarray) -> None:
    """scores = X[row] @ coef, for whole lanes of scores. Several sums at a time keep the processor busy."""
    count, lanes, positions = coef.shape[1], lanes_of(coef), rows.positions(row)
    for first in range(0, count - lanes, 2 * lanes):
        low = high = zeros(coef)
        for position in positions:
            column, value = rows.entry(row, position)
            place = np.int64(column) * count + first
            low = multiply_add(value, load(coef, place), low)
            high = multiply_add(value, load(coef, place + lanes), high)
        store(scores, first, low)
        store(scores, first + lanes, high)
    if count & lanes:  # the last are alone, so their entries take turns between the sums
        next_sum = second = third = fourth = zeros(coef)
        for position in positions:
            column, value = rows.entry(row, position)
            grown = multiply_add(value, load(coef, np.int64(column) * count + count - lanes), next_sum)
            next_sum, second, third, fourth = second, third, fourth, grown
        store(
            scores,
            count - lanes,
            multiply_add(1.0, multiply_add(1.0, next_sum, second), multiply_add(1.0, third, fourth)),
        )


@inlined
def add_row_by_lanes(
    rows: Rows, row: int, factors: np.ndarray, total: np.ndarray, squared: bool = False
) -> None:
    """total += outer(X[row], factors), likewise."""
    count, lanes = total.shape[1], lanes_of(total)
    for first in range(0, count, 2 * lanes):
        has_high = first + lanes < count
        low, high = load(factors, first), load(factors, first + lanes * has_high)
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            place, value = np.int64(column) * count + first, value * value if squared else value
            store(total, place, multiply_add(value, low, load(total, place)))
            if has_high:
                store(total, place + lanes, multiply_add(value, high, load(total, place + lanes)))


@inlined
def dot_by_lines(rows: Rows, row: int, coef: np.ndarray, scores: np.ndarray) -> None:
    """`dot_by_lanes` for very many scores: it reads each line of `coef` whole, while it fetches the next."""
    count, positions = coef.shape[1], rows.positions(row)
    for first in range(0, count, LANES):
        store(scores, first, zeros(coef))
    for position in positions:
        column, value = rows.entry(row, position)
        following: Any = min(position + np.uint64(1), positions.stop - np.uint64(1))
        place, ahead = np.int64(column) * count, np.int64(rows.entry(row, following)[0]) * count
        for first in range(0, count, LANES):
            prefetch(coef, ahead + first)
            store(scores, first, multiply_add(value, load(coef, place + first), load(scores, first)))


@inlined
def add_row_by_lines(rows: Rows, row: int, factors: np.ndarray, total: np.ndarray) -> None:
    """`add_row_by_lanes`, likewise."""
    count = total.shape[1]
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        for first in range(0, count, LANES):
            place = np.int64(column) * count + first
            store(total, place, multiply_add(value, load(factors, first), load(total, place)))


@row_loop
def multiply(rows: Rows, start: int, coef: np.ndarray, scores: np.ndarray) -> None:
    """scores = X[start : start + len(scores)] @ coef, for one score or whole lanes, in coef's type."""
    flat = coef.reshape(-1)
    for index in range(len(scores)):
        if coef.shape[1] == 1:
            scores[index, 0] = dot(rows, start + index, flat)
        else:
            dot_by_lanes(rows, start + index, coef, scores[index])


@row_loop
def rmatvec(rows: Rows, start: int, factors: np.ndarray, squared: bool, total: np.ndarray) -> None:
    """total += X[start : start + len(factors)].T @ factors, likewise; or the same for the squares of X."""
    flat = total.reshape(-1)
    for index in range(len(factors)):
        row, factor = start + index, factors[index, 0]
        if factors.shape[1] > 1:
            add_row_by_lanes(rows, row, factors[index], total, squared)
        elif factor != 0.0:
            for position in rows.positions(row):
                column, value = rows.entry(row, position)
                entry = flat.dtype.type(value)
                flat[column] += factor * (entry * entry if squared else entry)


@row_loop
def sum_squares(rows: Rows, start: int, stop: int, factors: np.ndarray, sums: np.ndarray) -> None:
    """sums[start:stop] = (X[start:stop] ** 2) @ factors"""
    for row in range(start, stop):
        total = 0.0
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            total += value * value * factors[column]
        sums[row] = total


@row_loop
def gather(rows: Rows, chosen: np.ndarray, places: np.ndarray, block: np.ndarray) -> None:
    """Copy the chosen rows into a block of zeros: column j to places[j], unless that is negative."""
    for index, row in enumerate(chosen):
        look_ahead(rows, chosen, index)
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if places[column] >= 0:
                block[index, places[column]] = value


@row_loop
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


@row_loop
def add_mirror(square: np.ndarray) -> None:
    """Off the diagonal, square += square.T"""
    for corner in range(0, len(square), 32):  # in strips, which stay in the cache
        for a in range(corner, len(square)):
            for b in range(corner, min(corner + 32, a)):
                square[a, b] = square[b, a] = square[a, b] + square[b, a]


@row_loop
def add_presence(rows: Rows, probabilities: np.ndarray, presence: np.ndarray) -> None:
    for row in range(len(probabilities)):
        for position in rows.positions(row):
            presence[rows.entry(row, position)[0]] += probabilities[row]
