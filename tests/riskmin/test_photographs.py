"""Pictures through an encoder. It takes a while for each, so there are few."""

import base64
import csv
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from riskmin import offline
from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.options import Limits
from riskmin.service.encoders import running
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import plan_job
from riskmin.wire import RiskminError
from tests.support.api import codes, expect, problem
from tests.support.certificates import check
from tests.support.exports import dataset_of, train
from tests.support.files import npz
from tests.support.needs import needs
from tests.support.pictures import saved, zipped


def fine(kind, number):
    """Stripes so narrow that a thumbnail of them is plain grey."""
    height, width = 256, 256 + 16 * number
    lines = np.arange(height)[:, None] if kind == "level" else np.arange(width)
    return np.broadcast_to(255 * (lines // 2 % 2), (height, width)).astype(np.uint8)


FILES = {
    f"{kind}/{number}.png": saved(fine(kind, number)) for kind in ("level", "upright") for number in range(3)
}
ZIP, SPEC = ("stripes.zip", zipped(FILES)), {"encoder": "dinov2", "C": 10}


def instance(file):
    return {"image": base64.b64encode(file).decode()}


@pytest.fixture(scope="module")
def dataset(encoder_api):
    return encoder_api.upload(ZIP, image_size="8,8")


@pytest.fixture(scope="module")
def model(encoder_api, dataset):
    return encoder_api.train({"dataset_id": dataset["id"]} | SPEC)


@pytest.fixture(scope="module")
def scores(encoder_api, dataset, model):
    return np.array(encoder_api.predict(model, dataset_id=dataset["id"])["scores"])


@pytest.fixture
def encoded(monkeypatch):
    """Each picture that the encoder is given, in this process. It answers with some of the pixels."""
    needs("encoders")
    seen = []

    def encode(encoder, count, picture, cache=None):
        seen.extend(own := [picture(row) for row in range(count)])
        return np.array([each[:8, :16].ravel() / 255 for each in own], np.float32)

    monkeypatch.setattr(running, "encode_pictures", encode)
    return seen


def test_a_dataset_keeps_only_the_files_that_its_pixels_do_not_show(tmp_path):
    files = {"a/large.png": FILES["level/0.png"], "a/same.png": saved(np.full((8, 8), 9, np.uint8))}
    dataset_of(("two.zip", zipped(files)), image_size=(8, 8)).save(tmp_path)
    loaded = stored.load(tmp_path)
    assert [loaded.pictures.of_row(row) for row in (0, 1)] == [files["a/large.png"], b""]
    assert loaded.of_rows(np.array([1, 0])).pictures.of_row(1) == files["a/large.png"]


def test_the_certificate_is_of_the_whole_pictures(encoder_api, model):
    last = running.crop(Image.fromarray(fine("upright", 2)))
    features = offline.load(encoder_api.get(f"/models/{model['id']}/export").content).features(
        [*FILES.values()]
    )
    assert np.array_equal(features[-1:], running.encode_pictures(ENCODERS["dinov2"], 1, lambda _: last))
    check(encoder_api, model, features)
    assert (model["encoder"], model["metrics"]["error_rate"]) == ("dinov2", 0)


def test_a_picture_has_one_answer_however_it_comes(encoder_api, model, scores, tmp_path):
    file, close = FILES["upright/2.png"], pytest.approx(scores[-1], abs=1e-5)
    sent = encoder_api.predict(model, instances=[instance(file)])
    assert sent["scores"][0] == close and not sent["warnings"]

    (tensor,) = encoder_api.read(f"/v2/models/{model['id']}")["inputs"]
    body = {"inputs": [tensor | {"shape": [1], "data": [instance(file)["image"]]}]}
    assert (
        expect(encoder_api.post(f"/v2/models/{model['id']}/infer", json=body))["outputs"][1]["data"] == close
    )

    bundle = offline.load(encoder_api.get(f"/models/{model['id']}/export").content)
    (tmp_path / "one.png").write_bytes(file)
    assert bundle.answers(tmp_path)["scores"][0] == close
    lines = b"".join(piece for piece, _ in bundle.answers_as_csv(tmp_path, keep=["file"]))
    (row,) = csv.DictReader(io.StringIO(lines.decode()))
    assert (row["prediction"], row["file"]) == ("upright", "one.png")


def test_it_is_evaluated_and_watched(encoder_api, dataset, model):
    judged = encoder_api.evaluate(model, dataset)
    assert (judged["error_rate"], judged["seen_rows"]) == (0, len(FILES))
    drift = expect(encoder_api.post(f"/models/{model['id']}/drift", json={"dataset_id": dataset["id"]}))
    assert [(each["column"], round(each["psi"], 6)) for each in drift["columns"]] == [("image", 0)]


def test_pixels_are_enlarged_with_a_warning(encoder_api, model):
    assert codes(encoder_api.predict(model, instances=[[128] * 64])) == ["pictures_enlarged"]
    assert "other_scale" in codes(encoder_api.predict(model, instances=[[4000] * 64]))


def test_what_it_cannot_do_is_refused(encoder_api, dataset, model):
    path, named = f"/models/{model['id']}", {"dataset_id": dataset["id"]}
    assert "encoder" in problem(encoder_api.get(f"{path}/export?format=onnx"), 409)
    assert "encoder" in problem(encoder_api.post(f"{path}/importances", json=named))
    asked = {"model_id": model["id"], "instances": [instance(FILES["level/0.png"][:80])]}
    assert "encoder" in problem(encoder_api.post("/predict", json=asked | {"explain": 1}))
    assert "instances[0], image" in problem(encoder_api.post("/predict", json=asked))

    spec = SPEC | {"model": "kernel", "image": {"jitter": 1}}
    assert "work on pixels" in problem(encoder_api.post("/train", json=named | spec))
    for values, said in [(np.ones((4, 9)), "not grey or RGB"), (np.full((4, 3, 3), -50), "black")]:
        other = encoder_api.upload(npz(X=values, y=np.arange(4) % 2))
        assert said in problem(encoder_api.post("/train", json={"dataset_id": other["id"]} | SPEC))


@pytest.mark.parametrize(
    "spec",
    [{"scale": "standard"}, {"model": "forest", "forest": {"trees": 3}}, {"search": {"C": [1, 10]}}],
    ids=str,
)
def test_each_picture_is_encoded_once(encoded, spec):
    train(dataset_of(ZIP), encoder="dinov2", validation={"folds": 3}, **spec)
    assert len(encoded) == len(FILES)


def test_an_array_and_an_old_dataset_are_read_like_files(encoded):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 9, 7, 3), np.uint8)
    from_zip = dataset_of(
        ("a.zip", zipped({f"{at // 2}/{at}.png": saved(each) for at, each in enumerate(pixels)}))
    )
    preprocessor = train(from_zip, **SPEC).preprocessor
    assert not preprocessor.encode(from_zip)[1]
    assert [each.code for each in preprocessor.encode(replace(from_zip, pictures=None))[1]] == [
        "pictures_enlarged"
    ]
    train(dataset_of(npz(X=pixels / 255, y=from_zip.labels)), **SPEC)
    wanted = [running.crop(Image.fromarray(each)) for each in pixels]
    assert np.array_equal(encoded, 3 * wanted)


