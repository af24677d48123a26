"""Which type a column has, and its values as that type."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, dates, truths, vectors
from riskmin.service.data.cells.amounts import Amounts, Notation
from riskmin.service.data.cells.arrays import is_list, matches
from riskmin.service.data.cells.levels import BOOLEANS
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.cells.numbers import ascii_digits, number_pattern, parse_numbers, spell
from riskmin.service.data.cells.words import UNSPACED
from riskmin.service.data.datasets.building import column_warnings
from riskmin.service.data.datasets.table_dataset import (
    ARRAY,
    STRING,
    ColumnType,
    require_dates,
    require_numbers,
)
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_PLAIN = f"{number_pattern('.')}|{number_pattern(',')}"
_ZERO_PADDED = r"^0[0-9]+$"
_BOUND = r"^[<>≤≥]=? ?[-+]?[0-9.,]+([eE][-+]?[0-9]+)?$"
_NUMERAL = r"(?i)^[^\pL<>]*(\p{Nd}|inf|nan)|^[-+(]?[a-zč]{1,3}[^a-z]*[0-9]"  # the second as in USD 5
_WITH_UNIT = r"^[-+]?[0-9][0-9.,]*[ \x{a0}]?(?P<unit>[A-Za-zµ°][A-Za-z/²³]{0,9})$"
_SPACED_WORD = r"\pL[\pL\pM]+|\p{Hangul}"
# For the scripts without spaces, roughly the share of a word that one character is.
_WORD_SHARES = {
    r"[\p{Han}\p{Hiragana}]": 0.75,
    r"[\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]": 0.25,
}
_MANY_CODES = 20
_SAMPLE = 500
_HEAD = 100


class Reading(NamedTuple):
    type: ColumnType
    text: pa.Array
    numbers: np.ndarray | None  # for a vector, rows x entries
    date_order: str | None
    warnings: list[Notice]
    notation: Notation | None = None

    @property
    def missing(self) -> int:
        if self.numbers is None:
            return self.text.null_count
        is_missing = np.isnan(self.numbers)
        return int(np.count_nonzero(is_missing.all(axis=1) if self.type == "vector" else is_missing))


class ColumnReader:
    def __init__(
        self,
        name: str,
        cells: pa.Array,
        lines: np.ndarray,
        decimal: str,
        date_order: str | None,
        codes: np.ndarray,
        expected: Notation,
        limits: Limits,
    ) -> None:
        """`codes` are the numbers that mean a missing one, and amounts are `expected` in that notation."""
        self._expected = expected
        self._limits = limits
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
        if is_list(text):
            return self._vectors()
        match wanted:
            case "number":
                return self._required_numbers()
            case "vector":
                return self._vectors()
            case "date":
                return self._dates()
            case "boolean":
                self._text = truths.respelled(text, "false", "true")
                return self._booleans()
            case "text":
                return Reading("text", text, None, None, [])
            case "category":
                return Reading("category", text, None, None, [])
        return self._infer(are_strings=wanted in (STRING, ARRAY) and text.null_count < len(text))

    def _infer(self, are_strings: bool) -> Reading:
        """If the file states that the cells `are_strings`, they are neither plain numbers nor booleans."""
        text = self._text
        head = text.take(pc.indices_nonzero(text.is_valid())[:_HEAD]) if text.null_count else text[:_HEAD]
        if vectors.are_mostly_vectors(head):
            return self._infer_vectors()
        # The commonest kind of column, a few plain words, is judged by its levels alone.
        levels = pc.unique(text) if len(pc.unique(text[:_SAMPLE])) < _SAMPLE / 2 else None
        is_words = (
            levels is not None and levels.null_count < len(levels) and not matches(levels, _NUMERAL).any()
        )
        if not is_words and (
            numbers := self._infer_from_strings(head) if are_strings else self._infer_numbers()
        ):
            return numbers
        present = text.drop_null() if text.null_count else text
        sample = present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE))
        if not are_strings and _is_boolean(sample).all() and _is_boolean(text).all():
            return self._booleans()
        if _is_mostly_dates(sample, self._order):
            strangers = np.isnan(dates.parse(text, self._order).days) & ~is_placeholder(text)
            if not strangers.any():
                return self._dates()
            self._warn_mixed(np.flatnonzero(strangers), "a date", len(present) - int(strangers.sum()))
        elif not self._warnings and _is_prose(sample):
            return Reading("text", text, None, None, [])
        if not self._warnings and (unit := _common_unit(pc.unique(sample))):
            reason = "is a number with a unit, so the column was read as a category. If it is a measurement,"
            row = pc.ends_with(text, unit).index(True).as_py()
            self._warn("number_with_unit", row, f"{reason} remove {show(unit)} from its cells.")
        self._warnings += column_warnings.of_levels(
            self._name,
            pc.unique(text) if levels is None else levels,
            len(text),
            explained=bool(self._warnings),
        )
        return Reading("category", text, None, None, self._warnings)

    def _infer_numbers(self) -> Reading | None:
        """None if it is no number column. A doubtful case draws a warning."""
        text = self._text
        values, strangers = parse_numbers(text, self._decimal)
        numbers = int(np.count_nonzero(~np.isnan(values)))
        if not len(strangers):
            if np.isinf(values).any():
                require_numbers(self._name, text, self._lines, self._decimal)  # refuses
            if not numbers and text.null_count < len(text):
                return None  # only words such as "none", with no number beside them
            return None if self._has_codes(ascii_digits(text), values) else self._numbers(values, text)
        if _are_mostly_amounts(text.take(strangers[:_HEAD])):
            return self._infer_amounts()
        if numbers >= len(strangers) or (numbers and _is_measurement(values, text.take(strangers))):
            self._warn_mixed(strangers, "a number", numbers)
        return None

    def _infer_from_strings(self, head: pa.Array) -> Reading | None:
        """No typed format has a type for money, so it comes as strings."""
        if _are_mostly_amounts(head.filter(~is_placeholder(head) & ~matches(head, _PLAIN))):
            return self._infer_amounts()
        self._doubt_strings()
        return None

    def _infer_amounts(self) -> Reading | None:
        found = amounts.read(self._text, self._expected)
        numbers = int(np.count_nonzero(~np.isnan(found.values)))
        if len(found.strangers):
            self._warn_mixed(found.strangers, "a number", numbers)
        elif differing := found.disagreement():
            row, how = differing
            reason = f"{how}, so the column was read as a category. Write them all in one unit."
            self._warn("number_with_unit", row, reason)
        elif not self._has_codes(found.plain, found.values):
            return self._amounts(found)
        return None

    def _infer_vectors(self) -> Reading:
        try:
            return self._vectors()
        except InvalidInput as error:
            message = f"{error.message} So the column was read as a category, and not as vectors."
            return Reading("category", self._text, None, None, [Notice("mixed_column", message)])

    def _has_codes(self, plain: pa.Array, values: np.ndarray) -> bool:
        """With a warning, if so."""
        if (padded := _padded_codes(plain, values)).any():
            reason = "has a leading zero, so the column was read as a category. Set `types` if it is numbers."
            self._warn("zero_padded", int(padded.argmax()), reason)
        return bool(padded.any())

    def _doubt_strings(self) -> None:
        """A few whole numbers are codes, as stated. Many, or fractions, may have been quoted by mistake."""
        levels = pc.unique(self._text).drop_null()
        numbers = levels.filter(matches(levels, _PLAIN))
        if 2 * len(numbers) < len(levels) or matches(numbers, "^0[0-9]").any():
            return
        if len(numbers) > _MANY_CODES or matches(numbers, "[.,]").any():
            reason = (
                "is a string in the file, so the column was read as a category. If it is numbers, set "
                "`types`, and list any other values in `missing_values`."
            )
            self._warn("numbers_as_strings", int(matches(self._text, _PLAIN).argmax()), reason)

    def _required_numbers(self) -> Reading:
        text = self._text
        try:
            return self._numbers(require_numbers(self._name, text, self._lines, self._decimal), text)
        except InvalidInput:  # amounts are rare, so they are looked for only now
            if (digits := truths.respelled(text, "0", "1")) is not text:
                return self._numbers(require_numbers(self._name, digits, self._lines, self._decimal), text)
            if not amounts.are_amounts(text).any():
                raise
        return self._amounts(amounts.read(text, self._expected))

    def _amounts(self, found: Amounts) -> Reading:
        found.check_numbers(self._place)
        found.check_agreement(self._place)
        reading = self._numbers(found.values, self._text)
        return reading._replace(
            notation=found.notation, warnings=found.doubts(self._place) + reading.warnings
        )

    def _vectors(self) -> Reading:
        cells = self._text
        values = vectors.read(cells, self._place, self._limits)
        return Reading("vector", pa.nulls(len(cells)) if is_list(cells) else cells, values, None, [])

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

    def _warn_mixed(self, strangers: np.ndarray, what: str, sound: int) -> None:
        words = pc.unique(self._text.take(strangers))[:_HEAD].to_pylist()
        reason = (
            f"is not {what}, though {sound} of {sound + len(strangers)} values are, so the column was read "
            f"as a category. Correct the cells, or list {show_all(words)} in `missing_values`, beside any "
            "word such as NA that is missing in other columns."
        )
        self._warn("mixed_column", strangers[0], reason)


def _padded_codes(text: pa.Array, values: np.ndarray) -> np.ndarray:
    """The cells whose leading zero shows a code. Measurements may be padded too, but to a fixed format."""
    if not (values % 1 > 0).any():
        return matches(text, _ZERO_PADDED)
    padded = matches(text, r"^0[0-9]+[.,][0-9]+$")
    if not padded.any():
        return padded
    decimals = pc.extract_regex(text, r"[.,](?P<digits>[0-9]+)$").drop_null().field("digits")
    return padded & (pc.count_distinct(pc.binary_length(decimals)).as_py() > 1)


def _are_mostly_amounts(sample: pa.Array) -> bool:
    return 2 * amounts.are_amounts(sample).sum() > len(sample)


def _common_unit(levels: pa.Array) -> str | None:
    """As in 12 kg, if several levels, and most, are a number before the same word."""
    units = Counter(pc.extract_regex(levels, _WITH_UNIT).drop_null().field("unit").to_pylist())
    del units["th"]  # 4th and 5th
    return next((unit for unit, count in units.items() if count > max(4, len(levels) / 2)), None)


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
