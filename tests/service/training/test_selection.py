"""Choosing lambda, validation, and the bound on true risk."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.support.api import codes, problem
from tests.support.files import npz, table
from tests.support.needs import needs
from tests.support.oracle import random_case


def test_a_file_and_a_target_are_enough(embedded_api, wdbc_spec):
    api = embedded_api
    model = api.train(wdbc_spec)
    path, held = api.items(f"/models/{model['id']}/path", limit=7), model["validation"]
    assert model["converged"] and not model["warnings"]
    assert held["rows"] == 569 and held["error_rate"] <= 0.03 and held["auc"] > 0.99
    interval = stats.binomtest(round(569 * held["error_rate"]), 569).proportion_ci(method="wilson")
    assert held["error_interval"] == pytest.approx(list(interval))

    best = min(path, key=lambda point: point["validation_risk"])
    assert (best["lambda"], best["risk"]) == (model["lambda"], model["metrics"]["risk"])
    assert best["validation_risk"] == pytest.approx(held["risk"]) and best not in (path[0], path[-1])
    assert (
        np.diff([[point["lambda"], point["risk"], -point["complexity"]] for point in path], axis=0) < 0
    ).all()
    assert api.train(model["spec"])["metrics"]["objective"] == pytest.approx(
        model["metrics"]["objective"], rel=1e-4
    )
    stages = [event["stage"] for event in api.items(f"/jobs/{model['job_id']}/progress")]
    assert "path" in stages and stages[-1] == "fit"


@pytest.mark.parametrize(
    "change",
    [
        {"penalty": "l1", "validation": {"metric": "auc"}},
        {"penalty": "elastic_net", "validation": {"fraction": 0.3, "metric": "error_rate"}},
        {"loss": "hinge"},
        {"loss": "hinge", "penalty": "l1", "validation": {"folds": 3}},
        {"loss": "sigmoid", "validation": {"folds": 2}},
        {"penalty": "l0", "validation": {"folds": 2}},
        {"penalty": "l_half", "validation": {"folds": 2}},
        {"scale": "none"},
        {"loss": "zero_one", "validation": {"folds": 3}},
        {"max_complexity": 3, "validation": {"folds": 3}},
        {"epsilon": "statistical", "solver": "saga", "validation": {"folds": 2}},
    ],
    ids=str,
)
def test_any_model_can_be_chosen_or_validated(embedded_api, wdbc_spec, change):
    needs("time")
    assert embedded_api.train(wdbc_spec | change)["validation"]["error_rate"] < 0.06


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_an_l1_path_starts_where_the_first_weight_is_about_to_appear(embedded_api, wdbc_spec, loss):
    needs("time")
    model = embedded_api.train(wdbc_spec | {"penalty": "l1", "loss": loss})
    first, second, *_ = embedded_api.items(f"/models/{model['id']}/path")
    assert first["nonzeros"] == 0 < second["nonzeros"]


def test_each_fold_is_scaled_and_fitted_without_its_held_out_rows(embedded_api):
    """With two groups the folds are known, so scikit-learn can be given the same ones."""
    case, site = random_case(0, rows=80, width=2), np.arange(80) % 2
    case.features[3, 0] = 1e9
    dataset = embedded_api.upload(
        table(a=case.features[:, 0], b=case.features[:, 1], site=site, y=case.labels)
    )
    spec = {"dataset_id": dataset["id"], "target": "y", "lambda": 0.01, "epsilon": 1e-12}
    model = embedded_api.train(spec | {"validation": {"folds": 2, "group": "site"}})
    margins = np.empty(80)
    for held in (site == 0, site == 1):
        scaled = (case.features - case.features[~held].mean(axis=0)) / case.features[~held].std(axis=0)
        peer = LogisticRegression(C=1 / (2 * 0.01 * 40), tol=1e-12).fit(scaled[~held], case.labels[~held])
        margins[held] = peer.decision_function(scaled[held]) * case.signs[held, 0]
    assert [column["name"] for column in model["inputs"]] == ["a", "b"]
    assert model["validation"]["risk"] == pytest.approx(np.logaddexp(0, -margins).mean(), rel=1e-4)
    assert model["validation"]["error_rate"] == np.mean(margins < 0)


def test_a_validation_dataset_gives_what_evaluating_it_gives(embedded_api):
    api, case = embedded_api, random_case(1, rows=300, classes=3)
    training, held = (
        api.upload(npz(X=case.features[part], y=case.labels[part])) for part in np.s_[:200, 200:]
    )
    model = api.train(
        {"dataset_id": training["id"], "lambda": 0.01, "validation": {"dataset_id": held["id"]}}
    )
    probabilities = api.predict(model, dataset_id=held["id"])["probabilities"]
    assert model["validation"]["confusion"] == api.evaluate(model, held)["confusion"]
    assert model["validation"]["risk"] == pytest.approx(log_loss(case.labels[200:], probabilities))

    narrow = api.upload(npz(X=case.features[:, :2], y=case.labels))
    spec = {"dataset_id": training["id"], "validation": {"dataset_id": narrow["id"]}}
    assert "validation.dataset_id" in problem(api.post("/train", json=spec))


def test_a_lone_value_and_a_constant_column_survive_folds(embedded_api):
    case = random_case(2, rows=30, width=1)
    columns = {"x": case.features[:, 0], "lone": np.arange(30) == 4, "same": [7] * 30}
    dataset = embedded_api.upload(
        table(**{name: np.multiply(1, cells) for name, cells in columns.items()}, y=case.labels)
    )
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "validation": {"folds": 3}})
    coef = embedded_api.arrays(f"/models/{model['id']}/weights")["coef"]
    assert np.isfinite(coef).all() and coef[2] == 0 and np.isfinite(model["validation"]["risk"])


def test_a_class_of_one_row_is_named(embedded_api):
    labels = ["a"] * 50 + ["b"] * 40 + ["rare"]
    dataset = embedded_api.upload(table(x=np.arange(91) + 30 * np.sin(np.arange(91)), y=labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y"})
    assert model["converged"] and model["validation"]["rows"] == 90
    assert codes(model) == ["rare_class"] and "rare" in model["warnings"][0]["message"]


def test_with_no_row_to_spare_lambda_is_a_default(embedded_api):
    dataset = embedded_api.upload(table(x=[-1, 1], y=[0, 1]))
    assert "default_lambda" in codes(embedded_api.train({"dataset_id": dataset["id"], "target": "y"}))


def test_a_short_budget_still_gives_a_model(embedded_api, wdbc_spec):
    assert "validation_cut_short" in codes(embedded_api.train(wdbc_spec | {"max_seconds": 1e-6}))


def test_a_risk_out_of_reach_fails_the_job(embedded_api):
    case = random_case(3, rows=200)
    dataset = embedded_api.upload(npz(X=case.features, y=case.labels))
    job = embedded_api.finish(embedded_api.submit({"dataset_id": dataset["id"], "max_risk": 0.01}))
    assert job["error"]["code"] == "infeasible" and "least risk" in job["error"]["message"]
    assert embedded_api.train({"dataset_id": dataset["id"], "max_risk": 5})["lambda"] is None


def test_the_risk_bound_follows_its_formula_and_holds_on_new_rows(embedded_api, wdbc_spec):
    api, rows = embedded_api, 20_000
    case = random_case(4, rows=2 * rows, width=3)
    training, new = (
        api.upload(npz(X=case.features[part], y=case.labels[part])) for part in np.s_[:rows, rows:]
    )
    model = api.train({"dataset_id": training["id"], "loss": "hinge", "lambda": 0.1, "intercept": False})
    norm, lengths = np.sqrt(model["metrics"]["complexity"]), np.linalg.norm(case.features[:rows], axis=1)
    limits = 2 ** (np.arange(100) / 4 - 10)
    step = np.searchsorted(limits, norm)
    delta = 0.05 / ((step + 1) * (step + 2)) / 2  # the intercept, being 0, is within the first limit
    added = 2 * (limits[step] * np.linalg.norm(lengths) / rows + limits[0] / np.sqrt(rows))
    added += 3 * (1 + limits[step] * lengths.max() + limits[0]) * np.sqrt(np.log(2 / delta) / (2 * rows))
    assert model["risk_bound"]["value"] == pytest.approx(model["metrics"]["risk"] + added)
    assert (
        api.evaluate(model, new)["risk"] < model["risk_bound"]["value"] and not model["risk_bound"]["vacuous"]
    )
    assert api.train(wdbc_spec | {"lambda": 1e-4})["risk_bound"]["vacuous"]


def test_a_job_too_large_for_its_time_learns_from_some_rows_and_claims_no_proof(embedded_api):
    needs("time")
    random = np.random.default_rng(0)
    labels, words = np.arange(3000) % 2, np.array([f"word{number}" for number in range(50)])
    texts = [" ".join(random.choice(words[label * 10 :][:40], 150)) for label in labels]
    dataset = embedded_api.upload(table(text=texts, y=labels))
    model = embedded_api.train(
        {"dataset_id": dataset["id"], "target": "y", "text": {"ngrams": 5}, "max_seconds": 0.3}
    )
    assert "job_reduced" in codes(model) and not model["converged"] and model["validation"] is None
    events = embedded_api.items(f"/jobs/{model['job_id']}/progress")
    assert {each["duality_gap"] for each in (*events, model["metrics"])} == {None}
    assert problem(embedded_api.get(f"/models/{model['id']}/certificate"), 409)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_kernel_model_meets_constraints_as_a_linear_one_does(embedded_api, classes):
    api, case = embedded_api, random_case(3, rows=40, width=2, classes=classes)
    twice = npz(
        X=np.tile(case.features, (2, 1)), y=np.r_[case.labels, (case.labels + (np.arange(40) < 9)) % classes]
    )
    spec = {"dataset_id": api.upload(twice)["id"], "model": "kernel", "kernel": {"gamma": 50}}
    slack = api.train(spec | {"max_complexity": 1e12})
    assert slack["converged"] and slack["lambda"] == 0 and slack["metrics"]["duality_gap"] is None
    assert (
        slack["metrics"]["objective"] == slack["metrics"]["risk"] and slack["metrics"]["error_rate"] == 9 / 80
    )
    assert api.finish(api.submit(spec | {"max_risk": 0.01}))["error"]["code"] == "infeasible"
    assert api.train(spec | {"max_risk": 50})["lambda"] is None
