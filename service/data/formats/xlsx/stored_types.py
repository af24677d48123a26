"""What a workbook states of its cells: each is stored as a number, as text, or as something else."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.amounts import mark_shown_by
from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.decimal_mark import doubt_points, find_decimal
from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.cells.numbers import ANY_NUMBER
from riskmin.service.data.formats.pieces import STRING, RawTable
from riskmin.service.data.formats.source import Source
from riskmin.service.data.formats.xlsx.sheet_to_csv import NUMBER, TEXT

_TOO_LONG = r"^-?[1-9][0-9]{15,}$"  # for a sheet's numbers, which have 15 digits


def with_stored_types(table: RawTable, kinds: np.ndarray, names: list[str], source: Source) -> RawTable:
    """`kinds` has one entry a cell. Only cells that are stored as text have a locale."""
    options, wanted = source.options, source.wanted_types(names)
    is_number = kinds == NUMBER
    columns, stated, written = list(table.columns), {}, {}
    for at, column in enumerate(table.columns):
        text = _blanked(pc.utf8_trim_whitespace(column), is_number[:, at])
        if is_number[:, at].any() and not pc.not_equal(text, "").true_count:
            columns[at], stated[at] = _blanked(column, ~is_number[:, at]).cast(pa.float64()), "number"
            continue
        if (kinds[:, at] == TEXT).all() and _could_be_numbers(text):
            stated[at] = STRING
        if wanted.get(names[at], "number") == "number":
            written[at] = with_nulls(text, source.missing_values)

    by_name = {names[at]: text for at, text in written.items()}
    decimal = find_decimal(by_name, table.lines, options.decimal, None)
    for at, text in written.items():
        if is_number[:, at].any() and (mark_shown_by([text]) or decimal) == ",":
            columns[at] = pc.if_else(
                is_number[:, at], pc.replace_substring(columns[at], ".", ","), columns[at]
            )
    among_numbers = {
        names[at]: text for at, text in written.items() if at not in stated or names[at] in wanted
    }
    doubts = doubt_points(among_numbers, table.lines) if decimal == "." and options.decimal is None else []
    found = {**table.found, "decimal": decimal}
    return table._replace(columns=columns, stated=stated, warnings=table.warnings + doubts, found=found)


def _could_be_numbers(text: pa.Array) -> bool:
    """Whether the sheet could have stored these cells as numbers. Only then does text state a choice."""
    return bool(matches(text, ANY_NUMBER).any() and not matches(text, _TOO_LONG).any())


def _blanked(text: pa.Array, where: np.ndarray) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, text.type), text)
