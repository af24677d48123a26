"""A whole family in one file: each row goes to the class whose mean is nearest."""

from dataclasses import dataclass

import numpy as np

from riskmin.solvers.core.family import Family
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.results import Fit, Metrics
from riskmin.solvers.matrix.arrays import dense


@dataclass(frozen=True)
class NearestMeanOptions:
    """For `model: "nearest_mean"`."""

    passes: Count = option("How often to work out the means. Once is enough.", 1)


@dataclass(frozen=True, eq=False)
class Means(Model):
    means: np.ndarray  # classes x features

    @property
    def classes(self):
        return len(self.means)

    @property
    def nonzeros(self):
        return self.means.size

    def scores(self, features):
        nearness = dense(features, np.float64) @ self.means.T - (self.means**2).sum(axis=1) / 2
        return np.diff(nearness) if self.classes == 2 else nearness

    def to_arrays(self):
        return {"means": self.means}

    @classmethod
    def from_arrays(cls, arrays, settings, classes):
        return cls(arrays["means"])


class NearestMean(Family):
    name = "nearest_mean"
    Options = NearestMeanOptions

    def model_class(self):
        return Means

    def fit(self, data, settings, run):
        values, members = (
            dense(data.features.values, np.float64),
            np.eye(data.classes)[data.labels].T * data.weights,
        )
        for done in range(1, settings.options.passes + 1):
            model = Means(members @ values / members.sum(axis=1, keepdims=True))
            wrong = model.error_rate(model.scores(values), data.labels, data.weights)
            if done == 1 or run.is_due(done):
                last = run.report(done, done, risk=wrong, error_rate=wrong, complexity=0.0, objective=wrong)
            if not run.in_time():
                break
        stop_reason = "epsilon" if done == settings.options.passes else "max_seconds"
        metrics = Metrics.of(last, np.sqrt(wrong * (1 - wrong) / len(values)), model.nonzeros)
        return Fit(model, settings, None, "mean", "It has a closed form.", stop_reason, "none", metrics)
