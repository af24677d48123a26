"""Dividing any model's score among the input columns, by walks from the average row to the row in question.

A walk gives the row's own values to one column after another, and credits each with the change in the score.
The mean over all orders is the Shapley value, which a few orders estimate (Strumbelj and Kononenko, 2014).
"""

from dataclasses import dataclass

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Attributes, Columns, Explainer, Model
from riskmin.solvers.matrix.arrays import Arrays, Features, dense
from riskmin.solvers.matrix.matrix import Matrix

_MOST_ENTRIES = 2**24  # of one walk's rows
_MOST_STEPS, _MOST_ORDERS = 1000, 8  # each order is also walked backwards
_WIDE = 2**16  # features. Beyond it, the means are a large part of what is stored


def attributor(model: Model) -> Attributes:
    return model.having(Attributes) or _Walker(model)


def mean_row(rows: Matrix, weights: np.ndarray) -> Arrays:
    def mean() -> Arrays:
        means = rows.rmatvec((weights / weights.sum())[:, None])[:, 0]
        return {"means": means.astype(np.float32) if rows.width > _WIDE else means}

    return mean() if np.ptp(weights) else rows.derived("means", mean)


@dataclass(frozen=True)
class _Walker:
    model: Model

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        return mean_row(rows, weights)

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        means, random = average["means"].astype(np.float64), np.random.default_rng(0)
        if (columns.size + 1) * len(means) > _MOST_ENTRIES:
            raise Unsupported(
                f"With {columns.size} columns and {len(means)} features, it would take too long to estimate "
                "their contributions."
            )
        count = min(max(_MOST_STEPS // (2 * columns.size), 1), _MOST_ORDERS)
        orders = [random.permutation(columns.size) for _ in range(count)]
        orders += [columns.size - 1 - turns for turns in orders]
        steps = np.arange(columns.size + 1)[:, None]

        def walk(row: np.ndarray, direction: np.ndarray, turns: np.ndarray) -> np.ndarray:
            """`turns` has each column's place in the order."""
            threads.check()
            on_the_way = np.where(turns[columns.of_features] < steps, row, means)
            return np.diff(self.model.scores(on_the_way) @ direction)[turns]

        def contributions(features: Features, directions: np.ndarray) -> np.ndarray:
            rows = (dense(features[at : at + 1], np.float64)[0] for at in range(len(directions)))
            pairs = zip(rows, directions, strict=True)
            return np.array([np.mean([walk(*pair, turns) for turns in orders], axis=0) for pair in pairs])

        return Explainer(self.model.scores(means[None])[0], contributions)
