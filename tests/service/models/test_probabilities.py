"""`calibrate`, the figures that compare probabilities, and the encodings that help them."""

import numpy as np
import pytest
from sklearn import metrics

from tests.support.api import problem
from tests.support.files import npz, table
from tests.support.needs import needs


def drawn(classes, rows, seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, classes))
    return values, (2 * values + 1.0 * np.arange(classes) + random.gumbel(size=values.shape)).argmax(axis=1)


@pytest.fixture(scope="module", params=[2, 3])
def data(request, embedded_api):
    (values, labels), (new, new_labels) = drawn(request.param, 600, 0), drawn(request.param, 3000, 1)
    training, test = (
        embedded_api.upload(npz(X=values, y=labels)),
        embedded_api.upload(npz(X=new, y=new_labels)),
    )
    logistic = embedded_api.train({"dataset_id": training["id"], "C": 1})
    return {"dataset_id": training["id"]}, labels, test, new_labels, logistic


def test_an_evaluation_has_scikit_learns_figures(embedded_api, data):
    _, labels, test, new_labels, model = data
    found = embedded_api.evaluate(model, test)
    probabilities = np.array(embedded_api.predict(model, dataset_id=test["id"])["probabilities"])
    shares = np.bincount(labels) / len(labels)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(new_labels, probabilities))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(new_labels, probabilities))
    assert found["baseline_log_loss"] == pytest.approx(
        metrics.log_loss(new_labels, [shares] * len(new_labels))
    )
    assert found["baseline_error_rate"] == pytest.approx(np.mean(new_labels != shares.argmax()))


@pytest.mark.parametrize(
    ("fields", "most"),
    [
        ({"loss": "hinge", "C": 1}, 1.04),
        ({"loss": "hinge", "C": 1, "multiclass": "ovo"}, 1.03),
        ({"C": 1, "class_weight": {"0": 20}}, 1.03),
        ({"C": 0.01}, 1.05),
        ({"model": "kernel", "C": 0.3}, 1.25),
        ({"model": "forest", "forest": {"splits": "random"}}, 1.2),
        ({"model": "boosting", "class_weight": "balanced"}, 1.2),
        ({"model": "mlp", "mlp": {"hidden": [8]}, "max_epochs": 10}, 1.1),
    ],
)
def test_calibration_gives_good_probabilities_and_leaves_the_rest(embedded_api, data, fields, most):
    needs("time")
    spec, _, test, new_labels, logistic = data
    spec = spec | fields | {"validation": {"folds": 3}}
    plain, calibrated = embedded_api.train(spec), embedded_api.train(spec | {"calibrate": True})
    before, after = (embedded_api.predict(each, dataset_id=test["id"]) for each in (plain, calibrated))
    assert before["scores"] == after["scores"]
    assert plain["metrics"]["duality_gap"] == calibrated["metrics"]["duality_gap"]
    assert after["predictions"] == np.argmax(after["probabilities"], axis=1).tolist()
    assert np.mean(after["probabilities"], axis=0) == pytest.approx(np.bincount(new_labels) / 3000, abs=0.04)
    assert (
        embedded_api.evaluate(calibrated, test)["log_loss"]
        < most * embedded_api.evaluate(logistic, test)["log_loss"]
    )
    assert (plain["validation"]["log_loss"] is None) == (before["probabilities"] is None)
    for route in ("coefficients", "importances", "certificate", "weights"):
        replies = [embedded_api.get(f"/models/{each['id']}/{route}") for each in (plain, calibrated)]
        assert replies[0].status_code == replies[1].status_code
        assert route == "weights" or replies[0].content == replies[1].content


def test_lambda_is_chosen_by_log_loss_only_if_there_are_probabilities(embedded_api, wdbc_spec):
    spec = wdbc_spec | {"loss": "squared_hinge", "validation": {"metric": "log_loss", "folds": 3}}
    assert "turn on calibration" in problem(embedded_api.post("/train", json=spec))
    assert embedded_api.train(spec | {"calibrate": True})["validation"]["log_loss"] < 0.1


@pytest.mark.parametrize("scale", ["standard", "robust", "none"])
def test_an_indicator_lets_a_linear_model_learn_from_a_hole(embedded_api, scale):
    needs("time")
    random = np.random.default_rng(0)
    x, z, is_missing = random.lognormal(size=200), random.normal(size=200), np.arange(200) % 3 == 0
    colour = np.where(np.arange(200) % 2, "red", "blue")
    holed = ["" if hole else value for hole, value in zip(is_missing, x, strict=True)]
    dataset = embedded_api.upload(table(colour=colour, x=holed, z=z, y=1 * is_missing))
    spec = {"dataset_id": dataset["id"], "target": "y", "C": 1, "scale": scale, "validation": {}}
    model = embedded_api.train(spec | {"missing": "indicator"})
    assert (
        model["validation"]["error_rate"] == 0 and embedded_api.train(spec)["validation"]["error_rate"] > 0.2
    )
    assert embedded_api.predict(model, instances=[["red", None, 0], ["red", 1, None]])["predictions"] == [
        1,
        0,
    ]
    largest = embedded_api.items(f"/models/{model['id']}/coefficients")[0]
    assert (largest["column"], largest["level"]) == ("x", "(missing)")

    c = embedded_api.arrays(f"/models/{model['id']}/certificate")
    assert c["feature_names"].tolist() == ["colour=blue", "colour=red", "x", "x=(missing)", "z"]
    raw = np.column_stack([colour == "blue", colour == "red", np.where(is_missing, np.nan, x), is_missing, z])
    scaled = (np.where(np.isnan(raw), c["fill"], raw) - c["offset"]) / c["divisor"]
    assert np.array_equal(scaled[:, 3], is_missing) and c["asinh"] == (scale == "robust")
    if scale == "robust":
        assert np.quantile(scaled[:, 4], [0.25, 0.5, 0.75]) @ [-1, 10, 1] == pytest.approx(2, abs=0.15)
        scaled = np.arcsinh(scaled)
    scores = embedded_api.predict(model, dataset_id=dataset["id"])["scores"]
    np.testing.assert_allclose(scores, scaled @ c["coef"] + c["intercept"])
