"""Processes that share nothing but Redis, PostgreSQL and a bucket."""

import json
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from sqlalchemy import select

from riskmin.service.settings import Settings
from riskmin.service.store import tables
from riskmin.service.store.bucket import Bucket
from riskmin.service.store.database import connect
from riskmin.solvers.compute.threads import CORES
from tests.support import WDBC, backends
from tests.support.api import codes, expect, problem
from tests.support.certificates import check
from tests.support.cluster import cluster
from tests.support.dask_cluster import dask_cluster
from tests.support.files import npz
from tests.support.main_job import endless, run_main_job
from tests.support.needs import needs
from tests.support.oracle import random_case
from tests.support.processes import wait_until
from tests.support.proxy import Proxy

needs("time")

CACHE_BYTES = 500_000


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    needs("postgresql", "redis", "seaweedfs")
    with ExitStack() as stack:
        settings, bucket = stack.enter_context(backends.bucket())
        settings |= stack.enter_context(backends.redis_and_postgres())
        settings |= {"RISKMIN_STORAGE_CACHE_BYTES": str(CACHE_BYTES), "RISKMIN_LEASE_SECONDS": "3"}
        settings |= {"RISKMIN_CHECKPOINT_SECONDS": "0.5"}
        site = stack.enter_context(
            cluster(tmp_path_factory.mktemp("machines"), settings, ["one"], apart=True)
        )
        site.bucket = bucket
        yield site


@pytest.fixture
def site(shared_site):
    """One API, one worker and a bucket, whatever an earlier test started or stopped."""
    if shared_site.bucket.process.poll() is not None:
        shared_site.bucket.start()
    yield shared_site
    for name in shared_site.processes.keys() - {"api", "one"}:
        shared_site.kill(name, signal.SIGTERM)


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


def messages(site, name, job=None):
    entries = map(json.loads, site.log(name).splitlines())
    return [entry["message"] for entry in entries if not job or entry.get("job_id") == job["id"]]


def helpers(site, job):
    return [name for name in ("one", "two") if any("Helped" in line for line in messages(site, name, job))]


def test_shared_folds_and_classes_give_one_workers_result(site):
    api, case = site.api, random_case(0, rows=10_000, width=50, classes=4)
    base = {"dataset_id": api.upload(npz(X=case.features, y=case.labels))["id"], "multiclass": "ovr"}
    classes = base | {"C": 1, "solver": "sgd", "max_epochs": 40, "epsilon": 1e-12}
    folds = classes | {"max_epochs": 8, "validation": {"folds": 6}}
    path = base | {"lambda": "auto", "multiclass": "softmax", "solver": "lbfgs", "epsilon": 0.01}
    path |= {"validation": {"folds": 8}}  # enough to last until a helper comes

    def result(job):
        model = api.model_of(job)
        coef = api.arrays(f"/models/{model['id']}/weights")["coef"].tolist()
        risks = [point["validation_risk"] for point in api.items(f"/models/{model['id']}/path")]
        return model["validation"], risks, coef, pytest.approx(model["metrics"]["duality_gap"])

    alone = [(spec, result(api.submit(spec))) for spec in (classes, folds, path)]
    site.start("two")
    site.wait_for_workers(2)
    for spec, expected in alone:
        job = api.submit(spec)
        assert result(job) == expected and helpers(site, job)

    job = api.submit(path)
    (helper,) = wait_until(lambda: helpers(site, job), "a helper")
    site.kill(helper)
    site.start(helper)
    assert result(job) == alone[-1][1] and api.finish(job)["attempts"] == 1


def test_idle_workers_try_candidates_and_the_blend_is_the_same(site):
    api, case = site.api, random_case(0, rows=300, width=4)
    spec = {"dataset_id": api.upload(npz(X=case.features, y=case.labels))["id"], "validation": {"folds": 2}}
    blend = spec | {"model": "auto", "auto": {"families": ["forest", "boosting"]}}
    search = spec | {"model": "forest", "search": {"forest.max_depth": [1, 2, 3, 4], "seed": [0, 1]}}

    def result(job):
        model = api.model_of(job)
        board = {
            each["candidate"]: each["log_loss"] for each in api.items(f"/models/{model['id']}/leaderboard")
        }
        return board, api.predict(model, dataset_id=spec["dataset_id"])["scores"]

    alone = [(each, result(api.submit(each))) for each in (search, blend)]
    site.start("two", afresh=True)
    site.wait_for_workers(2)
    for each, (board, scores) in alone:
        job = api.submit(each)
        helped_board, helped_scores = result(job)
        assert helped_board == pytest.approx(board) and helpers(site, job)
        np.testing.assert_allclose(helped_scores, scores, atol=1e-4)
        assert {end["candidate"] for end in api.candidates(job) if end["stage"] == "tried"} == set(board)


