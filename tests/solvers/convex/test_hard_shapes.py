"""Paths without proofs, and data on which a solver could crawl."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from riskmin.solvers.convex import path
from riskmin.solvers.convex.methods.tools import preconditioners
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.linear.model import LinearFitter
from riskmin.solvers.families.registry import resolve
from tests.support.fitting import certified_fit, fit, training_set
from tests.support.needs import needs
from tests.support.oracle import Case, objective, random_case


def posts(rows, classes):
    """Wide rows of unit length. The last ten all but repeat the first ten, under other labels."""
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    counts = 1.0 * (random.random((rows, 3000)) < 0.01 + 0.03 * (np.arange(3000) % 30 == labels[:, None]))
    counts[-10:], labels[-10:] = counts[:10] + 0.1 * counts[-10:], (labels[:10] + 1) % classes
    return Case(counts / np.linalg.norm(counts, axis=1, keepdims=True), labels, np.ones(rows))


def wide_and_correlated():
    """Too wide for any preconditioner but the diagonal."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(200, 10))
    features = factors @ random.normal(size=(10, 1500)) + random.normal(size=(200, 1500))
    return Case(features, 1 * (factors[:, 0] + random.normal(size=200) > 0), np.ones(200))


@pytest.mark.parametrize(
    ("case", "fields", "solver"),
    [
        (wide_and_correlated(), {}, "lbfgs"),
        (random_case(1, rows=300, width=12, weighted=True, shift=50.0), {}, "small_newton"),
        (random_case(1, rows=300, width=12, weighted=True, shift=50.0), {"solver": "lbfgs"}, "lbfgs"),
        (random_case(2, rows=300, width=12, classes=4), {}, "small_newton"),
        (random_case(2, rows=300, width=12, classes=4), {"solver": "lbfgs"}, "lbfgs"),
        (random_case(6, rows=12_000, width=10, classes=5), {}, "small_newton"),  # from a sample of rows
        (random_case(3, rows=600, width=40, classes=20), {}, "lbfgs"),
        (random_case(4, rows=300, width=12), {"loss": "squared_hinge"}, "lbfgs"),
        (random_case(5, rows=300, width=30, classes=3), {"penalty": "l1"}, "newton"),
        (posts(200, 2), {}, "dual_cd"),
        (posts(200, 4), {}, "dual_cd"),
    ],
)
def test_a_path_without_proofs_stays_near_the_proved_optima(case, fields, solver):
    needs("time")
    features = sparse.csr_array(case.features) if solver == "dual_cd" else case.features
    settings = resolve(ConvexSettings(**fields), int(case.labels.max()) + 1)
    fitter = LinearFitter(training_set(features, case.labels, case.weights), settings, Run())
    grid = fitter.grid()
    lambdas = np.geomspace(grid.largest, grid.light / 100, 20).tolist()
    for solution, _ in list(path.follow(fitter, lambdas, Run(stage="path"), 1e-3))[1::3]:
        proved = fitter.at(Run(), solution.lam, 1e-5)
        assert solution.solver == solver and solution.stop_reason == proved.stop_reason == "epsilon"
        assert solution.objective == pytest.approx(proved.objective, rel=3e-3)


@pytest.mark.parametrize(("classes", "shift"), [(2, 0.0), (2, 1000.0), (4, 0.0), (4, 1000.0)])
def test_a_small_path_reports_the_figures_of_the_exact_rows(classes, shift):
    case = random_case(7, rows=200, width=6, classes=classes, shift=shift)
    fitter = LinearFitter(training_set(*case[:3]), resolve(ConvexSettings(), classes), Run())
    for solution, _ in path.follow(fitter, [1e3, 1.0, 1e-2, 1e-4], Run(stage="path"), 1e-3):
        scores = case.features @ solution.coef + solution.intercept
        scores = scores if classes > 2 else np.c_[np.zeros(200), scores]
        losses = np.logaddexp.reduce(scores, axis=1) - scores[np.arange(200), case.labels]
        assert solution.solver == "small_newton"
        assert solution.risk == pytest.approx(losses.mean(), rel=1e-5)
        assert solution.error_rate == pytest.approx(np.mean(scores.argmax(axis=1) != case.labels), abs=1e-6)
        assert not fitter.at(Run(), solution.lam, earlier=[solution]).points[0].problem.is_rounded


def test_softmax_converges_on_near_duplicates():
    case, settings = posts(600, 5), ConvexSettings(lam=1e-7, max_epochs=1000)
    result, by_newton = (
        fit(case, each, True) for each in (settings, ConvexSettings(lam=1e-7, solver="newton"))
    )
    assert result.solver == "dual_cd" and result.converged
    assert result.metrics.objective == pytest.approx(by_newton.metrics.objective, rel=1e-4)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_hinge_converges_on_heavy_tailed_counts(monkeypatch, intercept):
    for name in ("exact_is_cheap", "sampled_is_cheap"):  # as for ten times the columns
        monkeypatch.setattr(preconditioners, name, lambda *_: False)
    random = np.random.default_rng(0)
    counts = np.ceil(random.lognormal(1, 3, (400, 100))) * (random.random((400, 100)) < 0.1)
    case = Case(counts, 1 * (np.log1p(counts) @ random.normal(size=100) > 0), np.ones(400))
    settings = replace(ConvexSettings("hinge", "l2", lam=1 / 800), intercept=intercept, multiclass="ovr")
    result = certified_fit(case, settings, is_sparse=True)
    assert result.solver == "primal_dual" and result.converged


@pytest.mark.parametrize("classes", [50, 131])
def test_dual_descent_alone_settles_the_intercepts_of_many_classes(classes):
    """With no memory to spare, it cannot hand over to Newton's method."""
    case, settings = posts(600, classes), ConvexSettings(lam=1e-4, max_epochs=30)
    result = fit(case, settings, is_sparse=True, memory=0)
    assert result.solver == "dual_cd" and result.converged
    expected = objective(case, result.settings, *result.model.coefficients())
    assert result.metrics.objective == pytest.approx(expected)


@pytest.mark.parametrize("intercept", [False, True])
def test_flat_columns_outside_the_block_cost_little(intercept):
    """At worst they are copies of a column that is inside it."""
    random, lam = np.random.default_rng(0), 1e-3
    strong = random.normal(size=(20_000, 10)) @ random.normal(size=(10, 10)) + 1.0
    features = np.hstack([strong, strong[:, :1] * np.geomspace(1e-4, 0.1, 60)])
    case = Case(features, random.integers(2, size=len(features)), np.ones(len(features)))
    settings = resolve(ConvexSettings("logistic", "l2", lam=lam, intercept=intercept), 2)
    point = LinearFitter(training_set(*case[:3]), settings, Run()).problems[0].zero()
    preconditioner = preconditioners.cheap(point, random, lam)
    assert preconditioner.least_l2 == lam
    centred, solve = features - intercept * features.mean(axis=0), preconditioner.inverse(lam)
    hessian = centred.T @ centred / (4 * len(features)) + 2 * lam * np.eye(70)
    values = np.linalg.eigvals(np.hstack([solve(column[:, None]) for column in hessian])).real
    assert values.min() > 1 / 20 and values.max() < 20
