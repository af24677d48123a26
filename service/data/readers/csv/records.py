"""Cutting the rows of a CSV file into cells with pyarrow. Every row keeps the number of its line."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from service.data.messages import show
from service.data.readers.csv import plain_numbers
from service.data.readers.csv.layout import Layout
from service.data.readers.csv.plain_numbers import PlainNumbers
from service.data.readers.files import Text
from service.errors import InvalidInput
from solvers.compute import threads
from solvers.core.results import Notice

MAX_BLOCK_BYTES = 2**30


class Body(NamedTuple):
    """The text below the header. Its last line is blank."""

    data: pa.Buffer
    line_count: int
    layout: Layout
    has_quotes: bool
    has_spaced_quotes: bool  # as in `1, "a"`, where pyarrow takes the quotes for part of the cell


class Rows(NamedTuple):
    columns: list[pa.Array]  # text, or float64 for plain numbers
    lines: np.ndarray
    decimal: str | None  # the mark that the plain numbers showed
    warnings: list[Notice]


class _Records(NamedTuple):
    """As pyarrow cut them. A record is a line, or several lines that quotes join."""

    table: pa.Table
    decimal: str | None
    blank: list[int]  # the positions of blank records that are left out of `table`
    ragged: csv.InvalidRow | None  # the first other record with too many or too few fields


def body_of(text: Text, layout: Layout) -> Body:
    data = pa.py_buffer(text.data)[sum(map(len, islice(text.lines(), layout.first_line - 1))) :]
    line_count = text.line_count - layout.first_line + 1
    if line_count < 2:
        raise InvalidInput(
            "no_rows", "The file has a header but no rows. If that line is data, set `header`."
        )
    if line_count * layout.width > 8 * len(data) + 2**20:  # pyarrow pads each blank line to a full row
        raise InvalidInput(
            "ragged_row", f"Most lines are blank or far short of {layout.width} fields. Remove them."
        )
    has_quotes = text.holds(b'"')
    return Body(
        data, line_count, layout, has_quotes, has_quotes and text.holds(f'{layout.delimiter} "'.encode())
    )


def cut(body: Body, plain: PlainNumbers) -> Rows:
    records = _parse_if_regular(body, plain) or _parse_any(body)
    lines, warnings = _number_lines(body, records)
    # The last record is the body's blank last line.
    columns = threads.each(lambda column: column[:-1].combine_chunks(), records.table.columns)
    if body.has_spaced_quotes:
        columns = [_unquoted(each) if each.type == pa.large_string() else each for each in columns]
    return Rows(columns, lines[:-1], records.decimal, warnings)


def _parse_if_regular(body: Body, plain: PlainNumbers) -> _Records | None:
    """The quick special case: every line is one sound record, and the plain numbers are what they seemed."""
    try:
        records = _parse(body, plain, in_parallel=True)
    except pa.ArrowInvalid:
        return None
    regular = len(records.table) == body.line_count and plain_numbers.confirmed(plain, records.table[:-1])
    return records if regular else None


def _parse_any(body: Body) -> _Records:
    try:
        return _parse(body, plain_numbers.NONE, in_parallel=False)
    except pa.ArrowInvalid as error:
        raise InvalidInput("bad_file", f"The file cannot be cut into rows: {str(error)[:200]}.") from None


def _parse(body: Body, plain: PlainNumbers, in_parallel: bool) -> _Records:
    """In parallel pyarrow does not number the records, so one of the wrong width raises ArrowInvalid."""
    layout = body.layout
    blank: list[int] = []
    ragged: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        if not ragged:
            if row.text.replace(layout.delimiter, "").strip():
                ragged.append(row)
            else:
                blank.append(row.number - 1)
        return "skip"

    types = {str(at): pa.large_string() for at in range(layout.width)}
    types |= {str(at): pa.float64() for at in plain.columns}
    # A record must fit in a block, so without threads the whole body is one.
    block_size = max(2**20, 2**13 * layout.width) if in_parallel else min(len(body.data), MAX_BLOCK_BYTES)
    table = csv.read_csv(
        pa.BufferReader(body.data),
        csv.ReadOptions(column_names=list(types), use_threads=in_parallel, block_size=block_size),
        csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=body.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=None if in_parallel else set_aside,
        ),
        csv.ConvertOptions(
            column_types=types,
            check_utf8=False,
            null_values=plain.missing,
            decimal_point=plain.decimal or ".",
        ),
    )
    return _Records(table, plain.decimal, blank, ragged[0] if ragged else None)


def _number_lines(body: Body, records: _Records) -> tuple[np.ndarray, list[Notice]]:
    """The line on which each record of the table begins. A ragged row or an open quote is refused."""
    layout, ragged = body.layout, records.ragged
    count = len(records.table) + len(records.blank)
    positions = np.delete(np.arange(count), records.blank)
    if count == body.line_count and not ragged:
        return layout.first_line + positions, []
    breaks = np.zeros(len(positions), np.int64)  # line breaks inside quotes
    for column in records.table.columns:
        breaks += pc.count_substring(column, "\n").to_numpy()
    lines = layout.first_line + positions + breaks.cumsum() - breaks
    if ragged:
        line = layout.first_line + ragged.number - 1 + breaks[positions < ragged.number - 1].sum()
        raise InvalidInput(
            "ragged_row",
            f"Line {line} has {ragged.actual_columns} fields, and the table has {layout.width} "
            f"(cut at {show(layout.delimiter)}): {show(ragged.text)}. Correct the line or its quotes, or set "
            "`delimiter` or `skip_rows`.",
        )
    if breaks[-1]:  # the last record should be the blank last line
        raise InvalidInput("open_quote", f"Line {lines[-1]} opens a quote that is never closed.")
    warnings = []
    for first in np.flatnonzero(breaks)[:1]:
        message = (
            f"Lines {lines[first]} to {lines[first] + breaks[first]} were read as one row, because quotes "
            "enclose the line breaks. If they are separate rows, remove the stray quotes."
        )
        warnings.append(Notice("multiline_row", message))
    return lines, warnings


def _unquoted(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r'^ +"(.*)" *$', r"\1")
