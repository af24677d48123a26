"""Aliases' history and checks, filters on lists, and counts of predictions."""

import json
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from prometheus_client.parser import text_string_to_metric_families

from riskmin.service.api.metrics import PredictionCounts
from tests.support import files
from tests.support.api import codes, expect, problem
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment
from tests.support.tables import customers, stored, trained


def history(api, name):
    return [each["model_id"] for each in api.items(f"/aliases/{name}/history", limit=2)]


def test_rollbacks_undo_moves_one_by_one(api, spec):
    name, (a, b, c) = uuid4().hex, (api.train(spec)["id"] for _ in range(3))
    for id in (a, b, b, c):
        assert not codes(expect(api.put(f"/aliases/{name}", json={"model_id": id})))
    assert c in problem(api.post(f"/aliases/{name}/rollback", params={"undo": b}), 409)
    for id in (b, a):
        assert expect(api.post(f"/aliases/{name}/rollback"))["model_id"] == id
        assert api.predict({"id": name}, instances=[])["model_id"] == id
    assert "no earlier" in problem(api.post(f"/aliases/{name}/rollback"), 409)
    assert history(api, name) == [a, b, c, b, a]
    assert [move["rolls_back_to"] for move in api.items(f"/aliases/{name}/history")] == [None, a, b, a, None]

    expect(api.put(f"/aliases/{name}", json={"model_id": c}))
    expect(api.delete(f"/models/{a}"), 204)
    assert "deleted" in problem(api.post(f"/aliases/{name}/rollback"), 409)
    assert api.read(f"/aliases/{name}") == {"name": name, "model_id": c}
    expect(api.delete(f"/aliases/{name}"), 204)
    problem(api.get(f"/aliases/{name}/history"), 404)
    expect(api.put(f"/aliases/{name}", json={"model_id": b}))
    assert history(api, name) == [b]


def test_moves_at_the_same_time_are_all_recorded(api, spec):
    name, ids = uuid4().hex, [api.train(spec)["id"] for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda id: expect(api.put(f"/aliases/{name}", json={"model_id": id})), ids))
    moves = history(api, name)
    assert sorted(moves) == sorted(ids) and moves[0] == api.read(f"/aliases/{name}")["model_id"]


@pytest.mark.parametrize(
    ("change", "more", "code", "said"),
    [
        (lambda rows: rows.assign(age=rows["spend"]), {}, "other_inputs", '"age"'),
        (lambda rows: rows.assign(plan=rows["spend"]), {}, "other_inputs", "another type"),
        (lambda rows: rows[rows.columns[::-1]], {}, "other_inputs", "another order"),
        (lambda rows: rows.drop(columns="spend"), {}, "other_inputs", 'lacks "spend"'),
        (lambda rows: rows.assign(fee=rows["fee"].str.replace("$", "€")), {}, "other_inputs", '"fee"'),
        (
            lambda rows: rows.assign(day=rows["day"].replace("25/03", "03/25", regex=True)),
            {},
            "other_inputs",
            '"day"',
        ),
        (lambda rows: rows.assign(y=rows["y"].str.upper()), {}, "other_classes", '"GONE"'),
        (lambda rows: rows, {"positive": "stays"}, "other_threshold", "the reverse"),
        (lambda rows: rows, {"loss": "hinge"}, "other_threshold", "probabilities"),
        (lambda rows: rows, {"loss": "hinge", "calibrate": True}, None, None),
        (lambda rows: rows.rename(columns={"plan": "Plan"}), {}, None, None),
        (lambda rows: rows[9:], {"threshold": "f1"}, None, None),
    ],
)
def test_a_model_that_would_break_callers_is_refused(embedded_api, change, more, code, said):
    needs("time")
    api, path = embedded_api, f"/aliases/{uuid4().hex}"
    rows = customers(99).assign(
        fee=["$5", "$7", "$8"] * 33, day=["25/03/2024", "04/04/2024", "05/05/2024"] * 33
    )
    old, new = trained(api, rows, C=1)["id"], trained(api, change(rows), C=1, **more)["id"]
    expect(api.put(path, json={"model_id": old}))
    if code:
        assert said in problem(api.put(path, json={"model_id": new}), 409)
        assert api.read(path)["model_id"] == old
    moved = expect(api.put(path, json={"model_id": new, "require_compatible": not code}))
    assert codes(moved) == [code] * bool(code)
    assert expect(api.post(f"{path}/rollback", params={"undo": new}))["model_id"] == old


def test_a_model_of_three_classes_may_gain_probabilities(embedded_api):
    path, rows = f"/aliases/{uuid4().hex}", customers(99).assign(y=["a", "b", "c"] * 33)
    for loss in ("hinge", "logistic"):
        model = trained(embedded_api, rows, C=1, loss=loss)
        assert not expect(embedded_api.put(path, json={"model_id": model["id"]}))["warnings"]


