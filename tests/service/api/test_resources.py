"""The API's open files and memory are bounded, and it does no work that nobody waits for."""

import json
import resource
import socket
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from tests.support.cluster import cluster
from tests.support.files import npy, npz, sparse_npz
from tests.support.needs import needs
from tests.support.processes import wait_until

needs("time")

MB = 10**6


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("resources"), {"RISKMIN_MODEL_CACHE_BYTES": str(70 * MB)}) as site:
        site.pid = site.processes["api"].pid
        yield site


def allocated_bytes(site):
    lines = Path(f"/proc/{site.pid}/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))


def processor_ticks(site):
    return int(Path(f"/proc/{site.pid}/stat").read_text().rpartition(")")[2].split()[11])


def test_sixty_four_kernel_models_answer_under_the_usual_limit_of_open_files(site):
    resource.prlimit(site.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    rows = np.array([[0.0, 1], [1, 0], [0, 2], [2, 0]])
    spec = {"dataset_id": site.api.upload(npz(X=rows, y=[0, 1, 0, 1]))["id"], "model": "kernel", "C": 10}
    for job in [site.api.submit(spec) for _ in range(64)]:
        model = {"id": site.api.finish(job)["model_id"]}
        assert site.api.predict(model, instances=rows.tolist())["predictions"] == [0, 1, 0, 1]
    assert len(list(Path(f"/proc/{site.pid}/fd").iterdir())) < 64


def test_loaded_models_keep_to_their_limit_in_bytes(site):
    """Once asked, each of these networks holds 38 MB of its own."""
    rows = sparse.csr_array((np.ones(12_000), (np.arange(12_000) % 4, np.arange(12_000))))
    dataset = site.api.upload(sparse_npz(rows), npy(np.array([0, 1, 0, 1])))
    spec = {"dataset_id": dataset["id"], "model": "mlp", "mlp": {"hidden": [400]}, "max_epochs": 1}
    models = [site.api.train(spec | {"seed": seed}) for seed in range(6)]
    first, before = site.api.predict(models[0], dataset_id=dataset["id"]), allocated_bytes(site)
    for model in models[1:]:
        site.api.predict(model, dataset_id=dataset["id"])
    assert allocated_bytes(site) - before < 70 * MB
    assert site.api.predict(models[0], dataset_id=dataset["id"]) == first


@pytest.fixture(scope="module")
def long_work(site):
    """Thousands of support vectors against a million rows."""
    random = np.random.default_rng(0)
    few, many = (
        site.api.upload(npz(X=random.normal(size=(rows, 2)), y=random.integers(2, size=rows)))
        for rows in (3000, 1_000_000)
    )
    model = site.api.train({"dataset_id": few["id"], "model": "kernel", "C": 0.01})
    site.api.predict(model, dataset_id=few["id"])
    return model, many


@pytest.mark.parametrize("route", ["predict_labels", "evaluate_model"])
def test_work_stops_when_its_client_hangs_up(site, long_work, route):
    model, dataset = long_work
    path, body = f"/models/{model['id']}/evaluate", {"dataset_id": dataset["id"]}
    if route == "predict_labels":
        path, body = "/predict", body | {"model_id": model["id"]}
    content, idle = json.dumps(body), processor_ticks(site)
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    with socket.create_connection(("127.0.0.1", site.ports["api"])) as client:
        client.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n{content}".encode())
        wait_until(lambda: processor_ticks(site) > idle + 20, "the work to begin")
        assert site.api.predict(model, instances=[[0, 0]])["predictions"]
    # Work that ran to its end would be counted as a 200.
    abandoned = f'riskmin_request_seconds_count{{route="{route}",status="400"}} 1.0'
    wait_until(lambda: abandoned in site.api.get("/metrics").text, "the work to be abandoned")
