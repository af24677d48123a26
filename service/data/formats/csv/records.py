"""Cutting the rows of a CSV file into cells with pyarrow. Every row keeps the number of its line."""

import mmap
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.formats.csv import plain_numbers
from riskmin.service.data.formats.csv.layout import CsvLayout
from riskmin.service.data.formats.csv.plain_numbers import PlainNumbers
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.matrices import spans
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

_IN_QUOTES = rb'"(?:[^"]++|"")*+"'
_LINE_END = re.compile(b"\n")
_LONGEST_CELL = 2**26  # a quote that stays open for longer is taken never to close
_BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN = 2**20, 2**13  # the least that a thread parses at once
_MAX_BLOCK_BYTES = 2**30


class _PieceText(NamedTuple):
    """The text of a piece. It ends in a blank line, which a quote that never closes would swallow."""

    data: pa.Buffer
    first_line: int
    line_count: int
    has_quotes: bool


def cut(text: Text, layout: CsvLayout, plain: PlainNumbers, size: int) -> Iterator[RawTable]:
    """Into pieces of about `size` bytes."""
    start, line = sum(map(len, islice(text.lines(), layout.first_line - 1))), layout.first_line
    stop = len(text.data) - 1  # before the blank last line
    # pyarrow pads each blank line to a full row.
    if (text.line_count - line + 1) * layout.width > 8 * (stop - start) + 2**20:
        raise InvalidInput(
            "ragged_row", f"Most lines are blank or far short of {layout.width} fields. Remove them."
        )
    while start < stop:
        if stop - start > 1.25 * size:  # so that totals are not left by themselves
            end = _end_of_record(text.data, layout.delimiter, start, start + size)
            count = (data := text.data[start:end] + b"\n").count(b"\n")
        else:
            end, data, count = stop, pa.py_buffer(text.data)[start:], text.line_count - line + 1
        has_quotes = text.data.find(b'"', start, end) >= 0
        body = _PieceText(pa.py_buffer(data), line, count, has_quotes)
        piece = _regular_rows(body, layout, plain) or _any_rows(body, layout)
        text.release(start, end)
        yield piece._replace(share=end / stop)
        start, line = end, line + count - 1


def _end_of_record(data: mmap.mmap, delimiter: str, start: int, least: int) -> int:
    """The first end of a line from `least` on that is outside quotes, which open only at a cell's start."""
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


def _regular_rows(body: _PieceText, layout: CsvLayout, plain: PlainNumbers) -> RawTable | None:
    """The quick special case: every line is one sound record, and the plain numbers are what they seemed."""
    try:
        table = _parse_by_lines(body, layout, plain)
    except pa.ArrowInvalid:
        return None
    if not plain_numbers.confirmed(plain, table):
        return None
    piece = _piece(table, body.first_line + np.arange(len(table)), body, layout)
    return piece._replace(found={"decimal": plain.decimal} if plain.decimal else {})


def _parse_by_lines(body: _PieceText, layout: CsvLayout, plain: PlainNumbers) -> pa.Table:
    """Blocks of lines in parallel. Each knows its rows, so its numbers go there and its memory is reused."""
    codes, ends = np.frombuffer(body.data, np.uint8)[:-1], [0]
    while ends[-1] < len(codes):
        found = _LINE_END.search(
            codes.data, ends[-1] + max(_BLOCK_BYTES, _BLOCK_BYTES_A_COLUMN * layout.width)
        )
        ends.append(found.end() if found else len(codes))
    blocks = [codes[start:stop] for start, stop in pairwise(ends)]
    counts = threads.each(lambda block: int(np.count_nonzero(block == ord("\n"))), blocks)
    rows, shape = spans(counts), (len(plain.columns), sum(counts))
    numbers, is_null = (
        dict(zip(plain.columns, np.zeros(shape, kind), strict=True)) for kind in (float, bool)
    )
    with_nulls: set[int] = set()

    def texts_of(at: int) -> dict[int, list[pa.Array]]:
        lead = min(at, 1)  # a blank line, as pyarrow drops a byte-order mark at the start
        data = pa.py_buffer(b"".join([b"\n" * lead, blocks[at].data, b"\n"]))
        table = _parse(body._replace(data=data), layout, plain, use_threads=len(blocks) == 1)[lead:-1]
        if len(table) != counts[at]:
            raise pa.ArrowInvalid("A record has several lines.")
        columns = dict(enumerate(table.columns))
        for position in numbers:
            column = columns.pop(position)
            numbers[position][rows[at]] = column.to_numpy()
            if column.null_count:
                is_null[position][rows[at]] = column.is_null().to_numpy()
                with_nulls.add(position)
        return {position: column.chunks for position, column in columns.items()}

    def joined(at: int) -> pa.Array | pa.ChunkedArray:
        if at in numbers:
            return pa.array(numbers[at], mask=is_null[at] if at in with_nulls else None)
        return pa.chunked_array([chunk for each in texts for chunk in each[at]])

    texts = threads.each(texts_of, range(len(blocks)))
    return pa.table({str(at): joined(at) for at in range(layout.width)})


