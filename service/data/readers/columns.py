"""Which type a column has, and its values as that type."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data import dates
from service.data.cells import ascii_digits, is_placeholder, matches, number_pattern, parse_numbers, spell
from service.data.dataset import ARRAY, STRING, ColumnType, require_dates, require_numbers
from service.data.levels import BOOLEANS
from service.data.messages import show
from service.data.readers import column_warnings
from service.data.text.words import UNSPACED
from service.errors import InvalidInput
from solvers.core.results import Notice

_ZERO_PADDED = r"^0[0-9]+$"
_WITH_UNIT = r"^[-+(]?\p{Sc} ?[-+]?[0-9][0-9., ]*\)?$|^[-+]?[0-9][0-9., ]*\pZ?(%|\p{Sc})$"
_BOUND = r"^[<>≤≥]=? ?[-+]?[0-9.,]+([eE][-+]?[0-9]+)?$"
_NUMERAL = r"(?i)^[^\pL<>]*(\p{Nd}|inf|nan)"
_SPACED_WORD = r"\pL[\pL\pM]+|\p{Hangul}"
# For the scripts without spaces, roughly the share of a word that one character is.
_WORD_SHARES = {
    r"[\p{Han}\p{Hiragana}]": 0.75,
    r"[\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]": 0.25,
}
_MANY_CODES = 20
_SAMPLE = 500


class Reading(NamedTuple):
    type: ColumnType
    text: pa.Array
    numbers: np.ndarray | None
    date_order: str | None
    warnings: list[Notice]

    @property
    def missing(self) -> int:
        return self.text.null_count if self.numbers is None else int(np.count_nonzero(np.isnan(self.numbers)))


class ColumnReader:
    def __init__(
        self,
        name: str,
        cells: pa.Array,
        lines: np.ndarray,
        decimal: str,
        date_order: str | None,
        codes: np.ndarray,
    ) -> None:
        """`codes` are the numbers that mean a missing one."""
        self._codes = codes
        self._name = name
        self._text = cells
        self._lines = lines
        self._decimal = decimal
        self._order = date_order
        self._warnings: list[Notice] = []

    def read(self, wanted: str | None) -> Reading:
        text = self._text
        if pa.types.is_floating(text.type):
            numbers = text.to_numpy(zero_copy_only=False)
            if np.isinf(numbers).any():
                require_numbers(self._name, spell(text), self._lines, ".")  # refuses, naming the line
            return self._numbers(numbers, pa.nulls(len(text)))
        match wanted:
            case "number":
                return self._numbers(require_numbers(self._name, text, self._lines, self._decimal), text)
            case "date":
                return self._dates()
            case "boolean":
                return self._booleans()
            case "text":
                return Reading("text", text, None, None, [])
            case "category":
                return Reading("category", text, None, None, [])
        return self._infer(are_strings=wanted in (STRING, ARRAY) and text.null_count < len(text))

    def _infer(self, are_strings: bool) -> Reading:
        """If the file states that the cells `are_strings`, they are neither numbers nor booleans."""
        text = self._text
        # The commonest kind of column, a few plain words, is judged by its levels alone.
        levels = pc.unique(text) if len(pc.unique(text[:_SAMPLE])) < _SAMPLE / 2 else None
        is_words = (
            levels is not None and levels.null_count < len(levels) and not matches(levels, _NUMERAL).any()
        )
        if not is_words and are_strings:
            self._doubt_strings()
        elif not is_words and (numbers := self._infer_numbers()) is not None:
            return self._numbers(numbers, text)
        present = text.drop_null() if text.null_count else text
        sample = present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE))
        if not are_strings and _is_boolean(sample).all() and _is_boolean(text).all():
            return self._booleans()
        if _is_mostly_dates(sample, self._order):
            strangers = np.isnan(dates.parse(text, self._order).days) & ~is_placeholder(text)
            if not strangers.any():
                return self._dates()
            self._warn_mixed(
                int(strangers.argmax()), "a date", len(present) - int(strangers.sum()), len(present)
            )
        elif not self._warnings and _is_prose(sample):
            return Reading("text", text, None, None, [])
        self._warnings += column_warnings.of_levels(
            self._name,
            pc.unique(text) if levels is None else levels,
            len(text),
            explained=bool(self._warnings),
        )
        return Reading("category", text, None, None, self._warnings)

    def _infer_numbers(self) -> np.ndarray | None:
        """None if it is no number column. A doubtful case draws a warning."""
        text = self._text
        values, strangers = parse_numbers(text, self._decimal)
        numbers = int(np.count_nonzero(~np.isnan(values)))
        if not len(strangers):
            if np.isinf(values).any():
                return require_numbers(self._name, text, self._lines, self._decimal)  # refuses
            if not numbers and text.null_count < len(text):
                return None  # only words such as "none", with no number beside them
            padded = _padded_codes(ascii_digits(text), values)
            if not padded.any():
                return values
            reason = "has a leading zero, so the column was read as a category. Set `types` if it is numbers."
            self._warn("zero_padded", int(padded.argmax()), reason)
        elif numbers >= len(strangers):
            self._warn_mixed(strangers[0], "a number", numbers, numbers + len(strangers))
        elif 2 * (has_unit := matches(text, _WITH_UNIT)).sum() > len(strangers):
            reason = "has a currency or percent sign, so the column was read as a category. Remove the signs."
            self._warn("number_with_unit", int(has_unit.argmax()), reason)
        elif numbers and _is_measurement(values, text.take(strangers)):
            self._warn_mixed(strangers[0], "a number", numbers, numbers + len(strangers))
        return None

    def _doubt_strings(self) -> None:
        """A few whole numbers are codes, as stated. Many, or fractions, may have been quoted by mistake."""
        pattern = f"{number_pattern('.')}|{number_pattern(',')}"
        levels = pc.unique(self._text).drop_null()
        numbers = levels.filter(matches(levels, pattern))
        if 2 * len(numbers) < len(levels) or matches(numbers, "^0[0-9]").any():
            return
        if len(numbers) > _MANY_CODES or matches(numbers, "[.,]").any():
            reason = (
                "is a string in the file, so the column was read as a category. If it is numbers, set "
                "`types`, and list any other values in `missing_values`."
            )
            self._warn("numbers_as_strings", int(matches(self._text, pattern).argmax()), reason)

    def _numbers(self, numbers: np.ndarray, text: pa.Array) -> Reading:
        if len(self._codes):  # -999 may be written -999.0
            numbers = np.where(np.isin(numbers, self._codes), np.nan, numbers)
        return Reading("number", text, numbers, None, list(column_warnings.of_numbers(self._name, numbers)))

    def _dates(self) -> Reading:
        found = require_dates(self._text, self._order, self._place)
        warnings = list(column_warnings.of_constants(self._name, found.days))
        return Reading("date", self._text, found.days, found.order or self._order, warnings)

    def _booleans(self) -> Reading:
        if not (sound := _is_boolean(self._text)).all():
            row = int(sound.argmin())
            raise InvalidInput(
                "bad_type", f"{self._place(row)}: {show(self._text[row].as_py())} is not true or false."
            )
        text = pc.ascii_lower(self._text)
        return Reading(
            "boolean",
            text,
            None,
            None,
            list(column_warnings.of_levels(self._name, pc.unique(text), len(text), False)),
        )

    def _place(self, row: int) -> str:
        return f"Line {self._lines[row]}, column {show(self._name)}"

    def _warn(self, code: str, row: int, reason: str) -> None:
        self._warnings.append(Notice(code, f"{self._place(row)}: {show(self._text[row].as_py())} {reason}"))

    def _warn_mixed(self, row: int, what: str, sound: int, present: int) -> None:
        reason = (
            f"is not {what}, though {sound} of {present} values are, so the column was read as a category. "
            "Correct the value, or list it in `missing_values`."
        )
        self._warn("mixed_column", row, reason)


def _padded_codes(text: pa.Array, values: np.ndarray) -> np.ndarray:
    """The cells whose leading zero shows a code. Measurements may be padded too, but to a fixed format."""
    if not (values % 1 > 0).any():
        return matches(text, _ZERO_PADDED)
    padded = matches(text, r"^0[0-9]+[.,][0-9]+$")
    if not padded.any():
        return padded
    decimals = pc.extract_regex(text, r"[.,](?P<digits>[0-9]+)$").drop_null().field("digits")
    return padded & (pc.count_distinct(pc.binary_length(decimals)).as_py() > 1)


def _is_measurement(values: np.ndarray, others: pa.Array) -> bool:
    """Whether the cells that are no numbers are limits such as <0.5, or a few words among many numbers."""
    if 2 * matches(others, _BOUND).sum() > len(others):
        return True
    return len(np.unique(values[~np.isnan(values)])) > 2 * pc.count_distinct(others).as_py()


def _is_mostly_dates(sample: pa.Array, order: str | None) -> bool:
    sample = sample.filter(~is_placeholder(sample))
    unread = np.isnan(dates.parse(pc.utf8_slice_codeunits(sample, 0, 60), order).days).sum()
    return len(sample) > 0 and 2 * unread <= len(sample)


def _is_boolean(text: pa.Array) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(text), pa.array([*BOOLEANS, None], text.type)).to_numpy(
        zero_copy_only=False
    )


def _is_prose(sample: pa.Array) -> bool:
    """Long sentences, or several words that seldom come again."""
    starts = pc.utf8_slice_codeunits(sample, 0, 300)

    def mean_count(text: pa.Array, pattern: str) -> float:
        return pc.mean(pc.count_substring_regex(text, pattern)).as_py()

    if pc.all(pc.string_is_ascii(starts)).as_py():  # patterns for all scripts take long to compile
        words = mean_count(starts, "[A-Za-z]{2,}")
    else:
        words = mean_count(pc.replace_substring_regex(starts, UNSPACED, " "), _SPACED_WORD)
        words += sum(share * mean_count(starts, script) for script, share in _WORD_SHARES.items())
    distinct = pc.count_distinct(sample).as_py()
    return (words >= 8 and distinct > 2) or (words >= 3 and 2 * distinct > len(sample))
