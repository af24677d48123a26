"""One way of writing cells for several stored tables, in which every cell keeps the value that it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts, dates, vectors
from riskmin.service.data.cells.amounts import PERCENT, Notation
from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.missing import MISSING, is_placeholder, with_nulls
from riskmin.service.data.cells.numbers import missing_codes, spell
from riskmin.service.data.datasets.building.files import differs
from riskmin.service.data.datasets.building.table import by_own_names, check_types
from riskmin.service.data.datasets.table_dataset import TAGS, Column, TableDataset
from riskmin.service.data.formats.pieces import ARRAY, STRING
from riskmin.service.data.messages import show
from riskmin.solvers.compute import threads

_WORDS = {"category", "boolean", "text"}
_ROWS_AT_ONCE = 2**16

Holders = list[tuple[str, TableDataset, Column]]  # the tables that have a value in one column, by name


def agreed(
    named: Sequence[tuple[str, TableDataset]],
    names: list[str],
    types: Mapping[str, str],
    like: TableDataset | None,
) -> TableDataset:
    """The joined table without rows. The type of a column's `cells` says whether it comes as text."""
    check_types(names, dict(types))
    types, tables = by_own_names(types, names), [table for _, table in named]
    leaders = [like] if like else tables
    decimal = leaders[0].read_as["decimal"]
    missing = like.missing_values if like else _missing_values(tables, decimal)
    are_defaults = all(table.has_default_missing for table in tables) and {*missing} <= {*MISSING}
    is_guessed = all(table.decimal_guessed and table.read_as["decimal"] == decimal for table in tables)
    whole = TableDataset(
        [],
        pa.table({}),
        pa.table({}),
        np.zeros(0, np.int64),
        {},
        {"format": "jsonl"} | tables[0].read_as | {"missing_values": missing, "decimal": decimal},
        [],
        freed=[each for each in MISSING if each not in missing] if are_defaults else [],
        decimal_guessed=like.decimal_guessed if like else is_guessed,
        set_aside=list(dict.fromkeys(name for table in leaders for name in table.set_aside if name in names)),
        log_columns=next(
            (each for table in tables if (each := table.log_columns) and {*each} <= {*names}), None
        ),
    )
    kinds = {}
    for name in names:
        having = [(title, table, column) for title, table in named if (column := table.find(name))]
        holders = [each for each in having if each[2].missing < each[1].rows] or having[:1]
        kind = types.get(name) or _type(name, holders, name in whole.set_aside)
        lenders = [(like, column) for column in [like.find(name)] if column] if like else []
        lenders += [(table, column) for _, table, column in holders]
        _add_column(whole, name, kind, lenders, holders)
        if name in types or any(column.name in table.chosen for table, column in lenders):
            whole.chosen[name] = kind
        are_floats = all(_as_floats(table, column, kind) for _, table, column in holders)
        is_plain = kind == "number" or whole.stated.get(name) == kind == "category"
        kinds[name] = pa.float64() if are_floats and is_plain and name not in whole.notations else pa.null()
    return replace(whole, cells=pa.table({name: pa.nulls(0, kind) for name, kind in kinds.items()}))


def _type(name: str, holders: Holders, is_set_aside: bool) -> str:
    kinds = {table.type_of(column): title for title, table, column in holders}
    if len(kinds) == 1:
        return next(iter(kinds))
    if is_set_aside or kinds.keys() <= _WORDS:
        return "text" if "text" in kinds else "category"
    said = ", and ".join(f"{kind} in {show(title)}" for kind, title in kinds.items())
    raise differs(f"The type of column {show(name)} is {said}. Say in `types` which it is to be.")


def _add_column(
    whole: TableDataset, name: str, kind: str, lenders: list[tuple[TableDataset, Column]], holders: Holders
) -> None:
    whole.columns.append(Column(name, "text" if kind == TAGS else kind, 0))  # type: ignore[arg-type]
    if kind == TAGS:
        whole.tag_columns.append(name)
    for table, (own, *_) in reversed(lenders):  # so that the first has the last word
        if table.stated.get(own) in (kind, STRING, ARRAY):
            whole.stated[name] = table.stated[own]
        if kind == "date" and own in table.date_orders:
            whole.date_orders[name] = table.date_orders[own]
        if kind == "number" and own in table.ticks:
            whole.ticks[name] = table.ticks[own]
    notations = [table.notations[own] for table, (own, *_) in lenders if own in table.notations]
    if kind == "number" and notations:
        notation = next((each for each in notations if each.unit), notations[0])
        whole.notations[name] = notation.beside(whole.read_as["decimal"])
        _check_units(name, notation.unit, holders)
    lengths = {table.length(column): title for title, table, column in holders if column.type == "vector"}
    if kind == "vector" and len(lengths) > 1:
        said = ", and ".join(f"{length} numbers in {show(title)}" for length, title in lengths.items())
        raise differs(f"The vectors of column {show(name)} have {said}.")


