"""A path's figures, beside scikit-learn's fits at the same lambdas."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.folds import Fold, HeldRows, Validation
from riskmin.solvers.training import train
from tests.support.fitting import training_set
from tests.support.oracle import random_case


def with_folds(features, labels, weights, folds, **settings):
    """Each fold holds out a third of the rows."""

    def fold(number):
        is_held = np.arange(len(labels)) % 3 == number
        rows = np.flatnonzero(is_held)
        held = HeldRows(features, rows, labels[rows], weights[rows], np.ones(len(rows)))
        return Fold(training_set(features, labels, weights * ~is_held), held)

    validation = Validation([lambda number=number: fold(number) for number in range(folds)])
    return train(training_set(features, labels, weights), ConvexSettings(**settings), validation)


@pytest.mark.parametrize(
    ("classes", "layout", "intercept", "shift"),
    [
        (2, np.array, True, 1e5),
        (2, sparse.csr_array, False, 0),
        (4, np.array, True, 3),
        (3, np.array, False, 1),
    ],
)
def test_a_holdout_judges_fits_to_the_other_rows_and_the_model_is_of_all(classes, layout, intercept, shift):
    case = random_case(1, rows=450, width=5, classes=classes, weighted=True)
    features, labels, weights = case.features + shift, case.labels, case.weights
    fit = with_folds(layout(features), labels, weights, 1, intercept=intercept)
    is_held, centred = np.arange(450) % 3 == 0, case.features if intercept else features

    def risks(lam, own):
        strength = 1 / (2 * lam * own.sum())
        peer = LogisticRegression(C=strength, fit_intercept=intercept, solver="newton-cholesky", tol=1e-9)
        answers = peer.fit(centred, labels, own).predict_proba(centred)
        return [log_loss(labels, answers, sample_weight=each) for each in (own, weights * is_held)]

    assert fit.converged and len(fit.path) > 4
    for point in fit.path:
        training, held = risks(point.lam, weights * ~is_held)
        assert point.validation_risk == pytest.approx(held, rel=0.01)
        if point.lam == fit.lam:
            training, _ = risks(point.lam, weights)
        assert point.risk == pytest.approx(training, rel=0.01)


@pytest.mark.parametrize("apart", [0.03, 0.01])
def test_a_path_goes_on_to_the_difference_between_like_columns(apart):
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 12))
    labels = (features[:, 0] + 0.3 * random.normal(size=600) > 0).astype(np.int32)
    features[:, 0] = features[:, 1] + apart * features[:, 0]
    assert with_folds(features, labels, np.ones(600), 3).metrics.error_rate < 0.15
