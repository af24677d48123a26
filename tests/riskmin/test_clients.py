"""The command line and the Python client."""

import csv
import datetime
import json
import re
import signal
from decimal import Decimal

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from riskmin.client import UPLOAD_OPTIONS, RiskminError
from riskmin.service.schemas.datasets import Upload
from tests.support import WDBC
from tests.support.main_job import read_wdbc
from tests.support.needs import needs
from tests.support.processes import wait_until


def test_train_and_predict(start, embedded_api):
    needs("time")
    flags = [
        "--penalty",
        "l1",
        "--lambda",
        "1e-3",
        "--validation.folds",
        "3",
        "--intercept",
        "True",
        "--name",
        "7",
    ]
    model = json.loads(start("train", WDBC, "--target", "diagnosis", "--json", *flags).communicate()[0])
    assert (model["name"], model["lambda"], model["spec"]["validation"]["folds"]) == ("7", 1e-3, 3)
    before = embedded_api.items("/datasets")
    piped = start("predict", model["id"], "/dev/stdin", "--keep", "diagnosis")
    header, *rows = csv.reader(piped.communicate(WDBC.read_text())[0].splitlines())
    assert header == ["prediction", "probability_B", "probability_M", "diagnosis"]
    assert np.mean([row[0] != row[3] for row in rows]) == pytest.approx(model["metrics"]["error_rate"])
    assert embedded_api.items("/datasets") == before


def test_predict_needs_no_training_dataset(start, client, tmp_path):
    needs("time")
    (tmp_path / "old.csv").write_text("no;13/01/2024;1.1\nyes;14/03/2024;1.10\nno;15/01/2024;A\n")
    model = client.fit(
        tmp_path / "old.csv", column_names=["y", "day", "code"], target="y", types={"code": "category"}, C=10
    )
    expected = model.answers([["2024-03-02", "1.10"]])["probabilities"][0]
    client.request("DELETE", f"/datasets/{model.info['dataset_id']}")
    for row in ("?;02/03/2024;1.10", "02/03/2024;1.10"):
        output, errors = start("predict", model.id, "/dev/stdin").communicate(f"{row}\n" * 2)
        rows = list(csv.reader(output.splitlines()))[1:]
        assert [list(map(float, row[1:])) for row in rows] == [expected] * 2, errors


@pytest.mark.parametrize(
    ("flags", "where"), [("--C 1", "in training"), ("--model forest --forest.trees 9", "out of bag")]
)
def test_the_summary_says_where_the_error_was_measured(start, flags, where):
    needs("time")
    summary, _ = start("train", WDBC, "--target", "diagnosis", *flags.split()).communicate()
    (line,) = (line for line in summary.splitlines() if line.startswith("Error"))
    assert line.endswith(f"% {where}")


def test_auto_shows_its_candidates_and_ends_beside_the_baseline(start, client):
    needs("time")
    flags = [
        "--model",
        "auto",
        "--auto.families",
        "linear,boosting",
        "--validation.folds",
        "2",
        "--calibrate",
    ]
    summary, progress = start("train", WDBC, "--target", "diagnosis", *flags).communicate()
    model = client.model(summary.split()[1])
    assert model.info["spec"]["calibrate"] and len(model.leaderboard()) >= 2
    for entry in model.leaderboard():
        assert f"Tried {entry['candidate']}: log loss {entry['log_loss']:.4f}" in progress
        assert re.search(rf"^  {entry['candidate']} +{entry['log_loss']:.4f}", summary, re.MULTILINE)
    *_, own, baseline, expected = summary.splitlines()
    assert f"{model.info['validation']['log_loss']:.4f}" in own
    assert baseline.split()[-4:] == ["0.6603", "37.26%", "0.5000", "0.3726"]
    assert "{:.1%} to {:.1%}".format(*model.info["validation"]["error_interval"]) in expected


