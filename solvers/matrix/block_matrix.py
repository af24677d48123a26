"""A sparse matrix whose full columns are a dense block, as a table's numbers are beside its one-hot levels.

The block has no column numbers to read, and its products are by BLAS. It is exact.
"""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Matrix


class BlockMatrix(Matrix):
    """`values` and `rows` are a second copy, which only some fits avoid: see `Family.takes_blocks`."""

    def __init__(
        self,
        block: np.ndarray,
        columns: np.ndarray,
        rest: Matrix,
        is_filled: np.ndarray,
        block_again: Callable[[], np.ndarray],
    ) -> None:
        """`block` is `columns` x rows, and `rest` is empty there. Rows that are not filled are all 0."""
        self._held: np.ndarray | None = block
        self._columns, self._rest, self._is_filled = columns, rest, is_filled
        self._block_again, self._lock = block_again, threading.Lock()
        self._cache, self._known, self.categories = None, {}, ()
        self.height, self.width = rest.height, rest.width
        self.entries = rest.entries + len(columns) * int(np.count_nonzero(is_filled))
        self.is_sparse, self.can_be_copied = True, True
        rest.rows  # noqa: B018  (once, rather than in each thread)

    def set_aside(self) -> None:
        with self._lock:
            self._held = None

    @property
    def _block(self) -> np.ndarray:
        with self._lock:
            if self._held is None:
                self._held = self._block_again()
            return self._held

    @cached_property
    def values(self) -> Features:  # type: ignore[override]
        return self.take(np.arange(self.height))

    def take(self, chosen: np.ndarray) -> Features:
        rest, count = self._rest.take(chosen), len(self._columns)
        kind = np.int32 if self.entries + self._block.size < 2**31 else np.int64
        columns, starts = (
            np.tile(self._columns.astype(kind), len(chosen)),
            np.arange(len(chosen) + 1, dtype=kind),
        )
        values = rest + sparse.csr_array((self._block.T[chosen].ravel(), columns, starts * count), rest.shape)
        values.sort_indices()
        return values

    def class_sums(self, members: sparse.csr_array) -> np.ndarray:
        sums = self._rest.class_sums(members)
        for column, values in zip(self._columns, self._block, strict=True):
            sums[:, column] = members @ values
        return sums

    def _row_bytes(self) -> int:
        return self._block.itemsize * len(self._columns) + self._rest._row_bytes()

    def _multiply(self, chunk: slice, coef: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        scores = self._rest._multiply(chunk, coef, scores)
        scores += self._block[:, chunk].T @ coef[self._columns]
        return scores

    def _add_rows(self, chunk: slice, factors: np.ndarray, squared: bool, total: np.ndarray) -> None:
        self._rest._add_rows(chunk, factors, squared, total)
        block = self._block[:, chunk]
        total[self._columns] += (np.square(block) if squared else block) @ factors

    def presence(self, weights: np.ndarray) -> np.ndarray:
        totals = self._rest.presence(weights)
        totals[self._columns] = weights[self._is_filled].sum()
        return totals

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        sums, own = self._rest.row_squares(factors), factors[self._columns]

        def add(chunk: slice) -> None:
            sums[chunk] += own @ np.square(self._block[:, chunk])

        threads.each(add, self._chunks(slice(0, self.height), 1))
        return sums

    def block(self, chosen_rows: np.ndarray, columns: np.ndarray, dtype: type) -> np.ndarray:
        block = self._rest.block(chosen_rows, columns, dtype)
        _, places, own = np.intersect1d(columns, self._columns, return_indices=True)
        block[:, places] = self._block[np.ix_(own, chosen_rows)].T
        return block

    def gram(self, factors: np.ndarray) -> np.ndarray:
        across = self.rmatvec(self._block.T, by_row=factors)
        total = self._rest.gram(factors)
        total[:, self._columns], total[self._columns] = across, across.T
        return total
