"""A fit that is cut off at any moment, and goes on from what it had kept, against one that was left alone."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.checkpoint import Checkpoint
from riskmin.solvers.core.folds import Fold, HeldRows, Validation
from riskmin.solvers.core.run import Run
from riskmin.solvers.training import train
from tests.support import oracle
from tests.support.fitting import EverySave, training_set
from tests.support.needs import needs

CASE = oracle.random_case(0, rows=90, width=12, classes=3)
FOLDS = 3
DUAL = {"solver": "dual_cd", "loss": "logistic", "multiclass": "softmax"}


def fold(case, number):
    is_held = np.arange(len(case.labels)) % FOLDS == number
    ones = np.ones(is_held.sum())
    held = HeldRows(case.features[is_held], None, case.labels[is_held], ones, ones)
    return Fold(training_set(case.features, case.labels, ~is_held), held)


def attempt(settings, earlier=None, folds=0, case=CASE, **run):
    """The fit, its progress, and each checkpoint that it could have left."""
    saves, events = EverySave(), []
    run = Run(events.append, checkpoint=Checkpoint.of_job(saves, dict(earlier or {})), **run)
    validation = Validation([partial(fold, case, number) for number in range(folds)])
    return train(training_set(case.features, case.labels), settings, validation, run), events, saves


def has_resumed(fit):
    return "resumed" in [warning.code for warning in fit.warnings]


def some(saves, count):
    return [saves[int(index)] for index in np.linspace(len(saves) // 5, len(saves) - 1, count)]


@pytest.mark.parametrize(
    "fields",
    [
        {"solver": "nesterov"},
        DUAL,
        {"penalty": "l1", "multiclass": "ovr"},
        {"loss": "hinge"},
    ],
    ids=str,
)
def test_a_fit_goes_on_from_its_weights_and_proves_its_own_bound(fields):
    settings = ConvexSettings(lam=0.01, epsilon=1e-6, **fields)
    first, from_scratch, saves = attempt(settings)
    least = oracle.minimum(CASE, first.settings)
    assert not has_resumed(first)
    for kept in some(saves[len(saves) // 2 :], 3):
        fit, events, _ = attempt(settings, kept)
        events = [event for event in events if event.stage == "fit"]
        assert fit.converged and has_resumed(fit)
        assert events[0].objective < next(event.objective for event in from_scratch if event.stage == "fit")
        assert events[0].duality_gap == events[0].objective and events[0].epochs > 0
        assert all(event.objective - event.duality_gap <= least * (1 + 1e-12) for event in events)
        assert fit.metrics.objective == pytest.approx(least, 2e-6)


@pytest.mark.parametrize("fields", [{"solver": "nesterov"}, DUAL])
def test_the_passes_already_made_are_not_made_again(fields):
    settings = ConvexSettings(lam=0.01, epsilon=1e-8, **fields)
    first, _, saves = attempt(settings)
    fit, *_ = attempt(settings, saves[-1])
    assert fit.converged and first.metrics.epochs <= fit.metrics.epochs < 1.5 * first.metrics.epochs


def test_a_path_goes_on_from_its_last_lambda():
    settings = ConvexSettings(penalty="l1")
    first, _, saves = attempt(settings, folds=FOLDS)
    work = []
    for kept in some(saves, 4):
        fit, _, later = attempt(settings, kept, FOLDS, dispatch=None)  # helpers would start from the top
        work.append(len(later))
        assert fit.converged and has_resumed(fit)
        risks = {point.lam: point.validation_risk for point in fit.path}
        assert abs(len(fit.path) - len(first.path)) <= 1  # rough fits decide where a path ends
        for point, unbroken in zip(fit.path, first.path, strict=False):
            assert (point.lam, point.validation_risk) == pytest.approx(
                (unbroken.lam, unbroken.validation_risk), 0.02
            )
        assert fit.model.risk(*fit.held_out[:3]) == risks[fit.lam] == min(risks.values())
        assert has_resumed(attempt(settings, later[len(later) // 2], FOLDS)[0])
    assert work == sorted(work, reverse=True) and work[0] < len(saves)


@pytest.mark.parametrize("lam", [None, 0.001])
def test_no_fold_learns_from_its_held_rows_by_way_of_a_checkpoint(lam, monkeypatch):
    """With so few passes, a fit's end shows its start. Other labels for its held rows must not change it."""
    needs("time")
    settings, scores = ConvexSettings(lam=lam, solver="gradient", max_epochs=3), []
    # The same lambda, whatever the labels.
    monkeypatch.setattr("riskmin.solvers.convex.grid.LambdaGrid.lambdas", lambda _: [0.001])
    for shift in (0, 1):
        labels = (CASE.labels + shift * (np.arange(len(CASE.labels)) % FOLDS == 1)) % 3
        case = oracle.Case(CASE.features, labels, CASE.weights)
        saves = attempt(settings, None, FOLDS, case)[2]
        fits = [attempt(settings, kept, FOLDS, case)[0] for kept in saves]
        scores.append({fit.held_out.scores[30:60].round(9).tobytes() for fit in fits})
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    "spoil",
    [lambda coef: coef[:, 1:], lambda coef: coef * np.nan, lambda coef: coef[0]],
    ids=["narrower", "not finite", "flat"],
)
def test_weights_that_do_not_fit_are_ignored(spoil):
    settings = ConvexSettings(lam=0.01)
    first, _, saves = attempt(settings)
    spoilt = {name: arrays | {"coef": spoil(arrays["coef"])} for name, arrays in saves[-1].items()}
    fit, *_ = attempt(settings, spoilt)
    assert not has_resumed(fit) and np.array_equal(fit.model.coef, first.model.coef)


def test_other_settings_and_other_families_start_again():
    settings = ConvexSettings(lam=0.01)
    assert not has_resumed(attempt(replace(settings, intercept=False), attempt(settings)[2][-1])[0])
    assert attempt(replace(settings, family="kernel"), folds=FOLDS)[2] == []
