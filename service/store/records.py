"""What the repositories of datasets, jobs and models have in common: ids, look-ups and pages."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Engine, Row, Select, Table, bindparam, delete, false, select
from sqlalchemy.exc import IntegrityError

from riskmin.service.data.cells.levels import composed
from riskmin.service.errors import Conflict, NotFound
from riskmin.service.store.blobs import Blobs
from riskmin.service.store.database import Repository
from riskmin.service.store.ledger import Draft, Ledger, abandon

_ID = re.compile(r"[a-z0-9_]{1,40}")
_NAMES_AT_ONCE = 200
_SEARCHED_FIELDS = ("model", "loss", "penalty", "solver")  # of a spec


def new_id(noun: str) -> str:
    return f"{noun}_{secrets.token_hex(10)}"


class Page(NamedTuple):
    items: list[Any]
    next: int | None

    @classmethod
    def of(cls, rows: Sequence[Row[Any]], limit: int, record: Callable[[Row[Any]], Any]) -> "Page":
        """One row more than `limit` shows that another page follows."""
        return cls(list(map(record, rows[:limit])), rows[limit - 1].number if len(rows) > limit else None)


Content = TypeVar("Content")


class Records(Repository):
    """Rows that have a public `id` and are listed newest first."""

    table: Table
    noun: str
    id_pattern = _ID

    def get(self, id: str) -> dict[str, Any]:
        """The record with the fields that the API shows."""
        return self._record(self._row(id))

    def page(
        self,
        limit: int,
        cursor: int | None = None,
        name: str | None = None,
        search: str | None = None,
        ids: list[str] | None = None,
        passes: Callable[[Row[Any]], bool] | None = None,
        **equal: str | None,
    ) -> Page:
        """Those that pass every filter. Their columns must be `equal` to those given."""
        wanted, words = _folded(name or ""), _folded(search or "").split()
        query = self._select_with_words() if words else self._select()
        if ids is not None:
            query = query.where(self.table.c.id.in_(list(filter(self.id_pattern.fullmatch, ids))))
        for column, value in equal.items():
            if value is not None:
                query = query.where(self.table.c[column] == value if _ID.fullmatch(value) else false())
        # Names are compared here, since SQLite knows the case of ASCII letters alone.
        at_once = max(limit + 1, _NAMES_AT_ONCE * bool(wanted or words or passes))
        rows = filter(passes, self._newest_first(query, self.table, at_once, cursor))
        named = (row for row in rows if not wanted or wanted in _folded(self._name(row) or ""))
        matching = (row for row in named if not words or all(map(self._searched(row).__contains__, words)))
        return Page.of(list(islice(matching, limit + 1)), limit, self._record)

    def _searched(self, row: Row[Any]) -> str:
        """The text in which a search looks."""
        return _folded(" ".join(filter(None, [row.id, self._name(row), *self._words(row)])))

    def _select_with_words(self) -> Select[Any]:
        return self._select()

    def _words(self, row: Row[Any]) -> list[str | None]:
        """What else finds it, beside its id and its name."""
        return words_of(self._record(row))

    def _newest_first(
        self, query: Select[Any], table: Table, at_once: int, below: int | None
    ) -> Iterator[Row[Any]]:
        query = query.order_by(table.c.number.desc()).limit(at_once)
        while True:
            rows = self._all(query if below is None else query.where(table.c.number < below))
            yield from rows
            if len(rows) < at_once:
                return
            below = rows[-1].number

    def _row(self, id: str) -> Row[Any]:
        # Other text, a NUL for one, would be an error in the driver.
        if self.id_pattern.fullmatch(id) and (row := self._first(self._by_id, id=id)):
            return row
        route = self.noun + ("es" if self.noun.endswith("s") else "s")
        message = f"There is no {self.noun} with the id {id[:80]!r}. GET /{route} lists them."
        raise NotFound(f"{self.noun}_not_found", message)

    @cached_property
    def _by_id(self) -> Select[Any]:
        """Kept, since building a statement takes longer than running it."""
        return self._select().where(self.table.c.id == bindparam("id"))

    def _select(self) -> Select[Any]:
        return select(self.table)

    def _record(self, row: Row[Any]) -> dict[str, Any]:
        return row._asdict() | row.description

    def _name(self, row: Row[Any]) -> str | None:
        return row.description["name"]


def words_of(record: dict[str, Any]) -> list[str | None]:
    """Of a job or a model. The first are the title that the dashboard gives to one without a name."""
    if not (spec := record.get("spec")):
        return []
    title = f"{spec.get('target') or 'labels'} of {record.get('dataset_name') or 'a dataset'}"
    metadata = map("=".join, (spec.get("metadata") or {}).items())
    return [title, *map(spec.get, _SEARCHED_FIELDS), *metadata]


def _folded(name: str) -> str:
    return composed(name.casefold())


class FiledRecords(Records):
    """Rows that each point to a blob."""

    _in_use: str  # why one cannot be deleted

    def __init__(self, engine: Engine, blobs: Blobs) -> None:
        super().__init__(engine)
        self._blobs, self._ledger = blobs, Ledger(engine, blobs)

    def commit(self, draft: Draft) -> str:
        """For one that no job makes. If its id is taken, the record that has it stays."""
        try:
            with self._engine.begin() as connection:
                draft.commit(connection)
        except IntegrityError:
            self._ledger.discard(draft.blob_key)
        return draft.id

    def _load(self, id: str, load: Callable[[Path], Content]) -> Content:
        # Its files may go meanwhile: deleted, or pushed out of a bucket's cache.
        with suppress(FileNotFoundError, KeyError, ValueError):
            return load(self._blobs.folder(self._row(id).blob_key))
        return load(self._blobs.folder(self._row(id).blob_key))

    def delete(self, id: str) -> None:
        key = self._row(id).blob_key
        try:
            with self._engine.begin() as connection:
                if connection.execute(delete(self.table).where(self.table.c.blob_key == key)).rowcount:
                    abandon(connection, key)
        except IntegrityError:
            raise Conflict(f"{self.noun}_in_use", self._in_use.format(id=id)) from None
        self._ledger.discard(key)
