"""From columns of text to a table with names, types and missing values, whatever its format."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import TypeVar, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, tags, vectors
from riskmin.service.data.cells.amounts import Notation
from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.decimal_mark import doubt_points, find_decimal, has_comma
from riskmin.service.data.cells.levels import name_key
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.datasets.building.columns import ColumnReader, TypedColumn
from riskmin.service.data.datasets.building.outline import RawColumn, find_outline, nulled
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TAGS, Column, ColumnType, TableDataset
from riskmin.service.data.formats.pieces import ARRAY, STRING, RawTable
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


def with_found(options: ReadOptions, raw: RawTable) -> ReadOptions:
    return replace(options, **{name: value for name, value in raw.found.items() if value is not None})


def build_table(
    raw: RawTable, given: ReadOptions, like: TableDataset | None, limits: Limits, anew: bool = False
) -> TableDataset:
    """`anew` says that the default missing values, which `like` lends, may give way to the cells."""
    options, missing = with_found(given, raw), missing_values(given, like)
    found, lines, empty_lines, warnings = find_outline(raw, options, like, missing)
    like = named_as(like, found)
    check_types(list(found), options.types or {})
    stated = {name: raw.stated[at] for name, (_, _, at) in found.items() if at in raw.stated}
    users = by_own_names(options.types or {}, found)
    lent_types = {each.name: like.type_of(each) for each in like.columns} if like else {}
    chosen = by_own_names(lent_types, found) | users
    types = stated | chosen
    orders = by_own_names(like.date_orders if like else {}, found)
    notations = by_own_names(like.notations if like else {}, found)
    may_be_numbers = {
        name: column.cells
        for name, column in found.items()
        if is_text(column.cells) and types.get(name, "number") == "number"
    }
    has_locale = not raw.typed and options.sheet is None
    lent = like.known_decimal if like and has_locale else None
    of_amounts = None
    if has_locale and not (lent or options.decimal):
        # Amounts only settle doubt: a program may have rewritten the plain numbers, and left them as typed.
        of_amounts = amounts.mark_shown_by(may_be_numbers.values())
    decimal = find_decimal(may_be_numbers, lines, options.decimal, lent or of_amounts)
    is_known = decimal in (",", of_amounts) or bool(options.decimal and has_locale)  # and no mere default

    def read(name: str) -> TypedColumn:
        cells, wanted, expected = found[name].cells, types.get(name), notations.get(name)
        if given.decimal:
            expected = Notation(decimal=given.decimal, is_shown=True)
        elif not (expected and expected.decimal):
            expected = Notation(decimal=decimal if is_known else None)
        order = options.date_order or orders.get(name)
        reader = ColumnReader(name, cells, lines, decimal, limits, missing, order, expected)
        column = _with_empty_lists(reader.read(wanted), found[name].written)
        if not is_text(cells) and wanted == stated.get(name) == "category" and name not in users:
            return column._replace(numbers=cells.to_numpy(zero_copy_only=False))  # as labels, still numbers
        return column

    typed = dict(zip(found, threads.each(read, list(found)), strict=True))
    are_defaults = options.missing_values is None and (anew or not like)
    if raw.typed and are_defaults and (freed := _values_in(found, stated, typed)):
        rest = replace(given, missing_values=[each for each in MISSING if each and each not in freed])
        return replace(build_table(raw, rest, like, limits), freed=freed)
    numbers = {
        name: text
        for name, text in may_be_numbers.items()
        if typed[name].type == "number" and not typed[name].notation
    }
    as_text = {name for name, each in typed.items() if each.type != "vector" and not each.holds_tags}
    if arrays := [name for name in stated if stated[name] == ARRAY and name in as_text]:
        warnings.append(
            Notice("array_as_text", f"Arrays were kept as their JSON text, in {show_all(arrays)}.")
        )
    warnings += [notice for column in typed.values() for notice in column.warnings]
    if decimal == "." and options.decimal is None and not is_known:
        warnings += doubt_points(numbers, lines)
    if (more := len(warnings) - MAX_WARNINGS) > 0:
        warnings[MAX_WARNINGS:] = [Notice("more_warnings", f"{more} more warnings are not shown.")]
    if len(found) == 1 and not raw.typed and not (like and like.find(*found)):
        warnings.append(
            Notice("one_column", "The table has one column. If it should have more, set `delimiter`.")
        )
    used = asdict(replace(options, decimal=decimal, missing_values=missing, column_names=None, types=None))
    decimal_shown = (options.decimal and options.sheet is None) or any(map(has_comma, numbers.values()))
    return TableDataset(
        columns=[Column(name, each.type, each.missing) for name, each in typed.items()],
        cells=pa.table({name: _to_store(each, *found[name][:2]) for name, each in typed.items()}),
        parsed=pa.table(
            {name: _parsed(each.numbers) for name, each in typed.items() if each.numbers is not None}
        ),
        lines=lines,
        empty_lines=empty_lines,
        date_orders={name: each.date_order for name, each in typed.items() if each.date_order},
        read_as={name: value for name, value in used.items() if value is not None},
        warnings=warnings,
        stated=stated | {name: kind for name, kind in users.items() if kind == "number"},
        chosen=chosen,
        notations={name: each.notation for name, each in typed.items() if each.notation},
        tag_columns=[name for name, each in typed.items() if each.holds_tags],
        ticks={name: raw.ticks[at] for name, (_, _, at) in found.items() if at in raw.ticks},
        decimal_guessed=not decimal_shown,
        decimal_by_amounts=bool(of_amounts) and decimal == "," and not decimal_shown,
    )


def read_like(
    table: TableDataset, column: Column, written: pa.Array, lines: np.ndarray, limits: Limits
) -> tuple[pa.Array, pa.Array | None, int]:
    """More cells of a table's column: as stored in `cells` and in `parsed`, and how many are missing."""
    name, missing, notation = column.name, table.missing_values, table.notations.get(column.name, Notation())
    cells = nulled(written, missing, table.read_as["decimal"])
    decimal, order = notation.decimal or table.read_as["decimal"], table.date_orders.get(name)
    reader = ColumnReader(name, cells, lines, decimal, limits, missing, order, notation, table.length(column))
    typed = reader.read(column.type)._replace(holds_tags=name in table.tag_columns)
    typed = _with_empty_lists(typed, written)
    if column.type == "category" and name in table.parsed.column_names:
        typed = typed._replace(numbers=cells.to_numpy(zero_copy_only=False))
    stored = written if pa.types.is_floating(table.cells[name].type) else _to_store(typed, cells, written)
    return stored, None if typed.numbers is None else _parsed(typed.numbers), typed.missing


