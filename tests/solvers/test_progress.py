"""What progress says of where a job stands."""

from itertools import pairwise

import numpy as np
import pytest

from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet, Validation
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.training import train


def trained(**settings):
    random = np.random.default_rng(0)
    rows = random.normal(size=(90, 5))
    labels, events = (rows[:, 0] + random.normal(size=90) > 0).astype(np.int32), []

    def fold(number):
        held = np.arange(number, 90, 3)
        training = TrainingSet(Matrix(rows), labels, 1.0 * (np.arange(90) % 3 != number))
        return Fold(training, HeldRows(rows, held, labels[held], np.ones(30), np.ones(30)))

    folds = Validation([lambda number=number: fold(number) for number in range(3)])
    fit = train(
        TrainingSet(Matrix(rows), labels, np.ones(90)),
        FAMILIES[settings.get("family", "linear")].settings(settings),
        folds,
        Run(events.append),
    )
    return fit, [each for each in events if each.objective is not None]


@pytest.fixture(autouse=True)
def every_step_is_reported(monkeypatch):
    monkeypatch.setattr(Run, "is_due", lambda *_: True)


@pytest.mark.parametrize("settings", [{}, {"lam": 0.01}])
def test_it_names_the_fold(settings):
    _, events = trained(**settings)
    assert {(each.fold, each.folds) for each in events if each.stage == "validation"} == {
        (1, 3),
        (2, 3),
        (3, 3),
    }
    assert all(each.fold is None for each in events if each.stage != "validation")


@pytest.mark.parametrize("solver", ["newton", "lbfgs"])
def test_on_a_path_it_names_the_lambda_and_epsilon_falls(solver):
    fit, events = trained(solver=solver)
    last_at = {each.at_lambda: each for each in events if each.stage == "path"}
    assert list(last_at) == [point.lam for point in fit.path][: len(last_at)] and len(last_at) > 4
    assert all(one.lambdas_left == other.lambdas_left + 1 for one, other in pairwise(last_at.values()))
    assert all(each.epsilon_reached <= 1e-3 for each in last_at.values())
    assert all(
        each.duality_gap is not None and each.at_lambda is None for each in events if each.stage == "fit"
    )
