"""How a matrix is held: dense or CSR, in the narrowest exact type."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import Features, sparse_rows, take_rows
from riskmin.solvers.matrix.genotypes import Genotypes

Rows = np.ndarray | slice | None  # a slice has no step

_BLOCK = 2**20
_TINY = 4096  # entries; below this, sparse bookkeeping costs more than the zeros


def prefers_sparse(nonzeros: int, rows: int, width: int) -> bool:
    return rows * width > max(3 * nonzeros, _TINY)


def csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, width: int) -> csr_array:
    """Wrap arrays whose rows are sorted and free of repeats. Stored ones are neither copied nor scanned."""
    index_type = np.int32 if len(data) < 2**31 else np.int64  # scipy wants one type for both
    arrays = (data, indices.astype(index_type, copy=False), indptr.astype(index_type, copy=False))
    matrix = csr_array(arrays, shape=(len(indptr) - 1, width), copy=False)
    matrix.has_canonical_format = True
    return matrix


def _blocks(values: np.ndarray) -> list[slice]:
    """Rows in blocks, so that a mapped file is never copied whole."""
    return threads.chunks(len(values), 1 + _BLOCK * len(values) // (values.size + 1))


def narrowest(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.float32):
            if values.dtype == dtype or all(
                np.array_equal(values[block].astype(dtype), values[block]) for block in _blocks(values)
            ):
                return values.astype(dtype, order="C", copy=False)
    return values.astype(np.float64, order="C", copy=False)


def compact(values: Features) -> Features:
    """The stored form of finite values, whatever form they came in. A CSR argument is used up."""
    rows, width = values.shape
    if isinstance(values, np.ndarray):
        if not prefers_sparse(int(np.count_nonzero(values)), rows, width):
            return np.require(narrowest(values), requirements=["ALIGNED"])
        dtype = np.uint8 if values.dtype == np.uint8 else np.float64
        values = vstack([sparse_rows(values[block], dtype) for block in _blocks(values)], "csr")
    elif not values.data.all():
        values.eliminate_zeros()
    values = csr(narrowest(values.data), values.indices, values.indptr, width)
    return values if prefers_sparse(values.nnz, rows, width) else values.toarray()


def resize(values: Features, width: int) -> Features:
    """Drop the columns from `width` on, or add empty ones up to it."""
    if values.shape[1] == width:
        return values
    sparse = csr_array(values) if isinstance(values, np.ndarray) else values
    if sparse.shape[1] > width:
        sparse = sparse[:, :width]
    return csr(sparse.data, sparse.indices, sparse.indptr, width)


def first_non_finite(values: Features) -> tuple[int, int] | None:
    """The row and column of the first NaN or infinity."""
    entries = values if isinstance(values, np.ndarray) else values.data
    for block in _blocks(entries) if entries.size > _BLOCK else [slice(0, None)]:
        if not (finite := np.isfinite(entries[block])).all():
            if isinstance(values, np.ndarray):
                row, column = divmod(int(finite.argmin()), values.shape[1])
                return block.start + row, column
            first = block.start + int(finite.argmin())
            return row_of_entry(values.indptr, first), int(values.indices[first])
    return None


def row_of_entry(indptr: np.ndarray, entry: int) -> int:
    return int(np.searchsorted(indptr, entry, side="right")) - 1


def take(values: Features, rows: Rows) -> Features:
    return (
        values if rows is None else take_rows(values, rows) if isinstance(values, csr_array) else values[rows]
    )


def with_rows_zeroed(features: Features, kept: np.ndarray) -> Features:
    """A copy, in which only the `kept` rows have entries. Genotypes, which are all small, stay whole."""
    if isinstance(features, Genotypes):
        return features
    if isinstance(features, np.ndarray):
        return np.where(kept[:, None], features, 0)
    counts = np.diff(features.indptr)
    stored = np.repeat(kept, counts)
    return csr(
        features.data[stored], features.indices[stored], np.r_[0, (counts * kept).cumsum()], features.shape[1]
    )


def side_by_side(matrices: Sequence[Features]) -> Features:
    """If any is CSR, so is the result. It then stores every entry of the others, zeros too."""
    if len(matrices) == 1:
        return matrices[0]
    matrices = [each.toarray() if isinstance(each, Genotypes) else each for each in matrices]
    if all(isinstance(each, np.ndarray) for each in matrices):
        return np.hstack(matrices)
    return hstack(list(map(_as_csr, matrices)), "csr")


def _as_csr(values: Features) -> csr_array:
    if not isinstance(values, np.ndarray):
        return values
    height, width = values.shape
    return csr(values.ravel(), np.tile(np.arange(width), height), np.arange(height + 1) * width, width)


def spans(widths: Iterable[int]) -> list[slice]:
    """Where the columns of matrices of these widths stand, side by side."""
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
