"""Weights that may not be negative, beside scipy's minimum under the same bounds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special

from riskmin.solvers.convex import duality, path
from riskmin.solvers.convex.problem import Step
from riskmin.solvers.convex.registry import Solver
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.linear.model import LinearFitter
from riskmin.solvers.families.registry import resolve
from riskmin.solvers.objective.penalties import BoundedRidge
from tests.support import oracle
from tests.support.fitting import training_set

SETTINGS = resolve(ConvexSettings(lam=1.0, epsilon=1e-10), 2)
BOUNDS = {"some": np.arange(30) % 3 > 0, "all": np.ones(30, bool), "one": np.arange(30) == 8}


def ramps():
    """They are strongly correlated, and the odds fall over a part of their range."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 30, 200)
    labels = 1 * (x / 8 - 2 + 2 * np.sin(x / 3) + random.logistic(size=200) > 0)
    return oracle.Case(np.clip(x[:, None] - np.arange(30), 0, 1), labels, random.uniform(0.5, 2, 200))


def fitter_for(case, bounded):
    fitter = LinearFitter(training_set(*case), SETTINGS, Run())
    fitter.problems = [replace(each, penalty=BoundedRidge(1.0, bounded)) for each in fitter.problems]
    fitter.solvers = {"own": Solver("projected_bfgs:projected_bfgs", ("logistic",), ("l2",))}
    fitter.choose_solver = lambda *_: ("own", "")
    return fitter


def minimum(case, bounded, lam):
    design, shares = np.c_[case.features, np.ones(200)], case.weights / case.weights.sum()

    def with_gradient(weights):
        slope = design.T @ (shares * (special.expit(design @ weights) - case.labels))
        value = oracle.objective(case, replace(SETTINGS, lam=lam), weights[:-1, None], weights[-1])
        return value, slope + 2 * lam * np.r_[weights[:-1], 0]

    bounds = optimize.Bounds(np.where([*bounded, False], 0, -np.inf))
    return optimize.minimize(with_gradient, np.zeros(31), jac=True, bounds=bounds, tol=1e-14).fun


@pytest.mark.parametrize("bounded", BOUNDS.values(), ids=BOUNDS)
@pytest.mark.parametrize("lam", [0.1, 1e-5])
def test_it_reaches_and_proves_the_minimum_in_a_few_steps(bounded, lam):
    case = ramps()
    solution, least = fitter_for(case, bounded).at(Run(), lam), minimum(case, bounded, lam)
    assert solution.stop_reason == "epsilon" and solution.iterations < 30
    assert solution.coef[bounded].min() == 0
    assert solution.objective == pytest.approx(least, rel=1e-8)
    assert solution.objective - solution.gap <= least * (1 + 1e-12)


def test_no_weights_give_a_false_bound_even_if_they_break_the_bounds():
    case, bounded, random = ramps(), BOUNDS["some"], np.random.default_rng(1)
    (best,), least = fitter_for(case, bounded).at(Run(), 1e-3).points, minimum(case, bounded, 1e-3)
    for size in np.geomspace(1e-6, 1, 30):
        point = best.problem.at(best.coef + size * random.normal(size=(30, 1)), best.intercept)
        assert duality.lower_bound(Step(point)).value <= least * (1 + 1e-12) <= point.objective


def test_every_start_along_a_path_is_feasible():
    case, bounded, lambdas = ramps(), BOUNDS["all"], np.geomspace(1, 1e-6, 14).tolist()
    fitter = fitter_for(case, bounded)
    solutions = [solution for solution, _ in path.follow(fitter, lambdas, Run(), 1e-4)]
    for at in range(2, len(lambdas)):
        assert fitter.unsolved(lambdas[at], 1e-4, solutions[at - 2 : at]).coef.min() >= 0
    assert solutions[-1].objective == pytest.approx(minimum(case, bounded, lambdas[-1]), rel=1e-4)
