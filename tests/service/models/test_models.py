import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from tests.support.files import npz, table
from tests.support.main_job import read_wdbc

NAMES, X, Y = read_wdbc()
IRIS_X, IRIS_Y = load_iris(return_X_y=True)


def peer(**parameters):
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **parameters)


def test_weights_reproduce_the_scores(api, wdbc, model):
    weights = api.arrays(f"/models/{model['id']}/weights")
    scores = api.predict(model, dataset_id=wdbc["id"])["scores"]
    assert weights["feature_names"].tolist() == NAMES
    assert X @ weights["coef"] + weights["intercept"] == pytest.approx(np.array(scores), abs=1e-9)


def test_coefficients_are_the_non_zero_weights_by_falling_size(api, spec):
    model = api.train(spec | {"penalty": "l1", "lambda": 0.01})
    listed = api.items(f"/models/{model['id']}/coefficients", limit=4)
    coef = api.arrays(f"/models/{model['id']}/weights")["coef"][:, 0]
    scaled = coef * X.std(axis=0)
    order = np.argsort(-np.abs(scaled))[: np.count_nonzero(coef)]

    assert 4 < len(listed) == model["metrics"]["nonzeros"] < 30
    assert [item["column"] for item in listed] == [NAMES[j] for j in order]
    assert [item["weight"] for item in listed] == pytest.approx(coef[order])
    assert [item["scaled_weight"] for item in listed] == pytest.approx(scaled[order])


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_evaluate_agrees_with_scikit_learn(api, wdbc, spec, threshold):
    # A weak model, so that no figure is near perfect; class weights must play no part in the figures.
    model = api.train(spec | {"ignore": NAMES[2:], "class_weight": "balanced"})
    probability = np.array(api.predict(model, dataset_id=wdbc["id"])["probabilities"])[:, 1]
    predicted = np.where(probability > (threshold or 0.5), "M", "B")

    found = api.evaluate(model, wdbc, threshold=threshold)
    assert found["rows"] == 569
    assert found["confusion"] == metrics.confusion_matrix(Y, predicted).tolist()
    expected = {
        "error_rate": metrics.zero_one_loss(Y, predicted),
        "risk": metrics.log_loss(Y, probability),
        "precision": metrics.precision_score(Y, predicted, average=None),
        "recall": metrics.recall_score(Y, predicted, average=None),
        "auc": metrics.roc_auc_score(Y, probability),
        "average_precision": metrics.average_precision_score(Y, probability, pos_label="M"),
    }
    for name, value in expected.items():
        assert found[name] == pytest.approx(value), name


@pytest.mark.parametrize("class_weight", [None, "balanced", {"B": 1, "M": 5}], ids=str)
def test_c_and_class_weights_mean_what_they_do_in_scikit_learn(api, wdbc, class_weight):
    spec = {"dataset_id": wdbc["id"], "target": "diagnosis", "C": 0.3, "class_weight": class_weight}
    model = api.train(spec | {"scale": "none", "epsilon": 1e-10})
    scores = api.predict(model, dataset_id=wdbc["id"])["scores"]
    expected = peer(C=0.3, class_weight=class_weight).fit(X, Y).decision_function(X)
    assert np.ravel(scores) == pytest.approx(expected, abs=1e-3)


def test_row_weights_mean_what_they_do_in_scikit_learn(api):
    mass = np.random.default_rng(0).integers(4, size=len(Y))
    dataset = api.upload(table(**dict(zip(NAMES, X.T, strict=True)), mass=mass, y=Y))
    model = api.train(
        {"dataset_id": dataset["id"], "target": "y", "weight": "mass", "C": 2, "epsilon": 1e-10}
    )
    scores = api.predict(model, dataset_id=dataset["id"])["scores"]

    scaled = StandardScaler().fit(X, sample_weight=mass).transform(X)
    expected = peer(C=2).fit(scaled, Y, sample_weight=mass).decision_function(scaled)
    assert np.ravel(scores) == pytest.approx(expected, abs=1e-3)


def test_softmax_agrees_with_scikit_learn(api):
    dataset = api.upload(npz(X=IRIS_X, y=IRIS_Y))
    model = api.train({"dataset_id": dataset["id"], "C": 1, "epsilon": 1e-10})
    reply = api.predict(model, dataset_id=dataset["id"])
    expected = peer(C=1).fit(IRIS_X, IRIS_Y).predict_proba(IRIS_X)
    assert np.array(reply["probabilities"]) == pytest.approx(expected, abs=1e-4)

    weights = api.arrays(f"/models/{model['id']}/weights")
    assert IRIS_X @ weights["coef"] + weights["intercept"] == pytest.approx(np.array(reply["scores"]))
    assert weights["intercept"].sum() == pytest.approx(0, abs=1e-9)

    found = api.evaluate(model, dataset)
    assert found["risk"] == pytest.approx(metrics.log_loss(IRIS_Y, reply["probabilities"]))
    assert found["confusion"] == metrics.confusion_matrix(IRIS_Y, reply["predictions"]).tolist()
    assert found["auc"] == pytest.approx(
        metrics.roc_auc_score(IRIS_Y, reply["probabilities"], multi_class="ovr")
    )


def test_one_vs_rest_is_a_binary_model_for_each_class(api):
    dataset = api.upload(npz(X=IRIS_X, y=IRIS_Y))
    model = api.train({"dataset_id": dataset["id"], "C": 1, "multiclass": "ovr", "epsilon": 1e-10})
    scores = api.predict(model, dataset_id=dataset["id"])["scores"]
    expected = [peer(C=1).fit(IRIS_X, label == IRIS_Y).decision_function(IRIS_X) for label in range(3)]
    assert np.transpose(scores) == pytest.approx(np.array(expected), abs=1e-3)


def test_the_model_records_what_was_used(model):
    assert [model["spec"][field] for field in ("loss", "penalty", "scale")] == ["logistic", "l2", "standard"]
    assert model["inputs"] == [{"name": name, "type": "number"} for name in NAMES]
    assert (model["solver"], model["lambda"], model["stop_reason"]) == ("newton", 0.001, "epsilon")
    figures = model["metrics"]
    assert figures["objective"] == pytest.approx(figures["risk"] + 0.001 * figures["complexity"])
    assert figures["epsilon_reached"] == pytest.approx(figures["duality_gap"] / figures["objective"])
