"""Held-out figures come from splits that honour classes, groups and weights."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from riskmin.solvers.core.split import Split
from tests.support.api import codes
from tests.support.files import npz, table
from tests.support.oracle import random_case


@pytest.mark.parametrize("folds", [7, 23])
def test_a_perfect_ranker_has_auc_1_whatever_its_folds_intercepts(embedded_api, folds):
    x = np.arange(23.0)
    dataset = embedded_api.upload(table(x=x, y=1 * (x > 13)))
    spec = {"dataset_id": dataset["id"], "target": "y", "lambda": 100, "validation": {"folds": folds}}
    held = embedded_api.train(spec)["validation"]
    assert held["auc"] == 1 and held["average_precision"] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_unequal_sizes_are_dealt_by_their_rows_and_classes(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(104), [900, 800, 700, 600, *random.integers(1, 40, 100)])
    labels = 1 * (random.random(len(groups)) < np.where(groups % 10 == 5, 0.4, 0.0))
    split, ones = Split(groups), np.ones(len(groups), int)

    (held,) = split.folds(labels, ones, None, 0.2, random).held
    assert len(held.rows) / len(groups) == pytest.approx(0.2, abs=0.01) and labels[held.rows].any()
    assert np.isin(groups, groups[held.rows]).sum() == len(held.rows)

    folds = split.folds(labels, ones, 5, 0.0, random).held
    assert sorted(np.concatenate([fold.rows for fold in folds])) == list(range(len(groups)))
    assert sum(len(set(groups[fold.rows])) for fold in folds) == 104
    for fold in folds:
        assert len(fold.rows) / len(groups) == pytest.approx(0.2, abs=0.01) and labels[fold.rows].any()


def test_a_validation_dataset_is_weighted_as_folds_are(embedded_api):
    api, case = embedded_api, random_case(1, rows=300)
    weights = 1 + np.arange(300) % 3
    training, held = (
        api.upload(
            table(a=case.features[part, 0], b=case.features[part, 1], w=weights[part], y=case.labels[part])
        )
        for part in np.s_[:200, 200:]
    )
    spec = {
        "dataset_id": training["id"],
        "target": "y",
        "weight": "w",
        "class_weight": {"1": 9},
        "epsilon": 1e-3,
    }
    model = api.train(spec | {"validation": {"dataset_id": held["id"]}})
    probabilities, labels = api.predict(model, dataset_id=held["id"])["probabilities"], case.labels[200:]
    least = min(point["validation_risk"] for point in api.items(f"/models/{model['id']}/path"))
    assert least == pytest.approx(
        log_loss(labels, probabilities, sample_weight=weights[200:] * (1 + 8 * labels)), rel=0.01
    )


def test_a_forest_is_validated_out_of_bag(embedded_api, wdbc_spec):
    model = embedded_api.train(wdbc_spec | {"model": "forest"})
    held = model["validation"]
    assert held["rows"] == 569 and held["auc"] > 0.98
    assert 0.02 < held["error_rate"] == pytest.approx(model["metrics"]["error_rate"])


def test_a_risk_that_one_fold_cannot_meet_gives_a_model(embedded_api):
    case = random_case(3, rows=100)
    spec = {"dataset_id": embedded_api.upload(npz(X=case.features, y=case.labels))["id"]}
    least = embedded_api.train(spec | {"penalty": "none"})["metrics"]["risk"]
    model = embedded_api.train(spec | {"max_risk": 1.001 * least, "validation": {"folds": 10}})
    assert model["metrics"]["risk"] <= 1.001 * least and model["validation"]["rows"] == 100
    assert codes(model) == ["fold_infeasible"]
