"""Servers for the tests of every folder.

Starting a server takes seconds, so each test process starts one of each setup and keeps it. A test that uses
`api` or `embedded_api` finds there whatever earlier tests stored, and must not depend on it.
"""

import gc
import os
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache

import pytest

from tests.support import WDBC, backends
from tests.support.main_job import endless
from tests.support.needs import FOLDERS, NO_ENCODERS, needs, note_use
from tests.support.processes import run
from tests.support.server import ONE_THREAD, serve

os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # as the cnn family does, since tests import PyTorch first
gc.disable()  # until the tests are imported, of which collections would take a fifth

SETUPS = ["embedded", "redis+postgres"]
FEW_BUT_LONG = {"test_install.py"}


@pytest.fixture
def test_data():
    """The folder of public data sets, which are too large or not ours to commit."""
    needs("public data")
    return FOLDERS["public data"]


@pytest.fixture(scope="session")
def postgres():
    """For `backends.new_database`. A test that stops PostgreSQL starts one of its own."""
    needs("postgresql")
    with backends.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """An authority, a certificate from it for 127.0.0.1 alone, and an authority that has signed nothing."""
    needs("openssl")
    folder = tmp_path_factory.mktemp("certificates")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    signed += ["-addext", "basicConstraints=critical,CA:FALSE"]
    authority = ["-addext", "keyUsage=critical,keyCertSign"]
    new = ["openssl", "req", "-x509", "-nodes", "-newkey", "ed25519"]
    for name, options in (("ca", authority), ("stranger", authority), ("server", signed)):
        run(
            [*new, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *options],
            cwd=folder,
        )
    return folder


@contextmanager
def new_setup(name, request):
    if name == "embedded":
        yield {}
        return
    needs("postgresql", "redis")
    database = backends.new_database(request.getfixturevalue("postgres"))
    with backends.redis_server() as broker:
        yield {"RISKMIN_BROKER_URL": broker.url, "RISKMIN_DATABASE_URL": database}


@pytest.fixture(params=SETUPS)
def empty_setup(request):
    """Settings that give a server of the test's own an empty broker and an empty database."""
    with new_setup(request.param, request) as settings:
        yield settings


# One fixture for each server: pytest would stop a fixture with parameters whenever the parameter changed.
@pytest.fixture(scope="session")
def embedded_api(tmp_path_factory):
    """For what does not depend on the broker or the database."""
    with serve(tmp_path_factory.mktemp("embedded"), NO_ENCODERS | ONE_THREAD) as api:
        yield api


@pytest.fixture(scope="session")
def encoder_api(tmp_path_factory):
    """The one shared server that has encoders: minilm and dinov2."""
    needs("encoders")
    with serve(tmp_path_factory.mktemp("encoders"), ONE_THREAD) as api:
        yield api


@pytest.fixture(scope="session")
def external_api(request, tmp_path_factory):
    with (
        new_setup("redis+postgres", request) as settings,
        serve(tmp_path_factory.mktemp("external"), settings | NO_ENCODERS) as api,
    ):
        yield api


@pytest.fixture(scope="module", params=SETUPS)
def api(request):
    """Each shared server in turn. It has one worker, so a second job waits for the first."""
    return request.getfixturevalue("embedded_api" if request.param == "embedded" else "external_api")


@pytest.fixture(autouse=True)
def free_the_shared_workers(request):
    """Cancel the jobs that a test leaves unfinished, which would hold up every later test."""
    used = [request.getfixturevalue(name) for name in ("api", "embedded_api") if name in request.fixturenames]
    began = datetime.now(UTC)
    yield
    for api in used:
        for job in api.read("/jobs", limit=10)["items"]:
            if job["status"] in ("queued", "running"):
                api.post(f"/jobs/{job['id']}/cancel")
            if job["spec"]["model"] == "cnn" and datetime.fromisoformat(job["created_at"]) > began:
                note_use("torch")  # in the worker's process, where no import is heard


@cache
def stored_wdbc(api):
    return api.upload(WDBC)


@pytest.fixture(scope="module")
def wdbc(api):
    return stored_wdbc(api)


@pytest.fixture(scope="module")
def wdbc_spec(embedded_api):
    """The least that trains on `embedded_api`."""
    return {"dataset_id": stored_wdbc(embedded_api)["id"], "target": "diagnosis"}


@pytest.fixture(scope="module")
def spec(wdbc):
    return {"dataset_id": wdbc["id"], "target": "diagnosis", "lambda": 0.001}


@pytest.fixture(scope="module")
def model(api, spec):
    return api.train(spec)


@pytest.fixture(scope="module")
def endless_spec(api):
    return endless(api)


@pytest.fixture
def running_job(api, endless_spec):
    """A job that holds the only worker, and has reported a fit."""
    job = api.submit(endless_spec)
    assert any(event.data.get("stage") == "fit" for event in api.events(job))
    return job


def pytest_collection_modifyitems(items):
    """Long files first, so that the test processes end together. Most long files have many tests."""
    tests = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name not in FEW_BUT_LONG, -tests[item.path]))


def pytest_collection_finish():
    gc.freeze()  # or every full collection would go through all the libraries that the tests import
    gc.enable()
