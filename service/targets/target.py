"""All that depends on what kind of label a row has."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
import orjson
import pyarrow as pa
from pydantic import Field

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.common import Label
from riskmin.service.schemas.models import Guaranteed
from riskmin.service.schemas.predictions import DecisionFields
from riskmin.service.schemas.spec import Spec
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import Fit, Notice
from riskmin.solvers.core.settings import FitSettings


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Only a subclass looks inside the arrays of `labels` and `answers`, which have an entry for each row."""

    column: Annotated[str | None, Field(alias="target")]  # a matrix has none
    classes: list[Label]
    shares: list[Annotated[float, Field(gt=0, le=1)]] | None = None  # of the training cases, by class
    guarantee: Guaranteed | None = field(default=None, kw_only=True)

    @abstractmethod
    def labels_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None = None, advice: str | None = None
    ) -> np.ndarray:
        """`label_map` turns the dataset's labels into these. `advice` is for one that is still unknown."""

    @abstractmethod
    def labelled(self, table: TableDataset) -> np.ndarray:
        """By row: whether it has a label. `labels_in` refuses a table in which some have none."""

    @abstractmethod
    def unmatched_in(self, dataset: Dataset) -> list[Label]:
        """The dataset's labels that need a `label_map`."""

    def known_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `labels_in`, but a row may have the class -1, which it lacks. With the rows that do not."""
        return self.labels_in(dataset, label_map), np.ones(dataset.rows, bool)

    def unknown_in(
        self, dataset: Dataset, label_map: Mapping[str, Label] | None
    ) -> tuple[np.ndarray | None, list[Notice]]:
        """Rows x the labels that it lacks, if `labels_in` lets any pass; with a warning."""
        return None, []

    @abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """A number from 0 for each row, equal where the labels are. A split deals each number evenly."""

    @abstractmethod
    def shares_in(self, labels: np.ndarray, cases: np.ndarray) -> list[float]: ...

    @abstractmethod
    def settings_for(self, spec: Spec, settings: FitSettings) -> FitSettings:
        """With what the solvers must know of it. Refuses a rule that the model could not follow."""

    @abstractmethod
    def fitted(self, spec: Spec, fit: Fit) -> tuple[Self, list[Notice]]:
        """With the rule that the spec asks for, which the held-out rows may have to choose."""

    @property
    @abstractmethod
    def rule(self) -> Rule:
        """It answers every row. Only `rule_for` withholds answers, or gives sets."""

    @abstractmethod
    def rule_for(self, request: DecisionFields, model: Model) -> Rule:
        """Its own, as far as the request gives no other."""

    @abstractmethod
    def shown(self, answers: np.ndarray) -> list[Any]:
        """As a Prediction's `predictions`."""

    @abstractmethod
    def cells(self, answers: np.ndarray, spellings: pa.Array) -> pa.Array:
        """As a column of text, given the classes as text."""

    @abstractmethod
    def tally(self, answers: np.ndarray) -> list[tuple[Label | None, int]]:
        """How often each class was answered, and how often none."""

    @abstractmethod
    def figures(self, predictions: Predictions, with_lists: bool = True) -> dict[str, Any]:
        """An Evaluation's fields that are this kind's own, with those of its baseline."""

    @abstractmethod
    def curves(self, predictions: Predictions) -> dict[str, Any]:
        """The fields of Curves."""

    @abstractmethod
    def review(self, held: Predictions, spec: Spec) -> Iterator[Notice]:
        """Warnings about answers that are no better than the baseline's."""

    @abstractmethod
    def differences(self, old: "Target") -> Iterator[Notice]:
        """What would surprise a program that was written for `old`."""

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """Its fields of a Model."""

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Its fields of a model's manifest."""

    @abstractmethod
    def check(self, limits: Limits) -> None:
        """Raises `Damaged` unless its fields fit together."""

    def promising(self, guarantee: Guaranteed) -> Self:
        raise NotImplementedError  # `settings_for` has refused it

    def held_out(self, fit: Fit) -> Predictions | None:
        if fit.held_out is None:
            return None
        return Predictions.of(fit.model, fit.held_out.as_in_file(), self.rule, fit.held_probabilities)


def check_threshold(threshold: object, has_probabilities: bool) -> None:
    if isinstance(threshold, float) and has_probabilities and not 0 <= threshold <= 1:
        raise InvalidInput("bad_threshold", "threshold is a probability for this model: give 0 to 1.")


def spelled(value: Any) -> Any:
    """A label or a cell as text. None stays."""
    if value is None or isinstance(value, str):
        return value
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
