"""A graph is an expression: each value is an operator applied to other values, or to constants.

    scores = op("MatMul", features, coef) + intercept

Operators are those of opset 18, and of `ai.onnx.ml`. ONNX converts no types: write 1.0 beside a double, and 1
beside an int64. An expression that is written twice is exported once.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Value:
    """An attribute is a number, a string or a list of either. An array stands for a tensor."""

    operator: str
    inputs: tuple["Value | np.ndarray", ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict)

    __array_ufunc__ = None  # so that numpy leaves `array + value` to the methods below

    def __add__(self, other: Any) -> "Value":
        return op("Add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return op("Sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return op("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return op("Mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return op("Div", self, other)

    def __neg__(self) -> "Value":
        return op("Neg", self)

    def __abs__(self) -> "Value":
        return op("Abs", self)

    def __gt__(self, other: Any) -> "Value":
        return op("Greater", self, other)

    def __lt__(self, other: Any) -> "Value":
        return op("Less", self, other)

    def __and__(self, other: Any) -> "Value":
        return op("And", self, other)

    __radd__, __rmul__ = __add__, __mul__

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
