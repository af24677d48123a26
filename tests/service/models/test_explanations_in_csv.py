import csv
import io

import numpy as np
import pytest

from tests.support.files import table


def predicted(api, model, **body):
    reply = api.post("/predict", json={"model_id": model["id"], **body}, headers={"Accept": "text/csv"})
    return csv.DictReader(io.StringIO(reply.raise_for_status().text))


@pytest.fixture(scope="module")
def model(embedded_api):
    """Of more rows than are explained at a time."""
    random = np.random.default_rng(0)
    size, town = random.integers(10, size=600), random.choice(["Ayr", "=Ely"], 600)
    columns = {"size": size.tolist(), "town": town.tolist(), "y": ((size > 4) + (town == "Ayr") * 1).tolist()}
    dataset = embedded_api.upload(table(**columns))
    return embedded_api.train({"dataset_id": dataset["id"], "target": "y", "C": 1, "scale": "none"})


def test_each_row_has_its_own_terms(embedded_api, model):
    api = embedded_api
    listed = api.items(f"/models/{model['id']}/coefficients")
    weights = {(str(each["class"]), each["column"], each["level"]): each["weight"] for each in listed}
    scores = api.predict(model, dataset_id=model["dataset_id"])["scores"]
    rows = predicted(
        api, model, dataset_id=model["dataset_id"], explain=2, explain_from="zero", keep=["size", "town"]
    )
    for row, own in zip(rows, scores, strict=True):
        label = row["explained_class"]
        expected = {("town", row["town"]): weights[label, "town", row["town"].removeprefix("'")]}
        if size := int(row["size"]):
            expected["size", ""] = size * weights[label, "size", None]
        found = {
            (row[f"column_{rank}"], row[f"level_{rank}"]): float(row[f"contribution_{rank}"])
            for rank in (1, 2)
            if row[f"contribution_{rank}"]
        }
        assert (
            label == row["prediction"]
            and row["town"] in ("Ayr", "'=Ely")
            and found == pytest.approx(expected)
        )
        assert float(row["baseline"]) + sum(found.values()) + float(row["remainder"]) == pytest.approx(
            max(own)
        )


def test_there_are_no_more_terms_than_columns_even_without_rows(embedded_api, model):
    terms = [f"{field}_{rank}" for rank in (1, 2) for field in ("column", "level", "contribution")]
    header = predicted(embedded_api, model, instances=[], explain=1000).fieldnames
    assert header[4:] == ["explained_class", "baseline", *terms, "remainder"]
