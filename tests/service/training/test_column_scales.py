"""A table's values as a matrix give the table's model, and a matrix of one scale is left as it is."""

import numpy as np
import pandas
import pytest
from sklearn.datasets import load_digits

from riskmin.service.training.planning import column_scales
from riskmin.solvers.families.linear.family import LinearFamily
from tests.support import WDBC, exports, files
from tests.support.needs import needs

FRAME = pandas.read_csv(WDBC)
VALUES, LABELS = FRAME.drop(columns="diagnosis").to_numpy(), (FRAME["diagnosis"] == "M").to_numpy()
RANDOM = np.random.default_rng(0)


def matrix(values):
    return exports.dataset_of(files.npz(X=values, y=np.arange(len(values)) % 2))


@pytest.mark.parametrize(
    "change",
    [
        {"model": "kernel"},
        {"model": "kernel", "search": {"C": [1, 10]}},
        {"search": {"model": ["kernel", "linear"], "C": [1]}},
        {},
        {"model": "mlp", "mlp": {"hidden": [32]}, "validation": {"folds": 3}},
    ],
    ids=str,
)
def test_columns_in_units_of_their_own_are_scaled(embedded_api, change):
    needs("time")
    values = VALUES * np.r_[1e5, np.ones(29)] + np.r_[1e6, np.zeros(29)]
    model = embedded_api.train(
        {"dataset_id": embedded_api.upload(files.npz(X=values, y=LABELS))["id"]} | change
    )
    assert model["spec"]["scale"] == "standard" and model["validation"]["error_rate"] < 0.04


def test_a_stated_objective_and_a_large_linear_job_take_the_numbers_as_they_are(monkeypatch):
    dataset = exports.dataset_of(files.npz(X=VALUES[:100, :5], y=LABELS[:100]))
    assert exports.train(dataset, model="kernel", C=1).preprocessor.scale == "none"
    monkeypatch.setattr(LinearFamily, "most_scaled_bytes", dataset.float_bytes - 1)
    assert exports.train(dataset).preprocessor.leaves_as_stored(dataset)


def beside_flags(*columns):
    return np.column_stack([*columns, RANDOM.integers(0, 12, 500)[:, None] == np.arange(12)])


@pytest.mark.parametrize(
    ("values", "differ"),
    [
        (VALUES, True),
        (RANDOM.normal(size=(200, 600)) * 10.0 ** RANDOM.integers(0, 4, 600), True),
        (beside_flags(RANDOM.integers(18, 90, 500), RANDOM.integers(0, 2, 500)), True),
        (beside_flags(RANDOM.lognormal(10, 1, 500)), True),
        (load_digits().data / 16, False),
        (RANDOM.normal(size=(200, 384)) * np.r_[12, np.ones(383)], False),
        (RANDOM.poisson(30 / np.arange(1, 201), (500, 200)), False),
        (RANDOM.normal(size=(200, 10)) + 1e4 * np.eye(200, 10), False),
    ],
    ids=["frame", "wide frame", "ages", "incomes", "pixels", "embedding", "counts", "strays"],
)
def test_which_matrices_have_several_scales(values, differ):
    assert column_scales.differ(matrix(values)) == differ
