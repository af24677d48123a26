"""Turning any model's scores into probabilities that agree with held-out rows.

Each class's evidence is multiplied by one sharpness, and added to that class's offset (Platt, 1999; Guo et
al., 2017). The softmax of the sums is mixed with a little of the classes' shares, so no answer is certain.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from solvers.compute import threads
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.core.settings import FitSettings
from solvers.matrix.arrays import Arrays, Features

PARTS = 5  # what is learnt from held-out rows is judged on each part in turn, having learnt from the others
_PREFIX = "calibration_"
_LEAST_CHANCE = 1e-12
_SHARPNESS_SPREAD = 2.0  # of its logarithm, before any row is seen. It keeps separable rows from infinity
_MOST_ENTRIES = 120_000  # of evidence. More would not move so few parameters


class Calibration(NamedTuple):
    sharpness: np.ndarray  # one number, like the next
    pair_sharpness: np.ndarray  # for scores between pairs of classes, before they are joined
    offsets: np.ndarray  # by class, like the next
    floors: np.ndarray

    def chances(self, evidence: np.ndarray) -> np.ndarray:
        sharpened = special.softmax(self.sharpness * evidence + self.offsets, axis=1)
        return self.floors + (1.0 - self.floors.sum()) * sharpened

    def to_arrays(self) -> Arrays:
        return {_PREFIX + name: array for name, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[_PREFIX + name] for name in cls._fields))


@dataclass(frozen=True, eq=False)
class Calibrated(Model):
    """It has the scores and the abilities of `inner`."""

    inner: Model
    calibration: Calibration

    @cached_property
    def is_quick(self) -> bool:  # type: ignore[override]
        return self.inner.is_quick

    @property
    def classes(self) -> int:
        return self.inner.classes

    @property
    def nonzeros(self) -> int:
        return self.inner.nonzeros

    @property
    def in_pairs(self) -> bool:
        return self.inner.in_pairs

    def having(self, ability: type) -> Any:
        return self.inner.having(ability)

    def scores(self, features: Features) -> np.ndarray:
        return self.inner.scores(features)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return self.calibration.chances(_evidence(self.inner, scores, self.calibration.pair_sharpness))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return self.probabilities(scores).argmax(axis=1)

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        return self.inner.risk(scores, labels, weights)

    def to_arrays(self) -> Arrays:
        return self.inner.to_arrays() | self.calibration.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        raise NotImplementedError("Only its family can read the inner model: see families/stored.py.")


def calibrate(
    model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
) -> Calibrated:
    """`shares` are the classes' in training. They and the rows' weights include `class_weights`."""
    return Calibrated(
        model, _Problem(model, held, shares, class_weights).solve(np.ones(len(held.labels), bool))
    )


def fair_chances(
    model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
) -> np.ndarray:
    """The held rows' calibrated probabilities, where no row's label has had a say in its own."""
    problem, chances = _Problem(model, held, shares, class_weights), np.empty((len(held.labels), len(shares)))
    for part in parts(len(held.labels)):
        chances[part] = problem.solve(~part).chances(problem.evidence[part])
    return chances


def parts(rows: int) -> list[np.ndarray]:
    """Masks. They are drawn at random, since rows may come sorted by label."""
    numbers = np.random.default_rng(0).permutation(rows) % PARTS
    return [numbers == part for part in range(min(PARTS, rows))]


def _evidence(model: Model, scores: np.ndarray, pair_sharpness: np.ndarray) -> np.ndarray:
    """Rows x classes. If the model is right, it is each probability's log, plus any one number a row."""
    if (chances := model.probabilities(scores)) is not None:
        return np.log(np.maximum(chances, _LEAST_CHANCE))
    if not model.in_pairs:
        return scores * [0.0, 1.0] if model.classes == 2 else scores
    # Price et al. (1995): 1 / p(class) is the sum of every class's odds against it.
    evidence, (firsts, seconds) = np.empty((len(scores), model.classes)), np.triu_indices(model.classes, 1)
    for code in range(model.classes):
        against = np.hstack([scores[:, firsts == code], -scores[:, seconds == code]])
        evidence[:, code] = -np.logaddexp(0.0, special.logsumexp(pair_sharpness * against, axis=1))
    return evidence


