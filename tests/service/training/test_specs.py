"""Whatever can be known to be wrong at POST /train is refused there, and no job is made."""

import json

import pytest

from tests.support import WDBC
from tests.support.api import problem
from tests.support.files import table
from tests.support.needs import needs
from tests.support.server import serve_without_worker


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"lamda": 1}, "lamda"),
        ({"target": None}, "target"),
        ({"target": "diagnoses"}, "diagnosis"),
        ({"ignore": ["radius_men"]}, "radius_mean"),
        ({"weight": "nothing"}, "nothing"),
        ({"class_weight": {"X": 2}}, "class_weight"),
        ({"loss": "cubic"}, "loss"),
        ({"loss": "hinge", "solver": "newton"}, "hinge"),
        ({"loss": "hinge", "multiclass": "softmax"}, "softmax"),
        ({"lambda": -1}, "lambda"),
        ({"lambda": float("nan")}, "lambda"),
        ({"C": 1}, "lambda"),
        ({"penalty": "elastic_net", "l1_ratio": 2}, "l1_ratio"),
        ({"epsilon": 0}, "epsilon"),
        ({"max_seconds": -1}, "max_seconds"),
        ({"scale": "log"}, "scale"),
        ({"lambda": "best"}, "auto"),
        ({"lambda": "auto", "C": 1}, "lambda"),
        ({"max_risk": 0.1}, "max_risk"),
        ({"penalty": "l1", "solver": "sag"}, "saga"),
        ({"penalty": "none"}, "lambda"),
        ({"loss": "zero_one"}, "pocket"),
        ({"loss": "sigmoid", "epsilon": "statistical"}, "statistical"),
        ({"solver": "newton", "solver_options": {"momentum": 0.5}}, "sgd"),
        ({"validation": {"folds": 3, "fraction": 0.2}}, "fraction"),
        ({"validation": {"folds": 1}}, "folds"),
        ({"validation": {"group": "clinic"}}, "clinic"),
        ({"validation": {"dataset_id": "absent"}}, "absent"),
    ],
    ids=str,
)
def test_a_bad_spec_is_refused_by_name(api, spec, change, named):
    needs("time")
    newest = api.read("/jobs", limit=1)["items"]
    body = json.dumps(spec | change)
    assert named in problem(api.post("/train", content=body, headers={"Content-Type": "application/json"}))
    assert api.read("/jobs", limit=1)["items"] == newest


def test_one_class_is_refused(api):
    dataset = api.upload(table(x=[1, 2, 3], y=["a", "a", "a"]))
    assert "class" in problem(api.post("/train", json={"dataset_id": dataset["id"], "target": "y"}))


def test_a_negative_weight_is_refused(api):
    dataset = api.upload(table(x=[1, 2, 3], mass=[1, -1, 1], y=["a", "b", "a"]))
    spec = {"dataset_id": dataset["id"], "target": "y", "weight": "mass"}
    assert "mass" in problem(api.post("/train", json=spec))


def test_an_unknown_dataset_is_refused(api, spec):
    reply = api.post("/train", json=spec | {"dataset_id": "absent"})
    assert reply.is_client_error
    assert "absent" in problem(reply, reply.status_code)


def test_broken_json_is_refused(api):
    reply = api.post("/train", content='{"dataset_id": ', headers={"Content-Type": "application/json"})
    assert "JSON" in problem(reply)


def test_a_linear_job_that_cannot_fit_in_memory_is_refused(tmp_path):
    needs("time")
    with serve_without_worker(tmp_path, {"RISKMIN_MAX_JOB_BYTES": "1000000"}) as api:
        spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"}
        assert "validation.fraction 0.2" in problem(api.post("/train", json=spec))
        assert api.submit(spec | {"validation": {"fraction": 0.2}})
