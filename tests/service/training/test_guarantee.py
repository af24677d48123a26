"""A spec's `guarantee`, from /train to every way of asking the model."""

import csv
import io
import json
import re

import numpy as np
import pytest

from riskmin import offline
from tests.support import certificates
from tests.support.api import expect, problem
from tests.support.files import table
from tests.support.needs import needs

KINDS = {"error_rate": 0.1, "recall": 0.9, "sets": 0.9}


def columns(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows)).round(4)
    return {"a": a, "b": b, "y": np.where(2 * a + random.logistic(size=rows) > 0, "yes", "no")}


def spec_for(api, cells, **fields):
    return {"dataset_id": api.upload(table(**cells))["id"], "target": "y", "C": 1} | fields


@pytest.fixture(scope="module")
def models(embedded_api):
    spec = spec_for(embedded_api, columns(2400))
    own = {kind: embedded_api.train(spec | {"guarantee": {kind: level}}) for kind, level in KINDS.items()}
    return own | {"none": embedded_api.train(spec)}


@pytest.fixture(scope="module")
def new(embedded_api):
    cells = columns(2000, seed=1)
    return embedded_api.upload(table(**cells)), np.c_[cells["a"], cells["b"]], cells["y"]


def test_new_rows_get_what_was_promised(embedded_api, models, new):
    api, (dataset, _, labels) = embedded_api, new
    answers = {kind: api.predict(models[kind], dataset_id=dataset["id"]) for kind in KINDS}
    figures = {kind: api.evaluate(models[kind], dataset) for kind in KINDS}

    given = np.array(answers["error_rate"]["predictions"])
    is_answered = np.not_equal(given, None)
    assert figures["error_rate"]["error_rate"] == pytest.approx(np.mean((given != labels)[is_answered]))
    assert (
        figures["error_rate"]["error_interval"][0]
        < 0.1
        < 0.15
        < models["error_rate"]["validation"]["error_rate"]
    )
    assert figures["error_rate"]["coverage"] == pytest.approx(is_answered.mean())
    assert models["error_rate"]["guarantee"]["answered"] == pytest.approx(is_answered.mean(), abs=0.08)

    assert 0.9 < np.mean(np.array(answers["recall"]["predictions"])[labels == "yes"] == "yes") < 0.98

    sets = answers["sets"]["sets"]
    coverage = np.mean([label in own for label, own in zip(labels, sets, strict=True)])
    assert figures["sets"]["set_coverage"] == pytest.approx(coverage) == pytest.approx(0.9, abs=0.05)
    assert figures["sets"]["set_size"] == pytest.approx(np.mean(list(map(len, sets))))
    assert models["sets"]["guarantee"]["rows"] == 600 and "sets" not in answers["recall"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_of_asking_agrees(embedded_api, models, new, kind):
    api, model, rows = embedded_api, models[kind], new[1][:40]
    answers = api.predict(model, instances=rows.tolist(), explain=1)
    labels, sets = answers["predictions"], answers.get("sets")
    assert (None in labels) == (kind == "error_rate") and len(answers["explanations"]) == 40

    bundle = offline.load(api.get(f"/models/{model['id']}/export").content)
    assert bundle.predict(rows).tolist() == labels and bundle.answers(rows).get("sets") == sets
    assert bundle.info["guarantee"] == model["guarantee"]

    body = {"model_id": model["id"], "instances": rows.tolist()}
    lines = list(
        csv.DictReader(io.StringIO(api.post("/predict", json=body, headers={"Accept": "text/csv"}).text))
    )
    assert [line["prediction"] or None for line in lines] == labels
    assert not sets or [json.loads(line["sets"]) for line in lines] == sets

    inputs = [
        {"name": name, "shape": [40], "datatype": "FP64", "data": each.tolist()}
        for name, each in zip("ab", rows.T, strict=True)
    ]
    reply = expect(api.post(f"/v2/models/{model['id']}/infer", json={"inputs": inputs}))
    data = {each["name"]: each["data"] for each in reply["outputs"]}
    assert np.where(data.get("answered", True), data["label"], None).tolist() == labels
    assert data.get("sets") == (sets and [label in own for own in sets for label in model["classes"]])
    only_labels = api.post(
        f"/v2/models/{model['id']}/infer", json={"inputs": inputs, "outputs": [{"name": "label"}]}
    )
    assert only_labels.is_success == (kind != "error_rate")

    graph = api.get(f"/models/{model['id']}/export", params={"format": "onnx"})
    assert graph.is_success if kind == "recall" else "guarantee" in problem(graph, 409)
    for field in ("threshold", "min_probability"):
        reply = api.post("/predict", json=body | {field: 0.6})
        assert expect(reply)["sets"] == sets if sets else "void" in problem(reply)


def test_an_alias_neither_gains_nulls_nor_loses_a_promise(embedded_api, models):
    def move(kind):
        return embedded_api.put("/aliases/promising", json={"model_id": models[kind]["id"]})

    expect(move("none"))
    assert "null" in problem(move("error_rate"), 409)
    expect(move("sets"))
    assert "guarantee" in problem(move("none"), 409)
    embedded_api.delete("/aliases/promising")


def test_the_rows_set_aside_have_no_part_in_the_model(embedded_api, models):
    needs("time")
    api, cells = embedded_api, columns(2400)
    certificates.check(api, models["sets"], np.c_[cells["a"], cells["b"]])
    is_aside = api.arrays(f"/models/{models['sets']['id']}/certificate")["row_weights"] == 0
    changed = cells | {"a": cells["a"] + 50 * is_aside, "y": np.where(is_aside, "no", cells["y"])}
    fields = {"guarantee": {"sets": 0.9}, "class_weight": "balanced", "calibrate": True, "C": None}
    one, other = (api.train(spec_for(api, each, **fields)) for each in (cells, changed))
    first, second = (api.predict(each, instances=[[1, 2], [-1, 0]])["probabilities"] for each in (one, other))
    assert is_aside.sum() == 600 and first == second
    assert one["guarantee"]["cutoff"] > other["guarantee"]["cutoff"]


@pytest.mark.parametrize(
    ("fields", "rows", "said"),
    [
        ({"validation": {"group": "c"}}, 20, "new group"),
        ({"validation": {"time": "c"}}, 100, "future"),
        ({"weight": "c", "weight_counts": True}, 4050, "independently"),
        ({"weight": "c", "weight_counts": False}, 100, "each row once"),
        ({"loss": "hinge", "search": {"C": [1, 2]}, "C": None}, 100, "independently"),
    ],
)
def test_it_counts_units_and_says_what_it_assumes(embedded_api, fields, rows, said):
    cells = columns(400) | {"c": 1 + np.arange(400) // 5}
    own = embedded_api.train(spec_for(embedded_api, cells, guarantee={"sets": 0.9}, **fields))["guarantee"]
    assert own["rows"] == rows and said in own["assumes"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_refusal_says_how_many_rows_would_do(embedded_api, kind):
    def submitted(rows):
        spec = spec_for(embedded_api, columns(rows), guarantee={kind: KINDS[kind]})
        return embedded_api.post("/train", json=spec)

    enough = int(re.search(r"About (\d+) rows", problem(submitted(30)))[1])
    job = embedded_api.finish(expect(submitted(enough), 202))
    assert enough < 500 and (kind == "error_rate" or job["status"] == "succeeded")


def test_what_cannot_be_promised_is_refused(embedded_api, models):
    api, spec = embedded_api, {"dataset_id": models["none"]["dataset_id"], "target": "y", "C": 1}
    for fields, said in [
        ({"guarantee": {"recall": 0.9, "sets": 0.9}}, "exactly one"),
        ({"guarantee": {"sets": 0.9, "confidence": 0.9}}, "on average"),
        ({"guarantee": {"recall": 0.9}, "threshold": 0.5}, "leave out threshold"),
        ({"search": {"guarantee.sets": [0.8, 0.9]}}, "cannot vary"),
    ]:
        assert said in problem(api.post("/train", json=spec | fields))
    job = api.finish(api.submit(spec | {"guarantee": {"error_rate": 0.05}, "ignore": ["a"]}))
    assert job["status"] == "failed" and "surest answers" in json.dumps(job["error"])


def test_rows_set_aside_cannot_come_back_as_a_validation_dataset(embedded_api):
    api, spec = embedded_api, spec_for(embedded_api, columns(200), guarantee={"sets": 0.9})
    same, other = ({"dataset_id": api.upload(table(**columns(200, seed)))["id"]} for seed in (0, 1))
    job = api.finish(api.submit(spec | {"validation": same}))
    assert job["status"] == "failed" and "void the promise" in json.dumps(job["error"])
    assert "shares no row" in api.train(spec | {"validation": other})["guarantee"]["assumes"]


def test_the_estimator_gives_nulls(embedded_api, new):
    needs("time")
    from riskmin.sklearn import RiskminClassifier

    (_, X, y), url = new, str(embedded_api.base_url)
    estimator = RiskminClassifier(url, C=1, guarantee={"error_rate": 0.1}).fit(X, y)
    assert set(estimator.predict(X)) == {"no", "yes", None}
    assert estimator.score(X, y) == np.mean(estimator.predict(X) == y)
    members = estimator.set_params(guarantee={"sets": 0.9}).fit(X, y).predict_sets(X)
    assert members[np.arange(len(y)), 1 * (y == "yes")].mean() == pytest.approx(0.9, abs=0.04)
