"""Datasets that are made of a log, and of other datasets."""

import base64
import io
import json
import uuid
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

from riskmin.client import Client, RiskminError
from riskmin.service.backend import Backend
from riskmin.service.data.datasets.listing import page_of_rows
from riskmin.service.jobs.gathering import gathered
from riskmin.service.settings import Settings
from tests.support import files
from tests.support.api import codes, expect, problem

AWKWARD = "order;Size;day;price;share;zip;flag;member;v;note;topics;user.age;w;shop;paid\n" + "".join(
    f"{1000 + at};{at % 7},5;{13 + at % 9}/02/2024;1.20{at % 5},50 €;{at % 11},5%;"
    f"{['01', '1.10', '1.1', 'NA'][at % 4]};{at % 2};{['true', 'false', ''][at % 3]};[{at % 3}, {at % 5}];"
    f"{['late again', 'very good'][at % 5 > 1]};{['aa|b', 'b', ''][at % 3]};{at % 13};"
    f"{1 + at % 2};s{at % 12};{['no', 'yes'][at % 7 > 3]}\n"
    for at in range(48)
)
PLAIN = {
    **{"Size": 1.234, "day": "01/02/2024", "price": 1201.234, "share": 0.07, "zip": "1.10", "flag": 1},
    **{"member": True, "v": [1, 2.5], "note": "late", "topics": ["aa", "b"], "user.age": 4},
}
ODD = {
    **{" SIZE": "1.234,5", "Day": "2024-02-15T10:00+02:00", "price": "(1.200,5 €)", "share": "3,125 %"},
    **{"zip": 1.1, "flag": "Yes", "member": "N", "v": "[1, null]", "note": " Very GOOD ", "topics": "aa|b"},
    "user": {"age": "7", "town": "Ulm"},
}
INSTANCES = [
    PLAIN | {"order": 17, "paid": "no", "id": "theirs", "logged_at": 5, "w": 3, "shop": "s1"},
    ODD | {"order": "b"},
    list(PLAIN.values()),
    dict.fromkeys(PLAIN) | {"order": "d", "w": "heavy"},
    PLAIN
    | {"order": "e", "Size": "NA", "day": "?", "zip": "new", "member": "maybe", "v": "NA", "topics": ""},
    PLAIN | {"order": "f", "Size": -999, "zip": "NA", "price": "1.234", "note": "NA", "topics": []},
]
KEPT = ("name", "type", "format", "length")


class Live:
    def __init__(self, api, dataset, log=None, **spec):
        self.api, self.dataset, self.name = api, dataset, uuid.uuid4().hex
        self.client = Client(str(api.base_url))
        self.model = api.train({"dataset_id": dataset["id"], "C": 1, **spec})
        expect(api.put(f"/aliases/{self.name}", json={"model_id": self.model["id"], "log": log or {}}))

    def ask(self, instances, labels=()):
        answer = self.api.predict({"id": self.name}, instances=instances)
        outcomes = [{"id": id, "label": label} for id, label in zip(answer["ids"], labels, strict=False)]
        if outcomes:
            expect(self.api.post(f"/aliases/{self.name}/outcomes", json={"outcomes": outcomes}))
        return answer

    def copy(self, **options):
        return self.client.upload(alias=self.name, **options)

    def assert_same_answers(self, answer, dataset):
        again = self.api.predict(self.model, dataset_id=dataset["id"])
        np.testing.assert_allclose(again["scores"], answer["scores"], rtol=1e-12, atol=1e-12)

    def gathered(self, *ids):
        backend = Backend(Settings(data_dir=self.api.data_dir))
        return gathered(backend, self.name, backend.models.load(self.model["id"])[0], self.model["spec"], ids)


@pytest.fixture(scope="module")
def awkward(embedded_api):
    types = json.dumps({"topics": "tags", "note": "text"})
    dataset = embedded_api.upload(("a.csv", AWKWARD.encode()), types=types, missing_values="NA,?,-999")
    roles = {"target": "paid", "weight": "w", "validation": {"group": "shop", "folds": 2}}
    live = Live(embedded_api, dataset, {"key": "order"}, **roles)
    assert [each["name"] for each in live.model["inputs"]] == list(PLAIN)
    return live, live.ask(INSTANCES, ["YES", "no", "yes", "no", "yes"])


def test_logged_rows_give_the_answers_that_their_instances_got(awkward):
    live, answer = awkward
    dataset = live.copy()
    live.assert_same_answers(answer, dataset)
    rows = live.client.rows(dataset["id"])
    assert [row["order"] for row in rows] == answer["ids"]
    assert [row["paid"] for row in rows] == ["yes", "no", "yes", "no", "yes", None]
    assert (rows[0]["id"], rows[0]["logged_at"], rows[1]["user.town"]) == ("theirs", 5, "Ulm")
    assert rows[0]["logged_at_2"].startswith(str(datetime.now(UTC).year))
    assert dataset["origin"]["alias"] == live.name
    (said,) = (each["message"] for each in dataset["warnings"] if each["code"] == "unreadable_values")
    assert "1 logged values" in said  # the weight "heavy"


def test_retraining_gets_the_models_columns_and_a_copy_does_not_double_the_log(awkward):
    live, _ = awkward
    with live.gathered(live.dataset["id"], live.copy()["id"]) as found:
        assert found.sizes == [48, 0, 5] and len(found.times) == 5
        table, backend = found.dataset, Backend(Settings(data_dir=live.api.data_dir))
        for column, before in zip(table.public_columns()[1:], live.dataset["columns"][1:], strict=True):
            assert [column.get(key) for key in KEPT] == [before.get(key) for key in KEPT]
        assert table.numbers("w")[48:].tolist() == [3, 1, 1, 1, 1]
        assert table.text("shop")[48:50].to_pylist() == ["s1", None]
        first, second = (
            backend.datasets.commit(found.draft(np.array(rows), "x")) for rows in ([49, 48], [0])
        )
    live.assert_same_answers(live.api.predict(live.model, instances=INSTANCES[1::-1]), {"id": first})
    assert live.client.rows(second) == live.client.rows(live.dataset["id"], 1)