def test_lists_are_filtered(api):
    mark = uuid4().hex
    dataset = stored(api, customers(99), name=f"Straße \x00 {mark}%.csv")
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1}
    models = [api.train(spec | {"name": name})["id"] for name in (f"ÉTÉ {mark}", None, f"{mark} été 2")]
    assert api.finish(api.submit(spec | {"C": None, "max_risk": 1e-9}))["status"] == "failed"

    def ids(path, **filters):
        return [each["id"] for each in api.items(path, limit=1, **filters)]

    assert ids("/datasets", name=f"STRASSE \x00 {mark}%") == [dataset["id"]] and not ids(
        "/datasets", name=f"{mark}_"
    )
    assert (
        ids("/models", name=mark.upper()) == models[::-2] and ids("/models", name=f"été {mark}") == models[:1]
    )
    assert ids("/models", dataset_id=dataset["id"]) == models[::-1] and not ids("/models", dataset_id="\x00")
    assert (
        len(ids("/jobs", dataset_id=dataset["id"], status="failed")) == 1
        and len(ids("/jobs", name=mark)) == 2
    )
    assert "status" in problem(api.get("/jobs", params={"status": "done"}))

    expect(api.delete(f"/datasets/{dataset['id']}"), 204)
    listed = [*api.items("/models", dataset_id=dataset["id"]), *api.items("/jobs", dataset_id=dataset["id"])]
    assert [each["dataset_name"] for each in listed] == [dataset["name"]] * 7


def test_predictions_are_counted_by_model_and_class(embedded_api):
    frame = customers(300).replace({"gone": 'go"ne\\'})
    model = trained(embedded_api, frame, C=1)
    answers = embedded_api.predict(model, dataset_id=model["dataset_id"], min_probability=0.6)["predictions"]
    answers += embedded_api.predict(model, instances=[[30, "a", 0.5]])["predictions"]
    counts = {
        sample.labels["class"]: sample.value
        for family in text_string_to_metric_families(embedded_api.get("/metrics").text)
        for sample in family.samples
        if sample.name == "riskmin_predictions_total" and sample.labels["model"] == model["id"]
    }
    assert counts == {label or "(none)": answers.count(label) for label in ('go"ne\\', "stays", None)}


def test_the_number_of_series_is_bounded():
    counts = PredictionCounts()
    for number in range(100):
        for id in ("busy", f"model_{number}"):
            counts.add(id, [(label, 1) for label in range(500)])
    (family,) = counts.collect()
    assert len(family.samples) == 32 * 21
    assert sum(sample.value for sample in family.samples if sample.labels["model"] == "busy") == 100 * 500


def test_lists_by_words_and_ids_and_in_brief(api):
    dataset = api.upload(files.table(town=[*"abc"] * 8, y=[0, 1] * 12), name="Straßen of the search")
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1, "validation": {}}
    plain, hinge = api.train(spec), api.train(spec | {"loss": "hinge"})

    def ids(path, **filters):
        return [each["id"] for each in api.items(path, **filters)]

    assert ids("/jobs", search="HINGE strassen") == [hinge["job_id"]]
    assert ids("/models", search=plain["id"][-8:]) == [plain["id"]] and not ids(
        "/models", search="strassen \0"
    )
    assert ids("/models", id=[plain["id"], "gone", "\0", hinge["id"]]) == [hinge["id"], plain["id"]]
    assert ids("/models", search="y of strassen") == [hinge["id"], plain["id"]]
    names = [f"{each['id'][-8:]}-alias" for each in (plain, hinge)]
    for name, model in zip(names, (plain, hinge), strict=True):
        expect(api.put(f"/aliases/{name}", json={"model_id": model["id"]}))
    for words in ("hinge strassen", hinge["id"], names[1]):
        assert [each["name"] for each in api.items("/aliases", search=words)] == names[1:]
    (brief,) = api.items("/models", id=plain["id"], brief=True)
    emptied = plain["validation"] | {"confusion": [], "precision": [], "recall": []}
    assert brief == plain | {"inputs": [], "classes": [], "validation": emptied}
    assert api.items("/datasets", id=dataset["id"], brief=True) == [dataset | {"columns": []}]


def test_a_model_lists_its_levels(embedded_api):
    towns = [f"town {number:03}" for number in range(201)]
    table = files.table(town=towns * 2, size=range(402), y=[0, 1] * 201)
    dataset = embedded_api.upload(table, types='{"town": "category"}')
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1})
    command = [SCRIPTS / "riskmin", "levels", model["id"], "--json", "--url", str(embedded_api.base_url)]
    listed = json.loads(run(command, env=environment({"no_proxy": "127.0.0.1"})))
    assert listed == [{"column": "town", "levels": towns[:200], "count": 201}]
