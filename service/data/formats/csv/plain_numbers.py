"""Which columns of a delimited file pyarrow may read straight into numbers.

That is several times as quick as reading text and judging it. It is tried where the first lines leave no
doubt, and undone if the result could differ.
"""

import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.formats.csv.layout import Layout
from riskmin.service.data.formats.csv.sample import is_number
from riskmin.service.data.formats.files import Text
from riskmin.solvers.compute import threads

_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}$")  # the mark may be one of thousands
_CODE_DECIMALS = 3  # the most that a code such as 250.10 is taken to have


class PlainNumbers(NamedTuple):
    columns: list[int]
    decimal: str | None  # None if no cell has shown it
    missing: list[str]  # the words that mean a missing number


NONE = PlainNumbers([], None, [])


def find(
    text: Text, layout: Layout, decimal: str | None, missing: list[str], not_numbers: set[int]
) -> PlainNumbers:
    """`not_numbers` are the columns that the user wants as another type."""
    if decimal not in (None, ".", ","):
        return NONE
    by_mark = {}
    for mark in (decimal,) if decimal else ".,":
        pattern = re.compile(rf"[-+]?(0|[1-9][0-9]*)([{mark}][0-9]+)?([eE][-+]?[0-9]+)?$")
        columns = {
            at: [cell for cell in cells if cell not in missing] for at, cells in enumerate(layout.first_cells)
        }
        by_mark[mark] = {
            at: cells for at, cells in columns.items() if cells and all(map(pattern.match, cells))
        }
    shown = [
        mark
        for mark, columns in by_mark.items()
        if decimal
        or any(mark in cell and not _GROUPED.match(cell) for cells in columns.values() for cell in cells)
    ]
    mark = shown[0] if shown else "."
    if len(shown) > 1:
        return NONE
    whole = {at for at, cells in by_mark[mark].items() if not any(mark in cell for cell in cells)}
    left_out = not_numbers | (whole if whole and has_padded_cell(text, layout.delimiter) else set())
    left_out |= {at for at, cells in by_mark[mark].items() if at not in whole and _may_be_codes(cells, mark)}
    words = [each for each in missing if not is_number(each)]  # a code such as -999 is found later, by value
    return PlainNumbers([at for at in by_mark[mark] if at not in left_out], mark if shown else None, words)


def _may_be_codes(cells: list[str], mark: str) -> bool:
    """Whether fractions may be labels such as 250.1 and 250.10, which only their text tells apart."""
    fractions = [cell.partition(mark)[2] for cell in cells]
    lengths = set(map(len, fractions))
    if max(lengths) > _CODE_DECIMALS:
        return False
    values = {float(cell.replace(mark, ".")) for cell in cells}
    mostly_fractions = 2 * sum(bool(each.strip("0")) for each in fractions) > len(cells)
    if len(values) < len(set(cells)) or (mostly_fractions and 4 * len(values) <= len(cells)):
        return True
    # A program writes either no zero at the end of a fraction, or always the same number of digits.
    return len(lengths) > 1 and any(len(each) > 1 and each.endswith("0") for each in fractions)


def has_padded_cell(text: Text, delimiter: str) -> bool:
    """Whether any cell begins like 007, which is a code and not a number."""
    data = np.frombuffer(text.data, np.uint8)

    def within(part: slice) -> bool:
        codes = data[part.start : part.stop + 2]
        before = codes[:-2]
        padded = (before == ord(delimiter)) | (before <= ord('"'))  # a line break, a space or a quote
        padded &= codes[1:-1] == ord("0")
        padded &= codes[2:] - ord("0") < 10
        text.release(part.start, part.stop)
        return bool(padded.any())

    return any(threads.each(within, threads.chunks(len(data), 2**18)))


def confirmed(plain: PlainNumbers, table: pa.Table) -> bool:
    """Whether the table, read with these columns as numbers, is what judging their text would give."""
    if not all(threads.each(lambda at: _needs_no_text(plain, table[at]), plain.columns)):
        return False
    return not _may_have_blank_row(plain, table)


def _needs_no_text(plain: PlainNumbers, numbers: pa.ChunkedArray) -> bool:
    """Text keeps a huge number exact, and tells whether a point in doubt marks thousands."""
    low, high = (each.as_py() or 0.0 for each in pc.min_max(numbers).values())
    if not max(-low, high) < EXACT_INTEGERS:
        return False
    return plain.decimal is not None or pc.all(pc.equal(numbers, pc.floor(numbers)), min_count=0).as_py()


def _may_have_blank_row(plain: PlainNumbers, table: pa.Table) -> bool:
    """A blank row is dropped and a row of missing numbers is kept, and only their text tells them apart."""
    if not plain.columns or not all(table[at].null_count for at in plain.columns):
        return False
    no_numbers = table.filter(functools.reduce(pc.and_, (table[at].is_null() for at in plain.columns)))
    filled = np.zeros(len(no_numbers), bool)
    for column in no_numbers.columns:
        if column.type == pa.large_string():
            filled |= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0
    return not filled.all()
