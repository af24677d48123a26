"""A model of tags, from its upload to its bundle."""

import csv
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from riskmin import offline
from riskmin.client import Client
from riskmin.commands import summary
from riskmin.sklearn import RiskminClassifier
from riskmin.wire import RiskminError
from tests.support import files
from tests.support.api import codes, expect, problem
from tests.support.needs import needs

TAGS = ["=bill", "late", "refund"]


def sample(seed, tags=TAGS, rows=150):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    truth = (x + 0.5 * random.normal(size=x.shape) > [-0.4, 0.4, 1.0])[:, : len(tags)]
    lists = [[tag for tag, has in zip(tags, row, strict=True) if has] for row in truth]
    return dict(zip("abc", x.T.tolist(), strict=True)) | {"y": lists}, truth


@pytest.fixture(scope="module")
def api(embedded_api):
    needs("time")
    return embedded_api


def trained(api, tags=TAGS, **spec):
    dataset = api.upload(files.jsonl(sample(0, tags)[0]))
    return api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.01} | spec)


@pytest.fixture(scope="module")
def model(api):
    return trained(api)


def indicators(lists, tags=TAGS):
    return np.array([[tag in own for tag in tags] for own in lists])


@pytest.mark.parametrize("has_unknown", [False, True])
def test_figures_are_scikit_learns(api, model, has_unknown):
    columns, known = sample(1)
    columns["y"][:20] = [own + ["new"] * has_unknown for own in columns["y"][:20]]
    dataset, tags = api.upload(files.parquet(columns)), TAGS + ["new"] * has_unknown
    figures, reply = api.evaluate(model, dataset), api.predict(model, dataset_id=dataset["id"])
    truth, answers = indicators(columns["y"], tags), indicators(reply["predictions"], tags)
    probabilities, shares = np.array(reply["probabilities"]), sample(0)[1].mean(axis=0)
    assert (answers[:, :3] == (probabilities > model["threshold"])).all()
    precision, recall, _, support = metrics.precision_recall_fscore_support(known, answers[:, :3])
    constants = [np.tile(np.arange(len(tags)) < count, (150, 1)) for count in (1, 2)]
    wanted = {
        "micro_f1": metrics.f1_score(truth, answers, average="micro"),
        "macro_f1": metrics.f1_score(truth, answers, average="macro"),
        "precision": precision,
        "recall": recall,
        "support": support,
        "error_rate": 1 - metrics.accuracy_score(truth, answers),
        "log_loss": sum(map(metrics.log_loss, known.T, probabilities.T)),
        "baseline_log_loss": sum(map(metrics.log_loss, known.T, np.tile(shares, (150, 1)).T)),
        "baseline_error_rate": 1 - metrics.accuracy_score(truth, constants[0]),
        "baseline_micro_f1": metrics.f1_score(truth, constants[1], average="micro"),
    }
    for name, value in wanted.items():
        assert figures[name] == pytest.approx(value), name
    assert codes(figures) == ["unknown_tags"] * has_unknown and figures["seen_rows"] == 0
    unknown = api.post(f"/models/{model['id']}/unknown_labels", json={"dataset_id": dataset["id"]}).json()
    assert unknown["items"] == [{"label": "new", "likely": None}] * has_unknown
    assert not codes(api.evaluate(model, dataset, label_map={"new": "late"}))
    assert f"{figures['micro_f1']:.4f}" in "".join(summary.beside_baseline(figures, TAGS, ""))


def test_training_rows_are_known_among_others(api, model):
    some = {name: cells[:40] for name, cells in sample(0)[0].items()}
    figures = api.evaluate(model, api.upload(files.jsonl(some)))
    assert figures["seen_rows"] == 40 and figures["error_interval"] is None


