import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from riskmin.client import Client, RiskminError
from riskmin.sklearn import RiskminClassifier
from tests.support import WDBC
from tests.support.needs import needs
from tests.support.processes import descendants, free_port, living, run, wait_until
from tests.support.server import environment

pytestmark = pytest.mark.filterwarnings("ignore:.*(all but gives the label|stalled|equal as numbers)")

CHANCE = np.random.default_rng(0)
X = CHANCE.normal(size=(90, 4)) * [1, 2, 5, 0.5]
Y = np.array(["low", "middle", "high"])[np.digitize(X[:, 0] + CHANCE.normal(size=90) / 3, [-0.5, 0.5])]

SEARCHING_PROGRAM = """
import sys
import joblib, pandas
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from riskmin.sklearn import RiskminClassifier

frame = pandas.read_csv(sys.argv[1])
pipeline = make_pipeline(StandardScaler(), RiskminClassifier())
grid = {"riskminclassifier__lambda_": [100, 0.001]}
search = GridSearchCV(pipeline, grid, n_jobs=2, cv=2, error_score="raise")
search.fit(frame.drop(columns="diagnosis"), frame.diagnosis)
joblib.dump(search, sys.argv[2])
print("done", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def url(client):
    return client.url


def test_it_passes_scikit_learns_checks(url):
    needs("time")
    # Lambda is given because folds, which would choose it, keep a weighted row whole and part its repeats.
    results = check_estimator(RiskminClassifier(url, lambda_=0.01, epsilon=1e-14), on_skip=None)
    assert len(results) > 50
    assert {each["check_name"] for each in results if each["status"] != "passed"} <= {"check_array_api_input"}


def test_a_parallel_search_on_private_servers_leaves_only_its_model(tmp_path):
    needs("time")
    scratch, file, pipe = tmp_path / "scratch", tmp_path / "search.joblib", subprocess.PIPE
    scratch.mkdir()
    settings = environment({"TMPDIR": str(scratch), "RISKMIN_URL": f"http://127.0.0.1:{free_port()}"})
    command = [sys.executable, "-c", SEARCHING_PROGRAM, WDBC, file]
    with subprocess.Popen(command, env=settings, stdin=pipe, stdout=pipe) as program:
        assert program.stdout.readline() == b"done\n"
        started = descendants(program.pid)
        assert 2 <= len(list(scratch.glob("riskmin-*"))) <= 3  # for five fits in three processes
    assert program.returncode == 0
    wait_until(lambda: started.isdisjoint(living()), "the servers to end")
    assert not list(scratch.glob("riskmin-*"))

    search, frame = joblib.load(file), pd.read_csv(WDBC)
    assert search.best_params_ == {"riskminclassifier__lambda_": 0.001}
    assert search.score(frame.drop(columns="diagnosis"), frame.diagnosis) > 0.98


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("weights", [None, np.linspace(0, 3, 90)])
def test_it_finds_the_optimum_that_scikit_learn_does(url, form, weights):
    needs("time")
    ours = RiskminClassifier(url, lambda_=0.01, epsilon=1e-12).fit(form(X), Y, weights)
    total = len(X) if weights is None else weights.sum()
    theirs = LogisticRegression(C=1 / (0.02 * total), tol=1e-10, max_iter=1000).fit(X, Y, weights)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    np.testing.assert_allclose(ours.predict_proba(form(X)), theirs.predict_proba(X), atol=1e-5)


def test_a_frame_with_strings_and_gaps(url, client):
    frame = pd.DataFrame(
        {
            "label": np.where(X[:, 1] > 3, np.nan, X[:, 0]),
            "sample_weight": np.where(X[:, 1] > 0, "up", None),
            "note": np.where(X[:, 2] > 0, "a fine day", "rain again"),
            "member": X[:, 3] > 0,
        }
    )
    options = {"lambda_": 0.01, "types": {"note": "text"}, "threshold": 0.9}
    weights, labels = np.linspace(1, 2, 90), Y == "high"
    fitted = RiskminClassifier(url, **options).fit(frame, labels, weights)
    served = client.fit(frame.assign(w=weights), labels, weight="w", **options)
    np.testing.assert_array_equal(fitted.predict_proba(frame), served.predict_proba(frame))
    np.testing.assert_array_equal(fitted.predict(frame), served.predict_proba(frame)[:, 1] > 0.9)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(fitted.predict(frame.to_numpy()), fitted.predict(frame))
    with pytest.warns(UserWarning, match="sideways"):
        fitted.predict(frame.assign(sample_weight="sideways"))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame.iloc[:, ::-1])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_labels_come_back_as_they_were_given(url, form):
    needs("time")
    for pair in (["false", "true"], ["01", "1"], [-1.0, 1.0], np.array([3, 200], np.uint8)):
        labels = np.asarray(pair)[(X[:, 0] > 0).astype(int)]
        answers = RiskminClassifier(url, lambda_=1e-4).fit(form(X), labels).predict(form(X))
        assert answers.dtype == labels.dtype and (answers == labels).mean() > 0.95


@pytest.mark.filterwarnings("error")
def test_equal_weights_change_nothing(url):
    needs("time")
    plain, weighted = (RiskminClassifier(url, lambda_=0.01).fit(X, Y, each) for each in (None, [2] * 90))
    np.testing.assert_allclose(weighted.predict_proba(X), plain.predict_proba(X), atol=1e-6)


def test_a_class_without_weight_is_none(url):
    with pytest.warns(UserWarning, match="no weight"):
        fitted = RiskminClassifier(url, lambda_=0.01).fit(X, Y, Y != "low")
    assert fitted.classes_.tolist() == ["high", "middle"] and fitted.predict_proba(X).shape == (90, 2)


@pytest.mark.parametrize(
    ("spec", "has_probabilities"),
    [({"model": "kernel", "C": 1}, False), ({"model": "forest", "forest": {"trees": 9}}, True)],
)
def test_other_families(url, spec, has_probabilities):
    fitted = RiskminClassifier(url, **spec).fit(X, Y, np.linspace(1, 2, 90))
    assert hasattr(fitted, "predict_proba") == has_probabilities
    np.testing.assert_array_equal(
        fitted.classes_[fitted.decision_function(X).argmax(axis=1)], fitted.predict(X)
    )


def test_nothing_stays_on_the_server_whatever_happens(url, client, monkeypatch):
    def stored():
        return [[each["id"] for each in items()] for items in (client.datasets, client.jobs, client.models)]

    def interrupt(*_):
        raise KeyboardInterrupt

    before = stored()
    RiskminClassifier(url, lambda_=0.01).fit(X, Y)
    with pytest.raises(ValueError, match="penalty"):
        RiskminClassifier(url, penalty="l3").fit(X, Y)
    monkeypatch.setattr(Client, "_follow", interrupt)
    with pytest.raises(KeyboardInterrupt):
        RiskminClassifier(url).fit(X, Y)
    assert stored() == before


def test_mistakes_are_named(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(TypeError, match="'alpha'"):
        RiskminClassifier(alpha=1)
    with pytest.raises(ValueError, match="made dense"):
        RiskminClassifier().fit(sparse.eye(90, 10**6), Y, np.ones(90))
    with pytest.raises(RiskminError, match="No riskmin server") as caught:
        RiskminClassifier(f"http://127.0.0.1:{free_port()}").fit(X, Y)
    assert pickle.loads(pickle.dumps(caught.value)).code == "unreachable"  # as from a search's workers


def test_without_scikit_learn_only_the_estimator_is_missing():
    needs("time")
    program = "import sys; sys.modules['sklearn'] = None; import riskmin.offline, riskmin.sklearn"
    with pytest.raises(RuntimeError, match=r"ImportError: .* pip install 'riskmin\[sklearn\]'"):
        run([sys.executable, "-c", program])
