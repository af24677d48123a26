"""The matrix's kernels and merging, against numpy."""

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.matrix import duplicates
from riskmin.solvers.matrix.block_matrix import BlockMatrix
from riskmin.solvers.matrix.matrix import Matrix
from tests.support.fitting import certified_fit
from tests.support.needs import needs
from tests.support.oracle import random_case

quick = hypothesis.settings(max_examples=40, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("count", [1, 3, 8, 11])
@pytest.mark.parametrize("shape", [(1, 1), (37, 5), (3000, 150)])
def test_products(shape, count, layout):
    random = np.random.default_rng(0)
    values = random.normal(size=shape) * (random.random(shape) < 0.4)
    matrix = Matrix(layout(values))
    coef, factors = random.normal(size=(shape[1], count)), random.normal(size=(shape[0], count))
    assert np.allclose(matrix.times(coef), values @ coef)
    assert np.allclose(matrix.rmatvec(factors), values.T @ factors)
    assert np.allclose(matrix.rmatvec(factors, squared=True), (values**2).T @ factors)
    assert np.allclose(matrix.gram(factors[:, 0].copy()), values.T @ (factors[:, :1] * values))
    assert np.allclose(matrix.square_norms, (values**2).sum(axis=1))


@pytest.mark.parametrize("count", [1, 3])
def test_a_block_beside_sparse_columns(count):
    random, columns, is_filled = np.random.default_rng(0), np.array([7, 2, 3]), np.arange(500) % 5 > 0
    others = random.normal(size=(500, 20)) * (random.random((500, 20)) < 0.1) * is_filled[:, None]
    others[:, columns] = 0.0
    values = others.copy()
    values[:, columns] = random.normal(size=(500, 3)) * is_filled[:, None]
    block = values.T[columns]
    matrix = BlockMatrix(block, columns, Matrix(sparse.csr_array(others)), is_filled, block.copy)
    matrix.set_aside()
    coef, factors = random.normal(size=(20, count)), random.normal(size=(500, count))
    assert np.allclose(matrix.times(coef), values @ coef)
    assert np.allclose(matrix.round_trip(coef, lambda *_: None), values.T @ values @ coef)
    assert np.allclose(matrix.rmatvec(factors, squared=True), (values**2).T @ factors)
    assert np.allclose(matrix.gram(factors[:, 0].copy()), values.T @ (factors[:, :1] * values))
    assert np.allclose(matrix.square_norms, (values**2).sum(axis=1))
    assert np.allclose(matrix.densities, (values != 0).mean(axis=0))
    assert np.allclose(matrix.class_sums(sparse.csr_array(factors.T)), factors.T @ values)
    rows, some = np.array([9, 4, 4, 10]), np.array([3, 0, 7])
    assert (matrix.block(rows, some, np.float64) == values[np.ix_(rows, some)]).all()
    assert (matrix.take(rows).toarray() == values[rows]).all() and "values" not in vars(matrix)
    assert (matrix.values.toarray() == values).all() and matrix.entries == np.count_nonzero(values)


def test_products_with_more_weights_than_a_cache_holds():
    needs("time")
    random = np.random.default_rng(0)
    values = sparse.random_array((30, 110_000), density=1e-3, format="csr", rng=random)
    coef, factors, by_row = random.random((110_000, 81)), random.normal(size=(30, 81)), random.random(30)
    assert np.allclose(Matrix(values).times(coef), values @ coef)
    expected = (values**2).T @ (by_row[:, None] * factors)
    assert np.allclose(Matrix(values).rmatvec(factors, True, by_row), expected)


def with_multiples(seed, rows=8):
    """Ten different columns, some of them empty, each repeated at several scales."""
    case, random = random_case(seed, rows, width=10, density=0.25), np.random.default_rng(seed)
    scales = random.choice([-4.0, -1.0, 0.5, 1.0, 2.0], 60)
    return case._replace(features=case.features[:, random.integers(10, size=60)] * scales)


@quick
@given(st.integers(0, 10**6), st.sampled_from([0.0, 1.0]))
def test_merging_keeps_the_scores_the_penalty_and_the_dual_norm(seed, l1_ratio):
    values = with_multiples(seed).features
    merged, unmerge = duplicates.merge(Matrix(sparse.csr_array(values)), l1_ratio)
    assert merged.width <= 10
    random = np.random.default_rng(seed)
    coef, dual = random.normal(size=(merged.width, 1)), random.normal(size=(len(values), 1))
    norm, dual_norm = (1, np.inf) if l1_ratio else (2, 2)
    assert np.allclose(values @ unmerge(coef), merged.times(coef))
    assert np.linalg.norm(unmerge(coef), norm) == pytest.approx(np.linalg.norm(coef, norm))
    assert np.linalg.norm(values.T @ dual, dual_norm) == pytest.approx(
        np.linalg.norm(merged.rmatvec(dual), dual_norm)
    )


def test_columns_whose_hashes_agree_by_chance_stay_apart():
    rows = Matrix(sparse.csr_array([[1.0, 2.0, 1.0, 0.0], [3.0, 6.0, 4.0, 1.0], [0.0, 0.0, 0.0, 3.0]])).rows
    leaders, firsts = np.full(4, 1, np.int32), np.array([1.0, 2.0, 1.0, 1.0])
    duplicates._verify(rows, duplicates._Signatures(np.zeros(4), firsts, np.zeros(4), leaders, np.zeros(4)))
    assert leaders.tolist() == [1, 1, 2, 3]


@quick
@given(st.integers(0, 10**6), st.sampled_from(["l1", "l2"]), st.booleans())
def test_a_merged_fit_has_a_true_bound(seed, penalty, intercept):
    settings = ConvexSettings("logistic", penalty, lam=0.01, intercept=intercept, epsilon=1e-7)
    assert certified_fit(with_multiples(seed), settings, is_sparse=True).converged
