"""An alias's loop below HTTP, with this process as its worker."""

import time
from uuid import uuid4

import orjson
import pyarrow as pa

from riskmin.service.data.datasets.building import read
from riskmin.service.data.datasets.building.files import Files
from riskmin.service.data.options import ReadOptions
from riskmin.service.jobs import retraining_plan
from riskmin.service.jobs.attempt import attempt
from riskmin.service.schemas.spec import Spec
from tests.support.callers import as_file


def table(backend, rows, labels):
    name, content = as_file(rows, labels)
    with backend.blobs.scratch() as folder:
        (folder / name).write_bytes(content)
        return read(Files.uploaded(folder / name, name, ReadOptions(), backend.limits))


def stored(backend, rows, labels, *_):
    return backend.datasets.add(table(backend, rows, labels), "callers")


def finished(backend, job_id):
    attempt(backend, backend.jobs.claim(job_id, 60))
    job = backend.jobs.get(job_id)
    assert job["status"] == "succeeded", job["error"]
    return job


class Live:
    """A new alias, with a log."""

    def __init__(self, backend, dataset_id, **spec):
        self.backend, self.name = backend, uuid4().hex
        spec = Spec.model_validate({"dataset_id": dataset_id, "target": "left", **spec})
        self.first = finished(backend, backend.jobs.submit(spec.model_dump()))
        backend.aliases.move(self.name, None, self.first["model_id"])
        backend.logs.configure(self.name, {"key": "id", "days": 90, "share": 1})

    @property
    def model_id(self):
        return self.backend.aliases.target(self.name)

    def log(self, rows, labels, *_):
        logs, ids = self.backend.logs, [row["id"] for row in rows]
        columns = {"id": ids, "time": [time.time()] * len(rows), "instance": list(map(orjson.dumps, rows))}
        logs.append(logs.find(self.name), self.model_id, {}, pa.table(columns))
        logs.label(logs.find(self.name), dict(zip(ids, labels, strict=True)))

    def submit(self, promote=True, dataset_ids=()):
        position = self.backend.aliases.position(self.name)
        request = {"alias": self.name, "promote": promote, "dataset_ids": list(dataset_ids)}
        trained, _ = self.backend.models.load(position.model_id)
        return retraining_plan.submit(self.backend, position, trained, request)

    def retrain(self, **request):
        return finished(self.backend, self.submit(**request))
