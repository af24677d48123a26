"""Merging columns that are multiples of each other. In text, most n-grams occur in a single row.

Say the columns of a group are c_j x. The scores depend only on sum_j c_j w_j. For a given sum, `l2` is least
when w is proportional to c, and `l1` when all the weight is on the largest |c_j|. So the optimum is w = F v,
where F has one unit column a group, and Omega(F v) = Omega(v). The problem on X F therefore has the same
objective and the same dual objective as that on X, and a gap for one is a gap for the other.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.compute.simd import prefetch
from riskmin.solvers.matrix.arrays import Arrays, from_arrays, to_arrays
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.rows import SparseRows

Unmerge = Callable[[np.ndarray], np.ndarray]

_RECORD = 4  # the size of what is known of a column, in hashes
_PIECE = 2**16  # columns. Whole arrays of millions would each take fresh memory
_WIDE = 4  # columns a row; in narrower data few columns are alike


def merge(features: Matrix, l1_ratio: float | None) -> tuple[Matrix, Unmerge]:
    """The merged matrix, and the map from its weights to those of `features`."""
    is_wide = features.is_sparse and features.width >= _WIDE * features.height
    if not (is_wide and features.can_be_copied and l1_ratio in (0.0, 1.0)):
        return features, lambda coef: coef
    name = "folded-l1" if l1_ratio else "folded-l2"  # as they are stored
    arrays = features.derived(name, lambda: _merge(features, keep_largest=bool(l1_ratio)))
    merged = Matrix(from_arrays(arrays), features.cache_under(name))
    return merged, lambda coef: _unmerge(coef, arrays["groups"], arrays["factors"])


def _unmerge(coef: np.ndarray, groups: np.ndarray, factors: np.ndarray) -> np.ndarray:
    unmerged = np.empty((len(groups), coef.shape[1]))
    blocks = threads.split(len(groups), unmerged.size)
    threads.each(lambda own: _spread(coef, groups[own], factors[own], unmerged[own]), blocks)
    return unmerged


@row_loop
def _spread(coef: np.ndarray, groups: np.ndarray, factors: np.ndarray, unmerged: np.ndarray) -> None:
    for column, group in enumerate(groups):
        for score in range(coef.shape[1]):
            unmerged[column, score] = factors[column] * coef[group, score]


class _Signatures(NamedTuple):
    """What is known of a column lies in one cache line, since columns are met in no order."""

    hashes: np.ndarray  # once the column is divided by its first entry
    firsts: np.ndarray
    counts: np.ndarray  # of entries
    leaders: np.ndarray  # the largest column that it is a multiple of
    seen: np.ndarray  # its entry in the present row, over its first


def _merge(features: Matrix, keep_largest: bool) -> Arrays:
    """X F, and F as each column's group and factor. Passes are by row, to spare a copy by column."""
    rows, height, width = features.rows, features.height, features.width
    assert isinstance(rows, SparseRows)
    table = np.zeros(width, list(zip(_Signatures._fields, ("u8", "f8", "i4", "i4", "f8"), strict=True)))
    known = _Signatures(*(table[name] for name in _Signatures._fields))
    bounds = threads.split(width, features.entries, most=threads.count())
    threads.each(partial(_summarise, rows, known), [(own.start, own.stop) for own in bounds])
    _find_leaders(known, np.full(1 << (3 * width // 2).bit_length(), -1, np.int32))
    _verify(rows, known)
    # Frequent columns are numbered first, so that their weights share cache lines.
    kept = np.flatnonzero(known.leaders == np.arange(width, dtype=np.int32))
    counts = known.counts[kept]
    kept = kept[np.argsort(-np.minimum(counts, 2**15 - 1).astype(np.int16), kind="stable")]
    groups, factors, lengths = _grouped(known, kept, keep_largest)
    del table, known
    places = np.full(width, -1, np.int32)
    places[kept] = np.arange(len(kept))
    entries = int(counts.sum())
    starts = np.zeros(height + 1, np.int32 if entries < 2**31 else np.int64)
    data, columns = np.empty(entries + 1), np.empty(entries + 1, np.int32)
    _copy_leaders(rows, places, lengths, starts, columns, data)
    merged = data[:-1], columns[:-1], starts
    return {"groups": groups, "factors": factors, **to_arrays(sparse.csr_array(merged, (height, len(kept))))}


def _grouped(
    known: _Signatures, kept: np.ndarray, keep_largest: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's group and factor; and each merged column's length, over that of its leader."""
    width, places = len(known.leaders), known.counts  # which have served
    groups, factors, squares = np.empty(width, np.int32), np.zeros(width), np.zeros(len(kept))
    places[kept], pieces = np.arange(len(kept)), threads.chunks(width, _PIECE)

    def find(own: slice) -> None:
        leaders = known.leaders[own].astype(np.intp)
        groups[own] = places[leaders]
        if not keep_largest:
            firsts = known.firsts[leaders]
            factors[own] = known.firsts[own] / np.where(firsts == 0, 1.0, firsts)

    threads.each(find, pieces)
    factors[kept] = 1.0
    for own in pieces:
        np.add.at(squares, groups[own], factors[own] ** 2)
    lengths = np.sqrt(squares)
    threads.each(lambda own: np.divide(factors[own], lengths.take(groups[own]), out=factors[own]), pieces)
    return groups, factors, lengths


@row_loop
def _summarise(rows: SparseRows, known: _Signatures, own: tuple[int, int]) -> None:
    """Of this range of the columns."""
    (hashes, firsts, counts, _, _), (first, stop) = known, own
    for row in range(len(rows.starts) - 1):
        for position in rows.positions(row):
            if first <= rows.columns[position] < stop:
                prefetch(hashes, _RECORD * np.int64(rows.columns[position]))
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            if not first <= column < stop:
                continue
            firsts[column] = value if firsts[column] == 0.0 else firsts[column]
            counts[column] += 1
            bits = hashes[column]
            for word in (np.uint64(row + 1), np.float64(value / firsts[column]).view(np.uint64)):
                bits = (bits ^ word) * np.uint64(0x9E3779B97F4A7C15)
                bits ^= bits >> np.uint64(32)
            hashes[column] = bits


@row_loop
def _find_leaders(known: _Signatures, table: np.ndarray) -> None:
    """For each column, the largest one with its hash and count, by a table with linear probing."""
    hashes, firsts, counts, slots, _ = known
    mask = len(table) - 1
    for column in range(len(hashes)):
        prefetch(table, np.int64(hashes[min(column + 16, len(hashes) - 1)]) & mask)
        prefetch(hashes, _RECORD * table[np.int64(hashes[min(column + 8, len(hashes) - 1)]) & mask])
        bits = hashes[column]
        slot = np.int64(bits) & mask
        while table[slot] >= 0 and (hashes[table[slot]] != bits or counts[table[slot]] != counts[column]):
            slot = (slot + 1) & mask
        if table[slot] < 0 or abs(firsts[column]) > abs(firsts[table[slot]]):
            table[slot] = column
        slots[column] = slot
    for column in range(len(slots)):
        slots[column] = table[slots[column]]


@row_loop
def _verify(rows: SparseRows, known: _Signatures) -> None:
    """Hashes can agree by chance: a column that differs from its leader anywhere is set on its own."""
    hashes, firsts, _, leaders, seen = known
    for row in range(len(rows.starts) - 1):
        for position in rows.positions(row):
            prefetch(hashes, _RECORD * np.int64(rows.columns[position]))
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            seen[column] = value / firsts[column]
        for position in rows.positions(row):
            column, _ = rows.entry(row, position)
            if seen[column] != seen[leaders[column]] or not 1e-300 < abs(seen[column]) < 1e300:
                leaders[column] = column
        for position in rows.positions(row):
            seen[rows.entry(row, position)[0]] = 0.0


@row_loop
def _copy_leaders(
    rows: SparseRows,
    places: np.ndarray,
    lengths: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    data: np.ndarray,
) -> None:
    """`columns` and `data` have one entry to spare, so that this needs no branch."""
    end = 0
    for row in range(len(starts) - 1):
        for position in rows.positions(row):
            column, value = rows.entry(row, position)
            columns[end], data[end] = places[column], value
            end += places[column] >= 0
        for position in range(starts[row], end):
            data[position] *= lengths[columns[position]]
        starts[row + 1] = end
