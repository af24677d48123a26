"""From columns of text to a table with names, types and missing values, whatever its format."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import MISSING, is_text, missing_codes, spell
from service.data.dataset import Column, ColumnType, TableDataset
from service.data.messages import show, show_all, suggest
from service.data.options import ReadOptions
from service.data.readers.columns import ColumnReader, Reading
from service.data.readers.decimal_mark import doubt_points, find_decimal
from service.data.readers.outline import named, without_blank_rows
from service.errors import InvalidInput
from solvers.compute import threads
from solvers.core.results import Notice

MAX_WARNINGS = 50


class RawTable(NamedTuple):
    header: list[str] | None
    columns: list[pa.Array]  # text, or float64 for what is known to be numbers
    lines: np.ndarray  # where each row begins in the file
    warnings: list[Notice]
    typed: bool = False  # the format has names and types, and so no blank rows
    found: Mapping[str, Any] = {}  # the options that the reader settled, such as `delimiter`
    stated: Mapping[int, str] = {}  # by a column's position, the ColumnType that the file itself gives it


def missing_values(options: ReadOptions, like: TableDataset | None) -> list[str]:
    if options.missing_values is not None:
        return ["", *(value.strip() for value in options.missing_values)]
    return like.missing_values if like else MISSING


def wanted_types(options: ReadOptions, like: TableDataset | None) -> dict[str, str]:
    inherited: dict[str, str] = {column.name: column.type for column in like.columns} if like else {}
    return inherited | (options.types or {})


def build_table(raw: RawTable, options: ReadOptions, like: TableDataset | None) -> TableDataset:
    options = replace(options, **raw.found)
    warnings, missing, lines = list(raw.warnings), missing_values(options, like), raw.lines
    columns = threads.each(lambda each: pc.utf8_trim_whitespace(each) if is_text(each) else each, raw.columns)
    if not raw.typed and all(map(is_text, columns)):
        columns, lines = without_blank_rows(columns, lines)
    spellings = pa.array(missing, pa.large_string())
    codes = pa.array(missing_codes(missing))
    columns = threads.each(lambda each: _with_nulls(each, spellings if is_text(each) else codes), columns)
    cells = named(columns, raw.header, options.column_names, like, warnings)
    _check_types(list(cells), options.types or {})
    types = _stated_types(raw, columns, cells) | wanted_types(options, like)
    cells = {
        name: each if is_text(each) or types.get(name, "number") == "number" else spell(each)
        for name, each in cells.items()
    }
    candidates = {
        name: text for name, text in cells.items() if is_text(text) and types.get(name, "number") == "number"
    }
    has_locale = not raw.typed and options.sheet is None
    expect_comma = has_locale and like is not None and like.read_as["decimal"] == ","
    decimal = find_decimal(candidates, lines, options.decimal, expect_comma)

    def read(name: str) -> Reading:
        order = options.date_order or (like.date_orders.get(name) if like else None)
        return ColumnReader(name, cells[name], lines, decimal, order).read(types.get(name))

    readings = dict(zip(cells, threads.each(read, list(cells)), strict=True))
    warnings += [notice for reading in readings.values() for notice in reading.warnings]
    if decimal == "." and options.decimal is None:
        warnings += doubt_points(
            {name: text for name, text in candidates.items() if readings[name].type == "number"}, lines
        )
    if len(warnings) > MAX_WARNINGS:
        rest = Notice("more_warnings", f"{len(warnings) - MAX_WARNINGS} more warnings are not shown.")
        warnings = [*warnings[:MAX_WARNINGS], rest]
    if len(cells) == 1 and not raw.typed:
        warnings.append(
            Notice("one_column", "The table has one column. If it should have more, set `delimiter`.")
        )
    used = asdict(replace(options, decimal=decimal, missing_values=missing, column_names=None, types=None))
    return TableDataset(
        columns=[Column(name, reading.type, reading.missing) for name, reading in readings.items()],
        cells=pa.table({name: reading.text for name, reading in readings.items()}),
        parsed=pa.table({name: each.numbers for name, each in readings.items() if each.numbers is not None}),
        lines=lines,
        date_orders={name: reading.date_order for name, reading in readings.items() if reading.date_order},
        read_as={name: value for name, value in used.items() if value is not None},
        warnings=warnings,
    )


def _stated_types(raw: RawTable, columns: list[pa.Array], cells: dict[str, pa.Array]) -> dict[str, str]:
    """`raw.stated` by name. `cells` holds those of `columns` that were kept."""
    stated = {id(columns[at]): kind for at, kind in raw.stated.items()}
    return {name: stated[id(column)] for name, column in cells.items() if id(column) in stated}


def _with_nulls(column: pa.Array, missing: pa.Array) -> pa.Array:
    if not len(missing) or not (absent := pc.is_in(column, missing)).true_count:
        return column
    return pc.if_else(absent, pa.scalar(None, column.type), column)


def _check_types(names: list[str], given: dict[str, str]) -> None:
    known = set(names)
    for name, kind in given.items():
        if name not in known:
            raise InvalidInput(
                "unknown_column", f"types: there is no column {show(name)}. {suggest(name, names)}"
            )
        if kind not in get_args(ColumnType):
            raise InvalidInput(
                "bad_option",
                f"types: column {show(name)} can be {show_all(get_args(ColumnType))}, not {show(kind)}.",
            )
