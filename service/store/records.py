"""What the repositories of datasets, jobs and models have in common: ids, look-ups and pages."""

import re
import secrets
from typing import Any, NamedTuple

from sqlalchemy import Engine, Row, Select, Table, select

from service.errors import NotFound

_ID = re.compile(r"[a-z0-9_]{1,40}")


def new_id(noun: str) -> str:
    return f"{noun}_{secrets.token_hex(10)}"


class Page(NamedTuple):
    items: list[Any]
    next: int | None


class Records:
    """Rows that have a public `id` and are listed newest first."""

    table: Table
    noun: str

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
        if _ID.fullmatch(id):  # other text, a NUL for one, would be an error in the database's driver
            with self._engine.connect() as connection:
                if row := connection.execute(self._select().where(self.table.c.id == id)).first():
                    return row
        raise self._not_found(id)

    def _not_found(self, id: str) -> NotFound:
        message = f"There is no {self.noun} with the id {id[:80]!r}. GET /{self.noun}s lists them."
        return NotFound(f"{self.noun}_not_found", message)

    def _select(self) -> Select[Any]:
        return select(self.table)

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return row._asdict() | row.description
