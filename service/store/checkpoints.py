"""The checkpoint of an unfinished job: one blob, which the job's row points to."""

import json
import logging
import uuid
from importlib.metadata import version
from pathlib import Path

import numpy as np
from sqlalchemy import Engine, select, update

from riskmin.service.store.blobs import Blobs
from riskmin.service.store.jobs import Claim
from riskmin.service.store.ledger import Ledger, abandon, adopt
from riskmin.service.store.tables import jobs
from riskmin.solvers.core.checkpoint import Entries
from riskmin.solvers.matrix.arrays import under

log = logging.getLogger(__name__)

_FORMAT = 2
_FILE = "checkpoint.npz"  # a zip file, whose checksums show any damage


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
                lock = update(jobs).where(claim.held).values(claims=claim.number)
                if job := connection.execute(lock.returning(jobs.c.checkpoint_key)).first():
                    adopt(connection, key)
                    connection.execute(update(jobs).where(claim.held).values(checkpoint_key=key))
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
    manifest = json.dumps({"versions": _versions(), "names": list(entries)})
    arrays = {
        f"{number}/{name}": array
        for number, own in enumerate(entries.values())
        for name, array in own.items()
    }
    np.savez(path, allow_pickle=False, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def _read(path: Path) -> Entries:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        manifest = json.loads(stored["manifest"].tobytes())
        if manifest["versions"] != _versions():
            raise OtherRelease
        if stored.zip.testzip():  # numpy reads no further than a header says, and so may miss a checksum
            raise ValueError
        arrays = dict(stored)
    return {tuple(name): under(f"{number}/", arrays) for number, name in enumerate(manifest["names"])}
