"""Encoding a long table in parallel batches, each of which is written straight to its place in the result.

All at once, every step would copy the whole matrix, and new memory costs more than the arithmetic.
"""

import mmap
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.batches import listed
from riskmin.service.data.features.columns.group import OneHot
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.features.layout import sparse_of
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.matrices import Features, csr, first_non_finite, prefers_sparse, with_rows_zeroed
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.matrix.block_matrix import BlockMatrix
from riskmin.solvers.matrix.matrix import Matrix

_CELLS = 2**18  # of a batch, so that it stays in the cache
_LEAST_ROWS = 2**12  # of a batch, so that a column's few calls are worth making
_WORTH_A_BLOCK = 2**22  # numbers. Fewer stay in the cache from one pass to the next


def is_long(preprocessor: Preprocessor, rows: int) -> bool:
    """Whether so many rows are encoded in batches."""
    source = preprocessor.source
    return (
        isinstance(source, TableFeatures) and not preprocessor.reads_text and rows >= 2 * _batch_rows(source)
    )


def encode(
    preprocessor: Preprocessor,
    dataset: Dataset,
    rows: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> tuple[Features, list[Notice]]:
    """As `Preprocessor.encode` does, for any dataset. Of these rows, only the `kept` have entries."""
    if not is_long(preprocessor, len(listed(rows, dataset.rows))):
        features, warnings = preprocessor.encode(dataset, rows)
        return features if kept is None else with_rows_zeroed(features, kept), warnings
    long = _LongTable(preprocessor, dataset, rows, kept)
    slots = sum(len(firsts) for firsts, _ in long.source.layout.placed(long.blocks(slice(0, 1))))
    features = long.stacked(lambda own: long.source.layout.joined(long.blocks(own)), slots)
    return features, long.warnings()


def in_blocks(
    preprocessor: Preprocessor, dataset: Dataset, rows: np.ndarray | None, kept: np.ndarray | None
) -> tuple[Matrix, list[Notice]] | None:
    """The same features, if they are many numbers beside sparse one-hot levels."""
    height, width = len(listed(rows, dataset.rows)), preprocessor.width
    if not is_long(preprocessor, height) or preprocessor.scale == "unit_rows":
        return None
    long = _LongTable(preprocessor, dataset, rows, kept)
    placed = long.source.layout.placed(long.blocks(slice(0, 1)))
    columns = np.array([each for own, block in placed if not isinstance(block, OneHot) for each in own])
    slots = sum(len(firsts) for firsts, _ in placed)
    if height * len(columns) < _WORTH_A_BLOCK or not prefers_sparse(height * slots, height, width):
        return None
    block = _new_block(len(columns), height)

    def levels_of(own: slice) -> Features:
        firsts, codes = zip(*long.write_numbers(own, columns, block), strict=True)
        return sparse_of(list(codes), list(firsts), own.stop - own.start, width)

    def block_again() -> np.ndarray:
        again, new = _LongTable(preprocessor, dataset, rows, kept), _new_block(len(columns), height)
        threads.each(lambda own: len(again.write_numbers(own, columns, new)), again.batches())
        return new

    rest = Matrix(long.stacked(levels_of, slots - len(columns)))
    return BlockMatrix(block, columns, rest, long.kept, block_again), long.warnings()


def _new_block(columns: int, height: int) -> np.ndarray:
    """Each thread takes whole columns' memory from the system. Batches side by side would wait for a page."""
    block = np.empty((columns, height))
    threads.each(lambda column: column[:: mmap.PAGESIZE // 8].fill(0.0), list(block))
    return block


def _batch_rows(source: TableFeatures) -> int:
    return max(_CELLS // sum(column.length for column in source.inputs), _LEAST_ROWS)


class _LongTable:
    """Some rows of a table, to be encoded. A batch is a slice of those."""

    def __init__(
        self, preprocessor: Preprocessor, dataset: Dataset, rows: np.ndarray | None, kept: np.ndarray | None
    ) -> None:
        assert isinstance(preprocessor.source, TableFeatures)
        self.source, self._preprocessor = preprocessor.source, preprocessor
        self._dataset, self._table = dataset, self.source.as_read(dataset)
        self._rows, self._listed = rows, listed(rows, dataset.rows)
        self.kept = np.ones(len(self._listed), bool) if kept is None else kept
        self._warnings, self._of_batches = list[Notice](), list[Notice]()
        self._codes = {  # levels are looked up once for all the rows
            group: group.read_dataset(self._table, rows, self._warnings)
            for group in self.source.groups
            if not isinstance(group, Numeric)
        }

    def blocks(self, own: slice) -> list[Any]:
        """The unscaled features of each group."""
        some, codes = own if self._rows is None else self._rows[own], self._codes
        return [
            group.encode(
                codes[group][own]
                if group in codes
                else group.read_dataset(self._table, some, self._of_batches)
            )
            for group in self.source.groups
        ]

    def write_numbers(self, own: slice, columns: np.ndarray, block: np.ndarray) -> list[tuple[Any, OneHot]]:
        """Finished, to a block of those `columns` x rows. It gives the levels, as they are placed."""
        placed, fences = self.source.layout.placed(self.blocks(own)), self._preprocessor.fences
        dense = [each for _, each in placed if not isinstance(each, OneHot)]
        numbers = dense[0] if len(dense) == 1 else np.hstack(dense)
        scaling = self._preprocessor.scaling.of_features(columns)
        block[:, own] = scaling.apply(fences.pulled_in(numbers, columns) if fences else numbers).T
        if first_non_finite(block[:, own]):
            self.finished(self.source.layout.joined(self.blocks(own)), own)  # refuses, naming the line
        block[:, own][:, ~self.kept[own]] = 0.0
        return [(firsts, each) for firsts, each in placed if isinstance(each, OneHot)]

    def batches(self) -> list[slice]:
        height = len(self.kept)
        count = height // _batch_rows(self.source)
        return [slice(*ends) for ends in pairwise(height * at // count for at in range(count + 1))]

    def finished(self, unscaled: Features, own: slice) -> Features:
        features, warnings = self._preprocessor.finished(
            unscaled, [], lambda row: self._dataset.place(self._listed[own][row])
        )
        self._of_batches.extend(warnings)
        return features if self.kept[own].all() else with_rows_zeroed(features, self.kept[own])

    def warnings(self) -> list[Notice]:
        """A batch's may count rows, or name the first. They are too rare to be worth joining."""
        if self._of_batches:
            return self._preprocessor.encode(self._dataset, self._rows)[1]
        return merged(self._warnings)

    def stacked(self, unscaled: Callable[[slice], Features], slots: int) -> Features:
        """The finished features of all batches. A sparse row has at most `slots` entries."""
        height, batches = len(self.kept), self.batches()
        first = self.finished(unscaled(batches[0]), batches[0])

        def make(own: slice) -> Features:
            return self.finished(unscaled(own), own) if own.start else first

        if not isinstance(first, np.ndarray):
            return _sparse(make, batches, slots * self.kept, first)
        dense = np.empty((height, first.shape[1]), first.dtype)
        threads.each(lambda own: np.copyto(dense[own], make(own)), batches)
        return dense


def _sparse(
    make: Callable[[slice], csr_array], batches: list[slice], room: np.ndarray, first: csr_array
) -> csr_array:
    places, counts = np.r_[0, room.cumsum()], np.zeros(len(room) + 1, np.int64)
    data, indices = np.empty(places[-1], first.dtype), np.empty(places[-1], first.indices.dtype)

    def write(own: slice) -> None:
        batch = make(own)
        entries = slice(places[own.start], places[own.start] + batch.nnz)
        data[entries], indices[entries], counts[1:][own] = batch.data, batch.indices, np.diff(batch.indptr)

    threads.each(write, batches)
    starts = counts.cumsum()
    for own in batches:  # a level that training never saw leaves a gap
        if gap := places[own.start] - starts[own.start]:
            for each in (data, indices):
                each[starts[own.start] : starts[own.stop]] = each[places[own.start] : starts[own.stop] + gap]
    return csr(data[: starts[-1]], indices[: starts[-1]], starts, first.shape[1])
