"""What `riskmin retrain` tells cron."""

from functools import partial
from uuid import uuid4

import numpy as np
import pytest

from riskmin import cli
from tests.support.callers import as_file, callers


def test_the_exit_status(client, embedded_api, capsys):
    random, name = np.random.default_rng(0), uuid4().hex

    def upload(count, shift, yes="yes"):
        rows, labels, _ = callers(random, count, shift)
        labels = [
            yes if label == "yes" and row["plan"] == "pro" else label
            for row, label in zip(rows, labels, strict=True)
        ]
        return embedded_api.upload(as_file(rows, labels))["id"]

    def output(command_name, *words):
        parser, command = cli.load(command_name)
        command.run(parser.parse_args([*words, "--url", client.url]))
        return capsys.readouterr().out

    retrain = partial(output, "retrain", name)

    client.set_alias(name, client.train(dataset_id=upload(200, 0), target="left", C=1))
    with pytest.raises(SystemExit, match=r"Error: .*dataset_ids"):
        retrain()
    assert "could not be told from" in retrain("--promote", "--dataset-ids", upload(80, 0))
    shifted = upload(600, 1)
    assert "not asked to move the alias" in retrain("--dataset-ids", shifted)
    with pytest.raises(SystemExit) as stop:
        retrain("--promote", "--dataset-ids", upload(600, 1, yes="moved"))
    assert stop.value.code == 3 and "misread" in capsys.readouterr().out
    assert "Promoted" in retrain("--promote", "--dataset-ids", shifted)
    assert [move["reason"] for move in client.alias_history(name)] == ["retraining", "request"]
    retrainings = embedded_api.items("/jobs", alias=name, limit=3)
    assert [job["promoted"] for job in retrainings] == [True, False, False, False]
    assert not client.jobs(alias=name[1:])
    listed = output("list", "jobs", "--alias", name).splitlines()[1:]
    assert [line.split()[0] for line in listed] == [job["id"] for job in retrainings]
