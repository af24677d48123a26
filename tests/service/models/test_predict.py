import json

import numpy as np
import pytest

from tests.support.api import problem
from tests.support.files import npz, table

AGE = [20, 31, 45, 52, 28, 60, 39, 47]
PAY = [9, 3, 4, 8, 1, 7, 2, 6]
TOWN = ["Ayr", "Ely", "Ayr", "Rye", "Ely", "Rye", "Ayr", "Ely"]
BOUGHT = [0, 0, 1, 1, 0, 1, 1, 0]
ROW = {"age": 30, "pay": 5, "town": "Ayr"}


def train(api, bought=BOUGHT, **spec):
    dataset = api.upload(table(age=AGE, pay=PAY, town=TOWN, bought=bought))
    return api.train({"dataset_id": dataset["id"], "target": "bought", "lambda": 0.01} | spec)


@pytest.fixture(scope="module")
def shop(api):
    return train(api)


@pytest.mark.parametrize(
    ("bought", "multiclass"),
    [(BOUGHT, "auto"), ("abcabcab", "softmax"), ("abcabcab", "ovr")],
    ids=["binary", "softmax", "ovr"],
)
def test_the_label_is_the_argmax_of_the_probabilities(api, bought, multiclass):
    model = train(api, bought, multiclass=multiclass)
    instances = [[age, pay, "Ely"] for age in range(0, 100, 10) for pay in range(10)]
    reply = api.predict(model, instances=instances)
    assert len(set(reply["predictions"])) > 1
    assert reply["predictions"] == [reply["classes"][k] for k in np.argmax(reply["probabilities"], axis=1)]
    assert np.sum(reply["probabilities"], axis=1) == pytest.approx(1)


def test_a_hinge_model_has_scores_but_no_probabilities(api):
    model = train(api, loss="hinge")
    reply = api.predict(model, dataset_id=model["dataset_id"])
    assert reply["probabilities"] is None
    assert reply["predictions"] == [int(score > 0) for (score,) in reply["scores"]]


def test_a_threshold_moves_the_answer(api, wdbc, model):
    reply = api.predict(model, dataset_id=wdbc["id"], threshold=0.99)
    assert reply["predictions"] == [
        "M" if malignant > 0.99 else "B" for _, malignant in reply["probabilities"]
    ]


@pytest.mark.parametrize(
    ("written", "classes"),
    [(["false", "true"], [False, True]), (["10", "9"], [9, 10]), (["01", "02"], ["01", "02"])],
    ids=["booleans", "numbers", "codes"],
)
def test_labels_come_back_in_their_own_type(api, written, classes):
    model = train(api, [written[label] for label in BOUGHT])
    reply = api.predict(model, dataset_id=model["dataset_id"])
    assert (
        json.dumps(reply["classes"]) == json.dumps(sorted(set(reply["predictions"]))) == json.dumps(classes)
    )


def test_every_way_to_send_a_row_gives_the_same_score(api, shop):
    instances = [
        ROW,
        dict(reversed(ROW.items())),
        ROW | {"age": 30.0, "pay": 5.0},
        ROW | {"note": "ignored"},
    ]
    scores = api.predict(shop, instances=instances)["scores"]
    scores += api.predict(shop, instances=[[30, 5, "Ayr"]])["scores"]
    uploaded = api.upload(table(town=["Ayr"], pay=[5], age=[30]))
    scores += api.predict(shop, dataset_id=uploaded["id"])["scores"]
    assert np.ravel(scores) == pytest.approx([scores[0][0]] * 6, rel=1e-12)


def test_null_is_a_missing_value(api, shop):
    uploaded = api.upload(table(age=["", 30], pay=[5, 5], town=["Ayr", "Ayr"]))
    expected = api.predict(shop, dataset_id=uploaded["id"])["scores"]
    scores = api.predict(shop, instances=[ROW | {"age": None}, ROW])["scores"]
    assert np.ravel(scores) == pytest.approx(np.ravel(expected))


def test_an_unseen_category_counts_as_none_of_the_known_ones(api, shop):
    listed = api.items(f"/models/{shop['id']}/coefficients")
    (ayr,) = [item["weight"] for item in listed if (item["column"], item["level"]) == ("town", "Ayr")]
    reply = api.predict(shop, instances=[ROW, ROW | {"town": "Oban"}])
    (known,), (unseen,) = reply["scores"]
    assert unseen == pytest.approx(known - ayr)
    assert any("town" in warning["message"] for warning in reply["warnings"])