def _with_empty_lists(column: TypedColumn, written: pa.Array) -> TypedColumn:
    if not (column.holds_tags and is_text(written)):
        return column
    return column._replace(text=tags.with_empty_lists(column.text, written))


def _values_in(
    found: dict[str, RawColumn], stated: dict[str, str], typed: dict[str, TypedColumn]
) -> list[str]:
    """A format with types has its own way to say missing, so among its strings NA is a value."""
    words, gaps = set(), set()
    for name, (cells, written, _) in found.items():
        if cells.null_count == written.null_count or not is_text(written):
            continue
        own, kind = set(pc.unique(written.filter(cells.is_null())).to_pylist()), typed[name].type
        are_words = kind in ("category", "text") or cells.null_count == len(cells)
        if stated.get(name) in (STRING, "category") and are_words:
            words |= own
        elif kind in ("boolean", "vector"):  # which a word would turn into a category, unlike numbers
            gaps |= own
    return [each for each in MISSING if each and each in words - gaps]


def by_own_names(by_name: Mapping[str, Entry], names: Collection[str]) -> dict[str, Entry]:
    """The entries for the columns `names`, which another file or the user may have composed otherwise."""
    loosely = {name_key(name): value for name, value in by_name.items()}
    return {name: by_name.get(name) or loosely[name_key(name)] for name in names if name_key(name) in loosely}


def _to_store(column: TypedColumn, cells: pa.Array, written: pa.Array) -> pa.Array:
    """A missing cell keeps its spelling, since for some model NA may be Namibia, or -999 a number."""
    if is_text(written):
        return written if column.text is cells else pc.coalesce(column.text, written)
    return written if column.type == "number" and cells.null_count > written.null_count else column.text


def _parsed(numbers: np.ndarray) -> pa.Array:
    return vectors.as_column(numbers) if numbers.ndim > 1 else pa.array(numbers)


def check_types(names: list[str], given: dict[str, str]) -> None:
    known, kinds = set(map(name_key, names)), (*get_args(ColumnType), TAGS)
    for name, kind in given.items():
        if name_key(name) not in known:
            raise InvalidInput(
                "unknown_column", f"types: there is no column {show(name)}. {suggest(name, names)}"
            )
        if kind not in kinds:
            raise InvalidInput(
                "bad_option",
                f"types: column {show(name)} can be {show_all(kinds)}, not {show(kind)}.",
            )
