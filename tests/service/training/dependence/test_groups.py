"""The rows of one person are held out together."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.service.training.dependence.checks import SHUFFLE, comes_true, inputs, rule, trains_again
from tests.support import traps
from tests.support.needs import needs
from tests.support.tables import stored, trained


@pytest.mark.parametrize("spell", [str, lambda name: int(name[1:])], ids=["strings", "numbers"])
@pytest.mark.parametrize("name", ["patient_id", "case"])
def test_patients_are_held_out_whole(embedded_api, name, spell):
    needs("time")
    source = rule(1)
    frame = traps.visits(source, 312, 6.2, 0.8, name=name)
    fresh = traps.visits(source, 1500, 2, 0.8, first=312, name=name)
    frame[name] = frame[name].map(spell)
    model = trained(embedded_api, frame, model="boosting")
    assert (model["split"]["by"], model["split"]["column"]) == ("group", name) and name in model["split"][
        "reason"
    ]
    assert [each["column"] for each in model["left_out"]] == [name] and name not in inputs(model)
    probabilities = np.array(
        embedded_api.predict(model, dataset_id=stored(embedded_api, fresh)["id"])["probabilities"]
    )
    assert model["validation"]["auc"] == pytest.approx(
        roc_auc_score(fresh["y"], probabilities[:, 1]), abs=0.06
    )
    assert model["split"]["shuffled_error_rate"] < 0.3 * model["validation"]["error_rate"]
    assert model["spec"]["validation"]["group"] == name and trains_again(embedded_api, model)


@pytest.mark.parametrize("name", ["patient_id", "case"])
def test_ignoring_the_patient_does_not_hide_the_groups(embedded_api, name):
    needs("time")
    source = rule(2)
    frame, fresh = (traps.visits(source, people, 6, 0.99, name=name) for people in (70, 700))
    model = trained(embedded_api, frame, model="forest", ignore=[name])
    assert (
        model["split"]["column"] == name and not model["left_out"] and comes_true(embedded_api, model, fresh)
    )


@pytest.mark.parametrize(
    ("name", "people", "each", "is_ignored"),
    [
        ("mouse_id", 25, 40, False),
        ("animal", 19, 10, False),
        ("case", 15, 30, True),
        ("item_id", 70, 6, True),
        ("USUBJID", 70, 6, False),
    ],
)
def test_groups_are_found_whatever_their_number_and_name(embedded_api, name, people, each, is_ignored):
    needs("time")
    frame = traps.visits(rule(2), people, each, 0.99, name=name)
    split = trained(embedded_api, frame, model="forest", ignore=[name] * is_ignored)["split"]
    assert (split["by"], split["column"]) == ("group", name)


def test_whoever_is_to_be_recognised_is_no_group(embedded_api):
    random, speaker = np.random.default_rng(0), np.arange(300) % 30
    frame = traps.frame(random.normal(size=(30, 8))[speaker] + 0.1 * random.normal(size=(300, 8)), speaker)
    model = trained(embedded_api, frame.assign(speaker_id=speaker, y=speaker), ignore=["speaker_id"])
    assert model["split"]["by"] == "rows" and model["validation"]["error_rate"] < 0.05


def test_too_many_folds_for_a_found_group_are_refused_with_a_way_on(embedded_api):
    frame = traps.visits(rule(2), 8, 20, 0.9)
    spec = {"dataset_id": stored(embedded_api, frame)["id"], "target": "y", "validation": {"folds": 10}}
    job = embedded_api.finish(embedded_api.submit(spec))
    assert all(each in job["error"]["message"] for each in ("patient_id", "validation.split"))
    assert trained(embedded_api, frame, validation={"folds": 10, "split": "rows"})["validation"]


def test_a_few_people_followed_over_time_are_held_out_in_time_too(embedded_api):
    random, day = np.random.default_rng(0), np.arange(60).repeat(20)
    labels = 3 * traps.wandering(random, 60, 1, 8)[day, 0] + random.logistic(size=1200) > 0
    dates = pd.date_range("2020-01-01", periods=60)[day]
    frame = traps.frame(random.normal(size=(1200, 3)), labels, user_id=np.arange(1200) % 20, date=dates)
    asked = trained(embedded_api, frame)["spec"]["validation"]
    assert (asked["group"], asked["time"]) == ("user_id", "date")


def test_a_persons_own_weeks_make_no_order_in_time(embedded_api):
    frame = traps.visits(rule(2), 50, 12, 0.9)
    frame["date"] = pd.date_range("2020-01-01", periods=len(frame))
    asked = trained(embedded_api, frame)["spec"]["validation"]
    assert (asked["group"], asked["time"]) == ("patient_id", None)


def test_a_patient_without_an_id_is_a_group_of_one(embedded_api):
    frame = traps.visits(rule(2), 70, 6, 0.99)
    frame.loc[::50, "patient_id"] = None
    model = trained(embedded_api, frame)
    assert model["split"]["column"] == "patient_id"
    assert trains_again(embedded_api, model)


def test_where_the_same_patients_come_again_they_can_be_a_feature(embedded_api):
    frame = traps.visits(rule(2), 70, 6, 0.5)
    model = trained(embedded_api, frame, **SHUFFLE)
    assert model["split"]["by"] == "rows" and "patient_id" in inputs(model) and not model["left_out"]
    used = trained(embedded_api, frame, use=["patient_id"])
    assert used["split"]["by"] == "group" and "patient_id" in inputs(used)
