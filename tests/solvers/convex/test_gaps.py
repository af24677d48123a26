"""No reported bound may exceed the true minimum."""

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskmin.solvers.convex import duality
from riskmin.solvers.convex.primal_fitter import problems_of
from riskmin.solvers.convex.problem import Step
from riskmin.solvers.convex.registry import SOLVERS, offers
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import resolve
from riskmin.solvers.training import train
from tests.support import oracle, truth
from tests.support.fitting import certified_fit, training_set
from tests.support.needs import needs

needs("time")

PRECISE = ["newton", "lbfgs", "dual_cd", "augmented_lagrangian", "interior_point", "lp"]

cases = st.builds(
    oracle.random_case,
    seed=st.integers(0, 10**6),
    rows=st.integers(6, 50),
    width=st.sampled_from([1, 3, 8, 60]),
    classes=st.integers(2, 4),
    weighted=st.booleans(),
    density=st.sampled_from([0.2, 1.0]),
    shift=st.sampled_from([0.0, 3.0]),
)


@st.composite
def fit_settings(draw, solvers=SOLVERS, **fields):
    loss, penalty, name, _ = draw(
        st.sampled_from([each for each in offers(SOLVERS) if each.certified and each.solver in solvers])
    )
    return ConvexSettings(
        solver=name,
        loss=loss,
        penalty=penalty,
        lam=draw(st.sampled_from([1e-3, 1e-2, 0.1, 10.0])),
        intercept=draw(st.booleans()),
        multiclass=draw(st.sampled_from(["softmax", "ovr"] if loss == "logistic" else ["ovr"])),
        **{name: draw(values) for name, values in fields.items()},
    )


@hypothesis.settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(cases, fit_settings(PRECISE, epsilon=st.sampled_from([1e-2, 1e-7])), st.booleans())
def test_a_fit_converges_and_every_bound_on_the_way_is_true(case, settings, is_sparse):
    assert certified_fit(case, settings, is_sparse).converged


@hypothesis.settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(cases, fit_settings(max_epochs=st.integers(1, 3), epsilon=st.just(1e-12)), st.booleans())
def test_a_fit_cut_short_has_a_true_bound(case, settings, is_sparse):
    assert certified_fit(case, settings, is_sparse).metrics.epochs <= settings.max_epochs


@hypothesis.settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(cases, fit_settings(), st.integers(0, 10**6))
def test_no_guess_gives_a_false_bound(case, settings, seed):
    """The guesses lie around Clarabel's optimum. Far from it, even a wrong formula gives a low bound."""
    random, (coef, intercept) = np.random.default_rng(seed), oracle.optimum(case, settings)
    least = oracle.objective(case, settings, coef, intercept)
    problems = problems_of(training_set(*case), resolve(settings, case.classes))
    optima = list(
        zip(problems, np.hsplit(coef, len(problems)), np.split(intercept, len(problems)), strict=True)
    )
    for size in (0.0, 1e-6, 1e-3, 0.03, 1.0, 100.0):
        from_weights = from_guess = 0.0
        for problem, own_coef, own_intercept in optima:
            moved = own_intercept + size * random.normal(size=len(own_intercept)) * settings.intercept
            point = problem.at(own_coef + size * random.normal(size=own_coef.shape), moved)
            guess = point.residuals * (1 + size * random.uniform(-1, 1, (len(case.labels), 1)))
            from_weights += duality.lower_bound(Step(point)).value
            from_guess += duality.lower_bound(Step(point, guess)).value
        assert max(from_weights, from_guess) <= least * (1 + 1e-12)
        if size == 0 and settings.loss != "hinge":  # at a kink, the weights do not tell the dual point
            assert from_weights == pytest.approx(least, rel=1e-2)


def test_a_sample_of_the_long_check_finds_no_false_bound():
    assert {truth.check(seed) for seed in range(len(truth.CERTIFIED))} == {"converged", "stopped early"}


@pytest.mark.parametrize("classes", [2, 3])
def test_a_bound_above_the_objective_is_no_proof(monkeypatch, caplog, classes):
    true_bound, events = duality.lower_bound, []
    monkeypatch.setattr(
        duality, "lower_bound", lambda step: true_bound(step)._replace(value=1.01 * true_bound(step).value)
    )
    settings = resolve(ConvexSettings(lam=0.1, multiclass="ovr", epsilon=1e-9), classes)
    result = train(training_set(*oracle.random_case(0, classes=classes)), settings, run=Run(events.append))
    assert result.metrics.duality_gap is None and events[-1].duality_gap is None and not result.proof
    assert (
        not result.converged
        and result.warnings[0].code == "false_bound"
        and "above the objective" in caplog.text
    )
