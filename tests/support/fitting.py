"""Training without a server."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.run import Run
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.training import train
from tests.support import oracle


class EverySave(list):
    """Each checkpoint that a job could leave behind."""

    def is_due(self):
        return True

    def save(self, entries):
        self.append(entries)


def training_set(features, labels, weights=None, **matrix_options):
    weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    return TrainingSet(Matrix(features, **matrix_options), labels, weights)


def peak_bytes(data, settings):
    train(data, settings)  # compiling takes memory too
    tracemalloc.start()
    train(data, settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fit(case, settings, is_sparse=False, **run):
    features = sparse.csr_array(case.features) if is_sparse else np.array(case.features)
    result = train(training_set(features, case.labels, case.weights), settings, run=Run(**run))
    assert "false_bound" not in [warning.code for warning in result.warnings]
    return result


def certified_fit(case, settings, is_sparse=False):
    """A fit whose every reported bound has been held against Clarabel's minimum."""
    events = []
    result = fit(case, settings, is_sparse, on_progress=events.append)
    least, metrics = oracle.minimum(case, settings), result.metrics
    for event in [*(event for event in events if event.stage == "fit"), metrics]:
        assert event.objective - event.duality_gap <= least * (1 + 1e-12)
    assert metrics.objective == pytest.approx(
        oracle.objective(case, settings, result.model.coef, result.model.intercept), 1e-11
    )
    assert result.converged == (metrics.epsilon_reached <= settings.epsilon)
    return result
