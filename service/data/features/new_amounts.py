"""Amounts in the rows that a model is given. They must be in its training file's unit, or have none."""

from typing import Any

import numpy as np
import pyarrow as pa

from service.data import amounts
from service.data.amounts import Notation
from service.data.cells import with_nulls
from service.data.dataset import TableDataset
from service.data.features.conventions import Conventions
from service.data.features.instances import fault
from service.data.matrices import Rows, take
from service.data.messages import show
from solvers.core.results import Notice


def of_dataset(
    table: TableDataset, name: str, rows: Rows, trained: Notation | None, warnings: list[Notice]
) -> np.ndarray:
    """The numbers of any column. `trained` is None if training had plain numbers in it."""
    name, kind, _ = table.column(name, "column")
    own = table.notations.get(name)
    if not (own or trained) or not table.has_text(name):
        return table.numbers(name, rows)
    trained = trained or Notation()
    expected = own if own and (own.is_shown or not trained.decimal) else trained
    if kind == "number" and (not own or (own.unit in ("", trained.unit) and own.decimal == expected.decimal)):
        return table.numbers(name, rows)
    # The whole column, since any cell may show its decimal mark.
    found = table.kept(("amounts", name, expected), lambda: amounts.read(table.text(name), expected))
    place = table.places(name)
    found.check_numbers(place)
    found.check_unit(trained.unit, place)
    found.check_agreement(place)
    warnings += found.doubts(place)
    return take(found.values, rows)


def read_in_instances(rows: list[list[Any]], names: list[str], conventions: Conventions) -> None:
    """Put numbers in the place of amounts. Other strings are refused or left."""
    for at in sorted({at for row in rows for at, cell in enumerate(row) if isinstance(cell, str)}):
        _read_field(rows, at, names[at], conventions)


def _read_field(rows: list[list[Any]], at: int, name: str, conventions: Conventions) -> None:
    owners = np.flatnonzero([isinstance(row[at], str) for row in rows])
    text = pa.array([rows[owner][at].strip() for owner in owners], pa.large_string())
    text = with_nulls(text, conventions.missing_values)
    if (trained := conventions.notations.get(name)) is None:
        trained = Notation(decimal=None if conventions.decimal_guessed else conventions.decimal)
        is_amount = amounts.are_amounts(text)
        owners, text = owners[is_amount], text.filter(is_amount)
        if not len(owners):
            return

    def place(cell: int) -> str:
        return f"instances[{owners[cell]}], field {show(name)}"

    found = amounts.read(text, trained, insists=True)
    found.check_unit(trained.unit, place)
    for cell in found.guessed[:1]:
        problem = f"{show(text[cell].as_py())} can be read in two ways. Send it as a number"
        raise fault(int(owners[cell]), f", field {show(name)}: {problem}")
    is_read = ~np.isinf(found.values)
    is_read[found.strangers] = False
    for owner, value in zip(owners[is_read], found.values[is_read].tolist(), strict=True):
        rows[owner][at] = None if np.isnan(value) else value
