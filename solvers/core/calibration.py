"""Turning any model's scores into probabilities that agree with held-out rows.

Each class's evidence is multiplied by one sharpness, and added to that class's offset (Platt, 1999; Guo et
al., 2017). The softmax of the sums is mixed with a little of the classes' shares, so no answer is certain.
All tags share one calibration of two classes: see `HeldOut.by_cell`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads `optimize` on first use, so that a prediction need not wait for it
from scipy import special

from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks, tagging
from riskmin.solvers.core.model import Model, Outputs
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.graph import multiclass
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.matrix.arrays import Arrays, Features

_PREFIX = "calibration_"
_LEAST_PROBABILITY = 1e-12
_MOST_LOG_ODDS = 28.0
_SPREAD = 2.0  # of each parameter, before any row is seen. It keeps separable rows from infinity
_MOST_ENTRIES = 120_000  # of evidence. More would not move so few parameters


class Calibration(NamedTuple):
    sharpness: np.ndarray  # one number, like the next
    pair_sharpness: np.ndarray  # for scores between pairs of classes, before they are joined
    bends: np.ndarray  # what is added to the sharpness below a score of -1, and above 1
    offsets: np.ndarray  # by class, like the next
    floors: np.ndarray

    def probabilities(self, evidence: np.ndarray) -> np.ndarray:
        logits = self.sharpness * evidence + self.offsets
        if self.bends.any():
            logits += np.tensordot(self.bends, _beyond_margin(evidence), 1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))  # scipy's softmax is slow on one row
        return self.floors + odds * ((1.0 - self.floors.sum()) / odds.sum(axis=1, keepdims=True))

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

    @property
    def tags(self) -> bool:
        return self.inner.tags

    @property
    def by_feature(self) -> dict[str, float]:
        return self.inner.by_feature

    def having(self, ability: type) -> Any:
        return self.inner.having(ability)

    def scores(self, features: Features) -> np.ndarray:
        return self.inner.scores(features)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        found = self.calibration.probabilities(_evidence(self.inner, scores, self.calibration.pair_sharpness))
        return found[:, 1].reshape(scores.shape) if self.tags else found

    def decide(self, scores: np.ndarray) -> np.ndarray:
        probabilities = self.probabilities(scores)
        return probabilities > 0.5 if self.tags else probabilities.argmax(axis=1)

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        inner, own = self.inner.to_onnx(features), self.calibration
        evidence = _evidence_graph(self.inner, inner, own.pair_sharpness)
        logits = own.sharpness * evidence + own.offsets
        if own.bends.any():
            below, above = op("Min", evidence + 1.0, 0.0), op("Max", evidence - 1.0, 0.0)
            logits += below * own.bends[0] + above * own.bends[1]
        probabilities = own.floors + multiclass.softmax(logits) * (1.0 - own.floors.sum())
        if self.tags:
            return Outputs(inner.scores, op("Reshape", probabilities.columns([1]), [-1, self.classes]))
        return Outputs(inner.scores, probabilities, probabilities.argmax())

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        return self.inner.risk(scores, labels, weights)

    def to_arrays(self) -> Arrays:
        return self.inner.to_arrays() | self.calibration.to_arrays()

    def shown_arrays(self) -> Arrays:
        return self.inner.shown_arrays() | self.calibration.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        raise NotImplementedError("Only its family can read the inner model: see families/stored.py.")

    def check(self, width: int, average: Arrays | None) -> None:
        self.inner.check(width, average)
        classes = 2 if self.tags else self.classes
        shapes = (), (), (2,), (classes,), (classes,)
        for (name, array), shape in zip(self.calibration.to_arrays().items(), shapes, strict=True):
            checks.numbers(name, array, shape)
        floors = self.calibration.floors
        checks.within("calibration_floors", np.append(floors, floors.sum()), 0, 1)


def calibrate(
    model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
) -> Calibrated:
    """`shares` are the classes' in training. They and the rows' weights include `class_weights`."""
    problem = _Calibrator(model, held, shares, class_weights)
    return Calibrated(model, problem.solve(np.arange(len(problem.evidence))))


def fair_probabilities(
    model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
) -> np.ndarray:
    """The held rows' calibrated probabilities, where no row's label has had a say in its own."""
    problem = _Calibrator(model, held, shares, class_weights)
    probabilities = np.empty(problem.evidence.shape)
    for judged, teaching in problem.held.inner_folds():
        probabilities[judged] = problem.solve(teaching).probabilities(problem.evidence[judged])
    return probabilities[:, 1].reshape(held.labels.shape) if model.tags else probabilities


def _evidence(model: Model, scores: np.ndarray, pair_sharpness: np.ndarray) -> np.ndarray:
    """Rows x classes. If the model is right, it is each probability's log, plus any one number a row."""
    if model.tags:
        return scores.reshape(-1, 1).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS) * [0.0, 1.0]
    if (probabilities := model.probabilities(scores)) is not None:
        return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
    if not model.in_pairs:
        return scores * [0.0, 1.0] if model.classes == 2 else scores
    # Price et al. (1995): 1 / p(class) is the sum of every class's odds against it.
    evidence, (pairs, signs) = np.empty((len(scores), model.classes)), _opponents(model.classes)
    for rows in threads.chunks(len(scores), 1 + _MOST_ENTRIES // pairs.size):
        against = scores[rows, pairs] * (pair_sharpness * signs)
        largest = against.max(axis=2)  # scipy's logsumexp is slow on one row
        total = largest + np.log(np.exp(against - largest[..., None]).sum(axis=2))
        evidence[rows] = -np.logaddexp(0.0, total)
    return evidence


@lru_cache(8)
def _opponents(classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes x the others: their pair's score, and the sign that makes it speak for the other."""
    order = np.argsort(np.concatenate(np.triu_indices(classes, 1)), kind="stable").reshape(classes, -1)
    is_second, pairs = np.divmod(order, order.size // 2)
    return pairs, 1.0 - 2.0 * is_second


def _evidence_graph(model: Model, outputs: Outputs, pair_sharpness: np.ndarray) -> Value:
    if model.tags:
        cells = op("Reshape", outputs.scores, [-1, 1])
        return op("Min", op("Max", cells, -_MOST_LOG_ODDS), _MOST_LOG_ODDS) * [0.0, 1.0]
    if outputs.probabilities is not None:
        return multiclass.log_at_least(outputs.probabilities, _LEAST_PROBABILITY)
    if not model.in_pairs:
        return outputs.scores * [0.0, 1.0] if model.classes == 2 else outputs.scores
    against = multiclass.for_each_class(outputs.scores * -pair_sharpness, model.classes)
    largest = against.max(2)
    return -op("Squeeze", largest + op("Log", op("Exp", against - largest).sum(2)), [2])


def _beyond_margin(scores: np.ndarray) -> np.ndarray:
    """The hinge treats all rows beyond its margin alike, so there its scores follow another line."""
    return np.array([np.minimum(scores + 1.0, 0.0), np.maximum(scores - 1.0, 0.0)])


class _Calibrator:
    def __init__(
        self, model: Model, held: HeldOut, shares: np.ndarray, class_weights: np.ndarray | None
    ) -> None:
        if model.tags:
            held, shares = held.by_cell(), tagging.cell_shares(shares)
        factors = np.ones(len(shares)) if class_weights is None else class_weights
        self.held, self._labels, self._cases = held, held.labels, held.cases
        self._weights = held.weights / factors[held.labels]
        self._shares = shares / factors / np.sum(shares / factors)
        self._pair_sharpness = np.array(_pair_sharpness(model, held) if model.in_pairs else 1.0)
        self.evidence = _evidence(model, held.scores, self._pair_sharpness)
        # With a sharpness of 1, a model's own probabilities only lose the class weights. With 0, every row
        # gets the classes' shares.
        has_probabilities = model.has_probabilities
        self._usual = np.log(shares) if has_probabilities else np.zeros(len(shares))
        self._may_bend = not (has_probabilities or model.in_pairs)
        spread = np.median(np.ptp(self.evidence, axis=1)) if len(held.labels) else 0.0
        self._guess = 1.0 if has_probabilities or not spread else 2.0 / spread

    def solve(self, rows: np.ndarray) -> Calibration:
        """Shifts and bends are added only where they gain more than chance would (Akaike, 1974)."""
        threads.check()
        classes = len(self._shares)
        if len(rows) * classes > _MOST_ENTRIES:
            rows = np.random.default_rng(0).choice(rows, max(_MOST_ENTRIES // classes, 1), replace=False)
        cases = float(self._cases[rows].sum())
        doubt = 1.0 / (cases + 2.0) if cases else 0.0
        loss, point, least = self._loss(rows, cases, doubt), np.zeros(3 + classes), np.inf
        # The point is the log of the sharpness, the log of each bend's factor on it, and the classes' shifts.
        for shifts, bends in [(False, False), (True, False), (True, True)][: 2 + self._may_bend]:
            limits = 20.0 * np.array([True, bends, bends, *[shifts] * classes])
            found = scipy.optimize.minimize(
                loss, point, jac=True, method="L-BFGS-B", bounds=np.c_[-limits, limits]
            )
            if (charged := found.fun + shifts * (classes - 1) + 2 * bends) < least:
                point, least = found.x, charged
        sharpness = self._guess * np.exp(point[0])
        offsets = np.log(self._shares) - sharpness * self._usual + point[3:]
        added = sharpness * np.expm1(point[1:3])
        return Calibration(np.array(sharpness), self._pair_sharpness, added, offsets, doubt * self._shares)

    def _loss(self, rows: np.ndarray, cases: float, doubt: float) -> Callable[[np.ndarray], Any]:
        """The total log loss at a point, and its gradient."""
        labels, weights = self._labels[rows], self._weights[rows]
        weights = weights / (weights.sum() or 1.0) * cases
        evidence = (self.evidence[rows] - self._usual).T.copy()  # so that sums over classes are quicker
        segments = evidence[None]
        if self._may_bend:
            segments = np.array([evidence.clip(-1.0, 1.0), *_beyond_margin(evidence)])
        own, floors = (labels, np.arange(len(rows))), doubt * self._shares[labels]

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            slopes = self._guess * np.exp(point[0] + np.r_[0.0, point[1:3]])[: len(segments)]
            logits = np.tensordot(slopes, segments, 1) + (np.log(self._shares) + point[3:])[:, None]
            probabilities = special.softmax(logits, axis=0)
            earned = (1.0 - doubt) * probabilities[own]
            probabilities[own] -= 1.0
            by_logits = probabilities * (weights * earned / (earned + floors))
            by_slopes = np.r_[slopes * np.tensordot(segments, by_logits, 2), 0.0, 0.0]
            gradient = np.r_[by_slopes.sum(), by_slopes[1:3], by_logits.sum(axis=1)]
            value = -weights @ np.log(earned + floors)
            return value + point @ point / (2.0 * _SPREAD**2), gradient + point / _SPREAD**2

        return loss


def _pair_sharpness(model: Model, held: HeldOut) -> float:
    """What best turns a pair's score into log odds, on the rows of those two classes."""
    firsts, seconds = np.triu_indices(model.classes, 1)
    rows = slice(None, None, 1 + held.scores.size // (10 * _MOST_ENTRIES))
    labels = held.labels[rows, None]
    signs = (labels == seconds).astype(np.int8) - (labels == firsts)
    margins = held.scores[rows][signs != 0] * signs[signs != 0]

    def loss(logarithm: float) -> float:
        return np.logaddexp(0.0, -np.exp(logarithm) * margins).sum() + logarithm**2 / (2 * _SPREAD**2)

    return float(np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-20, 20), method="bounded").x))