@pytest.mark.parametrize("labels", [[0, 1], [["a"], ["a", "b"]]], ids=["classes", "tags"])
def test_training_takes_only_the_inputs_and_the_labelled_rows(embedded_api, labels):
    sizes = [round(float(each), 3) for each in np.random.default_rng(0).normal(size=12)]
    known = [labels[size > 0.2] for size in sizes]
    dataset = embedded_api.upload(files.jsonl({"size": sizes, "y": known}))
    live = Live(embedded_api, dataset, target="y")
    live.ask([{"size": 50.0, "hint": 1}])
    start = datetime.now(UTC)
    live.ask([{"size": size, "hint": size} for size in [*sizes, 70.0]], known)
    copy = live.copy()
    model = embedded_api.train({"dataset_id": copy["id"], "target": "y", "C": 1})
    assert [each["column"] for each in model["left_out"]] == ["id", "logged_at", "hint"]
    assert model["classes"] == live.model["classes"] and "unlabelled_rows" in codes(model)
    scores = (embedded_api.predict(each, instances=[[0], [1]])["scores"] for each in (model, live.model))
    np.testing.assert_allclose(*scores, atol=1e-3)

    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1, "validation": {"dataset_id": copy["id"]}}
    judged = embedded_api.train(spec)
    assert judged["validation"]["rows"] == 12
    assert judged["validation"]["log_loss"] == pytest.approx(embedded_api.evaluate(judged, copy)["log_loss"])

    both = live.client.upload(source=[dataset["id"], copy["id"]])
    assert both["rows"] == 26 and both["origin"]["sources"] == [dataset["id"], copy["id"]]
    assert len(embedded_api.train({"dataset_id": both["id"], "target": "y", "C": 1})["inputs"]) == 1
    assert (live.copy(since=start)["rows"], (early := live.copy(until=start))["rows"]) == (13, 1)
    assert "No logged row" in problem(
        embedded_api.post("/train", json={"dataset_id": early["id"], "target": "y"})
    )
    with pytest.raises(RiskminError, match="no rows in that time"):
        live.copy(until="2001-01-01")


def test_the_latest_labelled_row_of_an_id_counts_and_gets_a_time(embedded_api):
    days = [f"2024-01-{day:02}" for day in range(1, 25)]
    dataset = embedded_api.upload(files.csv({"x": [0.5, 1.5] * 12, "day": days, "y": [0, 1] * 12}))
    live = Live(embedded_api, dataset, {"key": "k"}, target="y", validation={"time": "day"})
    live.ask([{"k": 1, "x": 1}, {"k": 1, "x": 2}, {"k": 2, "x": 3, "day": "2025-01-01"}], [0, 1, "new"])
    live.ask([{"k": 2, "x": 4}])
    with live.gathered(dataset["id"]) as found:
        rows = page_of_rows(found.dataset, 23, 9)[0]
    assert [(row["x"], row["y"]) for row in rows] == [(1.5, "1"), (2, "1"), (3, "new")]
    assert rows[1]["day"].startswith(str(datetime.now(UTC).year)) and rows[2]["day"] == "2025-01-01"


def test_the_log_of_a_model_of_images_gives_images(embedded_api):
    pixels, png = np.random.default_rng(0).integers(0, 256, (8, 4, 4), np.uint8), io.BytesIO()
    dataset = embedded_api.upload(files.npz(X=pixels, y=np.arange(8) % 2))
    live = Live(embedded_api, dataset)
    Image.fromarray(pixels[0].repeat(3, 0).repeat(3, 1)).save(png, "png")
    picture = {"image": base64.b64encode(png.getvalue()).decode()}
    answer = live.ask([picture, pixels[1].ravel().tolist(), {"indices": [3], "values": [9]}], [1, 0])
    copy = live.copy()
    live.assert_same_answers(answer, copy)
    assert copy["image_shape"] == [4, 4]
    assert [row["label"] for row in live.client.rows(copy["id"])] == [1, 0, None]
    assert embedded_api.evaluate(live.model, copy)["unlabelled_rows"] == 1
    assert embedded_api.train({"dataset_id": copy["id"], "C": 1})["classes"] == [0, 1]
    with live.gathered(live.client.upload(source=[dataset["id"], copy["id"]])["id"]) as found:
        assert found.dataset.labels.tolist() == [0, 1] * 4 + [1, 0]
        assert [found.dataset.pictures.of_row(row) for row in (7, 8, 9)] == [b"", png.getvalue(), b""]


@pytest.mark.parametrize(
    ("fields", "status", "said"),
    [
        ({"alias": "nobody"}, 404, "alias: "),
        ({"alias": "a", "types": "{}"}, 422, "types: "),
        ({"alias": "a", "since": "soon"}, 422, "since: "),
        ({"source": "example", "until": "2025-01-01"}, 422, "alias: "),
        ({"source": ["example", "example"], "decimal": ","}, 422, "decimal: "),
        ({"source": ["example", "nothing"]}, 404, "source: "),
    ],
)
def test_a_refusal_names_the_field(embedded_api, fields, status, said):
    assert said in problem(embedded_api.post("/datasets", data=fields), status)