@pytest.mark.parametrize(("count", "loss"), [(1, "hinge"), (2, "hinge"), (2, "logistic")])
def test_every_route_gives_the_same_answers(api, count, loss):
    tags, (columns, _) = TAGS[:count], sample(2, TAGS[:count], rows=30)
    model, rows = trained(api, tags, loss=loss), files.records(columns)
    path, reply = f"/models/{model['id']}", api.predict(model, instances=rows, top_k=1, explain=1)
    assert model["tags"] and model["classes"] == tags and model["positive"] is None
    best = [tags[at] for at in np.argmax(reply["scores"], axis=1)]
    assert (
        [top["class"] for (top,) in reply["top"]] == [why["class"] for why in reply["explanations"]] == best
    )
    assert {(each["class"], each["against"]) for each in api.items(f"{path}/coefficients")} == {
        (tag, None) for tag in tags
    }

    counted = f'riskmin_predictions_total{{class="=bill",model="{model["id"]}"}}'
    assert f"{counted} {indicators(reply['predictions'])[:, 0].sum()}.0" in api.get("/metrics").text

    body = {"model_id": model["id"], "instances": rows}
    header, *lines = csv.reader(
        io.StringIO(api.post("/predict", json=body, headers={"Accept": "text/csv"}).text)
    )
    assert [name.partition("_")[2] for name in header[1:]] == tags
    assert [line[0] for line in lines] == ["|".join(own).replace("=", "'=") for own in reply["predictions"]]

    inputs = [{"name": name, "shape": [30], "datatype": "FP64", "data": columns[name]} for name in "abc"]
    label = expect(api.post(f"/v2{path}/infer", json={"inputs": inputs}))["outputs"][0]
    assert label["datatype"] == "BOOL"
    assert np.array_equal(np.reshape(label["data"], label["shape"]), indicators(reply["predictions"], tags))

    bundle, frame = offline.load(api.get(f"{path}/export").content), pd.DataFrame(columns)
    assert bundle.predict(frame).tolist() == reply["predictions"]
    assert bundle.importances(frame)[0]["column"] in "ab"[:count] and bundle.drift(frame)["rows"] == 30
    on_server = Client(str(api.base_url)).model(model["id"]).evaluate(frame[list("abc")], columns["y"])
    assert bundle.evaluate(frame)["micro_f1"] == on_server["micro_f1"]


def test_thresholds(api, model):
    rows = files.records(sample(1, rows=3)[0])
    assert api.predict(model, instances=rows, threshold=0)["predictions"] == [TAGS] * 3
    assert api.predict(model, instances=rows, threshold=1)["predictions"] == [[]] * 3
    assert trained(api, threshold=0.7)["threshold"] == 0.7
    keen = trained(api, threshold={"recall": 0.95})
    assert 0.95 <= np.average(keen["validation"]["recall"], weights=keen["validation"]["support"]) < 0.96
    assert sum(each["rows"] for each in api.read(f"/models/{model['id']}/curves")["reliability"]) == 450


def test_what_is_for_classes_is_refused(api, model):
    rules = {"costs": {"late": {"refund": 2}}}, {"guarantee": {"sets": 0.9}}
    for field in ({"positive": "late"}, *rules, {"class_weight": "balanced"}):
        reply = api.post("/train", json={"dataset_id": model["dataset_id"], "target": "y"} | field)
        assert problem(reply).startswith(f"{next(iter(field))} is for a choice of one class")
    for field in ({"positive": "late"}, {"min_probability": 0.5}, {"threshold": 2}):
        reply = api.post("/predict", json={"model_id": model["id"], "instances": [[0, 0, 0]]} | field)
        assert next(iter(field)) in problem(reply)
    with pytest.raises(ValueError, match="For tags"):
        RiskminClassifier().fit(np.zeros((2, 1)), [["a", "b"], []])


def test_an_alias_does_not_move_from_tags_to_classes(api, model):
    dataset = api.upload(files.jsonl(sample(0)[0] | {"y": TAGS * 50}))
    other = api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.01})
    expect(api.put("/aliases/tagger", json={"model_id": model["id"]}))
    assert "a list of tags" in problem(api.put("/aliases/tagger", json={"model_id": other["id"]}), 409)
    api.delete("/aliases/tagger")


def test_tags_that_no_column_explains_draw_a_warning(api, model):
    dataset = api.upload(files.jsonl(sample(0)[0] | {"y": sample(1)[0]["y"]}))
    noise = api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 0.01})
    assert "no_better_than_constant" in codes(noise) and not codes(model)


@pytest.mark.parametrize(
    "change",
    [
        {"tags": False, "threshold": None},
        {"classes": [1, 2, 3]},
        {"classes": list("aab")},
        {"shares": None},
        {"target": None},
    ],
)
def test_a_bundle_whose_tags_do_not_fit_is_refused(api, model, change):
    changed, whole = io.BytesIO(), io.BytesIO(api.get(f"/models/{model['id']}/export").content)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, json.dumps(json.loads(content) | change) if name == "model.json" else content)
    with pytest.raises(RiskminError, match="tag"):
        offline.load(changed.getvalue())
