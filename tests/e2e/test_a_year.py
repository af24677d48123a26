"""A live model's year: deployment, late labels, a shift, the alarm, retraining, promotion and rollback."""

from uuid import uuid4

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from riskmin.service.settings import Settings
from riskmin.service.store.database import connect
from tests.support.api import expect, problem
from tests.support.callers import as_file, callers
from tests.support.logs import age
from tests.support.needs import needs

ROWS = 400  # of a month


def test_a_year(api):
    needs("time")
    random, name, awaited = np.random.default_rng(0), uuid4().hex, []
    path, alias = f"/aliases/{name}", {"id": name}
    database = api.settings.get("RISKMIN_DATABASE_URL")
    engine = connect(
        Settings(data_dir=api.data_dir, database_url=database, broker_url=None, storage_url=None)
    )

    def month(number, shift):
        """Its rows come on one day, and with them the labels of the month before. Return both periods."""
        age(engine, 30)
        rows, labels, _ = callers(random, ROWS, shift, first=number * 1000)
        ids = api.predict(alias, instances=rows)["ids"]
        late = awaited.pop() if awaited else []
        matches = expect(api.post(f"{path}/outcomes", json={"outcomes": [*late, {"id": "x", "label": "no"}]}))
        assert matches == {"matched": len(late), "unmatched": 1}
        awaited.append([{"id": id, "label": label} for id, label in zip(ids, labels, strict=True)])
        return sorted(api.items(f"{path}/monitor"), key=lambda period: period["start"])[-2:]

    def alarm():
        families = text_string_to_metric_families(api.get("/metrics").text)
        own = {"alias": name, "window": "1d"}
        found = (each for family in families for each in family.samples if each.labels == own)
        return next(each.value for each in found if each.name == "riskmin_alias_drifted_columns")

    def retrain(key, status=202):
        options = {"json": {"promote": True}, "headers": {"Idempotency-Key": name + key}}
        return expect(api.post(f"{path}/retrain", params={"wait": 300}, **options), status)

    dataset = api.upload(as_file(*callers(random, 600)[:2]))
    first = api.train({"dataset_id": dataset["id"], "target": "left", "metadata": {"commit": "abc"}})
    expect(api.put(path, json={"model_id": first["id"], "log": {"key": "id", "days": 400}}))
    assert "outcomes" in retrain("early", 409)["detail"]

    for number in range(1, 4):
        *_, latest = periods = month(number, shift=0)
        assert (latest["rows"], latest["labelled"], latest["drifted"]) == (ROWS, 0, [])
    assert alarm() == 0
    usual = periods[0]["evaluation"]["error_rate"]
    calm = retrain("calm")
    assert calm["not_promoted"]["code"] == "not_better" and api.read(path)["model_id"] == first["id"]

    for number in range(4, 10):
        labelled, latest = month(number, shift=1)
        assert latest["drifted"] == ["spend"]
    assert alarm() == 1 and labelled["labelled"] == ROWS and labelled["worse"]
    decayed = labelled["evaluation"]["error_rate"]
    assert decayed > usual + 0.15

    job = retrain("shifted")
    assert api.predict(alias, instances=[])["model_id"] == job["model_id"]
    rival, own = job["comparison"]["models"]
    assert job["promoted"] and own["verdict"] == "better" and rival["model_id"] == first["id"]
    assert retrain("shifted") == job
    assert "another body" in problem(
        api.post(f"{path}/retrain", json={}, headers={"Idempotency-Key": name + "calm"})
    )
    again = {"model_ids": [first["id"], job["model_id"]], "dataset_id": job["held_dataset_id"]}
    assert expect(api.post("/comparisons", json=again)) == job["comparison"]
    second = api.read(f"/models/{name}")
    assert (second["id"], second["parent_id"]) == (job["model_id"], first["id"])
    assert second["inputs"] == first["inputs"] and second["spec"]["metadata"] == {"commit": "abc"}
    assert second["lambda"] != first["lambda"]

    for number in range(10, 13):
        labelled, latest = month(number, shift=1)
    assert latest["model_ids"] == [second["id"]] and labelled["evaluation"]["error_rate"] < decayed - 0.1

    assert expect(api.post(f"{path}/rollback"))["model_id"] == first["id"]
    moves = [(each["reason"], each["job_id"], each["difference"]) for each in api.items(f"{path}/history")]
    assert moves == [
        ("rollback", None, None),
        ("retraining", job["id"], own["difference"]),
        ("request", None, None),
    ]
    assert sum(period["rows"] for period in api.items(f"{path}/monitor", period="month")) == 12 * ROWS

    expect(api.delete(path), 204)
    for id in (job["spec"]["dataset_id"], job["held_dataset_id"]):  # they held logged rows
        problem(api.get(f"/datasets/{id}"), 404)
    engine.dispose()
