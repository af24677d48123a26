"""The rows that a sample must hold, for a column to get the type that all its rows would give it.

One cell can decide a type: a word among numbers, a 13 in a date, a decimal comma. So cells are sorted into
kinds, by all that `readers/columns.py` asks of a single cell, and the first of each kind is a witness.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, dates
from riskmin.service.data.cells.arrays import is_list, is_text, matches
from riskmin.service.data.cells.levels import BOOLEANS
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.cells.numbers import ascii_digits, number_pattern

_NUMBER_MARKS = (number_pattern("."), number_pattern(","), "^0[0-9]", "[1-9]", "[.,][0-9]*[1-9]|[eE]-")
_MOST_DECIMALS = 15
_FIRST_LOOK = 64  # cells, among which a column of words shows what it is


class Witnesses:
    """Of one column."""

    def __init__(self) -> None:
        self._kinds: set[tuple[int, str]] = set()
        self._values: set[object] = set()  # two show that the column is not constant
        self._missing_words: set[str] = set()
        self._has_word = False  # then it is a category or text, whatever else it holds

    def among(self, cells: pa.Array, written: pa.Array) -> list[int]:
        """The rows of a piece that show something new. `cells` are null where `written` means missing."""
        rows = self._new(_bits(_flags(cells.is_null()), _flags(written.is_null())), "missing")
        if is_text(written) and cells.null_count > written.null_count:  # in a file's strings, NA is a value
            words = (
                set(pc.unique(written.filter(cells.is_null())).drop_null().to_pylist()) - self._missing_words
            )
            rows += [written.index(word).as_py() for word in words]
            self._missing_words |= words
        if is_list(cells) or (self._has_word and len(self._values) > 1):
            return rows
        if is_text(cells) or len(self._values) < 2:
            distinct = pc.unique(cells).drop_null()
            found = [at for at, value in enumerate(distinct[:2].to_pylist()) if self._is_new_value(value)]
            for start, stop in ((0, _FIRST_LOOK), (_FIRST_LOOK, len(distinct))):
                if is_text(cells) and not self._has_word and len(some := distinct[start:stop]):
                    found += [start + at for at in self._of_text(some)]
            rows += [cells.index(distinct[at]).as_py() for at in found]
        return [row for row in rows if row >= 0]  # NaN is equal to nothing

    def _is_new_value(self, value: object) -> bool:
        if len(self._values) > 1 or value in self._values or value != value:
            return False
        self._values.add(value)
        return True

    def _of_text(self, text: pa.Array) -> list[int]:
        text = ascii_digits(text)
        kinds, is_number = _as_numbers(text)
        found = self._new(kinds, "plain")
        others = np.flatnonzero(~is_number)
        if not len(others):
            return found
        text = text.take(others)
        plain, units = amounts.without_units(text)
        kinds, is_amount = _as_numbers(plain)
        by_day, by_month = (dates.parse(text, order).days for order in dates.ORDERS)
        looks = [
            is_amount,
            is_placeholder(text),
            _flags(pc.is_in(pc.ascii_lower(text), pa.array(list(BOOLEANS), text.type))),
            _flags(pc.starts_with(text, "[")),
            ~np.isnan(by_day),
            ~np.isnan(by_month),
        ]
        self._has_word = not np.any(looks, axis=0).all()
        kinds = kinds * 256 + _bits(*looks, by_day == by_month, matches(text, r"^\d\d?[-/]\d"))
        for unit in np.unique(units):
            own = np.flatnonzero(units == unit)
            found += [int(others[own[at]]) for at in self._new(kinds[own], f"unit {unit}")]
        return found

    def _new(self, kinds: np.ndarray, group: str) -> list[int]:
        distinct, firsts = np.unique(kinds, return_index=True)
        new = {(int(kind), group): int(at) for kind, at in zip(distinct, firsts, strict=True)}
        rows = [at for kind, at in new.items() if kind not in self._kinds]
        self._kinds.update(new)
        return rows


def _as_numbers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's kind, as far as its digits and marks go; and whether it is a number with either mark."""
    marks = [matches(text, pattern) for pattern in _NUMBER_MARKS]
    is_number = marks[0] | marks[1]
    last_mark = pc.find_substring_regex(text, "[.,][0-9]*$").to_numpy()
    decimals = np.where(last_mark < 0, 0, pc.binary_length(text).to_numpy() - last_mark)
    kinds = np.minimum(decimals, _MOST_DECIMALS) * 256 + _bits(*marks, _flags(pc.match_substring(text, ",")))
    return kinds * is_number, is_number


def _flags(answers: pa.Array) -> np.ndarray:
    return answers.to_numpy(zero_copy_only=False)


def _bits(*flags: np.ndarray) -> np.ndarray:
    """Up to eight flags of each cell, as one number."""
    return np.packbits(np.stack(flags), axis=0)[0]
