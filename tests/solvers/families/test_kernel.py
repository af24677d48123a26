"""Kernel machines against Clarabel, LIBSVM and the linear models."""

from dataclasses import replace
from itertools import combinations

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.settings import ImageOptions
from riskmin.solvers.families.kernel import nystrom
from riskmin.solvers.families.kernel.options import KernelOptions
from riskmin.solvers.matrix import images
from riskmin.solvers.matrix.products import times
from tests.support import oracle
from tests.support.fitting import fit
from tests.support.needs import needs
from tests.support.oracle import Case, random_case

KERNELS = [KernelOptions("rbf", 0.3), KernelOptions("polynomial", 0.2, 3, 1.0), KernelOptions("linear")]
SVM = ConvexSettings(family="kernel", options=KERNELS[0], C=3.0, epsilon=1e-9)


def parameters(kernel):
    given = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    return {name: value for name, value in given.items() if value is not None}


def gram(kernel, features):
    return pairwise_kernels(features, metric=kernel.type, **parameters(kernel))


def libsvm(kernel, **options):
    name = kernel.type.replace("polynomial", "poly")
    return SVC(kernel=name, tol=1e-8, decision_function_shape="ovo", **parameters(kernel), **options)


def minimum(case, settings):
    """By Clarabel, as a linear SVM on a square root of the kernel."""
    values, vectors = np.linalg.eigh(gram(settings.options, case.features))
    rooted = case._replace(features=vectors * np.sqrt(np.maximum(values, 0)))
    return oracle.minimum(rooted, replace(settings, loss="hinge", penalty="l2"))


@hypothesis.settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    case=st.builds(
        random_case,
        st.integers(0, 10**6),
        st.integers(4, 40),
        classes=st.integers(2, 3),
        weighted=st.booleans(),
    ),
    kernel=st.sampled_from(KERNELS),
    lam=st.sampled_from([1e-4, 1e-2, 10.0]),
    intercept=st.booleans(),
    max_epochs=st.sampled_from([1, None]),
)
def test_every_bound_holds_against_clarabel(case, kernel, lam, intercept, max_epochs):
    needs("time")
    fields = {"lam": lam, "intercept": intercept, "max_epochs": max_epochs, "epsilon": 1e-6}
    settings, events = ConvexSettings(family="kernel", options=kernel, multiclass="ovr", **fields), []
    result, least = fit(case, settings, on_progress=events.append), minimum(case, settings)
    for event in events:
        assert event.stage != "fit" or event.objective - event.duality_gap <= least * (1 + 1e-9)
    hinges = np.maximum(1 - case.signs * result.model.scores(case.features), 0).sum(axis=1)
    assert result.metrics.risk == pytest.approx(np.average(hinges, weights=case.weights), abs=1e-10)
    assert max_epochs or (result.converged and result.metrics.objective == pytest.approx(least, rel=1e-5))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.type)
@pytest.mark.parametrize(("width", "density"), [(6, 1.0), (100, 0.1), (4000, 0.003)])
@pytest.mark.parametrize("classes", [2, 4])
def test_scores_match_libsvm(kernel, width, density, classes):
    needs("time")
    case = random_case(1, rows=120, width=width, classes=classes, density=density)
    result = fit(case, replace(SVM, options=kernel), is_sparse=density < 1)
    peer = libsvm(kernel, C=3.0).fit(case.features, case.labels)
    # With more than two classes, LIBSVM's scores speak for the first of a pair.
    expected = peer.decision_function(case.features).reshape(120, -1) * (1 if classes == 2 else -1)
    scores = result.model.scores(case.features)
    assert result.converged and scores == pytest.approx(expected, abs=2e-3)
    assert np.array_equal(result.model.decide(scores), peer.predict(case.features))
    assert result.metrics.error_rate == pytest.approx(1 - peer.score(case.features, case.labels))
    assert result.metrics.nonzeros == len(peer.support_)
    assert result.metrics.objective == pytest.approx(
        result.metrics.risk + result.lam * result.metrics.complexity
    )


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_the_linear_kernel_is_the_linear_model(multiclass):
    case = random_case(2, rows=90, classes=3, weighted=True)
    dual = fit(case, replace(SVM, options=KERNELS[2], multiclass=multiclass))
    primal = fit(case, ConvexSettings("hinge", C=3.0, multiclass=multiclass, epsilon=1e-9))
    assert dual.metrics.objective == pytest.approx(primal.metrics.objective, rel=1e-8)
    assert dual.model.scores(case.features) == pytest.approx(primal.model.scores(case.features), abs=1e-3)


@pytest.mark.parametrize(("width", "density"), [(8, 1.0), (80, 0.2)])
def test_a_small_float32_cache_changes_neither_the_proof_nor_the_model(width, density, monkeypatch):
    needs("time")
    case = random_case(3, rows=2600, width=width, density=density)
    settings = replace(SVM, options=KernelOptions(gamma=0.05), epsilon=1e-5)
    result = fit(case, settings, memory=1)
    kernel, coef, dual = gram(settings.options, case.features), result.proof["coef"], result.proof["dual"]
    hinges = np.maximum(1 - case.signs[:, 0] * (kernel @ coef + result.model.expansion.intercept), 0)
    objective = hinges.mean() + result.lam * coef @ kernel @ coef
    bound = np.abs(dual).mean() - dual @ kernel @ dual / (4 * result.lam * len(dual) ** 2)
    assert result.converged and result.metrics.objective == pytest.approx(objective, rel=1e-11)
    assert result.metrics.objective - result.metrics.duality_gap <= bound
    monkeypatch.setattr(threads, "_count", 1)
    assert np.array_equal(fit(case, settings, memory=1).model.expansion.coef, result.model.expansion.coef)


