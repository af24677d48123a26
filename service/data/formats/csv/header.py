"""Whether a row holds the names of the columns, or data."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from riskmin.service.data.cells.levels import plain
from riskmin.service.data.cells.missing import MISSING, MISSING_NUMBER
from riskmin.service.data.formats.csv.sample import Record, is_number

_YEAR = re.compile(r"(19|20)\d\d$")
_DIGITS = re.compile(r"\d+")
_ENDS_A_SENTENCE = tuple(".!\u3002\uff01")
_ENOUGH_ROWS = 10  # to have shown the usual values of a category
_ROWS_BELOW_UNITS = 2
# <5, -$5, 12 kg and the code V58, but not the units 10^9/L and m2.
_MEASURED = re.compile(r"[-(]?[<>≤≥~$€£]=? ?\d|[\d.,]+ ?[^\d^/]*$|[A-Z]\d[\d.]+$")
_NO_UNIT = re.compile(r"(?i)(unk(nown)?|n[./]?d\.?|not .+|refused|pending|tbd|true|false|x+|[*?.]+)$")


class Verdict(NamedTuple):
    is_header: bool
    is_guess: bool


class HeaderJudge:
    """Tells names from data, by what the columns hold further down. A word above numbers is the best sign."""

    def __init__(
        self, records: list[Record], width: int, missing_values: Sequence[str], known_names: Sequence[str]
    ) -> None:
        self._width = width
        self._missing = {value.lower() for value in (*MISSING, *MISSING_NUMBER, *missing_values)}
        self._known_names = set(map(plain, known_names))
        rows = [record.cells for record in records if len(record.cells) == width]
        self._number_columns = set()
        for at, cells in enumerate(zip(*(rows[1:] or rows)[-50:], strict=True)):
            present = [cell for cell in cells if cell.lower() not in self._missing]
            if present and 2 * sum(map(is_number, present)) >= len(present):
                self._number_columns.add(at)

    def knows(self, record: Record) -> bool:
        """Whether most of its cells are names that the user gave, or that `like` has."""
        return 2 * len(self._known_names.intersection(map(plain, record.cells))) > record.filled

    def is_plain_header(self, record: Record, body: list[Record]) -> bool:
        """Whether it is beyond doubt, so that what stands above it is a title."""
        if len(record.cells) != self._width:
            return False
        if self._number_columns:
            return 2 * self._words_above_numbers(record) > len(self._number_columns)
        return self.verdict(record, body) == Verdict(True, is_guess=False)

    def verdict(self, record: Record, body: list[Record]) -> Verdict:
        has_numbers = any(map(is_number, record.cells))
        if self.knows(record):
            return Verdict(True, is_guess=has_numbers)
        signs = self._signs(record, body)
        for_names, for_data = sum(max(sign, 0) for sign in signs), sum(max(-sign, 0) for sign in signs)
        if words := self._words_above_numbers(record):
            return Verdict(True, is_guess=has_numbers or (words == 1 and for_data >= for_names + 1))
        if has_numbers and self._number_columns:
            if _counts_columns(record.cells, body) or _names_years(record.cells, body):
                return Verdict(True, is_guess=True)
            return Verdict(False, is_guess=for_names >= 1 and not for_data)
        has_index = (
            0 in self._number_columns and not record.cells[0] and all(row.cells[0].isdigit() for row in body)
        )
        for_names += has_index
        for_data += bool(self._known_names) + len(self._number_columns) - has_index  # missing numbers
        return Verdict(for_names >= for_data, is_guess=for_names < 1 or for_data > 0)

    def units_in(self, record: Record, body: list[Record]) -> list[int]:
        """The number columns that it has words for, if it goes on from the header and is like no row."""
        rows = [row.cells for row in body if len(row.cells) == self._width]
        if len(record.cells) != self._width or len(rows) < _ROWS_BELOW_UNITS:
            return []
        if any(is_number(cell) or _MEASURED.match(cell) for cell in record.cells):
            return []
        places = [at for at in sorted(self._number_columns) if self._is_word(record.cells[at])]
        signs = self._signs(record, body)
        if any(self._is_word(row[at]) for row in rows for at in places) or min(signs, default=0) < 0:
            return []
        words = {record.cells[at] for at in places}
        # One word throughout, beside a cell that may be a name or an id, says that nothing was measured.
        if all(map(_NO_UNIT.match, words)) or (len(places) > len(words) == 1 and 0 in signs):
            return []
        is_alone = self._width > 1 and not signs  # with nothing in the other cells
        return places if is_alone or len(places) + sum(signs) >= 2 else []

    def _words_above_numbers(self, record: Record) -> int:
        return sum(self._is_word(record.cells[at]) for at in self._number_columns if at < len(record.cells))

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self._missing and not is_number(cell)

    def _signs(self, record: Record, body: list[Record]) -> list[float]:
        """One for each column of text."""
        rows = [row.cells for row in body if len(row.cells) == self._width]
        if record.filled > 1 and _ENOUGH_ROWS * rows.count(record.cells) < len(rows):
            rows = [row for row in rows if row != record.cells]  # perhaps the header of a second file
        return [
            _sign_of_a_name(cell, [row[at] for row in rows if row[at]])
            for at, cell in enumerate(record.cells[: self._width])
            if at not in self._number_columns and cell.lower() not in self._missing
        ]


def _sign_of_a_name(cell: str, below: list[str]) -> float:
    """From 1, if the cell is unlike those below it as a name would be, to -1 if it is like them."""
    if not below:
        return 0
    if cell in below:
        return 0 if cell.lower() == "y" else -1  # a column y may well hold y and n
    if 2 * len(set(below)) <= len(below):  # a category
        return 1 if len(below) >= _ENOUGH_ROWS else 0.5
    if median(len(each.split()) for each in below) >= 3:  # sentences
        if cell.endswith("?") and not any(each.endswith("?") for each in below):
            return 0  # a survey's columns are named by its questions
        words = len(cell.split())
        return -1 if words > 3 or cell.endswith(_ENDS_A_SENTENCE) else -0.5 if words == 3 else 0.5
    shapes = [_DIGITS.sub("0", each) for each in below]
    if all("0" in shape for shape in shapes):  # such as dates and codes
        return -1 if _DIGITS.sub("0", cell) in shapes else 0 if _DIGITS.search(cell) else 1
    if cell.endswith(_ENDS_A_SENTENCE) and any(each.endswith(_ENDS_A_SENTENCE) for each in below):
        return -1
    lengths = set(map(len, below))
    return 0.5 if len(below) > 1 and len(lengths) == 1 and len(cell) not in lengths else 0


def _counts_columns(cells: list[str], body: list[Record]) -> bool:
    """Whether the record is 0, 1, 2, ... as pandas names the columns of an array, above other data."""
    numbers = list(filter(is_number, cells))
    if len(numbers) < 2 or numbers != [str(count) for count in range(len(numbers))]:
        return False
    below = [row.cells[at] for row in body for at in range(min(2, len(row.cells)))]
    return len(numbers) > 4 or not cells[0] or any("." in cell or "," in cell for cell in below)


def _names_years(cells: list[str], body: list[Record]) -> bool:
    """Whether its numbers are years in order, such as 2023, 2024, above numbers that are no years."""
    places = [at for at, cell in enumerate(cells) if is_number(cell)]
    years = [cells[at] for at in places]
    if len(years) < 2 or not all(map(_YEAR.match, years)) or years != sorted(set(years)):
        return False
    below = [row.cells[at] for row in body for at in places if at < len(row.cells)]
    return 10 * sum(bool(_YEAR.match(cell)) for cell in below) < len(below)
