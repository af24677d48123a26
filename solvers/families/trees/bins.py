"""Cutting each column into bins. A tree's split is then a set of bins, for numbers and categories alike."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.matrix.arrays import is_constant
from riskmin.solvers.matrix.matrix import Matrix

MISSING = 255  # the bin of NaN, and of a category that is unknown or too rare for a bin of its own
BINS = MISSING + 1
FIRST_BINS = np.packbits(np.tri(BINS + 1, BINS, -1, bool), axis=1, bitorder="little")  # as bits, by count
_BLOCK_ENTRIES = 2**19
_WIDE_GAPS = 24


class Bins(NamedTuple):
    """For the columns that are not constant."""

    places: np.ndarray  # by feature: its place among those, or -1
    categorical: np.ndarray
    starts: np.ndarray  # of each one's `edges`
    edges: np.ndarray  # ascending: the values between a number's bins, or the levels that have a bin


def learn(features: Matrix, present: np.ndarray) -> Bins:
    """From the rows that are `present`."""
    categorical = np.zeros(features.width, bool)
    categorical[list(features.categories)] = True
    features = features if present.all() else Matrix(features.values[present])
    stored = np.flatnonzero(features.densities)
    entries = (features.densities[stored] * features.height).cumsum()
    blocks = np.split(stored, np.flatnonzero(np.diff(entries // _BLOCK_ENTRIES)) + 1)
    features.columns(stored[:0])  # so that a sparse matrix is transposed once, and not in each thread
    parts = threads.each(lambda own: _edges(*_sorted(features.columns(own)), categorical[own]), blocks)
    edges, sizes = map(np.concatenate, zip(*parts, strict=True))
    used = stored[sizes > 0]
    places = np.full(features.width, -1, np.int32)
    places[used] = np.arange(len(used))
    return Bins(places, categorical[used], np.r_[0, sizes[sizes > 0].cumsum()], edges)


def thinned(bins: Bins, most: np.ndarray) -> Bins:
    """With at most so many edges in each number column, evenly spaced from its first."""
    sizes = np.diff(bins.starts)
    strides = np.where(bins.categorical, 1, -(-sizes // most))
    kept = (np.arange(len(bins.edges)) - np.repeat(bins.starts[:-1], sizes)) % np.repeat(strides, sizes) == 0
    return bins._replace(starts=np.r_[0, (-(-sizes // strides)).cumsum()], edges=bins.edges[kept])


def _sorted(columns: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's values in order, end to end; the column of each; and how many rows each stands for."""
    if isinstance(columns.values, np.ndarray):
        values = np.sort(columns.values, axis=1).ravel().astype(np.float64, copy=False)
        return values, np.repeat(np.arange(columns.height), columns.width), np.ones(len(values), np.int64)
    lengths = np.diff(columns.values.indptr)
    zeros = columns.width - lengths  # one 0 is added to stand for them all
    values = np.insert(columns.values.data.astype(np.float64), columns.values.indptr[:-1][zeros > 0], 0.0)
    lengths = lengths + (zeros > 0)
    _sort_each(values, lengths.cumsum(dtype=np.int64))
    owners, counts = np.repeat(np.arange(columns.height), lengths), np.ones(len(values), np.int64)
    at_zero = np.flatnonzero(values == 0)
    with_zero, firsts = np.unique(owners[at_zero], return_index=True)
    counts[at_zero[firsts]] = np.maximum(zeros[with_zero], 1)
    return values, owners, counts


@compiled
def _sort_each(values: np.ndarray, ends: np.ndarray) -> None:
    start = 0
    for end in ends:
        values[start:end].sort()
        start = end


def _edges(
    values: np.ndarray, owners: np.ndarray, counts: np.ndarray, categorical: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Several columns' edges, end to end, and how many each has. Numbers are cut midway between values."""
    width, known = len(categorical), ~np.isnan(values)
    has_missing = np.bincount(owners[~known], minlength=width) > 0
    values, owners, counts = values[known], owners[known], counts[known]
    if not len(values):
        return values, np.zeros(width, np.int64)
    firsts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])])
    distinct, owners, counts = values[firsts], owners[firsts], np.add.reduceat(counts, firsts)
    bounds = np.searchsorted(owners, np.arange(width + 1))
    constant = is_constant(distinct.take(bounds[:-1], mode="clip"), distinct[bounds[1:] - 1])

    # Each distinct value has an edge above it or, for a level, is one.
    is_last = np.r_[owners[1:] != owners[:-1], True]
    following = np.r_[distinct[1:], distinct[-1]]
    middles = distinct / 2 + following / 2
    edges = np.where(categorical[owners] | is_last | (middles >= following), distinct, middles)
    # In a constant column, only whether it is missing tells rows apart.
    kept = np.where(constant[owners], is_last & has_missing[owners], categorical[owners] | ~is_last)
    for column in np.flatnonzero((np.diff(bounds) > MISSING) & ~constant):
        own = slice(*bounds[column : column + 2])
        kept[own] = False
        kept[own][_commonest(counts[own]) if categorical[column] else _cuts(distinct[own], counts[own])] = (
            True
        )
    return edges[kept], np.bincount(owners[kept], minlength=width)


def _commonest(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[:MISSING]


def _cuts(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of too many values to cut above: at quantiles, where a common value takes one bin's share."""
    special = _rare_cuts(distinct, counts) if counts.sum() > 4 * MISSING else np.zeros(0, np.intp)
    totals, bins = np.minimum(counts, counts.sum() / MISSING).cumsum(), MISSING - len(special)
    quantiles = np.searchsorted(totals, totals[-1] * np.arange(1, bins) / bins)
    return np.minimum(np.r_[quantiles, special], len(distinct) - 2)


def _rare_cuts(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Quantiles would hide a few unusual rows in a large bin. So cut in wide gaps, and near both ends."""
    totals = counts.cumsum()
    tails = 2 ** np.arange(int(np.log2(totals[-1] / MISSING)) + 1)
    low, middle, high = distinct[np.arange(1, 4) * len(distinct) // 4] / 2
    widths = np.diff(distinct / 2) / (
        np.abs(distinct[1:] / 4 + distinct[:-1] / 4 - middle) / 2 + (high - low) / 2
    )
    widest = np.argpartition(widths, -_WIDE_GAPS)[-_WIDE_GAPS:]
    return np.unique(np.r_[np.searchsorted(totals, np.r_[tails, totals[-1] - tails]), widest])
