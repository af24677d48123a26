"""The ends, weighted mean and deviation of each column, from one pass over batches of rows."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data.features.batches import Batches
from riskmin.service.data.matrices import Features, csr
from riskmin.solvers.matrix.arrays import is_constant


class Moments(NamedTuple):
    weight: float  # of the rows
    low: np.ndarray  # by column, like the next three
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray  # of the population
    is_dense: bool


def moments(batches: Batches, weights: np.ndarray) -> Moments:
    """The weights must be above 0. A constant column gets exactly its value as the mean, and deviation 0."""
    found = reduce(_merged, batches.each(lambda values, own: _of_batch(values, weights[own])))
    constant = is_constant(found.low, found.high)
    return found._replace(
        mean=np.where(constant, found.low, found.mean), deviation=np.where(constant, 0.0, found.deviation)
    )


def means(batches: Batches, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each dense column's weighted mean over the values that it has, or 0; and whether it lacks any."""
    shares = weights / weights.sum()

    def sums(values: np.ndarray, own: slice) -> tuple[np.ndarray, ...]:
        missing = np.isnan(values)
        lacks, share = missing.any(axis=0), np.full(batches.width, shares[own].sum())
        ends = np.fmin.reduce(values), np.fmax.reduce(values)
        if lacks.any():
            values, share = np.where(missing, 0.0, values), _sum(shares[own], ~missing)
        return *ends, _sum(shares[own], values), share, lacks

    def merged(first: tuple[np.ndarray, ...], second: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        joins = (np.fmin, np.fmax, np.add, np.add, np.logical_or)
        return tuple(join(*pair) for join, *pair in zip(joins, first, second, strict=True))

    with np.errstate(all="ignore"):
        low, high, total, share, lacks = reduce(merged, batches.each(sums))
        mean = np.where(is_constant(low, high) | (share == 0), low, (total / share).clip(low, high))
    return np.where(np.isnan(low), 0.0, mean), lacks


def _sum(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """By einsum rather than BLAS, whose rounding can depend on the number of threads."""
    return np.einsum("i,ij->j", shares, values)


def _of_batch(values: Features, weights: np.ndarray) -> Moments:
    weight, is_dense = float(weights.sum()), isinstance(values, np.ndarray)
    low, high = (values.min(axis=0), values.max(axis=0)) if is_dense else _sparse_ends(values)
    # Work in a power of two near each column's size: exact, and squares neither overflow nor vanish.
    unit = np.ldexp(1.0, np.frexp(np.maximum(-low.astype(np.float64), high))[1] - 1)
    mean, variance = (_dense_moments if is_dense else _sparse_moments)(values, weights / weight, unit)
    return Moments(weight, low, high, mean * unit, np.sqrt(variance) * unit, is_dense)


def _merged(first: Moments, second: Moments) -> Moments:
    """As by Chan, Golub and LeVeque (1983), but without squares, which might overflow."""
    weight = first.weight + second.weight
    p, q = first.weight / weight, second.weight / weight
    within = np.hypot(np.sqrt(p) * first.deviation, np.sqrt(q) * second.deviation)
    between = 2 * np.sqrt(p * q) * (first.mean / 2 - second.mean / 2)
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    mean = p * first.mean + q * second.mean
    return Moments(weight, low, high, mean, np.hypot(within, between), first.is_dense)


def _dense_moments(values: np.ndarray, shares: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = values / unit
    mean = _sum(shares, values)
    values -= mean
    return mean, _sum(shares, np.square(values, out=values))


def _full_columns(values: csr_array) -> np.ndarray:
    return np.bincount(values.indices, minlength=values.shape[1]) == values.shape[0]


def _sparse_ends(values: csr_array) -> tuple[np.ndarray, np.ndarray]:
    low = np.zeros(values.shape[1], values.dtype)
    low[values.indices] = values.data  # a full column has no 0, so it starts from one of its entries
    low[~_full_columns(values)] = 0
    high = low.copy()
    np.minimum.at(low, values.indices, values.data)
    np.maximum.at(high, values.indices, values.data)
    return low, high


def _sparse_moments(values: csr_array, shares: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    def sums(entries: np.ndarray) -> np.ndarray:
        return shares @ csr(entries, values.indices, values.indptr, values.shape[1])

    data = values.data / unit[values.indices]
    mean = sums(data)
    data -= mean[values.indices]
    # In a full column the zeros' share must be exactly 0, or its rounding would swamp a small variance.
    zeros_share = np.where(_full_columns(values), 0.0, np.maximum(1 - sums(np.ones(values.nnz)), 0.0))
    return mean, sums(np.square(data, out=data)) + zeros_share * mean**2
