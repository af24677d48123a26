"""An identifier is no feature, and a date counts as the nearest that training saw."""

import numpy as np
import pandas as pd
import pytest

from tests.service.training.dependence.checks import inputs, on_fresh, rule
from tests.support import WDBC, traps
from tests.support.api import codes, problem
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, stored, trained


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "reference"])
def test_an_identifier_is_no_feature_unless_use_names_it(embedded_api, name):
    needs("time")
    frame = pd.read_csv(WDBC).rename(columns={"diagnosis": "y"}).sample(frac=1, random_state=0)
    frame = pd.concat([frame[:400].sort_values("y"), frame[400:]])
    frame[name] = [f"r-{each}" for each in range(569)] if name == "reference" else range(1, 570)
    model = trained(embedded_api, frame[:400], model="boosting")
    assert [each["column"] for each in model["left_out"]] == [name] and name not in inputs(model)
    made = on_fresh(embedded_api, model, frame[400:])["error_rate"]
    assert model["split"]["by"] == "rows" and model["validation"]["error_rate"] == pytest.approx(
        made, abs=0.04
    )
    used = embedded_api.train(model["spec"] | {"use": [name]})
    assert name in inputs(used) and not used["left_out"]


@pytest.mark.parametrize("flaw", ["a tie", "gaps", "missing", "restart"])
def test_an_identifier_need_not_be_perfect(embedded_api, flaw):
    frame, ids = rule().table(400).sort_values("y"), np.arange(400.0)
    name = "Unnamed: 0" if flaw == "restart" else "ticket"
    frame[name] = {
        "a tie": np.maximum(ids, 1),
        "gaps": np.random.default_rng(0).integers(1, 500, 400).cumsum(),
        "missing": np.where(ids % 7, ids, np.nan),
        "restart": ids % 250,
    }[flaw]
    assert [each["column"] for each in trained(embedded_api, frame)["left_out"]] == [name]


@pytest.mark.parametrize(
    ("name", "mean", "digits"),
    [
        ("months_as_customer", 60, 0),
        ("num_customer", 60, 0),
        ("cost_per_user", 6, 1),
        ("platelet_number", 3e6, 0),
    ],
)
def test_a_measurement_is_no_identifier(embedded_api, name, mean, digits):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 3))
    frame = traps.frame(x[:, 1:], 3 * x[:, 0] + random.logistic(size=600) > 0)
    model = trained(embedded_api, frame.assign(**{name: (mean * (1 + x[:, 0] / 4)).round(digits)}))
    assert model["split"]["by"] == "rows" and name in inputs(model)


@pytest.mark.parametrize(("spec", "said"), [({"use": ["nose"]}, "noise"), ({"use": ["y"]}, "the target")])
def test_use_must_name_a_column_that_can_be_a_feature(embedded_api, spec, said):
    spec = spec | {"dataset_id": stored(embedded_api, customers(50))["id"], "target": "y"}
    assert said in problem(embedded_api.post("/train", json=spec))


@pytest.mark.parametrize("family", ["linear", "mlp", "auto"])
def test_a_date_counts_as_the_nearest_that_training_saw(embedded_api, family):
    needs("time")
    random, days = np.random.default_rng(0), pd.date_range("2024-03-01", "2024-06-30").repeat(8)
    x = random.normal(size=(len(days), 1))
    labels = x[:, 0] + np.linspace(-3, -1.5, len(days)) + random.logistic(size=len(days)) > 0
    model = trained(embedded_api, traps.frame(x, labels, date=days), **FAMILIES[family])
    dates = ["2023-12-01", "2024-03-01", "2024-06-30", "2024-09-15"]
    reply = embedded_api.predict(model, instances=[[date, 0.0] for date in dates])
    (before,), (first,), (last,), (after,) = reply["scores"]
    assert before == first < last == after and not codes(reply)
