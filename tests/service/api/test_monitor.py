"""An alias's log, period by period and in Prometheus."""

import json
import operator
import re
import secrets
import sys
from contextlib import nullcontext
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from sklearn import metrics

from riskmin import cli
from tests.support import CHECKOUT, tables
from tests.support.api import codes, expect, problem

ODD = 'sp"end\\\n€'


def customers(rows, seed):
    frame = tables.customers(rows, seed).rename(columns={"spend": ODD})
    return frame.assign(
        day=str(np.datetime64("2020-01-01") + 500 * seed), note=frame["plan"] + " is the plan"
    )


@pytest.fixture(scope="module")
def trained(embedded_api):
    frame = customers(1000, 0)
    frame["day"] = (np.datetime64("2020-01-01") + np.arange(1000) % 300).astype(str)
    dataset = tables.stored(embedded_api, frame, types='{"note": "text"}')
    spec = {"dataset_id": dataset["id"], "target": "y", "lambda": 0.001}
    return embedded_api.train(spec | {"validation": {"folds": 3, "split": "rows"}})


@pytest.fixture
def live(embedded_api, trained):
    name = f"live-{secrets.token_hex(4)}"
    expect(embedded_api.put(f"/aliases/{name}", json={"model_id": trained["id"], "log": {}}))
    yield name
    embedded_api.delete(f"/aliases/{name}")


def ask(api, name, frame, labels=(), **options):
    reply = api.predict({"id": name}, instances=frame.drop(columns="y").to_dict("records"), **options)
    if outcomes := [{"id": id, "label": label} for id, label in zip(reply["ids"], labels, strict=False)]:
        expect(api.post(f"/aliases/{name}/outcomes", json={"outcomes": outcomes}))
    return reply


def today(api, name):
    return api.read(f"/aliases/{name}/monitor", period="month")["items"][0]


def test_a_model_is_judged_apart_from_the_one_that_it_replaced(embedded_api, trained, live):
    api, frame = embedded_api, customers(300, 1)
    ask(api, live, frame, frame["y"][::-1])
    new = api.train(trained["spec"])["id"]
    expect(api.put(f"/aliases/{live}", json={"model_id": new}))
    assert api.items(f"/aliases/{live}/monitor", model_id=new) == []
    ask(api, live, frame[:200], frame["y"][:150])
    assert today(api, live)["worse"]
    own = api.items(f"/aliases/{live}/monitor", period="month", model_id=new)[0]
    assert (own["rows"], own["labelled"], own["model_ids"], own["worse"]) == (200, 150, [new], False)


def test_figures_are_those_of_an_evaluation_and_dates_raise_no_alarm(embedded_api, trained, live):
    api, frame = embedded_api, customers(600, 1)
    assert api.read(f"/aliases/{live}/monitor") == {"items": [], "next": None}
    ask(api, live, frame, frame["y"][:400])
    period, expected = today(api, live), api.evaluate(trained, tables.stored(api, frame[:400]))
    assert datetime.fromisoformat(period["start"]).date() == datetime.now(UTC).date().replace(day=1)
    assert (period["rows"], period["labelled"], period["model_ids"]) == (600, 400, [trained["id"]])
    assert (period["drifted"], period["worse"]) == ([], False)
    for name in expected.keys() - {"risk", "seen_rows", "warnings", "confusion", "positive"}:
        assert period["evaluation"][name] == pytest.approx(expected[name]), name
    assert period["evaluation"]["confusion"] == expected["confusion"]


def test_withheld_answers_and_unknown_labels(embedded_api, live):
    frame = customers(200, 2)
    labels = np.where(np.arange(200) < 20, "moved", frame["y"])
    reply = ask(embedded_api, live, frame, labels.tolist(), min_probability=0.7)
    answers, figures = np.array(reply["predictions"], object), today(embedded_api, live)["evaluation"]
    given = np.array([each is not None for each in answers])
    assert figures["coverage"] == pytest.approx(given.mean()) and not given.all()
    assert figures["error_rate"] == pytest.approx(np.mean(answers[given] != labels[given]))
    assert figures["classes"] == ["gone", "stays", "(other)"] and codes(figures) == ["unknown_label"]
    known = given & (labels != "moved")
    expected = metrics.log_loss(labels[known], np.array(reply["probabilities"])[known])
    assert figures["log_loss"] == pytest.approx(expected)


def test_a_callers_threshold_makes_no_model_worse(embedded_api, trained, live):
    frame = customers(600, 5)
    ask(embedded_api, live, frame, frame["y"], threshold=0.001, positive="gone")
    period = today(embedded_api, live)
    assert period["evaluation"]["error_rate"] > 1.5 * trained["validation"]["error_rate"]
    assert not period["worse"]
    ask(embedded_api, live, frame, frame["y"].map({"gone": "stays", "stays": "gone"}), min_probability=0.99)
    assert today(embedded_api, live)["worse"]


def test_copies_raise_no_alarm_and_narrow_no_interval(embedded_api, live):
    frame = customers(20, 3)
    ask(embedded_api, live, many := frame.loc[frame.index.repeat(50)], many["y"])
    period = today(embedded_api, live)
    assert (period["rows"], period["drifted"], period["worse"]) == (1000, [], False)
    assert np.ptp(period["evaluation"]["error_interval"]) > 0.16  # the narrowest that 20 rows can give


