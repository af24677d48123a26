"""Training without a server."""

import numpy as np
import pytest
from scipy import sparse

from solvers.matrix.matrix import Matrix
from solvers.training import train
from tests.support import oracle


def fit(case, recipe, is_sparse=False, **hooks):
    features = sparse.csr_array(case.features) if is_sparse else np.array(case.features)
    return train(Matrix(features), case.labels, case.weights, recipe, **hooks)


def certified_fit(case, recipe, is_sparse=False):
    """A fit whose every reported bound has been held against Clarabel's minimum."""
    events = []
    result = fit(case, recipe, is_sparse, report=events.append)
    least, metrics = oracle.minimum(case, recipe), result.metrics
    for event in [*(event for event in events if event.stage == "fit"), metrics]:
        assert event.objective - event.duality_gap <= least * (1 + 1e-12)
    assert metrics.objective == pytest.approx(
        oracle.objective(case, recipe, result.scorer.coef, result.scorer.intercept), 1e-11
    )
    assert result.converged == (metrics.epsilon_reached <= recipe.epsilon)
    return result
