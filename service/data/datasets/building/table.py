"""From columns of text to a table with names, types and missing values, whatever its format."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import NamedTuple, TypeVar, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, vectors
from riskmin.service.data.cells.amounts import Notation
from riskmin.service.data.cells.arrays import is_list, is_text
from riskmin.service.data.cells.decimal_mark import doubt_points, find_decimal, has_comma
from riskmin.service.data.cells.levels import name_key
from riskmin.service.data.cells.missing import MISSING, with_nulls
from riskmin.service.data.cells.numbers import missing_codes, spell
from riskmin.service.data.datasets.building.columns import ColumnReader, Reading
from riskmin.service.data.datasets.building.outline import named, without_empty_rows
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import ARRAY, STRING, Column, ColumnType, TableDataset
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.messages import show, show_all, suggest
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

MAX_WARNINGS = 50

Entry = TypeVar("Entry")


def missing_values(options: ReadOptions, like: TableDataset | None) -> list[str]:
    if options.missing_values is not None:
        return ["", *(value.strip() for value in options.missing_values)]
    return like.missing_values if like else MISSING


def wanted_types(options: ReadOptions, like: TableDataset | None) -> dict[str, str]:
    inherited: dict[str, str] = {column.name: column.type for column in like.columns} if like else {}
    return inherited | (options.types or {})


class _Found(NamedTuple):
    """One of the file's columns that belongs to the table."""

    cells: pa.Array  # null where missing
    written: pa.Array  # before missing cells became null
    stated: str | None
    ticks: int | None
    position: int  # in the file


def build_table(
    raw: RawTable, options: ReadOptions, like: TableDataset | None, limits: Limits, anew: bool = False
) -> TableDataset:
    """`anew` says that the default missing values, which `like` lends, may give way to the cells."""
    given_decimal, options = options.decimal, replace(options, **raw.found)
    warnings, missing = list(raw.warnings), missing_values(options, like)
    found, lines, empty_lines = _find_columns(raw, options, like, warnings)
    like = named_as(like, found)
    _check_types(list(found), options.types or {})
    stated = {name: column.stated for name, column in found.items() if column.stated}
    given = _by_own_names(options.types or {}, found)
    chosen = _by_own_names(wanted_types(options, like), found) | given
    types = stated | chosen
    orders = _by_own_names(like.date_orders if like else {}, found)
    notations = _by_own_names(like.notations if like else {}, found)
    may_be_numbers = {
        name: column.cells
        for name, column in found.items()
        if is_text(column.cells) and types.get(name, "number") == "number"
    }
    mark = _find_mark(
        may_be_numbers, lines, options, like, has_locale=not raw.typed and options.sheet is None
    )
    decimal = mark.decimal
    codes = missing_codes(missing, decimal)

    def read(name: str) -> Reading:
        cells, wanted = found[name].cells, types.get(name)
        text = _to_read(cells, wanted)
        order = options.date_order or orders.get(name)
        expected = _expected_notation(given_decimal, notations.get(name), mark)
        reading = ColumnReader(name, text, lines, decimal, order, codes, expected, limits).read(wanted)
        if not is_text(cells) and wanted == stated.get(name) == "category" and name not in given:
            return reading._replace(numbers=cells.to_numpy(zero_copy_only=False))  # as labels, still numbers
        return reading

    readings = dict(zip(found, threads.each(read, list(found)), strict=True))
    are_defaults = options.missing_values is None and (anew or not like)
    if raw.typed and are_defaults and (freed := _values_in(found, readings)):
        rest = replace(
            options, decimal=given_decimal, missing_values=[n for n in MISSING if n and n not in freed]
        )
        return replace(build_table(raw, rest, like, limits), freed=freed)
    numbers = {
        name: text
        for name, text in may_be_numbers.items()
        if readings[name].type == "number" and not readings[name].notation
    }
    if arrays := [name for name in stated if stated[name] == ARRAY and readings[name].type != "vector"]:
        warnings.append(
            Notice("array_as_text", f"Arrays were kept as their JSON text, in {show_all(arrays)}.")
        )
    warnings += [notice for reading in readings.values() for notice in reading.warnings]
    if decimal == "." and options.decimal is None and not mark.is_known:
        warnings += doubt_points(numbers, lines)
    warnings = _shortened(warnings)
    if len(found) == 1 and not raw.typed and not (like and like.find(*found)):
        warnings.append(
            Notice("one_column", "The table has one column. If it should have more, set `delimiter`.")
        )
    used = asdict(replace(options, decimal=decimal, missing_values=missing, column_names=None, types=None))
    decimal_shown = (options.decimal and options.sheet is None) or any(map(has_comma, numbers.values()))
    return TableDataset(
        columns=[Column(name, reading.type, reading.missing) for name, reading in readings.items()],
        cells=pa.table({name: _to_store(each, found[name]) for name, each in readings.items()}),
        parsed=pa.table(
            {name: _parsed(each.numbers) for name, each in readings.items() if each.numbers is not None}
        ),
        lines=lines,
        empty_lines=empty_lines,
        date_orders={name: reading.date_order for name, reading in readings.items() if reading.date_order},
        read_as={name: value for name, value in used.items() if value is not None},
        warnings=warnings,
        stated=stated | {name: kind for name, kind in given.items() if kind == "number"},
        chosen=chosen,
        notations={name: reading.notation for name, reading in readings.items() if reading.notation},
        ticks={name: column.ticks for name, column in found.items() if column.ticks},
        decimal_guessed=not decimal_shown,
        decimal_by_amounts=mark.by_amounts and decimal == "," and not decimal_shown,
    )


