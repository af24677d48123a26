"""Training for a bundle alone, which leaves nothing on the server."""

import atexit
import os
import threading
from contextlib import ExitStack, suppress
from typing import Any

from riskmin.client import Client
from riskmin.wire import Json, RiskminError, of_use, warn

_shared: dict[int, Client] = {}  # by process, since a fork must not use its parent's connections
_starting = threading.Lock()


def trained_bundle(url: str | None, data: Any, labels: Any, upload_options: Json, spec: Json) -> bytes:
    with ExitStack() as stack:
        client = _shared_client() if url is None else stack.enter_context(Client(url))
        dataset = client.upload(data, labels, **upload_options)
        stack.callback(_delete_with_results, client, dataset["id"])
        model = client.train(dataset_id=dataset["id"], **spec)
        # Weights may well be all equal, or count up. The upload took them for a feature.
        warn(
            (of_use(dataset["warnings"]) if "weight" in spec else dataset["warnings"])
            + model.info["warnings"]
        )
        return model.export()


def _shared_client() -> Client:
    """Of this process's private server, which is started if none answers."""
    with _starting:
        if client := _shared.get(os.getpid()):
            with suppress(RiskminError):
                client.request("GET", "/health")
                return client
        stack = ExitStack()
        atexit.register(stack.close)
        _shared[os.getpid()] = client = stack.enter_context(Client.local())
        return client


def _delete_with_results(client: Client, dataset_id: str) -> None:
    for job in client.jobs(dataset_id=dataset_id):
        if job["status"] in ("queued", "running"):
            with suppress(RiskminError):  # it may have ended meanwhile
                client.request("POST", f"/jobs/{job['id']}/cancel")
        client.delete_job(job["id"])
    for model in client.models(dataset_id=dataset_id):
        client.model(model["id"]).delete()
    client.delete_dataset(dataset_id)
