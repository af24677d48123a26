"""Cells that are missing or empty."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_list, is_text

MISSING = ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N"]
# As a spreadsheet exports a formula that failed, in English, German, French and Spanish.
_FORMULA_ERRORS = (
    "#div/0! #value! #ref! #name? #num! #null! #spill! #calc! #wert! #bezug! #zahl! #nv "
    "#valeur! #nom? #nombre! #¡div/0! #¡valor! #¡ref! #¡num! #n/d"
)
# In any letter case, these are missing among numbers or dates. Elsewhere they can be real categories.
MISSING_NUMBER = [
    *dict.fromkeys(value.lower() for value in MISSING if value),
    *("none", "nil", "nat", "n.a.", "missing", "-", "--", "\u2013", "\u2014", "."),
    *_FORMULA_ERRORS.split(),
]


def with_nulls(column: pa.Array, missing: Sequence[str] | np.ndarray) -> pa.Array:
    """Null where a cell is one of `missing`. Numbers are compared in the column's own precision."""
    if not len(missing):
        return column
    absent = pc.is_in(column, pa.array(missing).cast(column.type, safe=False))
    return pc.if_else(absent, pa.scalar(None, column.type), column) if absent.true_count else column


def is_placeholder(text: pa.Array) -> np.ndarray:
    """Whether each cell is null, or a word that stands for a missing number or date."""
    words = pa.array([*MISSING_NUMBER, None], text.type)
    return pc.is_in(pc.ascii_lower(text), words).to_numpy(zero_copy_only=False)


def filled_rows(columns: list[pa.Array], rows: int) -> np.ndarray:
    filled = np.zeros(rows, bool)
    for column in columns:
        filled |= _has_value(column).fill_null(False).to_numpy(zero_copy_only=False)
        if filled.all():
            break
    return filled


def _has_value(column: pa.Array) -> pa.Array:
    if is_text(column):
        return pc.not_equal(column, "")
    return column.is_valid() if is_list(column) else pc.equal(column, column)
