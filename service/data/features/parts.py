"""What a column gives a model, in pieces that are each one number or one level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data.cells.levels import Label

DAYS = "days"


class ColumnPart(NamedTuple):
    """Most columns are one. A date has its days and its calendar's parts, and a vector its entries."""

    name: str | None  # among its column's
    first: int  # of its features
    width: int
    fill: float | None  # the number or code that stands for a missing cell, unless none can be missing
    levels: Sequence[Label] | None = None
    one_hot: bool = False
    span: tuple[float, float] = (-np.inf, np.inf)  # to which a number is held

    @property
    def features(self) -> slice:
        return slice(self.first, self.first + self.width)

    def with_missing(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.fill is None else np.append(cells, np.nan)

    def encode(self, cells: np.ndarray) -> np.ndarray | csr_array:
        """Its unscaled features. The cells are numbers or codes, as in `Series`."""
        is_missing = np.isnan(cells)
        filled = np.where(is_missing, self.fill or 0.0, cells.clip(*self.span))
        if not self.one_hot:
            return np.column_stack([filled, is_missing])[:, : self.width]  # a second feature is its flag
        rows = np.flatnonzero(filled >= 0)
        return csr_array((np.ones(len(rows)), (rows, filled[rows].astype(np.intp))), (len(cells), self.width))
