"""`model: "cnn"` through the service, and its models where there is no PyTorch."""

import base64
import sys

import numpy as np
import pytest

from riskmin.solvers.compute import threads
from tests.support import exports
from tests.support.api import expect, problem
from tests.support.files import npz
from tests.support.needs import needs
from tests.support.pictures import bars, patch_of, patches, saved, zipped
from tests.support.processes import run

needs("torch")
SMALL = {"model": "cnn", "cnn": {"channels": 4}, "max_epochs": 6}


@pytest.fixture(scope="module")
def of_bars(embedded_api):
    images, labels = bars(300)
    return {"dataset_id": embedded_api.upload(npz(X=images, y=labels))["id"]}


def test_from_a_zip_to_a_bundle_that_needs_no_pytorch(embedded_api, tmp_path):
    api = embedded_api
    dataset = api.upload(("colours.zip", zipped(patches(240))), image_size="[12, 12]")
    model = api.train({"dataset_id": dataset["id"], "validation": {"fraction": 0.2}} | SMALL)
    assert model["converged"] and model["validation"]["error_rate"] < 0.05
    assert model["spec"]["image"]["shape"] == [12, 12, 3]
    picture = saved(patch_of("green", np.random.default_rng(5)), "JPEG")
    instances = [{"image": base64.b64encode(picture).decode()}]
    answer = api.predict(model, instances=instances)
    assert answer["predictions"] == ["green"]

    bundle = tmp_path / "model.riskmin"
    bundle.write_bytes(api.get(f"/models/{model['id']}/export").content)
    imported = expect(api.post("/models", files={"file": bundle.read_bytes()}), 201)
    assert api.predict(imported, instances=instances)["scores"] == answer["scores"]
    script = (
        "import sys; sys.modules['torch'] = None; from riskmin import offline; "
        f"print(*offline.load(sys.argv[1]).predict({instances!r}))"
    )
    assert run([sys.executable, "-c", script, bundle]) == "green\n"
    assert api.train(model["spec"])["metrics"]["risk"] == model["metrics"]["risk"]


@pytest.mark.parametrize(
    ("classes", "spec"), [(2, {}), (3, {"scale": "global", "cnn": {"members": 2, "channels": 2}})]
)
def test_onnxruntime_gives_the_same_answers(classes, spec):
    images, labels = bars(100, classes)
    trained = exports.train(exports.dataset_of(npz(X=images[:, :11], y=labels)), **SMALL | spec)
    exports.check_export(trained, bars(30, seed=1)[0][:, :11].reshape(30, -1).tolist())


def test_auto_tries_it_on_images_alone(embedded_api, wdbc_spec, monkeypatch):
    monkeypatch.setattr(threads, "_count", 1)  # on busy cores, two take several times as long
    images, labels = bars(120)
    spec = {"model": "auto", "auto": {"families": ["linear", "cnn"]}, "validation": {"fraction": 0.3}}
    trained = exports.train(exports.dataset_of(npz(X=images, y=labels)), **spec)
    assert {entry["spec"]["model"] for entry in trained.leaderboard} == {"linear", "cnn"}
    exports.check_export(trained, bars(9, seed=1)[0].reshape(9, -1).tolist())
    only = {"model": "auto", "auto": {"families": ["cnn"]}}
    assert "image.shape" in problem(embedded_api.post("/train", json=wdbc_spec | only))


def test_auto_keeps_the_network_that_it_judged(embedded_api):
    def blotted(rows, seed):
        images, labels = bars(rows, seed=seed)
        noise = np.random.default_rng(seed).normal(scale=2 * images.std(), size=images.shape)
        return embedded_api.upload(npz(X=images + noise, y=labels))

    api, fresh = embedded_api, blotted(1000, 1)
    spec = {"model": "auto", "auto": {"families": ["linear", "cnn"]}, "validation": {"fraction": 0.4}}
    model = api.train({"dataset_id": blotted(250, 0)["id"]} | spec)
    best = api.items(f"/models/{model['id']}/leaderboard")[0]
    assert best["spec"]["model"] == "cnn" and best["weight"] > 0.5
    (low, high), made = model["validation"]["error_interval"], api.evaluate(model, fresh)["error_rate"]
    assert made < high and low < made + 0.1  # a fold's network had fewer rows
    assert made < api.evaluate(api.train(best["spec"]), fresh)["error_rate"] + 0.03


@pytest.mark.parametrize(
    ("spec", "cause"),
    [({"scale": "standard"}, "same scale"), ({"lambda": 1}, "lambda"), ({"loss": "hinge"}, "loss")],
)
def test_refusals(embedded_api, of_bars, spec, cause):
    assert cause in problem(embedded_api.post("/train", json=of_bars | SMALL | spec))
