"""Amounts and vectors from upload to prediction, a dataset's rows, and `source`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from riskmin.client import Client
from tests.support import files
from tests.support.api import expect, problem
from tests.support.needs import needs

random = np.random.default_rng(0)
EMBEDDINGS = random.normal(size=(120, 6)).round(3)
PRICES = random.integers(100, 300_000, 120) / 100
COLUMNS = {
    "kind": ["a", "b", None] * 40,
    "embedding": [None, *EMBEDDINGS[1:].tolist()],
    "price": [f"${price:,.2f}" for price in PRICES],
    "rate": [f"{row % 17}%" for row in range(120)],
    "day": ["2024-02-29", "1969-12-31T23:59:59.250", None] * 40,
    "flag": [True, False] * 60,
    "y": np.where(EMBEDDINGS[:, 4] > 0, "up", "down").tolist(),
}


@pytest.fixture(scope="module")
def dataset(embedded_api):
    return embedded_api.upload(files.json_array(COLUMNS))


@pytest.mark.parametrize(
    "spec",
    [
        {"missing": "indicator"},
        {"model": "kernel", "C": 10},
        {"model": "mlp", "lambda": 0.001, "mlp": {"hidden": [16]}},
        {"model": "forest", "forest": {"trees": 30}},
        {"model": "boosting", "boosting": {"rounds": 20}},
        {"model": "auto", "auto": {"families": ["linear", "forest"]}},
    ],
    ids=lambda spec: spec.get("model", "linear"),
)
def test_every_family_answers_a_dataset_as_it_does_its_rows(embedded_api, dataset, spec):
    needs("time")
    api = embedded_api
    model = api.train({"dataset_id": dataset["id"], "target": "y", **spec})
    assert model["inputs"][1:4] == [
        {"name": "embedding", "type": "vector", "length": 6},
        {"name": "price", "type": "number", "format": "currency"},
        {"name": "rate", "type": "number", "format": "percent"},
    ]
    expected = api.predict(model, dataset_id=dataset["id"])
    assert np.mean(np.equal(expected["predictions"], COLUMNS["y"])) > 0.85
    for rows in (
        {"instances": files.records(COLUMNS)},
        {"instances": api.items(f"/datasets/{dataset['id']}/rows")},
        {"dataset_id": api.upload(files.csv(COLUMNS), like=model["id"])["id"]},
    ):
        assert np.allclose(api.predict(model, **rows)["scores"], expected["scores"])


def test_a_column_after_a_vector_is_the_one_that_is_made_monotone(embedded_api):
    columns = {"v": EMBEDDINGS.tolist(), "price": PRICES, "y": PRICES > 1500}
    dataset = embedded_api.upload(files.parquet(columns))

    def rise(direction):
        boosting = {"rounds": 10, "monotone": {"price": direction}}
        spec = {"dataset_id": dataset["id"], "target": "y", "model": "boosting", "boosting": boosting}
        reply = embedded_api.predict(embedded_api.train(spec), instances=[[[0] * 6, 10], [[0] * 6, 2900]])
        return np.diff(np.ravel(reply["scores"]))

    assert rise(1) > 0 >= rise(-1)


def test_a_frame_of_embeddings_gives_the_model_of_their_matrix(embedded_api):
    values = EMBEDDINGS.astype(np.float32)
    frame = pd.DataFrame({"embedding": list(values), "y": COLUMNS["y"]})
    with Client(str(embedded_api.base_url)) as client:
        model = client.fit(frame, target="y", C=1, scale="none", epsilon=1e-10)
        frame.loc[0, "embedding"] = np.nan
        scores = np.ravel(model.answers(frame)["scores"])
        assert client.upload(frame)["columns"][0]["missing"] == 1
    peer = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-12).fit(values.astype(float), frame.y)
    assert scores == pytest.approx(peer.decision_function([values.mean(axis=0), *values[1:]]), abs=1e-3)


def test_rows_come_typed_and_in_pages(embedded_api, dataset):
    path = f"/datasets/{dataset['id']}/rows"
    typed = COLUMNS | {"price": PRICES.tolist(), "rate": [row % 17 / 100 for row in range(120)]}
    assert embedded_api.items(path, limit=50) == files.records(typed)
    assert len(embedded_api.read(path)["items"]) == 100
    assert embedded_api.read(path, cursor="120") == {"items": [], "next": None}
    assert len(embedded_api.items("/datasets/example/rows")) == 569
    problem(embedded_api.get("/datasets/nothing/rows"), 404)


def test_a_matrix_gives_sparse_instances_with_their_labels(embedded_api):
    values, labels = np.array([[0, 1.5, 0], [2, 0, -3], [0, 0, 0]]), np.array([1, 0, 1])
    dataset = embedded_api.upload(files.npz(X=values, y=labels))
    rows = embedded_api.items(f"/datasets/{dataset['id']}/rows")
    assert rows == [
        {"indices": [1], "values": [1.5], "label": 1},
        {"indices": [0, 2], "values": [2, -3], "label": 0},
        {"indices": [], "values": [], "label": 1},
    ]
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    expected = embedded_api.predict(model, dataset_id=dataset["id"])["scores"]
    assert np.allclose(embedded_api.predict(model, instances=rows)["scores"], expected)


def test_a_page_of_wide_rows_is_short(embedded_api):
    def path(values):
        return f"/datasets/{embedded_api.upload(files.npy(values))['id']}/rows"

    wide = path(np.ones((10, 50_000), np.uint8))
    assert len(embedded_api.read(wide)["items"]) < len(embedded_api.items(wide)) == 10
    assert "limit" in problem(embedded_api.get(path(np.ones((1, 3_000_000), np.uint8))), 413)


def test_a_table_is_stored_again_with_other_types(api):
    first = api.upload(files.table(zip=[10115, 20095], age=[41, "soon"]), name="People")
    fields = {"source": first["id"], "types": '{"zip": "category"}', "missing_values": "soon"}
    second = expect(api.post("/datasets", data=fields), 201)
    assert second["name"] == "People" and api.read(f"/datasets/{first['id']}") == first
    api.delete(f"/datasets/{first['id']}").raise_for_status()
    rows = api.items(f"/datasets/{second['id']}/rows")
    assert rows == [{"zip": "10115", "age": 41}, {"zip": "20095", "age": None}]


def test_a_source_that_cannot_serve_is_refused(embedded_api, dataset):
    def refusal(status=422, **fields):
        return problem(embedded_api.post("/datasets", data=fields), status)

    assert "file: " in refusal(name="nothing")
    assert "either" in problem(embedded_api.post_dataset(files.table(a=[1]), source=dataset["id"]))
    assert "source: " in refusal(404, source="nothing")
    assert "matrix" in refusal(source=embedded_api.upload(files.npy(EMBEDDINGS))["id"])
    assert "header: " in refusal(source=dataset["id"], header="false")
    assert "`like`" in refusal(source=dataset["id"], like=dataset["id"])
    assert 'column "kind"' in refusal(source=dataset["id"], types='{"kind": "vector"}')
