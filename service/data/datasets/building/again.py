"""Reading a stored table's cells again, with other types or missing values."""

from dataclasses import fields, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import vectors
from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.levels import name_key
from riskmin.service.data.cells.missing import MISSING, MISSING_NUMBER
from riskmin.service.data.cells.numbers import is_number, spell
from riskmin.service.data.datasets.building.table import RawTable, build_table, missing_values
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.messages import show_all
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_OPTIONS = (
    "types",
    "missing_values",
    "decimal",
    "date_order",
)  # the others are for cutting a file into cells


def read_again(table: Dataset, options: ReadOptions, limits: Limits) -> TableDataset:
    """What `options` leave open stays as it was given for `table`, or is inferred again."""
    if not isinstance(table, TableDataset):
        raise InvalidInput("bad_option", "source: that dataset is a matrix, which has no column types.")
    for name in (option.name for option in fields(options)):
        if name not in _OPTIONS and getattr(options, name) is not None:
            raise InvalidInput("bad_option", f"{name}: this option is for a file, and not for a `source`.")
    if anew := table.has_default_missing and table.rules.frees_strings:
        table = table.with_missing_values(MISSING)
    missing = missing_values(options, table)
    # The table is its own `like`, but lends only the types that were chosen for it.
    like = replace(table, columns=[each for each in table.columns if _keeps_type(table, each, missing)])
    given = {name_key(name): kind for name, kind in (options.types or {}).items()}
    retyped = {each for each in table.columns if given.get(name_key(each.name), each.type) != each.type}
    names = table.cells.column_names
    found = {name: value for name, value in table.read_as.items() if name not in _OPTIONS}
    found["date_order"] = options.date_order or table.read_as.get("date_order")
    if not options.decimal and (not table.decimal_guessed or "sheet" in found):
        found["decimal"] = table.read_as["decimal"]
    raw = RawTable(
        names,
        [_cells(table, column, column in retyped) for column in table.columns],
        table.lines,
        _lost_spellings(table, missing, retyped),
        typed=not (table.has_locale or "sheet" in found),
        found=found,
        stated={at: table.stated[name] for at, name in enumerate(names) if name in table.stated},
        ticks={at: table.ticks[name] for at, name in enumerate(names) if name in table.ticks},
    )
    again = build_table(raw, options, like, limits, anew)
    empty_lines = np.union1d(table.empty_lines, again.empty_lines)
    return replace(again, empty_lines=empty_lines, set_aside=table.set_aside, log_columns=table.log_columns)


def _keeps_type(table: TableDataset, column: Column, missing: list[str]) -> bool:
    if table.rules.records_choices:
        return column.name in table.chosen
    # Any type may have been chosen. So each stays, unless other cells are now missing.
    return table.text(column.name).equals(table.with_missing_values(missing).text(column.name))


def _cells(table: TableDataset, column: Column, is_retyped: bool) -> pa.Array:
    """As the file's reader gave them."""
    cells = table.cells[column.name].chunk(0)
    is_coded_by_numbers = column.type == "category" and column.name in table.parsed.column_names
    if is_text(cells) and not is_coded_by_numbers:
        return cells
    if column.type == "vector":
        return vectors.as_lists(table.vectors(column.name))
    if not pa.types.is_floating(cells.type):
        cells = pa.array(table.parsed[column.name].to_numpy(), from_pandas=True)
    if is_retyped and table.has_locale:
        return pc.replace_substring(spell(cells), ".", table.read_as["decimal"])
    return cells


def _lost_spellings(table: TableDataset, missing: list[str], retyped: set[Column]) -> list[Notice]:
    """A column of plain numbers does not keep the word that made a cell missing."""
    freed = [each for each in table.missing_values if each not in missing]
    words = [each for each in freed if not (table.rules.spells_numbers and is_number(each))]
    in_numbers = [each for each in words if each.lower() not in MISSING_NUMBER]
    names = [
        column.name
        for column in table.columns
        if column.missing and not table.has_text(column.name) and (words if column in retyped else in_numbers)
    ]
    if not names or (table.rules.spells_numbers and not table.has_locale):
        return []
    message = (
        f"The source holds {show_all(names)} as numbers, so any {show_all(words)} there is still missing. "
        "To get such cells back, upload the file again."
    )
    return [Notice("level_as_missing", message)]
