"""Amounts in the rows that a model is given. They must be in its training file's unit, or have none."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells import amounts
from riskmin.service.data.cells.amounts import Amounts, Notation
from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.instances import fault
from riskmin.service.data.matrices import Rows, take
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_MOST_BARE_SHARE = 2.0  # a share may just pass 100%. Further on, a sign was surely lost


def of_dataset(
    table: TableDataset, name: str, rows: Rows, conventions: Conventions, warnings: list[Notice]
) -> np.ndarray:
    """The numbers of any column, be they amounts or plain."""
    trained = conventions.notations.get(name)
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
    _check_unit(found, name, trained, conventions, place, warnings)
    found.check_agreement(place)
    warnings += found.doubts(place)
    return take(found.values, rows)


def read_field(
    rows: list[list[Any]], at: int, name: str, conventions: Conventions, warnings: list[Notice]
) -> None:
    """Put numbers in the place of one field's amounts. Other strings are refused or left."""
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
    _check_unit(found, name, trained, conventions, place, warnings)
    for cell in found.guessed[:1]:
        problem = f"{show(text[cell].as_py())} can be read in two ways. Send it as a number"
        raise fault(int(owners[cell]), f", field {show(name)}: {problem}")
    is_read = ~np.isinf(found.values)
    is_read[found.unparsed] = False
    for owner, value in zip(owners[is_read], found.values[is_read].tolist(), strict=True):
        rows[owner][at] = None if np.isnan(value) else value


def lost_signs(
    name: str,
    values: np.ndarray,
    written: Callable[[], pa.Array],
    place: Callable[[int], str],
    conventions: Conventions,
) -> list[Notice]:
    """For one of the model's `shares`, where a bare 12 is likelier to mean 12% than 1200%."""
    if not len(large := np.flatnonzero(np.abs(values) > 1)):
        return []
    bare = large[amounts.without_units(written().take(large))[1] == ""]
    for row in bare[np.abs(values[bare]) > _MOST_BARE_SHARE] if conventions.rules.tolerant else ():
        raise InvalidInput(
            "percent_without_sign",
            f"{place(row)}: {values[row]:g} would be {100 * values[row]:g}%, and training saw nothing over "
            f"100%. Write {values[row]:g}% or {values[row] / 100:g}, or else {100 * values[row]:g}%.",
        )
    return [
        Notice(
            "percent_without_sign",
            f"{place(row)}: {values[row]:g} was read as {100 * values[row]:g}%, and training saw nothing "
            f"over 100%. If {values[row]:g}% was meant, write the sign or divide by 100.",
            about=name,
        )
        for row in bare[:1]
    ]


def _check_unit(
    found: Amounts,
    name: str,
    trained: Notation,
    conventions: Conventions,
    place: Callable[[int], str],
    warnings: list[Notice],
) -> None:
    for row in np.flatnonzero((found.units != "") & (found.units != trained.unit))[:1]:
        cell = f"{place(row)}: {show(found.text[row].as_py())} is in {show(found.units[row])}"
        if trained.unit or not conventions.from_sheet:
            known = f"in {show(trained.unit)}" if trained.unit else "plain numbers"
            raise InvalidInput(
                "wrong_unit", f"{cell}, and the model's training values were {known}. Convert it."
            )
        message = (
            f"{cell}, and was read as {found.values[row]:g}. That is right only if the workbook that the "
            "model was trained on showed this column in the same unit."
        )
        warnings.append(Notice("unit_assumed", message, about=name))
