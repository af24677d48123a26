"""Connecting to SQLite or PostgreSQL, running statements, and the database's clock."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import orjson
from sqlalchemy import (
    URL,
    Connection,
    Double,
    Engine,
    Executable,
    Row,
    Table,
    UpdateBase,
    create_engine,
    event,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from riskmin.service.settings import Settings


class Now(FunctionElement[float]):
    """Seconds since 1970 on the one clock that every machine shares."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


def connect(settings: Settings) -> Engine:
    options: dict[str, Any] = {
        "json_serializer": lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
        "json_deserializer": orjson.loads,
        "hide_parameters": True,
    }
    url = settings.database_url
    if url and url.startswith("postgresql"):
        from riskmin.service.store.postgresql import engine_for  # slow to import

        return engine_for(url, **options)
    if url is None:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    default = URL.create("sqlite", database=str(settings.data_dir / "riskmin.db"))
    engine = create_engine(url or default, connect_args={"timeout": 30}, **options)
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "checkout", _flush_commits)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves data in the drive's cache


def _flush_commits(connection: sqlite3.Connection, *_: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")


@contextmanager
def unflushed(engine: Engine) -> Iterator[Connection]:
    """`engine.begin()` without SQLite's flush, for what a power failure voids anyway, such as a lease."""
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            # The driver begins its transaction only at the first write, so this can still be set.
            connection.exec_driver_sql("PRAGMA synchronous = NORMAL")
        yield connection


class Repository:
    """Some tables, read and written a statement or a transaction at a time."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _all(self, query: Executable, **parameters: Any) -> Sequence[Any]:
        with self._engine.connect() as connection:
            return connection.execute(query, parameters).all()

    def _first(self, query: Executable, **parameters: Any) -> Row[Any] | None:
        return next(iter(self._all(query, **parameters)), None)

    def _value(self, query: Executable, **parameters: Any) -> Any:
        return row[0] if (row := self._first(query, **parameters)) else None

    def _write(self, *statements: UpdateBase, flush: bool = True) -> int:
        """In one transaction. Return how many rows the last one changed."""
        with self._engine.begin() if flush else unflushed(self._engine) as connection:
            counts = [connection.execute(each).rowcount for each in statements]
        return counts[-1]


def is_disk_full(error: Exception) -> bool:
    """Of a driver's own error. 53100 is PostgreSQL's disk_full."""
    return (
        getattr(error, "sqlite_errorname", "") == "SQLITE_FULL" or getattr(error, "sqlstate", "") == "53100"
    )


def upsert(
    connection: Connection, table: Table, key: list[str], row: dict[str, Any], changes: dict[str, Any]
) -> None:
    """Insert `row`; or if one has the same values in the columns `key`, make `changes` to that."""
    dialect: Any = postgresql if connection.dialect.name == "postgresql" else sqlite
    connection.execute(
        dialect.insert(table).values(row).on_conflict_do_update(index_elements=key, set_=changes)
    )
