"""What every source of features provides: a table's columns, a matrix, pictures or genotypes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from annotated_types import Interval, Len

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, ColumnType
from riskmin.service.data.features.fences import Fences
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.matrices import Features, Rows
from riskmin.service.data.options import Limits, TextOptions
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value

Values = list[Any]  # checked cells, by group of columns. A matrix is one group
Stored = dict[str, Any]  # plain values, or arrays and tables, by the names that they are stored under
Part = Literal["weekday", "hour", "month"]

UNSEEN = -1.0  # in a series of levels: one that training never saw
WORK_AN_ENTRY = 100.0  # of encoding, in the units of `Size`


@dataclass(frozen=True)
class Calendar:
    """What a date column gives beside its days. The fields are stored."""

    parts: Annotated[Sequence[Part], Len(1, 3)]
    offset: Annotated[int, Interval(gt=-6060, lt=6060)]  # minutes ahead of UTC that most dates were written
    one_hot: bool = True  # or else a part is one number


class Preparation(NamedTuple):
    """What a spec asks of its features."""

    scale: str = "auto"
    centre: bool = True
    one_hot: bool = True  # or else a category is one feature, its level's code, and a missing number is NaN
    deskew: tuple[int, ...] | None = None
    text: TextOptions | None = TextOptions()  # None: no n-grams beside the encoder's outputs
    calendars: tuple[tuple[str, Calendar], ...] = ()  # by the name of each date column that has one
    flags_missing: bool = False  # a number column with missing values also gets a 0/1 feature
    narrows: bool = False  # a sparse matrix's empty columns are no features
    stays_packed: bool = False  # genotypes are not unpacked
    image_shape: ImageShape | None = None
    encoder: str | None = None  # of the texts or pictures
    meets_new_rows: bool = True  # a fold's see only their own dataset, which may need no fills


class Training(NamedTuple):
    """The rows to learn from."""

    dataset: Any  # of the source's own kind
    rows: Rows
    weights: np.ndarray  # one for each of `rows`, and above 0
    counts: np.ndarray | None  # the cases that each of `rows` stands for, if not one
    wanted: Preparation
    fences: Fences | None  # a matrix's, to be read within. A table is within its own already


@dataclass(frozen=True)
class Input:
    """A table's column that the model reads. The fields are stored, so a new one needs a default."""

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
    calendar: Calendar | None = None
    complete: bool = False  # training had no row that lacked it
    every_entry: bool = False  # of a vector: training lacked none of them either
    zero_or_one: bool = False  # a number that training saw no other value of, and so may come as a boolean
    encoder: str | None = None  # of a text

    @property
    def offset(self) -> int:
        """At which a date is read that comes as a count of days."""
        return self.calendar.offset if self.calendar else 0


class Series(NamedTuple):
    """Columns as one plain number a row, to be compared with their past and with the label.

    A vector column has a series for each entry.
    """

    values: np.ndarray  # series x rows, with NaN for a missing cell
    columns: np.ndarray  # by series: the position of its column
    are_levels: np.ndarray  # by series: its numbers are codes, whose order means nothing
    texts: Sequence[pa.Array] = ()  # the text columns themselves, which tell rows of one length apart

    def of_rows(self, rows: np.ndarray) -> "Series":
        return self._replace(values=self.values[:, rows], texts=[each.take(rows) for each in self.texts])


