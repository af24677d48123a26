"""A search in float32 may change the route, but never the proof."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from riskmin.solvers.compute import threads
from riskmin.solvers.convex import narrow
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.primal_fitter import problems_of
from riskmin.solvers.convex.problem import Step
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import FAMILIES, resolve
from riskmin.solvers.matrix import matrix
from riskmin.solvers.training import train
from tests.support import oracle, truth
from tests.support.fitting import training_set
from tests.support.needs import needs

needs("time")

CLASSES = 18
CASE = oracle.random_case(0, rows=1500, width=40, classes=CLASSES, weighted=True, shift=1.0)
SETTINGS = resolve(ConvexSettings(lam=1e-3, solver="lbfgs"), CLASSES)


@pytest.fixture
def exact_steps(monkeypatch):
    """It makes small problems narrow, and lists the points that are brought back to float64."""
    steps, make = [], narrow.exact_step
    monkeypatch.setattr(matrix, "_WORTH_NARROWING", 0)
    monkeypatch.setattr(narrow, "exact_step", lambda *given: steps.append(make(*given)) or steps[-1])
    return steps


def test_what_float64_certifies_is_still_certified(exact_steps, monkeypatch):
    drawn = [truth.draw_narrow(seed) for seed in range(12 * len(truth.TRAPS))]
    posed = [(case, replace(own, max_epochs=300), False) for case, own, _ in drawn if own.solver == "lbfgs"]
    certified = [truth.fit_narrow(*each).converged for each in posed]
    assert len(exact_steps) > 10
    monkeypatch.setattr(narrow, "serves", lambda *_: False)
    others = [each for each, is_certified in zip(posed, certified, strict=True) if not is_certified]
    assert not any(truth.fit_narrow(*each).converged for each in others)


def test_no_trap_gives_a_false_bound_or_objective():
    outcomes = {truth.check_narrow(seed) for seed in range(3 * len(truth.TRAPS))}
    assert outcomes - {"Clarabel failed"} == {"converged", "stopped early"}


@pytest.mark.parametrize(
    "seeds",
    [(3214, 10816, 12062, 19230, 24249), (2474, 23831, 28633, 31244), (18600,), (25245, 27939)],
    ids=["terms that cancel", "an optimum near 0", "a vast step", "a Hessian that is not positive"],
)
def test_bounds_hold_at_the_limits_of_float64(seeds):
    assert not [seed for seed in seeds if truth.check_narrow(seed).isupper()]


def test_softmax_in_float32_is_right_even_far_from_the_label(exact_steps):
    (problem,), random = problems_of(training_set(*CASE), SETTINGS), np.random.default_rng(0)
    for size in (0.0, 0.1, 30.0):
        coef, intercept = size * random.normal(size=(40, CLASSES)), random.normal(size=CLASSES)
        point, scores = problem.rounded.with_gradient_at(coef, intercept), CASE.features @ coef + intercept
        factors = problem.shares[:, None] * (special.softmax(scores, axis=1) - (CASE.signs > 0))
        assert point.objective == pytest.approx(oracle.objective(CASE, SETTINGS, coef, intercept), 1e-6)
        assert point.risk_gradient == pytest.approx(CASE.features.T @ factors, abs=1e-5)
        assert point.intercept_slope == pytest.approx(factors.sum(axis=0), abs=1e-5)
        assert point.error_rate == pytest.approx(problem.shares @ (scores.argmax(axis=1) != CASE.labels))


@pytest.mark.parametrize("fields", [{}, {"epsilon": 1e-8}, {"intercept": False}, {"max_epochs": 3}])
def test_every_figure_is_of_an_exact_point(exact_steps, fields):
    settings, events = replace(SETTINGS, **fields), []
    result = train(training_set(*CASE), settings, run=Run(events.append))
    coef, intercept = result.model.coef, result.model.intercept
    mistakes = (CASE.features @ coef + intercept).argmax(axis=1) != CASE.labels
    assert 1 <= len(exact_steps) <= 3 and result.converged == ("max_epochs" not in fields)
    assert result.metrics.objective == pytest.approx(oracle.objective(CASE, settings, coef, intercept), 1e-13)
    assert result.metrics.error_rate == pytest.approx(np.average(mistakes, weights=CASE.weights))
    exact = [step.point for step in exact_steps]
    assert not any(point.problem.is_rounded for point in exact)
    assert events[0].objective == pytest.approx(
        oracle.objective(
            CASE, settings, 0 * coef, np.log(np.bincount(CASE.labels, CASE.weights)) * intercept.any()
        )
    )


def test_a_rough_fit_shows_no_gap_and_is_scored_again_for_the_last(exact_steps):
    fitters = FAMILIES["linear"].fitters(replace(SETTINGS, max_epochs=2), Run())
    fitter, events = fitters(training_set(*CASE), Run()), []
    rough = fitter.at(Run(events.append), is_rough=True)
    assert rough.problem.is_rounded and events and all(event.duality_gap is None for event in events)
    (start,) = fitter.unsolved(None, 1e-4, [rough]).points
    assert start.objective == pytest.approx(
        oracle.objective(CASE, SETTINGS, start.coef, start.intercept), 1e-13
    )


def test_a_rough_fit_shows_no_gap_if_any_of_its_problems_is_rounded(exact_steps, monkeypatch):
    settings = replace(SETTINGS, max_epochs=2, multiclass="ovr")
    data = training_set(CASE.features.astype(np.float32), CASE.labels, CASE.weights)
    fitter, events = FAMILIES["linear"].fitters(settings, Run())(data, Run()), []
    monkeypatch.setattr(narrow, "serves", lambda problem, _: problem is not fitter.problems[0])
    rough = fitter.at(Run(events.append), is_rough=True)
    assert [best.problem.is_rounded for best in rough.bests[:2]] == [False, True]
    assert events and all(event.duality_gap is None for event in events)


def searched(sizes):
    """The exact objectives, if a solver goes down the gradient by these steps and then has no epochs left."""
    (problem,) = problems_of(training_set(*CASE), SETTINGS)

    def solve(start, budget):
        for size in sizes:
            budget.take(1)
            yield Step(start.problem.at(-size * start.gradient, start.intercept), guess=1 / budget.epochs)

    start, budget = problem.origin(), Budget(Run(), 1e-4, len(sizes) - 1, 0)
    steps = narrow.searched(solve, 1e-4, start, budget)
    return start.objective, [step.point.objective for step in steps if not step.provisional]


def test_a_search_that_is_cut_short_gives_its_best_weights_and_not_only_its_last(exact_steps):
    first, objectives = searched([0.1, 1e3])
    assert min(objectives) < first < max(objectives)


def test_long_passes_bring_exact_points_sooner(exact_steps, monkeypatch):
    sizes = np.linspace(0.01, 0.1, 20)
    assert len(searched(sizes)[1]) == 1
    monkeypatch.setattr(narrow, "_MOST_WORK", 1.0)
    assert len(searched(sizes)[1]) == 3


def test_threads_change_no_bit(exact_steps, monkeypatch):
    fits = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "_count", count)
        fits.append(train(training_set(*CASE), SETTINGS))
    assert exact_steps and (fits[0].model.coef == fits[1].model.coef).all()