def _values_in(found: dict[str, _Found], readings: dict[str, Reading]) -> list[str]:
    """A format with types has its own way to say missing, so among its strings NA is a value."""
    words, gaps = set(), set()
    for name, (cells, written, stated, *_) in found.items():
        if cells.null_count == written.null_count or not is_text(written):
            continue
        own, kind = set(pc.unique(written.filter(cells.is_null())).to_pylist()), readings[name].type
        if stated in (STRING, "category") and (
            kind in ("category", "text") or cells.null_count == len(cells)
        ):
            words |= own
        elif kind in ("boolean", "vector"):  # which a word would turn into a category, unlike numbers
            gaps |= own
    return [each for each in MISSING if each and each in words - gaps]


def positions(raw: RawTable, options: ReadOptions, like: TableDataset | None) -> list[int]:
    """Which of the file's columns `build_table` keeps."""
    found, *_ = _find_columns(raw, replace(options, **raw.found), like, [])
    return [column.position for column in found.values()]


def read_like(
    table: TableDataset, name: str, written: pa.Array, lines: np.ndarray, limits: Limits
) -> tuple[pa.Array, pa.Array | None, int]:
    """More cells of a table's column: as stored in `cells` and in `parsed`, and how many are missing."""
    kind, decimal, notation = (
        table.column(name, "column").type,
        table.read_as["decimal"],
        table.notations.get(name),
    )
    cells, codes = (
        nulled(written, table.missing_values, decimal),
        missing_codes(table.missing_values, decimal),
    )
    decimal, order = (notation and notation.decimal) or decimal, table.date_orders.get(name)
    reader = ColumnReader(
        name, _to_read(cells, kind), lines, decimal, order, codes, notation or Notation(), limits
    )
    reading = reader.read(kind)
    numbers, stored = reading.numbers, _to_store(reading, _Found(cells, written, None, None, 0))
    if kind == "category" and name in table.parsed.column_names:
        numbers = cells.to_numpy(zero_copy_only=False)
        reading = reading._replace(numbers=numbers)
    if kind == "vector" and numbers is not None:
        length = table.length(table.column(name, "column"))
        if numbers.shape[1] != length:  # either no cell has a vector, or this refuses
            numbers = vectors.read(
                cells, lambda row: f"Line {lines[row]}, column {show(name)}", limits, length
            )
    if pa.types.is_floating(table.cells[name].type):
        stored = written
    return stored, None if numbers is None else _parsed(numbers), reading.missing


def trimmed(columns: list[pa.Array]) -> list[pa.Array]:
    return threads.each(lambda each: pc.utf8_trim_whitespace(each) if is_text(each) else each, columns)


