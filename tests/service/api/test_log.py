"""An alias's log, from a request to its rows, and their outcomes."""

import csv

import numpy as np
import pytest

from tests.support import files, pictures
from tests.support.api import expect, problem
from tests.support.live import ROWS, Live, shop_model


@pytest.fixture
def model(embedded_api):
    return shop_model(embedded_api)


@pytest.fixture
def live(embedded_api, model):
    return Live(embedded_api, model, key="order")


def test_the_setting_stays_until_it_is_changed(live, model):
    api, settings = live.api, {"key": "order", "days": 90, "share": 1}
    assert live.put(model_id=model["id"])["log"] == api.read(live.path)["log"] == settings
    assert live.put(log={"days": 7})["log"] == settings | {"days": 7}
    assert api.items("/aliases", name=live.name)[0]["log"]["days"] == 7
    live.ask(ROWS[:1])
    assert "log" not in live.put(log=False) and "ids" not in live.ask(ROWS[1:])
    assert api.read(live.path)["stopped_log"] == settings | {"days": 7}
    assert live.column("id") == ["a0"]
    assert problem(api.put(live.path, json={"log": {"days": 0}})).startswith("log.days: ")
    assert "model_id" in problem(api.put("/aliases/nobody", json={"log": True}))
    expect(api.delete(live.path), 204)
    live.put(model_id=model["id"])
    assert live.rows() == []
    assert "keeps no log" in problem(api.post(f"{live.path}/outcomes", json={"outcomes": []}), 409)


def test_only_what_the_alias_answered_is_logged(live, model):
    assert "ids" not in live.api.predict(model, instances=ROWS)
    problem(live.api.post("/predict", json={"model_id": live.name, "instances": [ROWS[0], {"size": 1}]}))
    first, second = live.ask(ROWS[:4]), live.ask(ROWS[4:], explain=1)
    rows = live.rows(limit=4)
    assert [row["id"] for row in rows] == first["ids"] + second["ids"] == [row["order"] for row in ROWS]
    assert [row["instance"] for row in rows] == ROWS
    assert [row["answer"] for row in rows] == first["predictions"] + second["predictions"]
    assert {(row["model_id"], row["label"]) for row in rows} == {(model["id"], None)}
    assert live.rows(id=["a3", "a1", "b"]) == [rows[1], rows[3]]


def test_a_row_without_a_usable_key_gets_a_new_id(live, model):
    usable, others = [17, 17.0, " 17 ", 2**70, "007"], [None, "", True, [1], {}, 1e20, "x" * 201]
    rows = [ROWS[0] | {"order": key} for key in usable + others] + [{"size": 1, "zip": "9A"}, [1, "9A"]]
    ids = live.ask(rows)["ids"] + live.ask(rows[-2:])["ids"]
    assert ids[:5] == ["17", "17", "17", str(2**70), "007"]
    assert len(set(ids[5:])) == 11 and live.column("id") == ids
    assert live.column("instance")[: len(rows)] == rows
    by_input = Live(live.api, model, key="Zip")
    assert by_input.ask([[1, "9A"], {"size": 1, "ZIP": "01234"}])["ids"] == ["9A", "01234"]
    assert Live(live.api, model, key="note.at").ask(ROWS[:2])["ids"] == ["0", "1"]


