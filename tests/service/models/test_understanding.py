"""Explanations from the average row, importances by shuffling, and drift."""

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression

from tests.support import files
from tests.support.api import codes, expect, problem
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, stored, trained


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, api):
    """Its dataset is gone."""
    model = trained(api, customers(), **FAMILIES[request.param])
    expect(api.delete(f"/datasets/{model['dataset_id']}"), 204)
    return model


def examined(api, model, route, dataset, **body):
    return expect(api.post(f"/models/{model['id']}/{route}", json={"dataset_id": dataset["id"], **body}))


def terms(reply):
    """Rows x columns."""
    rows = [
        {each["column"]: each["contribution"] for each in row["contributions"]}
        for row in reply["explanations"]
    ]
    return pd.DataFrame(rows).fillna(0.0)


def test_contributions_are_by_column_and_add_up(api, model):
    needs("time")
    reply = api.predict(
        model, instances=customers(60, 1).to_dict("records"), explain=3, explain_from="average"
    )
    found, baselines = terms(reply), [each["baseline"] for each in reply["explanations"]]
    assert (found.sum(axis=1) + baselines).tolist() == pytest.approx(-np.ravel(reply["scores"]), abs=1e-6)
    assert found.abs().mean().idxmax() == "spend" and set(found) <= {"spend", "plan", "noise"}


def test_trees_are_explained_from_the_average_row_unasked(api):
    model = trained(api, customers(), **FAMILIES["forest"])
    reply = api.predict(model, dataset_id=model["dataset_id"], explain=1)
    assert reply["explanations"][0]["baseline"] == pytest.approx(-np.mean(reply["scores"]))
    body = {"model_id": model["id"], "instances": [], "explain": 1, "explain_from": "zero"}
    assert '"average"' in problem(api.post("/predict", json=body))


def test_the_commonest_level_is_not_blamed(api):
    frame = customers().assign(n=np.resize([1, 3], 1500))
    model = trained(api, frame, weight="n", class_weight="balanced")
    reply = api.predict(model, dataset_id=model["dataset_id"], explain=3, explain_from="average")
    weights = {each["level"]: each["weight"] for each in api.items(f"/models/{model['id']}/coefficients")}
    of_plan = frame["plan"].map(weights)
    assert terms(reply)["plan"].tolist() == pytest.approx(of_plan - np.average(of_plan, weights=frame["n"]))
    assert reply["explanations"][0]["baseline"] == pytest.approx(
        -np.average(np.ravel(reply["scores"]), weights=frame["n"])
    )


def test_a_sparse_row_gets_its_largest_terms_from_the_average(api):
    needs("time")
    random = np.random.default_rng(0)
    values = (random.random((90, 300)) < np.r_[[0.02] * 295, [0.8] * 5]) * 1.0
    dataset = api.upload(files.sparse_npz(values), files.npy(np.arange(90) % 3))
    model = api.train({"dataset_id": dataset["id"], "C": 1})
    coef = api.arrays(f"/models/{model['id']}/weights")["coef"]
    explanations = api.predict(model, dataset_id=dataset["id"], explain=4)["explanations"]
    for row, why in zip(values - values.mean(axis=0), explanations, strict=True):
        expected = sorted(abs(row * coef[:, why["class"]]), reverse=True)[:4]
        assert [abs(each["contribution"]) for each in why["contributions"]] == pytest.approx(expected)


def test_shuffling_ranks_the_columns(api, model):
    needs("time")
    ranked = examined(api, model, "importances", stored(api, customers(1000, 1)))["items"]
    assert [each["column"] for each in ranked] == ["spend", "plan", "noise"]
    assert ranked[0]["importance"] > 3 * ranked[0]["deviation"] > 0


@pytest.mark.parametrize("share", [1.0, 0.15])
def test_shuffling_agrees_with_scikit_learn(api, share):
    random = np.random.default_rng(0)
    values = 3 * random.normal(size=(2000, 4)) * (random.random((2000, 4)) < share)
    labels = values @ [1.0, 0.5, 0.2, 0] + random.logistic(size=2000) > 0
    dataset = api.upload(files.npy(values), files.npy(labels * 1))
    ranked = examined(
        api, api.train({"dataset_id": dataset["id"], "C": 1}), "importances", dataset, repeats=20
    )
    peer = LogisticRegression().fit(values, labels)
    expected = permutation_importance(
        peer, values, labels, scoring="neg_log_loss", n_repeats=20, random_state=0
    )
    assert [each["column"] for each in ranked["items"]] == [0, 1, 2, 3]
    found = [each["importance"] for each in ranked["items"]]
    assert found == pytest.approx(expected.importances_mean, rel=0.1, abs=2e-3)


def test_a_text_is_one_column(api):
    frame = customers(300).assign(note=lambda rows: "the customer said that it " + rows["y"])
    dataset = stored(api, frame, types='{"note": "text"}')
    model = api.train({"dataset_id": dataset["id"], "target": "y", "C": 10})
    assert terms(api.predict(model, dataset_id=dataset["id"], explain=9, explain_from="average")).shape == (
        300,
        4,
    )
    (only,) = examined(api, model, "importances", dataset, columns=["note"])["items"]
    assert only["importance"] > 0.5
    longer = examined(
        api, model, "drift", stored(api, frame.assign(note=frame["note"] * 2), like=dataset["id"])
    )
    assert longer["columns"][0]["column"] == "note" and longer["columns"][0]["psi"] > 1
    body = {"dataset_id": dataset["id"], "columns": ["y"]}
    assert '"y"' in problem(api.post(f"/models/{model['id']}/importances", json=body))


