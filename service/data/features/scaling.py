"""The `scale` of a spec: features = (x - offset) / divisor, the asinh of that, or rows of unit length."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from service.data.matrices import Features, csr
from solvers.compute import threads
from solvers.matrix.arrays import is_constant

BLOCK = 2**20  # entries worked on at a time, so that temporaries stay small


@dataclass(frozen=True, eq=False)
class Scaling:
    """`offset` and `divisor` have one entry a feature, or no dimension where one value serves all."""

    name: str
    offset: np.ndarray
    divisor: np.ndarray

    @classmethod
    def uniform(cls, name: str, divisor: float = 1.0) -> "Scaling":
        return cls(name, np.array(0.0), np.array(divisor))

    @classmethod
    def learn(cls, name: str, values: Callable[[], Features], weights: np.ndarray, centre: bool) -> "Scaling":
        if name in BY_COLUMN:
            return cls(name, *BY_COLUMN[name](values(), weights, centre))
        return cls.uniform(name, largest_magnitude(values()) or 1.0 if name == "global" else 1.0)

    @cached_property
    def centres(self) -> bool:
        return bool(self.offset.any())

    def apply(self, values: Features) -> Features:
        """Of a CSR matrix only the stored entries change: the caller stores all that have an offset."""
        if self.name == "none" or (self.name == "standard" and not self.divisor.ndim):  # no number column
            return values
        if self.name == "unit_rows":
            return _unit_rows(values)
        with np.errstate(over="ignore"):
            if isinstance(values, np.ndarray):
                scaled = np.subtract(values, self.offset, dtype=np.float64)
                scaled /= self.divisor
                return self._bent(scaled)
            data = values.data.astype(np.float64)
            if self.centres:
                data -= self.offset.take(values.indices)
            data /= self.divisor.take(values.indices) if self.divisor.ndim else self.divisor
        return csr(self._bent(data), values.indices, values.indptr, values.shape[1])

    def _bent(self, scaled: np.ndarray) -> np.ndarray:
        return np.arcsinh(scaled, out=scaled) if self.name == "robust" else scaled

    def undo(self, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.name in ("none", "unit_rows", "robust"):
            return coef, intercept
        coef = (coef.T / self.divisor).T
        return coef, intercept - self.offset @ coef if self.centres else intercept


def largest_magnitude(values: Features) -> float:
    entries = values if isinstance(values, np.ndarray) else values.data
    return max(float(entries.max(initial=0)), -float(entries.min(initial=0)))


def standard(values: Features, weights: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """The offset and divisor of each column, from rows whose weights are all above 0."""
    mean, deviation = moments(values, weights)
    constant = deviation == 0
    if isinstance(values, np.ndarray):
        # What centring leaves of a constant column's rounding errors, an infinite divisor brings to 0.
        noisy = np.zeros_like(constant)
        noisy[constant] = centre & (values[:, constant] != mean[constant]).any(axis=0)
        return mean if centre else np.zeros_like(mean), np.where(
            constant, np.where(noisy, np.inf, 1.0), deviation
        )
    # Centring would make sparse data dense. With a free intercept it only moves the intercept, so
    # dividing alone poses the same problem. A constant column is brought to 0 by its divisor instead.
    divisor = np.where(constant, np.where(centre & (mean != 0), np.inf, 1.0), deviation)
    return np.array(0.0), divisor


def robust(values: Features, weights: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    """The median, and half the distance between the quartiles. Normal data then has a spread near 1.

    Where most values are equal, or the matrix is sparse, the deviation stands in for that distance.
    """
    offset, divisor = standard(values, weights, centre)
    if not isinstance(values, np.ndarray):
        return offset, divisor
    for block in threads.chunks(values.shape[1], 1 + BLOCK // len(values)):
        threads.check()
        order = np.argsort(values[:, block].T, axis=1)
        shares, columns = weights[order].cumsum(axis=1) / weights.sum(), np.arange(len(order))
        low, middle, high = (
            values[order[columns, (shares < share).sum(axis=1)], block.start + columns].astype(np.float64)
            for share in (0.25, 0.5, 0.75)
        )
        offset[block] = middle if centre else 0.0
        divisor[block] = np.where(is_constant(low, high), divisor[block], high / 2 - low / 2)
    return offset, divisor


BY_COLUMN = {"standard": standard, "robust": robust}


def moments(values: Features, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and population deviation; exactly its value and 0 if it is constant."""
    shares = weights / weights.sum()
    dense = isinstance(values, np.ndarray)
    low, high = (end if dense else end.toarray() for end in (values.min(axis=0), values.max(axis=0)))
    constant, low, high = is_constant(low, high), low.astype(np.float64), high.astype(np.float64)
    # Work in a power of two near each column's size: exact, and squares neither overflow nor vanish.
    unit = np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1] - 1)
    mean, variance = (_dense_moments if dense else _sparse_moments)(values, shares, unit)
    return np.where(constant, low, mean * unit), np.where(constant, 0.0, np.sqrt(variance) * unit)


def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the values that it has, or 0 if it has none."""
    missing = np.isnan(values)
    found = moments(np.where(missing, 0.0, values) if missing.any() else values, weights)[0]
    for at in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        present = ~missing[:, at]
        found[at] = moments(values[present, at, None], weights[present])[0][0]
    return found


def _dense_moments(values: np.ndarray, shares: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    step = max(1, BLOCK // max(1, values.shape[1]))
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    mean, variance = np.zeros_like(unit), np.zeros_like(unit)
    # einsum rather than BLAS, whose rounding can depend on the number of threads.
    for rows in blocks:
        threads.check()
        mean += np.einsum("i,ij->j", shares[rows], values[rows] / unit)
    for rows in blocks:
        threads.check()
        variance += np.einsum("i,ij->j", shares[rows], (values[rows] / unit - mean) ** 2)
    return mean, variance


def _sparse_moments(values: csr_array, shares: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, width = values.shape

    def sums(entries: np.ndarray) -> np.ndarray:
        return shares @ csr(entries, values.indices, values.indptr, width)

    data = values.data / unit[values.indices]
    mean = sums(data)
    data -= mean[values.indices]
    # In a full column the zeros' share must be exactly 0, or its rounding would swamp a small variance.
    full = np.bincount(values.indices, minlength=width) == rows
    zeros_share = np.where(full, 0.0, np.maximum(1 - sums(np.ones(values.nnz)), 0.0))
    return mean, sums(np.square(data, out=data)) + zeros_share * mean**2


def _unit_rows(values: Features) -> Features:
    # hypot, unlike a sum of squares, is right for very large and very small entries.
    if isinstance(values, np.ndarray):
        lengths = np.hypot.reduce(values, axis=1, dtype=np.float64, initial=0.0, keepdims=True)
        return values / np.where(lengths > 0, lengths, 1.0)
    data = values.data.astype(np.float64)
    counts = np.diff(values.indptr)
    lengths = np.hypot.reduceat(np.abs(data), values.indptr[:-1][counts > 0])
    data /= np.repeat(np.where(lengths > 0, lengths, 1.0), counts[counts > 0])
    return csr(data, values.indices, values.indptr, values.shape[1])
