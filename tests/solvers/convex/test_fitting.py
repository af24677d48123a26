"""Fits whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.registry import SOLVERS
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Cancelled
from tests.support.fitting import certified_fit, fit
from tests.support.needs import needs
from tests.support.oracle import Case, random_case

TIGHT = ConvexSettings("logistic", "l2", lam=0.005, epsilon=1e-12)
KINDS = [("logistic", "l2"), ("logistic", "l1"), ("squared_hinge", "elastic_net"), ("hinge", "l2")]


def plain(solver, lam):
    """The solver's own loss and penalty."""
    loss, penalty = SOLVERS[solver].losses[0], SOLVERS[solver].penalties[0]
    return ConvexSettings(loss, penalty, lam=None if penalty == "none" else lam, solver=solver)


def same_model(one, other):
    return np.allclose(one.model.coef, other.model.coef, atol=1e-5) and np.allclose(
        one.model.intercept, other.model.intercept, atol=1e-5
    )


@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic_net"])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "hinge"])
def test_columns_of_very_different_scale(loss, penalty):
    case = random_case(0, rows=100, width=2)
    case = case._replace(features=case.features * [1, 1e6])
    assert certified_fit(case, ConvexSettings(loss, penalty, lam=1e-3)).converged


def test_a_heavy_penalty_leaves_the_intercept_free():
    case = random_case(0, rows=10)._replace(labels=np.array([1] * 8 + [0] * 2))
    assert fit(case, replace(TIGHT, lam=1e6)).model.intercept == pytest.approx([np.log(4)], abs=1e-5)


def test_c_and_lambda_and_repeated_rows_agree():
    case = random_case(1, rows=100)
    twice = Case(*(np.concatenate([part, part]) for part in case))
    by_lambda = fit(case, TIGHT)
    assert same_model(by_lambda, fit(case, replace(TIGHT, lam=None, C=1)))
    assert same_model(by_lambda, fit(twice, TIGHT))


@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_row_weights_count_as_repeats(loss, penalty):
    case, repeats = random_case(2, rows=30), np.arange(30) % 3
    settings = ConvexSettings(loss, penalty, lam=0.05, epsilon=1e-11)
    repeated = Case(*(np.repeat(part, repeats, axis=0) for part in case))
    assert np.allclose(
        fit(case._replace(weights=repeats), settings).model.coef,
        fit(repeated, settings).model.coef,
        atol=1e-4,
    )


@pytest.mark.parametrize("fields", [{"lam": 0}, {"penalty": "none"}], ids=str)
def test_separable_classes_without_a_penalty_do_not_converge(fields):
    result = fit(Case(np.array([[-1.0], [1.0]]), np.array([0, 1]), np.ones(2)), ConvexSettings(**fields))
    assert np.isfinite(result.model.coef).all() and result.metrics.duality_gap is None
    assert not result.converged and result.separating.tolist() == [0]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("loss", "penalty"), KINDS)
@pytest.mark.parametrize(("rows", "width", "classes"), [(6000, 200, 2), (3000, 120, 3), (150, 9000, 3)])
def test_large_fits_converge_alike_on_any_number_of_threads(
    monkeypatch, rows, width, classes, loss, penalty, is_sparse
):
    needs("time")
    case = random_case(3, rows, width, classes, density=0.1)
    fits = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        fits.append(fit(case, ConvexSettings(loss, penalty, lam=1e-3), is_sparse))
    assert fits[0].converged
    assert np.array_equal(fits[0].model.coef, fits[1].model.coef)


@pytest.mark.parametrize("solver", SOLVERS)
def test_budgets_and_cancelling_end_a_fit(solver):
    needs("time")
    case, settings = random_case(4, rows=200, width=10), plain(solver, 1e-5)
    for field, value in [("max_epochs", 1), ("max_seconds", 1e-9)]:
        run = fit if solver in ("iht", "perceptron", "pocket") else certified_fit
        result = run(case, replace(settings, **{field: value}))
        assert (result.converged, result.stop_reason) == (False, field)
    with pytest.raises(Cancelled):
        fit(case, settings, cancelled=lambda: True)


