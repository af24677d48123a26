"""A job that got a 202 ends exactly once, whatever dies. One cluster goes through it all."""

import json
import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import create_engine, text

from riskmin.service.queue import Queue
from riskmin.service.settings import Settings
from tests.support import WDBC, backends
from tests.support.api import expect, problem
from tests.support.cluster import cluster
from tests.support.files import npz
from tests.support.main_job import endless
from tests.support.needs import needs
from tests.support.processes import run, wait_until
from tests.support.proxy import Proxy
from tests.support.soak import soak

needs("time")

UNLIMITED = resource.RLIM_INFINITY


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    needs("postgresql", "redis")
    with ExitStack() as stack:
        redis = stack.enter_context(backends.redis_server())
        postgres = stack.enter_context(backends.postgres_server())
        settings = {"RISKMIN_BROKER_URL": redis.url, "RISKMIN_DATABASE_URL": postgres.url}
        settings |= {"RISKMIN_LEASE_SECONDS": "2", "RISKMIN_ORPHAN_SECONDS": "5"}
        settings |= {"PYTHONDONTWRITEBYTECODE": "1"}  # a limit on file size would leave it cut short
        running = stack.enter_context(cluster(tmp_path_factory.mktemp("faults"), settings))
        slow = endless(running.api) | {"max_seconds": 2}
        quick = {"dataset_id": running.api.upload(WDBC)["id"], "target": "diagnosis", "C": 1}
        yield SimpleNamespace(
            cluster=running,
            api=running.api,
            redis=redis,
            way_to_redis=stack.enter_context(Proxy(redis.url)),
            postgres=postgres,
            quick=quick,
            slow=slow,
        )


def under_way(site, **changes):
    job = site.api.submit(site.slow | changes)
    assert any(event.data.get("stage") == "fit" for event in site.api.events(job))
    return job


def ended_once(site, job):
    """The finished job, which must have exactly one model, and that a working one."""
    site.cluster.wait_for_workers()
    model = site.api.model_of(job)
    assert [each["id"] for each in site.api.items("/models") if each["job_id"] == job["id"]] == [model["id"]]
    assert site.api.predict(model, dataset_id=model["dataset_id"])["predictions"]
    numbers = [event["seq"] for event in site.api.items(f"/jobs/{job['id']}/progress")]
    assert numbers == list(range(1, len(numbers) + 1))
    return site.api.finish(job)


@pytest.mark.parametrize(
    ("victims", "attempts"), [(["worker"], 2), (["api"], 1), (["api", "worker"], 2)], ids=str
)
def test_a_kill(site, victims, attempts):
    job, queued = under_way(site), site.api.submit(site.quick)
    for name in victims:
        site.cluster.kill(name)
        site.cluster.start(name)
    assert (ended_once(site, job)["attempts"], ended_once(site, queued)["attempts"]) == (attempts, 1)
    assert next(site.api.events(job, headers={"Last-Event-ID": "1"})).id == "2"


def test_sigterm_hands_the_job_back(site):
    job = under_way(site)
    assert "job" in problem(site.api.delete(f"/datasets/{site.slow['dataset_id']}"), 409)
    site.cluster.kill("worker", signal.SIGTERM)
    assert site.api.read(f"/jobs/{job['id']}")["status"] == "queued"
    site.cluster.start("worker")
    assert ended_once(site, job)["attempts"] == 1
    starts = [event["start"] for event in site.api.items(f"/jobs/{job['id']}/progress")]
    assert starts == sorted(starts) and set(starts) == {1, 2}


def test_a_paused_worker_wakes_after_losing_its_lease(site):
    job = under_way(site)
    site.cluster.kill("worker", signal.SIGSTOP)
    site.cluster.start("other")
    before = ended_once(site, job)
    site.cluster.kill("other", signal.SIGTERM)
    site.cluster.kill("worker", signal.SIGCONT)
    ended_once(site, site.api.submit(site.quick))
    assert ended_once(site, job) == before and before["attempts"] == 2


@pytest.mark.parametrize("fault", ["down", "frozen"])
def test_redis_is_away(site, fault):
    site.redis.stop() if fault == "down" else site.redis.process.send_signal(signal.SIGSTOP)
    try:
        job = site.api.submit(site.quick)
        assert "broker" in problem(site.api.get("/ready"), 503)
    finally:
        site.redis.start() if fault == "down" else site.redis.process.send_signal(signal.SIGCONT)
    assert ended_once(site, job)["attempts"] == 1


def test_a_workers_own_connection_to_redis_dies(site):
    proxy = site.way_to_redis
    site.cluster.kill("worker", signal.SIGTERM)
    site.cluster.start("worker", RISKMIN_BROKER_URL=proxy.url)
    site.cluster.wait_for_workers()
    proxy.refusing = True
    proxy.go_silent()
    try:
        job = site.api.submit(site.quick)
        wait_until(lambda: not site.api.is_ready(), "the worker not to count")
        assert "worker" in problem(site.api.get("/ready"), 503)
    finally:
        proxy.refusing = False
    assert ended_once(site, job)["attempts"] == 1


def test_redis_is_emptied(site):
    first, queued = under_way(site), site.api.submit(site.quick)
    run(["redis-cli", "-u", site.redis.url, "flushall"])
    assert [ended_once(site, job)["attempts"] for job in (first, queued)] == [1, 1]


def test_a_message_arrives_twice(site):
    job = under_way(site)
    for _ in range(2):
        assert Queue(Settings(broker_url=site.redis.url)).publish(job["id"])
    ended_once(site, site.api.submit(site.quick))
    assert ended_once(site, job)["attempts"] == 1


