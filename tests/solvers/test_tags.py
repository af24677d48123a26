"""Fits to tags against scikit-learn's, tag by tag, and thresholds against a search of them all."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.svm import SVC

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.checkpoint import Checkpoint
from riskmin.solvers.core.folds import Fold, HeldRows, Validation
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.split import Split
from riskmin.solvers.core.thresholds import best_threshold, fair_answers
from riskmin.solvers.families.ensemble.pooling import Pooling
from riskmin.solvers.families.kernel.options import KernelOptions
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.training import train
from tests.support.fitting import EverySave, training_set

ROWS = 90
_RANDOM = np.random.default_rng(0)
X, WEIGHTS = _RANDOM.normal(size=(ROWS, 5)), _RANDOM.uniform(0.5, 2, ROWS)
TAGS = X[:, :3] + _RANDOM.normal(0, 0.5, (ROWS, 3)) > [0, 0.6, 1.2]
AWKWARD = np.c_[TAGS[:, 0], np.ones(ROWS, bool), np.arange(ROWS) == 0, np.zeros(ROWS, bool)]


def folds(labels):
    def fold(is_held):
        ones = np.ones(is_held.sum())
        return Fold(
            training_set(X, labels, ~is_held), HeldRows(X[is_held], None, labels[is_held], ones, ones)
        )

    return Validation([partial(fold, np.arange(ROWS) % 3 == number) for number in range(3)])


def held_out(scores, labels):
    ones = np.ones(len(labels))
    return HeldOut(scores, labels, ones, ones, scores[:, 0])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_optimum_is_the_sum_of_scikit_learns(count):
    settings = ConvexSettings(tags=True, C=2.0, epsilon=1e-10)
    fit = train(training_set(X, TAGS[:, :count], WEIGHTS), settings)
    probabilities, least = fit.model.probabilities(fit.model.scores(X)), 0.0
    assert probabilities.shape == (ROWS, count)
    for own, tag in zip(probabilities.T, TAGS.T, strict=False):
        peer = LogisticRegression(C=2.0, tol=1e-10).fit(X, tag, WEIGHTS)
        np.testing.assert_allclose(own, theirs := peer.predict_proba(X)[:, 1], atol=1e-4)
        least += log_loss(tag, theirs, sample_weight=WEIGHTS) + fit.lam * np.square(peer.coef_).sum()
    assert fit.metrics.objective - fit.metrics.duality_gap <= least == pytest.approx(fit.metrics.objective)


def test_an_svm_has_the_scores_of_scikit_learns():
    options = KernelOptions(gamma=0.2)
    settings = ConvexSettings(family="kernel", options=options, tags=True, C=2.0, epsilon=1e-9)
    fit = train(training_set(X, TAGS[:, :2]), settings)
    theirs = np.array(
        [SVC(C=2.0, gamma=0.2, tol=1e-8).fit(X, tag).decision_function(X) for tag in TAGS.T[:2]]
    )
    np.testing.assert_allclose(fit.model.scores(X), theirs.T, atol=1e-3)
    assert fit.metrics.error_rate == pytest.approx(((theirs.T > 0) != TAGS[:, :2]).any(axis=1).mean())


@pytest.mark.parametrize(
    "fields",
    [{}, {"penalty": "l1", "calibrate": True}, {"loss": "hinge", "lam": 0.01}, {"family": "kernel"}],
    ids=str,
)
def test_tags_on_every_row_on_one_and_on_none(fields):
    fit = train(training_set(X, AWKWARD), ConvexSettings(tags=True, **fields), folds(AWKWARD))
    assert fit.converged and not fit.warnings and fit.metrics.epsilon_reached <= 1e-4
    answers = fit.model.decide(fit.model.scores(3 * X))
    assert answers[:, 1].all() and not answers[:, 3].any()
    assert (fit.held_out.scores[:30, 2] < 0).all()  # the first fold never saw that tag


def test_a_path_goes_on_from_a_checkpoint():
    def attempt(earlier):
        run = Run(checkpoint=Checkpoint.of_job(saves := EverySave(), dict(earlier)))
        return train(training_set(X, AWKWARD), ConvexSettings(tags=True), folds(AWKWARD), run), saves

    first, saves = attempt({})
    again, _ = attempt(saves[len(saves) * 3 // 4])
    assert [each.code for each in again.warnings] == ["resumed"]
    assert (again.lam, again.metrics.objective) == pytest.approx((first.lam, first.metrics.objective), 1e-3)


def test_a_helpers_weights_are_proved_again():
    data, family = training_set(X, AWKWARD), FAMILIES["linear"]
    settings = family.resolved(ConvexSettings(tags=True, lam=0.01), 4)
    fitter = family.fitters(settings, Run())(data, Run())
    solution, work = fitter.unsolved(None, 1e-4), family.subproblems(data, settings, Run())
    for number, best in enumerate(solution.bests):
        best.take_over(next(work.begin(number)))
    assert solution.meets(1e-4) and not solution.is_refuted


def test_every_row_is_held_out_once_and_rare_tags_are_spread():
    labels = np.c_[TAGS[:, 0], np.arange(ROWS) < 5, np.arange(ROWS) == 50]
    held = Split().folds(labels, np.ones(ROWS, int), 5, 0.0, np.random.default_rng(0)).held
    assert sorted(np.concatenate([each.rows for each in held])) == list(range(ROWS))
    assert [labels[each.rows, 1].sum() for each in held] == [1] * 5


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_has_a_better_micro_f1(seed):
    random = np.random.default_rng(seed)
    scores, cases = (TAGS + random.normal(size=TAGS.shape)).round(1), random.integers(1, 4, ROWS)
    held = Predictions(held_out(scores, TAGS)._replace(cases=cases), TAGS, None)

    def f1(threshold):
        return f1_score(TAGS, scores > threshold, average="micro", sample_weight=cases)

    assert f1(best_threshold(held)) == pytest.approx(max(map(f1, np.unique(scores) - 0.01)))


def test_tags_that_no_fold_saw_do_not_make_every_tag_an_answer():
    labels = np.eye(6, dtype=bool)
    assert best_threshold(Predictions(held_out(-30.0 * labels, labels), labels, None)) == 0


def test_no_rows_tags_choose_its_own_threshold():
    scores = TAGS + np.random.default_rng(1).normal(size=TAGS.shape)
    rows = held_out(scores, TAGS)._replace(split=Split(times=np.arange(ROWS)))
    changed = rows._replace(labels=TAGS | (np.arange(ROWS) >= 72)[:, None])
    one, other = (Predictions(each, TAGS, None) for each in (rows, changed))
    assert best_threshold(one) != best_threshold(other)
    np.testing.assert_array_equal(fair_answers(one), fair_answers(other))


def test_a_blend_finds_the_true_odds():
    random = np.random.default_rng(2)
    halves = random.normal(size=(2, 1500, 4))
    labels = random.logistic(size=(1500, 4)) < halves.sum(axis=0)
    held, shares = held_out(halves[0], labels), labels.mean(axis=0)
    pooling = Pooling(list(1 / (1 + np.exp(-halves / [[[1]], [[2]]]))), held, shares, "log_loss")
    np.testing.assert_allclose(pooling.best().powers, [1, 2], rtol=0.12)
    assert np.abs(pooling.fair_held_out().scores - halves.sum(axis=0)).mean() < 0.15


def test_a_calibration_sharpens_a_timid_model():
    tags, losses = X[:, :3] > 0, []
    for calibrate in (False, True):
        model = train(
            training_set(X, tags), ConvexSettings(tags=True, lam=1.0, calibrate=calibrate), folds(tags)
        ).model
        losses.append(log_loss(tags.ravel(), model.probabilities(model.scores(X)).ravel()))
    assert losses[1] < 0.9 * losses[0]