class FeatureSource(ABC):
    """Makes unscaled features in two steps: it reads a dataset or instances, and encodes the values."""

    marker: ClassVar[str]  # a name that it stores, and no source before it in `preprocessor.SOURCES` does
    inputs: Sequence[Input] = ()  # a table's columns
    image_shape: ImageShape | None = None  # of a matrix's rows, if they are images
    used: np.ndarray | None = None  # a matrix's columns that are features, in order, if not all
    stays_packed: bool = False  # whether genotypes take no memory as its features
    growth: int = 1  # roughly how many times as much memory as usual its features take to make
    coded: Sequence[int] = ()  # the features that hold the codes of levels
    fill: np.ndarray = np.array(0.0)  # what stands for a missing value: by feature, or one for all
    encoder: str | None = None  # whose outputs are among its features
    names: pa.Array | None = None  # of the columns
    columns: int  # that a row has
    width: int  # its features

    # Learning

    @classmethod
    @abstractmethod
    def size(cls, dataset: Any, columns: list[Column], wanted: Preparation, classes: int) -> Size:
        """Estimated without making the features. `columns` are a table's."""

    @classmethod
    @abstractmethod
    def of(cls, dataset: Any, columns: list[Column], wanted: Preparation) -> Self:
        """It can read, but not yet encode. What this needs of a whole dataset is `kept` there."""

    def learn(self, training: Training) -> Self:
        """A copy that can encode."""
        return self

    @abstractmethod
    def learn_scaling(self, training: Training) -> Scaling:
        """For `global`, or a scale by column."""

    @abstractmethod
    def ranges(self, dataset: Any, rows: Rows) -> Ranges | None:
        """Of the features that are numbers, in the training dataset."""

    # Encoding

    @abstractmethod
    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]: ...

    @abstractmethod
    def read_instances(self, instances: list[Any]) -> tuple[Values, list[Notice]]: ...

    @abstractmethod
    def encode(self, values: Values) -> Features:
        """It may overwrite the values, unless they are a dataset's own."""

    @abstractmethod
    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        """Both steps as a graph, from one tensor for each of a table's inputs, or one for a whole matrix."""

    @abstractmethod
    def series(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Series:
        """Of all of a table's inputs, or of these `columns` of a matrix."""

    @abstractmethod
    def series_of_instances(self, instances: list[Any], columns: np.ndarray) -> Series: ...

    @abstractmethod
    def fingerprints(self, dataset: Any, columns: slice) -> np.ndarray:
        """By row, a hash of a run of the columns."""

    def decoded(self, instances: list[Any], limits: Limits) -> list[Any]:
        """With any files in them opened."""
        return instances

    def reshapes(self, dataset: Dataset) -> bool:
        """Whether its rows must be made anew, as pictures of another size are."""
        return False

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        """Whether the features are the dataset's own arrays."""
        return False

    def as_like(self, target: str | None) -> Dataset | None:
        """What a file takes as `like`, to be read as the training data was."""
        return None

    def named(self, dataset: Dataset) -> Dataset:
        """With its columns named as in training: the target and others too, and not only the inputs."""
        return dataset

    # Describing

    @abstractmethod
    def columns_of(self, features: np.ndarray) -> np.ndarray:
        """The position of each feature's column."""

    def levels_of(self, features: np.ndarray) -> pa.Array:
        """What tells the features of one column apart, such as a level or an n-gram. Null if nothing."""
        return pa.nulls(len(features), pa.large_string())

    def parts(self, features: np.ndarray, some: slice = slice(None)) -> list[ColumnPart]:
        """`some` of those that these rising features belong to. A text has none."""
        return [ColumnPart(None, at, 1, self._fill_of(at)) for at in features[some].tolist()]

    def _fill_of(self, feature: int) -> float | None:
        return float(self.fill[feature]) if self.fill.ndim else None

    def column_name(self, position: int) -> str | int:
        """Without `names`, the position itself."""
        return position if self.names is None else self.names[position].as_py()

    def public_inputs(self) -> list[dict[str, Any]]:
        """As the API shows them."""
        return []

    def arrays(self) -> dict[str, np.ndarray]:
        """What it has learnt that a user needs, beside `fill`, to compute the features again."""
        return {}

    def widened(self, by_feature: np.ndarray, elsewhere: float) -> np.ndarray:
        """With rows for the columns that are not `used` too."""
        if self.used is None or not by_feature.ndim:
            return by_feature
        wide = np.full((self.columns, *by_feature.shape[1:]), elsewhere, by_feature.dtype)
        wide[self.used] = by_feature
        return wide

    # Saving

    @abstractmethod
    def stored(self) -> Stored: ...

    @classmethod
    @abstractmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        """The manifest's fields are checked here, before anything is made of the sizes that they give."""

    @abstractmethod
    def check(self) -> None:
        """Refuse arrays that came from elsewhere, unless they make features of the width that it claims."""
