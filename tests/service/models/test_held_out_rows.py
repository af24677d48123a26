"""The list of held-out rows: the predictions behind `validation`, each at its line of the user's file."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix

from riskmin.client import Client
from riskmin.service.data.cells import tags
from tests.support import files
from tests.support.api import expect, problem
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment
from tests.support.tables import FAMILIES, customers, stored, trained

FOLDS = {"validation": {"folds": 2}}
QUICK = {"C": 1} | FOLDS


def listed(api, model, **query):
    """The list, once it is seen to give the model's figures."""
    rows, held = api.items(f"/models/{model['id']}/held_out", limit=200, **query), model["validation"]
    cases = [row["cases"] for row in rows]
    assert sum(cases) == held["rows"]
    is_wrong = [row["label"] != row["prediction"] for row in rows]
    assert np.average(is_wrong, weights=cases) == pytest.approx(held["error_rate"])
    if not model["tags"]:
        pairs = ([row[name] for row in rows] for name in ("label", "prediction"))
        confusion = confusion_matrix(*pairs, labels=model["classes"], sample_weight=cases)
        assert confusion.tolist() == held["confusion"]
    if held["log_loss"] is not None and max(cases) == 1 and not model["tags"]:
        assert -np.log([row["probability"] for row in rows]).mean() == pytest.approx(held["log_loss"])
    return rows


def as_csv(api, model, **query):
    reply = api.get(f"/models/{model['id']}/held_out", params=query, headers={"Accept": "text/csv"})
    assert reply.raise_for_status().headers["content-type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(reply.text)))


SPECS = {name: spec | FOLDS for name, spec in FAMILIES.items()} | {
    "out of bag": FAMILIES["forest"],
    "search": {"search": {"C": [0.01, 1]}} | FOLDS,
    "threshold": {"threshold": 0.1, "positive": "gone"} | QUICK,
    "calibrated": {"loss": "hinge", "calibrate": True} | QUICK,
    "holdout": {"C": 1, "validation": {"fraction": 0.3}},
    "in time": {"C": 1, "validation": {"time": "noise", "folds": 2}},
}


@pytest.mark.parametrize("name", SPECS)
def test_they_give_the_models_figures_and_are_the_files_rows(embedded_api, name):
    if name in ("auto", "additive", "boosting", "mlp"):
        needs("time")
    frame = customers(150)
    rows = listed(embedded_api, trained(embedded_api, frame, **SPECS[name]))
    places = [row["row"] for row in rows]
    assert [(row["line"], row["label"]) for row in rows] == [(at + 2, frame["y"][at]) for at in places]
    if name == "in time":
        assert places == sorted(frame["noise"].nlargest(len(places)).index)
    elif name != "holdout":
        assert places == list(range(150))


def test_a_validation_datasets_rows_have_the_answers_of_predict(embedded_api):
    api, frame = embedded_api, customers(160).assign(w=np.arange(160) % 4)
    other = stored(api, frame[100:])
    model = trained(api, frame[:100], C=1, weight="w", validation={"dataset_id": other["id"]})
    answers, rows = api.predict(model, dataset_id=other["id"]), listed(api, model)
    assert [row["row"] for row in rows] == [at for at in range(60) if at % 4]
    for row in rows:
        own = dict(zip(model["classes"], answers["probabilities"][row["row"]], strict=True))
        assert row["prediction"] == answers["predictions"][row["row"]]
        assert row["probability"] == pytest.approx(own[row["label"]])
        assert row["prediction_probability"] == pytest.approx(own[row["prediction"]])


def test_every_copy_has_its_line_below_a_title_and_between_blank_lines(embedded_api):
    random, frame = np.random.default_rng(0), customers(120)
    frame = frame.iloc[random.permutation(np.r_[:120, :60, :20])].reset_index(drop=True)
    frame.loc[::25, "y"] = "gone"  # so some copies differ in their label
    lines = ["Customers of 2024", "", "spend,plan,noise,y"]
    for line in frame.to_csv(index=False, header=False).splitlines():
        lines += [line, *[["", ",,,"][len(lines) % 2]] * (random.random() < 0.1)]
    dataset = embedded_api.upload(("table.csv", "\n".join(lines).encode()))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y"} | QUICK)
    expect(embedded_api.delete(f"/datasets/{dataset['id']}"), 204)

    rows, answers = listed(embedded_api, model), {}
    assert model["split"]["by"] == "copies" and len(rows) == 200
    assert [row["line"] for row in rows] == [at for at, line in enumerate(lines, 1) if "." in line]
    for row in rows:
        features, label = lines[row["line"] - 1].rsplit(",", 1)
        gone = row["probability"] if label == "gone" else 1 - row["probability"]
        assert row["label"] == label and answers.setdefault(features, gone) == pytest.approx(gone)


@pytest.mark.parametrize("spec", [QUICK, FAMILIES["forest"]], ids=["folds", "out of bag"])
def test_a_row_of_counts_is_listed_once_for_each_answer(embedded_api, spec):
    frame = customers(60).assign(n=np.arange(60) % 7)
    rows = listed(embedded_api, trained(embedded_api, frame, weight="n", weight_counts=True, **spec))
    assert len({(row["row"], row["prediction"]) for row in rows}) == len(rows)
    totals = np.bincount([row["row"] for row in rows], [row["cases"] for row in rows])
    assert totals.tolist() == frame["n"].tolist()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("spec", [{}, {"loss": "hinge"}, {"loss": "hinge", "multiclass": "ovo"}])
def test_wrong_labels_come_first(embedded_api, spec, classes):
    labels = np.arange(90) % classes
    features = np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.05, (90, 3))
    labels[[7, 41, 60]] = (labels[[7, 41, 60]] + 1) % classes
    dataset = embedded_api.upload(files.npz(X=features, y=labels))
    rows = listed(embedded_api, embedded_api.train({"dataset_id": dataset["id"]} | QUICK | spec), worst=True)
    assert {row["row"] for row in rows[:3]} == {7, 41, 60} and rows[0]["line"] is None
    figures = [row["margin" if spec else "probability"] for row in rows]
    assert figures == sorted(figures) and figures[2] < (0 if spec else 0.5) < figures[3]