@pytest.mark.parametrize(
    ("shape", "encodes", "tries_all"),
    [((28, 28), False, True), ((16, 16, 3), False, True), ((32, 32, 3), True, True), ((80, 80), True, False)],
)
def test_what_auto_tries_follows_the_pictures_size(encoded, shape, encodes, tries_all):
    pixels = np.random.default_rng(0).integers(0, 256, (20, *shape), np.uint8)
    dataset = dataset_of(npz(X=pixels, y=np.arange(20) % 2))
    comparison = plan_job(Spec(dataset_id="only", model="auto"), lambda _: dataset, Limits())
    kinds = {each.kind for each in comparison.candidates}
    assert (("linear", "dinov2") in kinds) == encodes
    assert (("forest", None) in kinds) == tries_all


def test_auto_never_blends_pixels_with_an_encoder(encoded):
    """Each has a weak sign to itself: the margins are cropped away, and a thumbnail blurs the stripes."""
    random, labels, files = np.random.default_rng(0), np.arange(60) % 2, {}
    for at, label in enumerate(labels):
        pixels = np.full((256, 400), 100 + 10 * label + random.normal(0, 6))
        pixels[:, 80:320] = 100 + (30 * label + random.normal(0, 15)) * (np.arange(240) // 2 % 2 - 0.5)
        files[f"{label}/{at}.png"] = saved(pixels.astype(np.uint8))
    dataset = dataset_of(("a.zip", zipped(files)), image_size=(4, 4))
    tried = train(dataset, model="auto").leaderboard
    assert {each["spec"]["encoder"] for each in tried if each["error_rate"] < 0.4} == {None, "dinov2"}
    assert len({each["spec"]["encoder"] for each in tried if each["weight"]}) == 1
    assert train(dataset, model="auto", auto={"families": ["linear"]}).duality_gap is not None
    assert len(encoded) == len(files)


@pytest.mark.parametrize(
    "change",
    [{"encoder": "minilm"}, {"encoder": "../x"}, {"image_shape": [8, 4, 2]}, {"pixel_range": None}],
    ids=str,
)
def test_an_altered_bundle_is_refused(encoder_api, model, change):
    with zipfile.ZipFile(io.BytesIO(encoder_api.get(f"/models/{model['id']}/export").content)) as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    offline.load(zipped(files))
    files["encoder/encoder.json"] = json.dumps(json.loads(files["encoder/encoder.json"]) | change)
    with pytest.raises(RiskminError, match="damaged"):
        offline.load(zipped(files))
