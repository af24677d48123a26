"""The estimator inside scikit-learn's own, and the attributes that those read."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from riskmin.sklearn import RiskminClassifier
from tests.support.needs import needs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CHANCE = np.random.default_rng(0)
X = CHANCE.normal(size=(90, 3)) + np.array([0, 1, 2])
SIGNAL = X[:, 1] - 1 + CHANCE.normal(size=90) / 3
TWO, THREE = np.where(SIGNAL > 0.6, "fraud", "ok"), np.digitize(SIGNAL, [-0.5, 0.5])
FRAME = pd.DataFrame({"skip": X[:, 0], "a": X[:, 1] * 100, "flag": SIGNAL + X[:, 0] > 0, "b": X[:, 2]})
TEXTS = pd.Series(["good food", "bad food", "good wine", "bad wine"] * 5, name="review")


@pytest.fixture
def url(client):
    return client.url


@pytest.mark.parametrize(
    ("spec", "has_probabilities"),
    [
        ({"model": "kernel", "C": 1}, False),
        ({"model": "kernel", "C": 1, "calibrate": True}, True),
        ({"solver": "perceptron"}, False),
        ({"multiclass": "ovo", "C": 1}, False),
        ({"C": 1}, True),
    ],
)
def test_fitting_does_not_change_whether_it_has_probabilities(url, spec, has_probabilities):
    needs("time")
    classifier = RiskminClassifier(url, **spec)
    assert hasattr(classifier, "predict_proba") == has_probabilities
    assert hasattr(classifier.fit(X, THREE), "predict_proba") == has_probabilities


def test_it_serves_in_a_stack_a_calibration_and_a_vote(url):
    needs("time")
    kernel, linear = RiskminClassifier(url, model="kernel", C=1), RiskminClassifier(url, C=1)
    for whole in (
        StackingClassifier([("kernel", kernel)], cv=2),
        CalibratedClassifierCV(kernel, cv=2),
        VotingClassifier([("linear", linear), ("theirs", LogisticRegression())], voting="soft"),
    ):
        probabilities = whole.fit(X, TWO).predict_proba(X)
        assert np.mean(whole.classes_[probabilities.argmax(axis=1)] == TWO) > 0.8


@pytest.mark.parametrize("form", [pd.Series, list, np.array])
def test_texts(url, form):
    pipeline = make_pipeline(FunctionTransformer(), RiskminClassifier(url, C=10))
    pipeline.fit(form(TEXTS.tolist()), [1, 0] * 10)
    assert pipeline.predict(form(["so good", "bad service"])).tolist() == [1, 0]
    assert pipeline.predict_proba([None]).shape == (1, 2)
    assert pipeline[-1].coef_names_[pipeline[-1].coef_.argmax()] == "text=good"


@pytest.mark.parametrize("labels", [TWO, THREE])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_weights_are_those_of_scikit_learn(url, labels, form):
    needs("time")
    ours = RiskminClassifier(url, C=1, epsilon=1e-12).fit(form(X), labels)
    theirs = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, labels)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3, strict=True)
    centred = ours.intercept_ - ours.intercept_.mean() * (len(ours.classes_) > 2)
    np.testing.assert_allclose(centred, theirs.intercept_, atol=1e-3, strict=True)


def test_a_frame_has_a_weight_for_each_column_in_its_own_unit(url):
    fitted = RiskminClassifier(url, C=1, ignore=["skip"]).fit(FRAME, TWO)
    scores = FRAME.to_numpy(float) @ fitted.coef_[0] + fitted.intercept_
    np.testing.assert_allclose(scores, fitted.decision_function(FRAME), atol=1e-9)
    assert fitted.coef_names_.tolist() == list(FRAME) and not hasattr(fitted, "feature_importances_")


@pytest.mark.parametrize("spec", [{"C": 1}, {"model": "forest", "forest": {"trees": 20}, "ignore": ["skip"]}])
def test_it_selects_columns(url, spec):
    data, classifier = FRAME if "ignore" in spec else X, RiskminClassifier(url, **spec)
    assert not hasattr(classifier, "coef_")
    selector = SelectFromModel(classifier, max_features=1, threshold=-np.inf).fit(data, TWO)
    assert selector.get_support(indices=True).tolist() == [1]


def test_weights_do_not_change_how_a_matrix_is_scaled(url):
    for values, scale in (X * [1000, 1, 1], "standard"), (X, "none"):
        fitted = RiskminClassifier(url).fit(values, TWO, np.linspace(1, 2, 90))
        assert fitted.model_.info["spec"]["scale"] == scale
