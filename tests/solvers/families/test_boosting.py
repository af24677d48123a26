"""Boosting, against XGBoost's own predictions and against what its options promise."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss

from riskmin.solvers.compute import clock, threads
from riskmin.solvers.core.errors import Cancelled, Unsupported
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.folds import HeldRows, Validation
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families import stored
from riskmin.solvers.families.registry import FAMILIES, resolve
from riskmin.solvers.families.trees.boosting.booster import Booster
from riskmin.solvers.families.trees.boosting.options import BoostingOptions
from riskmin.solvers.training import train
from tests.support.fitting import peak_bytes, training_set
from tests.support.needs import needs


def boosting(named=None, solver="auto", **options):
    return FitSettings(
        family="boosting", solver=solver, options=BoostingOptions(**options), named=named or {}
    )


def mixed(classes, rows=900, seed=0):
    """Two categories, one with more levels than bins; numbers with holes; and a column that is mostly 0."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 6))
    values[:, 0], values[:, 1] = random.integers(7, size=rows), random.integers(400, size=rows)
    values[:, 5] *= random.random(rows) < 0.2
    signal = values[:, 0] % 3 + values[:, 1] % 2 + values[:, 2] + 2 * values[:, 5]
    values[random.random(rows) < 0.2, 2] = np.nan
    return values, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))


def stored_in_full(values):
    """As a table with a text column has them: only the last column leaves out its zeros."""
    rows, columns = np.nonzero((values != 0) | (np.arange(6) < 5))
    return sparse.csr_array((values[rows, columns], (rows, columns)), values.shape)


def held_rows(values, labels):
    ones = np.ones(len(labels), int)
    return Validation(other=HeldRows(values, np.arange(len(labels)), labels, 1.0 * ones, ones))


@pytest.mark.parametrize("layout", [np.array, stored_in_full])
@pytest.mark.parametrize(("classes", "levels"), [(2, "single"), (2, "sets"), (4, "single"), (4, "sets")])
def test_the_stored_trees_score_as_the_library_does(classes, levels, layout):
    (values, labels), (new, _) = mixed(classes), mixed(classes, seed=1)
    new[::9, 0] = -1  # an unknown level
    settings = resolve(boosting(step=0.3, leaves=20, min_leaf=1, levels=levels), classes)
    booster = Booster(training_set(layout(values), labels, categories=[0, 1]), settings, 1)
    for _ in range(25):
        booster.grow()
    for rounds in (7, 25):
        model = stored.model_of(stored.as_arrays(booster.model(rounds)), settings, classes)
        expected = booster.scores(booster.rows(layout(new)), rounds)
        assert expected.std() > 0.5
        for features in (new, sparse.csr_array(new)):
            np.testing.assert_allclose(model.scores(features), expected, atol=2e-5)


@pytest.mark.parametrize("solver", ["xgboost", "symmetric"])
def test_its_figures_are_those_of_its_model(solver):
    needs("time")
    (values, labels), new = mixed(3), mixed(3, seed=1)
    weights, events = np.arange(900) % 4, []
    data = training_set(values, labels, weights, categories=[0, 1])
    fit = train(data, boosting(solver=solver), held_rows(*new), Run(events.append))
    probabilities = fit.model.probabilities(fit.model.scores(values))
    assert fit.metrics.risk == pytest.approx(log_loss(labels, probabilities, sample_weight=weights), 1e-5)
    assert events[-1].risk == fit.metrics.risk and fit.converged
    assert fit.model.importances().sum() == pytest.approx(1) and fit.model.importances()[3:5].max() < 0.08

    again = train(data, fit.settings)
    np.testing.assert_allclose(again.model.scores(new[0]), fit.held_out.scores, atol=1e-5)
    for factor in (0.25, 4):
        options = replace(fit.settings.options, rounds=int(factor * fit.settings.options.rounds))
        other = train(data, replace(fit.settings, options=options), held_rows(*new))
        assert other.model.risk(*other.held_out[:3]) > fit.model.risk(*fit.held_out[:3])


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_column_moves_the_score_one_way(direction, layout):
    random = np.random.default_rng(0)
    values = random.uniform(-3, 3, (1500, 2)) * (random.random((1500, 2)) < 0.4)
    labels = 1 * (
        direction * values[:, 0] + 3 * np.sin(3 * values[:, 0]) + values[:, 1] > random.normal(size=1500)
    )
    grid = np.column_stack([np.tile(np.linspace(-4, 4, 81), 5), np.repeat([-2, -1, 0, 1, 2], 81)])

    def moves(settings):
        scores = train(training_set(layout(values), labels), settings).model.scores(layout(grid))
        return direction * np.diff(scores.reshape(5, 81))

    assert moves(boosting(rounds=40)).min() < -0.3
    held_to_it = moves(boosting({"0": 0}, rounds=40, monotone={"0": direction}))
    assert held_to_it.min() >= -1e-6 and held_to_it.sum(axis=1).min() > 1


