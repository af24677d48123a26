"""Lines among a table's rows that are no rows of it: dashes for units, its header again, and its totals."""

import re
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import amounts
from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.missing import filled_rows
from riskmin.service.data.cells.numbers import is_number, parse_numbers
from riskmin.service.data.formats.csv.layout import CsvLayout
from riskmin.service.data.formats.csv.records import only
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice

_TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计|总计|합계):?$")
_DASH = re.compile(r"[(\[]?[-\u2013\u2014]*[)\]]?$")
_LAST_ROWS = 100  # in which to look for the totals first


def without_dashes(piece: RawTable, layout: CsvLayout) -> RawTable:
    """Dashes under the header say "no unit", or "no value". An empty row suits both: it is only answered."""
    columns = layout.first_cells
    if not (
        layout.header
        and layout.width > 1
        and layout.first_line in piece.lines[:1]
        and all(_DASH.match(cells[0]) for cells in columns)
        and any(cells[0] and any(map(is_number, cells)) for cells in columns)
    ):
        return piece
    message = f"Line {layout.first_line} holds only dashes, as a row of units may. It counts as an empty row."
    return piece._replace(
        columns=[pa.concat_arrays([pa.nulls(1, each.type), each[1:]]) for each in piece.columns],
        warnings=[*piece.warnings, Notice("units_skipped", message)],
    )


def without_header(piece: RawTable) -> RawTable:
    """Files that were joined each bring their header, and perhaps a byte-order mark before it."""
    if not piece.header or sum(map(bool, piece.header)) < 2 or not all(map(is_text, piece.columns)):
        return piece
    repeats = np.ones(len(piece.lines), bool)
    for name, column in zip(piece.header, piece.columns, strict=True):
        same = pc.equal(pc.utf8_trim(column, ' \ufeff"'), name.strip('"'))
        repeats &= same.fill_null(False).to_numpy(zero_copy_only=False)
        if not repeats.any():
            return piece
    if repeats.all():
        return piece
    message = (
        f"Line {piece.lines[repeats.argmax()]} repeats the header, so it was left out, like any other that "
        "does. If it is data, say in the upload that there is no header (`header` false)."
    )
    return only(piece, ~repeats, Notice("header_repeated", message))


def without_totals(last: RawTable, earlier: Iterable[RawTable]) -> RawTable:
    """The word alone does not decide: each number in the row must be the sum of those above it."""
    count, texts = len(last.lines), list(filter(is_text, last.columns))
    for start in (max(count - _LAST_ROWS, 0), 0):  # a sheet may end in any number of empty rows
        filled = filled_rows([pc.utf8_trim_whitespace(column[start:]) for column in texts], count - start)
        if filled.any():
            break
    if not filled.any() or (row := start + int(np.flatnonzero(filled)[-1])) < 2:
        return last
    word = next(filter(_TOTAL.match, ((column[row].as_py() or "").strip() for column in texts)), "")
    if not word or not _adds_up(last, row, earlier):
        return last
    message = (
        f"Line {last.lines[row]} says {show(word)} and holds the sums of the rows above, so it was left out. "
        "If it is data, change that word."
    )
    return only(last, np.arange(count) != row, Notice("totals_dropped", message))


@np.errstate(over="ignore", invalid="ignore")
def _adds_up(last: RawTable, row: int, earlier: Iterable[RawTable]) -> bool:
    """With either decimal mark."""
    totals = [column[row : row + 1] for column in last.columns]
    are_amounts = [is_text(each) and amounts.are_amounts(pc.utf8_trim_whitespace(each))[0] for each in totals]

    def numbers_in(cells: pa.Array, is_amount: bool) -> np.ndarray:
        if not is_text(cells):
            return np.array([cells.to_numpy(zero_copy_only=False)] * 2)
        cells = pc.utf8_trim_whitespace(cells)
        cells = amounts.without_units(cells)[0] if is_amount else cells
        return np.array([parse_numbers(cells, mark).values for mark in ".,"])

    stated = np.hstack(list(map(numbers_in, totals, are_amounts)))  # by mark and column
    sums, terms = np.zeros((2, *stated.shape))
    for columns in chain((piece.columns for piece in earlier), [[each[:row] for each in last.columns]]):
        for at in np.flatnonzero(np.isfinite(stated).any(axis=0)):
            numbers = np.nan_to_num(numbers_in(columns[at], are_amounts[at]), posinf=0, neginf=0)
            sums[:, at] += numbers.sum(axis=1)
            terms[:, at] += np.count_nonzero(numbers, axis=1)
    is_sum = np.isclose(sums, stated, rtol=1e-3)  # what is shown may be rounded
    may_be = is_sum | ~np.isfinite(stated) | are_amounts  # the total of prices or rates is often their mean
    return bool((may_be.all(axis=1) & (is_sum & (terms > 1)).any(axis=1)).any())
