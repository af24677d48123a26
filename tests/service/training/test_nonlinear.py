"""Kernel machines, networks and forests, as a user meets them."""

import gzip
import json

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

from tests.support import CHECKOUT
from tests.support.api import expect, problem
from tests.support.files import npz, table
from tests.support.needs import needs
from tests.support.server import serve

SMALL_IMAGE = {"shape": [8, 8], "deskew": True}
KINDS = {
    "linear pairs": {"multiclass": "ovo", "C": 1, "image": SMALL_IMAGE},
    "svm": {"model": "kernel"},
    "virtual svm": {"model": "kernel", "C": 10, "multiclass": "ovr", "image": SMALL_IMAGE | {"jitter": 1}},
    "landmarks": {
        "model": "kernel",
        "loss": "logistic",
        "multiclass": "softmax",
        "kernel": {"landmarks": 60},
    },
    "network": {"model": "mlp", "mlp": {"hidden": [20, 10]}, "validation": {"fraction": 0.3}},
    "forest": {"model": "forest", "forest": {"trees": 20}, "validation": {"folds": 3}},
}


def test_every_kind_predicts_the_same_after_a_restart_and_from_its_own_spec(tmp_path):
    needs("time")
    features, labels = load_digits(n_class=4, return_X_y=True)
    instances = features[400:].tolist()
    with serve(tmp_path) as api:
        dataset = api.upload(npz(X=features[:400], y=labels[:400]))
        models = {name: api.train({"dataset_id": dataset["id"]} | spec) for name, spec in KINDS.items()}
        before = {name: api.predict(model, instances=instances) for name, model in models.items()}
    with serve(tmp_path) as api:
        for name, model in models.items():
            reply, again = before[name], api.train(model["spec"])
            assert api.predict(model, instances=instances) == reply
            assert model["converged"] and np.mean(reply["predictions"] != labels[400:]) < 0.12, name
            assert again["metrics"]["objective"] == pytest.approx(model["metrics"]["objective"], rel=2e-4), (
                name
            )
            assert api.evaluate(model, dataset)["error_rate"] < 0.02 and api.arrays(
                f"/models/{model['id']}/weights"
            )
            assert (reply["probabilities"] is None) == (name in ("linear pairs", "svm", "virtual svm"))
            if reply["probabilities"]:
                assert np.argmax(reply["probabilities"], axis=1).tolist() == reply["predictions"]
            alone = api.predict(model, instances=instances[:1])["scores"][0]
            assert alone == pytest.approx(reply["scores"][0], abs=1e-9)


@pytest.mark.parametrize("kind", ["kernel", "mlp", "forest"])
def test_a_target_and_a_model_are_enough(embedded_api, wdbc_spec, kind):
    needs("time")
    job = embedded_api.submit(wdbc_spec | {"model": kind, "validation": {"folds": 3}})
    model = embedded_api.model_of(job)
    assert model["converged"] and model["validation"]["error_rate"] < 0.06
    assert (model["metrics"]["duality_gap"] is None) == (kind != "kernel")
    fits = [event for event in embedded_api.items(f"/jobs/{job['id']}/progress") if event["stage"] == "fit"]
    assert len(fits) > 1 and fits[-1]["risk"] == model["metrics"]["risk"]
    assert "linear" in problem(embedded_api.get(f"/models/{model['id']}/coefficients"), 409)


def test_a_forest_reads_categories_and_missing_values_as_they_are(embedded_api):
    rows = np.arange(300)
    colour, size = np.array(["red", "green", "blue"])[rows % 3], np.where(rows % 5 == 0, np.nan, rows % 7)
    labels = (colour == "green") | np.isnan(size)
    dataset = embedded_api.upload(table(noise=rows * 7 % 11, colour=colour, size=size, y=labels))
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "model": "forest"})
    reply = embedded_api.predict(
        model, instances=[[1, "green", 3], [1, "red", None], [1, "red", 3], [1, "pink", None]]
    )
    assert reply["predictions"] == [True, True, False, True]
    assert reply["warnings"][0]["code"] == "unseen_category"
    ranked = embedded_api.items(f"/models/{model['id']}/importances", limit=2)
    assert [each["column"] for each in ranked] == ["colour", "size", "noise"]
    assert sum(each["importance"] for each in ranked) == pytest.approx(1)


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"kernel": {"gamma": 1}}, 'set model to "kernel"'),
        ({"model": "forest", "lambda": 0.1}, "lambda"),
        ({"model": "forest", "loss": "hinge"}, "loss"),
        ({"model": "forest", "scale": "standard"}, "scale"),
        ({"model": "forest", "mlp": {}}, "mlp"),
        ({"model": "mlp", "epsilon": 0.1}, "epsilon"),
        ({"model": "mlp", "solver": "newton"}, "adam, sgd"),
        ({"model": "mlp", "mlp": {"hidden": [10**6, 10**6]}}, "mlp.hidden ["),
        ({"model": "kernel", "loss": "logistic"}, "landmarks"),
        ({"model": "kernel", "solver": "dual_cd"}, "smo"),
        ({"model": "kernel", "kernel": {"degree": 2}}, "kernel.degree"),
        ({"model": "kernel", "kernel": {"type": "polynomial", "coef0": -1}}, "convex"),
        ({"solver": "smo"}, "model linear"),
        ({"image": {"shape": [28, 28]}}, "784"),
        ({"image": {"shape": [5, 6], "jitter": 1}}, 'set model to "kernel"'),
    ],
    ids=str,
)
def test_a_field_that_makes_no_sense_is_refused(embedded_api, wdbc_spec, spec, named):
    assert named in problem(embedded_api.post("/train", json=wdbc_spec | spec))