def _any_rows(body: _PieceText, layout: CsvLayout) -> RawTable:
    """As text. A ragged row or an open quote is refused."""
    # By position, the records of the wrong width that have no value: whether each has a delimiter.
    blank: dict[int, bool] = {}
    ragged: list[csv.InvalidRow] = []  # the first that has a value

    def set_aside(row: csv.InvalidRow) -> str:
        if not ragged and row.text.replace(layout.delimiter, "").strip():
            ragged.append(row)
        elif not ragged:
            blank[row.number - 1] = layout.delimiter in row.text.strip(" ")
        return "skip"

    try:
        table = _parse(body, layout, plain_numbers.NONE, set_aside=set_aside)
    except pa.ArrowInvalid as error:
        raise InvalidInput("bad_file", f"The file cannot be cut into rows: {str(error)[:200]}.") from None
    is_parsed = np.ones(len(table) + len(blank), bool)
    is_parsed[list(blank)] = False
    breaks = np.zeros(len(is_parsed), np.int64)  # line breaks inside quotes
    for column in table.columns if len(breaks) != body.line_count else ():
        breaks[is_parsed] += pc.count_substring(column, "\n").to_numpy()
    lines = body.first_line + np.r_[0, (breaks + 1).cumsum()]
    for row in ragged:
        raise InvalidInput(
            "ragged_row",
            f"Line {lines[row.number - 1]} has {row.actual_columns} fields, and the table has {layout.width} "
            f"(cut at {show(layout.delimiter)}): {show(row.text)}. Correct the line or its quotes, or set "
            "`delimiter` or `skip_rows`.",
        )
    if breaks[-1]:
        raise InvalidInput("open_quote", f"Line {lines[-2]} opens a quote that is never closed.")
    warnings = [
        Notice(
            "multiline_row",
            f"Lines {lines[at]} to {lines[at + 1] - 1} were read as one row, because quotes enclose the line "
            "breaks. If they are separate rows, remove the stray quotes.",
        )
        for at in np.flatnonzero(breaks)[:1]
    ]
    is_row = is_parsed.copy()
    is_row[list(blank)] = list(blank.values())
    if blank:
        table = table.take(pa.array(is_parsed.cumsum() - 1, mask=~is_parsed).filter(is_row))
    return _piece(table[:-1], lines[:-1][is_row][:-1], body, layout)._replace(warnings=warnings)


def _parse(
    body: _PieceText,
    layout: CsvLayout,
    plain: PlainNumbers,
    use_threads: bool = False,
    set_aside: Callable[[csv.InvalidRow], str] | None = None,
) -> pa.Table:
    """Records of the wrong width may be `set_aside`, but only without threads does pyarrow number them."""
    types = {
        str(at): pa.float64() if at in plain.columns else pa.large_string() for at in range(layout.width)
    }
    block_size = min(len(body.data), _MAX_BLOCK_BYTES)  # a record must fit in one
    return csv.read_csv(
        pa.BufferReader(body.data),
        csv.ReadOptions(column_names=list(types), use_threads=use_threads, block_size=block_size),
        csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=body.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=types,
            check_utf8=False,
            null_values=plain.missing,
            decimal_point=plain.decimal or ".",
        ),
    )


def _piece(table: pa.Table, lines: np.ndarray, body: _PieceText, layout: CsvLayout) -> RawTable:
    """A line of empty cells is a row. A blank line is one only where a row has a single cell."""
    columns = threads.each(
        lambda each: each.chunk(0) if each.num_chunks == 1 else each.combine_chunks(), table.columns
    )
    piece = RawTable(layout.header, columns, lines, [])
    if layout.width == 1 or not all(is_text(each) and pc.equal(each, "").true_count for each in columns):
        return piece
    codes = np.frombuffer(body.data, np.uint8)
    ends = [
        each.start + np.flatnonzero(codes[each] == ord("\n")) for each in threads.chunks(len(codes), 2**20)
    ]
    return only(piece, np.diff(np.concatenate(ends), prepend=-1)[lines - body.first_line] > 1)


def only(piece: RawTable, kept: np.ndarray, *warnings: Notice) -> RawTable:
    columns = piece.columns if kept.all() else [each.filter(kept) for each in piece.columns]
    return piece._replace(columns=columns, lines=piece.lines[kept], warnings=[*piece.warnings, *warnings])
