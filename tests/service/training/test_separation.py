"""Without a penalty, separated classes leave the objective no minimum."""

import numpy as np
import pytest
from scipy import optimize

from riskmin.solvers.convex.settings import ConvexSettings
from tests.support import files
from tests.support.api import codes
from tests.support.fitting import fit
from tests.support.needs import needs
from tests.support.oracle import Case

RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, 300))
TOWN = np.where(np.arange(300) < 4, "tiny", np.where(np.arange(300) % 2, "east", "west"))
OVERLAPPING = np.where(TOWN == "tiny", 1, 1 * (A + NOISE > 0))


@pytest.mark.parametrize(
    ("columns", "change", "cause"),
    [
        ({"y": 1 * (B > 0.3)}, {"penalty": "none"}, 'by column "b".'),
        ({"y": OVERLAPPING, "town": TOWN}, {"lambda": 0}, 'by column "town" at "tiny".'),
        ({"y": np.where(B > 1, 2, OVERLAPPING)}, {"penalty": "none"}, 'by column "b".'),
        ({"y": np.where(B > 1, 2, OVERLAPPING)}, {"penalty": "none", "multiclass": "ovo"}, 'by column "b".'),
        ({"y": 1 * (A > B)}, {"penalty": "none"}, "by several features together."),
    ],
    ids=["complete", "one level", "softmax", "pairs", "together"],
)
def test_the_cause_is_named_and_the_advice_gives_a_minimum(embedded_api, columns, change, cause):
    needs("time")
    spec = {"dataset_id": embedded_api.upload(files.table(a=A, b=B, **columns))["id"], "target": "y"}
    model = embedded_api.train(spec | change)
    (message,) = [each["message"] for each in model["warnings"] if each["code"] == "separable"]
    assert not model["converged"] and codes(model).count("not_converged") == 1 and cause in message
    advised = embedded_api.train(spec | change | {"penalty": "l2", "lambda": None})
    assert advised["converged"] and "separable" not in codes(advised)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_loss_that_reaches_zero_has_a_minimum(loss):
    result = fit(Case(B[:, None], 1 * (B > 0), np.ones(300)), ConvexSettings(loss, "none"))
    assert result.converged and result.separating is None


def is_separated(features, labels, classes, intercept):
    """By a linear program: the most that the margins can add up to, if each is between 0 and 1."""
    rows = np.column_stack([features, np.full(len(labels), intercept)])
    sides = np.eye(classes)[labels][:, None] - np.eye(classes)
    margins = np.einsum("ikc,ij->ikcj", sides, rows).reshape(len(labels) * classes, -1)
    found = optimize.milp(-margins.sum(axis=0), constraints=(margins, 0, 1), bounds=(-np.inf, np.inf))
    return -found.fun > 0.5


def test_it_is_found_exactly_when_a_linear_program_finds_it():
    needs("time")
    predictions = []
    for seed in range(60):
        random, classes, intercept = np.random.default_rng(seed), 2 + seed % 2, seed % 5 > 0
        features = random.integers(-2, 3, (40, 4)) * (random.random((40, 4)) < [1, 1, 0.3, 0.15])
        noise = random.choice([0.1, 1, 3]) * random.gumbel(size=(40, classes))
        labels = (features @ random.integers(-1, 2, (4, classes)) + noise).argmax(axis=1)
        labels[:classes] = np.arange(classes)
        case = Case(features * [1.0, 100.0, 0.01, 1.0], labels, np.ones(40))
        result = fit(case, ConvexSettings(penalty="none", intercept=intercept), is_sparse=seed % 3 == 0)
        predictions.append(is_separated(features, labels, classes, intercept))
        assert (result.separating is not None, result.converged) == (predictions[-1], not predictions[-1]), (
            seed
        )
    assert 10 < sum(predictions) < 50
