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
