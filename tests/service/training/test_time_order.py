"""`validation.time`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit

from tests.support.api import codes, problem
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, stored, trained


def flipping(rows=1200):
    """The rule turns round in the last fifth. The file is not in the order of time."""
    x, step = np.random.default_rng(0).normal(size=rows), np.arange(rows)
    day = pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d")
    return pd.DataFrame({"day": day, "x": x, "y": (x > 0) ^ (step >= 0.8 * rows)}).sample(
        frac=1, random_state=0
    )


@pytest.mark.parametrize("family", ["hinge", "forest"])
def test_it_shows_a_failure_that_random_folds_hide(embedded_api, family):
    needs("time")
    at_random = trained(
        embedded_api, flipping(), **FAMILIES[family], ignore=["day"], validation={"split": "rows"}
    )
    in_time = trained(embedded_api, flipping(), **FAMILIES[family], validation={"time": "day"})
    assert at_random["validation"]["error_rate"] < 0.3 and not codes(at_random)
    assert in_time["validation"]["error_rate"] > 0.9 and in_time["validation"]["rows"] == 240
    assert "no_better_than_constant" in codes(in_time)
    assert [each["name"] for each in in_time["inputs"]] == ["x"]


@pytest.mark.parametrize("family", ["linear", "boosting", "auto"])
def test_what_is_tuned_on_the_latest_rows_shows_it_too(embedded_api, family):
    needs("time")
    model = trained(embedded_api, flipping(), **FAMILIES[family], validation={"time": "day"})
    assert "no_better_than_constant" in codes(model)


def test_each_fold_trains_on_earlier_rows_alone(embedded_api):
    frame = flipping()
    model = trained(
        embedded_api, frame, C=0.01, scale="none", epsilon=1e-9, validation={"time": "day", "folds": 5}
    )
    ordered, losses = frame.sort_values("day"), []
    for earlier, held in TimeSeriesSplit(5).split(ordered):
        peer = LogisticRegression(C=0.01, tol=1e-10).fit(
            ordered.iloc[earlier][["x"]], ordered.iloc[earlier]["y"]
        )
        probabilities = peer.predict_proba(ordered.iloc[held][["x"]])
        losses += list(-np.log(probabilities[np.arange(len(held)), ordered.iloc[held]["y"] * 1]))
    assert model["validation"]["log_loss"] == pytest.approx(np.mean(losses), rel=1e-4)
    assert codes(model) == ["worse_over_time"]


def test_rows_of_one_moment_stay_together(embedded_api):
    frame = flipping().assign(day=np.repeat([1, 2, 3], [700, 100, 400]), n=2)
    spec = {"weight": "n", "weight_counts": True, "validation": {"time": "day", "fraction": 0.25}}
    assert trained(embedded_api, frame, **spec)["validation"]["rows"] == 800


@pytest.mark.parametrize(
    ("day", "more", "said"),
    [
        (["a", "b"] * 5, {}, "dates or numbers"),
        ([*range(9), None], {}, "1 rows have no"),
        ([1] * 10, {}, "too few"),
        (range(10), {}, "has the label 1"),
        (range(10), {"split": "rows"}, "cannot be"),
    ],
)
def test_times_that_cannot_serve_are_refused(embedded_api, day, more, said):
    dataset = stored(embedded_api, pd.DataFrame({"day": day, "x": range(10), "y": [0] * 8 + [1] * 2}))
    spec = {"dataset_id": dataset["id"], "target": "y", "validation": {"time": "day"} | more}
    assert said in problem(embedded_api.post("/train", json=spec))


@pytest.mark.parametrize("fields", [{"calibrate": True}, FAMILIES["auto"]], ids=["calibrate", "auto"])
def test_learning_the_later_shares_is_not_taken_for_skill(embedded_api, fields):
    needs("time")
    frame = customers().assign(day=range(1500))
    frame.loc[1200:, "y"] = frame.loc[1200:, "y"].map({"gone": "stays", "stays": "gone"})
    model = trained(embedded_api, frame, **fields, positive="gone", validation={"time": "day"})
    # Its first span is judged by a model that has not seen the change.
    assert model["validation"]["error_rate"] > (frame.loc[1200:, "y"] == "stays").mean() + 0.05
    assert "no_better_than_constant" in codes(model)