def test_rows_far_from_the_origin_give_the_same_gaussian_model():
    case, settings = random_case(4), replace(SVM, options=KernelOptions())
    near, far = fit(case, settings), fit(case._replace(features=case.features + 1e7), settings)
    assert far.converged and far.metrics.objective == pytest.approx(near.metrics.objective, rel=1e-6)
    assert far.settings.options.gamma == pytest.approx(1 / case.features.var(axis=0).sum(), rel=1e-6)


def test_constraints_give_the_penalised_model():
    case = random_case(5)
    penalised = fit(case, SVM).metrics
    for limit in ({"max_complexity": penalised.complexity}, {"max_risk": penalised.risk}):
        result = fit(case, replace(SVM, C=None, epsilon=1e-5, **limit))
        assert result.converged and result.metrics.risk == pytest.approx(penalised.risk, rel=1e-3)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared_hinge"])
def test_every_row_as_a_landmark_gives_the_exact_machine(loss):
    case = random_case(6, classes=3)
    settings = ConvexSettings(loss, "l2", lam=0.01, epsilon=1e-8, family="kernel", multiclass="ovr")
    result = fit(case, replace(settings, options=replace(KERNELS[0], landmarks=1000)))
    rooted = case._replace(features=np.linalg.cholesky(gram(KERNELS[0], case.features)))
    assert result.metrics.objective == pytest.approx(oracle.minimum(rooted, settings), rel=1e-6)
    assert result.model.risk(result.model.scores(case.features), case.labels, case.weights) == pytest.approx(
        result.metrics.risk
    )
    assert [warning.code for warning in result.warnings] == ["approximate_kernel"]


def test_linear_pairs_are_the_two_class_models():
    case, settings = (
        random_case(7, rows=80, classes=4),
        ConvexSettings(C=1.0, multiclass="ovo", epsilon=1e-12),
    )
    result = fit(case, settings)
    for score, pair in enumerate(combinations(range(4), 2)):
        own = np.isin(case.labels, pair)
        alone = fit(Case(case.features[own], 1 * (case.labels[own] == pair[1]), case.weights[own]), settings)
        assert result.model.coef[:, score] == pytest.approx(alone.model.coef[:, 0], abs=1e-4)
    assert result.model.probabilities(result.model.scores(case.features)) is None


def test_a_virtual_svm_is_libsvm_on_the_shifted_support_vectors():
    case = random_case(8, rows=50, width=12)
    result = fit(case, replace(SVM, image=ImageOptions((3, 4), jitter=1)))
    support = libsvm(SVM.options, C=3.0).fit(case.features, case.labels).support_
    moves = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)]
    virtual = np.vstack(
        [ndimage.shift(case.features[support].reshape(-1, 3, 4), (0, *move), order=0) for move in moves]
    )
    peer = libsvm(SVM.options, C=3.0).fit(virtual.reshape(-1, 12), np.tile(case.labels[support], 5))
    assert result.model.scores(case.features)[:, 0] == pytest.approx(
        peer.decision_function(case.features), abs=1e-3
    )
    assert len(images.shifts(2)) == 13


def test_deskewing_centres_and_straightens_a_stroke():
    slanted, upright = np.zeros((2, 9, 9))
    slanted[range(5), range(1, 6)] = upright[2:7, 4] = 1.0
    found = images.deskew(np.vstack([slanted.ravel(), np.zeros(81)]), (9, 9))
    assert found == pytest.approx(np.vstack([upright.ravel(), np.zeros(81)]), abs=1e-6)


def test_a_kernel_that_overflows_is_refused():
    with pytest.raises(Unsupported, match="overflow"):
        fit(random_case(0), replace(SVM, options=KernelOptions("polynomial", 1e100, 7)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 8, 64, 101])
def test_products_by_panels(dtype, columns):
    random = np.random.default_rng(0)
    left = sparse.random_array((30, 50), density=0.1, format="csr", rng=random)
    right = random.random((50, columns))
    assert times(left, right.astype(dtype)) == pytest.approx(
        left @ right, rel=50 * float(np.finfo(dtype).eps)
    )


def test_many_landmarks_are_whitened_in_blocks_to_the_same_model(monkeypatch):
    case = oracle.random_case(0, rows=200, width=3)
    settings = ConvexSettings(
        "logistic", family="kernel", options=KernelOptions(landmarks=100), C=10, epsilon=1e-10
    )
    at_once = fit(case, settings).model.scores(case.features)
    monkeypatch.setattr(nystrom, "_BLOCK", 16)
    assert fit(case, settings).model.scores(case.features) == pytest.approx(at_once, abs=1e-3)


def test_a_wide_sparse_row_alone_gets_its_score_among_others():
    case = random_case(0, rows=30, width=4000, classes=3, weighted=False, density=0.02)
    model, rows = fit(case, SVM, is_sparse=True).model, sparse.csr_array(case.features)
    np.testing.assert_allclose([model.scores(rows[[at]])[0] for at in range(30)], model.scores(rows))
