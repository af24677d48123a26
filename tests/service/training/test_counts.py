"""With `weight_counts`, a table of counts gives what its rows would give if they were repeated."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from riskmin.solvers.core import cases
from tests.support.api import codes, problem
from tests.support.files import table
from tests.support.needs import needs

TALLY = {"x": list("uuvv"), "n": [90, 10, 20, 80], "y": [1, 0, 1, 0]}
FAMILIES = {
    "linear": {},
    "linear, balanced": {"class_weight": "balanced", "penalty": "l1", "validation": {"fraction": 0.3}},
    "linear, text": {"text": {"min_count": 9}, "ignore": [], "C": 1, "validation": {"folds": 3}},
    "additive": {"model": "additive", "additive": {"pairs": 1}, "validation": {"folds": 3}},
    "svm": {"model": "kernel", "C": 1, "validation": {"folds": 3}},
    "landmarks": {
        "model": "kernel",
        "kernel": {"landmarks": 9},
        "loss": "logistic",
        "C": 1,
        "validation": {},
    },
    "mlp": {"model": "mlp", "mlp": {"hidden": [8]}, "max_epochs": 5},
    "forest": {"model": "forest", "forest": {"trees": 20}},
}


@pytest.mark.parametrize(("counts", "baseline"), [(True, 90 / 200), (False, 2 / 4)])
def test_the_baseline_of_costs_counts_cases_and_not_weights(embedded_api, counts, baseline):
    """Always answering 1 is cheapest, and costs 1 for each 0."""
    dataset = embedded_api.upload(table(**TALLY))
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1, "costs": {"1": {"0": 2}}}
    model = embedded_api.train(spec | {"weight": "n", "weight_counts": counts})
    assert embedded_api.evaluate(model, dataset)["baseline_cost"] == pytest.approx(baseline)


@pytest.mark.parametrize("change", FAMILIES.values(), ids=FAMILIES)
@settings(max_examples=1, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(seed=st.integers(1, 10**6))
def test_counts_give_what_repeated_rows_do(embedded_api, change, seed):
    needs("time")
    api, random = embedded_api, np.random.default_rng(seed)
    counts, size = random.integers(0, 12, 50), random.normal(size=50).round(2)
    columns = {
        "size": size,
        "kind": random.choice(list("abc"), 50),
        "note": np.array([f"the word w{row % 30} is here" for row in range(50)]),
        "y": 1 * (size + random.normal(size=50) > 0.5),
    }
    types = {"types": '{"note": "text"}'}
    counted = api.upload(table(**columns, n=counts), **types)
    repeated = api.upload(table(**{name: cells.repeat(counts) for name, cells in columns.items()}), **types)
    spec = {"target": "y", "ignore": ["note"]} | change
    spec["validation"] = change.get("validation", {}) | {"split": "rows"}  # or they would be taken for copies
    if change.get("model", "linear") in ("linear", "kernel") and "C" in change:
        spec["epsilon"] = 1e-9
    one = api.train(spec | {"dataset_id": counted["id"], "weight": "n", "weight_counts": True})
    other = api.train(spec | {"dataset_id": repeated["id"]})

    scores = [api.predict(model, dataset_id=counted["id"])["scores"] for model in (one, other)]
    assert np.allclose(*scores, atol=0.02) and one["lambda"] == pytest.approx(other["lambda"])
    assert one["metrics"]["statistical_error"] == pytest.approx(
        other["metrics"]["statistical_error"], rel=0.01
    )
    assert (one["risk_bound"] or {}).get("value", 0) == pytest.approx(
        (other["risk_bound"] or {}).get("value", 0), rel=0.02
    )
    for ours, theirs in [
        (api.evaluate(one, counted), api.evaluate(other, repeated)),
        (one["validation"], other["validation"]),
    ]:
        assert (ours is None) == (theirs is None)
        for figure in ("rows", "error_rate", "risk", "auc", "error_interval") if ours else ():
            assert ours[figure] == pytest.approx(theirs[figure], abs=0.02)


@pytest.mark.parametrize("factor", [1, 10**9])
def test_a_forest_learns_the_shares_in_a_tally(embedded_api, factor):
    needs("time")
    dataset = embedded_api.upload(table(**TALLY | {"n": [factor * count for count in TALLY["n"]]}))
    spec = {
        "dataset_id": dataset["id"],
        "target": "y",
        "weight": "n",
        "model": "forest",
        "forest": {"trees": 20},
    }
    model = embedded_api.train(spec | {"weight_counts": True, "validation": {"folds": 2}})
    probabilities = embedded_api.predict(model, instances=[["u"], ["v"]])["probabilities"]
    assert np.array(probabilities)[:, 1] == pytest.approx([0.9, 0.2], abs=0.03)
    assert model["validation"]["rows"] == 200 * factor
    assert model["validation"]["error_rate"] == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize(
    ("name", "weights", "counts"),
    [("n", TALLY["n"], True), ("people", TALLY["n"], True), ("people", [0.9, 1.1, 2.5, 1], False)],
)
def test_a_tally_is_known_without_the_field(embedded_api, name, weights, counts):
    dataset = embedded_api.upload(table(x=TALLY["x"], y=TALLY["y"], **{name: weights}))
    spec = {"dataset_id": dataset["id"], "target": "y", "weight": name}
    model, whole = embedded_api.train(spec), embedded_api.train(spec | {"weight_counts": False, "C": 1})
    assert model["spec"]["weight_counts"] is counts and "weights_look_like_counts" not in codes(model)
    assert not counts or model["validation"]["error_rate"] == pytest.approx(0.15, abs=0.01)
    assert ("weights_look_like_counts" in codes(whole)) == counts


@pytest.mark.parametrize(("name", "x"), [("n", range(40)), ("people", [0, *range(39)])])
def test_whole_weights_that_may_be_a_surveys_only_draw_advice(embedded_api, name, x):
    columns = {"x": np.array(x) / 7, "y": np.arange(40) % 2, name: 1 + np.arange(40) % 3}
    spec = {"dataset_id": embedded_api.upload(table(**columns))["id"], "target": "y", "weight": name, "C": 1}
    model, advised = embedded_api.train(spec), embedded_api.train(spec | {"weight_counts": True})
    assert model["spec"]["weight_counts"] is False and "weights_look_like_counts" in codes(model)
    assert "weights_look_like_counts" not in codes(advised)


def test_counts_must_be_whole_and_have_a_column(embedded_api):
    dataset = embedded_api.upload(table(**TALLY | {"n": [1, 2.5, 3, 4]}))
    spec = {"dataset_id": dataset["id"], "target": "y", "weight_counts": True}
    assert "needs `weight`" in problem(embedded_api.post("/train", json=spec))
    assert "Line 3" in problem(embedded_api.post("/train", json=spec | {"weight": "n"}))


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 10**12), min_size=1).filter(any), st.integers(1, 500))
def test_copies_hold_every_case_once(counts, most):
    rows, sizes = cases.copies(np.array(counts), most)
    assert np.bincount(rows, sizes, len(counts)).tolist() == counts and sizes.min() >= 1
    assert len(rows) <= most + len(counts) and (sum(counts) > most or sizes.max() == 1)
