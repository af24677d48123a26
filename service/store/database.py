"""Connecting to SQLite or PostgreSQL, and the database's clock."""

import sqlite3
from typing import Any

import orjson
from sqlalchemy import URL, Double, Engine, create_engine, event
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from service.settings import Settings

# A process that is paused inside a transaction must not keep its locks, nor a dead server its callers.
_POSTGRESQL = {
    "connect_timeout": 5,
    "tcp_user_timeout": 20_000,
    "options": "-c idle_in_transaction_session_timeout=10s",
}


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
        return create_engine(url, pool_pre_ping=True, connect_args=_POSTGRESQL, **options)
    if url is None:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    default = URL.create("sqlite", database=str(settings.data_dir / "riskmin.db"))
    engine = create_engine(url or default, connect_args={"timeout": 30}, **options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
