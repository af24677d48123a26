"""Whether a row holds the names of the columns, their units, a title, or data."""

import re
from statistics import median

from riskmin.service.data.cells.levels import plain
from riskmin.service.data.cells.missing import MISSING, MISSING_NUMBER
from riskmin.service.data.cells.numbers import is_number
from riskmin.service.data.formats.csv.sample import Row
from riskmin.service.data.formats.source import Source

_MAX_TITLES = 30
_YEAR = re.compile(r"(19|20)\d\d$")
_DIGITS = re.compile(r"\d+")
_ENDS_A_SENTENCE = tuple(".!\u3002\uff01")
_ENOUGH_ROWS = 10  # to have shown the usual values of a category
_ROWS_BELOW_UNITS = 2
# <5, -$5, 12 kg and the code V58, but not the units 10^9/L and m2.
_MEASURED = re.compile(r"[-(]?[<>≤≥~$€£]=? ?\d|[\d.,]+ ?[^\d^/]*$|[A-Z]\d[\d.]+$")
_NO_UNIT = re.compile(r"(?i)(unk(nown)?|n[./]?d\.?|not .+|refused|pending|tbd|true|false|x+|[*?.]+)$")


class HeaderJudge:
    """Tells names from data, by what the columns hold further down. A word above numbers is the best sign."""

    def __init__(self, rows: list[Row], width: int, source: Source) -> None:
        self._width = width
        self._missing = {value.lower() for value in (*MISSING, *MISSING_NUMBER, *source.missing_values)}
        self._known_names = set(map(plain, source.known_names))
        rows = [row for row in rows if len(row) == width]
        self._number_columns = set()
        for at, cells in enumerate(zip(*(rows[1:] or rows)[-50:], strict=True)):
            present = [cell for cell in cells if cell.lower() not in self._missing]
            if present and 2 * sum(map(is_number, present)) >= len(present):
                self._number_columns.add(at)

    def count_titles(self, rows: list[Row]) -> int:
        """Above a plain header any partial row or comment is a title; elsewhere, only a lone text."""
        head, width = rows[: _MAX_TITLES + 1], self._width
        for count, row in enumerate(head):
            below, filled = rows[count + 1 :], _filled(row)
            if self._knows(row) and len(row) >= width - 1 and 2 * filled >= width:
                return count
            if len(row) != width or 2 * filled <= width:
                continue
            # One as wide as the table may be a comment, or the names of groups of columns.
            may_be_title = below and (
                row[0].startswith(("# ", "//")) or _filled(row[1:]) < _filled(below[0][1:])
            )
            if may_be_title and self._is_plain_header(below[0], below[1:]):
                continue
            if self._is_plain_header(row, below):
                return count
            if 2 * filled > width + 1 or filled == width:
                break
        for count, row in enumerate(head):
            lone = len(row) == 1 < width or (_filled(row) == 1 and width > 2)
            if not (lone and row[0]) or is_number(row[0]):
                return count
        return 0

    def verdict(self, row: Row, below: list[Row]) -> tuple[bool, bool]:
        """Whether it is the header, and whether that is a mere guess."""
        has_numbers = any(map(is_number, row))
        if self._knows(row):
            return True, has_numbers
        signs = self._signs(row, below)
        for_names, for_data = sum(max(sign, 0) for sign in signs), sum(max(-sign, 0) for sign in signs)
        if words := len(self._words_above_numbers(row)):
            return True, has_numbers or (words == 1 and for_data >= for_names + 1)
        if has_numbers and self._number_columns:
            is_header = _counts_columns(row, below) or _names_years(row, below)
            return is_header, is_header or (for_names >= 1 and not for_data)
        has_index = 0 in self._number_columns and not row[0] and all(each[0].isdigit() for each in below)
        for_names += has_index
        for_data += bool(self._known_names) + len(self._number_columns) - has_index  # missing numbers
        return for_names >= for_data, for_names < 1 or for_data > 0

    def units_in(self, row: Row, below: list[Row], meant_numbers: list[int]) -> list[int]:
        """The number columns that it has words for, if it goes on from the header and is like no row.

        `meant_numbers` are those that `like` or the user says hold numbers, as an empty one cannot show.
        """
        below = [each for each in below if len(each) == self._width]
        if len(row) != self._width or len(below) < _ROWS_BELOW_UNITS:
            return []
        if any(is_number(cell) or _MEASURED.match(cell) for cell in row):
            return []
        places, signs = self._words_above_numbers(row), self._signs(row, below)
        if places:
            empty = (at for at in meant_numbers if not any(each[at] for each in below))
            places = sorted({*places, *(at for at in empty if self._is_word(row[at]))})
        if any(self._is_word(each[at]) for each in below for at in places) or min(signs, default=0) < 0:
            return []
        words = {row[at] for at in places}
        # One word throughout, beside a cell that may be a name or an id, says that nothing was measured.
        if all(map(_NO_UNIT.match, words)) or (len(places) > len(words) == 1 and 0 in signs):
            return []
        is_alone = self._width > 1 and not signs  # with nothing in the other cells
        return places if is_alone or len(places) + sum(signs) >= 2 else []

    def _knows(self, row: Row) -> bool:
        """Whether most of its cells are names that the user gave, or that `like` has."""
        return 2 * len(self._known_names.intersection(map(plain, row))) > _filled(row)

    def _is_plain_header(self, row: Row, below: list[Row]) -> bool:
        """Whether it is beyond doubt, so that what stands above it is a title."""
        if len(row) != self._width:
            return False
        if self._number_columns:
            return 2 * len(self._words_above_numbers(row)) > len(self._number_columns)
        return self.verdict(row, below) == (True, False)

    def _words_above_numbers(self, row: Row) -> list[int]:
        return [at for at, cell in enumerate(row) if at in self._number_columns and self._is_word(cell)]

    def _is_word(self, cell: str) -> bool:
        return cell.lower() not in self._missing and not is_number(cell)

    def _signs(self, row: Row, below: list[Row]) -> list[float]:
        """One for each column of text."""
        below = [each for each in below if len(each) == self._width]
        if _filled(row) > 1 and _ENOUGH_ROWS * below.count(row) < len(below):
            below = [each for each in below if each != row]  # perhaps the header of a second file
        return [
            _sign_of_a_name(cell, [each[at] for each in below if each[at]])
            for at, cell in enumerate(row[: self._width])
            if at not in self._number_columns and cell.lower() not in self._missing
        ]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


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
    forms = [_DIGITS.sub("0", each) for each in below]
    if all("0" in form for form in forms):  # such as dates and codes
        return -1 if _DIGITS.sub("0", cell) in forms else 0 if _DIGITS.search(cell) else 1
    if cell.endswith(_ENDS_A_SENTENCE) and any(each.endswith(_ENDS_A_SENTENCE) for each in below):
        return -1
    lengths = set(map(len, below))
    return 0.5 if len(below) > 1 and len(lengths) == 1 and len(cell) not in lengths else 0


def _counts_columns(cells: Row, body: list[Row]) -> bool:
    """Whether the row is 0, 1, 2, ... as pandas names the columns of an array, above other data."""
    numbers = list(filter(is_number, cells))
    if len(numbers) < 2 or numbers != [str(count) for count in range(len(numbers))]:
        return False
    below = [row[at] for row in body for at in range(min(2, len(row)))]
    return len(numbers) > 4 or not cells[0] or any("." in cell or "," in cell for cell in below)


def _names_years(cells: Row, body: list[Row]) -> bool:
    """Whether its numbers are years in order, such as 2023, 2024, above numbers that are no years."""
    places = [at for at, cell in enumerate(cells) if is_number(cell)]
    years = [cells[at] for at in places]
    if len(years) < 2 or not all(map(_YEAR.match, years)) or years != sorted(set(years)):
        return False
    below = [row[at] for row in body for at in places if at < len(row)]
    return 10 * sum(bool(_YEAR.match(cell)) for cell in below) < len(below)
