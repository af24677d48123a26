"""Merging columns that are multiples of each other. In text, most n-grams occur in a single row.

Say the columns of a group are c_j x. The scores depend only on sum_j c_j w_j. For a given sum, `l2` is least
when w is proportional to c, and `l1` when all the weight is on the largest |c_j|. So the optimum is w = F v,
where F has one unit column a group, and Omega(F v) = Omega(v). The problem on X F therefore has the same
objective and the same dual objective as that on X, and a gap for one is a gap for the other.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from solvers.compute.jit import compiled
from solvers.matrix.arrays import Arrays, from_arrays, to_arrays
from solvers.matrix.matrix import Matrix
from solvers.matrix.rows import Rows

Unmerge = Callable[[np.ndarray], np.ndarray]

_WIDE = 4  # columns a row; in narrower data few columns are alike


def merge(features: Matrix, l1_ratio: float | None) -> tuple[Matrix, Unmerge]:
    """The merged matrix, and the map from its weights to those of `features`."""
    is_wide = features.is_sparse and features.width >= _WIDE * features.height
    if not (is_wide and features.can_be_copied and l1_ratio in (0.0, 1.0)):
        return features, lambda coef: coef
    name = "folded-l1" if l1_ratio else "folded-l2"  # as they are stored
    arrays = features.derived(name, lambda: _merge(features, keep_largest=bool(l1_ratio)))
    merged = Matrix(from_arrays(arrays), lambda part, make: features.derived(f"{name}.{part}", make))
    return merged, lambda coef: _unmerge(coef, arrays["groups"], arrays["factors"])


@compiled
def _unmerge(coef: np.ndarray, groups: np.ndarray, factors: np.ndarray) -> np.ndarray:
    unmerged = np.empty((len(groups), coef.shape[1]))
    for column, group in enumerate(groups):
        for score in range(coef.shape[1]):
            unmerged[column, score] = factors[column] * coef[group, score]
    return unmerged


def _merge(features: Matrix, keep_largest: bool) -> Arrays:
    """X F, and F as each column's group and factor. Passes are by row, to spare a copy by column."""
    rows, height = features.rows, features.height
    hashes, firsts, counts = _summarise(rows, height, features.width)
    leaders = _leaders(hashes, firsts, counts)
    del hashes
    _verify(rows, height, leaders, firsts)
    # Frequent columns are numbered first, so that their weights share cache lines.
    kept = np.flatnonzero(leaders == np.arange(len(leaders), dtype=np.int32))
    kept = kept[np.argsort(-counts[kept], kind="stable")]
    entries = int(counts[kept].sum())
    del counts
    groups = np.empty(len(leaders), np.int32)
    groups[kept] = np.arange(len(kept))
    factors, lengths = _factors(leaders, firsts, groups, len(kept), keep_largest)
    del firsts
    starts = np.zeros(height + 1, np.int32 if entries < 2**31 else np.int64)
    data, columns = np.empty(entries), np.empty(entries, np.int32)
    _copy_leaders(rows, leaders, groups, lengths, starts, columns, data)
    merged = sparse.csr_array((data, columns, starts), (height, len(kept)))
    merged.sort_indices()
    return {"groups": groups, "factors": factors, **to_arrays(merged)}


@compiled
def _summarise(rows: Rows, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's hash once it is divided by its first entry, that entry, and its number of entries."""
    hashes, firsts, counts = np.zeros(width, np.uint64), np.zeros(width), np.zeros(width, np.int32)
    for row in range(height):
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if firsts[column] == 0.0:
                firsts[column] = value
            counts[column] += 1
            bits = hashes[column]
            for part in (np.uint64(row + 1), np.float64(value / firsts[column]).view(np.uint64)):
                bits = (bits ^ part) * np.uint64(0x9E3779B97F4A7C15)
                bits ^= bits >> np.uint64(32)
            hashes[column] = bits
    return hashes, firsts, counts


@compiled
def _leaders(hashes: np.ndarray, firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each column, the largest one with its hash and count, by a table with linear probing."""
    table = np.full(len(hashes) + len(hashes) // 2 + 1, -1, np.int32)
    slots = np.empty(len(hashes), np.int32)
    for column, bits in enumerate(hashes):
        slot = np.int64(bits % np.uint64(len(table)))
        while table[slot] >= 0 and (hashes[table[slot]] != bits or counts[table[slot]] != counts[column]):
            slot = (slot + 1) % len(table)
        if table[slot] < 0 or abs(firsts[column]) > abs(firsts[table[slot]]):
            table[slot] = column
        slots[column] = slot
    for column in range(len(slots)):
        slots[column] = table[slots[column]]
    return slots


@compiled
def _verify(rows: Rows, height: int, leaders: np.ndarray, firsts: np.ndarray) -> None:
    """Hashes can agree by chance: a column that differs from its leader anywhere is set on its own."""
    ratios = np.zeros(len(leaders))
    for row in range(height):
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            ratios[column] = value / firsts[column]
        for position in rows.positions(row):
            column, _ = rows.entry(row, position)
            if ratios[column] != ratios[leaders[column]] or not 1e-300 < abs(ratios[column]) < 1e300:
                leaders[column] = column
        for position in rows.positions(row):
            ratios[rows.entry(row, position)[0]] = 0.0


@compiled
def _factors(
    leaders: np.ndarray, firsts: np.ndarray, groups: np.ndarray, count: int, keep_largest: bool
) -> tuple[np.ndarray, np.ndarray]:
    """F's entries, and how many times longer each merged column is than its leader. Completes `groups`."""
    factors, squares = np.zeros(len(leaders)), np.zeros(count)
    for column, leader in enumerate(leaders):
        groups[column] = groups[leader]
        if column == leader:
            factors[column] = 1.0
        elif not keep_largest and firsts[leader] != 0.0:
            factors[column] = firsts[column] / firsts[leader]
        squares[groups[column]] += factors[column] ** 2
    lengths = np.sqrt(squares)
    for column, group in enumerate(groups):
        factors[column] /= lengths[group]
    return factors, lengths


@compiled
def _copy_leaders(
    rows: Rows,
    leaders: np.ndarray,
    groups: np.ndarray,
    lengths: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    data: np.ndarray,
) -> None:
    end = 0
    for row in range(len(starts) - 1):
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if leaders[column] == column:
                columns[end], data[end] = groups[column], value * lengths[groups[column]]
                end += 1
        starts[row + 1] = end
