"""Cutting the rows of a large CSV file into cells a piece at a time."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from riskmin.service.data.formats.csv import records
from riskmin.service.data.formats.csv.extra_rows import without_header, without_totals
from riskmin.service.data.formats.csv.layout import Layout
from riskmin.service.data.formats.csv.plain_numbers import PlainNumbers
from riskmin.service.data.formats.csv.records import Body, Rows
from riskmin.service.data.formats.files import Text

_IN_QUOTES = rb'"(?:[^"]++|"")*+"'
_LONGEST_CELL = 2**26  # a quote that stays open for longer is taken never to close


def rows_in_pieces(
    text: Text, layout: Layout, plain: PlainNumbers, size: int
) -> Iterator[tuple[Rows, float]]:
    """Pieces of about `size` bytes, each with the share of the file that has then been read."""

    def cut() -> Iterator[tuple[Rows, float]]:
        for body, share in _bodies(text, layout, size):
            yield without_header(records.cut(body, plain), layout.header), share

    for rows, share in cut():
        if share == 1:
            rows = without_totals(rows, lambda: (earlier for earlier, share in cut() if share < 1))
        if len(rows.lines):
            yield rows, share


def _bodies(text: Text, layout: Layout, size: int) -> Iterator[tuple[Body, float]]:
    stop = len(text.data) - 1  # before the blank last line
    start, line = len(text.data) - len(records.body_of(text, layout).data), layout.first_line
    while start < stop:
        least = start + size if stop - start > 1.25 * size else stop - 1  # totals are not left by themselves
        end = _end_of_record(text, layout.delimiter, start, least)
        data: Any = text.data[start:end] + b"\n"
        text.release(start, end)
        piece = Text(data, data.count(b"\n"), line)
        yield Body(pa.py_buffer(data), piece.line_count, layout._replace(first_line=line), piece), end / stop
        start, line = end, line + piece.line_count - 1


def _end_of_record(text: Text, delimiter: str, start: int, least: int) -> int:
    """The first end of a line from `least` on that is outside quotes, which open only at a cell's start."""
    data = text.data
    end = data.find(b"\n", least) + 1
    if data.find(b'"', start, end) < 0:
        return end
    # Without the last branch, Debian 12's Python counts a quote that never closes as matched.
    closed = re.compile(rb'(?:[^"]++|(?<=[^%b\n])"|%b|(?!))*+' % (re.escape(delimiter.encode()), _IN_QUOTES))
    while (found := closed.match(data, start, end)) and found.end() < end:
        cell = re.compile(_IN_QUOTES).match(data, found.end(), found.end() + _LONGEST_CELL)
        if cell is None:
            break
        start, end = cell.end(), data.find(b"\n", cell.end()) + 1
    return end
