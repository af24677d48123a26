"""A trained additive model: a score is the intercept plus one value from each table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.core.effects import Effect
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Columns, Explainer, Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.additive import graph, soundness
from riskmin.solvers.families.additive.terms import Locator, Terms
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.matrix.arrays import Arrays, Features, take_rows
from riskmin.solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**21


@dataclass(frozen=True, eq=False)
class AdditiveModel(LossModel):
    terms: Terms
    values: np.ndarray  # places x scores
    intercept: np.ndarray
    spreads: np.ndarray  # by feature: its share of the effects' standard deviations

    @property
    def nonzeros(self) -> int:
        return int(np.count_nonzero(self.values))

    def scores(self, features: Features) -> np.ndarray:
        return self._locator.sums(features, self._values, self._no_owners, 1)[:, 0] + self.intercept

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        return self.outputs(graph.totals(self.terms, self.values, features) + self.intercept)

    def effects(self) -> tuple[list[Effect], np.ndarray]:
        return [*map(Effect, self.terms.axes(), self.terms.tables(self.values))], self.intercept

    def importances(self) -> np.ndarray:
        return self.spreads

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        """Each place's share of the rows."""
        masses, shares = np.zeros(len(self.values)), weights / weights.sum()
        for block in threads.chunks(rows.height, 1 + _BLOCK_ENTRIES // (1 + len(self.terms.features))):
            masses += shares[block] @ self._locator.hats(take_rows(rows.values, block))
        return {"masses": masses}

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        """Shapley values, against the training rows. For each column of a table they are a table again."""
        parts: list[Effect] = []
        owners, baseline = list[int](), self.intercept.astype(np.float64)
        for (axes, table), masses in zip(
            self.effects()[0], self.terms.tables(average["masses"]), strict=True
        ):
            mean, own = (
                np.tensordot(masses, table, masses.ndim),
                [columns.of_features[a.feature] for a in axes],
            )
            baseline, owners = baseline + mean, owners + own
            if len(axes) == 1:
                parts.append(Effect(axes, table - mean))
                continue
            given_first = np.einsum("abs,b->as", table, masses.sum(axis=0))[:, None]
            lead = given_first - np.einsum("abs,a->bs", table, masses.sum(axis=1))
            parts += [Effect(axes, (table - mean + sign * lead) / 2) for sign in (1, -1)]
        locator, (used, places) = (
            Locator(Terms.of([axes for axes, _ in parts])),
            np.unique(np.array(owners, np.int64), return_inverse=True),
        )
        values = np.vstack([self._values[:0], *(table.reshape(-1, len(baseline)) for _, table in parts)])

        def contributions(features: Features, directions: np.ndarray) -> np.ndarray:
            found = np.zeros((len(directions), columns.size))
            for block in threads.chunks(len(found), 1 + _BLOCK_ENTRIES // (1 + len(used) * len(baseline))):
                sums = locator.sums(take_rows(features, block), values, places, len(used))
                found[block, used] = np.einsum("rcs,rs->rc", sums, directions[block])
            return found

        return Explainer(baseline, contributions)

    def certified_arrays(self) -> Arrays:
        return self.to_arrays()

    def to_arrays(self) -> Arrays:
        return self.terms._asdict() | {"values": self.values, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        terms = Terms(*(arrays[name] for name in Terms._fields))
        own = arrays["values"], arrays["intercept"], arrays["importances"]
        return cls(scoring_of(settings, classes), terms, *own)

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        soundness.check_tables(self.terms, self.values, width, self.score_count)
        checks.numbers("intercept", self.intercept, (self.score_count,))
        checks.numbers("importances", self.spreads, (width,), 0, 1)
        if average is not None:
            checks.numbers("masses", average["masses"], (len(self.values),), 0, 2)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.terms)

    @cached_property
    def _values(self) -> np.ndarray:
        """As the kernel takes them."""
        return np.require(self.values, np.float64, ["C", "W"])

    @cached_property
    def _no_owners(self) -> np.ndarray:
        return np.zeros(len(self.terms.features) // 2, np.int64)
