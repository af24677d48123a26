"""A matrix whose values are few multiples of one step, as pixels, counts and flags are, at a byte a cell."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.matrix.arrays import Arrays, Features, release
from riskmin.solvers.matrix.matrix import Cache, Matrix
from riskmin.solvers.matrix.rows import ByteRows, Rows

_MOST_CODE = 255
_ROUNDING = 2 * np.finfo(np.float64).eps  # k / 255 is only this near to k times a rounded 1 / 255
_CELLS_AN_ENTRY = 8  # in a sparser matrix, vectors would be spent on zeros
_RUNS, _RUN = 8, 2048  # a sample is in runs, so that few pages are read for it


class ByteMatrix(Matrix):
    """It is exact: its products differ from those of `values` as two ways to sum in float64 do."""

    def __init__(
        self,
        codes: np.ndarray,
        step: float,
        values: Callable[[], Features],
        entries: int,
        cache: Cache | None = None,
    ) -> None:
        self._codes, self._step, self._values, self._cache, self._known = (
            Matrix(codes),
            step,
            values,
            cache,
            {},
        )
        self.height, self.width = codes.shape
        self.entries = entries  # as they were stored, which is the nearer to what a pass costs
        self.is_sparse, self.can_be_copied, self.categories = False, True, ()

    @cached_property
    def values(self) -> Features:  # type: ignore[override]
        return self._values()

    @cached_property
    def rows(self) -> Rows:
        return ByteRows(self._codes.rows, self._step)

    @cached_property
    def _narrow_rows(self) -> Rows:
        return ByteRows(self._codes.rows, np.float32(self._step))

    @property
    def _for_kernels(self) -> Rows:
        return self.rows if self.dtype is np.float64 else self._narrow_rows

    @property
    def rounded_rows(self) -> Rows:
        return self._for_kernels

    def _gains_by_float32(self, scores: int) -> bool:
        return True

    def _row_bytes(self) -> int:
        return self.width

    def _dense(self, chunk: slice) -> np.ndarray:
        return self._codes.values[chunk] * self.dtype(self._step)

    def columns(self, chosen: np.ndarray) -> Matrix:
        codes = self._codes.columns(chosen).values
        return self._part(codes, lambda: self.values[:, chosen].T)

    def keep_columns(self, chosen: np.ndarray) -> Matrix:
        return self._part(self._codes.keep_columns(chosen).values, lambda: self.values[:, chosen])

    def _part(self, codes: np.ndarray, values: Callable[[], Features]) -> Matrix:
        return ByteMatrix(codes, self._step, values, self.entries * codes.size // self._codes.entries)


def compact(features: Matrix, scores: int) -> Matrix:
    """In bytes, if that is exact and quicker. Only a stored matrix can leave the memory to make room."""
    if not (features.is_stored and features.can_be_copied and features.height > features.width):
        return features
    stored = features.values if isinstance(features.values, np.ndarray) else features.values.data
    cells = features.height * features.width
    stored_bytes = stored.nbytes + 4 * stored.size * features.is_sparse
    # Several scores fill the vectors of sparse rows as they are.
    is_full = not features.is_sparse or (scores == 1 and cells <= _CELLS_AN_ENTRY * features.entries)
    if not (is_full and cells < stored_bytes and (step := _step(stored))):
        return features
    if not (made := features.derived("bytes", partial(_encoded, features, step))):
        return features
    release(features.values)
    cache = features.cache_under("bytes")
    return ByteMatrix(made["codes"], step, lambda: features.values, features.entries, cache)


def _step(values: np.ndarray) -> float:
    """That a sample's values are multiples of, or 0."""
    runs = [values.flat[first : first + _RUN] for first in range(0, values.size, 1 + values.size // _RUNS)]
    levels = np.unique(np.concatenate([[0.0], *runs]))
    if not (
        1 < len(levels) <= _MOST_CODE + 1 and levels[0] == 0.0 and 1e-100 < levels[1] <= levels[-1] < 1e100
    ):
        return 0.0
    step = float(levels[1] / np.rint(levels[1] / np.diff(levels).min()))
    codes = np.minimum(np.rint(levels / step), _MOST_CODE)
    return step if (np.abs(codes * step - levels) <= _ROUNDING * levels).all() else 0.0


def _encoded(features: Matrix, step: float) -> Arrays:
    """Nothing, if any value has no code."""
    codes = np.zeros((features.height, features.width), np.uint8)

    def fill(block: slice) -> bool:
        release(features.values)
        return _encode(features.rows, block.start, step, codes[block])

    return {"codes": codes} if all(threads.each(fill, threads.split(len(codes), features.entries))) else {}


@row_loop
def _encode(rows: Rows, start: int, step: float, codes: np.ndarray) -> bool:
    inverse = 1.0 / step
    for index in range(len(codes)):
        is_exact = True
        for position in rows.positions(start + index):
            column, value = rows.entry(start + index, position)
            code = np.rint(value * inverse)
            code = code if 0.0 <= code <= _MOST_CODE else 0.0
            is_exact &= abs(code * step - value) <= _ROUNDING * (code * step)
            codes[index, column] = np.int32(code)
        if not is_exact:
            return False
    return True
