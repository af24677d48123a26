"""Bringing the database's tables up to date, one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import Connection, Engine, func, select

_ADVISORY_LOCK = int.from_bytes(b"riskmin")


def migrate(engine: Engine) -> None:
    config = Config()
    config.set_main_option("script_location", "riskmin.migrations:")
    with _exclusive_transaction(engine) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


@contextmanager
def _exclusive_transaction(engine: Engine) -> Iterator[Connection]:
    if engine.dialect.name == "postgresql":
        from riskmin.service.store.postgresql import be_patient  # slow to import

        with engine.begin() as connection:
            be_patient(connection)
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
    else:
        # The switch to WAL does not wait for SQLite's own lock, and the driver opens no transaction for DDL.
        with FileLock(f"{engine.url.database}.lock"), engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
