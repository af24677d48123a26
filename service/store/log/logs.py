"""The logs of aliases: appending, reading, labelling and forgetting."""

import logging
import math
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from sqlalchemy import ColumnElement, Engine, delete, exists, select, update
from sqlalchemy.exc import IntegrityError

from riskmin.service.errors import Busy, Conflict, NotFound
from riskmin.service.store import tables
from riskmin.service.store.aliases import NAME
from riskmin.service.store.blobs import Blobs
from riskmin.service.store.database import Repository, upsert
from riskmin.service.store.datasets import Datasets
from riskmin.service.store.log import merging
from riskmin.service.store.log.segment import DAY, HOUR, Segment, Wanted, checksums
from riskmin.service.store.log.segments import MOST_BYTES, MOST_ROWS, NewLabels, Replaced, Segments
from riskmin.service.store.log.writers import Writers
from riskmin.service.store.tables import datasets, logs, segments

logger = logging.getLogger(__name__)

_MERGING_SECONDS = 1.0  # for one log in one sweep, which has leases to look after too


class Log(NamedTuple):
    id: str
    alias: str
    is_on: bool
    key: str | None
    days: float
    share: float
    erasures: int
    void_before: float

    @property
    def horizon(self) -> float:
        """Rows before this time have expired."""
        return time.time() - self.days * DAY

    def owns(self, oldest: float) -> dict[str, Any]:
        """Columns for a dataset of rows that were read after this was, so that it goes when any row does."""
        return {"log_id": self.id, "log_erasures": self.erasures, "log_oldest": oldest}


