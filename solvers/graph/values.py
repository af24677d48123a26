"""A graph is an expression: each value is an operator applied to other values, or to constants.

    scores = op("MatMul", features, coef) + intercept

Operators are those of opset 18, and of `ai.onnx.ml`. ONNX converts no types: write 1.0 beside a double, and 1
beside an int64. An expression that is written twice is exported once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


def _operator(name: str) -> Callable[..., "Value"]:
    return lambda *operands: op(name, *operands)


@dataclass(frozen=True, eq=False)
class Value:
    """An attribute is a number, a string or a list of either. An array stands for a tensor."""

    operator: str
    inputs: tuple["Value | np.ndarray", ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)

    __array_ufunc__ = None  # so that numpy leaves `array + value` to the methods below

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__ = _operator("Sub")
    __truediv__ = _operator("Div")
    __floordiv__ = _operator("Div")  # of integers that are not negative
    __mod__ = _operator("Mod")
    __neg__ = _operator("Neg")
    __abs__ = _operator("Abs")
    __gt__ = _operator("Greater")
    __lt__ = _operator("Less")
    __and__ = _operator("And")

    def __rsub__(self, other: Any) -> "Value":
        return op("Sub", other, self)

    def __bool__(self) -> bool:
        raise TypeError("A graph's value is not known until it runs. Use the operator Where.")

    def cast(self, dtype: type) -> "Value":
        return op("Cast", self, to=np.dtype(dtype))

    def columns(self, positions: Any) -> "Value":
        return op("Gather", self, positions, axis=1)

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Value":
        return op("ReduceSum", self, [axis], keepdims=int(keepdims))

    def max(self, axis: int = 1) -> "Value":
        return op("ReduceMax", self, [axis])

    def argmax(self) -> "Value":
        """For each row. A tie goes to the first."""
        return op("ArgMax", self, axis=1, keepdims=0)

    def flat(self) -> "Value":
        return op("Reshape", self, [-1])


def op(operator: str, *inputs: Any, **attributes: Any) -> Value:
    operands = (each if isinstance(each, Value) else np.asarray(each) for each in inputs)
    return Value(operator, tuple(operands), attributes)


def doubles(array: np.ndarray) -> Value:
    """A constant that is stored in its own type, which may be smaller."""
    return op("Cast", array, to=np.dtype(np.float64))


def side_by_side(values: list[Value]) -> Value:
    return values[0] if len(values) == 1 else op("Concat", *values, axis=1)


def is_finite(value: Value) -> Value:
    return abs(value) < np.inf
