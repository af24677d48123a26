import base64
import csv
import io
import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from riskmin import offline, pictures
from riskmin.service.data import formats
from tests.support.api import codes, expect, problem
from tests.support.needs import needs
from tests.support.pictures import COLOURS, patch_of, patches, saved, zipped

FEW = patches(30, seed=1)
QUICK = {"C": 1, "scale": "global"}


def instance(file):
    return {"image": base64.b64encode(file).decode()}


def written(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def dataset(embedded_api):
    return embedded_api.upload(("few.zip", zipped(FEW)), image_size="[5, 4]")


@pytest.fixture(scope="module")
def model(embedded_api, dataset):
    return embedded_api.train({"dataset_id": dataset["id"]} | QUICK)


def test_the_client_knows_the_servers_endings():
    assert pictures.PICTURE_ENDINGS == formats.PICTURE_ENDINGS


def test_from_3000_pictures_to_a_prediction(embedded_api, start, tmp_path):
    needs("curl")

    def riskmin(*words):
        output, errors = (process := start(*words)).communicate(timeout=300)
        assert process.returncode == 0, errors
        return output

    def curl(path, *words, body=None):
        words += ("-H", "Content-Type: application/json", "-d", json.dumps(body)) if body else ()
        command = ["curl", "-sSf", "--noproxy", "*", str(embedded_api.base_url.join(path)), *words]
        return json.loads(subprocess.check_output(command, timeout=300))

    photo = saved(patch_of("green", np.random.default_rng(5), largest=200), "JPEG")
    files = {f"patches/{name}": content for name, content in patches(3000).items()}
    written({"all.zip": zipped(files), "photo.jpg": photo}, tmp_path)

    flags = ("--image-size", "6,6", "--C", "1", "--scale", "global", "--json")
    trained = json.loads(riskmin("train", tmp_path / "all.zip", *flags))
    (row,) = csv.DictReader(io.StringIO(riskmin("predict", trained["id"], tmp_path / "photo.jpg")))
    assert (row["prediction"], row["file"]) == ("green", "photo.jpg")

    stored = curl("/datasets", "-F", f"file=@{tmp_path / 'all.zip'}", "-F", "image_size=[6, 6]")
    assert (stored["rows"], stored["image_shape"]) == (3000, [6, 6, 3])
    job = curl("/train", body={"dataset_id": stored["id"]} | QUICK)
    body = {"model_id": curl(f"/jobs/{job['id']}?wait=300")["model_id"], "instances": [instance(photo)]}
    assert curl("/predict", body=body)["predictions"] == ["green"]


def test_an_instance_is_prepared_like_a_zip(embedded_api, dataset, model):
    stored = embedded_api.predict(model, dataset_id=dataset["id"], keep=["file"])
    assert stored["kept"]["file"] == sorted(FEW) and model["image_shape"] == [5, 4, 3]
    instances = [instance(FEW[name]) | {"file": name} for name in sorted(FEW)]
    instances[0]["image"] = "data:image/png;base64," + base64.encodebytes(FEW[min(FEW)]).decode()
    instances[1] = embedded_api.read(f"/datasets/{dataset['id']}/rows")["items"][1]
    sent = embedded_api.predict(model, instances=instances, keep=["file"], explain=1)
    assert sent["kept"] == stored["kept"]
    assert np.allclose(sent["scores"], stored["scores"], rtol=0, atol=1e-9)

    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [instances[0]["image"]]}
    reply = expect(embedded_api.post(f"/v2/models/{model['id']}/infer", json={"inputs": [tensor]}))
    assert reply["outputs"][0]["data"] == stored["predictions"][:1]


@pytest.mark.parametrize(
    ("image", "said"), [(5, "base64"), ("é", "base64"), ("", "no picture"), ("/9j/4AAQ", "damaged")]
)
def test_a_bad_instance_is_named(embedded_api, model, image, said):
    body = {"model_id": model["id"], "instances": [[0] * 60, {"image": image}]}
    detail = problem(embedded_api.post("/predict", json=body))
    assert "instances[1]" in detail and said in detail


def test_a_zip_of_another_shape_suits_a_model(embedded_api, dataset, model):
    large = embedded_api.upload(("few.zip", zipped(FEW)))
    judged = embedded_api.evaluate(model, large)
    assert judged["error_rate"] < 0.1 and "resized_again" in codes(judged)
    expect(embedded_api.post(f"/models/{model['id']}/drift", json={"dataset_id": large["id"]}))

    greys = {name: saved(Image.open(io.BytesIO(file)).convert("L")) for name, file in FEW.items()}
    grey = embedded_api.upload(("grey.zip", zipped(greys)), image_size="5,4")
    alike = embedded_api.upload(("grey.zip", zipped(greys)), like=model["id"])
    assert (grey["image_shape"], alike["image_shape"]) == ([5, 4, 1], [5, 4, 3])
    first, second = (embedded_api.predict(model, dataset_id=each["id"]) for each in (grey, alike))
    assert first == second

    of_grey = embedded_api.train({"dataset_id": grey["id"], "image": {"deskew": True}} | QUICK)
    assert of_grey["spec"]["image"]["shape"] == [5, 4, 1]
    assert len(embedded_api.predict(of_grey, dataset_id=dataset["id"])["predictions"]) == len(FEW)
    spec = {"dataset_id": dataset["id"], "image": {"deskew": True}}
    assert "grey" in problem(embedded_api.post("/train", json=spec))


@pytest.mark.parametrize("spec", [QUICK, QUICK | {"model": "kernel", "image": {"jitter": 1}}])
def test_the_client_and_a_bundle_take_folders(client, tmp_path, spec):
    needs("time")
    folder = written(FEW | {".hidden/a.png": b""}, tmp_path / "few")
    model, labels = client.fit(folder, image_size=(5, 4), **spec), np.repeat(list(COLOURS), 10).tolist()
    assert ("virtual_support_vectors" in codes(model.info)) == ("image" in spec)
    for each in (model, offline.load(model.export()), client.import_model(model.export())):
        assert each.info["image_shape"] == [5, 4, 3]
        assert each.predict(folder).tolist() == labels
        assert each.predict(str(folder / "red/2.PNG")).tolist() == ["red"]
        assert each.predict([folder / "red/2.PNG", FEW["blue/0.PNG"]]).tolist() == ["red", "blue"]
        assert each.evaluate(folder)["error_rate"] == 0
    pieces = offline.load(model.export()).answers_as_csv(folder / "red/2.PNG", keep=["file"])
    (row,) = csv.DictReader(io.StringIO(b"".join(piece for piece, _ in pieces).decode()))
    assert (row["prediction"], row["file"]) == ("red", "2.PNG")
