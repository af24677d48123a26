"""Jobs whose target is tags: their proofs, their held-out rows and their graphs."""

import json

import numpy as np
import pytest

from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.models import inspection
from riskmin.service.models.answers import Answers
from riskmin.service.models.onnx_export import as_onnx
from riskmin.service.schemas.predictions import PredictRequest
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.job import TrainingJob, run_job
from riskmin.solvers.core.run import Run
from tests.support import files
from tests.support.certificates import recompute
from tests.support.exports import feeds, session_of, table_of
from tests.support.needs import needs

ROWS = 150
_RANDOM = np.random.default_rng(0)
X = _RANDOM.normal(size=(ROWS, 4))
TAGS = X[:, :3] + _RANDOM.normal(0, 0.5, (ROWS, 3)) > [0, 0.6, 1.2]
AWKWARD = np.c_[TAGS, np.ones(ROWS, bool), np.arange(ROWS) == 0]
INSTANCES = [dict(zip("abcd", row, strict=True)) for row in X[:40].tolist()]


def tagged(tags, features=X, **more):
    lists = [[f"t{code}" for code in np.flatnonzero(row)] for row in tags]
    columns = dict(zip("abcd", features.T, strict=True)) | more
    return table_of(files.records({name: each.tolist() for name, each in columns.items()} | {"y": lists}))


def train(dataset, other=None, **spec):
    whole = Spec.model_validate({"dataset_id": "own", "target": "y"} | spec)
    load = {"own": dataset, "other": other}.get
    return run_job(TrainingJob(whole, load, Limits(), lambda _: lambda _, make: make()), Run())


def warnings(model):
    return {each["code"]: each["message"] for each in model.description["warnings"]}


def predict(trained, **fields):
    request = PredictRequest(model_id="only", instances=INSTANCES, **fields)
    return json.loads(Answers("only", trained, INSTANCES, request).whole_json())


@pytest.mark.parametrize("tags", [TAGS[:, :1], TAGS[:, :2], AWKWARD], ids=["one", "two", "awkward"])
@pytest.mark.parametrize(
    "spec",
    [
        {"calibrate": True},
        {"penalty": "l1", "max_epochs": 2, "threshold": 0.4},
        {"loss": "squared_hinge", "intercept": False},
        {"model": "kernel", "calibrate": True},
        {"model": "kernel", "kernel": {"landmarks": 20}, "loss": "logistic"},
    ],
    ids=str,
)
def test_one_gap_covers_all_tags_and_the_graph_agrees(tags, spec):
    needs("time")
    trained = train(tagged(tags, w=1.5 + np.sin(np.arange(ROWS))), weight="w", C=1, **spec).trained
    certificate = {name: np.asarray(each) for name, each in inspection.certificate(trained).items()}
    np.testing.assert_array_equal(certificate["labels"], tags)
    assert recompute(certificate, X) == pytest.approx((trained.objective, trained.duality_gap), abs=1e-10)
    check_answers(trained)


def check_answers(trained):
    expected = predict(trained, explain=4)
    answers, scores, *probabilities = session_of(as_onnx(trained)).run(None, feeds(trained, INSTANCES))
    assert [set(np.array(trained.classes)[row]) for row in answers] == list(map(set, expected["predictions"]))
    np.testing.assert_allclose(scores, expected["scores"], atol=1e-6, strict=True)
    for each in probabilities:
        np.testing.assert_allclose(each, expected["probabilities"], atol=1e-6, strict=True)
    for row, explanation in zip(scores, expected["explanations"], strict=True):
        terms = [each["contribution"] for each in explanation["contributions"]]
        own = row[trained.classes.index(explanation["class"])]
        assert explanation["baseline"] + sum(terms) == pytest.approx(own, abs=1e-4) == row.max()


@pytest.mark.parametrize("tags", [TAGS[:, :2], AWKWARD], ids=["two", "awkward"])
def test_auto_blends_the_families_that_take_tags(tags):
    needs("time")
    model = train(tagged(tags), model="auto")
    assert {each["spec"]["model"] for each in model.trained.leaderboard} == {"linear", "kernel"}
    assert model.description["solver"] == "blend" and model.description["validation"]["micro_f1"] > 0.75
    check_answers(model.trained)


def test_a_search_and_a_validation_dataset():
    other = tagged(TAGS[100:], X[100:])
    spec = {"search": {"lambda": [100, 0.01]}, "validation": {"dataset_id": "other"}}
    model = train(tagged(TAGS[:100], X[:100]), other, **spec)
    assert model.description["lambda"] == 0.01 and model.description["validation"]["rows"] == 50


def test_copies_are_merged_only_with_all_the_same_tags():
    features, tags = np.r_[X, X], np.r_[TAGS, TAGS]
    tags[ROWS:, 0] ^= TAGS[:, 2]
    model = train(tagged(tags, features), C=1)
    plain = train(tagged(tags, features), C=1, validation={"split": "rows"})
    assert model.description["split"]["by"] == "copies"
    assert model.metrics["objective"] == pytest.approx(plain.metrics["objective"], 1e-3)


def test_people_are_held_out_together():
    people = np.arange(ROWS) % 30
    tags = np.random.default_rng(1).random((30, 3))[people] < 0.4
    table = tagged(tags, X[people] + X / 100, patient_id=people)
    apart, shuffled = (
        train(table, model="kernel", C=100, validation={"split": split}).description
        for split in ("auto", "rows")
    )
    assert apart["split"]["by"] == "group"
    assert apart["validation"]["micro_f1"] < 0.7 < 0.9 < shuffled["validation"]["micro_f1"]


def test_a_tag_that_begins_late_counts_against_the_model():
    tags = np.c_[TAGS, np.arange(ROWS) >= 130]
    model = train(tagged(tags, day=np.arange(ROWS)), C=1, validation={"time": "day"})
    assert model.description["validation"]["error_rate"] >= 20 / 30


def test_a_leak_an_outlier_and_a_rare_tag_are_pointed_out():
    features = np.where(X[7, 3] == X, 1e6, X)
    found = warnings(train(tagged(AWKWARD, features, refunded=TAGS[:, 1] * 5.0), C=1))
    assert '"refunded"' in found["possible_leak"] and '"t1"' in found["possible_leak"]
    assert '"d"' in found["outlier"] and '"t4"' in found["rare_class"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"model": "forest"}, "linear, kernel and auto"),
        ({"model": "auto", "auto": {"families": ["mlp"]}}, "linear, kernel and auto"),
        ({"multiclass": "softmax"}, "picks one class"),
        ({"validation": {"metric": "auc"}}, "not for tags"),
        ({"penalty": "l0", "max_complexity": 2}, "penalty l1"),
    ],
    ids=str,
)
def test_what_cannot_take_tags_is_refused(spec, words):
    with pytest.raises(InvalidInput, match=words):
        train(tagged(TAGS), **spec)
