"""A matrix as kernels see it: rows of entries. A kernel written on these methods serves both layouts.

Positions are unsigned, because numba guards every signed index against being negative.
"""

from typing import NamedTuple

import numpy as np

from solvers.jit import kernel, method


class DenseRows(NamedTuple):
    values: np.ndarray

    @method
    def positions(self, row: int) -> range:
        return range(np.uint64(self.values.shape[1]))

    @method
    def entry(self, row: int, position: int) -> tuple[int, float]:
        return position, np.float64(self.values[row, position])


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


Rows = DenseRows | SparseRows


@kernel
def dot(rows: Rows, row: int, vector: np.ndarray) -> float:
    total = 0.0
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        total += value * vector[column]
    return total


@kernel
def add_row(rows: Rows, row: int, factor: float, vector: np.ndarray) -> None:
    for position in rows.positions(row):
        column, value = rows.entry(row, position)
        vector[column] += factor * value


@kernel
def multiply(rows: Rows, start: int, stop: int, coef: np.ndarray, scores: np.ndarray) -> None:
    """scores[start:stop] = X[start:stop] @ coef"""
    flat = coef.reshape(-1)
    for row in range(start, stop):
        if coef.shape[1] == 1:
            scores[row, 0] = dot(rows, row, flat)
            continue
        scores[row] = 0.0
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            for score in range(coef.shape[1]):
                scores[row, score] += value * coef[column, score]


@kernel
def correlate(rows: Rows, start: int, stop: int, factors: np.ndarray, total: np.ndarray) -> None:
    """total += X[start:stop].T @ factors[start:stop]"""
    flat = total.reshape(-1)
    for row in range(start, stop):
        if factors.shape[1] == 1:
            if factors[row, 0] != 0.0:
                add_row(rows, row, factors[row, 0], flat)
            continue
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            for score in range(factors.shape[1]):
                total[column, score] += value * factors[row, score]


@kernel
def correlate_squares(rows: Rows, start: int, stop: int, factors: np.ndarray, total: np.ndarray) -> None:
    """total += (X[start:stop] ** 2).T @ factors[start:stop]"""
    for row in range(start, stop):
        for score in range(factors.shape[1]):
            factor = factors[row, score]
            if factor != 0.0:
                for position in rows.positions(row):
                    column, value = rows.entry(row, position)
                    total[column, score] += value * value * factor


@kernel
def square_norms(rows: Rows, start: int, stop: int, norms: np.ndarray) -> None:
    for row in range(start, stop):
        total = 0.0
        for position in rows.positions(row):
            total += rows.entry(row, position)[1] ** 2
        norms[row] = total


@kernel
def gather(rows: Rows, chosen: np.ndarray, places: np.ndarray, block: np.ndarray) -> None:
    """Copy the chosen rows into a block of zeros: column j to places[j], unless that is negative."""
    for index, row in enumerate(chosen):
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if places[column] >= 0:
                block[index, places[column]] = value