def test_busy_workers_divide_the_cores(site):
    def threads(name):
        count = CORES
        for line in messages(site, name):
            if line.endswith("is ready"):  # the log goes on when a worker is started again
                count = CORES
            elif line.startswith("Using"):
                count = int(line.split()[1])
        return count

    site.start("two")
    site.wait_for_workers(2)
    spec = endless(site.api)
    jobs = [site.api.submit(spec) for _ in range(2)]
    wait_until(lambda: all(site.api.read(f"/jobs/{job['id']}")["progress"] for job in jobs), "both jobs")
    wait_until(lambda: threads("one") == threads("two") == max(1, CORES // 2), "half the cores each")
    expect(site.api.post(f"/jobs/{jobs[0]['id']}/cancel"))
    wait_until(lambda: CORES in (threads("one"), threads("two")), "all cores for the job that is left")
    expect(site.api.post(f"/jobs/{jobs[1]['id']}/cancel"))


def open_bucket(site, monkeypatch, folder, name="riskmin", **variables):
    for variable, value in (site.settings | variables).items():
        monkeypatch.setenv(variable, value)
    return Bucket(f"s3://{name}", folder, CACHE_BYTES)


def test_another_machine_goes_on_from_a_killed_workers_weights(site, monkeypatch, tmp_path):
    api, engine = site.api, connect(Settings(database_url=site.settings["RISKMIN_DATABASE_URL"]))
    crawling = {"loss": "logistic", "solver": "gradient", "solver_options": {"step": 1e-6}}
    job = api.submit(endless(api) | crawling | {"max_seconds": 3})

    def key():
        with engine.connect() as connection:
            return connection.scalar(
                select(tables.jobs.c.checkpoint_key).where(tables.jobs.c.id == job["id"])
            )

    def is_gone():
        bucket = open_bucket(site, monkeypatch, tmp_path)
        try:
            bucket.folder(key())
        except FileNotFoundError:
            return True
        return bucket.drop_copy(key())

    wait_until(key, "a checkpoint")
    site.kill("one")
    lost = api.read(f"/jobs/{job['id']}")["progress"]["seq"]
    shutil.rmtree(site.data("one"))
    site.start("one")
    model = api.model_of(job)
    events = [each for each in api.items(f"/jobs/{job['id']}/progress") if each["stage"] == "fit"]
    again = next(each for each in events if each["seq"] > lost and each["iteration"] == 0)
    assert (
        again["epochs"] > 0 and model["metrics"]["objective"] <= again["objective"] < events[0]["objective"]
    )
    assert "resumed" in codes(model) and api.finish(job)["attempts"] == 2
    wait_until(is_gone, "the checkpoint's removal")
    assert not list(site.data("one").glob("cache/checkpoints/*"))
    engine.dispose()


def test_a_fit_on_dask_reads_the_bucket_and_goes_on_from_its_checkpoint(site, tmp_path):
    api, case = site.api, random_case(0, rows=200, width=5, shift=3.0)
    spec = {"dataset_id": api.upload(npz(X=case.features, y=case.labels))["id"], "lambda": 0.01}
    spec |= {"distributed": True, "solver": "gradient", "solver_options": {"step": 1e-3}, "max_epochs": 60}
    credentials = {name: value for name, value in site.settings.items() if name.startswith("AWS_")}
    with dask_cluster(tmp_path, credentials) as dask:
        site.kill("one", signal.SIGTERM)
        for name in ("api2", "two"):
            site.start(name, RISKMIN_DASK_ADDRESS=dask.address, RISKMIN_CHECKPOINT_SECONDS="0.1")
        dask.add_workers(1)
        wait_until(site.client("api2").is_ready, "the second API")
        job = site.client("api2").submit(spec)
        assert any(event.data.get("iteration", 0) >= 25 for event in api.events(job))
        site.kill("two", signal.SIGTERM)
        site.start("one", RISKMIN_DASK_ADDRESS=dask.address)
        model = api.model_of(job)
    site.kill("one", signal.SIGTERM)
    site.start("one")
    assert "resumed" in codes(model) and model["cluster"] == {"workers": 1, "shards": 1}
    check(api, model, case.features)


def test_a_missing_bucket_is_named(site, monkeypatch, tmp_path):
    """SeaweedFS would make the bucket for an administrator, so the proxy gives Amazon's answer to a write."""
    with Proxy(site.bucket.url) as proxy:
        proxy.answer = lambda sent: sent.startswith(b"PUT") and refusal(404, "NoSuchBucket")
        bucket = open_bucket(site, monkeypatch, tmp_path, "absent", AWS_ENDPOINT_URL=proxy.url)
        for use in (bucket.folder, lambda key: bucket.publish(key, lambda folder: (folder / "a").touch())):
            with pytest.raises(OSError) as caught:
                use("models/any")
            assert "'absent'" in caught.value.strerror and "does not exist" in caught.value.strerror


def refusal(status, code):
    body = f"<Error><Code>{code}</Code></Error>"
    return f"HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@pytest.mark.parametrize("refused", [1, 3])
def test_an_upload_that_fails_in_one_part_is_aborted(site, monkeypatch, tmp_path, refused):
    requests = []

    def answer(sent):
        if found := re.match(rb"([A-Z]+) \S*uploadId=\S* HTTP", sent):
            requests.append(found[1])
        return found and b"partNumber=%d&" % refused in found[0] and refusal(400, "InvalidRequest")

    with Proxy(site.bucket.url) as proxy:
        proxy.answer = answer
        bucket = open_bucket(site, monkeypatch, tmp_path, AWS_ENDPOINT_URL=proxy.url)
        with pytest.raises(OSError, match="'riskmin'"):
            bucket.publish("models/large", lambda folder: (folder / "a").write_bytes(bytes(12 * 2**20)))
    assert b"PUT" in requests and b"DELETE" in requests and b"POST" not in requests


def test_the_bucket_goes_away(site):
    api = site.api
    spec = {"dataset_id": api.upload(WDBC)["id"], "target": "diagnosis", "C": 1}
    before = api.items("/datasets"), api.items("/models")
    site.bucket.stop()
    job = api.submit(spec)
    assert "bucket" in problem(api.post_dataset(WDBC), 503)
    assert api.finish(job)["error"]["code"] == "storage_failed"
    assert (api.items("/datasets"), api.items("/models")) == before
