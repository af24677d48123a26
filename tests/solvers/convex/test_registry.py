"""Every entry of /capabilities, on dense and sparse rows and on two and three classes."""

from itertools import combinations

import numpy as np
import pytest

from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from tests.support import oracle
from tests.support.fitting import certified_fit, fit
from tests.support.needs import needs


def check_certified(case, settings, is_sparse):
    result = certified_fit(case, settings, is_sparse)
    assert result.criterion == "duality_gap"
    assert result.converged


def check_stationary(case, settings, is_sparse):
    """No move of one weight gains more than a slope of the stated size could give."""
    result = fit(case, settings, is_sparse)
    assert result.metrics.duality_gap is None and result.criterion == "stationarity"
    objective = oracle.objective(case, settings, result.model.coef, result.model.intercept)
    assert result.metrics.objective == pytest.approx(objective, rel=1e-9)
    if settings.loss == "hinge":
        assert objective <= oracle.minimum(case, settings) * (1 + max(10 * settings.epsilon, 1e-7))
        return
    assert result.converged
    for place in np.ndindex(result.model.coef.shape):
        for move in (-1e-5, 1e-5):
            moved = result.model.coef.copy()
            moved[place] += move
            assert (
                oracle.objective(case, settings, moved, result.model.intercept)
                >= objective - 3e-5 * settings.epsilon - 1e-14
            )


def check_best_subset(case, settings, is_sparse):
    result = fit(case, settings, is_sparse)
    assert result.metrics.complexity == np.count_nonzero(result.model.coef.any(axis=1)) <= 2
    if case.classes == 2 or settings.loss == "logistic":
        unpenalised = ConvexSettings(settings.loss, "none", lam=0)
        subsets = map(list, combinations(range(case.features.shape[1]), 2))
        least = min(
            oracle.minimum(case._replace(features=case.features[:, two]), unpenalised) for two in subsets
        )
        assert result.metrics.risk == pytest.approx(least, rel=1e-5)


def check_separates(case, settings, is_sparse):
    """Two features put each class apart from the rest by a margin, so the perceptron must find a way."""
    features = case.features / 10
    features[:, :2] += 2 * (case.labels[:, None] == [1, 2])
    result = fit(case._replace(features=features), settings, is_sparse)
    assert (result.criterion, result.converged, result.metrics.risk) == ("mistakes", True, 0)
    assert (case.signs * (features @ result.model.coef + result.model.intercept))[case.weights > 0].min() > 0
    assert np.count_nonzero(result.model.coef.any(axis=1)) <= (settings.max_complexity or np.inf)


@pytest.mark.parametrize(("classes", "is_sparse"), [(2, False), (3, True)])
@pytest.mark.parametrize("entry", offers(SOLVERS), ids=lambda offer: "-".join(offer[:3]))
def test_every_combination(entry, classes, is_sparse):
    needs("time")
    loss, penalty, solver, _ = entry
    case = oracle.random_case(7, rows=120, width=5, classes=classes, weighted=True, density=0.6)
    case = case._replace(labels=np.where(np.arange(120) % 5 == 4, np.arange(120) % classes, case.labels))
    fields = {"solver": solver, "epsilon": 1e-2 if SOLVERS[solver].noisy else 1e-6}
    fields["max_epochs"] = 10_000
    if loss == "sigmoid" and penalty in ("none", "exp_square", "l0"):  # no minimum: the weights grow for ever
        fields["epsilon"] = 1e-2
    fields["multiclass"] = "softmax" if loss == "logistic" else "ovr"
    if penalty == "l0" and solver in ("iht", "perceptron", "pocket"):
        fields["max_complexity"] = 2
    else:
        fields["lam"] = 0 if penalty == "none" else 0.02
    check = check_certified if entry.certified else check_stationary
    check = {"iht": check_best_subset, "perceptron": check_separates, "pocket": check_separates}.get(
        solver, check
    )
    check(case, ConvexSettings(loss, penalty, **fields), is_sparse)


@pytest.mark.parametrize("seed", range(5))
def test_the_perceptron_keeps_to_its_mistake_bound(seed):
    """Each mistake adds at least the margin to the weights' length along the true direction."""
    features = np.random.default_rng(seed).normal(size=(300, 4))
    features = features[np.abs(features[:, 0]) > 0.2]
    case = oracle.Case(features, (features[:, 0] > 0).astype(int), np.ones(len(features)))
    margin, radius = np.abs(features[:, 0]).min(), np.linalg.norm(features, axis=1).max()
    result = fit(case, ConvexSettings(solver="perceptron", intercept=False, seed=seed))
    assert result.converged and result.metrics.error_rate == 0
    assert result.metrics.epochs <= (radius / margin) ** 2
    assert np.linalg.norm(result.model.coef) <= radius**2 / margin


@pytest.mark.parametrize("seed", range(5))
def test_the_pocket_is_no_worse_than_logistic_regression(seed):
    case = oracle.random_case(seed, rows=300)
    result = fit(case, ConvexSettings("zero_one"))
    assert result.metrics.error_rate <= fit(case, ConvexSettings(lam=1e-4)).metrics.error_rate
    assert "heuristic" in [notice.code for notice in result.warnings]
