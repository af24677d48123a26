"""The kernels, with LIBSVM's parameters, a block of values at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.families.kernel.options import KernelOptions
from riskmin.solvers.matrix.arrays import Arrays, Features, dense, is_quicker_sparse, sparse_rows, take_rows
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.products import MOST_PANEL_ROWS, times

_TILE = 512  # rows a side: large enough for BLAS, and small enough for the processor's cache
_WIDEST_LONE_ROW = 2**17  # that is made dense, since a product of two sparse matrices is slow to begin


@dataclass(frozen=True, eq=False)
class Points:
    """Rows, ready for a kernel."""

    values: Features
    squares: np.ndarray

    @classmethod
    def of_dense(cls, values: np.ndarray) -> Self:
        return cls(values, np.einsum("ij,ij->i", values, values))

    def take(self, rows: np.ndarray | slice) -> "Points":
        return Points(take_rows(self.values, rows), self.squares[rows])

    @cached_property
    def _transposed(self) -> Features:
        if isinstance(self.values, np.ndarray):
            return self.values.T
        height, width = self.values.shape
        is_narrow = width <= (_WIDEST_LONE_ROW if height == 1 else MOST_PANEL_ROWS)
        return self.values.toarray().T.copy() if is_narrow else self.values.T.tocsr()

    def products(self, columns: "Points") -> np.ndarray:
        right = columns._transposed
        return times(self.values, right) if isinstance(right, np.ndarray) else (self.values @ right).toarray()


@dataclass(frozen=True, eq=False)
class Kernel:
    """exp(-gamma |x - z|^2), or else (gamma x.z + coef0)^degree, of which the linear kernel is a case."""

    gaussian: bool
    gamma: float
    degree: int
    coef0: float
    origin: np.ndarray | None  # taken from each row, so that distances keep their digits; None if sparse

    @classmethod
    def learn(cls, options: KernelOptions, features: Matrix, weights: np.ndarray) -> Self:
        """By default, gamma times a row's mean square length is 1. For the Gaussian that is from the mean."""
        shares, gaussian = weights / weights.sum(), options.type == "rbf"
        mean = features.rmatvec(shares[:, None])[:, 0] if gaussian else np.zeros(features.width)
        spread, origin = float(shares @ features.square_norms - mean @ mean), None
        far_out = features.width <= MOST_PANEL_ROWS and mean @ mean > 100.0 * spread
        if far_out or not is_quicker_sparse(features.values):
            centred, origin = cls(gaussian, 1.0, 1, 0.0, mean), mean
            spread = float(shares @ square_lengths(centred, features.values.__getitem__, len(shares)))
        gamma = 1.0 if options.type == "linear" else options.gamma
        gamma = gamma or (1.0 / spread if max(1e-20 * float(mean @ mean), 1e-300) < spread < 1e300 else 1.0)
        return cls(gaussian, gamma, options.degree or 1, options.coef0 or 0.0, origin)

    def points(self, features: Features, dtype: type = np.float64) -> Points:
        if self.origin is None:
            rows = sparse_rows(features, dtype)
            owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            squares = np.bincount(owners, np.square(rows.data, dtype=np.float64), rows.shape[0])
            return Points(rows, squares.astype(dtype))
        return Points.of_dense((dense(features, np.float64) - self.origin).astype(dtype, copy=False))

    def block(self, rows: Points, columns: Points) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            block = rows.products(columns)
            if not self.gaussian:
                return self._polynomial(block)
            # The floor keeps the values clear of subnormal numbers, which are slow.
            gamma = block.dtype.type(self.gamma)
            floor = block.dtype.type(-60 if block.itemsize == 4 else -600)
            _to_exponents(block, rows.squares, columns.squares, gamma, floor)
            return np.exp(block, out=block)

    def diagonal(self, squares: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.ones(len(squares)) if self.gaussian else self._polynomial(squares.copy())

    def sensitivity(self, largest_square: float) -> float:
        """A relative error e in the products moves K(x, z) by at most this times e sqrt(K(x, x) K(z, z))."""
        return 1.0 + (4.0 * self.gamma * largest_square if self.gaussian else self.degree)

    def _polynomial(self, products: np.ndarray) -> np.ndarray:
        products *= self.gamma
        products += self.coef0
        power = products.copy()
        for bit in bin(self.degree)[3:]:  # by squaring: pow is slow on negative numbers
            power *= power
            if bit == "1":
                power *= products
        return power

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        scalars = {name: arrays[name].item() for name in ("gaussian", "gamma", "degree", "coef0")}
        return cls(**scalars, origin=arrays.get("origin"))


@row_loop
def _to_exponents(
    products: np.ndarray, rows: np.ndarray, columns: np.ndarray, gamma: Any, floor: Any
) -> None:
    """-gamma |x - z|^2, from the products and the square lengths."""
    zero = floor - floor
    for row in range(len(rows)):
        line, square = products[row], rows[row]
        for column in range(len(columns)):
            exponent = gamma * (line[column] + line[column] - square - columns[column])
            line[column] = zero if exponent > zero else floor if exponent < floor else exponent


def with_kernel(settings: ConvexSettings, kernel: Kernel) -> ConvexSettings:
    """With the gamma that was chosen."""
    if settings.options.type == "linear":
        return settings
    return replace(settings, options=replace(settings.options, gamma=kernel.gamma))


def check_range(kernel: Kernel, squares: np.ndarray) -> None:
    if not (squares.max() < 1e300 and kernel.diagonal(squares).max() < 1e150):
        raise Unsupported(
            "The kernel's values overflow. Scale the data, or lower kernel.gamma or kernel.degree."
        )


def tiles(length: int) -> list[slice]:
    """At least two, so that two threads have work."""
    count = 2 * -(-length // (2 * _TILE))
    return threads.chunks(length, max(64, -(-length // max(count, 1))))


def square_lengths(kernel: Kernel, fetch: Callable[[slice], Features], count: int) -> np.ndarray:
    return np.concatenate(threads.each(lambda tile: kernel.points(fetch(tile)).squares, tiles(count)))