def nulled(column: pa.Array, missing: list[str], decimal: str | None) -> pa.Array:
    if is_text(column):
        return with_nulls(column, missing)
    if is_list(column):
        return column
    return with_nulls(column, missing_codes(missing, decimal or ".")).cast(pa.float64())


def _to_read(cells: pa.Array, wanted: str | None) -> pa.Array:
    own_types = ("vector", ARRAY) if is_list(cells) else (None, "number")
    return cells if is_text(cells) or wanted in own_types else spell(cells)


class _Mark(NamedTuple):
    decimal: str  # of the table's plain numbers
    is_known: bool  # and not just the default
    by_amounts: bool  # whether amounts were there to settle doubt


def _find_mark(
    columns: dict[str, pa.Array],
    lines: np.ndarray,
    options: ReadOptions,
    like: TableDataset | None,
    has_locale: bool,
) -> _Mark:
    """Amounts only settle doubt: a program may have rewritten the plain numbers, and left them as typed."""
    lent = like.known_decimal if like and has_locale else None
    of_amounts = (
        amounts.mark_shown_by(columns.values()) if has_locale and not (lent or options.decimal) else None
    )
    decimal = find_decimal(columns, lines, options.decimal, lent or of_amounts)
    is_known = decimal in (",", of_amounts) or bool(options.decimal and has_locale)
    return _Mark(decimal, is_known, bool(of_amounts))


def _expected_notation(given: str | None, lent: Notation | None, mark: _Mark) -> Notation:
    if given:
        return Notation(decimal=given, is_shown=True)
    return lent if lent and lent.decimal else Notation(decimal=mark.decimal if mark.is_known else None)


def _find_columns(
    raw: RawTable, options: ReadOptions, like: TableDataset | None, warnings: list[Notice]
) -> tuple[dict[str, _Found], np.ndarray, np.ndarray]:
    """The table's columns by name, the line of each of its rows, and the lines of empty rows."""
    missing = missing_values(options, like)
    written, lines, empty_lines = without_empty_rows(trimmed(raw.columns), raw.lines)
    columns = threads.each(lambda each: nulled(each, missing, options.decimal), written)
    found = {
        id(column): _Found(column, written[at], raw.stated.get(at), raw.ticks.get(at), at)
        for at, column in enumerate(columns)
    }
    lender = (
        _lender(like, len(columns), warnings) if raw.header is None and not options.column_names else like
    )
    kept = named(columns, raw.header, options.column_names, lender, warnings)
    return {name: found[id(column)] for name, column in kept.items()}, lines, empty_lines


def _shortened(warnings: list[Notice]) -> list[Notice]:
    if len(warnings) <= MAX_WARNINGS:
        return warnings
    rest = Notice("more_warnings", f"{len(warnings) - MAX_WARNINGS} more warnings are not shown.")
    return [*warnings[:MAX_WARNINGS], rest]


def _lender(like: TableDataset | None, width: int, warnings: list[Notice]) -> TableDataset | None:
    """The table whose names suit a file of `width` columns that has no header."""
    if like is None or not like.cells.num_columns:
        return None
    if like.target is None or width != like.width - 1:
        return like
    message = f"The file has no header and is one column short, so it was taken to lack {show(like.target)}."
    warnings.append(Notice("target_absent", message))
    return replace(like, cells=like.cells.drop_columns(like.target))


def _by_own_names(by_name: Mapping[str, Entry], names: Collection[str]) -> dict[str, Entry]:
    """The entries for the columns `names`, which another file or the user may have composed otherwise."""
    loosely = {name_key(name): value for name, value in by_name.items()}
    return {name: by_name.get(name) or loosely[name_key(name)] for name in names if name_key(name) in loosely}


def _to_store(reading: Reading, column: _Found) -> pa.Array:
    """A missing cell keeps its spelling, since for some model NA may be Namibia, or -999 a number."""
    text, (cells, written, *_) = reading.text, column
    if is_text(written):
        return written if text is cells else pc.coalesce(text, written)
    return written if reading.type == "number" and cells.null_count > written.null_count else text


def _parsed(numbers: np.ndarray) -> pa.Array:
    return vectors.as_column(numbers) if numbers.ndim > 1 else pa.array(numbers)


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
