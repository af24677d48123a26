"""Pictures for models whose training pixels had another scale, and folders with files of other kinds."""

import io
import json

import numpy as np
import pytest

from riskmin import offline
from riskmin.client import RiskminError
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.features.pictures import PictureFeatures
from riskmin.service.data.features.preprocessor import MANIFEST, Preparation, Preprocessor
from riskmin.service.data.options import Limits
from tests.riskmin.test_pictures import FEW, instance, written
from tests.support.api import codes, expect, problem
from tests.support.needs import needs
from tests.support.pictures import bars, saved, zipped

IMAGES, LABELS = bars(60)
FILES = {f"{LABELS[at]}/{at}.png": saved(IMAGES[at]) for at in range(3)}
PICTURES = [instance(each) for each in FILES.values()]
ZIP = ("few.zip", zipped(FILES))


def uploaded(api, values):
    np.savez(file := io.BytesIO(), X=values, y=LABELS[: len(values)])
    return api.upload(("images.npz", file.getvalue()))


def trained(api, values, **spec):
    return api.train({"dataset_id": uploaded(api, values)["id"], "C": 1} | spec)


@pytest.mark.parametrize(
    "values", [IMAGES / 255, (IMAGES / 127.5 - 1).astype(np.float32), IMAGES * 257.0], ids=["0", "-1", "16"]
)
def test_a_picture_gets_the_answer_of_its_array(embedded_api, client, tmp_path, values):
    needs("time")
    model = trained(embedded_api, values, scale="global")
    wanted = embedded_api.predict(model, instances=values[:3].reshape(3, -1).tolist())
    for source in ({"instances": PICTURES}, {"dataset_id": embedded_api.upload(ZIP)["id"]}):
        reply = embedded_api.predict(model, **source)
        assert np.allclose(reply["scores"], wanted["scores"], atol=1e-4) and not codes(reply)

    tensor = {
        "name": "image",
        "datatype": "BYTES",
        "shape": [3],
        "data": [each["image"] for each in PICTURES],
    }
    reply = expect(embedded_api.post(f"/v2/models/{model['id']}/infer", json={"inputs": [tensor]}))
    assert reply["outputs"][0]["data"] == wanted["predictions"]
    bundle, folder = client.model(model["id"]).export(), written(FILES, tmp_path)
    for each in (offline.load(bundle), client.import_model(bundle)):
        assert np.allclose(each.predict_proba(folder), wanted["probabilities"], atol=1e-4)


@pytest.mark.parametrize("spec", [{"model": "forest"}, {"model": "auto", "auto": {"families": ["linear"]}}])
def test_so_it_does_from_other_families_and_sparse_pixels(embedded_api, spec):
    images = np.where(IMAGES > 50, IMAGES, 0).astype(np.uint8)
    values = (images / 255).astype(np.float32)
    model = embedded_api.train({"dataset_id": uploaded(embedded_api, values)["id"]} | spec)
    wanted = embedded_api.predict(model, instances=values.reshape(60, -1).tolist())
    reply = embedded_api.predict(model, instances=[instance(saved(each)) for each in images])
    assert np.allclose(reply["probabilities"], wanted["probabilities"], atol=1e-4)


def test_a_zip_is_rescaled_for_flat_rows_and_in_validation(embedded_api):
    values, held = IMAGES.reshape(60, -1) / 255, embedded_api.upload(ZIP)
    model = trained(embedded_api, values, validation={"dataset_id": held["id"]})
    wanted = embedded_api.evaluate(model, uploaded(embedded_api, values[:3]))["log_loss"]
    assert model["validation"]["log_loss"] == pytest.approx(wanted)
    assert embedded_api.evaluate(model, held)["log_loss"] == pytest.approx(wanted)


