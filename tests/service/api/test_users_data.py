"""Files as users have them, from upload to prediction."""

import csv
import io
import json

import numpy as np
import pytest

from tests.support import WDBC, files
from tests.support.api import expect, problem
from tests.support.needs import needs
from tests.support.processes import background
from tests.support.server import SCRIPTS, environment, serve, serve_without_worker

FORMS = {
    "german excel": lambda columns: files.csv(columns, ";", ",", "\ufeff", "\r\n"),
    "tsv with a title": lambda columns: files.csv(columns, "\t", above="Export of 5 May\n\n"),
    "quoted decimal commas": lambda columns: files.csv(columns, ",", ",", line_end="\r"),
    "empty rows and spaces": lambda columns: (
        "t.csv",
        files.csv(columns, line_end=" \n\n")[1].replace(b",", b" , "),
    ),
    "pandas": lambda columns: files.csv({"": range(len(next(iter(columns.values()))))} | columns),
    "json lines": lambda columns: files.gzipped(files.jsonl(columns)),
    "parquet": files.parquet,
    "xlsx": lambda columns: files.xlsx(columns, above=[["Export"], []]),
}
NOTES = {
    "id": [f"{row:03}" for row in range(40)],
    "note": [f"{['an awful, dull film', 'a truly great story'][row % 2]} number n{row}" for row in range(40)],
    "seen": [f"{13 + row % 7}/0{1 + row % 3}/2024" for row in range(40)],
    "stars": [row % 5 for row in range(40)],
    "kind": ["x", "y", "y", "x"] * 10,
    "y": ["=1+1", "good"] * 20,
}
NOTE = {"note": "A GREAT story!", "seen": "01/02/2024", "stars": 0, "kind": "x", "id": "@me"}


@pytest.mark.parametrize("name", ["wdbc", "bank"])
def test_every_saved_form_gives_the_clean_files_model(embedded_api, request, name):
    needs("time")
    path = WDBC if name == "wdbc" else request.getfixturevalue("test_data") / "tabular/bank.csv"
    header, *rows = csv.reader(path.read_text().splitlines(), delimiter="," if name == "wdbc" else ";")
    columns = {
        name: cells if any(map(str.isalpha, cells[0])) else list(map(float, cells))
        for name, cells in zip(header, zip(*rows, strict=True), strict=True)
    }

    def weights(file):
        model = embedded_api.train(
            {"dataset_id": embedded_api.upload(file)["id"], "target": header[-1], "C": 1}
        )
        return embedded_api.arrays(f"/models/{model['id']}/weights")

    clean = weights(path)
    for form, save in FORMS.items():
        found = weights(save(columns))
        assert all(np.array_equal(found[key], clean[key]) for key in clean), form


@pytest.fixture(scope="module")
def notes(embedded_api):
    dataset = embedded_api.upload(files.csv(NOTES))
    spec = {"dataset_id": dataset["id"], "target": "y", "ignore": ["id"], "text": {"ngrams": 2}}
    return dataset, embedded_api.train(spec)


def test_what_was_inferred_is_shown(notes):
    dataset, model = notes
    types = [(column["type"], column.get("format")) for column in dataset["columns"][1:4]]
    assert types == [("text", None), ("number", "date"), ("number", None)]
    assert dataset["read_as"].items() >= {"format": "csv", "delimiter": ",", "header": True}.items()
    assert model["spec"]["text"] == {"ngrams": 2, "weighting": "tfidf", "min_count": 1, "characters": None}


