"""What every column type provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.source import WORK_AN_ENTRY, Input, Preparation, Stored, Training
from riskmin.service.data.matrices import Rows
from riskmin.service.data.messages import show
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value

Values = TypeVar("Values")
MISSING_LEVEL = "(missing)"
NO_LEVEL = -1


class OneHot(NamedTuple):
    codes: np.ndarray  # rows x columns: which of the column's features is 1, or NO_LEVEL if all are 0


# Blocks of both kinds, each with the feature in its group at which each of its columns starts.
Mixed: TypeAlias = list[tuple[np.ndarray, np.ndarray | OneHot]]
Block: TypeAlias = np.ndarray | OneHot | Mixed | csr_array  # one group's features


@dataclass(frozen=True, eq=False)
class ColumnGroup(ABC, Generic[Values]):
    """All of a model's columns of one type. They are handled together, so that one row costs few calls.

    Features are made in two steps. `read_dataset` or `read_instances` checks cells and gives their values,
    with missing ones still marked. `encode` then turns values into features, wherever they came from.
    Unless the group is `Numeric`, they are not scaled by column, and should lie between -1 and 1.
    """

    # Whether its features follow all others. Only then may `encode` give a CSR matrix.
    is_last: ClassVar[bool] = False
    # Whether its `series` are the codes of levels.
    has_levels: ClassVar[bool] = False

    inputs: list[Input]
    positions: list[int]  # of those, among all the model's inputs
    conventions: Conventions

    @classmethod
    def size(cls, dataset: TableDataset, column: Column, wanted: Preparation) -> tuple[int, int, float]:
        """Roughly: a column's features, their entries, and the work of making them."""
        entries = dataset.rows * dataset.length(column)
        return dataset.length(column), entries, WORK_AN_ENTRY * entries

    @abstractmethod
    def learn(self, training: Training) -> Self:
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
    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        """Rows x series, column after column. See `Series`."""

    def series_of_instances(self, rows: list[list[Any]]) -> np.ndarray:
        return np.asarray(self.read_instances(rows, []))

    @property
    def widths(self) -> list[int]:
        """How many features each column has."""
        return [1] * len(self.inputs)

    @property
    def growth(self) -> int:
        """See `FeatureSource.growth`."""
        return 1

    @property
    def lengths(self) -> list[int]:
        """How many series each column has."""
        return [column.length for column in self.inputs]

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        """Reading and `encode` as a graph, from one tensor a column. Features are numbered in the group."""
        column = self.inputs[0]
        raise Unsupported(
            f"Column {show(column.name)} is {column.type}, which standard operators cannot read as riskmin "
            "does. Train without it, by `ignore`."
        )

    def lacking(self, counts: Sequence[int] | np.ndarray) -> list[Notice]:
        """From the number of missing cells in each column."""
        pairs = zip(self.inputs, counts, strict=True)
        if not (rows := {column.name: int(count) for column, count in pairs if count and column.complete}):
            return []
        message = "Values are missing in columns that training always had, so those answers may be poor."
        return [Notice("missing_input", message, rows=rows)]

    def canonical(self, column: int, cells: list[str | None]) -> list[str | None]:
        """Of a group that is not `Numeric`: one spelling for those that a model cannot tell apart."""
        return cells

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        """What tells these features of one column apart, such as a level or an n-gram. Null if nothing."""
        return pa.nulls(len(features), pa.large_string())

    def parts(self, column: int) -> list[ColumnPart]:
        """Their features are numbered within the column."""
        return []

    def arrays(self) -> dict[str, np.ndarray]:
        """What it has learnt that a user needs, beside `fill`, to compute the features again."""
        return {}

    def stored(self) -> Stored:
        """The arrays and tables that it has learnt. All else is in `inputs`."""
        return {}

    def with_stored(self, files: Stored) -> Self:
        return self

    def check(self) -> None:
        """Refuse those, if they came from elsewhere and do not fit together."""
