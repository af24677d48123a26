"""Which columns of a delimited file pyarrow may read straight into numbers.

That is several times as quick as reading text and judging it. It is tried where the first lines leave no
doubt, and undone if the result could differ.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_text
from riskmin.service.data.cells.missing import filled_rows
from riskmin.service.data.cells.numbers import EXACT_INTEGERS, is_number
from riskmin.service.data.formats.csv.layout import CsvLayout
from riskmin.service.data.formats.files import Text
from riskmin.service.data.formats.source import Source
from riskmin.solvers.compute import threads

_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}$")  # the mark may be one of thousands
_CODE_DECIMALS = 3  # the most that a code such as 250.10 is taken to have


class PlainNumbers(NamedTuple):
    columns: dict[int, bool]  # by position: whether its first numbers are whole
    decimal: str | None  # None if no cell has shown it
    missing: list[str]  # the words that mean a missing number


NONE = PlainNumbers({}, None, [])


def find(text: Text, layout: CsvLayout, source: Source) -> PlainNumbers:
    """A later file of a dataset has those of the file before it, so that their pieces agree."""
    header, plain = source.memo.get("plain") or (layout.header, _by_first_rows(layout, source))
    columns = plain.columns
    if header and layout.header and header != layout.header:
        by_name = {header[at]: is_whole for at, is_whole in columns.items()}
        columns = {at: by_name[name] for at, name in enumerate(layout.header) if name in by_name}
    if any(columns.values()) and _has_padded_cell(text, layout.delimiter):
        columns = {at: False for at, is_whole in columns.items() if not is_whole}
    source.memo["plain"] = layout.header, (plain := plain._replace(columns=columns))
    return plain


def _by_first_rows(layout: CsvLayout, source: Source) -> PlainNumbers:
    decimal, missing = source.options.decimal, source.missing_values
    if source.keeps_text or decimal not in (None, ".", ","):
        return NONE
    present = [[cell for cell in cells if cell not in missing] for cells in layout.first_cells]

    def columns_with(mark: str) -> dict[int, list[str]]:
        pattern = re.compile(rf"[-+]?(0|[1-9][0-9]*)([{mark}][0-9]+)?([eE][-+]?[0-9]+)?$")
        return {at: cells for at, cells in enumerate(present) if cells and all(map(pattern.match, cells))}

    def is_shown(mark: str) -> bool:
        cells = (cell for cells in columns_with(mark).values() for cell in cells)
        return any(mark in cell and not _GROUPED.match(cell) for cell in cells)

    shown = decimal or "".join(filter(is_shown, ".,"))
    if len(shown) > 1:
        return NONE
    mark, names = shown or ".", layout.names(source)
    wanted = source.wanted_types(names)
    columns = {
        at: is_whole
        for at, cells in columns_with(mark).items()
        if wanted.get(names[at], "number") == "number"
        and ((is_whole := mark not in "".join(cells)) or not _may_be_codes(cells, mark))
    }
    words = [each for each in missing if not is_number(each)]  # a code such as -999 is found later, by value
    return PlainNumbers(columns, shown or None, words)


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


def _has_padded_cell(text: Text, delimiter: str) -> bool:
    """Whether any cell begins like 007, which is a code and not a number."""
    data = np.frombuffer(text.data, np.uint8)

    def within(block: slice) -> bool:
        codes = data[block.start : block.stop + 2]
        before = codes[:-2]
        padded = (before == ord(delimiter)) | (before <= ord('"'))  # a line break, a space or a quote
        padded &= codes[1:-1] == ord("0")
        padded &= codes[2:] - ord("0") < 10
        text.release(block.start, block.stop)
        return bool(padded.any())

    return any(threads.each(within, threads.chunks(len(data), 2**18)))


def confirmed(plain: PlainNumbers, table: pa.Table) -> bool:
    """Whether the table, read with these columns as numbers, is what judging their text would give."""
    numbers = [column for column in table.columns if not is_text(column)]
    if not all(threads.each(lambda column: _needs_no_text(column, plain.decimal), numbers)):
        return False
    if not numbers or not all(column.null_count for column in numbers):
        return True
    # An empty row is dropped and a row of missing numbers is kept, and only their text tells them apart.
    rest = table.filter(~filled_rows(numbers, len(table)))
    texts = [pc.utf8_trim_whitespace(column) for column in rest.columns if is_text(column)]
    return bool(filled_rows(texts, len(rest)).all())


def _needs_no_text(numbers: pa.ChunkedArray, decimal: str | None) -> bool:
    """Text keeps a huge number exact, and tells whether a point in doubt marks thousands."""
    if numbers.null_count:
        low, high = (each.as_py() or 0.0 for each in pc.min_max(numbers).values())
    else:  # several times as quick
        low, high = (end.reduce(numbers.to_numpy()) for end in (np.fmin, np.fmax))
    if not max(-low, high) < EXACT_INTEGERS:
        return False
    return decimal is not None or pc.all(pc.equal(numbers, pc.floor(numbers)), min_count=0).as_py()
