"""What every column type provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.table_dataset import ColumnType, TableDataset
from riskmin.service.data.features.batches import Batches, listed
from riskmin.service.data.features.blocks import Block
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.matrices import Rows
from riskmin.service.data.messages import show
from riskmin.service.data.options import TextOptions
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value

Values = TypeVar("Values")
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Input:
    """A column that the model reads. The fields are stored, so a new one needs a default."""

    name: str
    type: ColumnType
    fill: float = 0.0  # stands in for a missing number
    levels: Sequence[str] = ()
    missing_level: bool = False  # one more level, after the others; for a number or vector, one more feature
    coded: bool = False  # as one feature that holds the level's position, and not one for each level
    date_order: str | None = None
    length: int = 1  # of a vector
    means: Sequence[float] = ()  # a vector's `fill`, by entry
    span: tuple[float, float] | None = None  # of a date: the first and last that training saw
    complete: bool = False  # training had no row that lacked it
    every_entry: bool = False  # of a vector: training lacked none of them either
    zero_or_one: bool = False  # a number that training saw no other value of, and so may come as a boolean


class TrainingRows(NamedTuple):
    """The rows to learn from, and how the model wants its features."""

    dataset: TableDataset
    rows: Rows
    weights: np.ndarray  # one for each of `rows`
    one_hot: bool
    text: TextOptions
    counts: np.ndarray | None  # the cases that each of `rows` stands for, if not one
    flags_missing: bool = False


@dataclass(frozen=True, eq=False)
class ColumnGroup(ABC, Generic[Values]):
    """All of a model's columns of one type. They are handled together, so that one row costs few calls.

    Features are made in two steps. `read_dataset` or `read_instances` checks cells and gives their values,
    with missing ones still marked. `encode` then turns values into features, wherever they came from.
    """

    # Whether `scale: standard` applies to the features. If not, they should lie between -1 and 1.
    standardised: ClassVar[bool] = False
    # Whether `encode` gives a CSR matrix. Such features follow all others.
    sparse: ClassVar[bool] = False
    # Whether `readings` are the codes of levels.
    has_levels: ClassVar[bool] = False

    inputs: list[Input]
    conventions: Conventions

    @abstractmethod
    def learn(self, training: TrainingRows) -> Self:
        """A copy that has learnt what `encode` needs. Reading works before this."""

    @abstractmethod
    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> Values: ...

    @abstractmethod
    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> Values:
        """Each row holds one instance's JSON values for this group's columns."""

    @abstractmethod
    def encode(self, values: Values) -> Block:
        """The first column's features, then the second's, and so on. It may overwrite `values`."""

    @abstractmethod
    def readings(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        """Rows x series, column after column. See `Readings`."""

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        return [1] * len(self.inputs)

    @property
    def series(self) -> list[int]:
        """How many series of readings each column has."""
        return [1] * len(self.inputs)

    @cached_property
    def fill(self) -> np.ndarray:
        """For each feature of a standardised group, what a missing cell becomes."""
        return np.array([fill for each in self.inputs for fill in (each.fill, 1.0)[: 1 + each.missing_level]])

    @cached_property
    def flags(self) -> np.ndarray:
        """Which features of a standardised group say that a cell is missing. Each is its column's last."""
        return np.cumsum(self.widths)[[column.missing_level for column in self.inputs]] - 1

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        """Reading and `encode` as a graph, from one tensor a column. Features are numbered in the group."""
        column = self.inputs[0]
        raise Unsupported(
            f"Column {show(column.name)} is {column.type}, which standard operators cannot read as riskmin "
            "does. Train without it, by `ignore`."
        )

    def read_series(self, dataset: TableDataset, rows: Rows, series: slice) -> np.ndarray:
        """Of a standardised group, in its training table: a new array with some series of its `readings`."""
        raise NotImplementedError

    def batches(self, dataset: TableDataset, rows: Rows, filled: bool) -> Batches:
        """Likewise, all the series. Once they are `filled`, they are the group's features but for `flags`."""
        fill = np.delete(self.fill, self.flags) if filled else None

        def read(some: Rows, series: slice) -> np.ndarray:
            values = self.read_series(dataset, some, series)
            if fill is not None:
                np.copyto(values, fill[series], where=np.isnan(values))
            return values

        return Batches(read, listed(rows, dataset.rows), sum(self.series))

    def lacking(self, counts: Sequence[int] | np.ndarray) -> list[Notice]:
        """From the number of missing cells in each column."""
        pairs = zip(self.inputs, counts, strict=True)
        if not (rows := {column.name: int(count) for column, count in pairs if count and column.complete}):
            return []
        message = "Values are missing in columns that training always had, so those answers may be poor."
        return [Notice("missing_input", message, rows=rows)]

    def canonical(self, column: int, cells: list[str | None]) -> list[str | None]:
        """Of a group that is not standardised: one spelling for those that a model cannot tell apart."""
        return cells

    def divisors(self, own: np.ndarray, constant: np.ndarray) -> np.ndarray:
        """What a standardised group's series are divided by, given what would suit each on its `own`."""
        return own

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        """What tells these features of one column apart, such as a level or an n-gram. Null if nothing."""
        return pa.nulls(len(features), pa.large_string())

    def arrays(self) -> dict[str, np.ndarray]:
        """What it has learnt that a user needs, beside `fill`, to compute the features again."""
        return {}

    def save(self, folder: Path) -> None:
        """Write what it has learnt that `inputs` cannot hold."""

    def load(self, folder: Path) -> Self:
        """A copy that has what `save` wrote."""
        return self