def test_drift_is_calm_until_a_column_moves(api, model):
    needs("time")
    later = customers(3000, 1).drop(columns="y")
    calm = examined(api, model, "drift", stored(api, later))
    assert calm["rows"] == 3000 and max(each["psi"] for each in [*calm["columns"], calm["predictions"]]) < 0.1
    moved = examined(api, model, "drift", stored(api, later.assign(spend=later["spend"] + 10)))
    assert [each["column"] for each in moved["columns"] if each["psi"] > 0.25] == ["spend"]
    assert moved["predictions"]["psi"] > 0.25


def psi(old, new):
    """Of two series of bins."""
    shares = pd.concat([each.value_counts(normalize=True, dropna=False) for each in (old, new)], axis=1)
    old, new = shares.fillna(0).clip(lower=1e-4).to_numpy().T
    return np.sum((new - old) * np.log(new / old))


def psi_of_numbers(old, new):
    edges = [-np.inf, *np.nanquantile(old, np.arange(1, 10) / 10, method="lower"), np.inf]
    return psi(*(pd.cut(pd.Series(each), edges, labels=False) for each in (old, new)))


def test_the_index_equals_a_direct_computation(api):
    old, new = customers(), customers(900, 1)
    old.loc[:149, "spend"], new["spend"] = np.nan, new["spend"].mask(new.index < 300) * 1.1
    new.loc[:89, "plan"], new.loc[90:134, "plan"] = "new", None
    model, dataset = trained(api, old, C=1), stored(api, new)
    drift = examined(api, model, "drift", dataset)
    expected = {
        "plan": [psi(old["plan"], new["plan"]), 0.05, 0, 0.1],
        "spend": [psi_of_numbers(old["spend"], new["spend"]), 1 / 3, 0.1, 0],
        "noise": [psi_of_numbers(old["noise"], new["noise"]), 0, 0, 0],
    }
    for found, (name, figures) in zip(drift["columns"], expected.items(), strict=True):
        assert found["column"] == name
        assert [found[each] for each in ("psi", "missing", "training_missing", "unseen")] == pytest.approx(
            figures
        )
    scores = (
        np.ravel(api.predict(model, dataset_id=id)["scores"]) for id in (model["dataset_id"], dataset["id"])
    )
    assert drift["predictions"]["psi"] == pytest.approx(psi_of_numbers(*scores))


def test_a_forest_that_remembers_its_rows_is_not_taken_for_drift(api):
    model = trained(api, customers(), model="forest", forest={"min_leaf": 1, "trees": 300})
    for dataset in ({"id": model["dataset_id"]}, stored(api, customers(3000, 1))):
        assert examined(api, model, "drift", dataset)["predictions"]["psi"] < 0.1


def test_of_a_wide_matrix_the_fullest_columns_are_watched(api):
    random = np.random.default_rng(0)
    values = random.random((400, 3000)) * (random.random((400, 3000)) < np.r_[[0.01] * 2999, 0.9])
    dataset = api.upload(files.sparse_npz(values), files.npy((values[:, -1] > 0.5) * 1))
    model = api.train({"dataset_id": dataset["id"], "C": 10})
    values[:, -1] /= 3
    drift = examined(api, model, "drift", api.upload(files.sparse_npz(values)))
    assert len(drift["columns"]) == 200 and [each["column"] for each in drift["columns"] if each["psi"]] == [
        2999
    ]
    assert examined(api, model, "importances", dataset, repeats=1)["items"][0]["column"] == 2999


@pytest.mark.parametrize(
    "usual", [[1] * 19 + [0], [1] * 20, [1] * 19 + [2]], ids=["mostly", "constant", "least"]
)
def test_a_fall_below_the_commonest_number_is_drift(api, usual):
    model = trained(api, customers().assign(flag=usual * 75), C=1)
    first = examined(api, model, "drift", stored(api, customers().assign(flag=0)))["columns"][0]
    assert first["column"] == "flag" and first["psi"] > 1


def test_drift_counts_cases(api):
    spec = {"weight": "n", "weight_counts": True, "C": 1}
    model = trained(api, customers(20_000).assign(n=np.where(np.arange(20_000) % 2000, 1, 5000)), **spec)
    same = examined(api, model, "drift", {"id": model["dataset_id"]})
    assert max(each["psi"] for each in [same["predictions"], *same["columns"]]) < 0.02
    frame = customers(200).assign(spend=range(200), n=(1e4 * np.exp(-np.arange(200) / 3)).round() + 1)
    model, moved = (
        trained(api, frame, **spec, use=["spend"]),
        stored(api, frame.assign(spend=frame["spend"] + 8)),
    )
    assert examined(api, model, "drift", moved)["columns"][0]["psi"] > 1 and "possible_leak" not in codes(
        model
    )


def test_scores_that_only_training_rows_gave_are_pointed_out(api):
    model = trained(api, customers(300), model="kernel", C=100, kernel={"gamma": 50})
    drift = examined(api, model, "drift", stored(api, customers(1000, 1)))
    assert codes(drift) == ["no_held_out_scores"] and drift["columns"][0]["psi"] < 0.1
