"""Cutting the rows of a CSV file into cells with pyarrow. Every row keeps the number of its line."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.formats.csv import plain_numbers
from riskmin.service.data.formats.csv.layout import Layout
from riskmin.service.data.formats.csv.plain_numbers import PlainNumbers
from riskmin.service.data.formats.files import Text
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

MAX_BLOCK_BYTES = 2**30


class Body(NamedTuple):
    """The text below the header. Its last line is blank."""

    data: pa.Buffer
    line_count: int
    layout: Layout
    whole: Text


class Rows(NamedTuple):
    columns: list[pa.Array]  # text, or float64 for plain numbers
    lines: np.ndarray
    decimal: str | None  # the mark that the plain numbers showed
    warnings: list[Notice]

    def where(self, kept: np.ndarray) -> "Rows":
        if kept.all():
            return self
        return self._replace(columns=[each.filter(kept) for each in self.columns], lines=self.lines[kept])


class _Records(NamedTuple):
    """As pyarrow cut them. A record is a line, or several lines that quotes join."""

    table: pa.Table
    decimal: str | None
    # The records that have no value and the wrong width, which are left out of `table`.
    blank: dict[int, bool]  # position -> whether it holds a delimiter, and so is a row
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
    return Body(data, line_count, layout, text)


def cut(body: Body, plain: PlainNumbers) -> Rows:
    """A line of empty cells is a row. A blank line is one only where a row has a single cell."""
    records = _parse_if_regular(body, plain) or _parse_any(body)
    lines, warnings = _number_lines(body, records)
    table = records.table
    if records.blank:
        is_parsed = np.ones(len(lines), bool)
        is_parsed[list(records.blank)] = False
        is_row = is_parsed.copy()
        is_row[list(records.blank)] = list(records.blank.values())
        table = table.take(pa.array(is_parsed.cumsum() - 1, mask=~is_parsed).filter(is_row))
        lines = lines[is_row]
    # The last record is the body's blank last line.
    columns = threads.each(lambda column: column[:-1].combine_chunks(), table.columns)
    rows = Rows(columns, lines[:-1], records.decimal, warnings)
    if len(columns) > 1 and all(is_text(each) and pc.equal(each, "").true_count for each in columns):
        return rows.where(~np.isin(rows.lines, body.whole.empty_lines()))  # pyarrow pads these to a row
    return rows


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
    blank: dict[int, bool] = {}
    ragged: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        if not ragged:
            if row.text.replace(layout.delimiter, "").strip():
                ragged.append(row)
            else:
                blank[row.number - 1] = layout.delimiter in row.text.strip(" ")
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
            newlines_in_values=body.whole.holds(b'"'),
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
    """The line on which each record begins, be it blank or not. A ragged row or an open quote is refused."""
    layout, ragged = body.layout, records.ragged
    count = len(records.table) + len(records.blank)
    positions = np.arange(count)
    if count == body.line_count and not ragged:
        return layout.first_line + positions, []
    breaks = np.zeros(count, np.int64)  # line breaks inside quotes
    parsed = np.delete(positions, list(records.blank))
    for column in records.table.columns:
        breaks[parsed] += pc.count_substring(column, "\n").to_numpy()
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
