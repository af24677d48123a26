"""What the client and the command line do with a trained model. The guide's test runs more commands."""

import json
from uuid import uuid4

import numpy as np
import pytest
from sklearn.metrics import log_loss

from riskmin import offline
from riskmin.client import RiskminError
from tests.support.effects import rebuilt
from tests.support.needs import needs
from tests.support.tables import customers

needs("time")


@pytest.mark.parametrize("as_array", [False, True])
def test_a_model_is_examined_on_frames_and_arrays(client, as_array):
    old, new = (each.drop(columns="plan") for each in (customers(), customers(500, 1)))
    rows, later = (
        each.drop(columns="y").to_numpy() if as_array else each.drop(columns="y") for each in (old, new)
    )
    costs = {np.str_("gone"): {np.str_("stays"): 3}}
    model = client.fit(
        rows if as_array else old,
        old["y"] if as_array else None,
        positive="gone",
        costs=costs,
        **({} if as_array else {"target": "y"}),
    )
    before, spend = client.datasets(), 0 if as_array else "spend"

    figures = model.evaluate(later, new["y"])
    assert (
        figures["log_loss"] == pytest.approx(log_loss(new["y"], model.predict_proba(later)))
        and figures["cost"]
    )
    assert model.importances(later, new["y"], repeats=2)[0]["column"] == spend
    assert [each["column"] for each in model.coefficients(limit=1)] == [spend]
    assert model.drift(later)["predictions"]["psi"] < 0.1 and model.curves()["thresholds"]
    baseline = -np.mean(model.answers(rows)["scores"])  # for gone
    assert [each["baseline"] for each in model.explain(later[:2])] == pytest.approx([baseline] * 2)
    unknown = model.unknown_labels(later, new["y"].replace({"gone": "GONE", "stays": "kept"}))
    assert unknown == [{"label": "GONE", "likely": "gone"}, {"label": "kept", "likely": None}]
    assert model.layout()["columns"] == ([] if as_array else list(old))
    assert client.datasets() == before
    assert model.evaluate(before[0], threshold=0.0)["recall"] == [1, 0] and client.datasets() == before


def test_aliases_lists_and_deleting(client):
    name = uuid4().hex
    first, second = (
        client.fit(rows, target="y", name=name, C=1, positive="gone", loss="hinge")
        for rows in (customers(99).drop(columns="noise"), customers(99))
    )
    with pytest.raises(RiskminError, match="calibrate"):
        first.predict_proba(customers(2))
    client.set_alias(name, first)
    with pytest.raises(RiskminError, match="noise"):
        client.set_alias(name, second)
    with pytest.warns(UserWarning, match="noise"):
        client.set_alias(name, second.id, require_compatible=False)
    with pytest.raises(RiskminError, match="undone"):
        client.roll_back(name, undo=first)
    with pytest.warns(UserWarning, match="noise"):
        back = client.roll_back(name, undo=second)
    assert back["model_id"] == first.id and len(client.alias_history(name)) == 3
    assert [each["id"] for each in client.models(name=name)] == [second.id, first.id]

    client.delete_alias(name)
    job_id, converged = first.info["job_id"], first.info["converged"]
    first.delete()
    assert client.jobs(id=job_id)[0]["converged"] is converged
    client.delete_job(job_id)
    assert (len(client.models(name=name)), len(client.jobs(name=name)), client.aliases(name=name)) == (
        1,
        1,
        [],
    )


def test_commands_for_stored_things(start, client):
    def output(*words):
        process = start(*words)
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
        return printed

    name = f"{uuid4().hex}\x1b[2J"
    dataset = client.upload(customers(30), name=name)
    assert repr(float(customers(30)["spend"][0])) in output("rows", dataset["id"], "--limit", "1").split()
    counted = [line.split() for line in output("labels", dataset["id"], "--target", "y").splitlines()[1:]]
    assert {label: int(rows) for label, rows in counted} == customers(30)["y"].value_counts().to_dict()
    retyped = json.loads(output("retype", dataset["id"], "--types", '{"spend": "category"}', "--json"))
    assert retyped["columns"][0]["type"] == "category" and len(client.rows(retyped["id"], limit=None)) == 30
    listed = output("list", "datasets", "--name", name[:32].upper())
    assert dataset["id"] in listed and "\x1b" not in listed
    joined = json.loads(output("dataset", "--source", dataset["id"], "--source", dataset["id"], "--json"))
    assert joined["rows"] == 60
    output("delete", "dataset", dataset["id"], retyped["id"], joined["id"])
    assert not client.datasets(name=name)
    assert "--status is for jobs" in start("list", "models", "--status", "failed").communicate()[1]


def test_effects_are_alike_from_a_server_a_bundle_and_the_command(start, client, tmp_path, monkeypatch):
    monkeypatch.setattr("riskmin.client.PAGE", 2)
    monkeypatch.setattr("riskmin.connection.PAGE", 2)
    frame = customers(1200).assign(share=np.arange(1200) % 7 / 4)
    model = client.fit(frame, target="y", weight="share", C=1)
    bundle, rows = (
        offline.load(model.export(path := tmp_path / "model.riskmin")),
        frame[:9].to_dict("records"),
    )
    whole, scores = model.effects(), np.array(model.answers(rows)["scores"])
    assert whole == bundle.effects() and whole["class"] == "gone"
    np.testing.assert_allclose(rebuilt(whole, rows), -scores, rtol=0, atol=1e-9)

    varied = model.effects(frame[:9], columns=[("plan", "spend")])
    assert varied == bundle.effects(frame[:9], columns=[("plan", "spend")]) and varied["rows"] == 7
    assert varied["intercept"] == pytest.approx(-np.average(scores[:, 0], weights=frame["share"][:9]))
    assert model.effects(frame, columns=["plan"])["rows"] <= 1000
    with pytest.raises(RiskminError, match="needs data"):
        model.effects(columns=["plan"])
    printed = [line.split() for line in start("effects", str(path)).communicate()[0].splitlines()]
    assert ["c", f"{whole['items'][1]['effect'][2]:.4g}"] in printed


def test_an_additive_models_spec_trains_it_again(client):
    model = client.fit(customers(100), target="y", model="additive", C=1, additive={"pairs": 1})
    assert client.train(**model.info["spec"]).effects() == model.effects()
