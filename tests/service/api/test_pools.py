"""Heavy requests take turns, and leave room for the others."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from riskmin.client import Client
from riskmin.service.api import examinations, example, pools
from riskmin.service.api.app import create_app
from riskmin.service.jobs.attempt import attempt
from riskmin.service.schemas.spec import Spec
from tests.support import WDBC
from tests.support.api import expect, problem
from tests.support.needs import needs
from tests.support.processes import wait_until

ROW = {"model_id": "example", "instances": [example.instance()]}
DATASET = {"dataset_id": "example"}


@pytest.fixture
def site(settings, backend, stored_spec, monkeypatch):
    """In this process, with one model."""
    monkeypatch.setattr(pools, "_PATIENCE_SECONDS", 0.01)
    with TestClient(create_app(settings), "http://localhost") as site:
        site.train = lambda **spec: train(backend, stored_spec | spec)
        yield site


def train(backend, spec):
    job_id = backend.jobs.submit(Spec(**spec, C=1).model_dump())
    attempt(backend, backend.jobs.claim(job_id, 60))
    return backend.jobs.get(job_id)["model_id"]


def test_forty_at_once(site, monkeypatch):
    needs("time")
    path, row = f"/models/{(id := site.train())}/importances", ROW | {"model_id": id}
    begun, may_end = [], threading.Event()

    def slow(*_):
        begun.append(1)
        may_end.wait(120)
        return []

    monkeypatch.setattr(examinations, "shuffled_importances", slow)
    with ThreadPoolExecutor(40) as callers:
        calls = [callers.submit(site.post, path, json=DATASET) for _ in range(40)]
        try:
            wait_until(lambda: sum(call.done() for call in calls) == 24 and len(begun) >= 4, "the refusals")
            for body in (
                row,
                row | {"explain": 3},
                *(row | {"instances": row["instances"] * n} for n in (50, 4000)),
            ):
                assert len(expect(site.post("/predict", json=body))["predictions"]) == len(body["instances"])
            assert "No worker" in problem(site.get("/ready"), 503) and len(begun) == 4
        finally:
            may_end.set()
    assert sorted(call.result().status_code for call in calls) == [200] * 16 + [429] * 24
    expect(site.post(path, json=DATASET))


def test_every_heavy_route_is_in_the_pool(site):
    id, file = site.train(model="kernel"), {"file": WDBC.read_bytes()}
    site.app.state.heavy = pools.RequestPool(places=0)
    replies = [
        *(
            site.post(f"/models/{id}/{route}", json=DATASET)
            for route in ("evaluate", "importances", "drift", "effects")
        ),
        *(site.get(f"/models/{id}/{route}") for route in ("export", "weights", "certificate", "effects")),
        *(site.post(path, files=file) for path in ("/datasets", "/models")),
        site.post("/predict", json=DATASET | {"model_id": id}),
        site.post("/predict", json=ROW | {"model_id": id, "explain": 3}),
    ]
    for reply in replies:
        assert "heavy requests" in problem(reply, 429) and reply.headers["retry-after"] == "5"


def test_the_client_waits_and_sends_its_file_again(site, monkeypatch):
    pauses, app = [], site.app
    app.state.heavy = pools.RequestPool(places=0)

    def forward(request):
        reply = site.request(
            request.method, request.url.path, content=request.read(), headers=request.headers
        )
        return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

    def pause(seconds):
        pauses.append(seconds)
        app.state.heavy = pools.RequestPool(places=1)

    client = Client()
    client._http = httpx.Client(base_url="http://localhost", transport=httpx.MockTransport(forward))
    monkeypatch.setattr("riskmin.connection.time", type("Clock", (), {"sleep": pause}))
    assert client.upload(io.BytesIO(b"x,y\n1,a\n2,b\n3,a\n"))["rows"] == 3 and pauses == [5]
