"""A family is one file and one line in the registry. All else follows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler

from tests.support import CHECKOUT, WDBC
from tests.support.api import expect, problem
from tests.support.main_job import read_wdbc
from tests.support.needs import needs
from tests.support.processes import run
from tests.support.server import SCRIPTS, environment, serve

needs("time")

SPEC = {"dataset_id": "example", "target": "diagnosis", "model": "nearest_mean"}


@pytest.fixture(scope="module")
def with_family(tmp_path_factory):
    """Settings under which Python finds the new file and the edited registry in solvers/families."""
    folder = tmp_path_factory.mktemp("families")
    shutil.copy(Path(__file__).with_name("nearest_mean.py"), folder)
    registry = (CHECKOUT / "solvers/families/registry.py").read_text()
    (folder / "registry.py").write_text(
        registry.replace("\n]\n", '\n    "nearest_mean:NearestMean",\n]\n', 1)
    )
    (folder / "sitecustomize.py").write_text(
        f"from riskmin.solvers import families\nfamilies.__path__.insert(0, {str(folder)!r})\n"
    )
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def server(with_family, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server"), with_family) as api:
        yield api


def test_it_is_listed(server):
    capabilities = server.read("/capabilities")
    (family,) = (each for each in capabilities["families"] if each["name"] == "nearest_mean")
    assert family["options"]["properties"]["passes"]["minimum"] == 1
    assert (family["fields"], family["abilities"]) == (["scale"], [])
    assert "nearest_mean" in {each["model"] for each in capabilities["combinations"]}


def test_it_trains_validates_is_stored_and_predicts(server):
    _, features, labels = read_wdbc()
    model = server.train(SPEC | {"validation": {"folds": 5}})
    scaled = StandardScaler().fit_transform(features)
    peer = NearestCentroid().fit(scaled, labels)
    assert model["metrics"]["error_rate"] == pytest.approx(1 - peer.score(scaled, labels))
    assert model["validation"]["rows"] == 569 and 0.04 < model["validation"]["error_rate"] < 0.09
    assert server.predict(model, instances=features.tolist())["predictions"] == peer.predict(scaled).tolist()
    assert np.allclose(server.arrays(f"/models/{model['id']}/weights")["means"], peer.centroids_)
    assert model["spec"]["nearest_mean"] == {"passes": 1}
    assert server.train(model["spec"])["metrics"]["risk"] == model["metrics"]["risk"]


def test_it_is_cancelled_and_frees_the_worker(server):
    job = server.submit(SPEC | {"nearest_mean": {"passes": 2**31 - 1}})
    assert any(event.data.get("stage") == "fit" for event in server.events(job))
    assert expect(server.post(f"/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    assert server.train(SPEC)["converged"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"C": 1}, "C means nothing for model nearest_mean"),
        ({"nearest_mean": {"passes": 0}}, "nearest_mean.passes"),
        ({"model": "linear", "nearest_mean": {}}, 'set model to "nearest_mean"'),
    ],
)
def test_what_it_does_not_take_is_refused(server, change, named):
    assert named in problem(server.post("/train", json=SPEC | change))


def test_its_options_are_flags(server, with_family):
    flags = ["--target", "diagnosis", "--model", "nearest_mean", "--nearest-mean.passes", "2", "--json"]
    command = [SCRIPTS / "riskmin", "train", WDBC, "--url", str(server.base_url), *flags]
    assert json.loads(run(command, env=environment(with_family)))["metrics"]["epochs"] == 2