def test_raw_text_is_predicted_and_explained(embedded_api, notes):
    dataset, model = notes
    reply = embedded_api.predict(model, instances=[NOTE, NOTE | {"note": None}], explain=4, keep=["id"])
    assert reply["predictions"][0] == "good" and reply["kept"] == {"id": ["@me", "@me"]}
    assert {each["level"] for each in reply["explanations"][0]["contributions"]} == {
        "great",
        "story",
        "great story",
        None,  # the words that it lacks
    }
    stored = embedded_api.predict(model, dataset_id=dataset["id"], explain=2, keep=["id", "stars"])
    assert stored["kept"] == {"id": NOTES["id"], "stars": NOTES["stars"]}
    for (score,), why in zip(stored["scores"], stored["explanations"], strict=True):
        parts = sum(each["contribution"] for each in why["contributions"])
        assert why["baseline"] + parts + why["remainder"] == pytest.approx(score)
    instances = [dict(zip(NOTES, row, strict=True)) for row in zip(*NOTES.values(), strict=True)]
    assert np.allclose(embedded_api.predict(model, instances=instances)["scores"], stored["scores"])
    top = embedded_api.read(f"/models/{model['id']}/coefficients", limit=14)["items"]
    assert {each["column"] for each in top} == {"note"} and "dull film" in [each["level"] for each in top]
    assert "note=dull film" in embedded_api.arrays(f"/models/{model['id']}/weights")["feature_names"]


@pytest.mark.parametrize("kind", ["kernel", "mlp", "forest"])
def test_every_model_takes_text(embedded_api, notes, kind):
    needs("time")
    spec = {"dataset_id": notes[0]["id"], "target": "y", "ignore": ["id"], "model": kind}
    model = embedded_api.train(spec | ({"mlp": {"hidden": [16]}} if kind == "mlp" else {}))
    assert embedded_api.evaluate(model, notes[0])["error_rate"] == 0


def test_csv_answers_keep_text_as_text(embedded_api, notes):
    dataset, model = notes

    def rows(**body):
        reply = embedded_api.post(
            "/predict", json={"model_id": model["id"], **body}, headers={"Accept": "text/csv"}
        )
        assert reply.raise_for_status().headers["content-type"].startswith("text/csv")
        return list(csv.reader(io.StringIO(reply.text))), json.loads(reply.headers["riskmin-warnings"])

    (header, *body), _ = rows(dataset_id=dataset["id"], keep=["id", "note"])
    assert header == ["prediction", "probability_=1+1", "probability_good", "id", "note"]
    assert [row[0] for row in body] == ["'=1+1", "good"] * 20 and [row[4] for row in body] == NOTES["note"]
    (_, only), warnings = rows(instances=[NOTE | {"kind": "é\r\nnew", "stars": -1}], keep=["id", "stars"])
    assert only[3:] == ["'@me", "-1"] and warnings[0]["code"] == "unseen_category"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"instances": [NOTE | {"note": 5}]}, 'instances[0], field "note"'),
        ({"instances": [NOTE, NOTE | {"seen": "soon"}]}, 'instances[1], field "seen"'),
        ({"instances": [NOTE | {"stars": "abc"}]}, 'instances[0], field "stars"'),
        ({"instances": [NOTE], "keep": ["nope"]}, '"nope"'),
    ],
)
def test_a_bad_instance_is_named(embedded_api, notes, body, named):
    assert named in problem(embedded_api.post("/predict", json={"model_id": notes[1]["id"], **body}))


def test_a_nested_field_can_be_kept(embedded_api, notes):
    reply = embedded_api.predict(notes[1], instances=[NOTE | {"user": {"id": 7}}], keep=["user.id"])
    assert reply["kept"] == {"user.id": [7]}


def test_a_long_answer_streams_in_order(embedded_api):
    values = np.random.default_rng(0).normal(size=70_000).round(3)
    dataset = embedded_api.upload(files.csv({"x": values.tolist(), "y": (values > 0).tolist()}))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1})
    reply = embedded_api.predict(model, dataset_id=dataset["id"], keep=["x"])
    weights = embedded_api.arrays(f"/models/{model['id']}/weights")
    assert (
        reply["kept"]["x"] == values.tolist()
        and len(reply["predictions"]) == len(reply["probabilities"]) == 70_000
    )
    assert np.allclose(reply["scores"], values[:, None] * weights["coef"] + weights["intercept"])


