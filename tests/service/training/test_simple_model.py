"""What `auto` offers in place of its model, and the interval behind that."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from riskmin.service.models.intervals import paired
from riskmin.solvers.core.predictions import Predictions
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.split import Split
from tests.support.files import table
from tests.support.needs import needs

SIGNALS = {"straight": lambda a, b: a - b, "curved": lambda a, b: 2 * np.abs(a) - 1.5 + b}


def trained(api, signal, rows, families, metric="log_loss", blend=True):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, rows))
    dataset = api.upload(table(a=a, b=b, y=1 * (SIGNALS[signal](a, b) + random.logistic(size=rows) > 0)))
    spec = {"dataset_id": dataset["id"], "target": "y", "validation": {"folds": 2, "metric": metric}}
    return api.train(spec | {"model": "auto", "auto": {"families": families, "blend": blend}})


@pytest.mark.parametrize(
    ("signal", "metric", "offered"), [("straight", "auc", "linear"), ("curved", "log_loss", "additive")]
)
def test_the_simplest_that_ties_is_offered_and_its_spec_trains_it(embedded_api, signal, metric, offered):
    needs("time")
    model = trained(embedded_api, signal, 1500, ["linear", "additive"], metric)
    offer = model["simple_model"]
    assert offer["ties"] and (offer["spec"]["model"], offer["metric"]) == (offered, metric)
    assert f"{offer['candidate']}, is as good as this model" in model["solver_reason"]
    low, high = offer["interval"]
    assert low < offer["difference"] < high and (high > 0 if metric == "auc" else low < 0)

    simple = embedded_api.train(offer["spec"])
    assert simple["converged"] and "dual" in embedded_api.arrays(f"/models/{simple['id']}/certificate")
    difference = simple["validation"][metric] - model["validation"][metric]
    assert offer["difference"] == pytest.approx(difference, abs=1e-3) and not simple["simple_model"]


def test_a_worse_model_is_not_offered_and_few_rows_make_no_tie(embedded_api):
    needs("time")
    assert not trained(embedded_api, "curved", 600, ["linear", "boosting"], blend=False)["simple_model"]
    assert not trained(embedded_api, "straight", 40, ["linear"], blend=False)["simple_model"]
    model = trained(embedded_api, "straight", 40, ["linear"])
    assert model["simple_model"]["ties"] is False and "too few to tell" in model["solver_reason"]


def held(labels, weights=1.0, cases=1, ranks=0.0, **split):
    ones = np.ones(len(labels), int)
    return HeldOut(
        (ranks * ones)[:, None], labels, weights * ones, cases * ones, ranks * ones, Split(**split)
    )


def test_the_interval_counts_cases_weights_and_groups():
    random = np.random.default_rng(0)
    differences, labels = random.normal(0.1, 1, 400), random.integers(2, size=400)
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    plain = pytest.approx(((low + high) / 2, (high - low) / 2), 0.01)
    assert paired(differences, held(labels), 1.0) == plain

    in_groups = held(labels.repeat(5), units=np.arange(400).repeat(5))
    assert paired(differences.repeat(5), in_groups, 1.0) == plain
    with_weightless = held(np.tile(labels, 2), np.repeat([7.0, 1e-9], 400))
    assert paired(np.r_[differences, differences + 5], with_weightless, 1.0) == plain
    counts = random.integers(1, 9, 400)
    assert paired(differences, held(labels, counts, counts), 1.0) == pytest.approx(
        paired(differences.repeat(counts), held(labels.repeat(counts)), 1.0)
    )


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("metric", "figure"), [("auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_a_rows_part_in_a_ranking_is_the_slope_by_its_weight(metric, figure, positive):
    random = np.random.default_rng(0)
    labels, weights = random.integers(2, size=20), random.random(20) + 0.1
    ranks = (labels + random.normal(size=20)).round()
    parts = (
        Predictions(held(labels, weights, ranks=ranks), labels, None, positive).by_row(metric).scores[:, 0]
    )

    def loss(own):
        return 1 - figure(labels == positive, ranks if positive else -ranks, sample_weight=own)

    slopes = [(loss(weights + 1e-6 * row) - loss(weights)) / 1e-6 * weights.sum() for row in np.eye(20)]
    np.testing.assert_allclose(parts - loss(weights), slopes, atol=1e-4)
