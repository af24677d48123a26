"""Models of a weekly pattern, asked about weeks that come after training."""

import numpy as np
import pandas as pd
import pytest

from riskmin.service.models import inspection
from riskmin.service.models.prediction import score
from tests.support import exports, files
from tests.support.api import expect
from tests.support.needs import needs


@pytest.fixture(autouse=True)
def _slow():
    needs("time")


def visits(start, rows, zone="+05:30"):
    """Busy at weekends, by the clock on the wall."""
    moments, random = pd.date_range(start, periods=rows, freq="23h"), np.random.default_rng(rows)
    sizes = random.normal(size=rows)
    is_busy = 4 * (moments.day_of_week >= 5) + sizes > 2
    when = [each.isoformat() + zone if at % 50 else None for at, each in enumerate(moments)]
    return files.records(
        {"when": when, "size": sizes.tolist(), "y": np.where(is_busy, "busy", "calm").tolist()}
    )


TRAINING, LATER = visits("2020-01-01", 800), visits("2031-01-01", 200)


def days(rows):
    return (
        (pd.to_datetime([row["when"] for row in rows], utc=True) - pd.Timestamp(0, tz="UTC"))
        / pd.Timedelta("1D")
    ).to_numpy()


def error_rate(trained):
    return np.mean((score(trained, LATER)[0][:, 0] > 0) != [row["y"] == "calm" for row in LATER])


@pytest.mark.parametrize("spec", [{"lambda": 1e-3}, {"model": "boosting", "boosting": {"rounds": 30}}])
def test_it_helps_and_is_exported(spec):
    table, spec = exports.table_of(TRAINING), spec | {"positive": "calm"}
    trained = exports.train(table, **spec)
    assert error_rate(trained) < 0.08 < 0.2 < error_rate(exports.train(table, **spec, calendar=False))
    assert len(trained.preprocessor.source.inputs[0].calendar.parts) == 3
    rows = LATER + visits("1899-06-01", 300)
    session = exports.session_of(exports.as_onnx(trained))
    found = session.run(
        None, {"when": days(rows)[:, None], "size": np.array([[row["size"]] for row in rows])}
    )
    exports.check_outputs(trained, rows, dict(zip(("label", "scores", "probabilities"), found, strict=True)))


def test_monotone_columns_stay_so():
    table, spec = exports.table_of(TRAINING), {"model": "boosting", "positive": "calm"}
    trained = exports.train(table, **spec, boosting={"rounds": 30, "monotone": {"size": 1}})
    assert inspection.importances(trained, 0, 1)[0]["level"] == "weekday"
    sizes = [row | {"size": size} for row in LATER for size in (-3, 0, 3)]
    assert (np.diff(score(trained, sizes)[0].reshape(-1, 3)) >= 0).all()
    trained = exports.train(table, **spec, boosting={"rounds": 30, "monotone": {"when": 1}})
    assert (
        np.diff(score(trained, [[row["when"], 0] for row in TRAINING if row["when"]])[0][:, 0]) >= 0
    ).all()


def test_a_server_names_it_and_takes_days_or_text(embedded_api):
    dataset = embedded_api.upload(
        files.csv({name: [row[name] or "" for row in TRAINING] for name in TRAINING[0]})
    )
    model = embedded_api.train({"dataset_id": dataset["id"], "target": "y", "lambda": 1e-3})
    largest = embedded_api.read(f"/models/{model['id']}/coefficients", limit=2)["items"]
    assert model["spec"]["calendar"] and {each["level"] for each in largest} == {"Saturday", "Sunday"}
    listed = embedded_api.read(f"/datasets/{dataset['id']}/rows", limit=60)["items"]
    assert [row["when"] for row in listed] == [row["when"] for row in TRAINING[:60]]
    elsewhere = visits("2031-01-01", 40, "-08:00")
    for rows, datatype, cells in [
        (LATER[1:40], "FP64", days(LATER[1:40]).tolist()),
        (elsewhere, "BYTES", [row["when"] or "" for row in elsewhere]),
    ]:
        inputs = [
            {"name": "when", "datatype": datatype, "shape": [len(rows)], "data": cells},
            {"name": "size", "datatype": "FP64", "shape": [len(rows)], "data": [row["size"] for row in rows]},
        ]
        reply = expect(embedded_api.post(f"/v2/models/{model['id']}/infer", json={"inputs": inputs}))
        expected = embedded_api.predict(model, instances=rows)["scores"]
        assert reply["outputs"][1]["data"] == pytest.approx(np.ravel(expected))