@pytest.mark.parametrize("values", [(IMAGES - 33.0) / 40, IMAGES // 16, IMAGES / 255 - 0.5])
def test_a_scale_that_cannot_be_told_is_refused(embedded_api, values):
    model = trained(embedded_api, values)
    for source in ({"instances": PICTURES}, {"dataset_id": embedded_api.upload(ZIP)["id"]}):
        detail = problem(embedded_api.post("/predict", json={"model_id": model["id"]} | source))
        assert f"from {values.min():g} to {values.max():g}" in detail and "Send arrays" in detail
    assert not codes(embedded_api.predict(model, instances=values[:3].reshape(3, -1).tolist()))


def test_arrays_from_0_to_1_are_named_for_a_model_of_bytes(embedded_api):
    model, small = trained(embedded_api, IMAGES), IMAGES[:3] / 255
    assert codes(embedded_api.evaluate(model, uploaded(embedded_api, small))) == ["other_scale"]
    for factor, said in ((1, ["other_scale"]), (255, [])):
        assert codes(embedded_api.predict(model, instances=(factor * small).reshape(3, -1).tolist())) == said


def test_dark_pictures_of_16_bits_train_like_bright_ones(embedded_api):
    def model_of(images):
        files = {f"{label}/{at:02}.png": saved(images[at]) for at, label in enumerate(LABELS)}
        dataset = embedded_api.upload(("all.zip", zipped(files)), image_size="6,6")
        return embedded_api.train({"dataset_id": dataset["id"], "C": 1, "scale": "global"})

    dark, first = model_of(IMAGES.astype(np.uint16)), saved(IMAGES[0].astype(np.uint16))
    reply = embedded_api.predict(dark, instances=[instance(first)])
    wanted = embedded_api.predict(model_of(IMAGES), instances=PICTURES[:1])
    assert np.allclose(reply["probabilities"], wanted["probabilities"], atol=0.02) and not codes(reply)
    larger = embedded_api.upload(("one.zip", zipped({"a.png": first})))
    assert np.allclose(embedded_api.predict(dark, dataset_id=larger["id"])["scores"], reply["scores"])


def test_a_preprocessor_without_a_pixel_range_takes_whole_bytes(tmp_path):
    dataset = MatrixDataset(IMAGES.reshape(60, -1) / 255, LABELS, False, [])
    Preprocessor.learn(dataset, Roles(None), None, Preparation(image_shape=(12, 12))).save(tmp_path)
    fields = json.loads((tmp_path / MANIFEST).read_text())
    del fields["pixel_range"]
    (tmp_path / MANIFEST).write_text(json.dumps(fields))
    deep = instance(saved(IMAGES[0].astype(np.uint16) * 16))
    rows = Preprocessor.load(tmp_path).source.decoded([PICTURES[0], deep], Limits())
    assert np.array_equal(rows, [IMAGES[0].ravel(), IMAGES[0].ravel() // 16])


def test_and_resizes_whole_bytes():
    dark, source = IMAGES.reshape(60, -1) / 16, PictureFeatures(25, image_shape=(5, 5, 1))
    fractions, whole = (
        MatrixDataset(values, None, False, [], image_shape=(12, 12, 1), files=LABELS)
        for values in (dark, dark.astype(np.uint8))
    )
    assert np.array_equal(*(source.read_dataset(each, None)[0] for each in (fractions, whole)))


def test_like_spares_the_second_resizing(embedded_api):
    dataset = embedded_api.upload(ZIP, image_size="5,5")
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    twice, once = (
        embedded_api.predict(model, dataset_id=embedded_api.upload(ZIP, **options)["id"])
        for options in ({"image_size": "8,8"}, {"like": model["id"]})
    )
    assert codes(twice) == ["resized_again"] and once == embedded_api.predict(model, dataset_id=dataset["id"])


def test_the_client_sends_any_picture_and_names_what_it_cannot(client, tmp_path):
    red = {"red/1.webp": saved(np.full((9, 9, 3), (200, 50, 40), np.uint8), "WEBP"), "red/Thumbs.db": b""}
    folder = written({name: file for name, file in FEW.items() if "red" not in name} | red, tmp_path)
    model = client.fit(folder, image_size=(4, 4), C=100, scale="global")
    assert model.info["classes"] == ["blue", "green", "red"]
    assert model.predict(folder / "red/1.webp").tolist() == ["red"]
    written({"grey/1.heic": b"heic"}, folder)
    with pytest.raises(RiskminError, match='class "grey"'):
        client.fit(folder)
    for each in (model, offline.load(model.export())):
        with pytest.warns(UserWarning, match=r"no answer, 1 in all.*grey/1\.heic"):
            assert len(each.predict(folder)) == 21
        with pytest.raises(RiskminError, match='class "grey"'):
            each.evaluate(folder)


def test_an_alias_stays_with_its_scale_of_pixels(embedded_api):
    def move(values):
        return embedded_api.put("/aliases/pixels", json={"model_id": trained(embedded_api, values)["id"]})

    expect(move(IMAGES))
    expect(move(IMAGES[:40]))
    assert "another scale" in problem(move(IMAGES / 255), 409)
