"""Processor instructions that numba does not emit by itself. They work inside kernels only.

Its vectoriser leaves a loop as short as one over the classes scalar, so such loops are written on `Lanes`:
64 bytes of floats in registers. Nothing here checks bounds.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANE_BYTES = 64
LANES = 8  # of float64


def in_lanes(height: int, count: int) -> np.ndarray:
    """Zeros with at least `count` columns: a multiple of LANES, and no load spans two cache lines."""
    width = count + -count % LANES
    spare = np.zeros(height * width + LANES)
    return spare[-spare.ctypes.data % LANE_BYTES // spare.itemsize :][: height * width].reshape(height, width)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.itemsize = dtype, dtype.bitwidth // 8
        element = ir.DoubleType() if self.itemsize == 8 else ir.FloatType()
        self.vector = ir.VectorType(element, LANE_BYTES // self.itemsize)
        super().__init__(f"Lanes({dtype})")


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _address(context: Any, builder: Any, kind: Any, arguments: Any, pointee: Any) -> Any:
    array, offset = arguments[:2]
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """Of the array's type."""
    lanes = _Lanes(array.dtype)
    return lanes(array), lambda *_: ir.Constant(lanes.vector, None)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes from array.flat[offset] on."""
    lanes = _Lanes(array.dtype)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments, lanes.vector), align=lanes.itemsize)

    return lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _address(context, builder, array, arguments, lanes.vector), align=lanes.itemsize
        )

    return types.void(array, types.intp, _Lanes(array.dtype)), emit


@intrinsic
def multiply_add(_: Any, factor: Any, lanes: Any, total: Any) -> Any:
    """factor * lanes + total"""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factors = ir.Constant(lanes.vector, None)
        for lane in range(lanes.vector.count):
            factors = builder.insert_element(factors, arguments[0], ir.IntType(32)(lane))
        product = builder.fmul(factors, arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return lanes(lanes.dtype, lanes, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring array.flat[offset] into the cache. Any offset is safe."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address, flag = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(2), flag(1)])  # to read, into level 2, as data

    return types.void(array, types.intp), emit
