"""Rows in time are judged by a model of earlier ones."""

import numpy as np
import pandas as pd
import pytest

from tests.service.training.dependence.checks import inputs, rule, trains_again
from tests.support import files, traps
from tests.support.needs import needs
from tests.support.tables import trained


def random_walks(days, seed):
    """The label runs in streaks, and has nothing to do with them."""
    random = np.random.default_rng(seed)
    labels = (random.random(days) < 0.06).cumsum() % 2 == 1
    return traps.frame(random.normal(size=(days, 6)).cumsum(axis=0), labels)


@pytest.mark.parametrize("clock", ["ignored date", "date", "day", "file", "matrix"])
def test_days_are_held_out_in_time(embedded_api, clock):
    needs("time")
    frame, spec, column = random_walks(600, 0), {"model": "forest"}, None
    if clock.endswith(("date", "day")):
        column = clock.split()[-1]
        frame[column] = range(600) if column == "day" else pd.date_range("2020-01-01", periods=600)
        frame, spec = (
            frame.sample(frac=1, random_state=0),
            spec | {"ignore": [column] * (clock == "ignored date")},
        )
    if clock == "matrix":
        dataset = embedded_api.upload(
            files.npz(X=frame.drop(columns="y").to_numpy(), y=1 * (frame["y"] == "yes"))
        )
        model = embedded_api.train(spec | {"dataset_id": dataset["id"]})
    else:
        model = trained(embedded_api, frame, **spec)
    held, split = model["validation"], model["split"]
    assert (split["by"], split["column"], model["spec"]["validation"]["time"]) == ("time", column, column)
    assert held["error_interval"][0] < 0.5 < held["error_interval"][1] and split["shuffled_error_rate"] < 0.25
    assert ("date" in inputs(model)) == (clock == "date")
    assert trains_again(embedded_api, model)


@pytest.mark.parametrize("name", ["created_at", "order_date", "day_index", "TransactionDT"])
def test_a_time_may_be_a_number(embedded_api, name):
    needs("time")
    days = pd.date_range("2020-01-01", periods=600)
    times = {"created_at": 1.6e9 + 86400 * np.arange(600), "order_date": days.strftime("%Y%m%d").astype(int)}
    times |= {
        "day_index": range(600),
        "TransactionDT": np.random.default_rng(0).integers(1, 999, 600).cumsum(),
    }
    frame = random_walks(600, 0).assign(**{name: times[name]}).sample(frac=1, random_state=0)
    assert trained(embedded_api, frame, model="forest")["split"]["column"] == name


def test_a_class_that_begins_late_does_not_hide_the_order(embedded_api):
    needs("time")
    frame = random_walks(600, 0).assign(date=pd.date_range("2020-01-01", periods=600))
    frame.loc[[580, 590, 595], "y"] = "new"
    model = trained(embedded_api, frame, model="forest")
    assert model["split"]["by"] == "time" and trains_again(embedded_api, model)


def test_where_the_rule_has_changed_the_figures_are_of_the_latest_rows(embedded_api):
    x = np.random.default_rng(0).normal(size=(1200, 1))
    labels = (x[:, 0] > 0) ^ (np.arange(1200) >= 1000)
    model = trained(embedded_api, traps.frame(x, labels, date=pd.date_range("2020-01-01", periods=1200)))
    assert model["validation"]["error_rate"] > 0.9 and model["validation"]["rows"] == 200


def test_a_group_and_a_time_together_keep_both_apart(embedded_api):
    frame = traps.visits(rule(2, slopes=0.0 * rule(2).slopes, bend=0.0, level=0.0), 200, 6, 0.999)
    frame["day"] = np.random.default_rng(0).integers(1000, size=len(frame))
    in_time, both = (
        trained(embedded_api, frame, model="forest", validation={"time": "day"} | more)["validation"]
        for more in ({}, {"group": "patient_id"})
    )
    assert in_time["error_rate"] < 0.15 and both["error_rate"] > 0.3