def test_a_shift_shows_everywhere(embedded_api, trained, live, monkeypatch, capsys):
    api, frame = embedded_api, customers(300, 4)
    frame[ODD] += 10
    ask(api, live, frame, frame["y"].map({"gone": "stays", "stays": "gone"}))
    period = today(api, live)
    assert (period["drifted"], period["worse"]) == ([ODD], True)
    body = {"dataset_id": tables.stored(api, frame)["id"]}
    columns = expect(api.post(f"/models/{trained['id']}/drift", json=body))["columns"]
    assert [each["column"] for each in columns if each["drifted"]] == [ODD]

    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.labels.get("alias") == live]
    of_day = {each.name: each for each in samples if each.labels["window"] == "1d"}
    assert of_day["riskmin_alias_drifted"].labels["column"] == ODD
    assert of_day["riskmin_alias_error_rate_low"].value == period["evaluation"]["error_interval"][0]
    firing = {}
    for rule in yaml.safe_load((CHECKOUT / "examples/alerts.yml").read_text())["groups"][0]["rules"]:
        shape = r'max by \((.+)\) \((\w+)(?:\{window="(\w+)"\})?\) (>|==) ([\d.]+)'
        by, name, window, sign, bound = re.fullmatch(shape, rule["expr"]).groups()
        own = [each for each in samples if each.name == name and window in (None, each.labels["window"])]
        assert own and set(by.split(", ")) <= own[0].labels.keys()
        value = max(each.value for each in own)
        firing[rule["alert"]] = value > float(bound) if sign == ">" else value == float(bound)
    assert [name for name, fires in firing.items() if not fires] == ["RiskminSilent"]

    monkeypatch.setattr(sys, "argv", ["riskmin", "monitor", live, "--url", str(api.base_url)])
    monkeypatch.setattr(cli, "loading_libraries", nullcontext)
    cli.app()
    assert trained["id"] in capsys.readouterr().out
    sys.argv.append("--fail-on-alarm")
    with pytest.raises(SystemExit, match="3"):
        cli.app()
    sys.argv += ["--model-id", "model_other"]
    cli.app()
    assert capsys.readouterr().out.endswith("There are none.\n")


@pytest.mark.parametrize("kind", ["matrix", "texts", "tags"])
def test_other_kinds_outlive_their_model(embedded_api, live, kind):
    api, random = embedded_api, np.random.default_rng(0)
    values, spec = random.normal(size=(400, 2)).round(3), {"lambda": 0.01, "target": "y"}
    labels = (values[:, 0] > 0).astype(int).tolist()
    if kind == "matrix":
        lines = (f"{y} 0:{a} 1:{b}\n" for y, (a, b) in zip(labels, values, strict=True))
        dataset, spec = api.upload(("rows.svm", "".join(lines).encode())), {"loss": "hinge", "C": 1}
        usual, moved = ([{"indices": [0, 1], "values": [a, b + by]} for a, b in values] for by in (0, 2))
    else:
        texts = [f"{'good' if a > 0 else 'poor'} at {b}" for a, b in values]
        labels = [["a", "b"] if y else ["b"] for y in labels] if kind == "tags" else labels
        cells = list(map("|".join, labels)) if kind == "tags" else labels
        types = {"x": "text"} | ({"y": "tags"} if kind == "tags" else {})
        dataset = tables.stored(api, pd.DataFrame({"x": texts, "y": cells}), types=json.dumps(types))
        usual, moved = ([{"x": each + more} for each in texts] for more in ("", " or so"))
    model = api.train(spec | {"dataset_id": dataset["id"], "validation": {"folds": 2, "split": "rows"}})
    expect(api.put(f"/aliases/{live}", json={"model_id": model["id"], "require_compatible": False}))
    reply = api.predict({"id": live}, instances=usual[:5] * 80)
    outcomes = [{"id": id, "label": label} for id, label in zip(reply["ids"], labels, strict=True)]
    expect(api.post(f"/aliases/{live}/outcomes", json={"outcomes": outcomes}))
    assert today(api, live)["drifted"] == []
    api.predict({"id": live}, instances=moved)
    expect(api.post(f"/aliases/{live}/rollback"))
    expect(api.delete(f"/models/{model['id']}"), 204)
    period, wrong = today(api, live), list(map(operator.ne, reply["predictions"], labels))
    assert period["drifted"] == [1 if kind == "matrix" else "x"]
    assert period["evaluation"]["error_rate"] == pytest.approx(np.mean(wrong))


def test_refusals(embedded_api, trained):
    problem(embedded_api.get("/aliases/nobody/monitor"), 404)
    expect(embedded_api.put("/aliases/unlogged", json={"model_id": trained["id"]}))
    assert "log" in problem(embedded_api.get("/aliases/unlogged/monitor"), 409)
    assert "period" in problem(embedded_api.get("/aliases/unlogged/monitor?period=year"))
    embedded_api.delete("/aliases/unlogged")
