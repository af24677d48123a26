"""What a job gives when its time runs out. The clock is the test's own, so nothing here depends on speed."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

from riskmin.solvers.compute import clock
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.errors import Cancelled
from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.folds import Fold, HeldRows, Validation
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings, PenalisedSettings
from riskmin.solvers.families import costs
from riskmin.solvers.families.kernel.options import KernelOptions
from riskmin.solvers.families.neural.family import MlpOptions
from riskmin.solvers.families.registry import resolve
from riskmin.solvers.families.trees.boosting.options import BoostingOptions
from riskmin.solvers.families.trees.family import ForestOptions
from riskmin.solvers.training import train
from tests.support.fitting import training_set
from tests.support.needs import needs
from tests.support.oracle import random_case

CASE = random_case(0, rows=300, width=5)
FAMILIES = {
    "linear": ConvexSettings(C=1),
    "additive": ConvexSettings(family="additive", C=1),
    "svm": ConvexSettings(family="kernel", C=1),
    "landmarks": ConvexSettings(family="kernel", options=KernelOptions(landmarks=20), C=1),
    "mlp": PenalisedSettings(family="mlp", options=MlpOptions([4]), max_epochs=9),
    "forest": FitSettings(family="forest", options=ForestOptions(trees=9)),
    "boosting": FitSettings(family="boosting", options=BoostingOptions(rounds=9)),
}


@pytest.fixture
def time(monkeypatch):
    time = SimpleNamespace(now=clock.now())
    monkeypatch.setattr(clock, "now", lambda: time.now)
    return time


def folds(on_making=lambda number: None):
    def make(number):
        on_making(number)
        rows = np.arange(number, 300, 3)
        training = training_set(CASE.features, CASE.labels, np.arange(300) % 3 != number)
        return Fold(
            training, HeldRows(CASE.features, rows, CASE.labels[rows], np.ones(100), np.ones(100, int))
        )

    return Validation([lambda number=number: make(number) for number in range(3)])


def messages(fit):
    return {each.code: each.message for each in fit.warnings}


@pytest.mark.parametrize("settings", FAMILIES.values(), ids=FAMILIES)
@pytest.mark.parametrize("finished", [0, 2])
def test_the_model_comes_first_and_only_finished_folds_count(time, settings, finished):
    needs("time")

    def run_out(number):
        time.now += 1e6 * (number == finished)

    whole, events = train(training_set(*CASE), settings, folds()), []
    short = train(training_set(*CASE), settings, folds(run_out), Run(events.append))
    assert short.converged == whole.converged and short.metrics.objective == whole.metrics.objective
    assert (events[-1].stage, events[-1].objective) == ("fit", short.metrics.objective)
    if finished:
        assert np.array_equal(short.held_out.scores, whole.held_out.scores[:200])
        assert "2 of 3 folds" in messages(short)["validation_cut_short"]
    else:
        assert short.held_out is None and "no held-out" in messages(short)["validation_cut_short"]


@pytest.mark.parametrize("points", [0, 1, 3])
def test_a_path_cut_short_at_its_start_gives_way_to_the_default_lambda(time, points):
    seen = []

    def run_out(progress):
        seen.extend([progress] * (progress.stage == "path"))
        time.now += 2000.0 * (progress.stage == "path" and len(seen) == points + 1)

    fit = train(training_set(*CASE), ConvexSettings(), folds(), Run(run_out))
    assert fit.converged and fit.lam == 1 / 600 and fit.held_out is None
    assert "C = 1" in messages(fit)["validation_cut_short"] and fit.path[-1].lam == fit.lam


@pytest.mark.parametrize("settings", FAMILIES.values(), ids=FAMILIES)
def test_a_model_that_learnt_nothing_says_so(time, settings):
    fit = train(training_set(CASE.features, 1 * (np.arange(300) % 4 == 0)), settings, run=Run(deadline=-1.0))
    assert fit.stop_reason == "max_seconds" and "learnt_nothing" in messages(fit)
    assert "learnt_nothing" not in messages(train(training_set(*CASE), settings))


@pytest.mark.parametrize("settings", FAMILIES.values(), ids=FAMILIES)
def test_setting_up_reports_progress_and_hears_a_cancel(time, settings):
    events = []

    def cancelled():
        time.now += 1.0
        return bool(events)

    with pytest.raises(Cancelled):
        train(training_set(*CASE), settings, run=Run(events.append, cancelled))
    assert events[0].stage in ("prepare", "compile")


@pytest.mark.parametrize(
    ("settings", "size", "advice"),
    [
        (
            ConvexSettings(family="kernel", options=KernelOptions(landmarks=5000)),
            Size(9000, 9, 81_000, 2, 1),
            "landmarks",
        ),
        (ConvexSettings(family="kernel"), Size(5000, 30, 150_000, 100, 1), "multiclass ovr"),
        (ConvexSettings(), Size(10_000, 64, 640_000, 1000, 1), "multiclass ovr"),
        (PenalisedSettings(family="mlp"), Size(2000, 100_000, 200_000, 2, 1), "mlp.hidden"),
        (ConvexSettings(), Size(50_000, 10**6, 10**7, 2, 1, encoding_work=20 * PACE), None),
    ],
)
def test_a_job_too_large_for_its_time_is_reduced(settings, size, advice):
    settings = resolve(settings, size.classes)
    assert costs.within_time(settings, size) == (settings, None, 1.0)
    reduction = costs.within_time(replace(settings, max_seconds=2), size)
    assert advice in reduction.advice if advice else reduction.share < 0.1


@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ovr"), (9, "ovr"), (9, "ovo"), (9, "softmax")])
def test_with_no_time_a_linear_model_picks_the_nearest_mean_and_its_figures_are_true(classes, multiclass):
    case, settings = (
        random_case(1, rows=300, classes=classes),
        ConvexSettings(lam=0.01, multiclass=multiclass),
    )
    case.features[:] += 3 * np.random.default_rng(0).normal(size=(classes, 6))[case.labels]
    fit = train(training_set(*case), settings, run=Run(deadline=-1.0))
    answers = fit.model.decide(fit.model.scores(case.features))
    assert np.array_equal(answers, NearestCentroid().fit(*case[:2]).predict(case.features))
    assert "makeshift" in messages(fit) and fit.metrics.error_rate == pytest.approx(
        np.mean(answers != case.labels)
    )
    risk = fit.model.risk(fit.model.scores(case.features), *case[1:])
    assert fit.metrics.objective == pytest.approx(risk + 0.01 * np.sum(fit.model.coef**2))
