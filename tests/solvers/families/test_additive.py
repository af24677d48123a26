"""Additive models, by their properties and beside answers that were worked out without them."""

import tracemalloc
from dataclasses import replace
from itertools import chain, permutations

import numpy as np
import onnx
import pytest
from scipy import sparse, special

from riskmin.service.models.onnx_export import as_onnx
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Damaged
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.model import Columns
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.additive.evidence import Grid
from riskmin.solvers.families.additive.family import AdditiveFamily
from riskmin.solvers.families.additive.knots import axes as axes_of
from riskmin.solvers.families.additive.options import AdditiveOptions
from riskmin.solvers.families.additive.shapes import PAIR
from riskmin.solvers.training import train
from tests.support import exports, files, truth
from tests.support.fitting import training_set
from tests.support.needs import needs


def fit(features, labels, weights=None, categories=(), pairs="auto", monotone=None, **fields):
    """Every fit here must reach its epsilon, with a proof, and be sound."""
    options = AdditiveOptions(pairs, monotone)
    named = {name: int(name) for name in chain(monotone or (), *options.listed_pairs)}
    settings = ConvexSettings(family="additive", options=options, named=named, **{"C": 1} | fields)
    result = train(training_set(features, labels, weights, categories=categories), settings)
    assert result.converged and result.criterion == "duality_gap" and result.risk_bound is None
    result.model.check(features.shape[1], None)
    return result


def uniform(rows, width, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, (rows, width))


def drawn(odds):
    return 1 * (odds + np.random.default_rng(99).logistic(size=len(odds)) > 0)


def pairs_of(model):
    return [sorted(axis.feature for axis in axes) for axes, _ in model.effects()[0] if len(axes) == 2]


def test_it_finds_the_true_curves():
    def odds(rows):
        return 2 * np.sin(2 * rows[:, 0]) + rows[:, 1] ** 2 - 1.3

    rows, new = uniform(4000, 4), uniform(1000, 4, seed=1)
    model = fit(rows, drawn(odds(rows))).model
    assert np.abs(model.scores(new)[:, 0] - odds(new)).mean() < 0.2
    assert model.importances()[:2].sum() > 0.9


def test_it_finds_the_probabilities_of_many_classes():
    def logits(rows):
        return -2 * (rows[:, :1] - np.linspace(-2, 2, 5)) ** 2

    rows, new = uniform(3000, 2), uniform(500, 2, seed=1)
    model = fit(rows, (logits(rows) + np.random.default_rng(2).gumbel(size=(3000, 5))).argmax(axis=1)).model
    assert np.abs(model.probabilities(model.scores(new)) - special.softmax(logits(new), axis=1)).mean() < 0.02


def test_curves_and_tables_are_flat_beyond_the_range_of_training():
    rows, far = uniform(400, 3), uniform(200, 3, seed=1) ** 101
    model = fit(rows, drawn(rows[:, 0] * (1 + rows[:, 1])), pairs=2).model
    within = far.clip(rows.min(axis=0), rows.max(axis=0))
    assert np.array_equal(model.scores(far), model.scores(within)) and model.scores(far).std() > 1


@pytest.mark.parametrize("monotone", [None, {"0": 1}], ids=str)
def test_a_missing_value_has_an_effect_of_its_own(monotone):
    rows = uniform(3000, 2)
    rows[::3, 0] = np.nan
    model = fit(rows, drawn(np.where(np.isnan(rows[:, 0]), -2, 1 + rows[:, 0] / 2)), monotone=monotone).model
    found = model.scores(np.array([[np.nan, 0], [-1.5, 0], [1.5, 0], [1.5, np.nan]]))[:, 0]
    assert found == pytest.approx([-2, 0.25, 1.75, 1.75], abs=0.3)


