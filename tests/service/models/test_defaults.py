"""What a spec or a request means when it leaves a field out, and the advice that replies give."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from riskmin import offline
from riskmin.client import RiskminError
from tests.support import files
from tests.support.api import codes, problem
from tests.support.needs import needs
from tests.support.tables import customers, stored, trained


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module")
def spec(api):
    """`gone` is rare, and sorts first."""
    return {"dataset_id": stored(api, customers())["id"], "target": "y", "C": 1}


@pytest.fixture(scope="module")
def model(api, spec):
    return api.train(spec)


def refusal(api, model, **body):
    return problem(api.post("/predict", json={"model_id": model["id"], "instances": []} | body))


def message(model, code):
    (found,) = (each["message"] for each in model["warnings"] if each["code"] == code)
    return found


@pytest.mark.parametrize(
    ("first", "last", "rows_of_last", "positive"),
    [
        ("fraud", "ok", 60, "fraud"),
        ("fraud", "ok", 59, "ok"),
        (1, 2, 90, 1),
        (-1, 1, 90, 1),
        (False, True, 90, True),
        ("No", "Yes", 90, "Yes"),
    ],
)
def test_the_positive_class_is_not_just_the_usual_one(api, first, last, rows_of_last, positive):
    needs("time")
    frame = customers(100).assign(y=[last] * rows_of_last + [first] * (100 - rows_of_last))
    model = trained(api, frame, C=1)
    assert model["positive"] == model["spec"]["positive"] == positive


@pytest.mark.parametrize("more", [{}, {"C": None, "search": {"C": [0.1, 1]}}])
def test_a_recall_goal_is_for_the_rare_class(api, spec, more):
    needs("time")
    model = api.train(spec | {"threshold": {"recall": 0.95}} | more)
    assert api.evaluate(model, stored(api, customers(3000, 1)))["recall"][0] == pytest.approx(0.95, abs=0.03)
    again = api.train(model["spec"])
    assert (again["positive"], again["threshold"]) == ("gone", pytest.approx(model["threshold"], rel=0.01))


def test_a_bare_threshold_is_never_reversed(api, spec, model):
    assert "`positive`" in problem(api.post("/train", json=spec | {"threshold": 0.9}))
    assert "`positive`" in refusal(api, model, threshold=0.9)
    with pytest.raises(RiskminError, match="`positive`"):
        offline.load(api.get(f"/models/{model['id']}/export").content).answers([], threshold=0.9)
    rows, named = {"dataset_id": spec["dataset_id"]}, {"threshold": 0.9, "positive": "stays"}
    reply = api.predict(model, **rows, **named)
    assert reply["predictions"] == ["stays" if p > 0.9 else "gone" for _, p in reply["probabilities"]]
    assert api.predict(api.train(spec | named), **rows)["predictions"] == reply["predictions"]


@pytest.mark.parametrize("rule", [{"threshold": {"recall": 0.9}}, {"costs": {"gone": {"stays": 9}}}])
def test_min_probability_cannot_silence_one_class(api, spec, model, rule):
    decided, body = api.train(spec | rule), {"dataset_id": spec["dataset_id"], "min_probability": 0.6}
    assert "`guarantee`" in refusal(api, decided, min_probability=0.6)
    assert "`guarantee`" in problem(api.post(f"/models/{decided['id']}/evaluate", json=body))
    assert "`guarantee`" in refusal(api, model, min_probability=0.6, threshold=0.1, positive="gone")
    assert set(api.predict(model, **body)["predictions"]) == {"gone", "stays", None}


@pytest.mark.parametrize("write", [files.csv, files.parquet])
def test_fractions_are_classes_only_if_the_user_says_so(api, write):
    file = write({"x": list(range(30)), "ratio": [0.5, 1.0, 1.5] * 10})
    spec = {"dataset_id": api.upload(file)["id"], "target": "ratio", "C": 1}
    assert "trains classifiers" in problem(api.post("/train", json=spec))
    named = api.upload(file, types='{"ratio": "category"}')
    assert [float(each) for each in api.train(spec | {"dataset_id": named["id"]})["classes"]] == [0.5, 1, 1.5]


def test_a_matrix_may_not_have_fractions_as_labels(api):
    def spec(labels):
        return {"dataset_id": api.upload(files.npy(np.eye(8)), files.npy(labels))["id"], "C": 1}

    assert "trains classifiers" in problem(api.post("/train", json=spec(np.arange(8) % 2 / 2)))
    assert api.train(spec(np.arange(8) % 2 * 1.0))["classes"] == [0, 1]


def test_contributions_and_coefficients_speak_for_the_positive_class(api, spec, model):
    (weight,) = (w for w in api.items(f"/models/{model['id']}/coefficients") if w["column"] == "spend")
    assert (weight["class"], weight["against"]) == ("gone", "stays")
    assert weight["weight"] == pytest.approx(0.2, abs=0.03) and weight["scaled_weight"] > 0
    row = {"spend": 80, "plan": "a", "noise": 0.5}
    for asked, sign in (({}, 1), ({"positive": "stays"}, -1)):
        reply = api.predict(model, instances=[row], explain=1, **asked)
        (why,), term = reply["explanations"], reply["explanations"][0]["contributions"][0]["contribution"]
        assert why["class"] == asked.get("positive", "gone")
        assert term == pytest.approx(sign * weight["weight"] * (80 - customers()["spend"].mean()))
        assert why["baseline"] + term + why["remainder"] == pytest.approx(-sign * reply["scores"][0][0])


def test_every_family_is_explained_unasked(api):
    model = trained(api, customers(200), model="kernel", C=1)
    (why,) = api.predict(model, instances=[[75, "a", 0.5]], explain=1)["explanations"]
    assert (why["class"], why["contributions"][0]["column"]) == ("gone", "spend")
    assert why["contributions"][0]["contribution"] > 0


def test_a_text_is_explained_by_its_words(api):
    frame = customers(300).assign(note=lambda rows: "the customer said that it " + rows["y"])
    dataset = stored(api, frame, types='{"note": "text"}')
    model = api.train({"dataset_id": dataset["id"], "target": "y", "C": 10})
    reply = api.predict(model, dataset_id=dataset["id"], explain=1000)
    assert reply["explanations"][0]["baseline"] == pytest.approx(-np.mean(reply["scores"]))
    assert max(abs(each["remainder"]) for each in reply["explanations"]) < 1e-9
    terms = reply["explanations"][frame["y"].tolist().index("gone")]["contributions"]
    by_word = {each["level"]: each["contribution"] for each in terms if each["column"] == "note"}
    assert by_word["gone"] > 10 * abs(by_word.get("customer", 0)) and "stays" not in by_word


@pytest.mark.parametrize("classes", [2, 3])
def test_a_sparse_row_s_empty_columns_count_too(api, classes):
    random = np.random.default_rng(0)
    values = random.random((90, 60)) * (random.random((90, 60)) < np.linspace(0.02, 0.3, 60))
    dataset = api.upload(files.sparse_npz(sparse.csr_array(values)), files.npy(np.arange(90) % classes))
    model = api.train({"dataset_id": dataset["id"], "C": 10})
    coef = api.arrays(f"/models/{model['id']}/weights")["coef"]
    explanations = api.predict(model, dataset_id=dataset["id"], explain=20)["explanations"]
    for row, why in zip(values, explanations, strict=True):
        terms = (row - values.mean(axis=0)) * coef[:, why["class"] if classes > 2 else 0]
        expected = {column: terms[column] for column in np.argsort(-np.abs(terms))[:20]}
        found = {each["column"]: each["contribution"] for each in why["contributions"]}
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "more"),
    [
        (("no", "yes"), {"C": 1e-4}),
        (("yes", "no"), {"C": 1e-4, "costs": {"no": {"yes": 0.5}}}),
        ((1, 2, 3), {"C": 1e-3}),
        ((1, 2, 3), {"C": 1e-3, "class_weight": {"2": 1.1}}),
    ],
)
def test_the_advice_on_one_class_gives_other_answers(api, labels, more):
    needs("time")
    frame = customers(600)
    rare = np.resize(labels[1:], 600)
    frame["y"] = np.where(frame["y"] == "gone", rare, labels[0])
    model = trained(api, frame, validation={"folds": 3}, **more)
    advice = json.loads(re.search("`(.*)`", message(model, "one_class_predicted"))[1])
    assert "one_class_predicted" not in codes(api.train(model["spec"] | advice))


def test_the_advice_on_weights_makes_a_goal_count_them(api):
    frame = customers(300).assign(n=np.resize([1, 3], 300))
    model = trained(api, frame, C=1, weight="n", threshold={"recall": 0.9})
    assert "(`weight_counts` true)" in message(model, "threshold_unweighted")
    counted = api.train(model["spec"] | {"weight_counts": True})
    assert not codes(counted) and counted["validation"]["rows"] == 600


@pytest.mark.parametrize(
    ("odd", "code", "mend"),
    [
        ("01", "similar_labels", lambda rows: rows.replace("01", "1")),
        ("none", "word_among_labels", lambda rows: rows[rows["y"] != "none"]),
    ],
)
def test_the_advice_on_labels_leaves_the_true_classes(api, odd, code, mend):
    frame = pd.DataFrame({"x": np.arange(30) % 7, "y": ["1", "2", odd] * 10})
    assert code in codes(trained(api, frame, C=1))
    assert trained(api, mend(frame), C=1)["classes"] == [1, 2]
