"""The least and the most that a number counts for. A cell beyond them is pulled in, in new rows too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.batches import ALL, Batches
from riskmin.service.data.matrices import Features, csr
from riskmin.solvers.core import checks
from riskmin.solvers.graph.features import GraphBlock, GraphFeatures
from riskmin.solvers.graph.values import op

_MARGIN = 0.5  # of the ordinary values' range, beyond each end. So an ordinary new row is left as it is


@dataclass(frozen=True, eq=False)
class Fences:
    """A stored one is by unscaled feature."""

    ends: np.ndarray  # the low ones, then the high ones: 2 x columns, or 2 x 1 where one pair serves all

    @classmethod
    def around(cls, low: np.ndarray, high: np.ndarray, dtype: np.dtype) -> Self:
        """In the values' own precision, so that pulling them in does not widen them."""
        with np.errstate(over="ignore"):
            margin = _MARGIN * (high - low)
            return cls(np.array([low - margin, high + margin]).astype(np.result_type(dtype, np.float32)))

    @classmethod
    def placed(cls, by_input: list["Fences | None"], columns: np.ndarray) -> Self:
        """Of a table's features, given the input that each belongs to. A column's numbers come first."""
        ends = np.repeat([[-np.inf], [np.inf]], len(columns), axis=1)
        for at, start in zip(*np.unique(columns, return_index=True), strict=True):
            if own := by_input[at]:
                ends[:, start : start + own.ends.shape[1]] = own.ends
        return cls(ends)

    @cached_property
    def keeps_zeros(self) -> bool:
        return bool((self.ends[0] <= 0).all() and (self.ends[1] >= 0).all())

    def pulled_in(self, values: Features, columns: slice | np.ndarray = ALL) -> Features:
        """Of a CSR matrix only the stored entries change. NaN stays."""
        is_shared = self.ends.shape[1] == 1
        if isinstance(values, np.ndarray):
            return values.clip(*(self.ends if is_shared else self.ends[:, columns]))
        data = values.data.clip(*(self.ends if is_shared else self.ends[:, values.indices]))
        return csr(data, values.indices, values.indptr, values.shape[1])

    def of_batches(self, batches: Batches) -> Batches:
        return replace(batches, read=lambda rows, own: self.pulled_in(batches.read(rows, own), own))

    def to_onnx(self, features: GraphFeatures) -> GraphFeatures:
        def within(block: GraphBlock) -> GraphBlock:
            low, high = self.ends.take(block.features, axis=1, mode="clip").astype(np.float64)
            return block._replace(values=op("Min", op("Max", block.values, low), high))

        return GraphFeatures([within(each) if each.codes is None else each for each in features.blocks])

    def arrays(self) -> dict[str, np.ndarray]:
        """They broadcast against rows x features."""
        return {"clip_low": self.ends[0].astype(np.float64), "clip_high": self.ends[1].astype(np.float64)}

    def check(self, width: int) -> None:
        checks.typed("fences", self.ends, (2, 1 if self.ends.size == 2 else width), np.float32, np.float64)
        low, high = self.ends
        checks.require(((low <= high) & (low < np.inf) & (high > -np.inf)).all(), "a fence is out of order")


FencesByColumn = Mapping[str | None, Fences]  # a matrix has no names, so all of its are under None


def entries_of(table: TableDataset, name: str) -> np.ndarray:
    """A number, date or vector column, as rows x entries."""
    kind = table.column(name, "column").type
    if kind == "vector":
        return table.vectors(name)
    return (table.numbers(name) if kind == "number" else table.days(name, None, None))[:, None]


def pulled_in(table: Dataset, by_column: FencesByColumn | None) -> Dataset:
    """A table with the columns that change pulled in. A matrix is not copied: its source reads it so."""
    if not isinstance(table, TableDataset) or not by_column:
        return table
    parsed = dict(zip(table.parsed.column_names, table.parsed.columns, strict=True))
    for name, fences in by_column.items():
        assert name is not None
        values, (low, high) = entries_of(table, name), fences.ends
        if (values < low).any() or (values > high).any():
            parsed[name] = pa.array(fences.pulled_in(values).ravel())
            if table.column(name, "column").type == "vector":
                parsed[name] = pa.FixedSizeListArray.from_arrays(parsed[name], values.shape[1])
    return replace(table, parsed=pa.table(parsed))