def test_no_leaf_has_fewer_rows_than_min_leaf():
    values = np.random.default_rng(0).normal(size=(1000, 1))
    labels = 1 * (np.sin(9 * values[:, 0]) > 0)
    for min_leaf in (40, 150):
        model = train(training_set(values, labels), boosting(rounds=1, leaves=64, min_leaf=min_leaf)).model
        sizes = np.unique(model.scores(values), return_counts=True)[1]
        assert len(sizes) > 2 and sizes.min() >= min_leaf


def test_a_ratio_finds_how_two_close_columns_differ():
    random = np.random.default_rng(0)
    length, stretch = random.lognormal(size=3000), random.normal(1, 0.01, 3000)
    values, labels = np.column_stack([length, length * stretch, random.random(3000)]), 1 * (stretch > 1)
    values[::50, :2] = 0

    def error_rate(ratios):
        data, held = training_set(values[:2000], labels[:2000]), held_rows(values[2000:], labels[2000:])
        fit = train(data, boosting(rounds=30, ratios=ratios), held)
        return fit.model.error_rate(*fit.held_out[:3]), fit.model.importances()

    (with_ratio, importances), (without, _) = error_rate(12), error_rate(0)
    assert with_ratio < 0.03 and without > 0.3
    np.testing.assert_allclose(importances, [0.5, 0.5, 0], atol=0.02)


def test_the_few_telling_columns_of_a_wide_matrix_are_found():
    random, labels = np.random.default_rng(0), np.arange(600) % 3
    columns = np.column_stack([random.integers(3, 2**20, (600, 20)), labels]).ravel()
    values = sparse.csr_array((np.ones(len(columns)), (np.repeat(np.arange(600), 21), columns)), (600, 2**20))
    fit = train(
        training_set(values[:450], labels[:450]), boosting(rounds=20), held_rows(values[450:], labels[450:])
    )
    assert fit.model.error_rate(*fit.held_out[:3]) == 0 and fit.model.importances()[:3].sum() > 0.99


@pytest.mark.parametrize("classes", [2, 4, 6])
def test_symmetric_trees_find_how_categories_of_many_levels_act_together(classes):
    random = np.random.default_rng(0)
    values = 1.0 * random.integers(60, size=(4000, 3))
    kinds = random.integers(classes, size=(2, 60))
    first, second = (kinds[column, values[:, column].astype(int)] for column in (0, 1))
    labels = np.where(first % 2, first, second)
    data = training_set(values[:3000], labels[:3000], categories=[0, 1, 2])
    model = train(data, boosting(solver="symmetric", rounds=150, step=0.2)).model
    assert log_loss(labels[3000:], model.probabilities(model.scores(values[3000:]))) < 0.06
    assert model.importances()[2] < 0.03
    model.check(3, None)


@pytest.mark.parametrize(
    "options", [{"leaves": 257}, {"min_leaf": 2}, {"levels": "sets"}, {"monotone": {"0": 1}}]
)
def test_symmetric_trees_refuse_what_they_cannot_keep_to(options):
    with pytest.raises(Unsupported, match=next(iter(options))):
        resolve(boosting(solver="symmetric", **options), 2)


@pytest.mark.parametrize("solver", ["xgboost", "symmetric"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_constant_columns_give_the_classes_shares(layout, solver):
    values, labels = layout(np.zeros((40, 2))), np.repeat([0, 1, 2], [20, 12, 8])
    model = train(training_set(values, labels), boosting(solver=solver), held_rows(values, labels)).model
    np.testing.assert_allclose(model.probabilities(model.scores(np.ones((1, 2)))), [[0.5, 0.3, 0.2]])


def test_it_is_the_same_on_any_number_of_threads():
    (values, labels), count, scores = mixed(3), threads.count(), []
    for cores in (1, 3):
        threads.use(cores)
        try:
            scores.append(train(training_set(values, labels), boosting(rounds=20)).model.scores(values))
        finally:
            threads.use(count)
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_a_deadline_leaves_the_rounds_so_far_with_their_figures_and_a_cancel_nothing(monkeypatch):
    time, (values, labels), new = SimpleNamespace(now=clock.now()), mixed(2), mixed(2, seed=1)
    monkeypatch.setattr(clock, "now", lambda: time.now)

    def pass_time(event):
        time.now += 100 * (event.iteration >= 10)

    data, settings = training_set(values, labels), replace(boosting(step=0.01), max_seconds=50)
    fit = train(data, settings, held_rows(*new), Run(pass_time))
    assert fit.stop_reason == "max_seconds" and 10 <= fit.settings.options.rounds < 15
    # Past the deadline these are XGBoost's own scores, which it sums in float32.
    np.testing.assert_allclose(fit.held_out.scores, fit.model.scores(new[0]), atol=1e-6)

    events = []
    with pytest.raises(Cancelled):
        train(data, boosting(rounds=100_000), run=Run(events.append, lambda: len(events) > 3))
    assert events[-1].iteration < 10


def test_the_memory_of_symmetric_trees_allows_for_leaves_that_no_row_reaches():
    data = training_set(np.random.default_rng(0).random((20, 2)), np.arange(20) % 5)
    settings = boosting(solver="symmetric", rounds=50, leaves=256)
    peak = peak_bytes(data, settings)
    assert 0.3 < peak / FAMILIES["boosting"].memory(settings, Size.of(data, 1)) < 1.5