@pytest.mark.parametrize(
    ("instance", "named"),
    [
        ('{"age": 30, "town": "Ayr"}', "pay"),
        ('{"age": 30, "pay": "abc", "town": "Ayr"}', "pay"),
        ('{"age": 30, "pay": NaN, "town": "Ayr"}', "pay"),
        ('{"age": 30, "pay": 1e999, "town": "Ayr"}', "pay"),
        ("[30, 5]", "3"),
    ],
)
def test_one_bad_row_fails_the_request_and_is_named(api, shop, instance, named):
    good = json.dumps(ROW if instance.startswith("{") else list(ROW.values()))
    body = f'{{"model_id": "{shop["id"]}", "instances": [{", ".join([good] * 7)}, {instance}]}}'
    detail = problem(api.post("/predict", content=body, headers={"Content-Type": "application/json"}))
    assert named in detail and "7" in detail


def test_a_dataset_that_lacks_a_column_is_refused(api, shop):
    uploaded = api.upload(table(age=[30], town=["Ayr"]))
    assert "pay" in problem(api.post("/predict", json={"model_id": shop["id"], "dataset_id": uploaded["id"]}))


def test_a_matrix_model_takes_sparse_instances(api):
    dataset = api.upload(npz(X=np.eye(4), y=[0, 1, 0, 1]))
    model = api.train({"dataset_id": dataset["id"], "lambda": 0.01})
    dense = api.predict(model, instances=[[0, 2, 0, 1]])
    sparse = api.predict(model, instances=[{"indices": [1, 3], "values": [2, 1]}])
    assert sparse["scores"][0] == pytest.approx(dense["scores"][0])
    assert sparse["predictions"] == [1]


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (["gone", "stays", ""], {}),
        (["GONE", "stays", "Stays"], {}),
        (["GONE", "stays", "kept", ""], {"GONE": "gone", "kept": None}),
        (["1", "2"], {1: None, 2: None}),
    ],
)
def test_the_labels_that_need_a_map_are_listed(api, labels, unknown):
    training = api.upload(("a.csv", b"x,y\n1,gone\n2,gone\n3,stays\n4,stays\n"))
    model = api.train({"dataset_id": training["id"], "target": "y", "C": 1})
    rows = "".join(f"{at},{label}\n" for at, label in enumerate(labels))
    body = {"dataset_id": api.upload(("b.csv", f"x,y\n{rows}".encode()))["id"]}
    listed = api.post(f"/models/{model['id']}/unknown_labels", json=body).json()["items"]
    assert {each["label"]: each["likely"] for each in listed} == unknown
    assert api.post(f"/models/{model['id']}/evaluate", json=body).status_code == (422 if unknown else 200)


def test_the_labels_of_an_identifier_are_too_many_to_list(api):
    training = api.upload(("a.csv", b"x,y\n1,gone\n2,gone\n3,stays\n4,stays\n"))
    model = api.train({"dataset_id": training["id"], "target": "y", "C": 1})
    rows = "".join(f"1,id{at}\n" for at in range(10_001))
    body = {"dataset_id": api.upload(("b.csv", f"x,y\n{rows}".encode()))["id"]}
    assert "10001 different labels" in problem(api.post(f"/models/{model['id']}/unknown_labels", json=body))


def test_a_model_knows_the_layout_of_its_deleted_table(api):
    table = api.upload(("a.csv", b"y;note;x\na;p;1,5\na;q;2,5\nb;p;3,5\nb;q;4,5\n"))
    model = api.train({"dataset_id": table["id"], "target": "y", "ignore": ["note"], "C": 1})
    assert api.delete(f"/datasets/{table['id']}").is_success
    layout = api.read(f"/models/{model['id']}/layout")
    assert layout == {"columns": ["y", "note", "x"], "target": "y", "decimal": ","}

    model = api.train({"dataset_id": api.upload(npz(X=np.eye(4), y=[0, 1, 0, 1]))["id"], "C": 1})
    assert api.read(f"/models/{model['id']}/layout")["columns"] == []


def test_labels_spelt_another_way_are_refused_until_mapped(api, test_data):
    training = api.upload(test_data / "adult/adult.data.gz")
    held_out = api.upload(test_data / "adult/adult.test.gz", skip_rows="1", like=training["id"])
    model = api.train({"dataset_id": training["id"], "target": "column_15", "C": 1})

    detail = problem(api.post(f"/models/{model['id']}/evaluate", json={"dataset_id": held_out["id"]}))
    assert "label_map" in detail
    assert detail.count(">50K") > detail.count(">50K.") > 0

    found = api.evaluate(model, held_out, label_map={"<=50K.": "<=50K", ">50K.": ">50K"})
    assert found["rows"] == 16_281
    assert found["error_rate"] < 0.16
