"""The rows that a sample must hold, for a column to get the type that all its rows would give it.

One cell can decide a type: a word among numbers, a 13 in a date, a decimal comma. Such a cell is found by
asking `ColumnReader` whether it changes the answer, so nothing here needs to know what the types look like.
"""

from bisect import bisect_left
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import is_list, is_text
from riskmin.service.data.cells.decimal_mark import has_comma
from riskmin.service.data.cells.missing import is_placeholder
from riskmin.service.data.datasets.building.columns import ColumnReader
from riskmin.service.data.options import Limits
from riskmin.service.errors import UserError

_MOST_CELLS = 20  # of one column. Where a majority decides, the random rows do better
_CATEGORY = "category"


class DecidingCells:
    """Of one column."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._values: list[Any] = []
        self._missing: set[Any] = set()
        self._marks = [".", ","]  # the table's decimal mark is not known yet. With these the type may change
        self._asked: pa.Array | None = None  # the last piece's cells, which need not be asked about again

    def rows_in(self, cells: pa.Array, written: pa.Array) -> list[int]:
        """Those of a piece that show something new. `cells` are null where `written` means missing."""
        if is_list(cells):
            cells = written = cells.is_valid()
        # Among a file's strings NA may be a value, and a code such as -999 changes how a column is stored.
        missing = set(pc.unique(written.filter(cells.is_null())).drop_null().to_pylist()) - self._missing
        self._missing |= missing
        known = len(self._values)
        if known < 2:  # two show that it is not constant
            first = [each for each in pc.unique(cells)[:5].to_pylist() if each is not None and each == each]
            self._values = list(dict.fromkeys([*self._values, *first]))[:2]
        if is_text(cells) and self._values and self._marks:
            distinct, asked = pc.unique(cells).drop_null(), self._asked
            self._asked = distinct
            distinct = distinct.filter(pc.invert(pc.is_in(distinct, asked))) if asked else distinct
            while len(self._values) < _MOST_CELLS and (at := self._first_to_decide(distinct)) is not None:
                self._values.append(distinct[at].as_py())
        return [written.index(value).as_py() for value in (*missing, *self._values[known:])]

    def _first_to_decide(self, cells: pa.Array) -> int | None:
        known = pa.array(self._values, cells.type)
        if not is_placeholder(known).all():  # then no further cell makes numbers or dates of a category
            self._marks = [mark for mark in self._marks if self._type(known, mark) != _CATEGORY]

        def answer(further: pa.Array) -> list[object]:
            some = pa.concat_arrays([known, further])
            return [self._type(some, mark) for mark in self._marks] + [has_comma(some)]

        before = answer(cells[:0])
        if not self._marks or answer(cells) == before:
            return None
        # A cell that decides alone is found by halves, which together are read once.
        low, high = 0, len(cells)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if answer(cells[low:middle]) == before else (low, middle)
        if answer(cells[low:high]) != before:
            return low
        return bisect_left(range(len(cells)), True, key=lambda at: answer(cells[: at + 1]) != before)

    def _type(self, cells: pa.Array, decimal: str) -> object:
        try:
            found = ColumnReader("", cells, np.arange(len(cells)), decimal, self._limits).read(None)
        except UserError as error:
            return error.code
        if any(each.code == "zero_padded" for each in found.warnings):
            return "zero_padded"  # until a fraction comes
        if found.type in ("category", "text"):  # which of them is for the random rows to show
            return _CATEGORY
        return found.type, found.date_order, found.notation
