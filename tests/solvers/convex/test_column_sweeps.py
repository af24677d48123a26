"""Proximal Newton's sweeps over columns, and a matrix that is held by its columns."""

import numpy as np
import pytest
from scipy import sparse

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, lasso
from riskmin.solvers.convex.primal_fitter import problems_of
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import resolve
from riskmin.solvers.matrix.by_columns import some_columns
from riskmin.solvers.matrix.matrix import Matrix
from tests.support.fitting import training_set
from tests.support.needs import needs

needs("time")


@pytest.mark.parametrize(("classes", "intercept"), [(2, False), (2, True), (3, True)])
def test_near_twins_do_not_hold_the_sweeps_up(monkeypatch, classes, intercept):
    monkeypatch.setattr(lasso, "_LOOSE", 1e-6)
    random, lam = np.random.default_rng(0), 1e-4
    values = random.normal(size=(600, 80)) * (random.random((600, 80)) < 0.1)
    values[:, :3] = values[:, 3:6] * (1 + 0.01 * random.normal(size=(600, 3)))
    settings = resolve(ConvexSettings("logistic", "l1", lam=lam, intercept=intercept), classes)
    data = training_set(sparse.csr_array(values), random.integers(classes, size=600), np.ones(600))
    point = problems_of(data, settings)[0].origin()
    scores, columns = np.divmod(np.arange(80 * min(classes - 1, 2)), 80)

    weights, is_accurate = lasso.solve_by_columns(point, columns, scores, 150, Budget(Run(), 1e-4, 1, 0))
    slopes = point.gradient[columns, scores] + hessian.exact(point, columns, scores).matrix @ weights
    assert is_accurate and np.abs(slopes).max() < 1.01 * lam
    assert slopes[weights != 0] == pytest.approx(-lam * np.sign(weights[weights != 0]), rel=0.01)


@pytest.mark.parametrize("scores", [1, 3])
def test_some_columns_give_the_products_of_a_dense_copy(scores):
    random, chosen = np.random.default_rng(0), np.array([1, 4, 5, 8])
    values = random.normal(size=(30, 9)) * (random.random((30, 9)) < 0.3)
    some, plain = some_columns(Matrix(sparse.csr_array(values)), chosen), values[:, chosen]
    coef, factors, shares = (
        random.normal(size=(4, scores)),
        random.normal(size=(30, scores)),
        random.random(30),
    )
    assert some.times(coef) == pytest.approx(plain @ coef)
    assert some.rmatvec(factors, by_row=shares) == pytest.approx(plain.T @ (shares[:, None] * factors))
    assert some.rmatvec(factors, squared=True) == pytest.approx(plain.T**2 @ factors)
    assert some.densities == pytest.approx((plain != 0).mean(axis=0))
    assert (some.block(np.arange(30), np.arange(4), np.float64) == plain).all()