def test_the_command_says_why_a_candidate_has_no_figures(start, client):
    needs("time")
    flags = "--model", "auto", "--auto.families", "linear,forest", "--max-seconds", "1e-6"
    summary, progress = start("train", WDBC, "--target", "diagnosis", *flags).communicate()
    events = client.items(f"/jobs/{client.model(summary.split()[1]).info['job_id']}/progress")
    dropped = [
        f"Dropped {each['candidate']}: {each['reason']}" for each in events if each["stage"] == "dropped"
    ]
    assert dropped and set(dropped) <= set(progress.splitlines())


def test_the_commands_import_no_compiler(start):
    needs("time")

    def output_of(*words):
        process = start(*words, PYTHONPROFILEIMPORTTIME="1")
        output, log = process.communicate()
        modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert process.returncode == 0 and "riskmin.client" in modules and "numba" not in modules
        return output

    output_of("train", "--help")
    model = json.loads(output_of("train", WDBC, "--target", "diagnosis", "--C", "1", "--json"))
    output_of("predict", model["id"], WDBC)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["train", "absent.csv"], "absent.csv"),
        (["train", WDBC, "--target", "diagnose"], '"diagnosis"'),
        (["train", WDBC, "--lamda", "1"], "--lamda"),
        (["predict", "absent", WDBC], "no model"),
    ],
)
def test_an_error_is_one_line(start, words, said):
    needs("time")
    process = start(*words)
    output, errors = process.communicate()
    assert process.returncode and not output and said in errors and errors.count("\n") == 1


def test_ctrl_c_cancels_the_job(start, embedded_api):
    needs("time")

    def reporting():
        jobs = embedded_api.items("/jobs")
        return [job for job in jobs if job["spec"]["name"] == "interrupted" and job["progress"]]

    flags = "--target diagnosis --model forest --forest.trees 100000 --name interrupted"
    process = start("train", WDBC, *flags.split())
    [job] = wait_until(reporting, "the job")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and embedded_api.finish(job)["status"] == "cancelled"


def test_a_broken_stream_resumes_after_its_last_event(client, wdbc_spec):
    events = []

    def break_once(event):
        events.append(event)
        if len(events) == 1:
            raise httpx.ReadError("The connection broke.")

    job_id = client.train(break_once, **wdbc_spec, C=1).info["job_id"]
    assert len(events) > 1 and events == client.request("GET", f"/jobs/{job_id}/progress")["items"]


def test_unicode_line_breaks_do_not_split_an_event(client):
    name, events = "a\u2028b\u2029c\x85d", []
    model = client.fit(np.eye(2), [0, 1], C=1, name=name, progress=events.append)
    assert model.info["name"] == name
    with client.stream("GET", f"/jobs/{model.info['job_id']}/events") as reply:
        assert name.encode() in reply.read()  # the server does send them unescaped
    assert events == client.request("GET", f"/jobs/{model.info['job_id']}/progress")["items"]


def test_unicode_line_breaks_in_a_label_do_not_split_an_event(client):
    labels = ["a\u2028b", "c\x85d"]
    model = client.fit(np.eye(2), labels, C=10, class_weight={labels[0]: 1.5, labels[1]: 1})
    assert model.predict(np.eye(2)).tolist() == labels


@pytest.mark.parametrize("holder", [list, np.array, pd.Series])
def test_a_list_of_texts_trains_and_predicts(client, holder):
    model = client.fit(holder(["great fun", "dull film", "great film", "dull"] * 3), [1, 0] * 6, C=10)
    assert [(each["name"], each["type"]) for each in model.info["inputs"]] == [("text", "text")]
    assert model.predict(holder(["so dull", "GREAT"])).tolist() == [0, 1]
    assert len(model.predict(["great", None, np.nan])) == 3


def test_fit_takes_the_uploads_options(client):
    origins = {"file", "uri", "source", "alias", "since", "until"}
    assert set(UPLOAD_OPTIONS) == set(Upload.model_fields) - {*origins, "labels", "name"}
    frame = pd.DataFrame({"zip": [1, 2, 3] * 4, "y": ["NA", "US", "NA"] * 4})
    model = client.fit(frame, target="y", types={"zip": "category"}, missing_values=[], C=10)
    assert model.predict(frame).tolist() == frame["y"].tolist()


