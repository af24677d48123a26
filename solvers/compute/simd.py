"""Processor instructions that numba does not emit by itself. They work inside kernels only.

Its vectoriser leaves a loop as short as one over the classes scalar, so such loops are written on `Lanes`:
64 bytes of floats in registers. Nothing here checks bounds.
"""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANE_BYTES = 64
LANES = 8  # of float64


def in_lanes(height: int, count: int, dtype: type = np.float64) -> np.ndarray:
    """Zeros with at least `count` columns. They fill whole lanes, and no load spans two cache lines."""
    lanes = LANE_BYTES // np.dtype(dtype).itemsize
    width = count + -count % lanes
    spare: np.ndarray = np.zeros(height * width + lanes, dtype)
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


def _in_every_lane(builder: Any, value: Any, vector: Any) -> Any:
    return _shuffled(
        builder, builder.insert_element(vector(None), value, ir.IntType(32)(0)), [0] * vector.count
    )


def _shuffled(builder: Any, lanes: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), len(places))(places))


@intrinsic
def lanes_of(_: Any, array: Any) -> Any:
    """How many of its numbers a load takes. The compiler knows this, as it does not know `itemsize`."""
    return types.intp(array), lambda context, *_: context.get_constant(
        types.intp, _Lanes(array.dtype).vector.count
    )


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
    """factor * lanes + total. The factor is one number, or one for each lane."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        factors = arguments[0] if factor == lanes else _in_every_lane(builder, arguments[0], lanes.vector)
        product = builder.fmul(factors, arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return lanes(lanes if factor == lanes else lanes.dtype, lanes, lanes), emit


@intrinsic
def add_four(_: Any, array: Any, offset: Any, terms: Any, first: Any) -> Any:
    """array.flat[offset : offset + 4] += terms.flat[first : first + 4], in float32."""
    four = ir.VectorType(ir.FloatType(), 4)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        sums = _address(context, builder, array, arguments, four)
        added = builder.load(_address(context, builder, terms, arguments[2:], four), align=4)
        builder.store(builder.fadd(builder.load(sums, align=4), added), sums, align=4)

    return types.void(array, types.intp, terms, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring array.flat[offset] into the cache. Any offset is safe."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        address, flag = _address(context, builder, array, arguments, ir.IntType(8)), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(2), flag(1)])  # to read, into level 2, as data

    return types.void(array, types.intp), emit


@intrinsic
def sum_lanes(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        places = map(ir.IntType(32), range(lanes.vector.count))
        return reduce(builder.fadd, (builder.extract_element(arguments[0], place) for place in places))

    return lanes.dtype(lanes), emit


@intrinsic
def decode(_: Any, packed: Any, offset: Any, quarter: Any, tables: Any, row: Any) -> Any:
    """tables[row, code] for eight codes of two bits. `tables` is float64, with four columns.

    The eight bytes from packed.flat[offset] on hold 32 codes, and `quarter`, 0 to 3, says which eight.
    """
    lanes, word = _Lanes(types.float64), ir.IntType(64)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        words = ir.VectorType(word, LANES)
        bits = builder.load(_address(context, builder, packed, arguments, word), align=1)
        first = _in_every_lane(builder, builder.mul(arguments[2], word(16)), words)
        shifts = builder.add(first, words([*range(0, 16, 2)]))
        codes = builder.lshr(_in_every_lane(builder, bits, words), shifts)  # each in its lane's lowest bits
        place = arguments[3], builder.mul(arguments[4], word(4))
        table = builder.load(
            _address(context, builder, tables, place, ir.VectorType(ir.DoubleType(), 4)), align=8
        )
        if "+avx512f" in context.codegen().magic_tuple()[2].split(","):
            # One instruction picks by a lane's lowest three bits. With the table twice, the third is idle.
            signature = ir.FunctionType(lanes.vector, [lanes.vector, words])
            pick = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.permvar.df.512")
            return builder.call(pick, [_shuffled(builder, table, [0, 1, 2, 3] * 2), codes])
        low, high = (
            builder.icmp_unsigned("!=", builder.and_(codes, words([bit] * LANES)), words(None))
            for bit in (1, 2)
        )
        zero, one, two, three = (_shuffled(builder, table, [code] * LANES) for code in range(4))
        return builder.select(high, builder.select(low, three, two), builder.select(low, one, zero))

    return lanes(packed, types.intp, types.intp, tables, types.intp), emit
