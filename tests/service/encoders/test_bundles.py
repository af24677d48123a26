"""A model with an encoder, on a machine that has none and no network."""

import io
import json
import os
import zipfile

import numpy as np
import pytest

from riskmin import offline
from riskmin.client import Client, RiskminError
from tests.support.api import expect
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment, serve_without_worker

ROWS = [{"text": "my card never came"}, {"text": "send my money back"}]


def upload(api):
    lines = [
        f"{text} {number} and I have been waiting since then,{label}"
        for number in range(20)
        for text, label in [("Where is the card of day", "card"), ("Please refund the payment", "refund")]
    ]
    content = "\n".join(["text,label", *lines]).encode()
    return api.upload(("intents.csv", content), types=json.dumps({"text": "text"}))


def train(api, dataset):
    return api.train({"dataset_id": dataset["id"], "target": "label", "encoder": "minilm", "lambda": 0.01})


def test_a_bundle_carries_its_encoder_or_says_that_it_is_missing(encoder_api, tmp_path, monkeypatch):
    with Client(str(encoder_api.base_url), trust_env=False) as client:
        model = client.model(train(encoder_api, upload(encoder_api))["id"])
        plain, whole, expected = model.export(), model.export(encoder=True), model.answers(ROWS)
    expect(encoder_api.get(f"/models/{model.id}/export", params={"format": "onnx", "encoder": True}), 422)
    with zipfile.ZipFile(altered := io.BytesIO(plain), "a") as packed:
        packed.writestr("pretrained/minilm/model.safetensors", b"other weights")

    monkeypatch.setenv("RISKMIN_ENCODER_DIR", str(tmp_path))
    for bundle, cause in [(plain, "not installed.*riskmin encoders add"), (altered.getvalue(), "altered")]:
        with pytest.raises(RiskminError, match=cause):
            offline.load(bundle)
    answers = offline.load(whole).answers(ROWS)
    assert answers["predictions"] == ["card", "refund"]
    assert np.allclose(answers["probabilities"], expected["probabilities"])


def test_a_model_whose_encoder_is_gone_is_not_ready(encoder_api, tmp_path):
    settings = {"RISKMIN_ENCODER_DIR": str(tmp_path / "encoders")}
    model = train(encoder_api, upload(encoder_api))
    ready = f"/v2/models/{model['id']}/ready"
    expect(encoder_api.get(ready), 200)
    (tmp_path / "data").symlink_to(encoder_api.data_dir)
    with serve_without_worker(tmp_path, settings) as other:
        assert "riskmin encoders add minilm" in expect(other.get(ready), 409)["error"]
        expect(other.post("/predict", json={"model_id": model["id"], "instances": ROWS}), 409)


def test_encoded_rows_serve_later_jobs_and_go_with_their_dataset(encoder_api):
    def kept():
        return {path: path.stat().st_ino for path in encoder_api.data_dir.glob("derived/**/rows.npy")}

    before, dataset = kept(), upload(encoder_api)
    model, after = train(encoder_api, dataset), kept()
    assert len(after) == len(before) + 1
    train(encoder_api, dataset)
    encoder_api.predict(model, instances=ROWS)
    assert kept() == after
    expect(encoder_api.delete(f"/datasets/{dataset['id']}"), 204)
    assert kept() == before


def test_the_command_takes_an_operators_folder(tmp_path):
    needs("encoders")
    folder = f"{os.environ['RISKMIN_ENCODER_DIR']}/minilm"
    command = [SCRIPTS / "riskmin", "encoders", "add", "minilm", "--folder", folder, "--json"]
    listed = json.loads(run(command, env=environment({"RISKMIN_ENCODER_DIR": str(tmp_path)})))
    assert [each["name"] for each in listed if each["installed"]] == ["minilm"]