def _check_units(name: str, unit: str, holders: Holders) -> None:
    """A bare 12 is fine beside $5. Beside 5% it could be 12% or 1200%."""
    for title, table, column in holders:
        own = table.notations.get(column.name, Notation()).unit
        is_bare = unit == PERCENT and not own and column.type == "number"
        if own not in ("", unit) or (is_bare and np.fmax.reduce(table.numbers(name)) > 1):
            how = f"in {show(own)}" if own else "plain numbers over 1"
            raise differs(
                f"Column {show(name)} is {how} in {show(title)}, and in {show(unit)} elsewhere. Write them "
                "all in one unit."
            )


def _as_floats(table: TableDataset, column: Column, kind: str) -> bool:
    """Whether they lose nothing. A label such as 1.10 needs its text."""
    if kind == "category":
        return column.type == "category" and column.name in table.parsed.column_names
    return column.type == "number" and not table.has_text(column.name)


def _missing_values(tables: list[TableDataset], decimal: str) -> list[str]:
    """Those of any table, unless another holds one as a value."""
    if len({(*table.missing_values, table.read_as["decimal"]) for table in tables}) == 1:
        return tables[0].missing_values
    words = list(dict.fromkeys(word for table in tables for word in table.missing_values))
    values = {word for table in tables for word in _values_among(table, words, decimal)}
    kept = [word for word in words if not word or word not in values]
    return [word for word in dict.fromkeys([*MISSING, *kept]) if word in kept]


def _values_among(table: TableDataset, words: list[str], decimal: str) -> Iterator[str]:
    codes = {word: code[0] for word in words if len(code := missing_codes([word], decimal))}
    others = pa.array([word for word in words if word not in table.missing_values], pa.large_string())
    for name, kind, _ in table.columns:
        wanted = others if kind in _WORDS else others.filter(~is_placeholder(others))
        for rows in threads.chunks(table.rows, _ROWS_AT_ONCE):
            if len(wanted) and table.has_text(name):
                text = table.written(name, rows)
                yield from pc.unique(text.filter(pc.is_in(text, wanted))).to_pylist()
            if kind == "number":
                yield from (word for word, code in codes.items() if code in table.numbers(name, rows))


def cells_like(
    whole: TableDataset, table: TableDataset, rows: np.ndarray, defaults: Mapping[str, float]
) -> list[pa.Array]:
    """Some of a table's rows, with the columns of what `agreed` gave and written in its way."""
    foreign = [each for each in table.missing_values if each not in whole.missing_values]

    def cells(column: Column) -> pa.Array:
        name, kind, own = column.name, column.type, table.find(column.name)
        are_floats = pa.types.is_floating(whole.cells[name].type)
        if own is None or own.missing == table.rows:
            if kind == "vector":
                return pa.nulls(len(rows), pa.large_list(pa.float64()))
            numbers = pa.array(np.full(len(rows), defaults.get(name, np.nan)), from_pandas=True)
            if own is None or are_floats or not table.has_text(name):
                return numbers if are_floats else spell(numbers)
        if are_floats:
            return pa.array(table.parsed[own.name].chunk(0).to_numpy()[rows], from_pandas=True)
        if kind == own.type == "vector":
            return vectors.as_lists(table.vectors(name, rows))
        # A missing cell keeps its spelling where it can, since for some model NA may be Namibia.
        text = with_nulls(table.written(name, rows), foreign)
        if kind == "date" and (order := table.date_orders.get(own.name)):
            return text if order == whole.date_orders[name] else dates.in_clear(text, order)
        return _numbers(whole, name, table, own, rows, text) if kind == "number" else text

    return threads.each(cells, whole.columns)


def _numbers(
    whole: TableDataset, name: str, table: TableDataset, own: Column, rows: np.ndarray, text: pa.Array
) -> pa.Array:
    decimal, own_decimal = whole.read_as["decimal"], table.read_as["decimal"]
    if own.type != "number" and own_decimal == decimal:  # it is yet to be read
        return text
    numbers, wanted = table.numbers(name, rows), whole.notations.get(name, Notation("", decimal))
    written = table.notations.get(own.name, Notation()).beside(own_decimal)
    if table.has_text(name) and written[:2] == wanted[:2]:
        stays = np.ones(len(rows), bool)
    else:  # a long code would lose digits as a float
        stays = matches(text, "^-?[0-9]+$") & (not wanted.unit)
    stays = np.where(np.isnan(numbers), is_placeholder(text), stays)
    return pc.if_else(pa.array(stays), text, amounts.spelled(np.where(stays, np.nan, numbers), wanted))
