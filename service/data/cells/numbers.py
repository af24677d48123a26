"""Numbers in any locale or script, from text and to text."""

import functools
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_list, matches
from riskmin.service.data.cells.missing import is_placeholder

EXACT_INTEGERS = 2**53  # float64 tells whole numbers apart below this
_WIDE_SIGNS = {"\uff0b": "+", "\uff0c": ",", "\uff0d": "-", "\uff0e": ".", "\uff0f": "/", "\uff1a": ":"}
_ARABIC_SIGNS = {"\u066b": ".", "\u066c": ","}

_SPACES = " '\u00a0\u202f\u2019"
_THOUSANDS_MARKS = {".": "," + _SPACES, ",": "." + _SPACES}


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, for both `re` and Arrow. Thousands may be marked in threes."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_THOUSANDS_MARKS[decimal]}][0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^[-+\u2212]?(?:{digits}|(?i:inf|infinity))$"


ANY_NUMBER = f"{number_pattern('.')}|{number_pattern(',')}"  # in any locale
_ANY_NUMBER = re.compile(ANY_NUMBER)


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.match(cell))


class ParsedNumbers(NamedTuple):
    values: np.ndarray  # float64; NaN where the cell is missing or not a number
    unparsed: np.ndarray  # the rows whose cell is neither missing nor a number


def ascii_digits(text: pa.Array) -> pa.Array:
    """Numbers and dates in full-width digits, or those of another script, in the digits 0 to 9."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    foreign = matches(text, r"^\PL*[^\P{Nd}0-9]\PL*$")
    cells = [cell.translate(_to_ascii()) for cell in text.filter(foreign).to_pylist()]
    return pc.replace_with_mask(text, pa.array(foreign), pa.array(cells, text.type))


@functools.cache
def _to_ascii() -> dict[int, str]:
    digits = {each: str(unicodedata.decimal(each)) for each in map(chr, range(0x20000)) if each.isdecimal()}
    return str.maketrans(digits | _WIDE_SIGNS | _ARABIC_SIGNS)


def spell(numbers: pa.Array) -> pa.Array:
    """Numbers as text, null where missing. A whole number has all its digits and no point."""
    if is_list(numbers):
        return _spell_lists(numbers)
    numbers = pa.array(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), from_pandas=True)
    whole = pc.and_(pc.equal(numbers, pc.floor(numbers)), pc.less(pc.abs(numbers), float(EXACT_INTEGERS)))
    digits = pc.if_else(whole, numbers, 0.0).cast(pa.int64()).cast(pa.large_string())
    return pc.if_else(whole, digits, numbers.cast(pa.large_string()))


def _spell_lists(lists: pa.Array) -> pa.Array:
    opening, comma, closing, nothing = (pa.scalar(each, pa.large_string()) for each in ("[", ",", "]", ""))
    starts = np.r_[0, pc.list_value_length(lists).fill_null(0).to_numpy().cumsum()]
    entries = pa.LargeListArray.from_arrays(
        starts, spell(lists.flatten()).fill_null("null"), mask=lists.is_null()
    )
    return pc.binary_join_element_wise(opening, pc.binary_join(entries, comma), closing, nothing)


def parse_numbers(text: pa.Array, decimal: str) -> ParsedNumbers:
    """Read trimmed cells, null where missing."""
    if decimal == ".":
        try:
            text[:32].cast(pa.float64())  # a cast fails slowly, so try a few cells first
            return ParsedNumbers(text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.empty(0, np.intp))
        except pa.ArrowInvalid:
            pass
    text = ascii_digits(text)
    fits = matches(text, number_pattern(decimal))
    plain = pc.replace_substring_regex(text.filter(fits), f"[{_THOUSANDS_MARKS[decimal]}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "\u2212", "-")
    values = np.full(len(text), np.nan)
    values[fits] = plain.cast(pa.float64()).to_numpy()
    return ParsedNumbers(values, np.flatnonzero(~fits & ~is_placeholder(text)))


def missing_codes(missing_values: list[str], decimal: str = ".") -> np.ndarray:
    """The numbers among them, such as -999. Each has a point, or else the table's decimal mark."""
    return _missing_codes(tuple(missing_values), decimal).copy()


@functools.lru_cache(16)  # every fold asks
def _missing_codes(missing_values: tuple[str, ...], decimal: str) -> np.ndarray:
    spellings = pa.array(missing_values, pa.large_string())
    own = matches(spellings, number_pattern(decimal))
    pointed = matches(spellings, number_pattern(".")) & ~own
    return np.r_[
        parse_numbers(spellings.filter(own), decimal).values,
        parse_numbers(spellings.filter(pointed), ".").values,
    ]
