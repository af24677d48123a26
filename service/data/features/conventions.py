"""How a model's training table was read, so that new rows can be read in the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.amounts import PERCENT, Notation
from riskmin.service.data.cells.decimal_mark import find_decimal
from riskmin.service.data.cells.levels import name_key, parents, plain
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.cells.numbers import EXACT_INTEGERS, missing_codes
from riskmin.service.data.cells.rules import Rules
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import Column, ColumnType, TableDataset
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput


@dataclass(frozen=True)
class Conventions:
    """The fields are stored with the model. The defaults say that nothing is known."""

    missing_values: list[str]
    decimal: str | None = None
    decimal_guessed: bool = True
    types: dict[str, ColumnType] = field(default_factory=dict)  # of all the columns, in the file's order
    stated: dict[str, str] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    date_orders: dict[str, str] = field(default_factory=dict)
    notations: dict[str, Notation] = field(default_factory=dict)
    from_sheet: bool = False  # whose numbers may have been shown with a unit that is not known
    shares: list[str] = field(default_factory=list)  # the columns of percentages that never passed 100%
    tag_columns: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, table: TableDataset) -> Self:
        types = {name: kind for name, kind, _ in table.columns}
        decimal = table.read_as["decimal"]
        percentages = (name for name, notation in table.notations.items() if notation.unit == PERCENT)
        return cls(
            table.missing_values,
            decimal,
            table.decimal_guessed,
            types,
            table.stated,
            table.rules,
            table.date_orders,
            table.notations,
            "sheet" in table.read_as,
            [name for name in percentages if not (np.abs(table.numbers(name)) > 1).any()],
            table.tag_columns,
        )

    @cached_property
    def missing_codes(self) -> np.ndarray:
        """The numbers that mean a missing one."""
        if not self.rules.lends_missing_values:
            return missing_codes(self.missing_values)
        codes = missing_codes(self.missing_values, self.decimal or ".")
        # A row may have passed through float32, where -99.9 is -99.90000153. But 99999999 would be 1e8,
        # which can be a real value.
        with np.errstate(over="ignore", invalid="ignore"):
            inexact = codes[(codes % 1 > 0) | (np.abs(codes) >= EXACT_INTEGERS)]
            return np.r_[codes, inexact.astype(np.float32)]

    def applied(self, table: TableDataset, inputs: dict[str, ColumnType]) -> TableDataset:
        """`table` as if it had been uploaded with `like`, as far as the columns `inputs` go."""
        if not all(map(table.find, inputs)):
            table = _with_null_objects(named_as(table, self.types or inputs), list(inputs))
            for name in (name for name in inputs if table.find(name) is None):
                if doubt := unclear(name, table.cells.column_names):
                    raise InvalidInput("unknown_column", f"The dataset has no column {show(name)}. {doubt}.")
        columns = {table.column(name, "The model's inputs"): kind for name, kind in inputs.items()}
        table = table if self.rules.counts_seconds else _in_ticks(table)
        if not self.rules.lends_missing_values:
            missing = MISSING if table.has_default_missing else table.missing_values
        elif table.has_default_missing:  # which gives way to the model's
            missing = self.missing_values
        else:
            missing = list(dict.fromkeys(self.missing_values + table.missing_values))
        numbers = [each for each, kind in columns.items() if kind == "number" and table.has_text(each.name)]
        decimal = self._decimal_of(table, numbers)
        stale = set(numbers) if decimal != table.read_as["decimal"] else set()
        if set(missing) != set(table.missing_values):
            stale |= {column for column in columns if column.type == "date" or column.name in table.notations}
        elif not stale:
            return table
        return replace(
            table,
            # A category is read from its text, whatever was parsed at the upload.
            columns=[each._replace(type="category") if each in stale else each for each in table.columns],
            read_as=table.read_as | {"missing_values": missing, "decimal": decimal},
        )

    def as_like(self, inputs: dict[str, ColumnType], target: str | None) -> TableDataset:
        """The training table without its rows. Without `types`, only the inputs are known, and no order."""
        return TableDataset(
            columns=[Column(name, kind, 0) for name, kind in (self.types or inputs).items()],
            cells=pa.table({name: pa.nulls(0) for name in self.types}),
            parsed=pa.table({}),
            lines=np.zeros(0, np.int64),
            date_orders=self.date_orders,
            read_as={"missing_values": self.missing_values, "decimal": self.decimal or "."},
            warnings=[],
            notations=self.notations,
            tag_columns=self.tag_columns,
            decimal_guessed=self.decimal_guessed,
            target=next((name for name in self.types if name_key(name) == name_key(target or "")), None),
        )

    def _decimal_of(self, table: TableDataset, numbers: list[Column]) -> str:
        """An upload that did not know which columns are numbers may have guessed their mark wrong."""
        decimal, has_locale = table.read_as["decimal"], table.has_locale
        if table.decimal_by_amounts and not self.notations and self.decimal != ",":
            return "."  # as in its training file, where amounts had no say
        doubted = any(each.type != "number" for each in numbers) or (has_locale and self.decimal == ",")
        if decimal == "," or not (table.decimal_guessed and doubted):
            return decimal
        cells = {each.name: table.text(each.name) for each in numbers}
        settles_doubt = has_locale if self.decimal == "," else not self.decimal_guessed
        return find_decimal(cells, table.lines, None, self.decimal if settles_doubt else None)


def unclear(name: str, given: Iterable[str]) -> str | None:
    """For an input that was not found: why none of the `given` names stood in for it, if any is like it."""
    if not (rivals := [each for each in given if plain(each) == plain(name)]):
        return None
    doubt = "each fit it" if len(rivals) > 1 else "fits another of the model's columns too"
    return f"{show_all(rivals)} {doubt}, so write the names exactly"


def _with_null_objects(table: TableDataset, names: list[str]) -> TableDataset:
    """A nested object that is null in every row of a file stands for its fields, and the other way round."""
    absent = [name for name in names if table.find(name) is None]
    nulls = {name_key(column.name) for column in table.columns if column.missing == table.rows}
    objects = {parent for column in table.columns for parent in parents(name_key(column.name))}
    columns, cells, empty = list(table.columns), table.cells, pa.nulls(table.rows, pa.large_string())
    for name in absent:
        if name_key(name) in objects or nulls.intersection(parents(name_key(name))):
            columns.append(Column(name, "category", table.rows))
            cells = cells.append_column(name, empty)
    return replace(table, columns=columns, cells=cells)


def _in_ticks(table: TableDataset) -> TableDataset:
    """With each duration in its file's own unit."""
    parsed = table.parsed
    for name, ticks in table.ticks.items():
        if (at := parsed.schema.get_field_index(name)) >= 0:
            parsed = parsed.set_column(at, name, pa.array(np.round(table.numbers(name) * ticks)))
    return replace(table, parsed=parsed) if table.ticks else table
