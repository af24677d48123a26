"""Which type a column has, and its values as that type."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data import dates
from service.data.cells import matches, parse_numbers, spell
from service.data.dataset import ColumnType, require_dates, require_numbers
from service.data.levels import BOOLEANS
from service.data.messages import show
from service.data.readers import column_warnings
from service.data.text.words import UNSPACED
from service.errors import InvalidInput
from solvers.core.results import Notice

_ZERO_PADDED = r"^0[0-9]+$"
_WITH_UNIT = r"^[-+(]?\p{Sc} ?[-+]?[0-9][0-9., ]*\)?$|^[-+]?[0-9][0-9., ]*\pZ?(%|\p{Sc})$"
_WORD = rf"\pL[\pL\pM]+|{UNSPACED}"
_NUMERAL = r"(?i)^[^\pL<>]*([0-9]|inf|nan)"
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
        self, name: str, cells: pa.Array, lines: np.ndarray, decimal: str, date_order: str | None
    ) -> None:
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
        return self._infer()

    def _infer(self) -> Reading:
        text = self._text
        # The commonest kind of column, a few plain words, is judged by its levels alone.
        levels = pc.unique(text) if len(pc.unique(text[:_SAMPLE])) < _SAMPLE / 2 else None
        is_words = (
            levels is not None and levels.null_count < len(levels) and not matches(levels, _NUMERAL).any()
        )
        if not is_words and (numbers := self._infer_numbers()) is not None:
            return self._numbers(numbers, text)
        present = text.drop_null() if text.null_count else text
        sample = present.take(np.arange(0, len(present), 1 + len(present) // _SAMPLE))
        if _is_boolean(sample).all() and _is_boolean(text).all():
            return self._booleans()
        if 2 * np.isnan(dates.parse(pc.utf8_slice_codeunits(sample, 0, 60), self._order).days).sum() <= len(
            sample
        ):
            strangers = np.isnan(dates.parse(text, self._order).days) & text.is_valid().to_numpy(
                zero_copy_only=False
            )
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
            padded = matches(text, _ZERO_PADDED) if not (values % 1 > 0).any() else np.array(False)
            if not padded.any():
                return values
            reason = "has a leading zero, so the column was read as a category. Set `types` if it is numbers."
            self._warn("zero_padded", int(padded.argmax()), reason)
        elif numbers >= len(strangers):
            self._warn_mixed(strangers[0], "a number", numbers, numbers + len(strangers))
        elif 2 * (has_unit := matches(text, _WITH_UNIT)).sum() > len(strangers):
            reason = "has a currency or percent sign, so the column was read as a category. Remove the signs."
            self._warn("number_with_unit", int(has_unit.argmax()), reason)
        return None

    def _numbers(self, numbers: np.ndarray, text: pa.Array) -> Reading:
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


def _is_boolean(text: pa.Array) -> np.ndarray:
    return pc.is_in(pc.ascii_lower(text), pa.array([*BOOLEANS, None], text.type)).to_numpy(
        zero_copy_only=False
    )


def _is_prose(sample: pa.Array) -> bool:
    """Long sentences, or several words that seldom come again."""
    words = pc.mean(pc.count_substring_regex(pc.utf8_slice_codeunits(sample, 0, 300), _WORD)).as_py()
    distinct = pc.count_distinct(sample).as_py()
    return (words >= 8 and distinct > 2) or (words >= 3 and 2 * distinct > len(sample))
