"""Folding columns that are multiples of each other into one. In text, most n-grams occur in a single row.

Say the columns of a group are c_j x. The scores depend only on sum_j c_j w_j. For a given sum, `l2` is least
when w is proportional to c, and `l1` when all the weight is on the largest |c_j|. So the optimum is w = F v,
where F has one unit column a group, and Omega(F v) = Omega(v). The problem on X F therefore has the same
objective and the same dual objective as that on X, and a gap for one is a gap for the other.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from solvers.jit import kernel
from solvers.matrix import Arrays, Matrix, from_arrays, to_arrays
from solvers.rows import SparseRows

Unfold = Callable[[np.ndarray], np.ndarray]

_WIDE = 4  # columns a row; in narrower data few columns are alike


def fold(features: Matrix, l1_ratio: float) -> tuple[Matrix, Unfold]:
    """The folded matrix, and the map from its weights to those of `features`."""
    if not features.is_sparse or features.width < _WIDE * features.height or l1_ratio not in (0.0, 1.0):
        return features, lambda coef: coef
    name = "folded-l1" if l1_ratio else "folded-l2"
    arrays = features.derived(name, lambda: _fold(features.values, keep_largest=bool(l1_ratio)))

    def unfold(coef: np.ndarray) -> np.ndarray:
        unfolded = np.take(coef, arrays["groups"], axis=0)
        unfolded *= arrays["factors"][:, None]
        return unfolded

    return Matrix(from_arrays(arrays), lambda part, make: features.derived(f"{name}.{part}", make)), unfold


def _fold(values: sparse.csr_array, keep_largest: bool) -> Arrays:
    """X F, and F as each column's group and factor."""
    columns = sparse.csr_array(values.T)
    columns.eliminate_zeros()
    rows = SparseRows(columns.indptr, columns.indices, columns.data)
    groups, leaders = _group(rows, values.shape[1])
    # Frequent columns are numbered first, so that their weights share cache lines.
    order = np.argsort(columns.indptr[leaders] - columns.indptr[leaders + 1], kind="stable")
    groups, leaders = np.argsort(order).astype(np.int32)[groups], leaders[order]
    factors, lengths = _factors(rows, groups, leaders, keep_largest)
    del rows
    columns = columns[leaders]
    if not keep_largest:
        columns.data = columns.data * np.repeat(lengths, np.diff(columns.indptr))
    return {"groups": groups, "factors": factors, **to_arrays(sparse.csr_array(columns.T))}


@kernel
def _first(columns: SparseRows, column: int) -> float:
    start = columns.starts[column]
    return np.float64(columns.values[start]) if start < columns.starts[column + 1] else 0.0


@kernel
def _hash(columns: SparseRows, column: int) -> np.uint64:
    """The same for columns that are `_alike`."""
    bits, first = np.uint64(0), _first(columns, column)
    for position in columns.positions(column):
        row, value = columns.entry(column, position)
        for part in (np.uint64(row + 1), np.float64(value / first).view(np.uint64)):
            bits = (bits ^ part) * np.uint64(0x9E3779B97F4A7C15)
            bits ^= bits >> np.uint64(32)
    return bits


@kernel
def _alike(columns: SparseRows, one: int, other: int) -> bool:
    """Whether two columns are equal once each is divided by its first entry."""
    if len(columns.positions(one)) != len(columns.positions(other)):
        return False
    shift = columns.starts[other] - columns.starts[one]
    for position in columns.positions(one):
        row, value = columns.entry(one, position)
        other_row, other_value = columns.entry(other, position + shift)
        ratio = value / _first(columns, one)
        if (
            row != other_row
            or ratio != other_value / _first(columns, other)
            or not 1e-300 < abs(ratio) < 1e300
        ):
            return False
    return True


@kernel
def _group(columns: SparseRows, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's group, and each group's largest column, by a hash table with linear probing."""
    table = np.zeros(width + width // 2 + 1, np.int32)  # a group plus 1, or 0 where the slot is free
    groups, leaders, count = np.empty(width, np.int32), np.empty(width, np.int32), 0
    for column in range(width):
        slot = np.int64(_hash(columns, column) % np.uint64(len(table)))
        while table[slot] and not _alike(columns, column, leaders[table[slot] - 1]):
            slot = (slot + 1) % len(table)
        if not table[slot]:
            leaders[count] = column
            count += 1
            table[slot] = count
        group = groups[column] = table[slot] - 1
        if abs(_first(columns, column)) > abs(_first(columns, leaders[group])):
            leaders[group] = column
    return groups, leaders[:count]


@kernel
def _factors(
    columns: SparseRows, groups: np.ndarray, leaders: np.ndarray, keep_largest: bool
) -> tuple[np.ndarray, np.ndarray]:
    """F's entries, and how many times longer each folded column is than its leader."""
    factors, squares = np.zeros(len(groups)), np.zeros(len(leaders))
    largest = np.array([_first(columns, leader) for leader in leaders])
    for column, group in enumerate(groups):
        if column == leaders[group]:
            factors[column] = 1.0
        elif not keep_largest and largest[group] != 0.0:
            factors[column] = _first(columns, column) / largest[group]
        squares[group] += factors[column] ** 2
    lengths = np.sqrt(squares)
    for column, group in enumerate(groups):
        factors[column] /= lengths[group]
    return factors, lengths
