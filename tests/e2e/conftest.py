from contextlib import ExitStack, nullcontext

import pytest

from tests.support import WDBC, backends
from tests.support.main_job import endless
from tests.support.server import serve

PARTS = ["embedded", "redis+postgres"]


def start_parts(stack, name):
    try:
        return stack.enter_context(nullcontext({}) if name == "embedded" else backends.external_parts())
    except backends.NotInstalled as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session", params=PARTS)
def api(request, tmp_path_factory):
    """A server that many tests share. It has one worker, so a second job waits for the first."""
    with ExitStack() as stack:
        settings = start_parts(stack, request.param)
        yield stack.enter_context(serve(tmp_path_factory.mktemp("shared"), settings))


@pytest.fixture(params=PARTS)
def empty_parts(request):
    """Settings for a server of the test's own."""
    with ExitStack() as stack:
        yield start_parts(stack, request.param)


@pytest.fixture(scope="module")
def embedded_api(tmp_path_factory):
    """For what is slow and does not depend on the broker or the database."""
    with serve(tmp_path_factory.mktemp("embedded")) as api:
        yield api


@pytest.fixture(scope="session")
def wdbc(api):
    return api.upload(WDBC)


@pytest.fixture(scope="session")
def spec(wdbc):
    return {"dataset_id": wdbc["id"], "target": "diagnosis", "lambda": 0.001}


@pytest.fixture(scope="session")
def model(api, spec):
    return api.train(spec)


@pytest.fixture(scope="session")
def endless_spec(api):
    return endless(api)


@pytest.fixture
def running_job(api, endless_spec):
    """A job that holds the only worker, and has reported a fit."""
    job = api.submit(endless_spec)
    assert any(event.data.get("stage") == "fit" for event in api.events(job))
    yield job
    api.post(f"/jobs/{job['id']}/cancel")
    api.get(f"/jobs/{job['id']}", params={"wait": 60})
