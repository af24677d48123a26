"""Calibration and the blend's weights, against probabilities that are known."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from riskmin.solvers.core.calibration import calibrate, fair_probabilities
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import Split
from riskmin.solvers.families.ensemble.pooling import Pooling
from riskmin.solvers.families.linear.model import LinearModel
from riskmin.solvers.objective.scoring import Scoring


def meaning(loss, multiclass, classes):
    return LinearModel(Scoring(loss, multiclass, classes), np.zeros((1, 1)), np.zeros(1))


def rows(scores, labels, weights=None):
    ones = np.ones(len(labels))
    return HeldOut(scores, labels, ones if weights is None else weights, ones, scores[:, 0])


def truth(classes, count=6000, seed=0):
    """Log odds, and labels that are drawn by them."""
    random = np.random.default_rng(seed)
    logits = 1.5 * random.normal(size=(count, classes)) + np.arange(classes) / 2
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def shares(labels, weights=None):
    totals = np.bincount(labels, weights)
    return totals / totals.sum()


@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
def test_for_two_classes_it_is_logistic_regression_on_the_score(size):
    logits, labels = truth(2)
    scores = np.diff(logits) / 3 + 0.7
    model = calibrate(meaning("hinge", "ovr", 2), rows(size * scores, labels), shares(labels), None)
    expected = LogisticRegression(C=1e6).fit(scores, labels).predict_proba(scores)
    np.testing.assert_allclose(model.probabilities(size * scores), expected, atol=3e-3)
    assert (model.decide(size * scores) == expected.argmax(axis=1)).mean() > 0.995


@pytest.mark.parametrize(
    ("loss", "multiclass"), [("hinge", "ovr"), ("hinge", "ovo"), ("logistic", "softmax")]
)
def test_distorted_scores_give_the_true_probabilities_again(loss, multiclass):
    logits, labels = truth(4)
    firsts, seconds = np.triu_indices(4, 1)
    scores = (
        0.3 * (logits[:, seconds] - logits[:, firsts])
        if multiclass == "ovo"
        else 0.3 * logits + [1, 0, 0, -1]
    )
    model = calibrate(meaning(loss, multiclass, 4), rows(scores, labels), shares(labels), None)
    assert np.abs(model.probabilities(scores) - special.softmax(logits, axis=1)).mean() < 0.01


def test_scores_beyond_the_margin_may_follow_another_line():
    logits, labels = truth(2, 30_000)
    scores = np.interp(np.diff(logits), [-21, -1, 1, 21], [-7, -1, 1, 61])
    model = calibrate(meaning("hinge", "ovr", 2), rows(scores, labels), shares(labels), None)
    np.testing.assert_allclose(model.probabilities(scores), special.softmax(logits, axis=1), atol=0.02)


@pytest.mark.parametrize("count", [0, 6000])
def test_class_weights_are_undone(count):
    (logits, labels), factors = truth(3), np.array([9.0, 1.0, 0.5])
    scores, weights = logits + np.log(factors), factors[labels]
    held = rows(scores[:count], labels[:count], weights[:count])
    model = calibrate(meaning("logistic", "softmax", 3), held, shares(labels, weights), factors)
    np.testing.assert_allclose(model.probabilities(scores), special.softmax(logits, axis=1), atol=0.03)


def test_separable_rows_give_no_certainty_and_one_wild_row_does_not_decide():
    scores = np.linspace(-1, 1, 200)[:, None]
    labels = 1 * (scores[:, 0] > 0)
    scores[0] = 1e9
    model = calibrate(meaning("hinge", "ovr", 2), rows(scores, labels), shares(labels), None)
    assert 0.95 < model.probabilities(np.array([[0.5]]))[0, 1] <= model.probabilities(scores).max() < 0.999


def test_the_powers_are_those_of_least_log_loss():
    (logits, labels), random = truth(3), np.random.default_rng(1)
    usual = np.log(shares(labels))
    members = [
        special.softmax(0.6 * (logits + noise * random.normal(size=logits.shape)), axis=1)
        for noise in (1, 1.5, 2)
    ]

    def loss(powers):
        pooled = usual + sum(
            power * (np.log(each) - usual) for power, each in zip(powers, members, strict=True)
        )
        return -special.log_softmax(pooled, axis=1)[np.arange(len(labels)), labels].mean()

    useless = special.softmax(random.normal(size=logits.shape), axis=1)
    pool = Pooling([*members, useless], rows(logits, labels), shares(labels), "log_loss").best()
    expected = optimize.minimize(loss, np.ones(3), method="Nelder-Mead").x
    np.testing.assert_allclose(pool.powers, [*expected, 0], atol=0.01)


def test_on_noise_the_fair_figures_do_not_beat_the_constant_where_the_fitted_ones_do():
    fitted = fair = 0.0
    for seed in range(6):
        random, labels = np.random.default_rng(seed), np.arange(120) % 2
        held, model = rows(random.normal(size=(120, 1)), labels), meaning("logistic", "softmax", 2)
        members = [fair_probabilities(model, held, shares(labels), None)]
        members += [model.probabilities(random.normal(size=(120, 1))) for _ in range(30)]
        pooling = Pooling(members, held, shares(labels), "log_loss")
        scores = np.diff(np.tensordot(pooling.best().powers, np.log(members), 1))
        fitted += model.risk(scores, labels, held.weights) / 6
        fair += model.risk(pooling.fair_held_out().scores, labels, held.weights) / 6
    assert fitted < np.log(2) - 0.03 and fair > np.log(2)


def test_a_group_is_never_judged_by_its_own_rows():
    groups = np.arange(120) % 11
    dealt = Split(groups).inner_folds(groups % 2, np.ones(120))
    assert sorted(np.concatenate([part.judged for part in dealt])) == list(range(120))
    assert all(
        len(part.teaching) and not np.isin(groups[part.judged], groups[part.teaching]).any() for part in dealt
    )
