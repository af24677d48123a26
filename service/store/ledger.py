"""The blobs that no row points to: those being written, and those whose row was deleted.

A key is listed before its files are written, and struck out in the transaction that adds its row. Only listed
keys are ever swept, so a worker with the wrong database cannot take another's blobs for orphans.
"""

import errno
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Engine, Insert, delete, insert, select, union_all, update

from riskmin.service.store.blobs import Blobs, derived_key
from riskmin.service.store.database import Now, Repository
from riskmin.service.store.tables import datasets, loose_blobs, segments

log = logging.getLogger(__name__)

_SWEPT_AT_ONCE = 100


def adopt(connection: Connection, key: str) -> None:
    strike_out = delete(loose_blobs).where(loose_blobs.c.key == key, ~loose_blobs.c.doomed)
    if not connection.execute(strike_out).rowcount:
        raise OSError(errno.ENOENT, "the files were swept away before they were recorded")


def abandon(connection: Connection, key: str, at_once: bool = False) -> None:
    """With `at_once`, the next sweep deletes it."""
    connection.execute(insert(loose_blobs).values(key=key, doomed=True, since=0.0 if at_once else Now()))


class Draft(NamedTuple):
    """A dataset or a model whose files are stored, and whose row is not."""

    id: str
    blob_key: str
    row: Insert
    then: Callable[[Connection], None] | None = None  # what must happen with the row, or not at all
    converged: bool | None = None  # of a model, for its job to keep

    def commit(self, connection: Connection) -> None:
        adopt(connection, self.blob_key)
        connection.execute(self.row.values(id=self.id, blob_key=self.blob_key))
        if self.then:
            self.then(connection)


class Ledger(Repository):
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs = blobs

    def publish(self, key: str, write: Callable[[Path], None]) -> None:
        self._write(insert(loose_blobs).values(key=key, doomed=False, since=Now()))
        self._blobs.publish(key, write)

    def discard(self, key: str) -> bool:
        """Delete the files, unless a row has them. The key stays listed, in case a late writer adds some."""
        if not self._write(update(loose_blobs).where(loose_blobs.c.key == key).values(doomed=True)):
            return False
        try:
            self._blobs.delete(key)
        except OSError as error:
            log.warning("%s is left for the sweeper: %s", key, error.strerror)
            return False
        return True

    def drop_stale_copies(self) -> None:
        """Of rows that another machine has deleted from the bucket."""
        if copies := self._blobs.copies():
            unfinished = select(loose_blobs.c.key).where(~loose_blobs.c.doomed)
            known = union_all(select(datasets.c.blob_key), select(segments.c.blob_key), unfinished)
            for key in set(copies) - {key for (key,) in self._all(known)}:
                self._blobs.drop_copy(key)
                self._blobs.drop_kept(derived_key(key))

    def sweep(self, seconds: float) -> None:
        """Delete what has been loose for so long."""
        old = select(loose_blobs.c.key).where(loose_blobs.c.since < Now() - seconds).limit(_SWEPT_AT_ONCE)
        for (key,) in self._all(old):
            if not self.discard(key):
                break
            self._write(delete(loose_blobs).where(loose_blobs.c.key == key))