@pytest.mark.parametrize("monotone", [None, {"1": 1}], ids=str)
def test_each_of_many_levels_has_an_effect_and_an_unknown_one_is_average(monotone):
    effects, rows = np.random.default_rng(1).normal(0, 1.5, 400), uniform(8000, 2)
    rows[:, 0] = np.arange(8000) % 400
    model = fit(rows, drawn(np.tile(effects, 20) + rows[:, 1]), categories=[0], monotone=monotone).model
    found = model.scores(np.c_[[*range(401), -1, np.nan], np.zeros(403)])[:, 0]
    assert np.corrcoef(found[:400], effects)[0, 1] > 0.9
    assert found[400] == found[401] == found[402] == pytest.approx(effects.mean(), abs=0.2)


def test_rows_without_weight_change_nothing():
    rows = uniform(600, 3)
    labels, is_used = drawn(2 * rows[:, 0] * rows[:, 1] + rows[:, 2]), np.arange(600) % 3 > 0
    rows[~is_used] *= 50
    weighted, without = fit(rows, labels, is_used), fit(rows[is_used], labels[is_used])
    assert weighted.model.scores(rows) == pytest.approx(without.model.scores(rows), abs=0.15)


def test_weights_move_the_odds():
    rows = uniform(3000, 1)
    labels = drawn(rows[:, 0])
    found = fit(rows, labels, 1 + 3 * labels).model.scores(np.array([[-1.0], [1.0]]))[:, 0]
    assert found == pytest.approx(np.log(4) + np.array([-1, 1]), abs=0.2)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_monotone_curve_never_turns_back_even_by_rounding(direction):
    rows = uniform(2000, 3)
    labels = drawn(direction * (rows[:, 0] + 1.5 * np.sin(4 * rows[:, 0])) + rows[:, 0] * rows[:, 1])
    free, held = (fit(rows, labels, pairs=2, monotone=each).model for each in (None, {"0": direction}))
    knots = held.effects()[0][0].axes[0].knots
    near = knots + np.spacing(knots) * np.arange(-3, 4)[:, None]
    cells = np.sort(np.r_[-1e308, near.ravel(), np.linspace(-3, 3, 2000), 1e308])
    for others in ([0.3, -1.7], [np.nan, 9.0]):
        new = np.c_[cells, np.tile(others, (len(cells), 1))]
        moves = direction * np.diff([free.scores(new)[:, 0], held.scores(new)[:, 0]])
        assert moves[0].min() < 0 == moves[1].min() and moves[1].sum() > 1
    assert pairs_of(held) == [[1, 2]]


def test_a_column_that_is_held_against_the_data_is_flat():
    rows = uniform(1000, 1)
    assert np.ptp(fit(rows, drawn(3 * rows[:, 0]), monotone={"0": -1}).model.scores(rows)) < 0.01


def test_it_finds_a_planted_interaction():
    rows = uniform(2000, 8)
    labels = drawn(1.5 * rows[:, 2] * rows[:, 5] + rows[:, 0])
    models = {pairs: fit(rows, labels, pairs=pairs).model for pairs in ("auto", 0, 1, 5)}
    assert [len(pairs_of(models[count])) for count in (0, 1, 5)] == [0, 1, 5]
    assert pairs_of(models[1]) == [[2, 5]] == pairs_of(models["auto"])[:1]
    new = uniform(500, 8, seed=1)
    assert np.abs(models["auto"].scores(new)[:, 0] - 1.5 * new[:, 2] * new[:, 5] - new[:, 0]).mean() < 0.35


def test_only_the_listed_pairs_are_judged(monkeypatch):
    """Those of all their columns would grow with the square of the list."""
    judged, log_prior = [], Grid.log_prior

    def counted(grid, factors, kind):
        judged.extend([len(factors)] * (kind == PAIR))
        return log_prior(grid, factors, kind)

    monkeypatch.setattr(Grid, "log_prior", counted)
    rows, listed = uniform(500, 6), [[0, 3], [1, 5], [2, 4]]
    model = fit(rows, drawn(2 * rows[:, 1] * rows[:, 5]), pairs=np.array(listed, str).tolist()).model
    assert judged == [3] and sorted(pairs_of(model)) == listed and model.importances()[[1, 5]].sum() > 0.8


