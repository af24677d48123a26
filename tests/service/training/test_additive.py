"""An additive model of a user's table, by the names of its columns."""

import numpy as np
import pytest

from riskmin import offline
from tests.support.api import problem
from tests.support.certificates import check, recompute
from tests.support.tables import customers, stored

NOTES = ["they asked for a refund on the phone", "they said that all is well so far"]


@pytest.fixture(scope="module")
def frame():
    frame, numbers = customers(400), np.arange(400)
    is_angry = (frame["y"] == "gone") ^ (numbers % 5 == 0)
    frame = frame.assign(note=np.where(is_angry, *NOTES), w=0.5 + numbers % 4 / 3)[["note", *frame, "w"]]
    frame["level"] = numbers % 3
    frame.loc[::7, "spend"], frame.loc[::11, "plan"] = np.nan, None
    return frame


@pytest.fixture(scope="module")
def spec(embedded_api, frame):
    dataset = stored(embedded_api, frame, types='{"note": "text"}')
    return {
        "dataset_id": dataset["id"],
        "target": "y",
        "weight": "w",
        "ignore": ["level"],
        "model": "additive",
        "C": 1,
    }


@pytest.fixture(scope="module")
def model(embedded_api, spec):
    return embedded_api.train(spec | {"additive": {"monotone": {"spend": -1}, "pairs": [["noise", "plan"]]}})


@pytest.fixture(scope="module")
def features(embedded_api, model, frame):
    found = offline.load(embedded_api.get(f"/models/{model['id']}/export").content).features(frame)
    return found if isinstance(found, np.ndarray) else found.toarray()


def pairs_of(api, model):
    arrays = api.arrays(f"/models/{model['id']}/weights")
    names = arrays["feature_names"][arrays["features"]].reshape(-1, 2).tolist()
    return [sorted(both) for both in names if both[0] != both[1]]


def test_the_gap_of_a_table_with_every_kind_of_column_can_be_recomputed(embedded_api, model, features):
    assert model["converged"] and model["solver"] == "projected_bfgs"
    check(embedded_api, model, features)


@pytest.mark.parametrize("name", ["values", "coef", "bounded"])
def test_a_certificate_of_other_tables_or_bounds_is_rejected(embedded_api, model, features, name):
    certificate = embedded_api.arrays(f"/models/{model['id']}/certificate")
    certificate[name] = ~certificate[name] if name == "bounded" else 1.001 * certificate[name]
    with pytest.raises(AssertionError):
        recompute(certificate, features)


def test_the_columns_that_are_named_get_the_pair_and_the_direction(embedded_api, model):
    assert pairs_of(embedded_api, model) == [["noise", "plan"]]
    rows = [{"spend": spend, "plan": "a", "noise": 0.5, "note": ""} for spend in range(100)]
    scores = np.ravel(embedded_api.predict(model, instances=rows)["scores"])
    assert np.diff(scores).max() == 0 and scores[0] - scores[-1] > 3


def test_words_have_effects(embedded_api, model):
    rows = [{"spend": 50, "plan": "a", "noise": 0.5, "note": note} for note in NOTES]
    angry, content = np.ravel(embedded_api.predict(model, instances=rows)["scores"])
    assert content - angry > 1.5


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"additive": {"pairs": [["spend", "age"]]}}, "additive.pairs: the dataset has no column"),
        ({"additive": {"pairs": [["spend", "spend"]]}}, "with itself"),
        ({"additive": {"pairs": [["spend", "note"]]}}, "numbers, dates or categories"),
        ({"additive": {"pairs": [["spend", "y"]]}}, "must be a feature"),
        ({"additive": {"pairs": [["spend"]]}}, "additive.pairs"),
        ({"additive": {"pairs": -1}}, "additive.pairs: Input should be greater"),
        ({"additive": {"monotone": {"plan": 1}}}, "numbers or dates"),
        ({"additive": {"monotone": {"spend": 1}, "pairs": [["spend", "plan"]]}}, "not be monotone"),
        ({"additive": {"monotone": {"spend": 1}}, "target": "level", "ignore": []}, "two classes"),
        pytest.param(
            {"additive": {"monotone": dict.fromkeys(map(str, range(101)), 1)}}, "up to 100", id="101"
        ),
        ({"additive": {"monotone": {"spend ": 1}, "pairs": [["spend", "plan"]]}}, "same column"),
        ({"C": None, "lambda": 0}, "above 0"),
        ({"penalty": "l1"}, "l2"),
    ],
    ids=str,
)
def test_what_it_cannot_do_is_refused_with_the_cause(embedded_api, spec, change, said):
    assert said in problem(embedded_api.post("/train", json=spec | change))


def test_a_pair_that_is_listed_twice_has_one_table(embedded_api, spec):
    model = embedded_api.train(spec | {"additive": {"pairs": [["spend", "plan"], ["plan", "spend"]]}})
    assert pairs_of(embedded_api, model) == [["plan", "spend"]]


def test_a_warning_names_what_was_asked_for_in_vain(embedded_api, spec, model, frame):
    assert not {"flat_curve", "pair_left_out"} & {each["code"] for each in model["warnings"]}
    dataset = stored(embedded_api, frame.drop(columns="note").assign(same=1.0))
    options = {"monotone": {"spend": 1}, "pairs": [["noise", "plan"], ["noise", "same"]]}
    warnings = embedded_api.train(spec | {"dataset_id": dataset["id"], "additive": options})["warnings"]
    said = {each["code"]: each["message"] for each in warnings}
    assert "spend" in said["flat_curve"] and "same" in said["pair_left_out"]
    assert "plan" not in said["pair_left_out"]


def test_a_date_in_a_pair_keeps_its_calendar(embedded_api, spec, frame):
    days = np.datetime64("2020-01-01") + np.random.default_rng(0).integers(0, 200, len(frame))
    table = frame.drop(columns="note").assign(day=days.astype(str), last=frame["noise"] ** 2)
    change = {"dataset_id": stored(embedded_api, table)["id"], "additive": {"pairs": [["day", "last"]]}}
    model = embedded_api.train(spec | change)
    items = embedded_api.get(f"/models/{model['id']}/effects").json()["items"]
    found = [(each["columns"], each.get("parts")) for each in items]
    assert (["day"], ["weekday"]) in found and (["day", "last"], ["days", None]) in found
