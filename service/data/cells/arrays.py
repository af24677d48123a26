"""The Arrow arrays that hold cells: text, floats, or lists of floats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def is_text(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type)


def is_list(column: pa.Array) -> bool:
    """A reader gives a column of arrays in this type, with floats for entries."""
    return pa.types.is_large_list(column.type)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return (found.fill_null(False) if found.null_count else found).to_numpy(zero_copy_only=False)


def buffers(text: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """Its UTF-8 bytes, and where each string starts. Both are read-only."""
    _, offsets, data = text.buffers()
    arrays = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1],
    )
    for array in arrays:
        array.flags.writeable = False
    return arrays


def from_buffers(letters: np.ndarray, offsets: np.ndarray) -> pa.LargeStringArray:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(letters))