def test_many_pairs_take_about_the_memory_that_is_reckoned():
    rows = uniform(500, 8)
    labels = drawn(rows[:, 0] * rows[:, 1])
    fit(rows[:50], labels[:50], pairs=1)  # loads the kernels
    tracemalloc.start()
    try:
        settings, peak = fit(rows, labels, pairs=28).settings, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.5 < peak / AdditiveFamily().memory(settings, Size(500, 8, 4000, 2, 1)) < 1.5


def test_near_copies_in_groups_are_no_more_evidence_than_one_of_each():
    groups, settings = np.arange(480) % 60, ConvexSettings(family="additive", options=AdditiveOptions(), C=1)
    rows = uniform(60, 6)[groups] + uniform(480, 6, seed=1) / 1000
    data = training_set(rows, drawn(np.zeros(60))[groups])._replace(split=Split(units=groups))
    assert train(data, settings).model.scores(uniform(500, 6, seed=2)).std() < 0.5


def test_it_finds_next_to_nothing_in_pure_noise():
    models = [fit(uniform(1000, 8, seed), drawn(np.zeros(1000))).model for seed in range(5)]
    assert sum(bool(pairs_of(each)) for each in models) <= 1
    assert np.mean([each.scores(uniform(500, 8, seed=9)).std() for each in models]) < 0.12


@pytest.mark.parametrize("classes", [2, 3])
def test_explanations_are_shapley_values_against_the_training_rows(classes):
    rows, weights = uniform(200, 4), np.arange(200) % 3
    signal = rows[:, 0] * rows[:, 1] + rows[:, 1] * rows[:, 2] + rows[:, 3]
    rows[:, 2], rows[::7, 0], rows[:, 3] = (rows[:, 2] + 2).round(), np.nan, rows[:, 3] + rows[:, 1]
    model = fit(rows, np.digitize(signal, [0, 1][: classes - 1]), weights, categories=[2], pairs=6).model
    average = model.average(training_set(rows, weights).features, weights)
    explainer = model.explainer(average, Columns(np.arange(4), 4))

    def worth(row, known):
        return np.average(model.scores(np.where(known, row, rows)), axis=0, weights=weights)

    assert explainer.baseline == pytest.approx(worth(0, False), abs=1e-12) and len(pairs_of(model)) > 2
    for row in [rows[0], rows[1], np.array([9.0, 0.1, 77.0, np.nan])]:
        gains = [
            np.diff([worth(row, turns < count) for count in range(5)], axis=0)[turns]
            for turns in map(np.array, permutations(range(4)))
        ]
        found = explainer.contributions(np.tile(row, (model.score_count, 1)), np.eye(model.score_count))
        assert pytest.approx(np.mean(gains, axis=0), abs=1e-10) == found.T


RAMP = np.linspace(-1, 1, 60)
AWKWARD = {
    "one column": RAMP[:, None],
    "beside a constant and an empty one": np.c_[RAMP, np.full(60, 7.0), np.full(60, np.nan)],
    "two values": np.sign(RAMP)[:, None],
    "one value, or missing": np.where(RAMP > 0, 3.0, np.nan)[:, None],
    "twins": np.c_[RAMP, RAMP, -RAMP],
    "huge": np.c_[RAMP * 1e140, RAMP[::-1] * 1e308],
    "tiny": np.c_[RAMP * 1e-300, RAMP * 1e-320],
    "far from 0": (1e12 + RAMP)[:, None],
    "an outlier": np.r_[RAMP[:-1], 1e100][:, None],
    "bytes": (100 + 90 * RAMP[:, None]).astype(np.uint8),
}


