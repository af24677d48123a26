"""Columns of a format that has types, as the numbers or text that a table is built from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from riskmin.service.data.cells.arrays import is_list, is_text
from riskmin.service.data.cells.numbers import EXACT_INTEGERS, spell
from riskmin.service.data.formats.pieces import ARRAY, STRING

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in one second
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType


def holds_strings(kind: pa.DataType) -> bool:
    """Whether it is a list of them."""
    if not isinstance(kind, _LISTS):
        return False
    entry = kind.value_type.value_type if pa.types.is_dictionary(kind.value_type) else kind.value_type
    return entry in (pa.string(), pa.large_string(), pa.string_view())


def _holds_vectors(kind: pa.DataType) -> bool:
    """Whether it is a list of numbers."""
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    if not isinstance(kind, _LISTS):
        return False
    entry, types = kind.value_type, pa.types
    return any(test(entry) for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_null))


def stated_type(kind: pa.DataType) -> str | None:
    """What a column of this type holds, as `RawTable.stated` has it. None if the cells must show it."""
    types = pa.types
    if _holds_vectors(kind) or holds_strings(kind):
        return ARRAY
    if types.is_dictionary(kind):  # a categorical of pandas, or a factor of R
        values = stated_type(kind.value_type)
        return values if values in ("boolean", "date") else "category"
    if types.is_boolean(kind):
        return "boolean"
    if types.is_date(kind) or types.is_timestamp(kind):
        return "date"
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind):
        return "number"
    return None if types.is_null(kind) or isinstance(kind, pa.BaseExtensionType) else STRING


def as_cells(column: pa.Array) -> pa.Array:
    """Floats where that loses nothing, else text. A duration is in seconds."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column.type, pa.UuidType):
        return _spell_uuids(column.storage)
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    kind = column.type
    if _holds_vectors(kind):
        entry = pa.float32() if pa.types.is_float32(kind.value_type) else pa.float64()
        return column.cast(pa.large_list(entry), safe=False)
    if holds_strings(kind):  # as a JSON file gives them
        lists = column.cast(pa.large_list(pa.large_string())).to_pylist()
        return pa.array([each if each is None else to_json(each) for each in lists], pa.large_string())
    if pa.types.is_float32(kind):  # not widened yet, so that a missing code such as -99.9 is found in it
        return column
    if pa.types.is_null(kind) or pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_duration(kind):
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), float(TICKS[kind.unit]))
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        # By way of its digits, a decimal becomes the very float that a CSV file would give.
        exact = column.cast(pa.large_string()) if pa.types.is_decimal(kind) else column
        numbers = exact.cast(pa.float64(), safe=False)
        if (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_INTEGERS:
            return numbers
    text = column.cast(pa.large_string())
    text.validate(full=True)
    return text


def _spell_uuids(column: pa.FixedSizeBinaryArray) -> pa.Array:
    content = column.buffers()[1][16 * column.offset :][: 16 * len(column)]
    digits = np.frombuffer(content.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    spelled = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).view("S36").ravel()
    return pa.array(spelled, mask=column.is_null().to_numpy(zero_copy_only=False)).cast(pa.large_string())


def joined(chunks: list[pa.Array]) -> pa.Array:
    """Text, if any chunk is."""
    if any(map(is_text, chunks)):
        return pa.concat_arrays([chunk if is_text(chunk) else spell(chunk) for chunk in chunks])
    if is_list(chunks[0]):
        return pa.concat_arrays(chunks)
    kind = pa.float32() if pa.types.is_float32(chunks[0].type) else pa.float64()
    return pa.concat_arrays([chunk.cast(kind) for chunk in chunks])
