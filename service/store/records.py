"""What the repositories of datasets, jobs and models have in common: ids, look-ups and pages."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Engine, Row, Select, Table, delete, select

from service.errors import NotFound
from service.store.blobs import Blobs
from service.store.ledger import Ledger, abandon


def new_id(noun: str) -> str:
    return f"{noun}_{secrets.token_hex(10)}"


class Page(NamedTuple):
    items: list[Any]
    next: int | None


Loaded = TypeVar("Loaded")


class Records:
    """Rows that have a public `id` and are listed newest first."""

    table: Table
    noun: str
    id_pattern = re.compile(r"[a-z0-9_]{1,40}")

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def get(self, id: str) -> dict[str, Any]:
        """The record with the fields that the API shows."""
        return self._record(self._row(id))

    def page(self, limit: int, cursor: int | None = None, dataset_id: str | None = None) -> Page:
        query = self._select().order_by(self.table.c.number.desc()).limit(limit + 1)
        if cursor is not None:
            query = query.where(self.table.c.number < cursor)
        if dataset_id is not None:
            query = query.where(self.table.c.dataset_id == dataset_id)
        with self._engine.connect() as connection:
            rows = connection.execute(query).all()
        more = len(rows) > limit
        return Page([self._record(row) for row in rows[:limit]], rows[limit - 1].number if more else None)

    def _row(self, id: str) -> Row[Any]:
        if self.id_pattern.fullmatch(id):  # other text, a NUL for one, would be an error in the driver
            with self._engine.connect() as connection:
                if row := connection.execute(self._select().where(self.table.c.id == id)).first():
                    return row
        raise self._not_found(id)

    def _not_found(self, id: str) -> NotFound:
        message = f"There is no {self.noun} with the id {id[:80]!r}. GET /{self.table.name} lists them."
        return NotFound(f"{self.noun}_not_found", message)

    def _select(self) -> Select[Any]:
        return select(self.table)

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return row._asdict() | row.description


class FiledRecords(Records):
    """Rows that each point to a blob."""

    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs, self._ledger = blobs, Ledger(engine, blobs)

    def _load(self, id: str, load: Callable[[Path], Loaded]) -> Loaded:
        with suppress(FileNotFoundError):  # deleted meanwhile, or pushed out of a bucket's cache
            return load(self._blobs.folder(self._row(id).blob_key))
        return load(self._blobs.folder(self._row(id).blob_key))

    def _delete(self, id: str) -> None:
        """Raises IntegrityError if another row needs this one."""
        key = self._row(id).blob_key
        with self._engine.begin() as connection:
            if connection.execute(delete(self.table).where(self.table.c.blob_key == key)).rowcount:
                abandon(connection, key)
        self._ledger.discard(key)
