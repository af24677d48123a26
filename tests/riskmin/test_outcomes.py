"""An alias's log, from the client and the command line."""

import csv
import json
import uuid

import numpy as np
import pandas as pd
import pytest

from riskmin import cli
from riskmin import client as served
from tests.support import files
from tests.support.live import ROWS, shop_model


def test_the_client(client, embedded_api, monkeypatch):
    name, frame = uuid.uuid4().hex, pd.DataFrame(ROWS).assign(order=range(6))
    assert client.set_alias(name, shop_model(embedded_api)["id"], log={"key": "order"})["log"]["days"] == 90
    monkeypatch.setattr(served, "_BATCH_ROWS", 4)
    assert client.model(name).answers(frame)["ids"] == list("012345")
    assert client.add_outcomes(name, np.arange(1, 7), ["no"] * 6) == {"matched": 5, "unmatched": 1}
    client.add_outcomes(name, {1: None})
    client.add_outcomes(name, [{"id": 2, "label": "yes"}])
    client.add_outcomes(name, pd.DataFrame({"order": [3, None, 4], "y": [True, True, None]}), target="y")
    client.erase_log(name, [])
    client.erase_log(name, np.array([0.0, 5.0]))
    assert [row["label"] for row in client.logged_rows(name)] == ["no", "yes", "yes", None]
    assert [row["id"] for row in client.logged_rows(name, 3)] == ["3"]
    client.erase_log(name)
    assert client.logged_rows(name) == []


@pytest.mark.usefixtures("client")
def test_the_commands(embedded_api, tmp_path, capsys):
    def run(name, *words):
        parser, command = cli.load(name)
        command.run(parser.parse_args([alias, *map(str, words), "--url", str(embedded_api.base_url)]))
        return capsys.readouterr().out

    alias, new, late = uuid.uuid4().hex, tmp_path / "new.csv", tmp_path / "late.csv"
    new.write_bytes(files.csv({"order": ["a", "b"], "size": [-2, 2], "zip": ["9A"] * 2})[1])
    late.write_text("order,paid\nb,no\nc,no\n")
    run("alias", shop_model(embedded_api)["id"], "--log.key", "order")
    assert "7 days" in run("alias", "--log.days", 7)
    assert [row["id"] for row in csv.DictReader(run("predict", new).splitlines())] == ["a", "b"]
    assert json.loads(run("outcomes", late, "--json")) == {"matched": 1, "unmatched": 1}
    run("log", "--erase", "--id", "a")
    assert run("log").splitlines()[1].split()[3:5] == ["yes", "no"]
    assert "log" not in json.loads(run("alias", "--log", "false", "--json"))
