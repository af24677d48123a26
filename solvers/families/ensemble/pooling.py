"""Choosing a blend's weights on held-out rows.

The blend is a logarithmic pool (Genest and Zidek, 1986): the classes' shares, times each member's departure
from them, raised to a power. Its log loss is convex in the powers, so the best are found exactly.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from riskmin.solvers.compute import threads
from riskmin.solvers.core import tagging
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.settings import Metric

LEAST_PROBABILITY = 1e-7
_LEAST_WEIGHT = 0.05  # a member with less costs more to run than it gains
_MOST_MEMBERS = 6
_LEAST_POWER = 1e-3  # of them all, where no member knows anything
# Before any row is seen: how far a power may lie from an equal share, and their sum from 1.
_SPREAD, _SPREAD_OF_SUM = 0.25, 0.5
_MOST_ENTRIES = 100_000  # of one member's probabilities. More would not move so few powers


class LogPool(NamedTuple):
    powers: np.ndarray  # by candidate; 0 for one that is no member
    offsets: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.powers / self.powers.sum()


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Of tags."""
    return log_probabilities(probabilities) - log_probabilities(1.0 - probabilities)


def as_scores(logs: np.ndarray) -> np.ndarray:
    """From log probabilities, give or take one number a row."""
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


def _scored(held: HeldOut, logs: np.ndarray) -> HeldOut:
    scores = as_scores(logs)
    return held._replace(scores=scores, ranks=scores[:, 0])


class Pooling:
    """`probabilities` are each candidate's for the held rows, and `shares` are the classes' in training.

    All tags share the powers: see `HeldOut.by_cell`.
    """

    def __init__(
        self,
        probabilities: list[np.ndarray],
        held: HeldOut,
        shares: np.ndarray,
        metric: Metric,
        positive: int = 1,
    ) -> None:
        self._tagged = held if held.labels.ndim == 2 else None
        if self._tagged:
            probabilities = [np.c_[1.0 - each.ravel(), each.ravel()] for each in probabilities]
            held, shares = held.by_cell(), tagging.cell_shares(shares)
        self._held, self._usual, self._metric, self._positive = held, np.log(shares), metric, positive
        self._departures = np.array([log_probabilities(each) - self._usual for each in probabilities])

    def best(self) -> LogPool:
        powers = self._powers(np.arange(len(self._held.labels)))
        usual = np.diff(self._usual).repeat(self._tagged.labels.shape[1]) if self._tagged else self._usual
        return LogPool(powers, (1.0 - powers.sum()) * usual)

    def fair_held_out(self) -> HeldOut:
        """With the blend's scores, where no row's label has had a say in the powers that score it."""
        logs = np.empty(self._departures.shape[1:])
        for judged, teaching in self._held.inner_folds():
            logs[judged] = self._logs(self._powers(teaching), judged)
        if self._tagged:
            return self._tagged._replace(scores=as_scores(logs).reshape(self._tagged.labels.shape))
        return _scored(self._held, logs)

    def _logs(self, powers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._usual + np.tensordot(powers, self._departures[:, rows], 1)

    def _powers(self, rows: np.ndarray) -> np.ndarray:
        """Those of least log loss, unless one candidate alone is better by the spec's metric."""
        threads.check()
        if len(rows) * len(self._usual) > _MOST_ENTRIES:
            rows = np.random.default_rng(0).choice(rows, _MOST_ENTRIES // len(self._usual) + 1, replace=False)
        count = len(self._departures)
        powers = self._least_loss(rows, np.ones(count, bool))
        while len(members := np.sort(powers[powers > 0])) > 1 and (
            members[0] < _LEAST_WEIGHT * members.sum() or len(members) > _MOST_MEMBERS
        ):
            allowed = powers > 0
            allowed[np.where(allowed, powers, np.inf).argmin()] = False
            powers = self._least_loss(rows, allowed)
        if powers.sum() < _LEAST_POWER:
            return _LEAST_POWER * min(np.eye(count), key=lambda each: self._loss(each, rows))
        if self._metric == "log_loss":
            return powers
        return min([powers, *np.eye(count)], key=lambda each: self._loss(each, rows))

    def _loss(self, powers: np.ndarray, rows: np.ndarray) -> float:
        if not len(rows):
            return 0.0
        logs = self._logs(powers, rows)
        held = _scored(self._held.of_rows(rows), logs)
        predictions = Predictions(held, logs.argmax(axis=1), special.softmax(logs, axis=1), self._positive)
        return predictions.loss(self._metric)

    def _least_loss(self, rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        labels, weights = self._held.labels[rows], self._held.weights[rows]
        weights = weights / (weights.sum() or 1.0) * self._held.cases[rows].sum()
        departures = np.ascontiguousarray(
            self._departures[allowed][:, rows].transpose(0, 2, 1)
        )  # classes, rows
        of_truth = departures[:, labels, np.arange(len(rows))] @ weights

        def loss(powers: np.ndarray) -> tuple[float, np.ndarray]:
            logs = self._usual[:, None] + np.tensordot(powers, departures, 1)
            highest = logs.max(axis=0)
            odds = np.exp(logs - highest)
            totals = odds.sum(axis=0)
            value = weights @ (highest + np.log(totals)) - powers @ of_truth
            slope = np.tensordot(departures, odds * (weights / totals), 2) - of_truth
            own, of_sum = (powers - 1 / len(powers)) / _SPREAD, (powers.sum() - 1.0) / _SPREAD_OF_SUM
            return value + (own @ own + of_sum**2) / 2, slope + own / _SPREAD + of_sum / _SPREAD_OF_SUM

        count, powers = len(departures), np.zeros(len(allowed))
        found = optimize.minimize(
            loss, np.full(count, 1 / count), jac=True, method="L-BFGS-B", bounds=[(0, None)] * count
        )
        powers[allowed] = found.x
        return powers
