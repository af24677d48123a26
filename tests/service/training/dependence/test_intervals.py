"""An interval counts units, and is withheld for rows that the model was trained on."""

import numpy as np
import pandas as pd
import pytest

from tests.service.training.dependence.checks import SHUFFLE, on_fresh, rule
from tests.support import files
from tests.support.api import codes
from tests.support.tables import customers, stored, trained


def test_an_interval_counts_patients(embedded_api):
    """A patient's rows are all but equal, so six of them tell no more than one."""
    once = rule(1).table(300).assign(patient=range(300))
    six = once.loc[once.index.repeat(6)].assign(x0=lambda each: each["x0"] + 1e-4 * (np.arange(1800) % 6))
    single, model = (trained(embedded_api, each, validation={"group": "patient"}) for each in (once, six))
    width = np.ptp(single["validation"]["error_interval"])
    assert np.ptp(model["validation"]["error_interval"]) == pytest.approx(width, rel=0.05)
    on_once, on_six = (
        on_fresh(embedded_api, model, each.assign(x1=each["x1"] + 0.01)) for each in (once, six)
    )
    assert on_six["error_interval"] == pytest.approx(on_once["error_interval"], abs=0.005)


def test_a_model_knows_its_training_rows_in_any_file(embedded_api):
    frame, fresh = map(rule().table, (500, 500))
    model = trained(embedded_api, frame, model="forest")
    embedded_api.delete(f"/datasets/{model['dataset_id']}")
    reordered = frame.iloc[::-1, ::-1].assign(note="more")
    again = embedded_api.evaluate(model, embedded_api.upload(files.parquet(reordered.to_dict("list"))))
    assert (again["seen_rows"], again["error_interval"], codes(again)) == (500, None, ["seen_rows"])
    for count in (0, 1, 40):
        mixed = on_fresh(embedded_api, model, pd.concat([fresh, frame[:count]]))
        assert mixed["seen_rows"] == count and (mixed["error_interval"] is None) == bool(count)


@pytest.mark.parametrize("spec", [{"C": 1}, SHUFFLE], ids=["nothing held out", "a shuffle"])
def test_copies_in_training_do_not_pass_for_chance(embedded_api, spec):
    frame = rule().table(300)
    model = trained(embedded_api, pd.concat([frame, frame]), **spec)
    assert on_fresh(embedded_api, model, frame[:100])["error_interval"] is None


def test_a_validation_dataset_that_was_trained_on_gets_no_interval(embedded_api):
    frame = customers(500)
    model = trained(embedded_api, frame, validation={"dataset_id": stored(embedded_api, frame[:200])["id"]})
    assert model["split"]["by"] == "dataset"
    assert (model["validation"]["seen_rows"], model["validation"]["error_interval"]) == (200, None)
