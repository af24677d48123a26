"""A prediction has one answer for each row sent, and rows without a value change no model."""

import csv
import io

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import files
from tests.support.needs import needs
from tests.support.tables import OF_TABLES

EMPTY = (None, None)
SAVERS = [files.csv, files.jsonl, files.parquet, files.xlsx]
TRAINING = {
    "x": [row / 4 for row in range(40)],
    "kind": ["red", "blue", "blue", "green"] * 10,
    "y": ["no"] * 15 + ["yes", "no"] * 5 + ["yes"] * 15,
}
ROWS = st.lists(
    st.tuples(st.sampled_from([None, 0.5, 9.25]), st.sampled_from([None, None, "red", "blue"])),
    min_size=1,
    max_size=5,
)


@pytest.fixture(scope="module")
def training(embedded_api):
    return embedded_api.upload(files.csv(TRAINING))


@pytest.fixture(scope="module")
def linear(embedded_api, training):
    return embedded_api.train({"dataset_id": training["id"], "target": "y", "lambda": 0.1})


@pytest.fixture(scope="module", params=OF_TABLES)
def trained(request, embedded_api, training):
    return embedded_api.train({"dataset_id": training["id"], "target": "y", "model": request.param})


def scores_one_by_one(api, model, rows):
    instances = [{"x": x, "kind": kind} for x, kind in rows]
    return [api.predict(model, instances=[instance])["scores"][0] for instance in instances]


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(ROWS, st.sampled_from(SAVERS[:3]), st.booleans())
@example([EMPTY, (0.5, "red"), EMPTY, (9.25, None), EMPTY], files.csv, False)
@example([EMPTY, (0.5, "red"), EMPTY, (9.25, None)], files.xlsx, True)
@example([EMPTY, EMPTY], files.csv, True)
def test_each_row_gets_the_answer_that_it_would_get_alone(
    embedded_api, training, trained, rows, save, is_like
):
    needs("time")
    file = save({"x": [x for x, _ in rows], "kind": [kind for _, kind in rows]})
    dataset = embedded_api.upload(file, **({"like": training["id"]} if is_like else {}))
    answers = embedded_api.predict(trained, dataset_id=dataset["id"], keep=["kind"])
    assert dataset["rows"] + dataset["empty_rows"] == len(answers["predictions"]) == len(rows)
    assert answers["kept"]["kind"] == [kind for _, kind in rows]
    np.testing.assert_allclose(answers["scores"], scores_one_by_one(embedded_api, trained, rows), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x,kind\n,\n0.5,red\n\n  \n,\n", {}),
        ("x,kind,note\n,\n0.5,red,a\n , ,\n", {}),
        ('x\tkind\n""\t""\n0.5\tred\n\t', {}),
        (",\n0.5,red\n,\n", {"column_names": "x,kind"}),
        ('{}\n{"x": 0.5, "kind": "red"}\n\n{"x": null}\n', {}),
    ],
)
def test_ways_to_write_an_empty_row(embedded_api, linear, text, options):
    dataset = embedded_api.upload(("new", text.encode()), **options)
    body = {"model_id": linear["id"], "dataset_id": dataset["id"], "keep": ["x"]}
    reply = embedded_api.post("/predict", json=body, headers={"Accept": "text/csv"})
    assert [row["x"] for row in csv.DictReader(io.StringIO(reply.text))] == ["", "0.5", ""]
    assert "empty_rows" in reply.headers["riskmin-warnings"]


def test_a_blank_line_is_a_row_of_a_table_with_one_column(embedded_api, training):
    model = embedded_api.train(
        {"dataset_id": training["id"], "target": "y", "ignore": ["kind"], "lambda": 0.1}
    )
    dataset = embedded_api.upload(("new", b'x\n\n0.5\n\n9.25\n""\n\n\n'))
    answers = embedded_api.predict(model, dataset_id=dataset["id"], keep=["x"])
    assert answers["kept"]["x"] == [None, 0.5, None, 9.25, None]


@pytest.mark.parametrize("save", SAVERS)
def test_empty_rows_change_neither_a_model_nor_its_evaluation(embedded_api, training, save):
    needs("time")
    padded = embedded_api.upload(
        save({name: [None, *cells[:7], None, *cells[7:], None, None] for name, cells in TRAINING.items()})
    )
    assert (padded["rows"], padded["columns"]) == (training["rows"], training["columns"])
    clean, model = (
        embedded_api.train({"dataset_id": each["id"], "target": "y"}) for each in (training, padded)
    )
    assert (model["lambda"], model["validation"]) == (clean["lambda"], clean["validation"])
    assert embedded_api.evaluate(model, padded) == embedded_api.evaluate(clean, training)
