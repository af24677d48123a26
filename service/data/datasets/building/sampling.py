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

Answer = tuple[object, object, bool]


class DecidingCells:
    """Of one column."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._values: list[Any] = []
        self._missing: set[Any] = set()
        self._is_settled = False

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
        if is_text(cells) and self._values and not self._is_settled:
            self._add_deciding(pc.unique(cells).drop_null())
        return [written.index(value).as_py() for value in (*missing, *self._values[known:])]

    def _add_deciding(self, distinct: pa.Array) -> None:
        while len(self._values) < _MOST_CELLS:
            known = pa.array(self._values, distinct.type)
            before = self._answer(known)
            # No further cell makes numbers or dates of a category, unless it is one only for the time being.
            self._is_settled = before[0] == before[1] == _CATEGORY and not is_placeholder(known).all()

            def changes(last: int, known: pa.Array = known, before: Answer = before) -> bool:
                return self._answer(pa.concat_arrays([known, distinct[: last + 1]])) != before

            if self._is_settled or not changes(len(distinct)):
                return
            self._values.append(distinct[bisect_left(range(len(distinct)), True, key=changes)].as_py())

    def _answer(self, cells: pa.Array) -> Answer:
        """With each decimal mark, since the table's is not known yet; and whether they have a say in that."""
        return self._type(cells, "."), self._type(cells, ","), has_comma(cells)

    def _type(self, cells: pa.Array, decimal: str) -> object:
        try:
            found = ColumnReader("", cells, np.arange(len(cells)), decimal, self._limits).read(None)
        except UserError as error:
            return error.code
        if any(each.code == "zero_padded" for each in found.warnings):
            return "zero_padded"  # until a fraction comes
        # Text is told from a category by a share of the rows, which is for the random ones to show.
        return (
            _CATEGORY
            if found.type in ("category", "text")
            else (found.type, found.date_order, found.notation)
        )
