"""The first lines of a delimited file, from which everything about its layout is judged."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from riskmin.service.data.cells.numbers import number_pattern
from riskmin.service.data.formats.files import Text
from riskmin.service.errors import InvalidInput, TooLarge

SAMPLE_LINES = 200
SAMPLE_BYTES = 2**20
MAX_LINE_BYTES = 2**24  # in the sample, where each cell becomes a Python string

_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}")

csv.field_size_limit(2**31 - 1)  # the sample is bounded already


class Record(NamedTuple):
    """A line, or several lines that quotes join."""

    line: int
    next_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Fit(NamedTuple):
    """How evenly some lines were cut."""

    width: int  # the commonest number of cells
    share: float  # of the rows, that have this width


def is_number(cell: str) -> bool:
    """In any locale."""
    return bool(_NUMBER.match(cell))


def first_lines(text: Text, skipped: int) -> list[str]:
    if skipped < 0:
        raise InvalidInput("bad_option", "skip_rows: give a number of lines, 0 or more.")
    lines: list[str] = []
    filled = size = 0
    for line in islice(text.lines(), min(skipped, text.line_count), None):
        if len(line) > MAX_LINE_BYTES:
            number = skipped + len(lines) + 1
            raise TooLarge("too_wide", f"Line {number} is longer than the limit of {MAX_LINE_BYTES} bytes.")
        lines.append(line.decode("utf-8-sig"))  # where files were joined, each may have a byte-order mark
        filled, size = filled + (not line.isspace()), size + len(line)
        if filled >= SAMPLE_LINES or (size > SAMPLE_BYTES and (filled >= 5 or len(lines) > SAMPLE_BYTES)):
            break
    return lines


def records_of(lines: list[str], delimiter: str, skipped: int = 0, **quoting: Any) -> list[Record]:
    """The records that hold a value. `quoting` is for `csv.reader`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", **quoting)
    records, line = [], skipped + 1
    for cells in reader:
        record = Record(line, skipped + reader.line_num + 1, [cell.strip() for cell in cells])
        if record.filled:
            records.append(record)
        line = record.next_line
    return records


def fit_of(rows: Iterable[list[str]]) -> Fit:
    counts = Counter(map(len, rows))
    if not counts:
        return Fit(1, 0.0)
    width = max(counts, key=lambda cells: (counts[cells], cells > 1))
    return Fit(width, counts[width] / counts.total())
