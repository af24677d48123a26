"""CSV and TSV, cut into text cells by pyarrow. Every row keeps the number of its line."""

import io
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from service.data.dataset import TableDataset
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers.layout import Layout, find_layout
from service.data.readers.table import RawTable, build_table
from service.errors import InvalidInput
from solvers.results import Notice

TAB_SPELLINGS = ("\\t", "tab")
MAX_BLOCK_BYTES = 2**30


def read(
    text: bytes, format_name: str, options: ReadOptions, limits: Limits, like: TableDataset | None
) -> TableDataset:
    options = replace(options, delimiter=_delimiter(options.delimiter, format_name))
    if (options.skip_rows or 0) < 0:
        raise InvalidInput("bad_option", "skip_rows: give a number of lines, 0 or more.")
    known_names = options.column_names or (like.cells.column_names if like else [])
    layout = find_layout(text, options, limits, known_names)
    start = sum(map(len, islice(io.BytesIO(text), layout.first_line - 1)))
    columns, lines, warnings = _cut(text[start:].rstrip(b"\n"), layout)
    if f'{layout.delimiter} "'.encode() in text:  # pyarrow sees no quotes after a space
        columns = [pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1") for column in columns]
    return build_table(RawTable(layout.header, columns, lines, layout.warnings + warnings), options, like)


def _delimiter(given: str | None, format_name: str) -> str | None:
    if given in TAB_SPELLINGS or (given is None and format_name == "tsv"):
        return "\t"
    if given is not None and (len(given) != 1 or not given.isascii() or given in '"\r\n\0'):
        raise InvalidInput("bad_option", f'delimiter: give one ASCII character or "tab", not {show(given)}.')
    return given


def _cut(body: bytes, layout: Layout) -> tuple[list[pa.Array], np.ndarray, list[Notice]]:
    # A last, empty record shows that no open quote has swallowed the end of the file.
    body += b"\n\n"
    line_count = body.count(b"\n")
    if line_count * layout.width > 8 * len(body) + 2**20:  # pyarrow pads each blank line to a full row
        raise InvalidInput(
            "ragged_row", f"Most lines are blank or far short of {layout.width} fields. Remove them."
        )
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


def _records(body: bytes, layout: Layout) -> tuple[list[pa.Array], list[int], csv.InvalidRow | None]:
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
