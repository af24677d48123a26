"""Columns of a format that has types, as the numbers or text that a table is built from."""

import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import EXACT_INTEGERS, spell


def as_cells(column: pa.Array) -> pa.Array:
    """float64 where that loses nothing, else text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_null(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_duration(column.type):
        whole = column.cast(pa.int64()) if pa.types.is_duration(column.type) else column
        numbers = whole.cast(pa.float64(), safe=False)
        column = whole
        if (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_INTEGERS:
            return numbers
    text = column.cast(pa.large_string())
    text.validate(full=True)
    return text


def joined(chunks: list[pa.Array]) -> pa.Array:
    """Text, if any part is."""
    if any(pa.types.is_large_string(chunk.type) for chunk in chunks):
        return pa.concat_arrays(
            [chunk if chunk.type == pa.large_string() else spell(chunk) for chunk in chunks]
        )
    return pa.concat_arrays([chunk.cast(pa.float64()) for chunk in chunks])
