"""The checkpoint of an unfinished job: one blob, which the job's row points to."""

import logging
import uuid
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sqlalchemy import Engine, select

from riskmin.service.store import archives
from riskmin.service.store.blobs import Blobs
from riskmin.service.store.jobs import Claim
from riskmin.service.store.ledger import Ledger, abandon, adopt
from riskmin.service.store.tables import jobs
from riskmin.solvers.core.checkpoint import Entries

log = logging.getLogger(__name__)

_FORMAT = 3
_FILE = "checkpoint.npz"


class Checkpoints:
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        self._engine, self._blobs, self._ledger = engine, blobs, Ledger(engine, blobs)

    def save(self, claim: Claim, entries: Entries) -> None:
        """In place of the last one, if the claim holds."""
        key = f"checkpoints/{claim.job_id}-{uuid.uuid4().hex}"
        try:
            self._ledger.publish(key, lambda folder: _write(folder / _FILE, entries))
            self._blobs.drop_copy(key)
            with self._engine.begin() as connection:
                if job := claim.lock(connection):
                    adopt(connection, key)
                    claim.lock(connection, checkpoint_key=key)
                    if job.checkpoint_key:
                        abandon(connection, job.checkpoint_key, at_once=True)
        finally:
            self._ledger.discard(key)  # which does nothing if the job's row has it

    def load(self, claim: Claim) -> Entries:
        """Nothing if there is none, or none that can be used. The job then starts again."""
        with self._engine.connect() as connection:
            key = connection.scalar(select(jobs.c.checkpoint_key).where(claim.held))
        if key is None:
            return {}
        try:
            return _read(self._blobs.folder(key) / _FILE)
        except Exception as error:  # numpy and zipfile raise many kinds for a damaged file
            log.warning("The checkpoint is ignored: %s", type(error).__name__, extra={"job_id": claim.job_id})
            return {}
        finally:
            self._blobs.drop_copy(key)


class OtherRelease(Exception):
    """It might deal the folds, or encode the columns, in another way."""


def _versions() -> dict[str, int | str]:
    return {"format": _FORMAT, "riskmin": version("riskmin"), "numpy": np.__version__}


def _write(path: Path, entries: Entries) -> None:
    with path.open("wb") as file:
        archives.write(file, list(entries.values()), [_versions(), list(entries)])


def _read(path: Path) -> Entries:
    with path.open("rb") as file:
        sets, (versions, names) = archives.read(file)
    if versions != _versions():
        raise OtherRelease
    return dict(zip(map(tuple, names), sets, strict=True))
