import numba
import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import log_loss

from riskmin.solvers.compute import threads
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees import splitting
from riskmin.solvers.families.trees.family import ForestOptions
from riskmin.solvers.training import train
from tests.support.fitting import fit, training_set
from tests.support.needs import needs
from tests.support.oracle import Case, random_case


@numba.njit
def improve(*arguments):
    """Only a kernel can call it."""
    return splitting.improve(*arguments)


def forest(seed=0, **options):
    return FitSettings(family="forest", options=ForestOptions(**options), seed=seed)


def error_rate(result, features, labels):
    return np.mean(result.model.decide(result.model.scores(features)) != labels)


def test_a_seed_gives_one_forest_on_any_threads_and_in_either_layout(monkeypatch):
    case, fits = random_case(0, rows=600, width=20, classes=3, weighted=True, density=0.3), []
    for count, is_sparse in ((1, False), (2, True), (5, False)):
        monkeypatch.setattr(threads, "_count", count)
        fits.append(fit(case, forest(trees=30), is_sparse))
    for other in fits[1:]:
        for name, array in fits[0].model.to_arrays().items():
            assert np.array_equal(array, other.model.to_arrays()[name])
        assert other.metrics.risk == fits[0].metrics.risk
    assert fit(case, forest(1, trees=30)).metrics.risk != fits[0].metrics.risk


def test_errors_and_importances_are_like_scikit_learns():
    needs("time")
    features, labels, _ = random_case(1, rows=6000, width=8, classes=3)
    features = np.hstack([features, np.random.default_rng(0).normal(size=(6000, 4))])
    result = fit(Case(features[:2000], labels[:2000], np.ones(2000)), forest(min_leaf=1))
    peer = RandomForestClassifier(oob_score=True, random_state=0).fit(features[:2000], labels[:2000])
    fresh = features[2000:], labels[2000:]
    assert error_rate(result, *fresh) == pytest.approx(1 - peer.score(*fresh), abs=0.015)
    assert result.metrics.error_rate == pytest.approx(1 - peer.oob_score_, abs=0.02)
    assert result.model.importances() == pytest.approx(peer.feature_importances_, abs=0.015)
    assert result.model.scores(sparse.csr_array(features)).sum(axis=1) == pytest.approx(1.0)


def test_random_splits_are_like_scikit_learns_extra_trees():
    needs("time")
    features, labels, _ = random_case(1, rows=5000, width=6, classes=3)
    known = Case(features[:1000], labels[:1000], np.ones(1000))
    ours, greedy = (fit(known, forest(min_leaf=1, splits=splits)).model for splits in ("random", "best"))
    peer, twin = (
        ExtraTreesClassifier(random_state=seed).fit(*known).predict_proba(features[1000:]) for seed in (0, 1)
    )
    assert np.abs(ours.scores(features[1000:]) - peer).mean() < 1.4 * np.abs(twin - peer).mean()
    assert log_loss(labels[1000:], ours.scores(features[1000:])) < 1.03 * log_loss(labels[1000:], peer)
    assert ours.nonzeros > 2 * greedy.nonzeros