def test_dual_cd_takes_many_classes_one_against_the_rest_unless_asked_for_softmax():
    case, settings = random_case(5, classes=3), ConvexSettings("logistic", "l2", lam=0.01, solver="dual_cd")
    assert np.array_equal(
        fit(case, settings).model.coef, fit(case, replace(settings, multiclass="ovr")).model.coef
    )
    softmax, by_newton = (
        fit(case, replace(settings, multiclass="softmax", solver=each)) for each in ("dual_cd", "newton")
    )
    assert softmax.metrics.objective == pytest.approx(by_newton.metrics.objective, rel=1e-4)


def test_saga_never_stops_at_zero():
    case = Case(np.array([[-1.0], [0.0], [0.0], [1.0]]), np.array([0, 0, 1, 1]), np.ones(4))
    for seed in range(50):
        result = fit(case, ConvexSettings("logistic", "l1", lam=0.1, solver="saga", epsilon=1e-10, seed=seed))
        assert result.model.coef.item() == pytest.approx(np.log(4), abs=1e-4)


@pytest.mark.parametrize("solver", ["saga", "sag", "svrg"])
def test_one_heavy_row_gives_newtons_model(solver):
    case = random_case(6, rows=100)
    case.weights[17] = 1000
    assert same_model(fit(case, replace(TIGHT, solver=solver)), fit(case, TIGHT))


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name not in ("perceptron", "pocket")])
def test_dense_and_sparse_storage_give_one_objective_and_a_seed_one_model(solver):
    needs("time")
    case, settings = random_case(7, rows=150, width=40, density=0.05), plain(solver, 0.01)
    dense, stored_sparse, again = (
        fit(case, replace(settings, epsilon=1e-3), is_sparse) for is_sparse in (False, True, True)
    )
    assert dense.metrics.objective == pytest.approx(stored_sparse.metrics.objective, rel=1e-3)
    assert np.array_equal(stored_sparse.model.coef, again.model.coef)


def test_the_order_of_the_rows_does_not_matter():
    case = random_case(8)
    assert same_model(fit(case, TIGHT), fit(Case(*(part[::-1] for part in case)), TIGHT))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("solver", ["auto", "sgd", "dual_cd"])
def test_statistical_stopping_ends_sooner_and_within_the_noise(solver, classes):
    case, settings = (
        random_case(9, rows=500, classes=classes),
        ConvexSettings("hinge", "l2", lam=0.01, solver=solver),
    )
    result = fit(case, replace(settings, epsilon="statistical"))
    row_losses = np.maximum(
        1 - case.signs * (case.features @ result.model.coef + result.model.intercept), 0
    ).sum(axis=1)
    assert result.metrics.statistical_error == pytest.approx(row_losses.std() / np.sqrt(500))
    assert result.converged and result.metrics.duality_gap <= result.metrics.statistical_error
    assert result.metrics.epochs < fit(case, settings).metrics.epochs


@pytest.mark.parametrize("solver", [name for name, solver in SOLVERS.items() if "step" in solver.options])
def test_far_too_long_a_step_still_leaves_a_finite_model(solver):
    settings = replace(plain(solver, 1e-3), solver_options={"step": 1e12}, max_epochs=20)
    result = fit(random_case(10), settings)
    assert np.isfinite([*result.model.coef.ravel(), result.metrics.objective]).all()


@pytest.mark.parametrize("lam", [3.0, 30.0, 3000.0])
@pytest.mark.parametrize("seed", range(4))
def test_the_dual_balances_nearly_equal_classes_under_a_heavy_penalty(seed, lam):
    case = random_case(seed, rows=3000, width=20, shift=1.0)
    case = case._replace(labels=(np.argsort(np.argsort(case.features[:, 0])) > 1490 + 3 * seed).astype(int))
    assert fit(case, ConvexSettings("hinge", lam=lam, solver="dual_cd")).converged