class _Problem:
    def __init__(
        self, model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
    ) -> None:
        factors = np.ones(len(shares)) if class_weights is None else class_weights
        self._labels, self._cases = held.labels, held.cases
        self._weights = held.weights / factors[held.labels]
        self._shares = shares / factors / np.sum(shares / factors)
        self._pair_sharpness = np.array(_pair_sharpness(model, held) if model.in_pairs else 1.0)
        self.evidence = _evidence(model, held.scores, self._pair_sharpness)
        # With a sharpness of 1, a model's own probabilities only lose the class weights. With 0, every row
        # gets the classes' shares.
        has_chances = model.probabilities(np.zeros((1, model.score_count))) is not None
        self._usual = np.log(shares) if has_chances else np.zeros(len(shares))
        spread = np.median(np.ptp(self.evidence, axis=1)) if len(held.labels) else 0.0
        self._guess = 1.0 if has_chances or not spread else 2.0 / spread

    def solve(self, among: np.ndarray) -> Calibration:
        """Classes get offsets of their own only if that gains more than chance would (Akaike, 1974)."""
        threads.check()
        rows, classes = np.flatnonzero(among), len(self._shares)
        if len(rows) * classes > _MOST_ENTRIES:
            rows = np.random.default_rng(0).choice(rows, max(_MOST_ENTRIES // classes, 1), replace=False)
        cases = float(self._cases[rows].sum())
        doubt = 1.0 / (cases + 2.0) if cases else 0.0
        loss = self._loss(rows, cases, doubt)
        plain = optimize.minimize(loss, [0.0], jac=True, method="L-BFGS-B", bounds=[(-20, 20)])
        start, bounds = np.r_[plain.x, np.zeros(classes)], [(-20, 20)] * (1 + classes)
        shifted = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
        found = shifted.x if plain.fun - shifted.fun > classes - 1 else start
        sharpness = self._guess * np.exp(found[0])
        offsets = np.log(self._shares) - sharpness * self._usual + found[1:]
        return Calibration(np.array(sharpness), self._pair_sharpness, offsets, doubt * self._shares)

    def _loss(self, rows: np.ndarray, cases: float, doubt: float) -> Callable[[np.ndarray], Any]:
        """The total log loss and its gradient, by the log of the sharpness and, if given, the shifts."""
        labels, weights = self._labels[rows], self._weights[rows]
        weights = weights / (weights.sum() or 1.0) * cases
        evidence = np.ascontiguousarray(
            (self.evidence[rows] - self._usual).T
        )  # sums over classes are quicker
        own, floors = (labels, np.arange(len(rows))), doubt * self._shares[labels]
        own_evidence = evidence[own]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness, shifts = self._guess * np.exp(point[0]), point[1:] if len(point) > 1 else 0.0
            chances = special.softmax(sharpness * evidence + (np.log(self._shares) + shifts)[:, None], axis=0)
            earned = (1.0 - doubt) * chances[own]
            pulls = weights * earned / (earned + floors)
            value = -weights @ np.log(earned + floors) + point @ point / (2.0 * _SHARPNESS_SPREAD**2)
            by_sharpness = sharpness * pulls @ (np.einsum("ij,ij->j", chances, evidence) - own_evidence)
            by_shifts = chances @ pulls - np.bincount(labels, pulls, len(chances))
            return value, np.r_[by_sharpness, by_shifts][: len(point)] + point / _SHARPNESS_SPREAD**2

        return loss


def _pair_sharpness(model: Model, held: HeldOut) -> float:
    """What best turns a pair's score into log odds, on the rows of those two classes."""
    firsts, seconds = np.triu_indices(model.classes, 1)
    rows = slice(None, None, 1 + held.scores.size // (10 * _MOST_ENTRIES))
    labels = held.labels[rows, None]
    signs = (labels == seconds).astype(np.int8) - (labels == firsts)
    margins = held.scores[rows][signs != 0] * signs[signs != 0]

    def loss(logarithm: float) -> float:
        return np.logaddexp(0.0, -np.exp(logarithm) * margins).sum() + logarithm**2 / (
            2 * _SHARPNESS_SPREAD**2
        )

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-20, 20), method="bounded").x))
