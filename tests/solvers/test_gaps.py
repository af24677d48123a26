"""No reported bound may exceed the true minimum."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from solvers.convex import duality, formulation
from solvers.convex.problem import Step
from solvers.convex.registry import COMBINATIONS, SOLVERS, resolve
from solvers.core.settings import Recipe
from solvers.matrix.matrix import Matrix
from tests.support import oracle
from tests.support.fitting import certified_fit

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
def recipes(draw, solvers=SOLVERS, **fields):
    loss, penalty, name = draw(
        st.sampled_from([each for each in COMBINATIONS if each.certified and each.solver in solvers])
    )
    return Recipe(
        solver=name,
        loss=loss,
        penalty=penalty,
        lam=draw(st.sampled_from([1e-3, 1e-2, 0.1, 10.0])),
        intercept=draw(st.booleans()),
        multiclass=draw(st.sampled_from(["auto", "ovr"] if SOLVERS[name].softmax else ["ovr"])),
        **{name: draw(values) for name, values in fields.items()},
    )


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(cases, recipes(PRECISE, epsilon=st.sampled_from([1e-2, 1e-7])), st.booleans())
def test_a_fit_converges_and_every_bound_on_the_way_is_true(case, recipe, is_sparse):
    assert certified_fit(case, recipe, is_sparse).converged


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(cases, recipes(max_epochs=st.integers(1, 3), epsilon=st.just(1e-12)), st.booleans())
def test_a_fit_cut_short_has_a_true_bound(case, recipe, is_sparse):
    assert certified_fit(case, recipe, is_sparse).metrics.epochs <= recipe.max_epochs


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(cases, recipes(), st.integers(0, 10**6), st.sampled_from([0.01, 1.0, 100.0]))
def test_no_guess_gives_a_false_bound(case, recipe, seed, size):
    random = np.random.default_rng(seed)
    resolved = resolve(recipe, case.classes)
    from_weights = from_guess = 0.0
    for problem in formulation.problems(Matrix(case.features), case.labels, case.weights, resolved):
        origin = problem.origin()
        point = problem.at(size * random.normal(size=origin.coef.shape), origin.intercept)
        guess = point.residuals * random.uniform(0, 1 + size, (len(case.labels), 1))
        from_weights += duality.lower_bound(Step(point)).value
        from_guess += duality.lower_bound(Step(point, guess)).value
    assert max(from_weights, from_guess) <= oracle.minimum(case, recipe) * (1 + 1e-12)
