"""CSV and TSV, cut into cells by pyarrow. Every row keeps the number of its line."""

import functools
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from service.data.dataset import TableDataset
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers import plain_numbers
from service.data.readers.files import Text
from service.data.readers.layout import Layout, find_layout
from service.data.readers.plain_numbers import Plain
from service.data.readers.table import RawTable, build_table, missing_values, wanted_types
from service.errors import InvalidInput
from solvers.compute import threads
from solvers.core.results import Notice

TAB_SPELLINGS = ("\\t", "tab")
MAX_BLOCK_BYTES = 2**30


def read(text: Text, options: ReadOptions, limits: Limits, like: TableDataset | None) -> TableDataset:
    options = replace(options, delimiter=_delimiter(options.delimiter, options.format))
    if (options.skip_rows or 0) < 0:
        raise InvalidInput("bad_option", "skip_rows: give a number of lines, 0 or more.")
    known_names = options.column_names or (like.cells.column_names if like else [])
    layout = find_layout(text, options, limits, known_names)
    body = pa.py_buffer(text.data)[sum(map(len, islice(text.lines(), layout.first_line - 1))) :]
    line_count = text.line_count - layout.first_line + 1
    if line_count < 2:
        raise InvalidInput(
            "no_rows", "The file has a header but no rows. If that line is data, set `header`."
        )
    if line_count * layout.width > 8 * len(body) + 2**20:  # pyarrow pads each blank line to a full row
        raise InvalidInput(
            "ragged_row", f"Most lines are blank or far short of {layout.width} fields. Remove them."
        )

    quoted, missing = text.holds(b'"'), missing_values(options, like)
    types = wanted_types(options, like)
    names = options.column_names or layout.header or known_names
    typed = {at for at, name in enumerate(names) if types.get(name.strip(), "number") != "number"}
    if options.types and not names:
        typed = {at for at in range(layout.width) if types.get(f"column_{at + 1}", "number") != "number"}
    plain = plain_numbers.find(text, layout, options.decimal, missing, typed)
    if columns := _cut_quickly(body, line_count, layout, plain, missing, quoted):
        lines, warnings = layout.first_line + np.arange(line_count - 1), list[Notice]()
        options = replace(options, decimal=plain.decimal or options.decimal)
    else:
        columns, lines, warnings = _cut(body, line_count, layout)
    if quoted and text.holds(f'{layout.delimiter} "'.encode()):  # pyarrow sees no quotes after a space
        columns = [
            pc.replace_substring_regex(each, r'^ +"(.*)" *$', r"\1")
            if each.type == pa.large_string()
            else each
            for each in columns
        ]
    header = layout.header is not None
    options = replace(options, delimiter=layout.delimiter, header=header, skip_rows=layout.skipped)
    return build_table(RawTable(layout.header, columns, lines, layout.warnings + warnings), options, like)


def _cut_quickly(
    body: pa.Buffer, line_count: int, layout: Layout, plain: Plain, missing: list[str], quoted: bool
) -> list[pa.Array] | None:
    """On all threads, with plain numbers read as such. None unless every line is one sound row."""
    names, numbers = [str(position) for position in range(layout.width)], set(plain.columns)
    types = {name: pa.float64() if at in numbers else pa.large_string() for at, name in enumerate(names)}
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            csv.ReadOptions(column_names=names, block_size=max(2**20, 2**13 * layout.width)),
            csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=types, check_utf8=False, null_values=missing, decimal_point=plain.decimal or "."
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != line_count:
        return None
    columns = threads.each(lambda column: column[:-1].combine_chunks(), table.columns)
    if not all(threads.each(lambda at: plain_numbers.holds(plain, columns[at]), plain.columns)):
        return None
    # Only their text could tell a blank row from one of missing numbers.
    if numbers and all(columns[at].null_count for at in numbers):
        absent = functools.reduce(pc.and_, (columns[at].is_null() for at in numbers))
        others = [
            pc.utf8_trim_whitespace(each.filter(absent))
            for at, each in enumerate(columns)
            if at not in numbers
        ]
        if not sum((pc.binary_length(each).to_numpy() for each in others), np.zeros(absent.true_count)).all():
            return None
    return columns


def _delimiter(given: str | None, format_name: str | None) -> str | None:
    if given in TAB_SPELLINGS or (given is None and format_name == "tsv"):
        return "\t"
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InvalidInput("bad_option", f'delimiter: give one ASCII character or "tab", not {show(given)}.')
    return given


def _cut(body: pa.Buffer, line_count: int, layout: Layout) -> tuple[list[pa.Array], np.ndarray, list[Notice]]:
    """The text's last, empty record shows that no open quote has swallowed the end of the file."""
    columns, blank, ragged = _records(body, layout)
    records = np.delete(np.arange(len(columns[0]) + len(blank)), blank)
    breaks = np.zeros(len(records), np.int64)  # line breaks inside quotes
    if len(records) + len(blank) != line_count:
        for column in columns:
            breaks += pc.count_substring(column, "\n").to_numpy()
    lines = layout.first_line + records + breaks.cumsum() - breaks
    if ragged:
        line = layout.first_line + ragged.number - 1 + breaks[records < ragged.number - 1].sum()
        raise InvalidInput(
            "ragged_row",
            f"Line {line} has {ragged.actual_columns} fields, and the table has {layout.width} "
            f"(cut at {show(layout.delimiter)}): {show(ragged.text)}. Correct the line or its quotes, or set "
            "`delimiter` or `skip_rows`.",
        )
    warnings = []
    if breaks.any():
        if breaks[-1]:
            raise InvalidInput("open_quote", f"Line {lines[-1]} opens a quote that is never closed.")
        first = (breaks > 0).argmax()
        message = (
            f"Lines {lines[first]} to {lines[first] + breaks[first]} were read as one row, because quotes "
            "enclose the line breaks. If they are separate rows, remove the stray quotes."
        )
        warnings.append(Notice("multiline_row", message))
    return columns, lines, warnings


def _records(body: pa.Buffer, layout: Layout) -> tuple[list[pa.Array], list[int], csv.InvalidRow | None]:
    """The columns, the positions of the blank records left out of them, and the first ragged record."""
    blank: list[int] = []
    ragged: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        if not ragged:
            if row.text.replace(layout.delimiter, "").strip():
                ragged.append(row)
            else:
                blank.append(row.number - 1)
        return "skip"

    names = [str(position) for position in range(layout.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(body),
            # One thread, or pyarrow does not number the records; one block, so that any row fits in it.
            csv.ReadOptions(
                column_names=names, use_threads=False, block_size=min(len(body), MAX_BLOCK_BYTES)
            ),
            csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        raise InvalidInput("bad_file", f"The file cannot be cut into rows: {str(error)[:200]}.") from None
    return [column.combine_chunks() for column in table.columns], blank, ragged[0] if ragged else None