def test_a_share_keeps_an_id_always_or_never(embedded_api, model):
    live, rows = (
        Live(embedded_api, model, key="order", share=0.25),
        [ROWS[0] | {"order": at} for at in range(800)],
    )
    assert len(live.ask(rows)["ids"]) == len(live.ask(rows)["ids"]) == 800
    kept = live.column("id")
    assert kept[: len(kept) // 2] == kept[len(kept) // 2 :] and 150 < len(kept) / 2 < 250


def test_a_dataset_is_logged_as_the_model_read_it(live):
    table = b"order,size,zip\n007,-1,01234\n,,\n17.0,2,01234\n-x,1,01234\n,3,01234\n"
    body = {"model_id": live.name, "dataset_id": live.api.upload(("new.csv", table))["id"]}
    reply = live.api.post("/predict", json=body, headers={"Accept": "text/csv"})
    answers, rows = list(csv.DictReader(reply.text.splitlines())), live.rows()
    assert [each["id"].lstrip("'") for each in answers] == [row["id"] for row in rows]
    assert (rows[0]["id"], rows[3]["id"]) == ("007", "-x")
    again = live.ask([row["instance"] for row in rows])["probabilities"]
    assert [float(each["probability_yes"]) for each in answers] == pytest.approx([each[1] for each in again])
    saved = live.api.upload(("answers.csv", reply.content))
    assert live.tell(dataset_id=saved["id"], target="prediction") == (5, 0)


def test_a_datasets_codes_keep_their_digits(live):
    dataset = live.api.upload(("new.csv", f"order,size,zip\n{2**60 + 1},1,9A\n007,2,9A\n".encode()))
    ids = live.ask(dataset_id=dataset["id"])["ids"]
    assert ids == [row["order"] for row in live.column("instance")] == [str(2**60 + 1), "007"]


def test_outcomes_from_a_table(live):
    live.ask([ROWS[0] | {"order": key} for key in (1, 2, 3, 4)])
    live.tell((3, "no"))
    # pandas writes 1.0 in a column with a gap.
    saved = live.api.upload(("late.csv", b"Order;Paid\n1.0;YES\n2.0;no\n3.0;\n;no\n9.0;no\n2.0;lost\n"))
    assert live.tell(dataset_id=saved["id"]) == (3, 2)
    assert live.column("label") == ["yes", "lost", "no", None]
    reply = live.api.post(f"{live.path}/outcomes", json={"dataset_id": saved["id"], "key": "number"})
    assert '"Order"' in problem(reply)
    bad = [{"id": 4, "label": "no"}, {"id": 1, "label": ["yes"]}]
    assert "one class" in problem(live.api.post(f"{live.path}/outcomes", json={"outcomes": bad}))
    assert live.column("label")[3] is None
    assert live.tell((4, 2**70)) == (1, 0) and live.column("label")[3] == str(2**70)


def test_erasing(live):
    live.ask(ROWS)
    assert "ids" in problem(live.api.delete(f"{live.path}/log?ids=a1"))
    problem(live.api.delete(f"{live.path}/log?id="))
    expect(live.api.delete(f"{live.path}/log", params={"id": ["a1", "a4", "b"]}), 204)
    assert live.column("id") == ["a0", "a2", "a3", "a5"] and live.tell(("a1", "no")) == (0, 1)
    live.ask(ROWS)
    expect(live.api.delete(f"{live.path}/log"), 204)
    assert live.rows() == []


def test_tensors(live, model):
    def tensor(name, datatype, *data):
        return {"name": name, "datatype": datatype, "shape": [len(data), 1], "data": data}

    def infer(*key):
        inputs = [tensor("size", "FP64", -2, 2), *key, tensor("zip", "BYTES", "9A", "9A")]
        return live.api.post(f"/v2/models/{live.name}/infer", json={"inputs": inputs})

    keyed, plain = (
        expect(each)["outputs"][-1] for each in (infer(tensor("order", "INT64", 5, 2**60 + 1)), infer())
    )
    assert keyed == {"name": "ids", "datatype": "BYTES", "shape": [2], "data": ["5", str(2**60 + 1)]}
    assert live.api.read(f"/v2/models/{live.name}")["outputs"][-1]["name"] == "ids"
    assert "shape" in expect(infer(tensor("order", "INT64", 5)), 400)["error"]
    assert live.column("id") == keyed["data"] + plain["data"] and live.column("answer") == ["no", "yes"] * 2
    live.put(log=False)
    assert expect(infer(tensor("order", "INT64", 5, 6)))["outputs"][-1]["name"] == "probabilities"


def test_tags_and_texts(embedded_api):
    texts = ["the bill is wrong", "send my money back", "wrong bill so money back", "hello to you all"]
    tags = [["bill"], ["refund"], ["bill", "refund"], []]
    dataset = embedded_api.upload(
        files.jsonl({"text": texts * 10, "tags": tags * 10}), types='{"text": "text"}'
    )
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "tags", "C": 10})
    live = Live(embedded_api, model)
    ids = live.ask([[text] for text in texts])["ids"]
    assert live.tell(*zip(ids, [["Bill"], "refund|new", None, []], strict=True)) == (4, 0)
    assert live.column("answer") == tags and live.column("label") == [["bill"], ["new", "refund"], None, []]


@pytest.mark.parametrize("kind", ["dense", "sparse", "pictures"])
def test_rows_that_are_no_table(embedded_api, kind):
    values = np.random.default_rng(0).integers(0, 2, (20, 4, 4)) * 255
    labels = values[:, 0, 0] // 255
    if kind == "pictures":
        named = {f"{labels[at]}/{at}.png": values[at].astype(np.uint8) for at in range(20)}
        file = "all.zip", pictures.zipped({name: pictures.saved(each) for name, each in named.items()})
    else:
        rows = values.reshape(20, -1)
        file = files.npz(X=rows, y=labels) if kind == "dense" else files.libsvm(rows, labels)
    dataset = embedded_api.upload(file)
    live = Live(
        embedded_api, embedded_api.train({"dataset_id": dataset["id"], "C": 1, "loss": "hinge"}), key="file"
    )
    whole = live.ask(dataset_id=dataset["id"])
    again = live.ask(live.column("instance"))
    assert np.ravel(again["scores"]) == pytest.approx(np.ravel(whole["scores"]))
    assert live.column("id") == whole["ids"] + again["ids"]
    assert (whole["ids"] == again["ids"]) == (kind == "pictures")