class Logs(Repository):
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._segments, self._datasets = Segments(engine, blobs), Datasets(engine, blobs)
        self.writers = Writers(engine)

    def configure(self, alias: str, settings: Mapping[str, Any] | None) -> None:
        """None stops the logging. The rows stay until they expire."""
        if settings is None:
            self._write(update(logs).where(logs.c.alias == alias).values(is_on=False))
            return
        if (old := self.find(alias)) and settings["days"] > old.days:
            self._expire(old)  # or a longer retention would bring rows back
        changes = {"is_on": True, **settings}
        new = {"id": secrets.token_hex(8), "alias": alias, **changes}
        with suppress(IntegrityError), self._engine.begin() as connection:  # the alias has just been deleted
            upsert(connection, logs, ["alias"], new, changes)
        if old and settings["days"] < old.days:
            self._expire(old._replace(days=settings["days"]))
            self._delete_datasets()

    def find(self, alias: str) -> Log | None:
        return next(iter(self._where(logs.c.alias == alias)), None) if NAME.fullmatch(alias) else None

    def all(self) -> list[Log]:
        return self._where(logs.c.alias.is_not(None))

    def _where(self, which: ColumnElement[bool]) -> list[Log]:
        return [Log(**row._asdict()) for row in self._all(select(logs).where(which).order_by(logs.c.alias))]

    def settle(self) -> None:
        """Wait until every API process has stored what it has answered so far, or five seconds at most."""
        self.writers.settle()

    def append(self, log: Log, model_id: str, about: dict[str, Any], rows: pa.Table) -> int:
        """`rows` have an `id` and a `time`. Return how many were kept: none, if the alias is gone."""
        times = rows["time"].to_numpy()
        rows = rows.drop_columns("time").append_column("second", pa.array(times % DAY))
        rows = rows.append_column("checksum", pa.array(checksums(rows["id"].to_pylist())))
        header = orjson.dumps(about, option=orjson.OPT_SERIALIZE_NUMPY)
        rows = rows.replace_schema_metadata({b"about": header})
        order = np.argsort(times, kind="stable")
        while len(order := order[times[order] >= log.void_before]):
            with suppress(Replaced):
                self._segments.add(log.id, model_id, _pieces(rows, order, times), log.void_before)
                return len(order)
            if not (found := self._where((logs.c.id == log.id) & logs.c.alias.is_not(None))):
                break
            [log] = found
        return 0

    def segments(
        self, log: Log, since: float | None = None, until: float | None = None, newest_first: bool = False
    ) -> Iterator[Segment]:
        """The rows from `since` and before `until`, day by day. Segments of one day may overlap in time."""
        since, until = max(log.horizon, since or -math.inf), math.inf if until is None else until
        for whole in self._segments.read(log.id, since, until, newest_first):
            if (segment := whole.between(since, until)).rows:
                yield segment

    def label(self, log: Log, labels: Mapping[str, Any]) -> set[str]:
        """Every row that has one of these ids. None takes a label back. Return the ids that were found."""
        wanted = Wanted(labels)
        while True:
            changes, matched, horizon = [], set(), log.horizon
            for segment in self._segments.read(log.id, horizon):
                rows, ids = segment.find(wanted)
                expired = np.searchsorted(segment.column("second")[rows], horizon - segment.day * DAY)
                if ids := ids[expired:]:
                    changes.append(NewLabels(segment.key, rows[expired:], [labels[id] for id in ids]))
                    matched.update(ids)
            with suppress(Replaced):
                if changes:
                    self._segments.label(log.id, changes)
                return matched

    def erase(self, log: Log, ids: Iterable[str] | None = None) -> int:
        """From the files too. Return the number of rows."""
        began, erased = time.time(), 0
        if not self.writers.settle():  # what a stalled process still holds must not appear afterwards
            self._write(update(logs).where(logs.c.id == log.id).values(void_before=began))
        if ids is None:
            with suppress(Replaced):
                erased = self._segments.remove(log.id, erases=True)
        else:
            erased = self._erase_some(log, Wanted(ids))
        self._delete_datasets()
        self._segments.delete_drafts(log.id)
        if not self._segments.delete_files(log.id):
            message = "The rows have left the log, but the storage did not delete their files. Try again."
            raise Busy("erasure_unfinished", message)
        return erased

    def _erase_some(self, log: Log, wanted: Wanted) -> int:
        erased = 0
        while True:
            with suppress(Replaced):
                for segment in self._segments.read(log.id):
                    if len(rows := segment.find(wanted)[0]):
                        kept = np.delete(np.arange(segment.rows), rows)
                        self._segments.replace(log.id, [segment], kept, erases=True)
                        erased += len(rows)
                return erased

    def purge(self) -> None:
        """Erase the logs of deleted aliases."""
        for log in self._where(logs.c.alias.is_(None)):
            with suppress(Replaced):
                self._segments.remove(log.id)
            self._segments.delete_drafts(log.id)
            self._segments.delete_files(log.id)
            self._write(delete(logs).where(logs.c.id == log.id))
        self._delete_datasets()

    def tidy(self) -> None:
        """The sweeper's part."""
        self.writers.forget_silent()
        self.purge()
        for log in self.all():
            try:
                # A segment expires row by row, and is not to be written again at every sweep.
                self._expire(log, grace=min(log.days * DAY / 100, HOUR))
                self._merge(log)
            except (OSError, pa.ArrowException) as error:
                logger.warning("The log of %s could not be tidied: %s", log.alias, error)

    def _expire(self, log: Log, grace: float = 0.0) -> None:
        horizon, start = log.horizon, segments.c.day * float(DAY)
        is_due = (segments.c.log_id == log.id) & (start + segments.c.first_second < horizon - grace)
        while self._value(select(exists().where(is_due))):
            with suppress(Replaced):
                self._segments.remove(log.id, start + segments.c.last_second < horizon)
                for segment in self._segments.mapped(is_due):
                    self._segments.replace(log.id, [segment], np.flatnonzero(segment.times >= horizon))
            self._segments.delete_files(log.id)

    def _merge(self, log: Log) -> None:
        own, deadline = segments.c, time.monotonic() + _MERGING_SECONDS
        is_small = (own.log_id == log.id) & (own.rows <= MOST_ROWS // 2) & (own.bytes <= MOST_BYTES // 2)
        small = select(own.blob_key, own.day, own.model_id, own.layout, own.rows, own.bytes).where(is_small)
        for batch in merging.batches(self._all(small.order_by(own.first_second)), int(time.time() // DAY)):
            if time.monotonic() > deadline:
                break
            old = self._segments.mapped(own.blob_key.in_([row.blob_key for row in batch]))
            if len(old) == len(batch):
                order = np.argsort(np.concatenate([each.column("second") for each in old]), kind="stable")
                with suppress(Replaced):
                    self._segments.replace(log.id, old, order)
                self._segments.delete_files(log.id)

    def _delete_datasets(self) -> None:
        """Those that hold a row which a log has lost. One that a job holds is left for a later sweep."""
        is_valid = exists().where(
            logs.c.id == datasets.c.log_id,
            logs.c.alias.is_not(None),
            logs.c.erasures == datasets.c.log_erasures,
            datasets.c.log_oldest >= time.time() - logs.c.days * float(DAY),
        )
        is_held = exists().where(tables.holds.c.dataset_id == datasets.c.id)
        for (id,) in self._all(select(datasets.c.id).where(datasets.c.log_id > "", ~is_valid, ~is_held)):
            with suppress(Conflict, NotFound):
                self._datasets.delete(id)


def _pieces(rows: pa.Table, order: np.ndarray, times: np.ndarray) -> Iterator[tuple[int, pa.Table]]:
    """Each with its day."""
    step = min(MOST_ROWS, MOST_BYTES * rows.num_rows // rows.nbytes + 1)
    days, firsts = np.unique(times[order] // DAY, return_index=True)
    for day, own in zip(days, np.split(order, firsts[1:]), strict=True):
        for start in range(0, len(own), step):
            yield int(day), rows.take(own[start : start + step])
