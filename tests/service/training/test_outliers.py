"""No single row decides lambda, a scale or a bin."""

import numpy as np
import pandas
import pytest
from scipy import sparse

from tests.support import WDBC, certificates, exports, files
from tests.support.api import codes, expect
from tests.support.needs import needs
from tests.support.oracle import random_case

CLEAN = random_case(0, rows=5000, width=10)


def as_table(features, labels):
    return files.table(**{f"x{at}": column for at, column in enumerate(features.T)}, y=labels)


def with_stray(features, row=7, column=3, value=9999):
    features = features.copy()
    features[row, column] = value
    return features


def message_of(model):
    (message,) = [each["message"] for each in model["warnings"] if each["code"] == "outlier"]
    return message


@pytest.fixture(scope="module")
def clean(embedded_api):
    return embedded_api.upload(as_table(*CLEAN[:2]))


@pytest.mark.parametrize(
    ("change", "value"),
    [
        ({}, 9999),
        ({}, -9999),
        ({"scale": "global"}, 1e300),
        ({"model": "mlp", "mlp": {"hidden": [8]}, "max_epochs": 3}, 9999),
        ({"model": "kernel", "kernel": {"landmarks": 30}, "C": 1, "outliers": "drop"}, 9999),
    ],
    ids=str,
)
def test_one_stray_cell_is_named_and_changes_little(embedded_api, clean, change, value):
    needs("time")
    api, spec = embedded_api, {"target": "y"} | change
    dirty = api.upload(as_table(with_stray(CLEAN.features, value=value), CLEAN.labels))
    expected, model = (api.train(spec | {"dataset_id": each["id"]}) for each in (clean, dirty))
    assert api.evaluate(model, clean)["error_rate"] < api.evaluate(expected, clean)["error_rate"] + 0.02
    assert 'Line 9, column "x3"' in message_of(model) and "outlier" not in codes(expected)
    assert model["spec"]["outliers"] == change.get("outliers", "clip")


@pytest.mark.parametrize(("outliers", "weight"), [("auto", 1), ("drop", 0)])
def test_a_stray_cell_in_wdbc(embedded_api, outliers, weight):
    frame = pandas.read_csv(WDBC)
    frame.iloc[100, 0] = 9999
    dataset = embedded_api.upload(("wdbc.csv", frame.to_csv(index=False).encode()))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "diagnosis", "outliers": outliers})
    assert model["validation"]["error_rate"] < 0.03 and "Line 102" in message_of(model)
    assert embedded_api.arrays(f"/models/{model['id']}/certificate")["row_weights"][100] == weight


@pytest.mark.parametrize("search", [{"model": ["forest", "linear"]}, {"penalty": ["none", "l2"]}], ids=str)
def test_a_search_pulls_cells_in_whichever_candidate_is_first(embedded_api, search):
    needs("time")
    api, values, labels = embedded_api, with_stray(CLEAN.features[:300]), CLEAN.labels[:300]
    model = api.train({"dataset_id": api.upload(files.npz(X=values, y=labels))["id"], "search": search})
    assert "pulled in" in message_of(model)
    assert api.read(f"/models/{model['id']}/leaderboard")["items"][-1]["spec"]["outliers"] == "clip"


def test_a_given_lambda_keeps_the_row_and_a_kept_row_does_not_choose_lambda(embedded_api):
    api, spec = embedded_api, {"dataset_id": None, "scale": "standard"}
    spec["dataset_id"] = api.upload(files.npz(X=with_stray(CLEAN.features), y=CLEAN.labels))["id"]
    given = api.train(spec | {"C": 1, "validation": {}})
    assert api.arrays(f"/models/{given['id']}/certificate")["row_weights"].all()
    assert "Row 7, column 3: 9999" in message_of(given)
    advised = api.train(spec | {"C": 1, "validation": {}, "outliers": "clip"})
    assert 'set outliers to "clip"' in message_of(given)
    assert advised["validation"]["error_rate"] < given["validation"]["error_rate"] - 0.02
    chosen = api.train(spec | {"outliers": "keep"})
    assert "clip_low" not in api.arrays(f"/models/{chosen['id']}/certificate")
    assert chosen["validation"]["error_rate"] < given["validation"]["error_rate"] + 0.005


def test_sparse_counts_with_heavy_tails(embedded_api):
    random = np.random.default_rng(0)
    counts = sparse.random_array((1500, 100), density=0.1, format="csr", rng=random)
    counts.data = np.ceil(random.lognormal(0, 2.5, counts.nnz))
    labels = 1 * (counts.log1p() @ random.normal(size=100) + random.normal(size=1500) > 0)
    spec = {"dataset_id": embedded_api.upload(files.sparse_npz(counts), files.npy(labels))["id"]}
    chosen, given = embedded_api.train(spec), embedded_api.train(spec | {"C": 1, "validation": {}})
    assert chosen["validation"]["error_rate"] < given["validation"]["error_rate"] + 0.02
    assert f"{counts.max():g}" in message_of(chosen)


