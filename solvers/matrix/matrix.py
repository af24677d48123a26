"""The feature matrix, dense or sparse. Values stay in their stored type.

Every sum is in float64, but for the products of its `narrow` twin.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.simd import LANES, in_lanes
from riskmin.solvers.matrix import rows
from riskmin.solvers.matrix.arrays import Arrays, Features, dense, from_arrays, to_arrays
from riskmin.solvers.matrix.row_sums import RowSums
from riskmin.solvers.matrix.rows import Rows

# Gives the arrays kept under a name, and makes them if there are none. A name's meaning must never change.
Cache = Callable[[str, Callable[[], Arrays]], Arrays]

_CHUNK = 1 << 20  # bytes of entries and scores that are worked on together, in the processor's cache
_NARROW = 128  # columns
_PANEL = 2 * LANES  # scores
_MANY_WEIGHTS = 2**23  # more than any processor's cache holds
_WORTH_KEEPING = 1_000_000  # entries; with fewer, deriving is as quick as loading
_WORTH_NARROWING = 1_000_000  # entries; with fewer, a pass costs little beside Python


class Matrix(RowSums):
    dtype: type = np.float64  # that products are worked out in. They are returned in float64
    is_packed = False  # see packed.py
    is_graded = False  # its columns were scaled by their worth, so that a penalty outweighs the data for most

    def __init__(
        self,
        values: Features,
        cache: Cache | None = None,
        categories: Sequence[int] = (),
        memory: float = math.inf,
    ) -> None:
        self.values = values
        self._cache = cache
        self._known: Arrays = {}  # shared with its twins
        self.categories = categories  # columns that hold the codes of levels, for a forest
        self.height, self.width = values.shape
        self.is_sparse = sparse.issparse(values)
        self.entries: int = values.size
        self.can_be_copied = 3 * self.entries * (values.dtype.itemsize + 4 * self.is_sparse) < memory

    @cached_property
    def rows(self) -> Rows:
        if isinstance(self.values, np.ndarray):
            return rows.DenseRows(_plain(self.values))
        columns = self.values.indices  # scipy gives them the type of the offsets
        if self.entries < 2**31:
            columns = columns.astype(np.int32, copy=False)
        starts, unsigned = self.values.indptr.astype(np.uint64), columns.view(f"u{columns.itemsize}")
        return rows.SparseRows(starts, _plain(unsigned), _plain(self.values.data))

    @cached_property
    def rounded_rows(self) -> Rows:
        """In float32, and with short column numbers: where rows come in random order, bytes are the cost."""
        exact = self.rows
        if (
            not isinstance(exact, rows.SparseRows)
            or exact.values.dtype != np.float64
            or not self.can_be_copied
        ):
            return exact
        if self.entries < _WORTH_KEEPING or self.width > 2**16 or not 1e-30 < self.square_norms.max() < 1e30:
            return exact
        columns = self._kept("columns16", lambda: exact.columns.astype(np.uint16))
        values = self._kept("values32", lambda: exact.values.astype(np.float32))
        return rows.SparseRows(exact.starts, _plain(columns), _plain(values))

    def narrow(self, scores: int) -> "Matrix":
        """The same values with products in float32, to search on; or itself, where that gains nothing."""
        if self.entries < _WORTH_NARROWING or not self._gains_by_float32(scores):
            return self
        return self._in(np.float32) if 1e-20 < self.square_norms.max() < 1e20 else self

    def _gains_by_float32(self, scores: int) -> bool:
        """One score leaves sparse rows scalar, and rows of float64 as slow as the memory."""
        return type(self) is Matrix and (
            scores > LANES or self._suits_blas(scores) or not (self.is_sparse or self.values.itemsize == 8)
        )

    def _in(self, dtype: type) -> "Matrix":
        if dtype is self.dtype:
            return self
        self.rows  # noqa: B018  (made once, for both)
        twin = copy.copy(self)
        twin.dtype = dtype
        return twin

    def set_aside(self) -> None:
        """It will not be used for a while, and may free what it can make again when it next is."""

    def derived(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        """Arrays that depend on the values alone, and so can be kept from one fit to the next."""
        return self._cache(name, make) if self._cache and self.is_stored else make()

    @property
    def is_stored(self) -> bool:
        """Whether it is a large dataset's own values, or derived from them."""
        return self._cache is not None and self.entries >= _WORTH_KEEPING

    def cache_under(self, name: str) -> Cache:
        """For a matrix that is derived from this one."""
        return lambda own, make: self.derived(f"{name}.{own}", make)

    def times(self, coef: np.ndarray) -> np.ndarray:
        """X @ coef, for coef of width x scores."""
        if self._suits_panels(coef.shape[1]):
            return self._by_panels(self.times, coef, self.height)
        count, coef = coef.shape[1], self._for_products(coef)
        scores = np.empty((self.height, count))
        is_direct = coef.dtype == scores.dtype and coef.shape[1] == count

        def fill(block: slice) -> None:
            for chunk in self._chunks(block, count):
                if is_direct:
                    self._multiply(chunk, coef, scores[chunk])
                else:
                    scores[chunk] = self._multiply(chunk, coef)[:, :count]

        threads.each(fill, threads.split(self.height, self._work(count)))
        return scores

    def rmatvec(
        self, factors: np.ndarray, squared: bool = False, by_row: np.ndarray | None = None
    ) -> np.ndarray:
        """X.T @ factors, or (X ** 2).T @ factors, for factors of height x scores, times `by_row` if given."""
        if self._suits_panels(factors.shape[1]):
            return self._by_panels(lambda panel: self.rmatvec(panel, squared, by_row), factors, self.width)

        def factors_of(chunk: slice) -> np.ndarray:
            return self._for_products(
                factors[chunk] if by_row is None else by_row[chunk, None] * factors[chunk]
            )

        return self._summed(factors_of, factors.shape[1], squared)

    def round_trip(self, coef: np.ndarray, respond: Callable[[slice, np.ndarray], None]) -> np.ndarray:
        """X.T @ f(X @ coef), a few rows at a time, so that each comes from memory once.

        `respond` is f: it overwrites some rows' products, which are in `dtype`. Any columns beyond those of
        `coef` are padding.
        """
        count, coef = coef.shape[1], self._for_products(coef)

        def factors_of(chunk: slice) -> np.ndarray:
            products = self._multiply(chunk, coef)
            respond(chunk, products)
            return products

        return self._summed(factors_of, count)

    def _suits_panels(self, scores: int) -> bool:
        return self.is_sparse and scores > 4 * _PANEL and self.width * scores > _MANY_WEIGHTS

    def _by_panels(
        self, product: Callable[[np.ndarray], np.ndarray], right: np.ndarray, height: int
    ) -> np.ndarray:
        """A few scores at a time. Their weights stay in the cache, and no thread needs a copy of them all."""
        result = np.empty((height, right.shape[1]))
        for panel in threads.chunks(right.shape[1], _PANEL):
            result[:, panel] = product(right[:, panel])
        return result

    def _work(self, scores: int) -> float:
        """In the multiply-adds of one score. Several scores share each load and each instruction."""
        return self.entries * (0.5 + scores / LANES)

    def _for_products(self, array: np.ndarray) -> np.ndarray:
        """For the kernels, several columns are padded with zeros to whole lanes."""
        height, count = array.shape
        if count == 1 or self._suits_blas(count):
            return np.ascontiguousarray(array, self.dtype)
        padded = in_lanes(height, count, self.dtype)
        padded[:, :count] = array
        return padded

    def _suits_blas(self, scores: int) -> bool:
        return not self.is_sparse and (scores > 2 * LANES or (scores > 1 and self.width > _NARROW))

    @property
    def _for_kernels(self) -> Rows:
        return self.rows

    def _dense(self, chunk: slice) -> np.ndarray:
        return self.values[chunk].astype(self.dtype, copy=False)

    def _multiply(self, chunk: slice, coef: np.ndarray, scores: np.ndarray | None = None) -> np.ndarray:
        scores = np.empty((chunk.stop - chunk.start, coef.shape[1]), self.dtype) if scores is None else scores
        if self._suits_blas(coef.shape[1]):
            np.matmul(self._dense(chunk), coef, out=scores)
        else:
            rows.multiply(self._for_kernels, chunk.start, coef, scores)
        return scores

    def _add_rows(self, chunk: slice, factors: np.ndarray, squared: bool, total: np.ndarray) -> None:
        rows.rmatvec(self._for_kernels, chunk.start, factors, squared, total)

    def _summed(
        self, factors_of: Callable[[slice], np.ndarray], count: int, squared: bool = False
    ) -> np.ndarray:
        by_blas = self._suits_blas(count)

        def sum_over(block: slice) -> np.ndarray:
            if by_blas:
                total = np.zeros((self.width, count), order="C" if count > self.width else "F")
            elif count == 1:
                total = in_lanes(1, self.width, self.dtype)[0, : self.width].reshape(-1, 1)
            else:
                total = in_lanes(self.width, count, self.dtype)
            for chunk in self._chunks(block, count):
                factors = factors_of(chunk)
                if by_blas:
                    values = np.square(self._dense(chunk)) if squared else self._dense(chunk)
                    total += values.T @ factors if count > self.width else (factors.T @ values).T
                else:
                    self._add_rows(chunk, factors, squared, total)
            return total

        # Each block has a total of its own, which must stay small beside the block's work.
        affordable = max(self.entries // (32 * self.width + 1), 1 + (self.entries > 4 * self.width))
        most = min(affordable, threads.MOST_BLOCKS)
        total, *others = threads.each(sum_over, threads.split(self.height, self._work(count), most))
        for other in others:
            total += other
        return np.ascontiguousarray(total[:, :count], np.float64)

    @cached_property
    def square_norms(self) -> np.ndarray:
        """Of the rows."""
        return self._kept("norms", lambda: self.row_squares(np.ones(self.width)))

    @cached_property
    def densities(self) -> np.ndarray:
        """The share of each column that is stored."""
        return self._kept("counts", lambda: self.presence(np.ones(self.height))) / self.height

    def presence(self, weights: np.ndarray) -> np.ndarray:
        """For each column, the total weight of the rows that store it."""
        if not self.is_sparse:
            return np.full(self.width, weights.sum())
        totals = np.zeros(self.width)
        rows.add_presence(self.rows, weights, totals)
        return totals

    @cached_property
    def leverages(self) -> np.ndarray:
        """Each row's share of the columns' squares, summed: large for a row that has rare features."""
        return self._kept(
            "leverages", lambda: self.row_squares(1.0 / np.maximum(self.column_squares, 1e-300))
        )

    @cached_property
    def column_squares(self) -> np.ndarray:
        exact = self._in(np.float64)
        return self._kept("squares", lambda: exact.rmatvec(np.ones((self.height, 1)), squared=True)[:, 0])

    @cached_property
    def scales(self) -> np.ndarray:
        """The mean square of each column's stored entries; for a column of zeros, the largest of those."""
        scales = self.column_squares / np.maximum(self.densities * self.height, 1.0)
        return np.where(scales > 1e-300, scales, scales.max() or 1.0)

    @cached_property
    def is_lopsided(self) -> bool:
        """Whether a hundredth of the columns dwarf the rest."""
        few = 1 + self.width // 100
        return np.partition(self.column_squares, -few)[-few:].sum() > 0.95 * self.column_squares.sum()

    def _kept(self, name: str, make: Callable[[], np.ndarray]) -> np.ndarray:
        if name not in self._known:
            self._known[name] = self.derived(name, lambda: {name: make()})[name]
        return self._known[name]

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        """(X ** 2) @ factors"""
        sums = np.empty(self.height)
        threads.each(
            lambda block: rows.sum_squares(self.rows, block.start, block.stop, factors, sums),
            threads.split(self.height, self.entries),
        )
        return sums

    def take(self, chosen: np.ndarray) -> Features:
        """The values of some rows."""
        return self.values[chosen]

    def class_sums(self, members: sparse.csr_array) -> np.ndarray:
        """members @ X, in one pass however many rows `members` has."""
        if self.dtype is np.float32 and self._suits_blas(members.shape[0]):
            by_row = sparse.csr_array(members.T, dtype=self.dtype)
            return self._summed(lambda chunk: by_row[chunk], members.shape[0]).T
        return dense(members @ self.values, np.float64)

    def block(self, chosen_rows: np.ndarray, columns: np.ndarray, dtype: type) -> np.ndarray:
        """A dense copy of some rows and columns."""
        places = np.full(self.width, -1, np.int32)
        places[columns] = np.arange(len(columns))
        block: np.ndarray = np.zeros((len(chosen_rows), len(columns)), dtype)
        rows.gather(self.rows, chosen_rows, places, block)
        return block

    def gram(self, factors: np.ndarray) -> np.ndarray:
        """X.T @ diag(factors) @ X, from the pairs of entries in each row: for very sparse rows."""
        total = np.zeros((self.width, self.width))
        rows.add_pairs(self.rows, factors, total)
        rows.add_mirror(total)
        return total

    def columns(self, chosen: np.ndarray) -> "Matrix":
        """Some columns, as the rows of a new matrix."""
        if self.is_sparse:
            return Matrix(self._some_transposed(chosen))
        return Matrix(np.ascontiguousarray(self.values.T[chosen]))

    def keep_columns(self, chosen: np.ndarray) -> "Matrix":
        if not self.is_sparse:
            return Matrix(np.take(self.values, chosen, axis=1))
        transposed = self._some_transposed(chosen)
        kept = Matrix(transposed.T.tocsr())
        kept._transposed = transposed
        return kept

    def _some_transposed(self, chosen: np.ndarray) -> sparse.csr_array:
        return self._transposed[chosen] if self.can_be_copied else sparse.csr_array(self.values[:, chosen].T)

    @cached_property
    def _transposed(self) -> sparse.csr_array:
        return from_arrays(self.derived("transposed", lambda: to_arrays(sparse.csr_array(self.values.T))))

    def _row_bytes(self) -> int:
        return (self.values.dtype.itemsize + 4 * self.is_sparse) * self.entries // max(self.height, 1)

    def _chunks(self, block: slice, scores: int) -> list[slice]:
        if self._suits_blas(scores):
            size = _CHUNK // (8 * self.width + 16 * scores)
        else:  # these may spill into the last cache, which costs less than Python's turns between chunks
            size = 4 * _CHUNK // (self._row_bytes() + 64 * scores)
        least = 1536 if self.dtype is np.float32 and scores > 4 * _PANEL else 256
        return threads.chunks(block.stop, max(least, size), block.start)


def _plain(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, as mapped files are: numba compiles anew for each other kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
