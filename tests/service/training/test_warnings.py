"""What an expert would warn of, and silence on good data."""

import numpy as np
import pandas as pd
import pytest

from tests.support import files
from tests.support.api import codes
from tests.support.needs import needs
from tests.support.tables import FAMILIES, customers, stored, trained

SUITE = "adult bank wine credit attrition cells churn hpc loans leaves diamonds flights".split()  # noqa: SIM905


def said(reply, code):
    return [each["message"] for each in reply["warnings"] if each["code"] == code]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_of_noise_is_no_better_than_a_constant(embedded_api, family):
    needs("time")
    fields = FAMILIES[family] | {"positive": "gone", "validation": {"folds": 3}}
    noise = customers().assign(y=customers(seed=1)["y"])
    assert "no_better_than_constant" in codes(trained(embedded_api, noise, **fields))
    assert not codes(trained(embedded_api, customers(), **fields))


def test_a_model_that_ranks_well_is_told_of_thresholds_instead(embedded_api):
    timid = trained(embedded_api, customers(), C=1e-4, positive="gone", validation={"folds": 3})
    assert codes(timid) == ["one_class_predicted"] and "threshold" in timid["warnings"][0]["message"]
    assert not codes(embedded_api.train(timid["spec"] | {"threshold": "f1"}))


LEAKS = {
    "a level": lambda gone, random: np.where(gone, "closed", random.choice(["new", "old"], len(gone))),
    "a noisy number": lambda gone, random: gone + random.normal(0, 0.15, len(gone)),
    "a few wrong": lambda gone, random: gone ^ (random.random(len(gone)) < 0.02),
    "only whether it is there": lambda gone, random: np.where(gone, random.random(len(gone)), np.nan),
    "no order": lambda gone, random: 2 * random.integers(5, size=len(gone)) + gone,
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_named(embedded_api, leak):
    frame = customers()
    frame["late"] = LEAKS[leak]((frame["y"] == "gone").to_numpy(), np.random.default_rng(1))
    (message,) = said(trained(embedded_api, frame, C=1), "possible_leak")
    assert '"late"' in message


def test_a_leak_of_a_very_rare_class_is_named(embedded_api):
    is_fraud = np.arange(40_000) % 1000 == 0
    frame = customers(40_000).assign(y=is_fraud, refund=is_fraud * np.arange(1, 40_001))
    assert '"refund"' in said(trained(embedded_api, frame, C=1), "possible_leak")[0]


def test_identifiers_and_columns_that_are_all_telling_are_no_leak(embedded_api, wdbc_spec):
    ordered = customers().sort_values("y").assign(id=[f"c{each:04}" for each in range(1500)])
    assert not said(trained(embedded_api, ordered, C=1), "possible_leak")
    assert not codes(embedded_api.train(wdbc_spec))


@pytest.mark.parametrize("fields", [*FAMILIES.values(), {"scale": "unit_rows"}], ids=[*FAMILIES, "unit_rows"])
def test_a_number_in_another_unit_is_out_of_range(embedded_api, fields):
    needs("time")
    model = trained(embedded_api, customers(400), **fields)
    usual, wrong = ({"spend": spend, "plan": "a", "noise": 0} for spend in (110, 50_000))
    assert not codes(embedded_api.predict(model, instances=[usual]))
    (message,) = said(embedded_api.predict(model, instances=[usual, wrong]), "out_of_range")
    assert message.startswith('instances[1], column "spend": 50000 lies')


@pytest.mark.parametrize(("width", "layout"), [(5, files.npy), (300, files.npy), (300, files.sparse_npz)])
def test_a_matrix_has_ranges_too(embedded_api, width, layout):
    random = np.random.default_rng(0)
    values = random.random((200, width)) * (
        random.random((200, width)) < (0.1 if layout is files.sparse_npz else 1)
    )
    dataset = embedded_api.upload(layout(values), files.npy(np.arange(200) % 2))
    model = embedded_api.train({"dataset_id": dataset["id"], "C": 1})
    assert not codes(embedded_api.predict(model, dataset_id=dataset["id"]))
    reply = embedded_api.predict(model, instances=[{"indices": [3], "values": [-900]}] * 30)
    assert codes(reply) == ["out_of_range"] and "column 3:" in reply["warnings"][0]["message"]


@pytest.mark.parametrize("name", SUITE)
def test_on_public_tables_only_what_was_planted_is_found(embedded_api, test_data, name):
    api, random = embedded_api, np.random.default_rng(0)
    training, test = (
        pd.read_csv(test_data / "suite" / f"{name}.{part}.csv.gz") for part in ("train", "test")
    )
    spec = {"target": "label", "C": 0.01, "epsilon": 0.1}
    model = api.train(spec | {"dataset_id": api.upload(test_data / "suite" / f"{name}.train.csv.gz")["id"]})
    assert not said(model, "possible_leak")
    # One diamond of two carats is given a width of 58.9 mm, which is its figure for depth.
    assert len(said(api.evaluate(model, stored(api, test)), "out_of_range")) == (name == "diamonds")

    numbers, some = [each["name"] for each in model["inputs"] if each["type"] == "number"], test.head(3000)
    for column in [each for each in numbers if training[each].nunique() > 1 and some[each].any()][::7]:
        rows = some.assign(**{column: some[column] * 1000})
        (message,) = said(api.predict(model, dataset_id=stored(api, rows)["id"]), "out_of_range")
        assert f'"{column}"' in message

    leaky = training.sample(min(len(training), 3000), random_state=0)
    leaky["planted"] = pd.factorize(leaky["label"])[0] + random.normal(0, 0.1, len(leaky))
    (message,) = said(api.train(spec | {"dataset_id": stored(api, leaky)["id"]}), "possible_leak")
    assert '"planted"' in message