def test_postgresql_restarts(site):
    job, queued = under_way(site), site.api.submit(site.quick)
    site.postgres.stop()
    try:
        assert "database" in problem(site.api.post("/train", json=site.quick), 503)
    finally:
        site.postgres.start()
    ended_once(site, job), ended_once(site, queued)


def test_a_backup_made_while_serving_is_restored(site, tmp_path):
    model, job = site.api.train(site.quick), under_way(site)
    answers = site.api.predict(model, dataset_id=model["dataset_id"])
    database, data = site.postgres.url.replace("+psycopg", ""), site.cluster.data()
    run(["pg_dump", "--format=custom", "--file", tmp_path / "dump", database])
    for name in ("datasets", "models"):
        shutil.copytree(data / name, tmp_path / "data" / name)

    for name in ("api", "worker"):
        site.cluster.kill(name)
    shutil.rmtree(data)
    run(["psql", "-c", "DROP SCHEMA public CASCADE; CREATE SCHEMA public", database])

    run(["pg_restore", "--dbname", database, tmp_path / "dump"])
    shutil.copytree(tmp_path / "data", data)
    for name in ("api", "worker"):
        site.cluster.start(name, afresh=name == "api")
    ended_once(site, job)
    assert site.api.predict(model, dataset_id=model["dataset_id"]) == answers


def test_the_disk_fills(site):
    """A limit on file size stands in for it: writes fail in the same way, and it needs no privileges."""
    api, pids = site.api, [site.cluster.processes[name].pid for name in ("api", "worker")]
    model = api.train(site.quick)
    bundle, before = api.get(f"/models/{model['id']}/export").content, api.items("/datasets")
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (4000, UNLIMITED))
    try:
        for file in (WDBC, npz(X=np.zeros((1000, 300)))):
            assert "disk is full" in problem(api.post_dataset(file), 507)
        assert api.finish(api.submit(site.quick))["error"]["code"] == "storage_failed"
        resource.prlimit(pids[0], resource.RLIMIT_FSIZE, (200, UNLIMITED))
        for reply in (
            *(api.get(f"/models/{model['id']}/export?format={kind}") for kind in ("bundle", "onnx")),
            api.post("/models", files={"file": bundle}),
        ):
            assert "disk is full" in problem(reply, 507)
    finally:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
    assert api.items("/datasets") == before
    ended_once(site, api.submit(site.quick))


def test_a_job_is_refused_memory(site):
    worker = site.cluster.processes["worker"]
    used = int(Path(f"/proc/{worker.pid}/statm").read_text().split()[5]) * resource.getpagesize()
    resource.prlimit(worker.pid, resource.RLIMIT_DATA, (used + 10**8, UNLIMITED))
    try:
        job = site.api.finish(site.api.submit(site.quick | {"model": "mlp", "mlp": {"hidden": [8000, 8000]}}))
    finally:
        resource.prlimit(worker.pid, resource.RLIMIT_DATA, (UNLIMITED, UNLIMITED))
    assert job["error"]["code"] == "out_of_memory" and worker.poll() is None
    ended_once(site, site.api.submit(site.quick))


def test_a_job_that_kills_every_worker_fails_after_three(site):
    """As when the kernel ends a process that has exhausted memory."""
    job = site.api.submit(site.slow | {"max_seconds": 600})
    for attempt in (1, 2, 3):
        wait_until(
            lambda attempt=attempt: site.api.read(f"/jobs/{job['id']}")["attempts"] == attempt, "an attempt"
        )
        site.cluster.kill("worker")
        site.cluster.start("worker")
    assert "memory" in site.api.finish(job)["error"]["message"]
    ended_once(site, site.api.submit(site.quick))


def test_orphans_are_swept_and_nothing_else(site):
    site.api.train(site.quick)
    data = site.cluster.data()
    orphans = [data / "models/model_orphan", data / "scratch/left"]
    stranger = data / "models/model_of_another_database"
    for folder in (*orphans, stranger):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    with create_engine(site.postgres.url).begin() as connection:
        connection.execute(text("INSERT INTO loose_blobs VALUES ('models/model_orphan', false, 0)"))
    kept = {stranger.name, *(model["id"] for model in site.api.items("/models"))}
    wait_until(
        lambda: not orphans[1].exists() and {each.name for each in data.glob("models/*")} == kept, "the sweep"
    )


def test_logs_are_json_with_job_ids_and_no_data(site):
    job = ended_once(site, site.api.submit(site.quick | {"name": "secret name"}))
    lines = site.cluster.log("worker").splitlines()
    assert [entry["message"] for entry in map(json.loads, lines[-2:]) if entry.get("job_id") == job["id"]]
    assert not any(
        word in site.cluster.log(name) for name in ("api", "worker") for word in ("secret name", "diagnosis")
    )


def test_two_hundred_streams_starve_no_route(site):
    model, job = site.api.train(site.quick), under_way(site, max_seconds=600)
    with ExitStack() as stack:
        clients = [stack.enter_context(site.cluster.client("api")) for _ in range(4)]
        streams = [client.stream("GET", f"/jobs/{job['id']}/events") for client in clients * 50]
        with ThreadPoolExecutor(40) as pool:
            assert all(reply.is_success for reply in pool.map(stack.enter_context, streams))
        assert site.api.upload(WDBC) and site.api.predict(model, dataset_id=model["dataset_id"])
        expect(site.api.post(f"/jobs/{job['id']}/cancel"))


def test_a_short_soak(tmp_path, empty_setup):
    assert sum(soak(tmp_path, empty_setup, jobs=40, kills=4).values()) == 40
