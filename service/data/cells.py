"""What the text of a table's cells means: missing, or a number in some locale."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EXACT_INTEGERS = 2**53  # float64 tells whole numbers apart below this
MISSING = ["", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "\\N"]
# These are missing among numbers, but can be real categories.
MISSING_NUMBER = [
    "none",
    "nil",
    "null",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "missing",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
]

_SPACES = " '\u00a0\u202f\u2019"
THOUSANDS_MARKS = {".": "," + _SPACES, ",": "." + _SPACES}


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, for both `re` and Arrow. Thousands may be marked in threes."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{THOUSANDS_MARKS[decimal]}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^[-+\u2212]?(?:{digits}|(?i:inf|infinity))$"


class Numbers(NamedTuple):
    values: np.ndarray  # float64; NaN where the cell is missing or not a number
    strangers: np.ndarray  # the rows whose cell is neither missing nor a number


def is_text(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return (found.fill_null(False) if found.null_count else found).to_numpy(zero_copy_only=False)


def spell(numbers: pa.Array) -> pa.Array:
    """Numbers as text, null where missing. A whole number has all its digits and no point."""
    numbers = pa.array(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), from_pandas=True)
    whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), float(EXACT_INTEGERS)))
    digits = pc.if_else(whole, numbers, 0.0).cast(pa.int64()).cast(pa.large_string())
    return pc.if_else(whole, digits, numbers.cast(pa.large_string()))


def parse_numbers(text: pa.Array, decimal: str) -> Numbers:
    """Read trimmed cells, null where missing."""
    if decimal == ".":
        try:
            text[:32].cast(pa.float64())  # a cast fails slowly, so try a few cells first
            return Numbers(text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.empty(0, np.intp))
        except pa.ArrowInvalid:
            pass
    is_number = matches(text, number_pattern(decimal))
    plain = pc.replace_substring_regex(text.filter(is_number), f"[{THOUSANDS_MARKS[decimal]}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "\u2212", "-")
    values = np.full(len(text), np.nan)
    values[is_number] = plain.cast(pa.float64()).to_numpy()
    is_missing = pc.or_(text.is_null(), pc.is_in(pc.ascii_lower(text), pa.array(MISSING_NUMBER, text.type)))
    return Numbers(values, np.flatnonzero(~is_number & ~is_missing.to_numpy(zero_copy_only=False)))


def missing_codes(missing_values: list[str]) -> np.ndarray:
    """The numbers among them, such as -999."""
    spellings = pa.array(missing_values, pa.large_string())
    return parse_numbers(spellings.filter(matches(spellings, number_pattern("."))), ".").values
