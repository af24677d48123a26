"""Every value as its bin, in one byte. Very sparse features stay sparse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled, inlined, method
from riskmin.solvers.families.trees.bins import MISSING, Bins
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.rows import Rows

_MOST_DENSITY = 0.03  # of sparse codes
_LARGE = 100  # a node is large if it has over one row in so many


class Gathering(NamedTuple):
    """Some columns' entries for a node, as `splitting.improve` takes them, and the room to collect them."""

    entries: np.ndarray  # a column's start at its position among those wanted, times the node's rows
    ends: np.ndarray  # by that position
    places: np.ndarray  # by row: its place in the node, if it is in it
    wanted_at: np.ndarray  # by column: its position among those wanted, and else -1


class DenseCodes(NamedTuple):
    by_row: np.ndarray
    by_column: np.ndarray

    @method
    def along_row(self, row: int, column: int) -> int:
        """One code. Only sparse codes look it up in two ways, as prediction keeps them by row alone."""
        return self.by_column[column, row]

    @method
    def along_column(self, row: int, column: int) -> int:
        return self.by_column[column, row]

    @method
    def gather(self, rows: np.ndarray, columns: np.ndarray, into: Gathering) -> None:
        """A large node reads little more than it needs by column. A small one's rows stay in the cache."""
        entries, ends, _, _ = into
        height, width = self.by_row.shape
        is_large = _LARGE * len(rows) > height
        codes = (self.by_column if is_large else self.by_row).reshape(-1)
        row_step, column_step = np.uint64(1 if is_large else width), np.uint64(height if is_large else 1)
        for position in range(len(columns)):
            first, end = np.uint64(columns[position]) * column_step, ends[position]
            for index in range(len(rows)):
                code = np.uint64(codes[first + np.uint64(rows[index]) * row_step])
                entries[end] = np.uint64(index << 8) | code
                end += np.uint64(code != 0)
            ends[position] = end


class _Lines(NamedTuple):
    """Compressed rows, or columns."""

    starts: np.ndarray
    indices: np.ndarray
    codes: np.ndarray


class SparseCodes(NamedTuple):
    by_row: _Lines
    by_column: _Lines  # only for growing trees
    of_zero: np.ndarray  # by column: the code of a value that is not stored

    @method
    def along_row(self, row: int, column: int) -> int:
        return _look_up(self.by_row, row, column, self.of_zero[column])

    @method
    def along_column(self, row: int, column: int) -> int:
        return _look_up(self.by_column, column, row, self.of_zero[column])

    @method
    def gather(self, rows: np.ndarray, columns: np.ndarray, into: Gathering) -> None:
        """Go through the wanted columns or through the node's rows, whichever have fewer entries."""
        by_row, by_column, of_zero = self
        in_rows = in_columns = 0
        for index, row in enumerate(rows):
            into.places[row] = index
            in_rows += by_row.starts[row + 1] - by_row.starts[row]
        for column in columns:
            in_columns += by_column.starts[column + 1] - by_column.starts[column]

        for position, column in enumerate(columns):
            if of_zero[column]:  # below a negative value, 0 is not in bin 0, and so has entries too
                for index, row in enumerate(rows):
                    _add(into, position, index, _look_up(by_column, column, row, of_zero[column]))
            elif in_columns <= in_rows:
                for at in range(by_column.starts[column], by_column.starts[column + 1]):
                    index = into.places[by_column.indices[at]]
                    if index < len(rows) and rows[index] == by_column.indices[at]:
                        _add(into, position, index, by_column.codes[at])
            else:
                into.wanted_at[column] = position
        if in_columns > in_rows:
            for index, row in enumerate(rows):
                for at in range(by_row.starts[row], by_row.starts[row + 1]):
                    if into.wanted_at[by_row.indices[at]] >= 0:
                        _add(into, into.wanted_at[by_row.indices[at]], index, by_row.codes[at])
            for column in columns:
                into.wanted_at[column] = -1


Codes = DenseCodes | SparseCodes


@inlined
def _add(into: Gathering, position: int, index: int, code: int) -> None:
    if code:
        into.entries[into.ends[position]] = np.uint64(index << 8) | np.uint64(code)
        into.ends[position] += np.uint64(1)


@inlined
def _look_up(lines: _Lines, line: int, index: int, absent: int) -> int:
    low, high = lines.starts[line], lines.starts[line + 1]
    end = high
    while low < high:
        middle = (low + high) // 2
        if lines.indices[middle] < index:
            low = middle + 1
        else:
            high = middle
    return lines.codes[low] if low < end and lines.indices[low] == index else absent


def binned(bins: Bins, features: Features, for_growing: bool = False) -> Codes:
    """Of the columns that are not constant."""
    matrix, width = Matrix(features), len(bins.categorical)
    if not isinstance(features, np.ndarray) and matrix.entries < _MOST_DENSITY * matrix.height * width:
        return sparse_codes(bins, features, for_growing)
    codes, rows, of_zero = np.empty((matrix.height, width), np.uint8), matrix.rows, codes_of_zero(bins)
    by_column = np.empty((width, matrix.height), np.uint8)

    def fill(block: slice) -> None:
        _fill(bins, of_zero, rows, block.start, codes[block])
        by_column[:, block] = codes[block].T

    threads.each(fill, threads.chunks(matrix.height, 64 + 2**18 // (width + 1)))
    return DenseCodes(codes, by_column)


def codes_of_zero(bins: Bins) -> np.ndarray:
    width = len(bins.categorical)
    return _codes_of(bins, np.arange(width, dtype=np.int32), np.zeros(width))


def sparse_codes(bins: Bins, features: sparse.csr_array, for_growing: bool = False) -> SparseCodes:
    places, of_zero = bins.places[features.indices], codes_of_zero(bins)
    used = places >= 0
    places, values = places[used], features.data[used].astype(np.float64, copy=False)
    parts = threads.chunks(len(places), 2**19) or [slice(0)]
    codes = np.concatenate(threads.each(lambda part: _codes_of(bins, places[part], values[part]), parts))
    by_row = _Lines(np.r_[0, used.cumsum()][features.indptr], places, codes)
    if not for_growing:
        return SparseCodes(by_row, by_row, of_zero)
    columns = sparse.csr_array((codes, places, by_row.starts), (features.shape[0], len(of_zero))).tocsc()
    by_column = _Lines(columns.indptr.astype(np.int64), columns.indices.astype(np.int32), columns.data)
    return SparseCodes(by_row, by_column, of_zero)


@inlined
def _code_of(bins: Bins, place: int, value: float) -> int:
    _, categorical, starts, edges = bins
    first, low, size = starts[place], starts[place], starts[place + 1] - starts[place]
    while size > 1:
        low += (size // 2) * (edges[low + size // 2 - 1] < value)
        size -= size // 2
    if categorical[place]:
        return low - first if edges[low] == value else MISSING
    return MISSING if np.isnan(value) else low - first + (edges[low] < value)


@compiled
def _codes_of(bins: Bins, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    codes = np.empty(len(values), np.uint8)
    for index in range(len(values)):
        codes[index] = _code_of(bins, places[index], values[index])
    return codes


@compiled
def _fill(bins: Bins, of_zero: np.ndarray, rows: Rows, start: int, codes: np.ndarray) -> None:
    places = bins.places
    for index in range(len(codes)):
        for place in range(len(of_zero)):
            codes[index, place] = of_zero[place]
        for position in rows.positions(start + index):
            column, value = rows.entry(start + index, position)
            if value != 0.0 and places[column] >= 0:
                codes[index, places[column]] = _code_of(bins, places[column], value)
