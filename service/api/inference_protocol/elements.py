"""A tensor's elements in row-major order, as JSON and as binary data spell them."""

import math
import struct
from itertools import chain
from typing import Any

import numpy as np

from riskmin.service.data.messages import show
from riskmin.service.errors import Conflict, InvalidInput
from riskmin.service.models.signature import ElementType
from riskmin.service.schemas.inference_protocol import Datatype, InputTensor

DATATYPES: dict[ElementType, Datatype] = {
    "string": "BYTES",
    "bool": "BOOL",
    "int64": "INT64",
    "float": "FP32",
    "double": "FP64",
}

_LAYOUTS: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("u1"),
    "BF16": np.dtype("<u2"),  # the upper half of an FP32
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
}
_STRING_LENGTH = struct.Struct("<I")


def bad_input(name: str, problem: str) -> InvalidInput:
    return InvalidInput("bad_tensor", f"Input {show(name)} {problem}.")


def from_json(tensor: InputTensor) -> list[Any]:
    """A null stays. A number is taken as written, and not rounded to its datatype."""
    values, datatype = tensor.data or [], tensor.datatype
    if len(tensor.shape) == 2 and values and isinstance(values[0], list):
        if not all(isinstance(row, list) and len(row) == tensor.shape[1] for row in values):
            raise bad_input(tensor.name, f"has nested data that is not of its shape, {tensor.shape}")
        values = list(chain.from_iterable(values))
    _check_count(tensor, len(values))
    own = {str} if datatype == "BYTES" else {bool} if datatype == "BOOL" else {int, float}
    allowed = own | {type(None)}
    if not allowed.issuperset(map(type, values)):
        raise _wrong_type(tensor, next(each for each in values if type(each) not in allowed))
    if "INT" in datatype:
        limits = np.iinfo(_LAYOUTS[datatype])
        lowest, highest = limits.min, limits.max
        for each in values:
            if each is not None and not (lowest <= each <= highest and each % 1 == 0):
                raise _wrong_type(tensor, each)
    return values


def from_binary(tensor: InputTensor, data: memoryview) -> list[Any]:
    if tensor.datatype == "BYTES":
        return _strings(tensor, data)
    layout = _LAYOUTS[tensor.datatype]
    if len(data) != (size := math.prod(tensor.shape) * layout.itemsize):
        raise bad_input(
            tensor.name, f"has {len(data)} bytes, and {tensor.datatype} {tensor.shape} takes {size}"
        )
    values = np.frombuffer(data, layout)
    if tensor.datatype == "BF16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    elif tensor.datatype == "BOOL":
        if values.max(initial=0) > 1:
            raise _wrong_type(tensor, int(values.max()))
        values = values.view(bool)
    return values.tolist()


def to_binary(values: np.ndarray, datatype: Datatype) -> bytes:
    if datatype == "BYTES":
        return b"".join(_STRING_LENGTH.pack(len(each)) + each for each in map(str.encode, values))
    try:
        return values.astype(_LAYOUTS[datatype], copy=False).tobytes()
    except OverflowError:
        raise Conflict(
            "label_too_large", f"A label does not fit in {datatype}. Ask for it as JSON."
        ) from None


def _strings(tensor: InputTensor, data: memoryview) -> list[str]:
    """Each is its length in bytes, and then those."""
    strings, end, count = list[str](), 0, math.prod(tensor.shape)
    while end < len(data) and len(strings) < count:
        start = end + _STRING_LENGTH.size
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise bad_input(tensor.name, f"ends within its element {len(strings)}")
        try:
            strings.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise bad_input(tensor.name, f"is not UTF-8 in its element {len(strings)}") from None
    _check_count(tensor, len(strings))
    if end < len(data):
        raise bad_input(
            tensor.name, f"has {len(data) - end} bytes more than its shape, {tensor.shape}, takes"
        )
    return strings


def _check_count(tensor: InputTensor, count: int) -> None:
    if count != (expected := math.prod(tensor.shape)):
        raise bad_input(tensor.name, f"has {count} elements, and its shape, {tensor.shape}, takes {expected}")


def _wrong_type(tensor: InputTensor, value: Any) -> InvalidInput:
    return bad_input(tensor.name, f"holds {show(value)}, which is no {tensor.datatype}")
