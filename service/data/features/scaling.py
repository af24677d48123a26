"""The `scale` of a spec: features = (x - offset) / divisor, the asinh of that, or rows of unit length."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.moments import Moments, moments
from riskmin.service.data.matrices import Features, csr
from riskmin.service.data.options import SCALES
from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.graph.features import GraphBlock, GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.matrix.arrays import is_constant

BY_COLUMN = ("standard", "robust")
_SORTED_ENTRIES = 2**18  # at a time, by one thread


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
    def learn(cls, name: str, batches: Batches, weights: np.ndarray, centre: bool) -> "Scaling":
        """For `global`, or a scale by column."""
        if name in BY_COLUMN:
            return cls(name, *by_column(name, moments(batches, weights), batches, weights, centre))
        return cls.uniform(name, largest_magnitude(batches) or 1.0)

    @cached_property
    def centres(self) -> bool:
        return bool(self.offset.any())

    def of_features(self, chosen: np.ndarray) -> "Scaling":
        return Scaling(
            self.name, *(each[chosen] if each.ndim else each for each in (self.offset, self.divisor))
        )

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

    def to_onnx(self, features: GraphFeatures) -> GraphFeatures:
        if self.name == "none":
            return features
        if self.name == "unit_rows":
            lengths = _lengths(features.entries())
            return GraphFeatures([each._replace(values=each.values / lengths) for each in features.blocks])
        return GraphFeatures([each._replace(values=self._of_block(each)) for each in features.blocks])

    def _of_block(self, block: GraphBlock) -> Value:
        offset, divisor = (
            each.take(block.features, mode="clip").astype(np.float64) for each in (self.offset, self.divisor)
        )
        # A category's features have no offset, and share their divisor.
        values = (block.values - offset) / divisor if block.codes is None else block.values / divisor[0]
        return _asinh(values) if self.name == "robust" else values

    def check(self, width: int) -> None:
        checks.require(self.name in SCALES, "it has an unknown scale")
        for name, array in (("offset", self.offset), ("divisor", self.divisor)):
            checks.typed(name, array, (width,) if array.ndim else (), np.float64)
        checks.require(self.offset.ndim or not self.centres, "offset has the wrong shape")

    def undo(self, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same scores from unscaled columns. `unit_rows` and `robust` are not undone."""
        if self.name in ("none", "unit_rows", "robust"):
            return coef, intercept
        coef = (coef.T / self.divisor).T
        return coef, intercept - self.offset @ coef if self.centres else intercept


def largest_magnitude(batches: Batches) -> float:
    def largest(values: Features, _: slice) -> float:
        entries = values if isinstance(values, np.ndarray) else values.data
        return max(float(entries.max(initial=0)), -float(entries.min(initial=0)))

    return max(batches.each(largest))


def by_column(
    name: str, found: Moments, batches: Batches, weights: np.ndarray, centre: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The offset and divisor of each column, from rows whose weights are all above 0.

    For `robust` they are the median, and half the distance between the quartiles. Normal data then has a
    spread near 1. Where most values are equal, or the matrix is sparse, the deviation stands in for that.
    """
    offset, divisor = _standard(found, centre)
    if name == "standard" or not found.is_dense:
        return offset, divisor
    low, middle, high = np.hstack([_quartiles(some, weights) for some in batches.by_columns()])
    return middle if centre else offset, np.where(is_constant(low, high), divisor, high / 2 - low / 2)


def _standard(found: Moments, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    if found.is_dense:
        # What centring leaves of a constant column's rounding errors, an infinite divisor brings to 0.
        offset, is_left = found.mean if centre else np.zeros_like(found.mean), found.low != found.high
    else:
        # Centring would make sparse data dense. With a free intercept it only moves the intercept, so
        # dividing alone poses the same problem. A constant column is brought to 0 by its divisor instead.
        offset, is_left = np.array(0.0), found.mean != 0
    return offset, np.where(found.deviation == 0, np.where(centre & is_left, np.inf, 1.0), found.deviation)


def _quartiles(some: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Three x columns."""

    def of_columns(own: slice) -> np.ndarray:
        values = np.ascontiguousarray(some[:, own].T)
        order, columns = np.argsort(values, axis=1), np.arange(len(values))
        shares = weights[order].cumsum(axis=1) / weights.sum()
        places = [order[columns, (shares < share).sum(axis=1)] for share in (0.25, 0.5, 0.75)]
        return values[columns, places].astype(np.float64)

    return np.hstack(
        threads.each(of_columns, threads.chunks(some.shape[1], 1 + _SORTED_ENTRIES // len(some)))
    )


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


def _lengths(entries: Value) -> Value:
    """1 for a row of zeros. In units of the largest entry, squares neither overflow nor vanish."""
    largest = abs(entries).max()
    shares = entries / largest
    return op("Where", op("Equal", largest, 0.0), 1.0, largest * op("Sqrt", (shares * shares).sum()))


def _asinh(values: Value) -> Value:
    """onnxruntime has the operator Asinh only in single precision."""
    unit = op("Max", abs(values), 1.0)
    size, one = abs(values) / unit, op("Div", 1.0, unit)
    return op("Sign", values) * (op("Log", unit) + op("Log", size + op("Sqrt", size * size + one * one)))
