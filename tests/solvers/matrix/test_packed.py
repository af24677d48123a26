"""Products on packed genotypes, against numpy on what bed-reader unpacks."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from bed_reader import to_bed
from hypothesis import given, settings
from hypothesis import strategies as st

from riskmin.solvers.matrix.genotypes import Genotypes
from riskmin.solvers.matrix.packed import PackedMatrix
from tests.support import CHECKOUT
from tests.support.needs import needs
from tests.support.server import environment


def check_products(people, variants, scores, seed):
    random = np.random.default_rng(seed)
    counts = random.choice([0.0, 1.0, 2.0, np.nan], (people, variants))
    with tempfile.TemporaryDirectory() as folder:
        to_bed(path := Path(folder) / "x.bed", counts)
        calls = Genotypes.of_counts(np.fromfile(path, np.uint8, offset=3).reshape(variants, -1), people)
    np.testing.assert_array_equal(calls.toarray(), counts)
    means = np.nansum(counts, axis=0) / np.maximum(np.isfinite(counts).sum(axis=0), 1)
    np.testing.assert_array_equal(calls.means(), means)

    rows, columns = random.integers(people, size=people + 2), random.integers(variants, size=5)
    matrix, plain = PackedMatrix(calls.filled(means)[rows]), np.where(np.isnan(counts), means, counts)[rows]
    coef = random.normal(size=(variants, scores)) * (random.random((variants, 1)) < 0.8)
    factors, by_row = random.normal(size=(len(rows), scores)), random.random(len(rows))
    for found, wanted in [
        (matrix.times(coef), plain @ coef),
        (matrix.rmatvec(factors), plain.T @ factors),
        (matrix.rmatvec(factors, True, by_row), (plain**2).T @ (factors * by_row[:, None])),
        (matrix.round_trip(coef, lambda _, own: np.tanh(own, out=own)), plain.T @ np.tanh(plain @ coef)),
        (matrix.square_norms, (plain**2).sum(axis=1)),
        (matrix.block(np.array([2, 0]), columns, np.float64), plain[[2, 0]][:, columns]),
        (matrix.keep_columns(columns).times(coef[columns]), plain[:, columns] @ coef[columns]),
    ]:
        np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-12)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 200), st.integers(1, 23), st.integers(1, 3), st.integers(0, 99))
def test_products_are_those_of_the_unpacked_matrix(people, variants, scores, seed):
    check_products(people, variants, scores, seed)


def test_the_kernels_need_no_special_instructions(tmp_path):
    needs("time")
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "-avx", "RISKMIN_CACHE_DIR": str(tmp_path)}
    code = "from tests.solvers.matrix.test_packed import check_products; check_products(75, 11, 1, 0)"
    subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, env=environment(plainest), check=True)