def test_a_job_too_large_for_memory_is_told_what_would_fit(tmp_path):
    needs("time")
    features = np.random.default_rng(0).normal(size=(20_000, 2))
    with serve(tmp_path, {"RISKMIN_MAX_JOB_BYTES": str(30 * 10**6)}) as api:
        dataset = api.upload(npz(X=features, y=(features**2).sum(axis=1) > 1.4))
        spec = {"dataset_id": dataset["id"], "model": "kernel", "C": 1}
        assert "kernel.landmarks 128" in problem(api.post("/train", json=spec))
        assert api.train(spec | {"kernel": {"landmarks": 128}})["metrics"]["error_rate"] < 0.02


@pytest.mark.parametrize(
    "spec",
    [
        {"model": "kernel", "C": 1, "kernel": {"type": "polynomial", "degree": 7, "gamma": 4000}},
        {"model": "mlp", "solver_options": {"batch_size": 1}, "max_epochs": 10**9},
        {"model": "forest", "forest": {"trees": 100_000}},
    ],
    ids=lambda spec: spec["model"],
)
def test_time_and_cancelling_end_every_kind(embedded_api, wdbc_spec, spec):
    needs("time")
    api, (features, labels) = embedded_api, load_iris(return_X_y=True)
    spec = spec | {"dataset_id": api.upload(npz(X=features, y=labels))["id"]}
    model = api.train(spec | {"max_seconds": 0.3})
    assert model["stop_reason"] in ("max_seconds", "stalled") and model["metrics"]["solve_seconds"] < 20
    assert len(api.predict(model, instances=features.tolist())["predictions"]) == 150
    job = api.submit(spec)
    assert any(event.name == "progress" for event in api.events(job))
    expect(api.post(f"/jobs/{job['id']}/cancel"))
    assert api.train(wdbc_spec | {"C": 1})["converged"]  # the only worker is free again


@pytest.mark.parametrize(
    "path", sorted((CHECKOUT / "examples").glob("mnist-*.json")), ids=lambda path: path.stem
)
def test_the_examples_learn_digits(embedded_api, test_data, path):
    files = test_data / "mnist/t10k-images-idx3-ubyte.gz", test_data / "mnist/t10k-labels-idx1-ubyte.gz"
    pixels, digits = (
        np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header)
        for file, header in zip(files, (16, 8), strict=True)
    )
    few = embedded_api.upload(npz(X=pixels.reshape(-1, 784)[::25], y=digits[::25]))
    spec = json.loads(path.read_text()) | {"dataset_id": few["id"]}
    if spec["model"] == "cnn":
        needs("torch")
    smaller = {"mlp": {"max_epochs": 15}, "cnn": {"max_epochs": 15, "cnn": {"members": 2, "channels": 8}}}
    model = embedded_api.train(spec | smaller.get(spec["model"], {}))
    assert embedded_api.evaluate(model, embedded_api.upload(*files))["error_rate"] < 0.2


def test_a_forest_on_adult(embedded_api, test_data):
    api = embedded_api
    training = api.upload(test_data / "adult/adult.data.gz")
    model = api.train({"dataset_id": training["id"], "target": "column_15", "model": "forest"})
    test = api.upload(test_data / "adult/adult.test.gz", like=training["id"])
    found = api.evaluate(model, test, label_map={"<=50K.": "<=50K", ">50K.": ">50K"})
    print(found["error_rate"], model["spec"]["forest"], model["metrics"])
    assert found["error_rate"] <= 0.14
