"""Plain dense and sparse arrays, and conversions between them."""

import mmap
from typing import TypeAlias

import numpy as np
from scipy import sparse

from riskmin.solvers.matrix.genotypes import Genotypes

Features: TypeAlias = np.ndarray | sparse.csr_array
Arrays = dict[str, np.ndarray]

_CSR_PARTS = ("data", "indices", "indptr", "shape")


def is_quicker_sparse(values: Features) -> bool:
    """For products with many columns at once, where on full or short rows BLAS makes up for the zeros."""
    entries = np.count_nonzero(values) if isinstance(values, np.ndarray) else values.size
    return values.shape[1] > 64 and entries < 0.4 * values.shape[0] * values.shape[1]


def dense(values: Features, dtype: type) -> np.ndarray:
    """In C order. It may be the same array."""
    return np.ascontiguousarray(values if isinstance(values, np.ndarray) else values.toarray(), dtype)


def sparse_rows(values: Features, dtype: type) -> sparse.csr_array:
    """Several times as quick as scipy's own conversion."""
    values = values.toarray() if isinstance(values, Genotypes) else values
    if not isinstance(values, np.ndarray):
        return values.astype(dtype, copy=False)
    stored = np.flatnonzero(values != 0)
    starts = np.searchsorted(stored, np.arange(len(values) + 1) * values.shape[1])
    index = np.int32 if len(stored) < 2**31 else np.int64
    columns = (stored % values.shape[1]).astype(index)
    return sparse.csr_array(
        (values.ravel()[stored].astype(dtype), columns, starts.astype(index)), values.shape
    )


def take_rows(values: Features, rows: np.ndarray | slice) -> Features:
    """A slice has no step. scipy's own slicing copies entry by entry."""
    if isinstance(values, np.ndarray) or not isinstance(rows, slice):
        return values[rows]
    first, stop, _ = rows.indices(values.shape[0])
    ends = values.indptr[first : max(stop, first) + 1]
    own = slice(ends[0], ends[-1])
    taken = sparse.csr_array((len(ends) - 1, values.shape[1]), dtype=values.dtype)
    taken.data, taken.indices, taken.indptr = values.data[own], values.indices[own], ends - ends[0]
    return taken


def release(values: Features) -> None:
    """Take a mapped matrix's pages out of this process's memory. They come back if it is read again."""
    for owner in [values] if isinstance(values, np.ndarray) else [values.data, values.indices]:
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Those whose names begin with it, by the rest of their names."""
    return {name.removeprefix(prefix): each for name, each in arrays.items() if name.startswith(prefix)}


def to_arrays(values: sparse.csr_array, prefix: str = "") -> Arrays:
    return {prefix + name: np.asarray(getattr(values, name)) for name in _CSR_PARTS}


def from_arrays(arrays: Arrays, prefix: str = "") -> sparse.csr_array:
    *parts, shape = (arrays[prefix + name] for name in _CSR_PARTS)
    return sparse.csr_array(tuple(parts), tuple(shape))


def is_constant(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Whether each column's least and greatest value differ only by rounding, as 0.3 and 0.1 + 0.2 do."""
    noise = 2 * np.finfo(np.float32).eps if low.dtype == np.float32 else 64 * np.finfo(np.float64).eps
    low, high = low.astype(np.float64), high.astype(np.float64)
    size = np.maximum(-low, high)
    exact = (low % 1 == 0) & (high % 1 == 0) & (size <= 2**53)
    return (low == high) | (~exact & (high / 2 - low / 2 <= noise * size / 2))
