"""What every family trains: a map from features to scores, and what those scores mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from riskmin.solvers.core import tagging
from riskmin.solvers.core.effects import Effect
from riskmin.solvers.core.errors import Damaged, Unsupported
from riskmin.solvers.core.metrics import brier
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.objective import multiclass

if TYPE_CHECKING:
    from riskmin.solvers.matrix.matrix import Matrix


class Outputs(NamedTuple):
    """What a model's `scores`, `probabilities` and `decide` give."""

    scores: Value
    probabilities: Value | None = None
    decisions: Value | None = None  # only from a model that has a `decide` of its own


class Model(ABC):
    """With two classes a row has one score, above 0 for the second class. Else it has one for each class."""

    is_quick = False  # a few rows take only microseconds, and no kernel that might have to be compiled

    @property
    @abstractmethod
    def classes(self) -> int: ...

    @property
    @abstractmethod
    def nonzeros(self) -> int:
        """Its size: non-zero weights, support vectors or leaves."""

    @abstractmethod
    def scores(self, features: Features) -> np.ndarray:
        """Rows x scores, in float64."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """What is stored. The names must never change."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self: ...

    def check(self, width: int, average: Arrays | None) -> None:
        """Raise `Damaged` unless it can safely score rows of `width` features, and use `average`."""
        raise Damaged("its family cannot check a model from elsewhere")

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        raise Unsupported("Its family has no ONNX graph.")

    def shown_arrays(self) -> Arrays:
        """What a user downloads."""
        return self.to_arrays()

    @property
    def by_feature(self) -> dict[str, float]:
        """Those of its arrays that have a row for each feature, each with its value for an unused one."""
        return {}

    @property
    def in_pairs(self) -> bool:
        """Whether there are over two classes, and a score for each pair of them."""
        return False

    @property
    def tags(self) -> bool:
        """Whether a row has any number of the classes. Each then has a score, even if there are two."""
        return False

    @property
    def score_count(self) -> int:
        return self.classes if self.tags else multiclass.score_count(self.classes, self.in_pairs)

    def having(self, ability: type) -> Any:
        """This model or one that it wraps, whichever has the ability. Else None."""
        return self if isinstance(self, ability) else None

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        """Rows x classes, if the scores have any."""
        return None

    @cached_property
    def has_probabilities(self) -> bool:
        return self.probabilities(np.zeros((1, self.score_count))) is not None

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class, or its tags."""
        return scores > 0 if self.tags else multiclass.decide(scores, self.classes, self.in_pairs)

    def error_rate(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(tagging.differ(self.decide(scores), labels), weights=weights))

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        """The mean loss. By default that is Brier's score, or without probabilities the error rate."""
        if (probabilities := self.probabilities(scores)) is None:
            return self.error_rate(scores, labels, weights)
        return float(np.average(brier(probabilities, labels), weights=weights))


# A model has one of these abilities if it has the method. Ask with `Model.having`.


@runtime_checkable
class HasCoefficients(Protocol):
    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """`coef` (features x scores) and `intercept`, such that scores = features @ coef + intercept."""


@runtime_checkable
class HasEffects(Protocol):
    def effects(self) -> tuple[list[Effect], np.ndarray]:
        """And the intercept. Together they add up to the scores."""


@runtime_checkable
class HasImportances(Protocol):
    def importances(self) -> np.ndarray:
        """By feature. They are stored beside `to_arrays`, and `from_arrays` gets them as "importances"."""


class Columns(NamedTuple):
    """Which features came from the same input column."""

    of_features: np.ndarray  # numbered from 0
    size: int


class Explainer(NamedTuple):
    baseline: np.ndarray  # the scores of the average training row
    # From features and `directions` (rows x scores), to rows x columns. A row's contributions add up to its
    # direction times (its scores - baseline). A direction with one 1 picks out one score.
    contributions: Callable[[Features, np.ndarray], np.ndarray]


@runtime_checkable
class Attributes(Protocol):
    """It can divide a score among the input columns. For a model that cannot, see attribution.py."""

    def average(self, rows: "Matrix", weights: np.ndarray) -> Arrays:
        """What it must know of its training rows for that."""

    def explainer(self, average: Arrays, columns: Columns) -> Explainer: ...


@runtime_checkable
class Certifiable(Protocol):
    def certified_arrays(self) -> Arrays:
        """What a certificate must hold of the model itself. docs/certificate.md lists the arrays."""


ABILITIES: dict[str, type | tuple[type, ...]] = {
    "coefficients": HasCoefficients,
    "effects": (HasCoefficients, HasEffects),
    "importances": HasImportances,
    "explain": Attributes,
    "certificate": Certifiable,
}
