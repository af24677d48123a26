"""Products in float32, and matrices in bytes, against numpy."""

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.matrix import byte_matrix, matrix
from riskmin.solvers.matrix.byte_matrix import ByteMatrix, compact
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.training import train

quick = hypothesis.settings(max_examples=30, deadline=None, derandomize=True, database=None)
seeds, layouts = st.integers(0, 10**6), st.sampled_from([np.array, sparse.csr_array])


@pytest.fixture(autouse=True, scope="module")
def every_matrix_is_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrix, "_WORTH_KEEPING", 0)
        patch.setattr(matrix, "_WORTH_NARROWING", 0)
        yield


def stored(values):
    return Matrix(values, lambda _, make: make())


def pixels(seed, width, divisor=255.0, height=300):
    """With an empty row, an empty column and a negative zero."""
    random = np.random.default_rng(seed)
    values = random.integers(256, size=(height, width)) * (random.random((height, width)) < 0.6) / divisor
    values[3], values[:, -1], values[4, 0], values[5, 0] = 0.0, 0.0, -0.0, 1 / divisor
    return values


def assert_products(features, values, count, seed):
    """Each to the rounding of its own terms."""
    random, rounding = np.random.default_rng(seed), 40 * np.finfo(features.dtype).eps
    coef, factors = random.normal(size=(features.width, count)), random.normal(size=(features.height, count))

    def respond(rows, products):
        assert products.dtype == features.dtype and not products[:, count:].any()
        products[:, :count] += factors[rows]

    def check(found, expected, size):
        assert found.dtype == np.float64 and (np.abs(found - expected) <= rounding * size).all()

    sizes = np.abs(values)
    check(features.times(coef), values @ coef, sizes @ np.abs(coef))
    check(features.rmatvec(factors), values.T @ factors, sizes.T @ np.abs(factors))
    check(features.rmatvec(factors, True), (values**2).T @ factors, (values**2).T @ np.abs(factors))
    there_and_back = values.T @ (values @ coef + factors)
    check(features.round_trip(coef, respond), there_and_back, sizes.T @ (sizes @ abs(coef) + abs(factors)))
    np.testing.assert_allclose(features.square_norms, (values**2).sum(axis=1), 1e-13)
    np.testing.assert_allclose(features.column_squares, (values**2).sum(axis=0), 1e-13)


@quick
@given(seeds, st.sampled_from([2, 37, 150]), st.sampled_from([1, 9, 16, 17, 40]), st.booleans())
def test_products_in_float32(seed, width, count, is_sparse):
    values = pixels(seed, width) * np.random.default_rng(seed).normal(size=width) * 10.0 ** (seed % 13 - 6)
    values = values if is_sparse else values.astype(np.float32).astype(float)
    narrow = Matrix(sparse.csr_array(values) if is_sparse else values.astype(np.float32)).narrow(count)
    assert (narrow.dtype is np.float32) == (count > 1 or not is_sparse)
    assert_products(narrow, values, count, seed)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_values_beyond_float32_are_not_narrowed(scale):
    features = Matrix(scale * pixels(0, 20))
    assert features.narrow(20) is features


@quick
@given(seeds, layouts, st.sampled_from([2, 37, 150]), st.sampled_from([1.0, 255.0, 0.3, 1e-60, 1e60]))
def test_bytes_are_exact(seed, layout, width, divisor):
    values = pixels(seed, width, divisor)
    features, chosen = compact(stored(layout(values)), 1), np.array([0, width - 1])
    assert isinstance(features, ByteMatrix)
    for count in (1, 3):
        assert_products(features, values, count, seed)
        assert_products(features.narrow(count), values, count, seed)
    assert_products(features.keep_columns(chosen), values[:, chosen], 1, seed)
    assert_products(features.columns(chosen), values[:, chosen].T, 1, seed)
    block = features.narrow(1).block(np.arange(9), chosen, np.float64)
    np.testing.assert_array_equal(block, values[:9, chosen])


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("scaled", [lambda k: k / 255, lambda k: k * (1 / 255), lambda k: k / 0.3])
def test_products_read_the_users_values_to_the_last_bit(scaled, layout):
    values = scaled(pixels(0, 37, 1.0))
    features = compact(stored(layout(values)), 1)
    assert isinstance(features, ByteMatrix)
    for count in (1, 3, 37):  # by one score, by lanes and by BLAS
        np.testing.assert_array_equal(features.times(np.eye(37, count)), values[:, :count])
        np.testing.assert_array_equal(features.rmatvec(np.eye(300, count)), values[:count].T)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("stray", [256 / 255, -1 / 255, 1 + 2**-52, 1e-300, 5e-324, 1e300, 0.5])
def test_one_value_without_a_code_rules_out_bytes(stray, layout, monkeypatch):
    monkeypatch.setattr(byte_matrix, "_RUN", 200)  # so that the sample misses the last rows
    values = pixels(0, 37)
    assert isinstance(compact(stored(layout(values)), 1), ByteMatrix)
    for row in (0, -1):
        spoilt = values.copy()
        spoilt[row, 1] = stray
        features = stored(layout(spoilt))
        assert compact(features, 1) is features


@pytest.mark.parametrize("fields", [{"solver": "lbfgs"}, {"penalty": "l1"}, {"loss": "hinge"}])
def test_a_fit_on_bytes_solves_the_same_problem(fields):
    values = pixels(0, 12)
    labels = (values[:, 0] + values[:, 1] * np.sin(np.arange(300)) > 0.3).astype(np.int32)
    settings = ConvexSettings(lam=0.01, **fields)
    one, other = (
        train(TrainingSet(each(sparse.csr_array(values)), labels, np.ones(300)), settings).metrics
        for each in (stored, Matrix)
    )
    assert max(one.epsilon_reached, other.epsilon_reached) <= 1e-4
    assert abs(one.objective - other.objective) <= max(one.duality_gap, other.duality_gap) + 1e-15
