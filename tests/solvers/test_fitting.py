"""Fits whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from solvers import threads
from solvers.budget import Cancelled
from solvers.recipe import Recipe, Unsupported
from tests.support.fitting import certified_fit, fit
from tests.support.oracle import Case, random_case

TIGHT = Recipe("logistic", "l2", lam=0.005, epsilon=1e-12)
KINDS = [("logistic", "l2"), ("logistic", "l1"), ("squared_hinge", "elastic_net"), ("hinge", "l2")]


def same_model(one, other):
    return np.allclose(one.coef, other.coef, atol=1e-5) and np.allclose(
        one.intercept, other.intercept, atol=1e-5
    )


@pytest.mark.parametrize(("loss", "penalty"), KINDS[:3])
def test_columns_of_very_different_scale(loss, penalty):
    case = random_case(0, rows=100, width=2)
    case = case._replace(features=case.features * [1, 1e6])
    assert certified_fit(case, Recipe(loss, penalty, lam=1e-3)).converged


def test_a_heavy_penalty_leaves_the_intercept_free():
    case = random_case(0, rows=10)._replace(labels=np.array([1] * 8 + [0] * 2))
    assert fit(case, replace(TIGHT, lam=1e6)).intercept == pytest.approx([np.log(4)], abs=1e-5)


def test_c_and_lambda_and_repeated_rows_agree():
    case = random_case(1, rows=100)
    twice = Case(*(np.concatenate([part, part]) for part in case))
    by_lambda = fit(case, TIGHT)
    assert same_model(by_lambda, fit(case, replace(TIGHT, lam=None, C=1)))
    assert same_model(by_lambda, fit(twice, TIGHT))


@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_row_weights_count_as_repeats(loss, penalty):
    case, repeats = random_case(2, rows=30), np.arange(30) % 3
    recipe = Recipe(loss, penalty, lam=0.05, epsilon=1e-11)
    repeated = Case(*(np.repeat(part, repeats, axis=0) for part in case))
    assert np.allclose(
        fit(case._replace(weights=repeats), recipe).coef, fit(repeated, recipe).coef, atol=1e-4
    )


def test_separable_classes_without_a_penalty_draw_a_warning():
    result = fit(Case(np.array([[-1.0], [1.0]]), np.array([0, 1]), np.ones(2)), Recipe(lam=0))
    assert np.isfinite(result.coef).all() and result.metrics.duality_gap is None
    assert [notice.code for notice in result.warnings] == ["separable"]


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("loss", "penalty"), KINDS)
@pytest.mark.parametrize(("rows", "width", "classes"), [(6000, 200, 2), (3000, 120, 3), (150, 9000, 3)])
def test_large_fits_converge_alike_on_any_number_of_threads(
    monkeypatch, rows, width, classes, loss, penalty, is_sparse
):
    case = random_case(3, rows, width, classes, density=0.1)
    fits = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        fits.append(fit(case, Recipe(loss, penalty, lam=1e-3), is_sparse))
    assert fits[0].converged
    assert np.array_equal(fits[0].coef, fits[1].coef)


@pytest.mark.parametrize(("loss", "penalty"), KINDS)
def test_budgets_and_cancelling_end_a_fit(loss, penalty):
    case, recipe = random_case(4, rows=200, width=30), Recipe(loss, penalty, lam=1e-5)
    for field, value in [("max_epochs", 1), ("max_seconds", 1e-9)]:
        result = certified_fit(case, replace(recipe, **{field: value}))
        assert (result.converged, result.stop_reason) == (False, field)
    with pytest.raises(Cancelled):
        fit(case, recipe, cancelled=lambda: True)


def test_a_solver_without_softmax_takes_many_classes_one_against_the_rest():
    case, recipe = random_case(5, classes=3), Recipe("logistic", "l2", lam=0.01, solver="dual_cd")
    assert np.array_equal(fit(case, recipe).coef, fit(case, replace(recipe, multiclass="ovr")).coef)
    with pytest.raises(Unsupported, match="newton"):
        fit(case, replace(recipe, multiclass="softmax"))
