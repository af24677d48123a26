"""The segments' rows in the database. Each change locks the log's row, so any process may make one."""

import math
import secrets
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Engine, Row, delete, insert, select, update

from riskmin.service.store.blobs import Blobs
from riskmin.service.store.database import Repository
from riskmin.service.store.ledger import Ledger, abandon, adopt
from riskmin.service.store.log import segment as files
from riskmin.service.store.log.labels import Labels
from riskmin.service.store.log.segment import DAY, Segment
from riskmin.service.store.tables import logs, loose_blobs
from riskmin.service.store.tables import segments as table

MOST_ROWS, MOST_BYTES = 2**17, 2**25  # of a segment, which an erasure writes again
loose = loose_blobs.c


class Replaced(Exception):
    """Another process was first: look again."""


class NewLabels(NamedTuple):
    key: str
    rows: np.ndarray
    labels: list[Any]


class Segments(Repository):
    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs, self._ledger = blobs, Ledger(engine, blobs)

    def read(
        self, log_id: str, since: float = -math.inf, until: float = math.inf, newest_first: bool = False
    ) -> Iterator[Segment]:
        """Whole segments. Those of a day are mapped together, so that a merge hides or doubles no row."""
        own, start = table.c.log_id == log_id, table.c.day * float(DAY)
        if since > -math.inf:
            own &= start + table.c.last_second >= since
        if until < math.inf:
            own &= start + table.c.first_second < until
        days = self._all(select(table.c.day).where(own).distinct())
        for (day,) in sorted(days, reverse=newest_first):
            mapped = self.mapped(own & (table.c.day == day))
            while mapped:
                yield mapped.pop(-1 if newest_first else 0)

    def mapped(self, which: ColumnElement[bool]) -> list[Segment]:
        query, tried = select(table).where(which).order_by(table.c.first_second, table.c.number), []
        while True:
            rows = self._all(query)
            try:
                return [Segment.load(row, self._blobs.folder(row.blob_key)) for row in rows]
            except FileNotFoundError:  # it was replaced, or pushed out of a bucket's cache; or it is lost
                tried.append([row.blob_key for row in rows])
                if tried.count(tried[-1]) > 2:
                    raise

    def add(self, log_id: str, model_id: str, days: Iterable[tuple[int, pa.Table]], void: float) -> None:
        """All or none. `void` is the log's `void_before`, as the caller knew it."""
        with self._drafts(log_id, model_id, days) as drafts, self._locked(log_id) as (connection, log):
            if log.alias is None or log.void_before != void:
                raise Replaced
            for draft in drafts:
                _commit(connection, draft)

    def label(self, log_id: str, changes: Sequence[NewLabels]) -> None:
        """All or none."""
        with self._locked(log_id) as (connection, _):
            for key, rows, labels in changes:
                own = table.c.blob_key == key
                if not (row := connection.execute(select(table).where(own)).first()):
                    raise Replaced
                new = Labels.of(row).with_new(rows, labels).stored()
                connection.execute(update(table).where(own).values(new))

    def replace(self, log_id: str, old: Sequence[Segment], kept: np.ndarray, erases: bool = False) -> None:
        """By one segment of the rows `kept`, which are numbered through all of `old`."""
        rows = pa.concat_tables(each.table for each in old).take(kept)
        days = [(old[0].day, rows)] if len(kept) else []
        with (
            self._drafts(log_id, old[0].model_id, days) as drafts,
            self._locked(log_id, erases) as (connection, _),
        ):
            labels = []  # as they are now, since outcomes may have come while the file was written
            for each in old:
                removal = delete(table).where(table.c.blob_key == each.key).returning(table)
                if not (row := connection.execute(removal).first()):
                    raise Replaced
                labels.append(Labels.of(row))
                abandon(connection, each.key, at_once=True)
            for draft in drafts:
                _commit(connection, draft | Labels.joined(labels)[kept].stored())

    def remove(self, log_id: str, *which: ColumnElement[bool], erases: bool = False) -> int:
        """Whole segments, without reading them. Return their number of rows."""
        removal = delete(table).where(table.c.log_id == log_id, *which)
        with self._locked(log_id, erases) as (connection, _):
            removed = connection.execute(removal.returning(table.c.blob_key, table.c.rows)).all()
            for row in removed:
                abandon(connection, row.blob_key, at_once=True)
        return sum(row.rows for row in removed)

    def delete_files(self, log_id: str) -> bool:
        """Of all that were replaced or removed, by any process. False if some are left for the sweeper."""
        gone = _loose_of(log_id) & (loose.since == 0)
        keys = [key for (key,) in self._all(select(loose.key).where(gone).order_by(loose.key))]
        try:
            for key in keys:
                self._blobs.delete(key)
        except OSError:
            return False
        if keys:
            self._write(*(delete(loose_blobs).where(loose.key == key) for key in keys), flush=False)
        return True

    def delete_drafts(self, log_id: str) -> None:
        """A killed process may have left one. A live one finds its draft doomed, and begins again."""
        for (key,) in self._all(select(loose.key).where(_loose_of(log_id), loose.since > 0)):
            self._ledger.discard(key)

    @contextmanager
    def _locked(self, log_id: str, erases: bool = False) -> Iterator[tuple[Connection, Row[Any]]]:
        lock = update(logs).where(logs.c.id == log_id).values(erasures=logs.c.erasures + int(erases))
        with self._engine.begin() as connection:
            if not (log := connection.execute(lock.returning(logs)).first()):
                raise Replaced
            yield connection, log

    @contextmanager
    def _drafts(
        self, log_id: str, model_id: str, days: Iterable[tuple[int, pa.Table]]
    ) -> Iterator[list[dict[str, Any]]]:
        """Rows for stored files. The files are deleted if the block fails, unless it committed them."""
        drafts: list[dict[str, Any]] = []
        try:
            for day, rows in days:
                schema, key = rows.schema, f"logs/{log_id}-{secrets.token_hex(8)}"
                layout = schema.metadata[b"about"] + schema.remove_metadata().serialize().to_pybytes()
                drafts.append(
                    {
                        "log_id": log_id,
                        "blob_key": key,
                        "model_id": model_id,
                        "layout": zlib.crc32(layout),
                        "day": day,
                        "first_second": rows["second"][0].as_py(),
                        "last_second": rows["second"][-1].as_py(),
                        "rows": rows.num_rows,
                        "bytes": rows.nbytes,
                    }
                )
                self._ledger.publish(key, partial(files.write, table=rows))
            yield drafts
        except Exception as error:
            keys = [draft["blob_key"] for draft in drafts]
            was_doomed = self._first(select(loose.key).where(loose.key.in_(keys), loose.doomed))
            for key in keys:
                self._ledger.discard(key)
            if was_doomed:
                raise Replaced from error
            raise


def _loose_of(log_id: str) -> ColumnElement[bool]:
    return loose.key.startswith(f"logs/{log_id}-")


def _commit(connection: Connection, draft: dict[str, Any]) -> None:
    adopt(connection, draft["blob_key"])
    connection.execute(insert(table).values(draft))