@pytest.mark.parametrize("model", ["forest", "linear"])
def test_a_far_tail_that_is_the_rare_class_is_found(embedded_api, model):
    needs("time")
    random = np.random.default_rng(0)
    amounts = np.r_[random.uniform(0, 500, 20_000), random.uniform(5000, 9000, 8)].round(2)
    dataset = embedded_api.upload(files.table(amount=amounts, y=1 * (amounts > 500)))
    trained = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "model": model})
    assert embedded_api.predict(trained, instances=[[3], [499.9], [6000], [20_000]])["predictions"] == [
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("change", [{"scale": "standard", "C": 1}, {"model": "forest"}], ids=str)
def test_rounding_noise_is_no_feature(embedded_api, change):
    labels = np.arange(100) % 2
    dataset = embedded_api.upload(files.table(x=np.where(labels, 0.3, 0.1 + 0.2), y=labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y"} | change)
    first, second = embedded_api.predict(model, instances=[[0.3], [0.1 + 0.2]])["scores"]
    assert first == second


def genes(rows, seed, width=60):
    """Each of the first rows has one wild cell, in a gene of its own. All genes say a little of the label."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    values = random.normal(8 + 0.5 * labels[:, None], 1, (rows, width)).astype(np.float32).astype(float)
    values[np.arange(width // 2), random.permutation(width)[: width // 2]] = 5000
    return values, labels


FORMS = {
    "matrix": lambda values, labels: files.npz(X=values, y=labels),
    "table": as_table,
    "vector": lambda values, labels: files.jsonl({"genes": values.tolist(), "y": labels.tolist()}),
}


@pytest.mark.parametrize("form", FORMS)
def test_wild_cells_are_pulled_in_wherever_they_stand_in_new_rows(embedded_api, form):
    needs("time")
    api, (values, labels), (fresh, truth) = embedded_api, genes(80, 0), genes(30, 1)
    spec = {
        "dataset_id": api.upload(FORMS[form](values, labels))["id"],
        "target": "y" * (form != "matrix") or None,
    }
    model, new = api.train(spec), api.upload(FORMS[form](fresh, truth))
    assert api.arrays(f"/models/{model['id']}/certificate")["row_weights"].all()
    certificates.check(api, model, values)
    assert model["validation"]["error_rate"] < 0.1 and api.evaluate(model, new)["error_rate"] <= 0.1

    scores, weights = (
        api.predict(model, dataset_id=new["id"])["scores"],
        api.arrays(f"/models/{model['id']}/weights"),
    )
    by_hand = fresh.clip(weights["clip_low"], weights["clip_high"]) @ weights["coef"] + weights["intercept"]
    np.testing.assert_allclose(by_hand.ravel(), np.ravel(scores))
    bundle = api.get(f"/models/{model['id']}/export").content
    copy = expect(api.post("/models", files={"file": ("model.riskmin", bundle)}), 201)
    assert api.predict(copy, dataset_id=new["id"])["scores"] == scores
    again = api.train(model["spec"])
    assert again["metrics"]["objective"] == pytest.approx(model["metrics"]["objective"], rel=1e-3)


@pytest.mark.parametrize(
    "change", [{}, {"scale": "unit_rows"}, {"model": "auto", "auto": {"families": ["linear"]}}], ids=str
)
def test_a_graph_pulls_in_as_the_model_does_and_a_missing_cell_gets_an_ordinary_value(change):
    rows = exports.shoppers(200, 2, seed=0)
    rows[3]["width"] = 1e12
    trained = exports.train(exports.table_of(rows), **change)
    fresh = [rows[0] | {"length": length} for length in (1e6, 1e9, None)] + rows[:20]
    scores = trained.model.scores(trained.preprocessor.encode_instances(fresh)[0])
    assert scores[0] == scores[1] and np.abs(trained.preprocessor.source.fill[-5:]).max() < 10
    exports.check_export(trained, fresh)


def test_a_sparse_matrix_keeps_its_zeros_and_its_rows():
    values = sparse.random_array((300, 100), density=0.1, format="csr", rng=np.random.default_rng(0))
    labels, values.data[7] = 1 * (values @ np.linspace(-1, 1, 100) > 0), 1e6
    trained = exports.train(exports.sparse_matrix(values, labels))
    features, _ = trained.preprocessor.encode(exports.sparse_matrix(values, labels))
    assert features.nnz == values.nnz and 1 < features.max() <= 1.5
    exports.check_export(trained, values[:5].toarray().astype(np.float32).tolist())
