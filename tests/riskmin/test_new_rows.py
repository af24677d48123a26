"""Gaps and other spellings in new rows, on every way to a model."""

import gzip
import io
import json
import tempfile

import numpy as np
import pandas as pd
import pytest

from riskmin import client as served
from riskmin import offline
from riskmin.client import Client
from riskmin.service.models import prediction
from riskmin.wire import RiskminError
from tests.support import exports
from tests.support.api import expect

CHANCE = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "Net Income": CHANCE.normal(size=120).round(3),
        "town": CHANCE.choice(["New York", "Oslo"], 120),
        "member": CHANCE.random(120) < 0.5,
        "owner": CHANCE.integers(2, size=120),
    }
)
FRAME["paid"] = FRAME["Net Income"] + FRAME.member - FRAME.owner + CHANCE.normal(size=120) > 0
INPUTS = FRAME.drop(columns="paid")
RESPELLED = pd.DataFrame(
    {
        "net_income": FRAME["Net Income"],
        "TOWN": FRAME.town.str.upper(),
        "Member": FRAME.member.astype(int),
        "Owner": FRAME.owner.astype(bool),
        "Paid": FRAME.paid.astype(int),
    }
)
GAPS = FRAME.copy()
GAPS.loc[::3, "Net Income"], GAPS.loc[100:, "town"], GAPS.loc[:49:2, "town"] = None, None, "Bergen"
COUNTS = {"missing_input": {"Net Income": 40, "town": 20}, "unseen_category": {"town": 25}}


def csv(frame):
    return io.BytesIO(frame.to_csv(index=False).encode())


def counts(warnings):
    counted = [each for each in warnings if "rows" in each]
    assert len(counted) == len(COUNTS)
    return {each["code"]: each["rows"] for each in counted}


@pytest.fixture(
    scope="module", params=[{"lambda_": 0.01}, {"model": "forest", "forest": {"trees": 5}}], ids=str
)
def model(request, embedded_api):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        client = Client(str(embedded_api.base_url))
    with client:
        yield client.train(dataset_id=client.upload(FRAME)["id"], target="paid", **request.param)


def test_the_counts_add_up_however_the_rows_are_cut(model, monkeypatch):
    whole, bundle = model.answers(GAPS)["warnings"], offline.load(model.export())
    assert counts(whole) == counts(model.evaluate(csv(GAPS))["warnings"]) == COUNTS
    monkeypatch.setattr(served, "_BATCH_ROWS", 50)
    assert sorted(model.answers(GAPS)["warnings"], key=str) == sorted(whole, key=str)
    monkeypatch.setattr(prediction, "_CHUNK_BYTES", 1000)
    assert counts(bundle.evaluate(GAPS)["warnings"]) == COUNTS
    monkeypatch.setattr(offline, "PIECE_BYTES", 1000)
    assert counts([each for _, own in bundle.answers_as_csv(csv(GAPS)) for each in own]) == COUNTS


def test_a_refused_file_leaves_no_unpacked_copy(model, tmp_path, monkeypatch):
    bundle, path = offline.load(model.export()), tmp_path / "rows.csv.gz"
    path.write_bytes(gzip.compress(csv(INPUTS.drop(columns="town")).read()))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(RiskminError) as refusal:  # which keeps the reader's frames alive
        list(bundle.answers_as_csv(path))
    assert '"town"' in str(refusal.value) and list(tmp_path.iterdir()) == [path]


def test_a_reply_in_csv_has_the_counts(model, embedded_api):
    body = {"model_id": model.id, "dataset_id": model.client.upload(csv(GAPS))["id"]}
    reply = embedded_api.post("/predict", json=body, headers={"Accept": "text/csv"})
    _, missing = json.loads(reply.headers["riskmin-warnings"])
    assert missing["message"].endswith('Rows: 40 in "Net Income", 20 in "town".') and "rows" not in missing


def test_other_spellings_give_the_same_answers(model, embedded_api):
    expected, bundle = model.answers(INPUTS), offline.load(model.export())
    assert model.answers(RESPELLED) == bundle.answers(RESPELLED) == expected
    for like in None, model.id:
        stored = model.client.upload(csv(RESPELLED), like=like)
        reply = embedded_api.predict({"id": model.id}, dataset_id=stored["id"], keep=["Net Income"])
        assert reply["predictions"] == expected["predictions"] and not reply["warnings"]
        assert reply["kept"] == {"Net Income": FRAME["Net Income"].tolist()}
        assert model.evaluate(stored) == model.evaluate(FRAME)
    assert model.importances(RESPELLED) == model.importances(FRAME)
    assert model.drift(RESPELLED) == model.drift(FRAME)


def test_the_inference_protocol_reads_them_too(model, embedded_api):
    types = {"net_income": "FP64", "TOWN": "BYTES", "Member": "INT64", "Owner": "BOOL"}
    inputs = [
        {"name": name, "datatype": kind, "shape": [120], "data": RESPELLED[name].tolist()}
        for name, kind in types.items()
    ]
    reply = expect(embedded_api.post(f"/v2/models/{model.id}/infer", json={"inputs": inputs}))
    outputs = {each["name"]: each["data"] for each in reply["outputs"]}
    np.testing.assert_allclose(outputs["probabilities"], model.predict_proba(INPUTS).ravel(), atol=1e-6)
    inputs[1]["data"][:2] = "", ""
    reply = expect(embedded_api.post(f"/v2/models/{model.id}/infer", json={"inputs": inputs}))
    assert json.loads(reply["parameters"]["warnings"])[0]["rows"] == {"town": 2}


def test_onnx_knows_the_usual_spellings(model):
    rows = INPUTS.assign(town=RESPELLED.TOWN, member=RESPELLED.Member.astype(str)).to_dict("records")
    exports.check_export(offline.load(model.export()).trained, rows)


def test_a_validation_dataset_may_spell_them_otherwise(client):
    spec = {"dataset_id": client.upload(FRAME)["id"], "target": "paid", "lambda_": 0.01}
    first, second = (
        client.train(**spec, validation={"dataset_id": client.upload(each)["id"]}).info["validation"]
        for each in (FRAME, RESPELLED)
    )
    assert first["confusion"] == second["confusion"] and first["log_loss"] == second["log_loss"]


@pytest.mark.parametrize(
    ("units", "code"), [("-,-,,", "missing_input"), ("EUR,name,flag,flag", "units_skipped")]
)
def test_a_row_of_units_is_not_answered_in_silence(model, units, code):
    file = io.BytesIO(INPUTS.to_csv(index=False).replace("\n", f"\n{units}\n", 1).encode())
    pieces = offline.load(model.export()).answers_as_csv(file)
    said = {each["code"]: each["message"] for _, own in pieces for each in own}
    assert '"Net Income"' in said[code]
