"""Products with a constant matrix. ONNX has no sparse product, and a runtime makes a sparse tensor dense."""

import numpy as np
from scipy import sparse

from riskmin.solvers.graph.values import Value, doubles, op, side_by_side
from riskmin.solvers.matrix.arrays import Features

_SMALL = 2**16  # entries, zeros too. So small a matrix is always written out
_MOST_ZEROS = 10  # for each entry that is not 0, in a larger matrix that is written out
_LEAST_GROUP, _MOST_GROUPS = 8, 512  # of a sparse matrix's columns


def times(values: Value, matrix: Features) -> Value:
    """values @ matrix. A few of a sparse matrix's columns use few of its rows, and are dense on those."""
    if isinstance(matrix := _dense_if_cheap(matrix), np.ndarray):
        return op("MatMul", values, doubles(matrix))
    by_column, products = matrix.T.tocsr(), []
    step = max(_LEAST_GROUP, -(-matrix.shape[1] // _MOST_GROUPS))
    for start in range(0, matrix.shape[1], step):
        group = by_column[start : start + step]
        used = np.unique(group.indices) if group.nnz else np.zeros(1, np.int32)
        products.append(op("MatMul", values.columns(used), doubles(group[:, used].toarray().T)))
    return side_by_side(products)


def sum_of_rows(matrix: Features, chosen: Value) -> Value:
    """For each row of `chosen`, which holds int64, the sum of those rows of the matrix."""
    if isinstance(matrix := _dense_if_cheap(matrix), np.ndarray):
        return op("Gather", doubles(matrix), chosen).sum(keepdims=False)
    starts, picks = matrix.indptr.astype(np.int64), chosen.flat()
    stops = op("Gather", starts, picks + 1)
    ends = op("CumSum", stops - op("Gather", starts, picks), 0)
    # The picked rows' entries are laid end to end. An entry's pick is the number of picks that end before it.
    total = op("Gather", ends, [-1])
    ones = op("Expand", 1, op("Shape", ends))
    endings = op("ScatterElements", op("Expand", 0, total + 1), ends, ones, reduction="add")
    owners = op("Slice", op("CumSum", endings, 0), [0], [-1])
    entries = op("Range", 0, op("Squeeze", total), 1) + op("Gather", stops - ends, owners)

    height, picks_a_row = (op("Gather", op("Shape", chosen), [axis]) for axis in (0, 1))
    width = matrix.shape[1]
    places = owners / picks_a_row * width + op("Gather", matrix.indices, entries).cast(np.int64)
    terms = op("Gather", doubles(matrix.data), entries)
    sums = op("ScatterElements", op("Expand", 0.0, height * width), places, terms, reduction="add")
    return op("Reshape", sums, [-1, width])


def _dense_if_cheap(matrix: Features) -> np.ndarray | sparse.csr_array:
    if isinstance(matrix, np.ndarray):
        return matrix
    is_cheap = matrix.shape[0] * matrix.shape[1] <= max(_SMALL, _MOST_ZEROS * matrix.nnz)
    return matrix.toarray() if is_cheap or not matrix.nnz else matrix