@pytest.mark.parametrize("monotone", [None, {"0": 1}], ids=str)
@pytest.mark.parametrize("rows", AWKWARD.values(), ids=AWKWARD)
def test_awkward_columns_are_learnt_from(rows, monotone):
    model = fit(rows, 1 * (RAMP > 0), pairs=1, monotone=monotone).model
    assert np.mean(model.decide(model.scores(rows)) == (RAMP > 0)) > 0.9


@pytest.mark.parametrize("monotone", [None, {"0": 1}], ids=str)
@pytest.mark.parametrize("value", [0.0, 5.0, np.nan])
def test_without_a_column_that_varies_it_gives_the_base_rate(value, monotone):
    model = fit(np.full((40, 2), value), 1 * (np.arange(40) < 10), pairs=1, monotone=monotone).model
    assert model.scores(uniform(5, 2)) == pytest.approx(-np.log(3))


def test_two_rows():
    rows = np.array([[0.0, 1.0], [1.0, 0.0]])
    low, high = fit(rows, np.arange(2), pairs=1).model.scores(rows)[:, 0]
    assert low == pytest.approx(-high) and high > 0


def test_sparse_rows_give_the_model_that_dense_ones_do():
    rows = uniform(500, 6) * (uniform(500, 6, seed=1) > 0.8)
    labels = drawn(2 * rows[:, 0] + 3 * (rows[:, 1] == 0) - 2)
    of_dense, of_sparse = fit(rows, labels).model, fit(sparse.csr_array(rows), labels).model
    assert of_sparse.scores(sparse.csr_array(rows)) == pytest.approx(of_dense.scores(rows), abs=1e-6)


def test_sparse_columns_are_chosen_by_the_cases_that_rows_stand_for():
    """Each row comes once with each label, so only the counts show which column tells."""
    rows, labels = sparse.csr_array(np.eye(400).repeat(2, axis=0)), np.arange(800) % 2
    counts = np.r_[np.ones(799, int), 50]
    fine, _ = axes_of(training_set(rows, labels, counts)._replace(counts=counts), ())
    assert len(fine) == 300 and fine[-1].feature == 399


def test_a_sample_of_the_long_check_finds_no_false_bound():
    needs("time")
    assert {truth.check_additive(seed) for seed in range(16)} == {"converged", "stopped early"}


def test_the_graph_does_not_grow_with_the_columns():
    def operators(width):
        rows = uniform(60, width).astype(np.float32)
        dataset = exports.dataset_of(files.npz(X=rows, y=drawn(3 * rows[:, 0])))
        trained = exports.train(dataset, model="additive", additive={"pairs": 2}, C=1)
        return len(onnx.load_from_string(as_onnx(trained)).graph.node)

    assert operators(300) <= operators(3) + 10


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("features", lambda features: features + 1, "features has a value out"),
        ("features", lambda features: features[1:], "lacks an axis"),
        ("categorical", lambda kinds: kinds[2:], "categorical has the wrong shape"),
        ("knots", lambda knots: knots[::-1], "out of order"),
        ("knots", np.zeros_like, "out of order"),
        ("knots", lambda knots: knots * np.nan, "knots has a value out"),
        ("starts", lambda starts: starts[::-1], "does not cover"),
        ("starts", lambda starts: starts * (np.arange(len(starts)) != 1), "no knots"),
        ("values", lambda values: values[1:], "do not fill"),
        ("values", lambda values: values[:, :0], "values has the wrong shape"),
    ],
)
def test_damaged_tables_are_refused(name, change, said):
    rows = uniform(60, 2)
    model = fit(rows, drawn(rows[:, 0]), pairs=1).model
    own = {name: change(model.to_arrays()[name])}
    damaged = replace(model, **own if name == "values" else {"terms": model.terms._replace(**own)})
    with pytest.raises(Damaged, match=said):
        damaged.check(2, None)