def test_each_limit_is_a_setting_and_leaves_nothing_behind(tmp_path):
    needs("time")
    limits = {"width": 5, "columns": 4, "classes": 3, "nesting": 2, "instances": 2, "unpacked_bytes": 9999}
    with serve_without_worker(
        tmp_path, {f"RISKMIN_MAX_{name.upper()}": str(limit) for name, limit in limits.items()}
    ) as api:
        assert (
            api.read("/capabilities")["limits"].items() >= {f"max_{k}": v for k, v in limits.items()}.items()
        )
        for file, stated in [
            (files.npy(np.eye(6)), "limit is 5"),
            (("t", b"1,2,3,4,5\n"), "limit is 4"),
            (("t", b'{"a": {"b": {"c": 1}}}'), "2 levels"),
            (files.gzipped(("t", b"1,2\n" * 9999)), "9999 bytes"),
        ]:
            assert stated in problem(api.post_dataset(file), 413)
        assert not api.items("/datasets") and not list((tmp_path / "data/scratch").iterdir())
        dataset = api.upload(files.npz(X=np.eye(4), y=np.arange(4)))
        assert "limit is 3" in problem(api.post("/train", json={"dataset_id": dataset["id"]}))
        assert "limit is 3" in problem(api.get(f"/datasets/{dataset['id']}/labels"))
        assert "limit is 2" in problem(
            api.post("/predict", json={"model_id": "any", "instances": [[1]] * 3}), 413
        )


def test_a_fit_does_not_copy_data_larger_than_its_memory(tmp_path):
    needs("time")
    features = np.random.default_rng(0).normal(size=(70_000, 40))
    command = [SCRIPTS / "riskmin", "worker", "--data-dir", tmp_path / "data"]
    settings = environment({"RISKMIN_MAX_JOB_BYTES": str(10**6)})
    with background(command, tmp_path / "worker.log", env=settings), serve(tmp_path, workers=0) as api:
        wide = files.sparse_npz(np.hstack([features * (features > 0.1), np.zeros((70_000, 60))]))
        dataset = api.upload(wide, files.npy(features[:, 0] > 0.5))
        for spec in ({"penalty": "l1"}, {"loss": "hinge"}):
            assert api.train({"dataset_id": dataset["id"], "lambda": 1e-3} | spec)["converged"]
        assert max(path.stat().st_size for path in (tmp_path / "data/derived").rglob("*.npy")) < 10**6
        expect(api.delete(f"/datasets/{dataset['id']}"), 204)


@pytest.mark.parametrize(
    ("name", "target", "most"),
    [
        ("tabular/bank.csv", "y", 0.11),
        ("tabular/winequality-red.csv", "quality", 0.43),
        ("tabular/winequality-white.csv", "quality", 0.48),
        ("libsvm/heart_scale", None, 0.2),
        ("libsvm/w8a.gz", None, 0.02),
    ],
)
def test_public_files_train_as_they_are(embedded_api, test_data, name, target, most):
    model = embedded_api.train({"dataset_id": embedded_api.upload(test_data / name)["id"], "target": target})
    assert model["converged"] and model["validation"]["error_rate"] <= most


def test_adult_and_its_test_file(embedded_api, test_data):
    api = embedded_api
    model = api.train(
        {"dataset_id": api.upload(test_data / "adult/adult.data.gz")["id"], "target": "column_15"}
    )
    test = api.upload(test_data / "adult/adult.test.gz")
    detail = problem(api.post(f"/models/{model['id']}/evaluate", json={"dataset_id": test["id"]}))
    assert all(part in detail for part in ('">50K."', '">50K"', "label_map"))
    assert api.evaluate(model, test, label_map={"<=50K.": "<=50K", ">50K.": ">50K"})["error_rate"] <= 0.15
