"""From columns of text to a table with names, types and missing values, whatever its format."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data.cells import MISSING, is_text, missing_codes, spell, with_nulls
from service.data.dataset import Column, ColumnType, TableDataset
from service.data.levels import name_key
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
    columns: list[pa.Array]  # text, or floats for what is known to be numbers
    lines: np.ndarray  # where each row begins in the file
    warnings: list[Notice]
    typed: bool = False  # the format has names and types, and so no blank rows
    found: Mapping[str, Any] = {}  # the options that the reader settled, such as `delimiter`
    stated: Mapping[
        int, str
    ] = {}  # by a column's position: the ColumnType, STRING or ARRAY that the file gives it
    ticks: Mapping[int, int] = {}  # by a duration's position: the file's units in one second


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
    if not raw.typed:
        columns, lines = without_blank_rows(columns, lines)
    written, codes = columns, missing_codes(missing, options.decimal or ".")
    columns = threads.each(
        lambda each: (
            with_nulls(each, missing) if is_text(each) else with_nulls(each, codes).cast(pa.float64())
        ),
        columns,
    )
    found = named(columns, raw.header, options.column_names, like, warnings)
    place_of = {id(column): at for at, column in enumerate(columns)}
    places = {name: place_of[id(column)] for name, column in found.items()}
    stated = {name: raw.stated[at] for name, at in places.items() if at in raw.stated}
    _check_types(list(found), options.types or {})
    given = _by_own_names(options.types or {}, found)
    types = stated | _by_own_names(wanted_types(options, like), found) | given
    orders = _by_own_names(like.date_orders if like else {}, found)
    cells = {
        name: each if is_text(each) or types.get(name, "number") == "number" else spell(each)
        for name, each in found.items()
    }
    candidates = {
        name: text for name, text in cells.items() if is_text(text) and types.get(name, "number") == "number"
    }
    has_locale = not raw.typed and options.sheet is None
    decimal = find_decimal(
        candidates, lines, options.decimal, like.known_decimal if like and has_locale else None
    )
    codes = missing_codes(missing, decimal)

    def read(name: str) -> Reading:
        order = options.date_order or orders.get(name)
        reading = ColumnReader(name, cells[name], lines, decimal, order, codes).read(types.get(name))
        if reading.type == stated.get(name) == "category" and name not in given and not is_text(found[name]):
            return reading._replace(numbers=found[name].to_numpy(zero_copy_only=False))  # labels stay numbers
        return reading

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
        cells=pa.table(
            {name: _to_store(each.text, written[places[name]]) for name, each in readings.items()}
        ),
        parsed=pa.table({name: each.numbers for name, each in readings.items() if each.numbers is not None}),
        lines=lines,
        date_orders={name: reading.date_order for name, reading in readings.items() if reading.date_order},
        read_as={name: value for name, value in used.items() if value is not None},
        warnings=warnings,
        stated=stated | {name: kind for name, kind in given.items() if kind == "number"},
        ticks={name: raw.ticks[at] for name, at in places.items() if at in raw.ticks},
        decimal_guessed=options.decimal is None or options.sheet is not None,
    )


def _by_own_names(by_name: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """The entries for the columns `names`, which another file or the user may have composed otherwise."""
    loosely = {name_key(name): value for name, value in by_name.items()}
    return {name: by_name.get(name) or loosely[name_key(name)] for name in names if name_key(name) in loosely}


def _to_store(text: pa.Array, written: pa.Array) -> pa.Array:
    """A missing cell keeps its spelling, since for some model NA may be Namibia."""
    if not (is_text(text) and is_text(written) and text.null_count):
        return text
    return pc.coalesce(text, with_nulls(written, [""]))


def _check_types(names: list[str], given: dict[str, str]) -> None:
    known = set(map(name_key, names))
    for name, kind in given.items():
        if name_key(name) not in known:
            raise InvalidInput(
                "unknown_column", f"types: there is no column {show(name)}. {suggest(name, names)}"
            )
        if kind not in get_args(ColumnType):
            raise InvalidInput(
                "bad_option",
                f"types: column {show(name)} can be {show_all(get_args(ColumnType))}, not {show(kind)}.",
            )
