"""The service as its users see it: HTTP and nothing else."""

import io
import json
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np


class Event(NamedTuple):
    name: str
    id: str | None
    data: dict


def expect(reply, status=200):
    """The JSON body of a reply that must have this status."""
    assert reply.status_code == status, f"{reply.request.url} gave {reply.status_code}: {reply.text}"
    return reply.json() if reply.content else None


def problem(reply, status=422):
    """The `detail` of a reply that must be an RFC 9457 problem with this status."""
    body = expect(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert body["type"] and body["status"] == status
    return body["detail"]


def events_of(reply):
    assert reply.raise_for_status().headers["content-type"].startswith("text/event-stream")
    fields = {}
    for line in reply.iter_lines():
        name, _, value = line.partition(":")
        fields[name] = value.removeprefix(" ")
        if not line:
            if "data" in fields:
                yield Event(fields["event"], fields.get("id"), json.loads(fields["data"]))
            fields = {}


def form_file(file):
    name, content = (file.name, file.read_bytes()) if isinstance(file, Path) else file
    return name, io.BytesIO(content)  # httpx sends a file in pieces, and bytes in quadratic time


class Api(httpx.Client):
    """An httpx client with a short way through each step that is expected to succeed."""

    def __init__(self, url, data_dir=None, settings=None):
        self.data_dir = data_dir  # for a test that looks at the server's files
        self.settings = settings or {}
        # A connection is not kept, so none can be reused just as the server closes it.
        no_reuse = httpx.Limits(max_keepalive_connections=0)
        super().__init__(base_url=url, timeout=330, trust_env=False, limits=no_reuse)

    def is_alive(self):
        return self.is_ready("/health")

    def is_ready(self, path="/ready"):
        try:
            return self.get(path, timeout=10).is_success
        except httpx.TransportError:
            return False

    def read(self, path, **params):
        return expect(self.get(path, params=params))

    def items(self, path, **params):
        """Every item of a paged list."""
        page = self.read(path, **params)
        items = page["items"]
        while page["next"]:
            page = self.read(path, **params | {"cursor": page["next"]})
            items += page["items"]
        return items

    def arrays(self, path):
        reply = self.get(path).raise_for_status()
        return dict(np.load(io.BytesIO(reply.content), allow_pickle=False))

    def post_dataset(self, file, labels=None, **fields):
        """`file` and `labels` are each a path, or a pair of a name and its content."""
        files = {"file": form_file(file)} | ({"labels": form_file(labels)} if labels else {})
        return self.post("/datasets", files=files, data=fields)

    def upload(self, file, labels=None, **fields):
        return expect(self.post_dataset(file, labels, **fields), 201)

    def submit(self, spec):
        return expect(self.post("/train", json=spec), 202)

    def finish(self, job):
        return self.read(f"/jobs/{job['id']}", wait=300)

    def model_of(self, job):
        job = self.finish(job)
        assert job["status"] == "succeeded", job
        model = self.read(f"/models/{job['model_id']}")
        assert "false_bound" not in codes(model)
        return model

    def train(self, spec):
        return self.model_of(self.submit(spec))

    def predict(self, model, **body):
        return expect(self.post("/predict", json={"model_id": model["id"], **body}))

    def evaluate(self, model, dataset, **body):
        body["dataset_id"] = dataset["id"]
        return expect(self.post(f"/models/{model['id']}/evaluate", json=body))

    def candidates(self, job):
        """The events that end them, since the job last started. There must be one for each."""
        events = self.items(f"/jobs/{job['id']}/progress")
        events = [event for event in events if event["start"] == events[-1]["start"]]
        ends = [event for event in events if event["stage"] in ("tried", "dropped")]
        assert {event["candidates"] for event in events if event["candidate"]} == {len(ends)}
        assert len({event["candidate"] for event in ends}) == len(ends)
        assert all((event["error_rate"] is None) == bool(event["reason"]) for event in ends)
        assert events[-1]["stage"] == "fit" and events[-1]["done"] == events[-1]["total"]
        return ends

    def events(self, job, headers=None):
        """The job's server-sent events, each as soon as it arrives."""
        with self.stream("GET", f"/jobs/{job['id']}/events", headers=headers) as reply:
            yield from events_of(reply)


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]