def test_a_frames_types_are_believed(client):
    codes = [1, 2, 3] * 4
    frame = pd.DataFrame(
        {"shop": pd.Categorical(codes), "zip": list(map(str, codes)), "y": pd.Categorical([0, 1, 0] * 4)}
    )
    model = client.fit(frame, target="y", C=10)
    assert [each["type"] for each in model.info["inputs"]] == ["category", "category"]
    assert model.predict(frame).tolist() == [0, 1, 0] * 4
    assert client.fit(frame[["shop"]], frame["zip"], C=10).predict(frame).tolist() == frame["zip"].tolist()


def test_arrays_and_frames_give_the_same_model(client):
    names, features, labels = read_wdbc()
    frame, events = pd.DataFrame(features, columns=names, index=np.arange(569) * 2), []
    for rows, answers in (
        (features, labels),
        (sparse.csr_array(features), list(labels)),
        (frame, pd.Series(labels)),
    ):
        model = client.fit(rows, answers, lambda_=np.float32(0.125), scale="standard", progress=events.append)
        assert np.mean(model.predict(rows) != labels) == pytest.approx(model.info["metrics"]["error_rate"])
        assert (
            model.info["metrics"]["objective"]
            == events[-1]["objective"]
            == pytest.approx(client.model(model.id).info["metrics"]["objective"])
        )
    assert (
        len({round(event["objective"], 4) for event in events if (event["epsilon_reached"] or 1) <= 1e-4})
        == 1
    )
    assert model.answers(frame.assign(**{names[0]: np.nan}), explain=1)["explanations"]
    with pytest.raises(RiskminError, match="nearest") as refusal:
        client.fit(frame, target="radius")
    assert (refusal.value.status, refusal.value.code) == (422, "unknown_column")


def test_more_rows_than_one_request_takes(client):
    needs("time")
    frame = pd.DataFrame({"x": [-1.0, 1.0] * 50, "id": range(100), "note": "n" * 700_000})
    model = client.fit(frame[["x"]], frame["x"] > 0, C=1)
    answers = model.answers(frame, keep=["id"], explain=1)
    assert answers["predictions"] == [False, True] * 50 and answers["kept"] == {"id": list(range(100))}
    assert {len(answers[name]) for name in ("scores", "probabilities", "explanations")} == {100}
    with pytest.raises(RiskminError, match=r"from row 11: instances\[1\].*finite"):
        model.predict(frame.assign(x=[0.0] * 12 + [np.inf] * 88))


def test_whatever_trains_also_predicts(client):
    needs("time")
    labels = np.array([0, 1] * 10)
    columns = {
        "wait": pd.to_timedelta(labels, unit="h"),
        "clock": [datetime.time(int(hour)) for hour in labels],
        "bytes": [b"no", b"yes"] * 10,
        "bin": pd.cut(labels, 2),
        "nested": [{"a": int(each)} for each in labels],
        "price": [Decimal("0.5") + int(each) for each in labels],
    }
    flags = np.c_[labels > 0, labels < 1]
    frames = [pd.DataFrame({name: values}) for name, values in columns.items()]
    for rows in (flags, sparse.csr_array(flags), *frames):
        model = client.fit(rows, labels, C=10, class_weight=dict.fromkeys(np.unique(labels), 2.0))
        answers = model.answers(rows)
        assert answers["predictions"] == labels.tolist() and not answers["warnings"]


@pytest.mark.parametrize("labels", [["a", np.nan], pd.Series(["a", None]), [1, None]])
def test_a_missing_label_is_no_class(client, labels):
    with pytest.raises(ValueError, match="Row 1"):
        client.fit(np.eye(2), labels)


def test_a_model_by_alias_follows_it_and_warns(client):
    frame, live = pd.DataFrame({"kind": ["a", "b"] * 10}), client.model("moving")
    for labels in ([0, 1], [1, 0]):
        model = client.fit(frame, labels * 10, C=10)
        client.request("PUT", "/aliases/moving", json={"model_id": model.id})
        assert live.predict(frame[:2]).tolist() == labels and live.info["id"] == model.id
    with pytest.warns(UserWarning, match="never saw"):
        live.predict([["c"]])
