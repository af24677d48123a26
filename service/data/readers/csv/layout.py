"""Where a delimited file's table starts and how it is cut, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from service.data.cells import MISSING, MISSING_NUMBER, number_pattern
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers.files import Text
from service.errors import InvalidInput, TooLarge
from solvers.core.results import Notice

# Of those that fit equally well the first wins: commas also occur inside numbers and text.
DELIMITERS = ("\t", ";", "|", ",")
SAMPLE_LINES = 200
SAMPLE_BYTES = 2**20
MAX_LINE_BYTES = 2**24  # in the sample, where each cell becomes a Python string
MAX_TITLE_LINES = 30

_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}")

csv.field_size_limit(2**31 - 1)  # the sample is bounded already


class Layout(NamedTuple):
    delimiter: str
    width: int
    header: list[str] | None
    skipped: int  # lines above the header, or else above the rows
    first_line: int  # of the rows, counting from 1
    first_cells: list[tuple[str, ...]]  # by column
    warnings: list[Notice]


class _Record(NamedTuple):
    line: int
    next_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(text: Text, options: ReadOptions, limits: Limits, known_names: Sequence[str]) -> Layout:
    skipped = options.skip_rows or 0
    sample = _sample(text, skipped)
    delimiter = options.delimiter or _delimiter(sample)
    records = _records(sample, delimiter, skipped)
    if not records:
        raise InvalidInput("no_rows", "The file has no rows" + (" after `skip_rows`." if skipped else "."))
    width = _usual_width(records)[0]
    limits.check_columns(width)
    judge = _HeaderJudge(records, width, options.missing_values or [], known_names)
    titles = 0 if options.skip_rows is not None else _count_titles(records, width, judge)
    warnings = []
    if titles:
        message = (
            f"The table starts on line {records[titles].line}. What stands above it was skipped as a title: "
            f"{show(records[0].cells[0])}. Set `skip_rows` if that is wrong."
        )
        warnings.append(Notice("title_skipped", message))
    first, *body = records[titles:]
    if not (judge.is_header(first, body) if options.header is None else options.header):
        return Layout(
            delimiter, width, None, first.line - 1, first.line, _by_column([first, *body], width), warnings
        )
    if options.header is None and any(_NUMBER.match(cell) for cell in first.cells):
        message = f"Line {first.line} holds numbers but was taken for the header. Set `header` if it is data."
        warnings.append(Notice("header_guessed", message))
    header = _fit_header(first, body, width)
    return Layout(
        delimiter, width, header, first.line - 1, first.next_line, _by_column(body, width), warnings
    )


def _by_column(records: list[_Record], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(record.cells for record in records[:50] if len(record.cells) == width), strict=True))


def _sample(text: Text, skipped: int) -> list[str]:
    lines: list[str] = []
    filled = size = 0
    for line in islice(text.lines(), min(skipped, text.line_count), None):
        if len(line) > MAX_LINE_BYTES:
            number = skipped + len(lines) + 1
            raise TooLarge("too_wide", f"Line {number} is longer than the limit of {MAX_LINE_BYTES} bytes.")
        lines.append(line.decode())
        filled, size = filled + (not line.isspace()), size + len(line)
        if filled >= SAMPLE_LINES or (size > SAMPLE_BYTES and (filled >= 5 or len(lines) > SAMPLE_BYTES)):
            break
    return lines


def _records(sample: list[str], delimiter: str, skipped: int = 0) -> list[_Record]:
    """The records that are not blank."""
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=delimiter != " ")
    records, line = [], skipped + 1
    for cells in reader:
        record = _Record(line, skipped + reader.line_num + 1, [cell.strip() for cell in cells])
        if record.filled:
            records.append(record)
        line = record.next_line
    return records


def _usual_width(records: list[_Record]) -> tuple[int, float]:
    """The commonest number of fields, and the share of records that have it."""
    counts = Counter(len(record.cells) for record in records)
    if not counts:
        return 1, 0.0
    width = max(counts, key=lambda fields: (counts[fields], fields > 1))
    return width, counts[width] / len(records)


def _delimiter(sample: list[str]) -> str:
    fits = {delimiter: _usual_width(_records(sample, delimiter)) for delimiter in DELIMITERS}
    splitting = [delimiter for delimiter, (width, _) in fits.items() if width > 1]
    if splitting:
        return max(splitting, key=lambda delimiter: fits[delimiter][1])
    # Spaces also part words, so they count only between numbers.
    spaced = _records(sample, " ")
    if spaced and _usual_width(spaced)[0] > 1 and sum(bool(_NUMBER.match(c)) for c in spaced[-1].cells) > 1:
        return " "
    return ","


class _HeaderJudge:
    """Tells names from data, by the columns that hold numbers further down."""

    def __init__(
        self, records: list[_Record], width: int, missing_values: Sequence[str], known_names: Sequence[str]
    ) -> None:
        self._width = width
        self._missing = {value.lower() for value in (*MISSING, *MISSING_NUMBER, *missing_values)}
        self._known_names = set(known_names)
        rows = [record.cells for record in records if len(record.cells) == width]
        self._number_columns = []
        for at, cells in enumerate(zip(*(rows[1:] or rows)[-50:], strict=True)):
            present = [cell for cell in cells if cell.lower() not in self._missing]
            if present and 2 * sum(bool(_NUMBER.match(cell)) for cell in present) >= len(present):
                self._number_columns.append(at)

    def names_numbers(self, record: _Record) -> int:
        """How many number columns have a word in this record."""
        cells = [record.cells[at] for at in self._number_columns if at < len(record.cells)]
        return sum(cell.lower() not in self._missing and not _NUMBER.match(cell) for cell in cells)

    def is_plain_header(self, record: _Record) -> bool:
        return len(record.cells) == self._width and 2 * self.names_numbers(record) > len(self._number_columns)

    def is_header(self, record: _Record, body: list[_Record]) -> bool:
        if 2 * len(self._known_names.intersection(record.cells)) > len(record.cells):
            return True
        if self._number_columns:
            return self.names_numbers(record) > 0 or _counts_columns(record.cells, body)
        if not body:
            return not self._known_names
        # All text: a name does not come again in its own column, and a category does.
        recurring = sum(
            any(row.cells[at : at + 1] == [cell] for row in body) for at, cell in enumerate(record.cells)
        )
        return 2 * recurring <= len(record.cells)


def _counts_columns(cells: list[str], body: list[_Record]) -> bool:
    """Whether the record is 0, 1, 2, ... as pandas names the columns of an array, above other data."""
    numbers = [cell for cell in cells if _NUMBER.match(cell)]
    if len(numbers) < 2 or numbers != [str(count) for count in range(len(numbers))]:
        return False
    below = [row.cells[at] for row in body for at in range(min(2, len(row.cells)))]
    return len(numbers) > 4 or not cells[0] or any("." in cell or "," in cell for cell in below)


def _count_titles(records: list[_Record], width: int, judge: _HeaderJudge) -> int:
    """Above a plain header any partial record is a title; elsewhere, only a lone piece of text."""
    head = records[: MAX_TITLE_LINES + 1]
    for count, record in enumerate(head):
        if judge.is_plain_header(record) and 2 * record.filled > width:
            return count
        if len(record.cells) == width and 2 * record.filled > width + 1:
            break
    for count, record in enumerate(head):
        lone = len(record.cells) == 1 < width or (record.filled == 1 and width > 2)
        if not (lone and record.cells[0]) or _NUMBER.match(record.cells[0]):
            return count
    return 0


def _fit_header(header: _Record, body: list[_Record], width: int) -> list[str]:
    names = header.cells
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(cell for row in body for cell in row.cells[len(names) :]):
        return names + [""] * (width - len(names))  # the rows end in a delimiter
    row_names = [row.cells[0] for row in body]
    if len(names) == width - 1 and len(set(row_names)) == len(body) > 1 and all(map(str.isdigit, row_names)):
        return ["", *names]  # R's write.table gives row names no heading
    if len(names) != width:
        raise InvalidInput(
            "ragged_row",
            f"Line {header.line}: the header has {len(names)} fields, and the rows have {width}. "
            "Correct it, or set `delimiter` or `skip_rows`.",
        )
    return names