def test_a_libsvm_files_comments_count_as_lines(embedded_api):
    text = "# made by hand\n\n" + "".join(f"{at % 2} 1:{at % 2 + at / 50}\n\n" for at in range(20))
    dataset = embedded_api.upload(("data.libsvm", text.encode()))
    rows = listed(embedded_api, embedded_api.train({"dataset_id": dataset["id"]} | QUICK))
    assert [(row["line"], row["label"]) for row in rows] == [(3 + 2 * at, at % 2) for at in range(20)]


def test_a_picture_has_its_name_which_is_no_formula_in_csv(embedded_api):
    buffer, names = io.BytesIO(), [f"{folder}/{at}.png" for folder in ("=dark", "light") for at in range(8)]
    with zipfile.ZipFile(buffer, "w") as packed:
        for at, name in enumerate(names):
            picture = Image.new("L", (4, 4), 250 if at == 2 else 10 * at + 80 * (at > 7))
            packed.writestr(name, files.saved(name, lambda file, own=picture: own.save(file, "PNG"))[1])
    dataset = embedded_api.upload(("pictures.zip", buffer.getvalue()))
    model = embedded_api.train({"dataset_id": dataset["id"]} | QUICK)
    assert [row["file"] for row in listed(embedded_api, model)] == names
    worst = as_csv(embedded_api, model, worst=True)[0]
    assert (worst["file"], worst["label"], worst["prediction"]) == ("'=dark/2.png", "'=dark", "light")


@pytest.mark.parametrize("spec", [{}, {"loss": "hinge"}])
def test_tags(embedded_api, spec):
    has = np.random.default_rng(0).random((120, 2)) < 0.5
    a, b = (has + np.random.default_rng(1).normal(0, 0.05, has.shape)).T.tolist()
    has[33, 0] ^= True
    labels = [np.array(["=a", "b"])[row].tolist() for row in has]
    dataset = embedded_api.upload(files.jsonl({"a": a, "b": b, "y": labels}))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y"} | QUICK | spec)
    assert [row["label"] for row in listed(embedded_api, model)] == labels
    assert listed(embedded_api, model, worst=True)[0]["line"] == 34
    cells = [row["label"] for row in as_csv(embedded_api, model)]
    assert cells == ["'" * ("=a" in each) + tags.joined(each) for each in labels]


def test_no_export_holds_them_and_a_refusal_says_why(embedded_api):
    needs("time")
    api, frame = embedded_api, customers(100)
    model = trained(api, frame, **QUICK)
    bundle = api.get(f"/models/{model['id']}/export").content
    with zipfile.ZipFile(io.BytesIO(bundle)) as packed:
        assert not [name for name in packed.namelist() if "held_out" in name]
        contents = b"".join(map(packed.read, packed.namelist()))
    for route in ("export?format=onnx", "weights", "certificate"):
        contents += api.get(f"/models/{model['id']}/{route}").raise_for_status().content
    assert np.array([row["probability"] for row in listed(api, model)[:2]]).tobytes() not in contents

    imported = expect(api.post("/models", files={"file": ("model.riskmin", bundle)}), 201)
    assert "imported" in problem(api.get(f"/models/{imported['id']}/held_out"), 409)
    assert "`validation`" in problem(api.get(f"/models/{trained(api, frame, C=1)['id']}/held_out"), 409)


def test_the_client_and_the_command_line(embedded_api):
    needs("time")
    model, url = trained(embedded_api, customers(100), **QUICK), str(embedded_api.base_url)
    worst = listed(embedded_api, model, worst=True)
    with Client(url, trust_env=False) as client:
        assert client.model(model["id"]).held_out(worst=True) == worst
    command = [SCRIPTS / "riskmin", "held-out", model["id"], "--worst", "--url", url]
    settings = environment({"no_proxy": "127.0.0.1"})
    assert json.loads(run([*command, "--limit", "3", "--json"], env=settings)) == worst[:3]
    written = csv.DictReader(io.StringIO(run([*command, "--csv"], env=settings)))
    pairs = [(int(row["line"]), float(row["probability"])) for row in written]
    assert pairs == [(row["line"], row["probability"]) for row in worst]
