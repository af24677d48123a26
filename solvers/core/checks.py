"""Checks on arrays that came from elsewhere. Compiled kernels index without checking bounds."""

import numpy as np
from scipy import sparse

from riskmin.solvers.core.errors import Damaged
from riskmin.solvers.matrix.arrays import Arrays, Features

Shape = tuple[int | None, ...]  # None stands for any length


def require(holds: object, what: str) -> None:
    if not holds:
        raise Damaged(what)


def typed(name: str, array: np.ndarray, shape: Shape, *types: type) -> None:
    fits = array.ndim == len(shape) and all(
        each in (None, own) for each, own in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has the wrong shape")
    require(array.dtype in types, f"{name} has the wrong type")


def within(name: str, array: np.ndarray, low: float, high: float) -> None:
    require(not array.size or low <= array.min() <= array.max() <= high, f"{name} has a value out of range")


def numbers(name: str, array: np.ndarray, shape: Shape, low: float = -np.inf, high: float = np.inf) -> None:
    """They must be finite."""
    typed(name, array, shape, np.float64, np.float32)
    largest = np.finfo(np.float64).max
    within(name, array, np.maximum(low, -largest), np.minimum(high, largest))


def indices(name: str, array: np.ndarray, shape: Shape, stop: int, start: int = 0) -> None:
    typed(name, array, shape, np.int32, np.int64)
    within(name, array, start, stop - 1)


def offsets(name: str, array: np.ndarray, count: int | None, total: int, least: int = 0) -> None:
    """Where each of `count` runs, of `least` entries or more, starts among `total`; and then their end."""
    indices(name, array, (None if count is None else count + 1,), total + 1)
    require(len(array) and array[0] == 0 and array[-1] == total, f"{name} does not cover its entries")
    within(name, np.diff(array), least, total)


def matrix(name: str, values: Features, shape: Shape) -> None:
    if not isinstance(values, sparse.csr_array):
        return numbers(name, values, shape)
    typed(name, np.broadcast_to(0.0, values.shape), shape, np.float64)
    numbers(name, values.data, (None,))
    indices(name, values.indices, values.data.shape, values.shape[1])
    return offsets(name, values.indptr, values.shape[0], len(values.data))


def means(average: Arrays | None, width: int) -> None:
    """As `attribution.mean_row` gives them."""
    if average is not None:
        numbers("means", average["means"], (width,))