def test_random_splits_learn_from_levels_and_holes():
    random = np.random.default_rng(0)
    levels, numbers, is_missing = (
        random.integers(12, size=900),
        random.normal(size=900),
        random.random(900) < 0.3,
    )
    features = np.column_stack(
        [levels, np.where(is_missing, np.nan, numbers), np.where(numbers > 1, np.nan, 1)]
    )
    labels = np.where(is_missing, 2, levels % 2 ^ (numbers > 1))
    result = train(training_set(features[:600], labels[:600], categories=[0]), forest(splits="random"))
    assert error_rate(result, features[600:], labels[600:]) < 0.03


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("categorical", [False, True])
def test_a_split_is_the_best_by_brute_force(seed, categorical):
    needs("time")
    random, bins = np.random.default_rng(seed), np.array([0, 3, 9, 200, 254, 255], np.uint8)
    codes = random.choice(bins, 40)
    labels = random.integers(2, size=40, dtype=np.int32)
    weights = random.random(40)

    def purity(left):
        sides = [np.bincount(labels[side], weights[side]) for side in (left, ~left)]
        return sum(totals @ totals / totals.sum() for totals in sides) if 0 < left.sum() < 40 else 0

    if categorical:
        lefts = [np.isin(codes, bins[[bool(mask >> bit & 1) for bit in range(6)]]) for mask in range(64)]
    else:
        lefts = [(codes < cut) | (missing & (codes == 255)) for cut in bins for missing in (False, True)]
    node, left_bins = splitting.Node(labels, weights, np.bincount(labels, weights)), np.zeros(32, np.uint8)
    found = improve(
        node,
        (256 * np.arange(40) + codes)[codes > 0].astype(np.uint64),
        categorical,
        1,
        False,
        0.0,
        splitting.scratch(2),
        left_bins,
    )
    assert found == pytest.approx(max(map(purity, lefts)))
    assert found == pytest.approx(purity(np.unpackbits(left_bins, bitorder="little")[codes] == 1))


def test_one_split_takes_any_set_of_levels_or_the_missing_values():
    levels = np.arange(600.0)[:, None] % 12
    stump, labels = forest(trees=5, max_depth=1), 1 * np.isin(levels[:, 0], [1, 4, 5, 10])
    assert error_rate(train(training_set(levels, labels, categories=[0]), stump), levels, labels) == 0
    for numbers in (np.where(labels[:, None], np.nan, levels), np.where(labels[:, None], np.nan, 1.0)):
        assert error_rate(train(training_set(numbers, labels), stump), numbers, labels) == 0


def test_noise_gets_larger_leaves():
    random = np.random.default_rng(0)
    features = random.random((3000, 4))
    for flipped, small in ((0.0, True), (0.3, False)):
        labels = (features[:, 0] + features[:, 1] > 1) ^ (random.random(3000) < flipped)
        assert (
            fit(Case(features, 1 * labels, np.ones(3000)), forest()).settings.options.min_leaf == 1
        ) == small


def test_constant_columns_give_the_classes_shares():
    result = fit(Case(np.ones((200, 3)), 1 * (np.arange(200) < 50), np.ones(200)), forest())
    probabilities = result.model.probabilities(result.model.scores(np.zeros((1, 3))))
    assert probabilities[0] == pytest.approx([0.75, 0.25], abs=0.02)


@pytest.mark.parametrize("signal", [0.0, 1.5])
def test_rare_events_get_probabilities_no_worse_than_a_constants(signal):
    random = np.random.default_rng(0)
    features = random.normal(size=(43_000, 5))
    labels = 1 * (random.random(43_000) < 0.005 * np.exp(signal * features[:, 0]))
    model = fit(Case(features[:3000], labels[:3000], np.ones(3000)), forest()).model
    probabilities, constant = (
        model.probabilities(model.scores(features[3000:])),
        np.full(40_000, labels[:3000].mean()),
    )
    assert probabilities.min() > 0 and probabilities.max() < 1
    assert log_loss(labels[3000:], probabilities) < (0.9 if signal else 1.01) * log_loss(
        labels[3000:], constant
    )


def test_very_sparse_rows_grow_the_forest_of_their_dense_form():
    needs("time")
    case = random_case(2, rows=400, width=900, classes=3, weighted=True, density=0.01)
    case.features[:, 100:] = np.abs(case.features[:, 100:])
    dense, thin = (fit(case, forest(trees=4, min_leaf=1), is_sparse).model for is_sparse in (False, True))
    for name, array in dense.to_arrays().items():
        assert np.array_equal(array, thin.to_arrays()[name])
    assert np.array_equal(dense.scores(case.features), thin.scores(sparse.csr_array(case.features)))
    alone = [thin.scores(sparse.csr_array(row[None]))[0] for row in case.features[:20]]
    assert np.array_equal(alone, dense.scores(case.features[:20]))
