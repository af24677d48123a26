"""The feature matrix, dense or sparse. Values stay in their stored type; every sum is in float64."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from solvers import rows, threads

_BLAS_CHUNK = 1 << 18  # entries converted to float64 at a time


class Matrix:
    def __init__(self, values: np.ndarray | sparse.csr_array) -> None:
        self.values = values
        self.height, self.width = values.shape
        self.is_sparse = sparse.issparse(values)
        self.entries: int = values.size

    @cached_property
    def rows(self) -> rows.Rows:
        # numba compiles read-only and strided arrays anew, so those are copied.
        def plain(array: np.ndarray) -> np.ndarray:
            return np.require(array, requirements=["C", "W", "E"])

        if isinstance(self.values, np.ndarray):
            return rows.DenseRows(plain(self.values))
        columns = plain(self.values.indices.astype(np.int32, copy=False)).view(np.uint32)
        return rows.SparseRows(self.values.indptr.astype(np.uint64), columns, plain(self.values.data))

    def times(self, coef: np.ndarray) -> np.ndarray:
        """X @ coef, for coef of width x scores."""
        scores = np.empty((self.height, coef.shape[1]))
        coef = np.ascontiguousarray(coef)

        def fill(block: slice) -> None:
            if self._suits_blas(coef):
                for chunk in self._chunks(block):
                    np.matmul(self.values[chunk], coef, out=scores[chunk])
            else:
                rows.multiply(self.rows, block.start, block.stop, coef, scores)

        threads.each(fill, threads.split(self.height, self.entries * coef.shape[1]))
        return scores

    def correlate(self, factors: np.ndarray) -> np.ndarray:
        """X.T @ factors, for factors of height x scores."""

        def add(block: slice, total: np.ndarray) -> None:
            if self._suits_blas(factors):
                for chunk in self._chunks(block):
                    total += (factors[chunk].T @ self.values[chunk]).T
            else:
                rows.correlate(self.rows, block.start, block.stop, factors, total)

        return self._sum_over_rows(add, factors.shape[1])

    def correlate_squares(self, factors: np.ndarray) -> np.ndarray:
        """(X ** 2).T @ factors"""

        def add(block: slice, total: np.ndarray) -> None:
            rows.correlate_squares(self.rows, block.start, block.stop, factors, total)

        return self._sum_over_rows(add, factors.shape[1])

    @cached_property
    def square_norms(self) -> np.ndarray:
        norms = np.empty(self.height)
        threads.each(
            lambda block: rows.square_norms(self.rows, block.start, block.stop, norms),
            threads.split(self.height, self.entries),
        )
        return norms

    def block(self, chosen_rows: np.ndarray, columns: np.ndarray, dtype: type) -> np.ndarray:
        """A dense copy of some rows and columns."""
        places = np.full(self.width, -1, np.int32)
        places[columns] = np.arange(len(columns))
        block: np.ndarray = np.zeros((len(chosen_rows), len(columns)), dtype)
        rows.gather(self.rows, chosen_rows, places, block)
        return block

    def columns(self, chosen: np.ndarray) -> "Matrix":
        """Some columns, as the rows of a new matrix."""
        if self.is_sparse:
            return Matrix(self._transposed[chosen])
        return Matrix(np.ascontiguousarray(self.values.T[chosen]))

    def keep_columns(self, chosen: np.ndarray) -> "Matrix":
        if not self.is_sparse:
            return Matrix(np.take(self.values, chosen, axis=1))
        transposed = self._transposed[chosen]
        kept = Matrix(transposed.T.tocsr())
        kept._transposed = transposed
        return kept

    @cached_property
    def _transposed(self) -> sparse.csr_array:
        return sparse.csr_array(self.values.T)

    def _suits_blas(self, other: np.ndarray) -> bool:
        return not self.is_sparse and other.shape[1] > 1

    def _chunks(self, block: slice) -> list[slice]:
        step = max(64, _BLAS_CHUNK // self.width)
        return [slice(start, min(start + step, block.stop)) for start in range(block.start, block.stop, step)]

    def _sum_over_rows(self, add: Callable[[slice, np.ndarray], None], scores: int) -> np.ndarray:
        def part(block: slice) -> np.ndarray:
            total = np.zeros((self.width, scores))
            add(block, total)
            return total

        # Each block has a total of its own, which must stay small beside the block's work.
        most = min(threads.MOST_BLOCKS, self.entries // (4 * self.width + 1))
        total, *others = threads.each(part, threads.split(self.height, self.entries * scores, most))
        for other in others:
            total += other
        return total
