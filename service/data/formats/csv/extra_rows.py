"""Lines among a table's rows that are no rows of it: dashes for units, its header again, and its totals."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts
from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.missing import filled_rows
from riskmin.service.data.cells.numbers import parse_numbers
from riskmin.service.data.formats.csv.layout import Layout
from riskmin.service.data.formats.csv.records import Rows
from riskmin.service.data.formats.csv.sample import is_number
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice

_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计|总计|합계):?$")
_DASH = re.compile(r"[(\[]?[-\u2013\u2014]*[)\]]?$")
_LAST_ROWS = 100  # in which to look for the totals first


def without_dashes(rows: Rows, layout: Layout) -> Rows:
    """Dashes under the header say "no unit", or "no value". An empty row suits both: it is only answered."""
    columns = layout.first_cells
    if not layout.header or layout.width < 2 or layout.first_line not in rows.lines[:1]:
        return rows
    if not all(_DASH.match(cells[0]) for cells in columns):
        return rows
    if not any(cells[0] and any(map(is_number, cells)) for cells in columns):
        return rows
    is_first = pa.array(rows.lines == layout.first_line)
    message = f"Line {layout.first_line} holds only dashes, as a row of units may. It counts as an empty row."
    return rows._replace(
        columns=[pc.if_else(is_first, pa.scalar(None, each.type), each) for each in rows.columns],
        warnings=[*rows.warnings, Notice("units_skipped", message)],
    )


def without_header(rows: Rows, header: list[str] | None) -> Rows:
    """Files that were joined each bring their header, and perhaps a byte-order mark before it."""
    if not header or sum(map(bool, header)) < 2 or not all(map(is_text, rows.columns)):
        return rows
    repeats = np.ones(len(rows.lines), bool)
    for name, column in zip(header, rows.columns, strict=True):
        same = pc.equal(pc.utf8_trim(column, ' \ufeff"'), name.strip('"'))
        repeats &= same.fill_null(False).to_numpy(zero_copy_only=False)
        if not repeats.any():
            return rows
    if repeats.all():
        return rows
    message = (
        f"Line {rows.lines[repeats.argmax()]} repeats the header, so it was left out, like any other that "
        "does. If it is data, and there is no header, set `header` to false."
    )
    return rows.where(~repeats)._replace(warnings=[*rows.warnings, Notice("header_repeated", message)])


def without_totals(rows: Rows, earlier: Callable[[], Iterable[Rows]] = tuple) -> Rows:
    """The word alone does not decide: each number in the row must be the sum of those above it.

    `earlier` gives the pieces of the file that came before `rows`.
    """
    count = len(rows.lines)
    texts = list(filter(is_text, rows.columns))
    for start in (max(count - _LAST_ROWS, 0), 0):  # a sheet may end in any number of empty rows
        filled = filled_rows([pc.utf8_trim_whitespace(column[start:]) for column in texts], count - start)
        if filled.any():
            break
    if not filled.any() or (row := start + int(np.flatnonzero(filled)[-1])) < 2:
        return rows
    word = next(filter(_TOTAL.match, ((column[row].as_py() or "").strip() for column in texts)), "")
    if not word or not any(_adds_up(rows.columns, row, mark, earlier()) for mark in ".,"):
        return rows
    message = (
        f"Line {rows.lines[row]} says {show(word)} and holds the sums of the rows above, so it was left out. "
        "If it is data, change that word."
    )
    kept = np.arange(count) != row
    return rows.where(kept)._replace(warnings=[*rows.warnings, Notice("totals_dropped", message)])


def _adds_up(columns: list[pa.Array], row: int, decimal: str, earlier: Iterable[Rows]) -> bool:
    are_amounts = [
        is_text(column) and amounts.are_amounts(pc.utf8_trim_whitespace(column[row : row + 1]))[0]
        for column in columns
    ]

    def numbers_in(cells: pa.Array, is_amount: bool) -> np.ndarray:
        if not is_text(cells):
            return cells.to_numpy(zero_copy_only=False)
        cells = pc.utf8_trim_whitespace(cells)
        return parse_numbers(amounts.without_units(cells)[0] if is_amount else cells, decimal).values

    checked = False
    with np.errstate(over="ignore", invalid="ignore"):
        sums = [list(map(np.nansum, map(numbers_in, rows.columns, are_amounts))) for rows in earlier]
        for at, (column, is_amount) in enumerate(zip(columns, are_amounts, strict=True)):
            numbers = numbers_in(column[: row + 1], is_amount)
            if np.isfinite(numbers[row]):
                above = np.r_[[each[at] for each in sums], numbers[:row][np.isfinite(numbers[:row])]]
                is_sum = np.isclose(above.sum(), numbers[row], rtol=1e-3)  # what is shown may be rounded
                if not (is_sum or is_amount):  # the total of prices or rates is often their mean
                    return False
                checked |= bool(is_sum and np.count_nonzero(above) > 1)
    return checked
