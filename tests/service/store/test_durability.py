"""What was accepted outlasts a power failure, and what a full disk refused is never taken for stored."""

import errno
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import event

from riskmin.service.api.app import create_app
from riskmin.service.data import storage
from riskmin.service.jobs.attempt import attempt
from riskmin.service.schemas.spec import Spec
from tests.support.api import problem

NORMAL, FULL = 1, 2


def test_only_leases_are_committed_without_a_flush(backend, stored_spec):
    levels = []
    event.listen(
        backend.engine,
        "commit",
        lambda each: levels.append(each.exec_driver_sql("PRAGMA synchronous").scalar()),
    )

    def committed(action, *arguments):
        """The action's result, and how its last commit was made."""
        levels.clear()
        return action(*arguments), levels[-1]

    job_id, level = committed(backend.jobs.submit, Spec(**stored_spec, C=1).model_dump())
    assert level == FULL
    claim = backend.jobs.claim(job_id, 60)
    assert committed(backend.jobs.renew, claim, 60) == (True, NORMAL)
    assert committed(backend.workers.check_in, "worker", 60, None)[1] == NORMAL
    assert committed(attempt, backend, claim)[1] == FULL
    assert committed(backend.aliases.move, "live", None, backend.jobs.get(job_id)["model_id"]) == (True, FULL)
    assert committed(backend.datasets.add, backend.datasets.load(stored_spec["dataset_id"]), "x")[1] == FULL


def test_new_folders_are_flushed_too(backend, monkeypatch):
    flushed = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    backend.blobs.publish("a/b", lambda folder: (folder / "c").touch())
    file = backend.blobs.folder("a/b") / "c"
    assert {Path(each).stat().st_ino for each in (file, *file.parents[:3])} <= flushed


@pytest.mark.parametrize("read", ["whole", "in parts"])
@pytest.mark.parametrize("length", [500, 100_000, 300_000])
def test_an_array_that_does_not_fit_names_the_cause(tmp_path, length, read):
    """Of the shortest, only the last 32 bytes do not fit."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
    try:
        with pytest.raises(OSError) as raised:
            storage.write_arrays(tmp_path, {"ones": np.ones(length)}, read)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert raised.value.errno == errno.EFBIG


@pytest.mark.parametrize("read", ["whole", "in parts", "seldom"])
def test_a_large_array_is_stored_as_numpy_would(tmp_path, read):
    values = np.random.default_rng(0).normal(size=(1001, 601))
    for array in (values, values.T, values[::2], values.astype(">f4"), np.tile(values > 0, 4)):
        storage.write_array(tmp_path / "ours.npy", array, read)
        np.save(tmp_path / "theirs.npy", array)
        assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()


def test_a_full_database_is_a_507(settings, backend):
    app = create_app(settings)
    event.listen(app.state.backend.engine, "connect", lambda own, _: own.execute("PRAGMA max_page_count = 1"))
    wide = (",".join(f"column {number}" for number in range(1000)) + f"\n{'1,' * 999}1" * 2).encode()
    reply = TestClient(app, "http://localhost").post("/datasets", files={"file": wide})
    assert "database's disk is full" in problem(reply, 507)
