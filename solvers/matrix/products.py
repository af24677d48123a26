"""Products of a block of rows with many columns, on one thread."""

import numpy as np

from riskmin.solvers.compute.jit import inlined, row_loop
from riskmin.solvers.compute.simd import LANE_BYTES, LANES, in_lanes, load, multiply_add, store, zeros
from riskmin.solvers.matrix.arrays import Features

MOST_PANEL_ROWS = 3000  # a panel must stay in the processor's second cache


def times(left: Features, right: np.ndarray) -> np.ndarray:
    """left @ right, in right's type. At a fifth full, sparse rows go about three times as fast as by BLAS."""
    if isinstance(left, np.ndarray) or len(right) > MOST_PANEL_ROWS or right.shape[1] < 8:
        return np.ascontiguousarray(left @ right, right.dtype)
    product = np.empty((left.shape[0], right.shape[1]), right.dtype)
    columns, values = left.indices.astype(np.int32, copy=False), left.data.astype(right.dtype, copy=False)
    panel = in_lanes(len(right) + 1, 4 * LANES).view(right.dtype).ravel()
    _by_panels(left.indptr.astype(np.uint64), columns, values, np.ascontiguousarray(right), panel, product)
    return product


@row_loop
def _by_panels(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    right: np.ndarray,
    panel: np.ndarray,
    product: np.ndarray,
) -> None:
    """A panel is four registers' width of `right`'s columns. A row's sums stay in those registers."""
    lanes = LANE_BYTES // right.itemsize
    size = 4 * lanes
    sums = panel[len(right) * size :]
    for first in range(0, right.shape[1], size):
        count = min(size, right.shape[1] - first)
        for line in range(len(right)):
            _copy(right[line][first : first + count], panel[line * size :])
        for row in range(len(product)):
            a = b = c = d = zeros(right)
            for position in range(starts[row], starts[row + 1]):
                value, place = values[position], np.int64(columns[position]) * size
                a = multiply_add(value, load(panel, place), a)
                b = multiply_add(value, load(panel, place + lanes), b)
                c = multiply_add(value, load(panel, place + 2 * lanes), c)
                d = multiply_add(value, load(panel, place + 3 * lanes), d)
            store(sums, 0, a), store(sums, lanes, b), store(sums, 2 * lanes, c), store(sums, 3 * lanes, d)
            _copy(sums[:count], product[row][first:])


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
