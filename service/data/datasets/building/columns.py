"""Which type a column has, and its values as that type."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, dates, tags, truths, vectors
from riskmin.service.data.cells.amounts import Amounts, Notation
from riskmin.service.data.cells.arrays import is_list, is_text, matches
from riskmin.service.data.cells.levels import BOOLEANS
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.cells.numbers import (
    ANY_NUMBER,
    ascii_digits,
    missing_codes,
    parse_numbers,
    spell,
)
from riskmin.service.data.cells.words import UNSPACED
from riskmin.service.data.datasets.building import column_warnings
from riskmin.service.data.datasets.table_dataset import TAGS, ColumnType, require_dates, require_numbers
from riskmin.service.data.formats.pieces import ARRAY, STRING
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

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


class TypedColumn(NamedTuple):
    type: ColumnType
    text: pa.Array
    warnings: Sequence[Notice] = ()
    numbers: np.ndarray | None = None  # for a vector, rows x entries
    date_order: str | None = None
    notation: Notation | None = None
    holds_tags: bool = False

    @property
    def missing(self) -> int:
        if self.numbers is None:
            return self.text.null_count
        is_missing = np.isnan(self.numbers)
        return int(np.count_nonzero(is_missing.all(axis=1) if self.type == "vector" else is_missing))


@dataclass
class ColumnReader:
    name: str
    cells: pa.Array  # trimmed, and null where missing
    lines: np.ndarray
    decimal: str
    limits: Limits
    missing_values: list[str] = field(default_factory=list)
    date_order: str | None = None
    expected: Notation = field(default_factory=Notation)  # of amounts
    length: int | None = None  # of vectors. By default the first cell sets it
    warnings: list[Notice] = field(default_factory=list, init=False)

    def read(self, wanted: str | None) -> TypedColumn:
        own_types = ("vector", ARRAY) if is_list(self.cells) else (None, "number")
        if not is_text(self.cells) and wanted not in own_types:
            self.cells = spell(self.cells)
        text = self.cells
        if pa.types.is_floating(text.type):
            numbers = text.to_numpy(zero_copy_only=False)
            if np.isinf(numbers).any():
                require_numbers(self.name, spell(text), self.lines, ".")  # refuses, naming the line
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
                self.cells = truths.respelled(text, "false", "true")
                return self._booleans()
            case "text" | "category":
                return TypedColumn(wanted, text)
        if wanted in (TAGS, ARRAY) and ((are_lists := tags.are_mostly_lists(text)) or wanted == TAGS):
            # As words, tags are the same in any spelling. A list has only one, so it may be a level.
            is_level = are_lists and not _is_prose(_sample_of(text))
            return TypedColumn("category" if is_level else "text", text, holds_tags=True)
        return self._infer(are_strings=wanted in (STRING, ARRAY) and text.null_count < len(text))

    def _infer(self, are_strings: bool) -> TypedColumn:
        """If the file states that the cells `are_strings`, they are neither plain numbers nor booleans."""
        text = self.cells
        head = text.take(pc.indices_nonzero(text.is_valid())[:_HEAD]) if text.null_count else text[:_HEAD]
        if vectors.are_mostly_vectors(head):
            return self._infer_vectors()
        # The commonest kind of column, a few plain words, is judged by its levels alone.
        levels = pc.unique(text) if len(pc.unique(text[:_SAMPLE])) < _SAMPLE / 2 else None
        is_words = levels is not None and levels.null_count < len(levels) and _are_words(levels)
        if not is_words and (
            numbers := self._infer_from_strings(head) if are_strings else self._infer_numbers()
        ):
            return numbers
        sample, present = _sample_of(text), len(text) - text.null_count
        if not are_strings and _is_boolean(sample).all() and _is_boolean(text).all():
            return self._booleans()
        if _is_mostly_dates(sample, self.date_order):
            unparsed = np.isnan(dates.parse(text, self.date_order).days) & ~is_placeholder(text)
            if not unparsed.any():
                return self._dates()
            self._warn_mixed(np.flatnonzero(unparsed), "a date", present - int(unparsed.sum()))
        elif not self.warnings and _is_prose(sample):
            return TypedColumn("text", text)
        if not self.warnings and (unit := _common_unit(pc.unique(sample))):
            reason = "is a number with a unit, so the column was read as a category. If it is a measurement,"
            row = pc.ends_with(text, unit).index(True).as_py()
            self._warn("number_with_unit", row, f"{reason} remove {show(unit)} from its cells.")
        self.warnings += column_warnings.of_levels(
            self.name,
            pc.unique(text) if levels is None else levels,
            len(text),
            explained=bool(self.warnings),
        )
        return TypedColumn("category", text, self.warnings)

    def _infer_numbers(self) -> TypedColumn | None:
        """None if it is no number column. A doubtful case draws a warning."""
        text = self.cells
        values, unparsed = parse_numbers(text, self.decimal)
        numbers = int(np.count_nonzero(~np.isnan(values)))
        if not len(unparsed):
            if np.isinf(values).any():
                require_numbers(self.name, text, self.lines, self.decimal)  # refuses
            if not numbers and text.null_count < len(text):
                return None  # only words such as "none", with no number beside them
            return None if self._has_codes(ascii_digits(text), values) else self._numbers(values, text)
        if _are_mostly_amounts(text.take(unparsed[:_HEAD])):
            return self._infer_amounts()
        if numbers >= len(unparsed) or (numbers and _is_measurement(values, text.take(unparsed))):
            self._warn_mixed(unparsed, "a number", numbers)
        return None

    def _infer_from_strings(self, head: pa.Array) -> TypedColumn | None:
        """No typed format has a type for money, so it comes as strings."""
        if _are_mostly_amounts(head.filter(~is_placeholder(head) & ~matches(head, ANY_NUMBER))):
            return self._infer_amounts()
        self._doubt_strings()
        return None

    def _infer_amounts(self) -> TypedColumn | None:
        found = amounts.read(self.cells, self.expected)
        numbers = int(np.count_nonzero(~np.isnan(found.values)))
        if len(found.unparsed):
            self._warn_mixed(found.unparsed, "a number", numbers)
        elif differing := found.disagreement():
            row, how = differing
            reason = f"{how}, so the column was read as a category. Write them all in one unit."
            self._warn("number_with_unit", row, reason)
        elif not self._has_codes(found.plain, found.values):
            return self._amounts(found)
        return None

    def _infer_vectors(self) -> TypedColumn:
        try:
            return self._vectors()
        except InvalidInput as error:
            message = f"{error.message} So the column was read as a category, and not as vectors."
            return TypedColumn("category", self.cells, [Notice("mixed_column", message)])

    def _has_codes(self, plain: pa.Array, values: np.ndarray) -> bool:
        """With a warning, if so."""
        if (padded := _padded_codes(plain, values)).any():
            reason = "has a leading zero, so the column was read as a category. Set `types` if it is numbers."
            self._warn("zero_padded", int(padded.argmax()), reason)
        return bool(padded.any())

    def _doubt_strings(self) -> None:
        """A few whole numbers are codes, as stated. Many, or fractions, may have been quoted by mistake."""
        levels = pc.unique(self.cells).drop_null()
        numbers = levels.filter(matches(levels, ANY_NUMBER))
        if 2 * len(numbers) < len(levels) or matches(numbers, "^0[0-9]").any():
            return
        if len(numbers) > _MANY_CODES or matches(numbers, "[.,]").any():
            reason = (
                "is a string in the file, so the column was read as a category. If it is numbers, set "
                "`types`, and list any other values in `missing_values`."
            )
            self._warn("numbers_as_strings", int(matches(self.cells, ANY_NUMBER).argmax()), reason)

    def _required_numbers(self) -> TypedColumn:
        text = self.cells
        try:
            return self._numbers(require_numbers(self.name, text, self.lines, self.decimal), text)
        except InvalidInput:  # amounts are rare, so they are looked for only now
            if (digits := truths.respelled(text, "0", "1")) is not text:
                return self._numbers(require_numbers(self.name, digits, self.lines, self.decimal), text)
            if not amounts.are_amounts(text).any():
                raise
        return self._amounts(amounts.read(text, self.expected))

    def _amounts(self, found: Amounts) -> TypedColumn:
        found.check_numbers(self._place)
        found.check_agreement(self._place)
        column = self._numbers(found.values, self.cells)
        return column._replace(
            notation=found.notation, warnings=[*found.doubts(self._place), *column.warnings]
        )

    def _vectors(self) -> TypedColumn:
        cells = self.cells
        values = vectors.read(cells, self._place, self.limits, self.length)
        return TypedColumn("vector", pa.nulls(len(cells)) if is_list(cells) else cells, numbers=values)

    def _numbers(self, numbers: np.ndarray, text: pa.Array) -> TypedColumn:
        if len(codes := missing_codes(self.missing_values, self.decimal)):  # -999 may be written -999.0
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        return TypedColumn("number", text, list(column_warnings.of_numbers(self.name, numbers)), numbers)

    def _dates(self) -> TypedColumn:
        found = require_dates(self.cells, self.date_order, self._place)
        warnings = list(column_warnings.of_constants(self.name, found.days))
        return TypedColumn("date", self.cells, warnings, found.days, found.order or self.date_order)

    def _booleans(self) -> TypedColumn:
        if not (sound := _is_boolean(self.cells)).all():
            row = int(sound.argmin())
            raise InvalidInput(
                "bad_type", f"{self._place(row)}: {show(self.cells[row].as_py())} is not true or false."
            )
        text = pc.ascii_lower(self.cells)
        warnings = column_warnings.of_levels(self.name, pc.unique(text), len(text), explained=False)
        return TypedColumn("boolean", text, list(warnings))

    def _place(self, row: int) -> str:
        return f"Line {self.lines[row]}, column {show(self.name)}"

    def _warn(self, code: str, row: int, reason: str) -> None:
        self.warnings.append(Notice(code, f"{self._place(row)}: {show(self.cells[row].as_py())} {reason}"))

    def _warn_mixed(self, unparsed: np.ndarray, what: str, sound: int) -> None:
        words = pc.unique(self.cells.take(unparsed))[:_HEAD].to_pylist()
        reason = (
            f"is not {what}, though {sound} of {sound + len(unparsed)} values are, so the column was read "
            f"as a category. Correct the cells, or list {show_all(words)} in `missing_values`, beside any "
            "word such as NA that is missing in other columns."
        )
        self._warn("mixed_column", unparsed[0], reason)


def _are_words(levels: pa.Array) -> bool:
    """Whether none is a number or an amount, though it may hold digits, as A12 does."""
    if not matches(levels, _NUMERAL).any():
        return True
    are_numbers = matches(ascii_digits(levels), f"{ANY_NUMBER}|(?i)^[-+]?nan")
    return not (are_numbers.any() or amounts.are_amounts(levels).any())


def _sample_of(text: pa.Array) -> pa.Array:
    present = text.drop_null() if text.null_count else text
    return present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE))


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
