"""The first lines of a delimited file, from which everything about its layout is judged."""

import csv
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from riskmin.service.data.formats.files import Text
from riskmin.service.errors import InvalidInput, TooLarge

SAMPLE_LINES = 200
SAMPLE_BYTES = 2**20
MAX_LINE_BYTES = 2**24  # in the sample, where each cell becomes a Python string

Row = list[str]  # the cells of a record, which is a line, or several lines that quotes join

csv.field_size_limit(2**31 - 1)  # the sample is bounded already


class Evenness(NamedTuple):
    """Of the rows that some lines were cut into."""

    width: int  # the commonest number of cells
    share: float  # of the rows, that have this width

    def rank(self) -> tuple[bool, float]:
        return self.width > 1, self.share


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


def rows_by_lines(lines: list[str], delimiter: str, **quoting: Any) -> dict[range, Row]:
    """The rows that hold a value, by the positions of their lines. `quoting` is for `csv.reader`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", **quoting)
    rows, start = {}, 0
    for cells in reader:
        if any(row := [cell.strip() for cell in cells]):
            rows[range(start, reader.line_num)] = row
        start = reader.line_num
    return rows


def rows_of(lines: list[str], delimiter: str, **quoting: Any) -> list[Row]:
    return list(rows_by_lines(lines, delimiter, **quoting).values())


def evenness(rows: Iterable[Row]) -> Evenness:
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda cells: (counts[cells], cells > 1), default=1)
    return Evenness(width, counts[width] / max(counts.total(), 1))
