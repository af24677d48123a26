"""Processes that share nothing but Redis, PostgreSQL and a bucket."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support import WDBC, backends
from tests.support.api import expect, problem
from tests.support.cluster import cluster
from tests.support.files import npz
from tests.support.main_job import run_main_job
from tests.support.oracle import random_case
from tests.support.processes import wait_until

CACHE_BYTES = 500_000


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        try:
            settings = stack.enter_context(backends.external_parts()) | stack.enter_context(backends.bucket())
        except backends.NotInstalled as reason:
            pytest.skip(str(reason))
        settings |= {"RISKMIN_STORAGE_CACHE_BYTES": str(CACHE_BYTES), "RISKMIN_LEASE_SECONDS": "3"}
        yield stack.enter_context(cluster(tmp_path_factory.mktemp("machines"), settings, ["one"], apart=True))


def test_models_outlive_a_bounded_cache(site):
    models = [run_main_job(site.api) for _ in range(4)]
    for name in ("api", "one"):
        assert (
            0 < sum(path.stat().st_size for path in (site.data(name) / "cache").rglob("*.*")) <= CACHE_BYTES
        )
    for model in models:
        assert site.api.evaluate(model, {"id": model["dataset_id"]})["error_rate"] < 0.02
        expect(site.api.delete(f"/datasets/{model['dataset_id']}"), 204)


def test_an_alias_switches_on_every_process_without_a_failed_request(site):
    api, other = site.api, site.client("api2")
    site.start("api2")
    spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis"}
    old, new = (api.train(spec | {"C": strength}) for strength in (1, 10))
    wait_until(other.is_ready, "the second API")
    expect(api.put("/aliases/live", json={"model_id": old["id"]}))
    assert "alias" in problem(api.delete(f"/models/{old['id']}"), 409)

    def answering():
        return other.predict({"id": "live"}, instances=[[1] * 30])["model_id"]

    assert answering() == old["id"]
    with ThreadPoolExecutor(1) as pool:
        switched = pool.submit(wait_until, lambda: answering() == new["id"], "the switch")
        expect(api.put("/aliases/live", json={"model_id": new["id"]}))
        expect(api.delete(f"/models/{old['id']}"), 204)
        switched.result()
    assert other.read("/models/live")["id"] == new["id"] and other.items("/models/live/coefficients")
    assert other.items("/aliases") == [{"name": "live", "model_id": new["id"]}]
    expect(api.delete("/aliases/live"), 204)
    problem(api.post("/predict", json={"model_id": "live", "instances": []}), 404)
    site.kill("api2")


def test_shared_folds_and_classes_give_one_workers_result(site):
    api, case = site.api, random_case(0, rows=12_000, width=50, classes=6)
    base = {"dataset_id": api.upload(npz(X=case.features, y=case.labels))["id"], "C": 1, "multiclass": "ovr"}
    slow = base | {"solver": "sgd", "max_epochs": 40, "epsilon": 1e-12}
    specs = {"folds": slow | {"max_epochs": 8, "validation": {"folds": 6}}, "classes": slow}

    def result(job):
        model = api.model_of(job)
        weights = api.arrays(f"/models/{model['id']}/weights")
        return model["validation"], weights["coef"].tolist(), pytest.approx(model["metrics"]["duality_gap"])

    alone = {name: result(api.submit(spec)) for name, spec in specs.items()}
    site.start("two")
    site.wait_for_workers(2)
    for name, spec in specs.items():
        assert result(api.submit(spec)) == alone[name]
        assert f"Helped with {name}" in site.log("one") + site.log("two")
    assert np.isfinite(alone["folds"][0]["risk"])

    job = api.submit(specs["folds"])
    wait_until(lambda: api.read(f"/jobs/{job['id']}")["progress"], "the job's start")
    helper = (
        "one"
        if any(job["id"] in line and "Started" in line for line in site.log("two").splitlines())
        else "two"
    )
    site.kill(helper, signal.SIGKILL)
    assert result(job) == alone["folds"] and api.finish(job)["attempts"] == 1
