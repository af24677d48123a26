"""A matrix whose values are few multiples of one step, as pixels, counts and flags are, at a byte a cell."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.matrix.arrays import Arrays, Features, release
from riskmin.solvers.matrix.matrix import Cache, Matrix
from riskmin.solvers.matrix.rows import ByteRows, Rows, multiple

Step = tuple[float, float]  # their sum: k / 255 is not always k times a rounded 1 / 255

_MOST_CODE = 255
_HIGH_BITS = 53 - 8
_CELLS_AN_ENTRY = 8  # in a sparser matrix, vectors would be spent on zeros
_RUNS, _RUN = 8, 2048  # a sample is in runs, so that few pages are read for it


class ByteMatrix(Matrix):
    """In float64 its entries are those of `values` to the last bit, so proofs may read it."""

    def __init__(
        self,
        codes: np.ndarray,
        step: Step,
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
        return ByteRows(self._codes.rows, *self._step)

    @cached_property
    def _narrow_rows(self) -> Rows:
        return ByteRows(self._codes.rows, np.float32(sum(self._step)), None)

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
        codes = self._codes.values[chunk]
        return (
            _decoded(codes, self._step) if self.dtype is np.float64 else codes * np.float32(sum(self._step))
        )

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


def _step(values: np.ndarray) -> Step | None:
    """That a sample's values are multiples of."""
    runs = [values.flat[first : first + _RUN] for first in range(0, values.size, 1 + values.size // _RUNS)]
    levels = np.unique(np.concatenate([[0.0], *runs]))
    if not (
        1 < len(levels) <= _MOST_CODE + 1 and levels[0] == 0.0 and 1e-100 < levels[1] <= levels[-1] < 1e100
    ):
        return None
    guess = float(levels[1] / np.rint(levels[1] / np.diff(levels).min()))
    codes = np.minimum(np.rint(levels / guess), _MOST_CODE)
    # Codes were divided by some float, or multiplied by one. It is within a few roundings of the guess.
    steps = [_parts(1 / each) for each in _near(1 / guess)] + [_parts(each) for each in _near(guess)]
    return next((step for step in steps if np.array_equal(_decoded(codes, step), levels)), None)


def _near(number: float) -> list[Fraction]:
    """The shortest in decimal first: few levels may not tell 255 from its neighbours, but the rest would."""
    floats = (number + away * math.ulp(number) for away in (0, -1, 1, -2, 2))
    return [Fraction(each) for each in sorted(floats, key=lambda each: len(repr(each)))]


def _parts(step: Fraction) -> Step:
    """The first is so short that a code times it is exact. So a value is rounded once, as the user's was."""
    mantissa, exponent = math.frexp(step)
    high = math.ldexp(round(mantissa * 2**_HIGH_BITS), exponent - _HIGH_BITS)
    return high, float(step - Fraction(high))


def _decoded(codes: np.ndarray, step: Step) -> np.ndarray:
    values = codes * step[0]
    if step[1]:
        values += codes * step[1]
    return values


def _encoded(features: Matrix, step: Step) -> Arrays:
    """Nothing, if any value has no code."""
    codes = np.zeros((features.height, features.width), np.uint8)

    def fill(block: slice) -> bool:
        release(features.values)
        return _encode(features.rows, block.start, step, codes[block])

    return {"codes": codes} if all(threads.each(fill, threads.split(len(codes), features.entries))) else {}


@row_loop
def _encode(rows: Rows, start: int, step: Step, codes: np.ndarray) -> bool:
    inverse = 1.0 / step[0]
    for index in range(len(codes)):
        is_exact = True
        for position in rows.positions(start + index):
            column, value = rows.entry(start + index, position)
            code = np.rint(value * inverse)
            code = code if 0.0 <= code <= _MOST_CODE else 0.0
            is_exact &= multiple(code, step[0], step[1]) == value
            codes[index, column] = np.int32(code)
        if not is_exact:
            return False
    return True
